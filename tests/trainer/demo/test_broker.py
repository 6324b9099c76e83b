import queue
from contextlib import contextmanager
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from trainer.demo.broker import embedded_broker


@contextmanager
def connected(url, topic_filter):
    """A client that has subscribed, and a function that waits for its next message."""
    client, messages, answers = Client(CallbackAPIVersion.VERSION2), queue.Queue(), queue.Queue()
    client.on_message = lambda _client, _data, message: messages.put((message.topic, message.payload, message.retain))
    client.on_subscribe = lambda *_: answers.put(True)
    client.connect(urlsplit(url).hostname, urlsplit(url).port)
    client.loop_start()
    try:
        client.subscribe(topic_filter, qos=1)
        answers.get(timeout=10)
        yield client, lambda: messages.get(timeout=10)
    finally:
        client.disconnect()
        client.loop_stop()


def test_a_new_client_gets_only_the_retained_messages_that_it_asked_for():
    sent = [("b/state", b"other"), ("a/gone", b"old"), ("a/gone", b""), ("a/state", b"old"), ("a/state", b"new")]
    with embedded_broker() as url, connected(url, "#") as (first, first_hears):
        for topic, payload in sent:
            first.publish(topic, payload, qos=1, retain=True)
            assert first_hears() == (topic, payload, False)
        with connected(url, "a/+") as (_, second_hears):
            first.publish("a/live", b"now", qos=1)
            assert [second_hears(), second_hears()] == [("a/state", b"new", True), ("a/live", b"now", False)]
