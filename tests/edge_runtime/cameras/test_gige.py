"""GigE Vision, against Aravis's fake camera. That listens on the broadcast address, hence the namespace."""

import itertools
from contextlib import closing, contextmanager
from unittest import mock

import numpy as np
import pytest

from edge_runtime.cameras import gige
from edge_runtime.cameras.capture import CHANGING, CameraError, Capture, Fault
from edge_runtime.cameras.gige import INCOMPLETE, FrameCounter, gige_captures, load_aravis, to_frame
from edge_runtime.cameras.tuner import Tuner
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.mqtt.requests import choose_recipe
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.namespace import in_namespace
from tests.support.programs import missing, require_program
from tests.support.servers import Process, wait_until
from tests.support.stations import running, station_config, write_model

SMALL = {"source": "gige://127.0.0.1", "features": {"Width": 160, "Height": 120}}


def fake_camera(folder, *options):
    program = require_program("arv-fake-gv-camera-0.8", "apt-get install aravis-tools")
    try:
        load_aravis()
    except BeltsightError as error:
        missing(str(error))
    return Process([program, "-i", "127.0.0.1", "-s", "T1", *options], folder / "camera.log")


def first_contents(count, **settings):
    found = first_captures(count, **settings)
    return found if isinstance(found, CameraError) else [capture.content for capture in found]


def first_captures(count, size=None, **settings):
    """Tries again while the camera is starting."""

    def read():
        try:
            with closing(gige_captures(CameraConfig(model="m.onnx", **SMALL | settings), size)) as captures:
                return list(itertools.islice(filter(None, captures), count))
        except CameraError as error:
            return "no feature called" in str(error) and error

    return wait_until(read)


@in_namespace
def test_software_trigger_features_and_incomplete_buffers(tmp_path):
    with fake_camera(tmp_path):
        features = {"Width": 96, "Height": 64, "PixelFormat": "Mono16"}
        frames = first_contents(10, software_trigger=True, frame_rate_hz=20, features=features)
        whole = [frame for frame in frames if not isinstance(frame, Fault)]
        assert {(frame.shape, frame.dtype.name) for frame in whole} == {((64, 96, 1), "uint16")}
        assert "no feature called Gian" in str(first_contents(1, features={"Gian": 2}))
    with fake_camera(tmp_path, "-r", "40"):
        kinds = {getattr(content, "reason", "whole") for content in first_contents(50, frame_rate_hz=50)}
        assert kinds == {"whole", "incomplete"}


@in_namespace
def test_a_station_outlasts_its_cameras_power_cut(tmp_path):
    camera = fake_camera(tmp_path)
    with (
        Mosquitto(tmp_path) as broker,
        Collector(broker.config) as collector,
        running(station_config(tmp_path, broker.url, SMALL)),
    ):
        for _ in range(2):
            before = collector.wait_for("top/status")[-1]["inspected"]
            with camera:
                wait_until(lambda before=before: collector.all("top/status")[-1]["inspected"] > before + 20)
            wait_until(lambda: collector.all("top/status")[-1]["state"] == "no_signal")


@in_namespace
def test_a_camera_is_opened_at_the_models_size_and_each_frame_counts_once(tmp_path):
    settings = {"source": "gige://127.0.0.1", "frame_rate_hz": 50, "features": {}}
    with fake_camera(tmp_path, "-r", "40"):
        captures = first_captures(150, size=(128, 96), **settings)
    whole = [(number, each) for number, each in enumerate(captures) if not isinstance(each.content, Fault)]
    assert {each.content.shape for _, each in whole} == {(96, 128, 1)}
    (first, earliest), (last, latest) = whole[0], whole[-1]
    assert len(whole) < last - first + 1 <= round((latest.captured_s - earliest.captured_s) * 50) + 2


@pytest.mark.parametrize(
    ("previous", "current", "broken", "lost"),
    [(7, 8, 0, 0), (65535, 1, 0, 0), (65534, 2, 0, 2), (9, 3, 0, 0), (7, 10, 1, 2), (7, 10, 2, 2), (7, 8, 1, 0)],
)
def test_lost_frames_are_counted_by_the_ids_of_complete_ones(previous, current, broken, lost):
    counter = FrameCounter(latency_s=0)
    assert len(counter.complete("frame", previous, 1, 101, awaited=True)) == 1
    captures = [each for _ in range(broken) for each in counter.incomplete(101.1)]
    captures += counter.complete("frame", current, 1.3, 101.5, awaited=True)
    assert [each.content for each in captures] == [INCOMPLETE] * lost + ["frame"]
    assert captures[-1].captured_s == pytest.approx(101.3)


def test_incomplete_buffers_are_reported_even_if_no_complete_one_follows_and_are_not_counted_twice():
    counter = FrameCounter(latency_s=0)
    counter.complete("frame", 1, 0, 0, awaited=True)
    assert sum(len(counter.incomplete(number / 10)) for number in range(1, 11)) + len(counter.idle(2)) == 10
    assert len(counter.complete("frame", 13, 2.1, 2.1, awaited=True)) == 2


@pytest.mark.parametrize(
    ("pixel_format", "pixels"),
    [("RGB8", np.tile([200, 0, 0], (4, 4))), ("BayerRG8", np.tile([[200, 0], [0, 0]], (2, 2)))],
)
def test_red_stays_red(pixel_format, pixels):
    assert to_frame(pixels.astype(np.uint8).tobytes(), 4, 4, pixel_format)[1, 1].tolist() == [0, 0, 200]


@in_namespace
def test_a_camera_that_stays_silent_is_given_up_to_be_opened_again(tmp_path):
    camera = CameraConfig(source="gige://127.0.0.1", features={"TriggerMode": "On"}, silence_s=0.2)

    def complaint():
        with pytest.raises(CameraError) as error:
            list(gige_captures(camera))
        return str(error.value)

    with fake_camera(tmp_path):
        wait_until(lambda: "No frames come" in complaint())


@contextmanager
def station_with_recipes(folder, features, **recipes):
    """Every frame is a defect, whose score is its brightest level. Yields a function that chooses a recipe."""
    camera = {"source": "gige://127.0.0.1", "model": write_model(folder, "low.onnx", threshold=100)}
    camera |= {"frame_rate_hz": 8, "silence_s": 60, "features": {"Width": 256, "Height": 256} | features}
    with fake_camera(folder), Mosquitto(folder) as broker, Collector(broker.config) as collector:
        config = station_config(folder, broker.url, camera, recipes=recipes, recipe=next(iter(recipes)))
        with running(config):
            collector.wait_for("top/status", state="ok")
            yield collector, lambda name: choose_recipe(broker.config, "line", name)


@in_namespace
def test_a_recipes_exposure_is_set_while_the_camera_streams_and_no_frame_gets_the_other_recipe(tmp_path):
    dim = {"features": {"ExposureTimeAbs": 5000}, "frame_rate_hz": 6}
    with (
        station_with_recipes(tmp_path, {"ExposureTimeAbs": 10000}, bright={}, dim=dim) as (collector, choose),
        mock.patch.object(gige, "_configure", side_effect=AssertionError) as opening,
    ):
        for name in ["dim", "bright"] * 4:
            choose(name)
            wait_until(lambda name=name: [each["recipe"] for each in collector.all("defect")[-2:]] == [name] * 2)
    assert not opening.called
    assert {(each["recipe"], each["score"]) for each in collector.all("defect")} == {("bright", 254), ("dim", 177)}


@in_namespace
def test_a_feature_that_changes_the_stream_opens_the_camera_again_and_that_is_a_gap(tmp_path):
    recipes = {"grey": {}, "colour": {"features": {"PixelFormat": "RGB8"}}}
    with station_with_recipes(tmp_path, {"PixelFormat": "Mono8"}, **recipes) as (collector, choose):
        choose("colour")
        collector.wait_for("defect", recipe="colour")
        wait_until(lambda: any("being opened again" in gap["detail"] for gap in collector.all("gap")))


@pytest.mark.parametrize("line_scan", [False, True])
def test_a_frame_that_may_have_been_under_way_during_a_change_is_not_inspected(line_scan):
    device = mock.Mock(**{"get_exposure_time.return_value": 10_000, "get_payload.return_value": 10**6})
    device.get_region.return_value = (0, 0, 1000, 1000)
    settings = {"source": "gige://127.0.0.1", "line_scan": line_scan, "mm_per_pixel": 1, "mm_per_frame": 1}
    old, new = (CameraConfig(features={"Width": 1000, "Gain": gain}, **settings) for gain in (1, 6))
    tuner = Tuner(device, old, iter([5, 5.002]).__next__)
    assert tuner.tune(new)
    assert device.get_device().get_feature.call_args_list == [mock.call("Gain")]
    stamped = [tuner.stamp(Capture("frame", 6, at_s)) for at_s in (4.999, 5.001, 5.031, 5.033, 5.1)]
    gains = [each.content is not CHANGING and each.features["Gain"] for each in stamped]
    assert gains == [1, False, False, not line_scan and 6, 6]
