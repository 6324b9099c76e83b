"""From a bare camera to a running line."""

import threading
import time

import cv2
import numpy as np
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import BeltsightError
from edge_runtime.mqtt.requests import FrameFetcher, RefusedError, fetch_frame, fetch_pixels
from edge_runtime.station import shadow
from edge_runtime.station.preflight import preflight
from edge_runtime.updates.keys import generate_keys
from edge_runtime.updates.push import drop_shadow, promote_shadow, push_model, roll_back
from tests.edge_runtime.reject.test_station import BELT, GATE, HEART, SteadyCamera
from tests.support.plc import Plc
from tests.support.servers import PATIENCE_S, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, HandFedCamera, running, station_config, write_model
from trainer.demo.lumps import SimulatedBelt

BARE = {"model": None, "silence_s": 600}


@pytest.fixture
def key(tmp_path):
    generate_keys(tmp_path / "k.key")
    return tmp_path / "k.key"


def config_of(key, broker, camera, **sections):
    return station_config(
        key.parent, broker.url, camera, updates={"public_keys": [key.with_suffix(".pub")]}, **sections
    )


def shadow_counts(collector):
    return collector.all("stats")[-1]["cameras"]["top"].get("shadow", {})


@pytest.mark.parametrize("parts", [False, True])
def test_a_bare_station_passes_nothing_until_it_is_given_a_model(key, broker, collector, parts):
    camera = BARE | BELT | {"frame_size": [64, 64], "separate_parts": parts}
    with Plc() as plc:
        config = config_of(key, broker, camera, reject=plc.settings | {"coil": GATE, "heartbeat_coil": HEART})
        with running(config, top=SteadyCamera()):
            collector.wait_for("top/status", state="no_model")
            collector.wait_for("gap", reason="no_model")
            time.sleep(2)  # the belt needs 1.5 s to reach the gate
            assert [on for _, on in plc.changes(GATE)] == [True]
            assert not plc.changes(HEART)
            push_model(broker.config, "line", write_model(key.parent), key)
            collector.wait_for("top/status", state="ok")
            wait_until(lambda: len(plc.changes(HEART)) >= 2 and not plc.coils[GATE])


def test_a_bare_camera_cannot_time_a_gate_without_its_frame_size(tmp_path):
    with pytest.raises(BeltsightError, match="without frame_size"):
        preflight(station_config(tmp_path, "mqtt://127.0.0.1:1", BARE | BELT, reject={"host": "127.0.0.1"}))


@pytest.mark.parametrize("belt", [{}, {"mm_per_pixel": 1, "speed_m_per_min": 6}])
def test_the_present_frame_comes_whole_with_all_its_bits(key, broker, collector, belt):
    camera, deep = HandFedCamera(), np.random.default_rng(0).integers(0, 4096, (700, 900), np.uint16)
    with running(config_of(key, broker, BARE | belt), top=camera):
        collector.wait_for("top/status", state="no_model")
        with FrameFetcher(broker.config, "line", "top") as fetcher:
            assert fetcher.fetch() is None
            for number, frame in enumerate([deep, np.zeros((8, 8, 3), np.uint8)]):
                camera.show(frame)
                present = wait_until(lambda number=number: fetcher.fetch(after=number - 1 if number else None))
                assert present.frame == number
                assert np.array_equal(cv2.imdecode(np.frombuffer(present.png, np.uint8), cv2.IMREAD_UNCHANGED), frame)
            assert fetcher.fetch(after=1) is None
        with pytest.raises(RefusedError, match="It has: top"):
            fetch_frame(broker.config, "line", "side")


def test_a_shadow_is_counted_beside_the_running_model_and_then_goes_live(key, broker, collector):
    camera, keen = HandFedCamera(), write_model(key.parent, "keen.onnx", threshold=150)
    faint, at_the_side = spot_frame(SPOT).clip(0, 180), spot_frame((52, 0))
    with running(config_of(key, broker, {"silence_s": 600}), top=camera):
        collector.wait_for("model/state")
        push_model(broker.config, "line", keen, key, settings={"region": [16, 16, 32, 48]}, shadow=True)
        for judged, frame in enumerate([spot_frame(), spot_frame(SPOT), faint, at_the_side, faint + 1], 1):
            camera.show(frame)
            wait_until(lambda judged=judged: shadow_counts(collector).get("judged") == judged)
        counts = {"judged": 5, "skipped": 0, "failed": 0, "both": 1, "only_running": 1, "only_shadow": 2, "neither": 1}
        assert shadow_counts(collector) == counts | {"model": Inspector(keen).model_id}
        assert [event["frame"] for event in collector.wait_for("defect", 2)] == [1, 3]
        sample = collector.wait_for("sample", shadow=True)[0]
        assert (sample["frame"], sample["verdict"], sample["regions"][0]["box"]) == (2, "defect", [16, 32, 16, 16])
        assert fetch_pixels(broker.config, "line", sample["id"])

        promote_shadow(broker.config, "line", key)
        camera.show(faint)
        collector.wait_for("defect", frame=5, model=Inspector(keen).model_id)
        wait_until(lambda: not shadow_counts(collector))
        assert Inspector(key.parent / "model.onnx").model_id in roll_back(broker.config, "line", key).message


def test_a_shadow_that_hangs_holds_up_no_frame(key, broker, collector, monkeypatch):
    camera, released = HandFedCamera(), threading.Event()
    monkeypatch.setattr(shadow, "_alarm", lambda *_: released.wait(PATIENCE_S) and 1 / 0)
    with running(config_of(key, broker, {"silence_s": 600}), top=camera):
        collector.wait_for("model/state")
        push_model(broker.config, "line", write_model(key.parent, "new.onnx", label="b"), key, shadow=True)
        for seed in range(10):
            camera.show(spot_frame(SPOT, seed=seed))
            collector.wait_for("defect", frame=seed)
        released.set()
        wait_until(lambda: [shadow_counts(collector).get(name) for name in ("skipped", "failed")] == [9, 1])
        drop_shadow(broker.config, "line", key)
        wait_until(lambda: not shadow_counts(collector))
        assert not collector.all("gap")


def test_a_bare_station_tries_its_first_model_in_shadow(key, broker, collector):
    camera = HandFedCamera()
    with running(config_of(key, broker, BARE), top=camera):
        collector.wait_for("model/state")
        push_model(broker.config, "line", write_model(key.parent), key, recipe="twill", shadow=True)
        camera.show(spot_frame(SPOT))
        collector.wait_for("sample", shadow=True)
        collector.wait_for("gap", reason="no_model")
        assert "Recipe twill is in use" in promote_shadow(broker.config, "line", key).message
        camera.show(spot_frame(SPOT, seed=1))
        assert [event["frame"] for event in collector.wait_for("defect")] == [1]


def test_a_shadow_of_loose_objects_is_compared_on_all_that_a_frame_shows(key, broker, collector, lump_model):
    camera, belt = HandFedCamera(), SimulatedBelt(["gangue"], seed=5)
    with running(config_of(key, broker, {"model": lump_model, "silence_s": 600}), top=camera):
        collector.wait_for("model/state")
        for name, shown, settings in (("both", belt, {}), ("only_shadow", SimulatedBelt(["coal"]), {"threshold": -9})):
            push_model(broker.config, "line", lump_model, key, settings=settings, shadow=True)
            wait_until(lambda: shadow_counts(collector).get("judged") == 0)
            for count in (1, 2, 3):  # the running model judges the lump in only one of them
                camera.show(shown.frame(belt.length // 2 + 10 * count))
                wait_until(lambda name=name, count=count: shadow_counts(collector)[name] == count)
        assert collector.wait_for("sample", shadow=True)[0]["of_an_object"]
