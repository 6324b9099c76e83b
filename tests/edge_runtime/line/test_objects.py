"""The line's account of loose objects, and the valves, with no pixels and no clock."""

import json
from dataclasses import replace
from math import inf

import numpy as np
import pytest

from edge_runtime.belt.geometry import Patch, Picture
from edge_runtime.belt.odometer import Travel
from edge_runtime.cameras.capture import Capture
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.rules import Rule
from edge_runtime.config.station import RejectConfig
from edge_runtime.line.due import Due
from edge_runtime.line.findings import ObjectFound
from edge_runtime.line.inputs import Result, Setup, Tick, Verdict
from edge_runtime.line.line import Line
from edge_runtime.line.state import LineState, as_notes, from_notes
from edge_runtime.model.inspection import Inspection, Region
from edge_runtime.objects.follower import Followed, Seen
from edge_runtime.objects.judge import Look
from edge_runtime.objects.pictures import CutOut
from tests.support.simulated_line import GOOD, INFO

FRAME = np.zeros((100, 80), np.uint8)
CAMERA = CameraConfig(
    source="usb:0", model="m", mm_per_pixel=1, speed_m_per_min=6, direction="up", gate_distance_mm=200
)
PICTURE = Picture(CAMERA, (80, 100), None)
SETUPS = {"top": Setup(CAMERA, PICTURE, RejectConfig(host="plc", valves=8), has_objects=True)}
BOX = (20, 60, 20, 20)
BAD = Inspection(verdict="defect", labels=["stone"], score=9, regions=[Region(box=BOX, label="stone", score=9)])


def seen(inspection=None, final=False):
    return Seen("a", BOX, 20, inspection and Look(inspection, CutOut(FRAME[:32, :32, None], (14, 54, 32, 32))), final)


def show(line, at_s, *objects, in_view=True):
    ids = frozenset("a" * in_view)
    verdict = Verdict(
        FRAME, INFO, "model", GOOD, 0, None, Followed(list(objects), ids, frozenset("a"), frozenset(), 0, 0)
    )
    line.cameras["top"].record(Result(round(at_s * 10), Capture(FRAME, at_s, at_s), verdict), at_s)
    return reported(line, at_s)


def reported(line, at_s):
    return [each.own.verdict for each in line.take_findings(at_s) if isinstance(each, ObjectFound)]


@pytest.fixture
def line():
    return Line(SETUPS, LineState(0), 0)


def test_the_better_view_decides_and_nothing_after_it(line):
    views = [seen(), seen(BAD), seen(), seen(GOOD, final=True), seen(BAD, final=True)]
    assert [show(line, number / 10, each) for number, each in enumerate(views)] == [[], [], [], ["good"], []]


@pytest.mark.parametrize(("first", "verdict"), [(seen(BAD), "defect"), (seen(), "not_inspected")])
def test_an_object_whose_last_look_was_lost_leaves_with_what_it_has(line, first, verdict):
    assert [show(line, 0, first), show(line, 0.1, in_view=False), show(line, 0.2, seen())] == [[], [verdict], []]
    line.cameras["top"].plan(Tick(0.2, 0.2))
    assert [each.coil for each in line.plan(0.2).schedules if (60, 80) in each.spans] == [2, 3]


def test_a_verdict_is_not_held_back_for_ever_on_a_belt_that_stands(line):
    show(line, 0, seen(BAD))
    line.cameras["top"].tick(Tick(6, 6))
    assert reported(line, 6) == ["defect"]


def test_belt_that_carries_an_awaited_object_has_no_verdict_at_the_valves(line):
    show(line, 0, seen())
    line.cameras["top"].plan(Tick(0, 0))
    assert {each.frontier_mm for each in line.plan(0).schedules} == {60}


def test_an_object_that_was_awaited_at_a_kill_is_reported_by_the_next_run(line):
    show(line, 0, seen(GOOD))
    notes = json.loads(json.dumps(as_notes(line.state, 0)))
    assert reported(Line(SETUPS, from_notes(notes.get, {"top": CAMERA}, 5, 5), 5), 5) == ["not_inspected"]


@pytest.mark.parametrize(
    ("settings", "near", "far", "valves"),
    [
        ({}, 20, 40, [2, 3]),
        ({}, 18, 42, [2, 3]),
        ({}, 17, 43, [1, 2, 3, 4]),
        ({}, 29, 31, [2, 3]),
        ({}, 31, 32, [3]),
        ({"valve_pitch_mm": -10}, 0, 20, [6, 7]),
        ({"valve_pitch_mm": 5, "first_valve_mm": 22.5}, 20, 30, [0, 1]),
        ({"valve_pitch_mm": 5, "first_valve_mm": 22.5}, 70, 80, [7]),
    ],
)
def test_only_the_valves_under_an_object_fire_for_its_length(settings, near, far, valves):
    due = Due(CAMERA, RejectConfig(host="plc", valves=8, **settings), PICTURE, [], [])
    due.reject(Patch(60, 80, near, far))
    due.plan(Travel(0, 0, 0, 100, likely=50), inf, 0)
    windows = {each.coil: next(each.windows()) for each in due.schedules if each.spans}
    assert windows == dict.fromkeys(valves, (4.2, 4.6))


@pytest.mark.parametrize(
    ("action", "verdict", "valves"), [("ignore", "good", 0), ("report", "defect", 0), ("reject", "defect", 2)]
)
def test_rules_decide_an_objects_verdict_and_its_valves(action, verdict, valves):
    camera = CAMERA.model_copy(update={"rules": (Rule(labels=["stone"], max_size_mm=20, action=action),)})
    line = Line({"top": replace(SETUPS["top"], camera=camera)}, LineState(0), 0)
    assert show(line, 0, seen(BAD, final=True)) == [verdict]
    logic = line.cameras["top"]
    assert sum((60, 80) in lane for lane in logic.progress.due_at_valves) == valves
    assert logic.defects.ignored == (action == "ignore")
