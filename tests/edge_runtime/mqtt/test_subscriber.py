import queue
from unittest import mock

import pytest

from edge_runtime.mqtt.session import BrokerError, DeniedError
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.mqtt.topics import MAX_MESSAGE_BYTES
from tests.support.mosquitto import Mosquitto


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_named_session_gets_what_it_missed_or_did_not_acknowledge(broker, protocol):
    config = broker.config.model_copy(update={"protocol": protocol})
    with Subscriber(config, []) as sender:
        with Subscriber(config, ["t"], "console") as first:
            sender.send("t", "stored")
            sender.send("t", "not stored")
            first.receive(60).acknowledge()
            assert first.receive(60).payload == b"not stored"
        sender.send("t", "while away")
        with Subscriber(config, ["t"], "console") as second:
            assert [second.receive(60).payload for _ in range(2)] == [b"not stored", b"while away"]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_messages_over_the_limit_are_refused_and_the_flow_goes_on(broker, protocol):
    with Subscriber(broker.config.model_copy(update={"protocol": protocol}), ["t"]) as subscriber:
        with pytest.raises(BrokerError, match="over the limit"):
            subscriber.send("t", bytes(MAX_MESSAGE_BYTES + 1))
        for _ in range(25):
            assert subscriber._connection.session.deliver("t", bytes(MAX_MESSAGE_BYTES + 9999), 60)
        subscriber.send("t", bytes(MAX_MESSAGE_BYTES))
        assert len(subscriber.receive(60).payload) == MAX_MESSAGE_BYTES


def test_a_denied_message_is_an_error(tmp_path):
    with (
        Mosquitto(tmp_path, acl="topic read #\n") as broker,
        Subscriber(broker.config, []) as subscriber,
        pytest.raises(DeniedError, match="Not authorized"),
    ):
        subscriber.send("t", "x")


def test_an_idle_wait_wakes_often_enough_for_ctrl_c_on_windows(broker):
    subscriber = Subscriber(broker.config)
    subscriber._inbox = mock.Mock(get=mock.Mock(side_effect=[queue.Empty, queue.Empty, KeyboardInterrupt]))
    with pytest.raises(KeyboardInterrupt):
        next(subscriber.messages())
    assert [call.kwargs["timeout"] < 1 for call in subscriber._inbox.get.call_args_list] == [True] * 3
