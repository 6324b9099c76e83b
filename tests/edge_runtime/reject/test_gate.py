import pytest

from edge_runtime.belt.geometry import Patch
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import RejectConfig
from edge_runtime.reject.gate import Gate
from edge_runtime.reject.timing import Rejecter

VIEW = Patch(0, 200, 0, 100)
CAMERA = CameraConfig(source="usb:0", model="m.onnx", speed_m_per_min=60, gate_distance_mm=1000, coil=3)


class Bench:
    """A gate on a simulated clock and a simulated device."""

    def __init__(self, **settings):
        self.now_s, self.up, self.writes = 0.0, True, []
        self.gate = Gate(RejectConfig(host="plc", **settings), self, [3], lambda: self.now_s)
        self.rejecter = Rejecter(self.gate, CAMERA)
        self.gate.step()
        assert self.writes.pop() == (0, False)

    def probe(self, coil):
        return self.up

    def write(self, coil, on):
        assert coil == 3
        if self.up:
            self.writes.append((pytest.approx(self.now_s, abs=0.003), on))
        return self.up

    def run_to(self, time_s):
        while self.now_s < time_s:
            self.now_s += 0.001
            self.gate.step()

    @property
    def counts(self):
        stats = self.gate.stats()
        return stats.sent, stats.late, stats.failed


def test_a_pulse_is_timed_from_the_capture_and_the_place_in_the_frame():
    bench = Bench()
    bench.run_to(0.4)
    bench.rejecter.defect(0.1, Patch(150, 160, 0, 10), VIEW)
    bench.run_to(3)
    assert bench.writes == [(1.15, True), (1.25, False)]


def test_signals_that_overlap_make_one_pulse():
    bench = Bench()
    for captured_s in (0.05, 0):
        bench.rejecter.defect(captured_s, Patch(100, 110, 0, 10), VIEW)
    bench.run_to(3)
    assert bench.writes == [(1, True), (1.15, False)]


def test_a_late_signal_is_counted_and_never_sent():
    bench = Bench()
    bench.run_to(1.05)
    bench.rejecter.defect(0, Patch(100, 110, 0, 10), VIEW)
    bench.run_to(3)
    assert (bench.writes, bench.counts) == ([], (0, 1, 0))


def test_a_signal_that_met_a_dead_device_is_not_replayed():
    bench = Bench()
    bench.up = False
    bench.rejecter.defect(0, Patch(100, 110, 0, 10), VIEW)
    bench.run_to(1.02)
    bench.up = True
    bench.run_to(3)
    assert (bench.writes, bench.counts, bench.gate.stats().connected) == ([], (0, 0, 1), True)


def test_a_coil_that_could_not_be_switched_off_is_switched_off_later():
    bench = Bench()
    bench.gate.signal(3, 1, 1)
    bench.run_to(1.05)
    bench.up = False
    bench.run_to(2)
    bench.up = True
    bench.run_to(3)
    assert [on for _, on in bench.writes] == [True, False]


@pytest.mark.parametrize(("settings", "writes"), [({}, [(1.5, True), (3.1, False)]), ({"not_inspected": False}, [])])
def test_what_is_left_of_an_uninspected_stretch_is_rejected_by_default(settings, writes):
    bench = Bench(**settings)
    bench.run_to(1.5)
    bench.rejecter.not_inspected(0, 2, VIEW)
    bench.run_to(4)
    assert bench.writes == writes


def test_the_heartbeat_coil_changes_twice_a_second():
    bench = Bench()
    bench.gate.config = RejectConfig(host="plc", heartbeat_coil=3)
    bench.run_to(1.6)
    assert [on for _, on in bench.writes] == [True, False, True]
