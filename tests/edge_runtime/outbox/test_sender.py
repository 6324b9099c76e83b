"""Brokers with limits, and events that a broker will not take."""

import json
import signal
import threading
import time
from contextlib import closing, contextmanager

import pytest

from edge_runtime.outbox import holdup, sender
from edge_runtime.outbox.store import Outbox
from edge_runtime.station.link import Link
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.servers import PATIENCE_S, wait_until
from tests.support.stations import defect
from tests.support.strict_broker import StrictBroker

TOP, SIDE = "beltsight/line/top/defect", "beltsight/line/side/defect"
PROTOCOLS = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(holdup, "RETRY_S", 0.05)
    monkeypatch.setattr(holdup, "LONGEST_RETRY_S", 0.2)
    monkeypatch.setattr(sender, "IDLE_S", 0.02)
    monkeypatch.setattr(sender, "ECHO_TIMEOUT_S", 0.5)


@pytest.fixture
def outbox(tmp_path):
    with closing(Outbox(tmp_path / "state", 2**30)) as outbox:
        yield outbox


@contextmanager
def sending(outbox, broker, protocol="5"):
    link = Link("line", broker.config.model_copy(update={"protocol": protocol}), outbox)
    thread = threading.Thread(target=link.sender.run)
    link.start()
    thread.start()
    try:
        yield link
    finally:
        link.sender.stop()
        thread.join()
        link.close(time.monotonic() + PATIENCE_S)


def arrivals(collector, kind, count):
    """The first delivery of each event, by its number, once there are `count`."""

    def first_deliveries():
        events = {}
        for event in collector.all(kind):
            events.setdefault(event["sequence"], event)
        return len(events) >= count and events

    return wait_until(first_deliveries)


def test_the_receive_maximum_covers_events_and_all_else(tmp_path, outbox):
    outbox.add([(TOP, defect()) for _ in range(100)])
    with (
        Mosquitto(tmp_path, limits="max_inflight_messages 3") as broker,
        Collector(broker.config) as collector,
        StrictBroker(broker, receive_maximum=3) as strict,
        sending(outbox, strict) as link,
    ):
        wait_until(lambda: link.session)
        for number in range(50):
            link.publish("beltsight/line/top/sample", json.dumps({"sequence": number}))
        assert list(arrivals(collector, "defect", 100)) == list(range(1, 101))
        assert list(arrivals(collector, "sample", 50)) == list(range(50))
    assert (strict.hang_ups, strict.most_in_flight) == (0, 3)


@PROTOCOLS
@pytest.mark.parametrize("limit", ["max_packet_size 3000", "message_size_limit 3000"])
def test_a_large_event_loses_its_picture_before_it_is_lost(tmp_path, outbox, protocol, limit):
    pictured, hopeless = {"picture": "A" * 5000}, {"image": "x" * 5000}
    outbox.add([(TOP, defect(**fields)) for fields in (pictured, hopeless, hopeless, pictured, {"picture": "A"}, {})])
    with (
        Mosquitto(tmp_path, limits=limit) as broker,
        Collector(broker.config) as collector,
        sending(outbox, broker, protocol) as link,
    ):
        wait_until(lambda: not outbox.depth)
        events = arrivals(collector, "defect", 4)
    assert {number: event.get("picture") for number, event in events.items()} == {1: None, 4: None, 5: "A", 6: None}
    assert (outbox.stats().events_lost, outbox.stats().pictures_dropped) == (2, 2)
    assert "without their pictures" in link.warnings[0]


def test_an_announced_limit_is_used_to_the_byte_and_costs_no_connection(tmp_path, outbox):
    outbox.add([(TOP, defect(picture="A" * size)) for size in range(2650, 2750)])
    with (
        Mosquitto(tmp_path, limits="max_packet_size 3000") as broker,
        Collector(broker.config) as collector,
        sending(outbox, broker) as link,
    ):
        events = arrivals(collector, "defect", 100)
        link.publish("beltsight/line/top/sample", json.dumps({"picture": "A" * 5000, "id": "s"}))
        assert collector.wait_for("sample") == [{"id": "s"}]
        assert collector.all("line/status") == ["online"]
    assert list(events) == list(range(1, 101))
    largest = max(len(json.dumps(event, separators=(",", ":"))) for event in events.values())
    assert largest == 3000 - 10 - len(TOP)


@PROTOCOLS
def test_a_denied_topic_waits_whole_and_in_order_while_the_others_go(tmp_path, outbox, protocol):
    outbox.add([(topic, defect(picture="A")) for _ in range(30) for topic in (TOP, SIDE)])
    acl = f"topic read #\ntopic write beltsight/line/status\ntopic write {SIDE}\n"
    with (
        Mosquitto(tmp_path, acl=acl) as broker,
        Collector(broker.config) as collector,
        sending(outbox, broker, protocol) as link,
    ):
        assert list(arrivals(collector, "side/defect", 30)) == list(range(1, 31))
        assert f"refuses an event on {TOP}" in str(wait_until(lambda: link.problem))
        assert outbox.depth == 30
        broker.acl_file.write_text("topic readwrite #\n")
        broker.signal(signal.SIGHUP)
        assert sorted(arrivals(collector, "top/defect", 30)) == list(range(1, 31))
        wait_until(lambda: not (outbox.depth or link.problem))
    assert outbox.stats().events_lost == 0


@PROTOCOLS
def test_an_event_that_makes_the_broker_hang_up_is_the_only_one_lost(outbox, broker, collector, protocol):
    outbox.add([(TOP, defect(image="poison" if number == 3 else "fine", picture="A")) for number in range(1, 9)])
    with (
        StrictBroker(broker, hangs_up_on=lambda _, packet: b"poison" in packet) as strict,
        sending(outbox, strict, protocol),
    ):
        wait_until(lambda: not outbox.depth)
    assert list(arrivals(collector, "defect", 7)) == [1, 2, 4, 5, 6, 7, 8]
    assert (outbox.stats().events_lost, outbox.stats().pictures_dropped) == (1, 0)


@PROTOCOLS
def test_a_topic_that_makes_the_broker_hang_up_loses_nothing(outbox, broker, collector, protocol):
    outbox.add([(topic, defect()) for _ in range(5) for topic in (TOP, SIDE)])
    with (
        StrictBroker(broker, hangs_up_on=lambda topic, _: topic == TOP) as strict,
        sending(outbox, strict, protocol) as link,
    ):
        assert list(arrivals(collector, "side/defect", 5)) == [1, 2, 3, 4, 5]
        wait_until(lambda: strict.hang_ups > 10)
        assert f"refuses an event on {TOP} (it hangs up)" in link.warnings[0]
        strict.hangs_up_on = lambda *_: False
        assert sorted(arrivals(collector, "top/defect", 5)) == [1, 2, 3, 4, 5]
        wait_until(lambda: not outbox.depth)
    assert outbox.stats().events_lost == 0


def test_state_that_makes_the_broker_hang_up_is_held_back(outbox, broker, collector):
    with (
        StrictBroker(broker, hangs_up_on=lambda topic, _: topic.endswith("stats")) as strict,
        sending(outbox, strict) as link,
    ):

        def publish_when_quiet():
            if (session := link.session) and not session.unanswered:
                link.publish("beltsight/line/stats", "{}", retain=True)
            return link.warnings

        assert "hangs up on messages on beltsight/line/stats" in wait_until(publish_when_quiet)[0]
        outbox.add([(TOP, defect())])
        assert list(arrivals(collector, "defect", 1)) == [1]
    assert strict.hang_ups == 2


@PROTOCOLS
def test_a_dropped_connection_keeps_the_order_across_topics(outbox, broker, collector, protocol):
    events = [(topic, defect(picture="A")) for topic in (TOP, TOP, TOP, SIDE) * 10]
    outbox.add(events)
    with StrictBroker(broker) as strict:
        strict.hangs_up_on = lambda topic, _: topic == TOP and not strict.hang_ups
        with sending(outbox, strict, protocol):
            arrivals(collector, "side/defect", 10)
    received = [payload["id"] for topic, payload in collector.received if topic.endswith("defect")]
    assert list(dict.fromkeys(received)) == [event.id for _, event in events]
    assert (strict.hang_ups, outbox.stats().pictures_dropped) == (1, 0)
