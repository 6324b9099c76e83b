"""Single cases on a fake clock, for what the simulation does not vary."""

import numpy as np
import pytest

from edge_runtime.belt.geometry import Picture
from edge_runtime.cameras.capture import LATE_S, Capture, Fault
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import RejectConfig
from edge_runtime.events.commands import RollCommand
from edge_runtime.frames.prepare import FrameSpec
from edge_runtime.line.findings import DefectFound, GapFound, RollChanged
from edge_runtime.line.inputs import Result, Setup, Tick, Verdict
from edge_runtime.line.line import Line
from edge_runtime.line.state import LineState, as_notes, from_notes
from edge_runtime.model.inspection import Inspection, Region
from edge_runtime.station.frame_queue import OVERLOAD
from tests.support.simulated_line import GOOD, INFO

BELT = {"mm_per_pixel": 1, "speed_m_per_min": 6, "direction": "up", "measure_motion": False}
"""A picture of 100 mm goes by each second."""
HOLE = Inspection(
    verdict="defect", labels=["hole"], score=5, regions=[Region(box=(0, 40, 8, 20), label="hole", score=5)]
)


class Rig:
    def __init__(self, names=("top",), roi=None, **settings):
        camera = CameraConfig(**{"source": "usb:0", "model": "m"} | settings)
        setup = Setup(camera, Picture(camera, (8, 100), roi), camera.gate_distance_mm and RejectConfig(host="plc"))
        self.setups = dict.fromkeys(names, setup)
        self.info = INFO.model_copy(update={"frame": FrameSpec(channels=1, roi=roi)})
        self.line, self.findings = Line(self.setups, LineState(0), 0), []

    def frame(self, at_s, outcome=GOOD, camera="top"):
        if not isinstance(outcome, Fault):
            outcome = Verdict(np.zeros((100, 8)), self.info, "model", outcome, 0.01, None)
        self.line.cameras[camera].record(Result(0, Capture(None, at_s, at_s), outcome), at_s)

    def tick(self, now_s, outage=None):
        for camera in self.line.cameras.values():
            camera.tick(Tick(now_s, now_s - LATE_S, outage))

    def roll(self, at_s, name):
        self.line.rolls.command(RollCommand(action="start", roll=name), at_s)

    def restart(self, at_s, down_s, clock_s):
        """The new run's monotonic clock starts at `clock_s`."""
        self.found(GapFound)
        notes, cameras = as_notes(self.line.state, 1e9), {name: each.camera for name, each in self.setups.items()}
        notes["line"]["state"]["at_s"] = at_s
        self.line = Line(self.setups, from_notes(notes.get, cameras, clock_s, 1e9 + down_s), clock_s)

    def found(self, kind):
        self.findings += self.line.take_findings(0)
        return [each for each in self.findings if isinstance(each, kind)]

    def gaps(self):
        for camera in self.line.cameras.values():
            camera.finish(camera.progress.frontier.at_s)
        spans = [(gap.stretch, gap.origin_mm or 0) for gap in self.found(GapFound)]
        return [(s.fault.reason, round(s.from_mm - zero), round(s.to_mm - zero), s.frames) for s, zero in spans]

    def is_shut(self, at_s):
        return any(start <= at_s <= end for each in self.line.plan(at_s).schedules for start, end in each.windows())


def test_a_lost_frame_is_a_gap_only_for_the_belt_that_no_other_shows():
    rig = Rig(**BELT)
    for number, outcome in enumerate([GOOD, OVERLOAD, GOOD, OVERLOAD, OVERLOAD, GOOD]):
        rig.frame(0.4 * number, outcome)
    assert rig.gaps() == [("overload", 180, 200, 2)]


def test_only_the_region_of_interest_counts_as_inspected():
    rig = Rig(roi=(0, 30, 8, 40), **BELT)
    for number in range(3):
        rig.frame(0.5 * number)
    assert rig.gaps() == [("no_signal", 70, 80, 0), ("no_signal", 120, 130, 0)]


def test_between_separate_parts_the_gate_is_open_and_nothing_is_missed():
    rig = Rig(
        **BELT, separate_parts=True, gate_distance_mm=500, features={"TriggerMode": "On"}, source="gige://127.0.0.1"
    )
    shut = []
    for step in range(400):
        if outcome := {60: GOOD, 120: HOLE, 200: Fault("incomplete", "")}.get(step):
            rig.frame(step / 10, outcome)
        rig.tick(step / 10)
        shut += [step] * rig.is_shut(step / 10 + 0.05)
    assert shut == [*range(45), 169, 170, *range(245, 255)]
    assert rig.gaps() == [("incomplete", 2000, 2100, 1)]
    assert rig.line.plan(40).judging


def test_without_geometry_an_outage_is_a_gap_in_each_roll_that_it_touches():
    rig = Rig()
    rig.roll(0, "A")
    rig.frame(1)
    for step in range(30, 80):
        if step == 50:
            rig.roll(5, "B")
        rig.tick(step / 10, Fault("no_signal", "", since_s=1))
    rig.frame(8)
    rig.gaps()
    spans = {
        roll: [(gap.stretch.from_s, gap.stretch.to_s) for gap in rig.found(GapFound) if gap.roll == roll]
        for roll in "AB"
    }
    assert [(each[0][0], each[-1][1]) for each in spans.values()] == [(1, 5), (5, 8)]


def test_a_roll_ends_when_its_slowest_camera_has_caught_up():
    rig = Rig(["top", "under"])
    rig.roll(0, "A")
    rig.roll(2, "B")
    rig.frame(3, HOLE)
    rig.frame(1, HOLE, "under")
    assert [each.action for each in rig.found(RollChanged)] == ["start"]
    rig.frame(3, GOOD, "under")
    assert [(each.camera, each.roll) for each in rig.found(DefectFound)] == [("top", "B"), ("under", "A")]
    assert [(each.action, each.roll, each.defects) for each in rig.found(RollChanged)][1:] == [
        ("end", "A", 1),
        ("start", "B", None),
    ]


@pytest.mark.parametrize(("offset_mm", "widths"), [(0, (6, 6)), (6, (12, 12)), (20, (26, 6))])
def test_a_roll_says_how_wide_a_stretch_was_inspected(offset_mm, widths):
    rig = Rig(roi=(1, 0, 6, 100), **BELT)
    beside = rig.setups["top"].camera.model_copy(update={"across_offset_mm": offset_mm})
    rig.setups["beside"] = Setup(beside, Picture(beside, (8, 100), (1, 0, 6, 100)))
    rig.line = Line(rig.setups, LineState(0), 0)
    rig.roll(0, "A")
    rig.roll(1, "B")
    for camera in rig.setups:
        rig.frame(2, camera=camera)
    assert [(each.width_mm, each.inspected_width_mm) for each in rig.found(RollChanged)] == [widths] * 3


@pytest.mark.parametrize("clock_s", [7, 90_000])
def test_what_is_due_and_the_rolls_length_outlast_a_reboot(clock_s):
    rig = Rig(**BELT, gate_distance_mm=1000)
    rig.roll(0, "A")
    for number in range(21):
        rig.frame(number / 2, HOLE if number == 20 else GOOD)
    rig.restart(10, down_s=3, clock_s=clock_s)
    rig.frame(clock_s + 1)
    rig.tick(clock_s + 1)
    assert [rig.is_shut(clock_s - 3 + after_s) for after_s in (9.8, 10, 10.3, 10.6, 13.6)] == [
        False,
        True,
        False,
        True,
        False,
    ]
    assert rig.gaps() == [("stopped", 1100, 1400, 0)]


def test_a_garbled_state_starts_afresh():
    assert from_notes({"line": {"unix_time": 0, "state": {"at_s": 1, "cameras": 7}}}.get, {}, 5, 9) == LineState(5)


def test_a_replay_keeps_a_folders_bookmark_and_leaves_the_next_live_run_a_true_odometer():
    def reopen(rig, **settings):
        other = Rig(**BELT | settings)
        other.line = Line(other.setups, rig.line.state, rig.line.state.at_s)
        return other

    live = Rig(**BELT)
    live.line.cameras["top"].progress.bookmark = 7
    replay = reopen(live, source="frames")
    for number in range(100):
        verdict = Verdict(np.zeros((100, 8)), INFO, "model", GOOD, 0.01, None)
        replay.line.cameras["top"].record(Result(number, Capture(None, 0, 0, recording_s=number), verdict), 0)
    again = reopen(replay)
    again.frame(5)
    assert again.line.cameras["top"].progress.bookmark == 7
    assert again.gaps() == [("stopped", 0, 500, 0)]
