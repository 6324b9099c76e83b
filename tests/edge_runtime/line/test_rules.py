"""Rules, recipes and the wrong product, on a fake clock."""

from dataclasses import replace

import numpy as np
import pytest

from edge_runtime.belt.edges import Edges
from edge_runtime.cameras.capture import Capture
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import RejectConfig
from edge_runtime.events.commands import RollCommand
from edge_runtime.line.due import Plan
from edge_runtime.line.findings import DefectFound, DefectRevised, GapFound, RollChanged
from edge_runtime.line.inputs import Result, Verdict
from edge_runtime.line.line import Line
from edge_runtime.line.state import Roll, from_notes
from edge_runtime.model.inspection import Inspection, Region
from edge_runtime.reject.gate import Gate
from tests.edge_runtime.line.test_line import BELT, Rig
from tests.support.simulated_line import GOOD, INFO

RULES = [
    {"labels": ["tear"], "min_size_mm": 30, "action": "stop"},
    {"max_size_mm": 3, "action": "ignore"},
    {"labels": ["stain"], "action": "report"},
]


def mark(top, length, label="hole", **fields):
    """The model's region has a halo."""
    region = (0, max(0, top - 8), 8, min(100, top + length + 8) - max(0, top - 8))
    found = Inspection(verdict="defect", labels=[label], score=5, regions=[Region(box=region, label=label, score=5)])
    return plain(inspection=found, marks={region: (3, top, 2, length)}, **fields)


def plain(**fields):
    return replace(Verdict(np.zeros((100, 8)), INFO, "model", GOOD, 0.01, None), **fields)


def show(rig, verdicts, every_s=0.5, **capture):
    for number, verdict in enumerate(verdicts):
        at_s = number * every_s
        rig.line.cameras["top"].record(Result(number, Capture(None, at_s, at_s, **capture), verdict), at_s)
        rig.tick(at_s)
    return rig.line.cameras["top"]


@pytest.mark.parametrize("parts", [False, True])
@pytest.mark.parametrize(
    ("label", "size", "action"),
    [("hole", 3, None), ("hole", 4, "reject"), ("stain", 9, "report"), ("tear", 30, "stop")],
)
def test_the_first_rule_that_fits_decides(parts, label, size, action):
    rig = Rig(**BELT, gate_distance_mm=1000, rules=RULES, separate_parts=parts)
    logic = show(rig, [plain(), plain(), mark(40, size, label), plain(), plain(), plain()], every_s=1)
    assert [(each.action, each.place.length_mm) for each in rig.found(DefectFound)] == [(action, size)] * bool(action)
    assert (logic.defects.ignored, rig.line.plan(5).stops) == (action is None, action == "stop")
    assert (len(logic.progress.due) == 2) == (action in ("reject", "stop"))


def test_an_ignored_mark_is_counted_once_and_one_that_grows_is_not_ignored():
    rig = Rig(**BELT, rules=RULES)
    rig.roll(0, "A")
    rig.roll(4.2, "B")
    tear = [mark(98, 2, "tear"), mark(48, 20, "tear"), mark(0, 60, "tear")]
    show(rig, [mark(70, 2), mark(20, 2), plain(), *tear, *[plain()] * 4])
    assert [each.action for each in rig.found(DefectFound) + rig.found(DefectRevised)] == ["reject", "stop"]
    assert [each.ignored for each in rig.found(RollChanged) if each.action == "end"] == [1]


def test_a_recipes_rules_and_scale_hold_from_its_first_frame():
    rig = Rig()
    twill = CameraConfig(source="usb:0", **BELT, rules=RULES)
    fields = {"recipe": "twill", "camera": twill}
    logic = show(rig, [mark(40, 2), mark(40, 2, **fields), plain(**fields), mark(40, 9, **fields)], every_s=2)
    assert [each.place and each.place.length_mm for each in rig.found(DefectFound)] == [None, 9]
    assert logic.defects.ignored == 1
    assert [to_mm - from_mm for _, from_mm, to_mm, _ in rig.gaps()] == [100, 100]
    assert {each.recipe for each in rig.found(GapFound)} == {"twill"}


def test_a_rolls_end_does_not_name_the_recipe_that_the_next_start_chose():
    rig = Rig()
    rig.roll(0, "A")
    rig.line.rolls.command(RollCommand(action="start", roll="B", recipe="satin"), 0.6, "twill")
    show(rig, [plain(recipe=name) for name in ("twill", "satin", "satin")])
    assert [(each.action, each.recipe) for each in rig.found(RollChanged)][1:] == [("end", "twill"), ("start", "satin")]


def test_another_product_is_one_alarm_that_is_rejected_and_ends_by_itself():
    rig, strange = Rig(**BELT, gate_distance_mm=5000), mark(0, 100, is_foreign=True)
    logic = show(rig, [plain()] * 2 + [strange] * 12)
    assert "does not look like" in logic.health.detail
    assert not logic.health.judging
    logic.record(Result(14, Capture(None, 7, 7), plain()), 7)
    rig.tick(7)
    assert logic.health.state == "ok"
    assert len(rig.found(DefectFound)) == 1
    gaps = rig.gaps()
    assert ({each[0] for each in gaps}, gaps[0][1], gaps[-1][2]) == ({"wrong_product"}, 250, 750)
    assert logic.progress.due[-1] == (100, 750)


@pytest.mark.parametrize("defect", [[mark(0, 100)] * 20, [mark(0, 100, is_foreign=True)] * 2])
def test_a_long_streak_and_a_stain_that_fills_the_picture_are_defects(defect):
    rig = Rig(**BELT)
    show(rig, [plain(), *defect, plain()])
    assert (len(rig.found(DefectFound)), rig.gaps()) == (1, [])


@pytest.mark.parametrize("more_follow", [False, True])
def test_a_recording_that_was_broken_off_leaves_a_gap_in_its_roll(more_follow):
    rig = Rig(source="frames", mm_per_pixel=1, mm_per_frame=100)
    rig.roll(0, "A")
    show(rig, [plain()] * 3, more_follow=more_follow)
    rig.line = Line(rig.setups, rig.line.state, 9)
    assert rig.gaps() == [("stopped", 300, 300, 0)] * more_follow


def test_a_rolls_width_is_the_mean_between_its_edges():
    rig = Rig(**BELT, edge_margin_mm=1)
    rig.line.rolls.command(RollCommand(action="start", roll="A", width_mm=9), 0)
    rig.roll(0.9, "B")
    show(rig, [plain(edges=Edges(near, far, 2, 5)) for near, far in [(1, 6), (1.5, 7.5), (1, 2)]])
    [end] = [each for each in rig.found(RollChanged) if each.action == "end"]
    assert (end.width_mm, end.inspected_width_mm) == (5.5, 5.5)


@pytest.mark.parametrize("taken", [0, 1])
def test_an_owed_stop_is_stored_with_its_event(taken):
    rig = Rig(**BELT, rules=RULES)
    show(rig, [mark(40, 30, "tear")])
    rig.line.stops_taken = taken
    rig.restart(1, 5, 100)
    assert rig.line.plan(100).stops == 1 - taken


def test_state_that_was_stored_without_a_stop_or_a_recipe_is_read():
    stored = {"at_s": 5, "roll": {"roll": "A", "width_mm": 900}, "changes": [], "cameras": {}}
    state = from_notes({"line": {"unix_time": 1e9, "state": stored}}.get, {}, 7, 1e9)
    assert (state.roll, state.owes_stop) == (Roll("A", 900), False)


def test_the_stop_coil_waits_for_a_plc_that_is_out_and_is_then_on_for_a_second():
    class Device:
        on = False

        def write(self, _coil, values):
            self.on = values[0] and now_s >= 3
            return now_s >= 3

        def read(self, _coil, _count):
            return [self.on]

    now_s, device, on_s = 0, Device(), []
    gate = Gate(RejectConfig(host="plc", stop_coil=7), device, [], lambda: now_s)
    for step in range(60):
        now_s = step / 10
        gate.plan = Plan(now_s, [], True, 0, stops=int(now_s >= 1))
        while gate.step() == 0:
            pass
        on_s += [now_s] * device.on
    assert (on_s[0], on_s[-1]) == pytest.approx((3, 4), abs=0.11)
