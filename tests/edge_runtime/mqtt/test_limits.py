"""A whole station, and the workstation's tools, on brokers that can do less than Mosquitto does by default."""

import cv2
import numpy as np
import onnx
import pytest

from edge_runtime.mqtt.requests import fetch_pixels
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.station import link
from edge_runtime.updates.keys import generate_keys
from edge_runtime.updates.push import push_model
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.spot_model import spot_frame, spot_model
from tests.support.stations import SPOT, HandFedCamera, running, station_config
from tests.support.strict_broker import StrictBroker


@pytest.mark.parametrize(
    ("limits", "protocol", "stays_connected"),
    [
        ("max_packet_size 131072", "5", True),
        ("max_packet_size 131072", "3.1.1", True),
        ("max_packet_size 3000", "5", True),
        ("max_packet_size 10000", "3.1.1", False),
        ("message_size_limit 131072", "5", False),
        ("max_inflight_messages 1", "5", True),
        ("max_qos 0", "5", True),
        ("retain_available false", "5", True),
    ],
)
def test_events_frames_and_pushes_get_through(tmp_path, limits, protocol, stays_connected):
    model = onnx.load_from_string(spot_model(label="new"))
    model.doc_string = "x" * 700_000
    onnx.save(model, tmp_path / "new.onnx")
    camera, frame, public = HandFedCamera(), spot_frame(SPOT, size=(1200, 900)), generate_keys(tmp_path / "k.key")
    with Mosquitto(tmp_path, limits=limits) as broker, Collector(broker.config) as collector:
        login = broker.config.model_copy(update={"protocol": protocol})
        config = station_config(tmp_path, None, {"frame_size": "any"}, broker=login, updates={"public_keys": [public]})
        with running(config, top=camera) as summary:
            camera.show(frame)
            png = fetch_pixels(login, "line", collector.wait_for("defect")[0]["id"], timeout_s=60)
            assert np.array_equal(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED), frame)
            assert push_model(login, "line", tmp_path / "new.onnx", tmp_path / "k.key").accepted
        collector.wait_for_status("line", "stopped")
    assert summary.result().unsent == 0
    assert "lost" not in collector.all("line/status") or not stays_connected


def test_a_subscriber_keeps_to_the_receive_maximum(tmp_path):
    with (
        Mosquitto(tmp_path, limits="max_inflight_messages 2") as broker,
        StrictBroker(broker, receive_maximum=2) as strict,
        Subscriber(strict.config, []) as subscriber,
    ):
        for _ in range(30):
            subscriber._connection.session.publish("t", "x")
        subscriber.send("t", "last")
    assert (strict.hang_ups, strict.most_in_flight) == (0, 2)


def test_a_wildcard_subscriber_learns_the_state_without_retained_messages(tmp_path, broker, collector, monkeypatch):
    with running(station_config(tmp_path, broker.url), top=HandFedCamera()), StrictBroker(broker) as strict:
        collector.wait_for("model/state")
        with Collector(strict.config) as late:
            late.wait_for("stats")
            assert not late.all("model/state")
            monkeypatch.setattr(link, "REFRESH_S", 0.1)
            late.wait_for_status("line", "online")
            assert list(late.wait_for("model/state")[0]["models"]) == ["top"]
