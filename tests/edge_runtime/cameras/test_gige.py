"""GigE Vision, against Aravis's fake camera. That listens on the broadcast address, hence the namespace."""

import itertools
from contextlib import closing

import numpy as np
import pytest

from edge_runtime.cameras.capture import CameraError, Fault
from edge_runtime.cameras.gige import frames_missing, gige_captures, load_aravis, to_frame
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.namespace import in_namespace
from tests.support.programs import missing, require_program
from tests.support.servers import Process, wait_until
from tests.support.stations import running, station_config

SMALL = {"source": "gige://127.0.0.1", "features": {"Width": 160, "Height": 120}}


def fake_camera(folder, *options):
    program = require_program("arv-fake-gv-camera-0.8", "apt-get install aravis-tools")
    try:
        load_aravis()
    except BeltsightError as error:
        missing(str(error))
    return Process([program, "-i", "127.0.0.1", "-s", "T1", *options], folder / "camera.log")


def first_contents(count, **settings):
    """Tries again while the camera is starting."""

    def read():
        try:
            with closing(gige_captures(CameraConfig(model="m.onnx", **SMALL | settings))) as captures:
                return [capture.content for capture in itertools.islice(filter(None, captures), count)]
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


@pytest.mark.parametrize(
    ("previous", "current", "lost"), [(0, 65400, 0), (7, 8, 0), (65535, 1, 0), (65534, 2, 2), (9, 3, 0)]
)
def test_lost_frames_are_counted_across_the_wrap_of_ids(previous, current, lost):
    assert frames_missing(previous, current) == lost


@pytest.mark.parametrize(
    ("pixel_format", "pixels"),
    [("RGB8", np.tile([200, 0, 0], (4, 4))), ("BayerRG8", np.tile([[200, 0], [0, 0]], (2, 2)))],
)
def test_red_stays_red(pixel_format, pixels):
    assert to_frame(pixels.astype(np.uint8).tobytes(), 4, 4, pixel_format)[1, 1].tolist() == [0, 0, 200]
