"""A real station and a Modbus device. The line's simulation covers the timing; these cover the wiring."""

import itertools
import threading
import time

import pytest

from edge_runtime.cameras.capture import Capture
from edge_runtime.errors import BeltsightError
from edge_runtime.model.inspector import Inspector
from edge_runtime.station.preflight import preflight
from edge_runtime.station.station import run_station
from tests.support.plc import Plc
from tests.support.servers import wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, HandFedCamera, running, station_config, write_frames

GATE, HEART, STOP = 4, 5, 6
BELT = {"mm_per_pixel": 2, "speed_m_per_min": 12, "gate_distance_mm": 300, "measure_motion": False}


@pytest.fixture
def plc():
    with Plc() as device:
        device.settings |= {"coil": GATE, "heartbeat_coil": HEART}
        yield device


class SteadyCamera:
    """Ten frames a second, each stamped with when it should have come. The next has a spot if `spot` is set."""

    def __init__(self):
        self.spot, self.spotted_s = False, None

    def __call__(self):
        start_s = time.monotonic()
        for number in itertools.count():
            at_s = start_s + number / 10
            time.sleep(max(0, at_s - time.monotonic()))
            spot, self.spot = self.spot, False
            self.spotted_s = at_s if spot else self.spotted_s
            yield Capture(spot_frame(SPOT if spot else None, seed=number), time.monotonic(), at_s)


def wait_for_gate(plc, on):
    wait_until(lambda: plc.coils.get(GATE, False) == on)


def test_only_inspected_good_product_passes_the_gate(tmp_path, broker, collector, plc):
    camera = SteadyCamera()
    with running(station_config(tmp_path, broker.url, BELT, reject=plc.settings), top=camera):
        wait_for_gate(plc, True)  # what lay between the camera and the gate was never seen
        wait_for_gate(plc, False)
        camera.spot = True
        collector.wait_for("defect")
        due_s = camera.spotted_s + (300 - 32) / 200
        wait_until(lambda: any(on and at_s > due_s - 0.15 for at_s, on in plc.changes(GATE)))
        wait_for_gate(plc, False)
        assert len(plc.changes(HEART)) >= 2
    assert plc.coils[GATE]
    assert not collector.all("gap")


def test_a_hung_inference_stops_the_heart_shuts_the_gate_and_is_a_gap(tmp_path, broker, collector, plc, monkeypatch):
    config = station_config(tmp_path, broker.url, BELT | {"workers": 1, "max_frame_age_s": 0.5}, reject=plc.settings)
    release, explain, calls = threading.Event(), Inspector.explain, itertools.count()
    with running(config, top=SteadyCamera()):
        wait_for_gate(plc, True)
        wait_for_gate(plc, False)
        monkeypatch.setattr(Inspector, "explain", lambda *both: (next(calls) < 2 and release.wait(), explain(*both))[1])
        collector.wait_for("top/status", state="failing")
        wait_for_gate(plc, True)
        collector.wait_for("gap")
        wait_for_gate(plc, False)
        wait_until(lambda: plc.changes(HEART)[-1][0] > plc.changes(GATE)[-1][0])
        release.set()
    beats_s = [at_s for at_s, _ in plc.changes(HEART)]
    assert max(later - earlier for earlier, later in itertools.pairwise(beats_s)) > 2


def test_a_held_coil_outlasts_the_plcs_restart_and_a_dead_folder_stops_the_heart(tmp_path, broker, collector, plc):
    camera = BELT | {"source": f"watch:{tmp_path / 'drop'}"}
    (tmp_path / "drop").mkdir()
    reject = plc.settings | {"while_stopped": False}
    with running(station_config(tmp_path, broker.url, camera, reject=reject)):
        wait_for_gate(plc, True)
        plc.restart()
        wait_for_gate(plc, True)
        collector.wait_for("top/status", state="no_signal")
        assert collector.wait_for("gap")[0]["reason"] == "no_signal"
    assert (plc.coils[GATE], plc.changes(HEART)) == (False, [])


def test_a_stop_that_the_plc_has_not_taken_outlasts_a_restart_and_is_made_once(tmp_path, broker, collector, plc):
    reject, camera = plc.settings | {"stop_coil": STOP}, HandFedCamera()
    config = station_config(tmp_path, broker.url, {"rules": [{"action": "stop"}], "silence_s": 600}, reject=reject)
    plc.stuck.add(STOP)
    with running(config, top=camera):
        camera.show(spot_frame(SPOT))
        collector.wait_for("defect", action="stop")
    plc.stuck.clear()
    for _ in range(2):
        with running(config, top=camera):
            beats = len(plc.changes(HEART))
            wait_until(lambda beats=beats: camera.show(spot_frame(seed=None)) or len(plc.changes(HEART)) > beats + 3)
        assert [on for _, on in plc.changes(STOP)] == [True, False]


def test_a_wrong_heartbeat_coil_is_a_fault_and_the_gate_works_on(tmp_path, broker, collector, plc):
    config = station_config(tmp_path, broker.url, BELT, reject=plc.settings | {"heartbeat_coil": 99})
    with running(config, top=SteadyCamera()):
        wait_until(lambda: any("coil 99" in " ".join(stats["warnings"]) for stats in collector.all("stats")))
        wait_for_gate(plc, True)
        wait_for_gate(plc, False)


def test_a_replay_leaves_the_gate_alone_unless_asked_and_then_keeps_the_belts_pace(tmp_path, broker, plc):
    camera = BELT | {"source": write_frames(tmp_path / "frames", "....x..."), "frame_rate_hz": 4}
    assert run_station(station_config(tmp_path, broker.url, camera, reject=plc.settings)).defects == 1
    assert plc.edges == []
    started_s = time.monotonic()
    run_station(
        station_config(tmp_path, broker.url, camera, reject=plc.settings | {"replay": True, "not_inspected": False})
    )
    [(on_s, _), _] = plc.changes(GATE)
    assert on_s > started_s + 4 / 4 + (300 - 32) / 200 - 0.1


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        ({"frame_rate_hz": 1.5}, r"moves 133.3 mm between frames.*only 128 mm.*above 1.56"),
        ({"mm_per_frame": 130}, "Lower mm_per_frame"),
        ({"gate_distance_mm": 65}, r"pass the gate before it has a verdict. Move the gate to more than \d+ mm"),
        ({"latency_ms": 1200}, "pass the gate"),
        ({"gate_distance_mm": 120, "source": "watch:drop"}, "pass the gate"),
        ({"mm_per_pixel": None}, "needs speed_m_per_min and mm_per_pixel"),
    ],
)
def test_settings_that_cannot_keep_the_promise_are_refused(tmp_path, camera, message):
    with pytest.raises(BeltsightError, match=message):
        preflight(station_config(tmp_path, "mqtt://127.0.0.1:1", BELT | camera, reject={"host": "127.0.0.1"}))


def test_separate_parts_need_no_frames_in_between(tmp_path):
    camera = BELT | {"frame_rate_hz": 0.5, "separate_parts": True}
    assert preflight(station_config(tmp_path, "mqtt://127.0.0.1:1", camera, reject={"host": "127.0.0.1"})).gate
