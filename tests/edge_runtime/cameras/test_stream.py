"""RTSP, against a real mediamtx that ffmpeg feeds."""

import base64
import hashlib
import itertools
import json
import os
import signal
import threading
from contextlib import closing, contextmanager, suppress

import cv2
import pytest

from edge_runtime.cameras import stream
from edge_runtime.cameras.capture import CameraError
from edge_runtime.config.camera import CameraConfig
from tests.support.programs import require_program
from tests.support.servers import Process, free_port, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import command, write_model

PASSWORD = "hunter2@100%41/#"


@contextmanager
def rtsp_camera(folder, port):
    """Yields the server. Reading needs the user `line` and PASSWORD."""
    mediamtx = require_program("mediamtx", "micromamba create -p DIR -c conda-forge mediamtx; add DIR/bin to PATH")
    ffmpeg = require_program("ffmpeg", "apt-get install ffmpeg")
    hashed = "sha256:" + base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
    settings = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "readTimeout": "600s",
        "writeTimeout": "600s",
        **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "line", "pass": hashed, "permissions": [{"action": "read"}]},
        ],
        "paths": {"cam": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    feed = "-re -f lavfi -i testsrc=size=160x120:rate=25 -c:v libx264 -preset ultrafast -tune zerolatency -g 10"
    feed += f" -pix_fmt yuv420p -f rtsp -rtsp_transport tcp rtsp://127.0.0.1:{port}/cam"
    with (
        Process([mediamtx, folder / "mediamtx.yml"], folder / "mediamtx.log", port) as server,
        Process([ffmpeg, *feed.split()], folder / "ffmpeg.log"),
    ):
        yield server


def test_a_stream_recovers_from_a_freeze_and_a_dropped_link_and_keeps_its_password(tmp_path, broker, collector):
    port = free_port()
    write_model(tmp_path, threshold=300)
    (tmp_path / "station.toml").write_text(
        f'station = "line"\nstate_dir = "state"\nbroker.url = "{broker.url}"\nmonitoring.interval_s = 0.1\n'
        f'[cameras.top]\nsource = "rtsp://127.0.0.1:{port}/cam"\nmodel = "model.onnx"\nframe_size = [160, 120]\n'
        'username = "line"\npassword_env = "CAMERA_PASSWORD"\n'
    )

    def wait_for_state(state):
        wait_until(lambda: [status["state"] for status in collector.all("top/status")[-1:]] == [state])

    def wait_for_frames():
        before = collector.all("top/status")[-1]["inspected"]
        wait_until(lambda: collector.all("top/status")[-1]["inspected"] > before + 5)
        wait_for_state("ok")

    with command(tmp_path, "run", tmp_path / "station.toml", env=os.environ | {"CAMERA_PASSWORD": PASSWORD}) as station:
        wait_for_state("no_signal")
        with rtsp_camera(tmp_path, port) as server:
            wait_for_frames()
            server.signal(signal.SIGSTOP)
            wait_for_state("no_signal")
            server.signal(signal.SIGCONT)
            wait_for_frames()
        wait_for_state("no_signal")
        with rtsp_camera(tmp_path, port) as server:
            wait_for_frames()
            server.signal(signal.SIGSTOP)
            assert station.stop() == 0
    assert collector.wait_for("gap", reason="no_signal", frames=0)
    assert "hunter2" not in station.output + str(collector.received)


def test_frames_that_a_stall_held_up_keep_their_own_time(tmp_path):
    port = free_port()
    camera = CameraConfig(
        source=f"rtsp://line:{PASSWORD.replace('%', '%25')}@127.0.0.1:{port}/cam", model="m.onnx", silence_s=30
    )

    def through_a_stall():
        with suppress(CameraError), closing(stream.rtsp_captures(camera)) as captures:
            before = list(itertools.islice(captures, 25))
            server.signal(signal.SIGSTOP)
            threading.Timer(1.2, server.signal, [signal.SIGCONT]).start()
            return before[-1:] + list(itertools.islice(captures, 40))

    with rtsp_camera(tmp_path, port) as server:
        captures = wait_until(through_a_stall)
    assert max(each.arrived_s - each.captured_s for each in captures) > 1
    assert max(later.captured_s - earlier.captured_s for earlier, later in itertools.pairwise(captures)) < 0.2


@pytest.mark.parametrize(("size", "rate_hz", "fourcc"), [((320, 240), 30, "YUYV"), ((1920, 1080), 30, "MJPG")])
def test_a_usb_camera_is_opened_at_the_size_and_is_compressed_only_if_it_must_be(monkeypatch, size, rate_hz, fourcc):
    class Simulated(dict):
        isOpened = grab = release = lambda self: True
        set = dict.__setitem__

        def get(self, setting):
            is_slow = (
                self[cv2.CAP_PROP_FOURCC] == cv2.VideoWriter.fourcc(*"YUYV") and self[cv2.CAP_PROP_FRAME_WIDTH] > 640
            )
            return 5 if setting == cv2.CAP_PROP_FPS and is_slow else super().get(setting, 0)

        def retrieve(self):
            return True, spot_frame(size=(self[cv2.CAP_PROP_FRAME_WIDTH], self[cv2.CAP_PROP_FRAME_HEIGHT]))

    device = Simulated({cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"YUYV")})
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    with closing(
        stream.usb_captures(CameraConfig(source="usb:0", model="m.onnx", frame_rate_hz=rate_hz), size)
    ) as captures:
        assert next(captures).content.shape == size[::-1]
    assert device[cv2.CAP_PROP_FOURCC] == cv2.VideoWriter.fourcc(*fourcc)


def test_a_wrong_password_in_the_url_is_not_shown(tmp_path, broker, collector):
    port = free_port()
    source = f"rtsp://line:hunter3@%zz@127.0.0.1:{port}/cam?token=hunter3"
    flags = ["--model", write_model(tmp_path), "--source", source, "--broker", broker.url, "--state-dir", tmp_path]
    with rtsp_camera(tmp_path, port), command(tmp_path, "run", *flags) as station:
        wait_until(lambda: any("login" in gap["detail"] for gap in collector.all("gap")))
    assert "hunter3" not in station.output + str(collector.received)


def test_a_read_that_took_its_whole_timeout_is_a_failure_whatever_it_returns(monkeypatch):
    now_s = 0.0

    class Stalling:
        reads = iter([0.04, stream.READ_TIMEOUT_S])
        isOpened = release = lambda self: True

        def get(self, _setting):
            return 0

        def grab(self):
            nonlocal now_s
            now_s += next(self.reads)
            return True

        def retrieve(self):
            return True, spot_frame()

    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: Stalling())
    monkeypatch.setattr(stream, "MAX_CATCH_UP_S", 0)
    camera = CameraConfig(source="rtsp://127.0.0.1/cam", model="m.onnx")
    with closing(stream.rtsp_captures(camera, clock=lambda: now_s)) as captures:
        assert next(captures).content.shape == (64, 64)
        with pytest.raises(CameraError, match="stopped sending"):
            next(captures)
