import itertools
import threading
import time

import numpy as np

from edge_runtime.cameras import reader
from edge_runtime.cameras.capture import Capture, just_arrived
from edge_runtime.cameras.reader import LiveReader
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import StationConfig
from tests.support.servers import wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import HandFedCamera, running, station_config, write_model


def test_a_hung_read_shows_within_three_seconds_and_is_left_behind():
    now_s, delivered, release = 0.0, [], threading.Event()

    def hanging_source():
        yield Capture(spot_frame(seed=len(delivered)), now_s, now_s)
        release.wait()

    live = LiveReader(CameraConfig(source="usb:0", model="m.onnx"), hanging_source, delivered.append, lambda: now_s)
    live.start()
    try:
        wait_until(lambda: delivered)
        now_s = 1.9
        assert live.poll() is None
        now_s = 2.5
        assert (live.poll().reason, live.poll().since_s) == ("no_signal", 0)
        now_s = reader.HUNG_S + 1
        live.poll()
        wait_until(lambda: len(delivered) == 2)
        assert live.poll() is None
    finally:
        live.stop()
        release.set()


def test_frozen_and_black_frames_are_counted_published_and_recovered_from(tmp_path, broker, collector):
    camera, shown = HandFedCamera(), 0

    def show_until(state, frames):
        def showing():
            nonlocal shown
            shown += 1
            camera.show(next(frames))
            return [status["state"] for status in collector.all("top/status")[-1:]] == [state]

        wait_until(showing)

    lively = (spot_frame(seed=seed) for seed in itertools.count())
    with running(station_config(tmp_path, broker.url, {"frozen_s": 0.1, "silence_s": 600}), top=camera):
        show_until("ok", lively)
        show_until("frozen", itertools.repeat(spot_frame()))
        show_until("ok", lively)
        show_until("black", itertools.repeat(np.zeros((64, 64), np.uint8)))
        show_until("ok", lively)
        collector.wait_for("top/status", received=shown)
    collector.wait_for_status("line", "stopped")
    statuses, gaps = collector.all("top/status"), collector.all("gap")
    assert all(each["received"] == each["inspected"] + each["not_inspected"] for each in statuses)
    assert sum(gap["frames"] for gap in gaps) == statuses[-1]["not_inspected"] > 0
    assert {gap["reason"] for gap in gaps} == {"frozen", "black"}


def test_a_missing_camera_does_not_hold_up_the_others(tmp_path, broker, collector):
    def steady():
        for seed in itertools.count():
            time.sleep(0.005)
            yield just_arrived(spot_frame(seed=seed), 0)

    model = write_model(tmp_path)
    cameras = {
        "gone": {"source": f"/dev/v4l/by-id/{tmp_path.name}", "model": model},
        "top": {"source": "usb:0", "model": model, "max_frame_age_s": 600},
    }
    config = StationConfig(
        station="line", state_dir=tmp_path, broker=broker.config, cameras=cameras, monitoring={"interval_s": 0.1}
    )
    with running(config, top=steady):
        assert "cannot be opened" in collector.wait_for("gone/status", state="no_signal")[0]["detail"]
        assert collector.wait_for("gone/gap")[0]["reason"] == "no_signal"
        wait_until(lambda: any(each["inspected"] > 100 for each in collector.all("top/status")))
        assert all(each["not_inspected"] == 0 for each in collector.all("top/status"))
