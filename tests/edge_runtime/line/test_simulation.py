"""Thousands of seeded runs of a simulated line, each with random troubles, held against the belt's truth."""

from bisect import bisect_right
from itertools import pairwise
from math import inf

import pytest

from edge_runtime.belt import by_frames
from edge_runtime.line import state
from edge_runtime.line.coverage import Coverage
from edge_runtime.line.due import Due
from edge_runtime.line.findings import DefectFound, GapFound, RollChanged
from edge_runtime.line.health import Health
from edge_runtime.line.rolls import Rolls
from edge_runtime.reject import gate
from edge_runtime.station.frame_queue import FrameQueue
from tests.support import simulated_line
from tests.support.simulated_line import DEFECT_MM, ENCODER_MM, SPEED, STEP_S, VIEW, Simulation, true_shift

RUNS = 2000
ROUNDING_MM = 1.5


@pytest.fixture(autouse=True)
def _frames_show_their_true_shift(monkeypatch):
    monkeypatch.setattr(by_frames, "find_shift", true_shift)


def unseen(frames, from_mm, to_mm):
    """The stretches between two places that none of the frames shows."""
    holes = []
    for _, front_mm in [*sorted(frames, key=lambda frame: frame[1]), (0, inf)]:
        if min(front_mm, to_mm) - from_mm > ROUNDING_MM:
            holes.append((from_mm, min(front_mm, to_mm)))
        from_mm = max(from_mm, front_mm + VIEW)
    return holes


def check_gate(record):
    defects = [(at_mm + ROUNDING_MM, at_mm + DEFECT_MM - ROUNDING_MM) for at_mm in record.defects]
    bad, to_gate_mm = defects + unseen(record.seen, -1e6, inf), VIEW / 2 - record.gate_mm
    for (_, before_mm, was_shut, _), (now_s, mm, shut, able) in pairwise(record.steps):
        if able and not (shut or was_shut) and mm > before_mm:
            passed = [each for each in bad if each[0] < mm + to_gate_mm and each[1] > before_mm + to_gate_mm]
            assert not passed, f"the gate was open for {passed} at {now_s:.2f} s"


def check_rolls(record):
    ends = [each for each in record.findings if isinstance(each, RollChanged) and each.action == "end"]
    assert [end.roll for end in ends] == [str(number) for number in range(len(record.rolls) - 1)], "a roll never ended"
    for end, ((_, from_mm), (_, to_mm)) in zip(ends, pairwise(record.rolls), strict=True):
        before = record.findings[: record.findings.index(end)]
        gaps = [each for each in before if isinstance(each, GapFound) and each.roll == end.roll]
        defects = [each for each in before if isinstance(each, DefectFound) and each.roll == end.roll]
        assert (end.gaps, end.defects) == (len(gaps), len(defects)), "a roll's end miscounts its events"
        if record.kind == "encoder":  # it can only place a roll's start at a frame
            from_mm, to_mm = ((mm // ENCODER_MM + 1) * ENCODER_MM for mm in (from_mm, to_mm))
        unseen_mm = sum(back - front for front, back in unseen(record.stored, from_mm, to_mm))
        blur_mm = (
            ROUNDING_MM + (record.kind in ("measured", "counter")) * 4 * STEP_S * SPEED
        )  # a roll may change as the belt stops
        assert gaps or unseen_mm <= (ROUNDING_MM if record.exact else blur_mm), f"roll {end.roll} passes with a gap"
        if record.exact:
            spans = [(gap.stretch.from_mm - gap.origin_mm, gap.stretch.to_mm - gap.origin_mm) for gap in gaps]
            gaps_mm = sum(max(0, min(back, end.length_mm) - max(front, 0)) for front, back in spans)
            inspected_mm = to_mm - from_mm - unseen_mm
            assert end.length_mm == pytest.approx(to_mm - from_mm, abs=blur_mm), "a roll's length is wrong"
            assert inspected_mm + gaps_mm == pytest.approx(to_mm - from_mm, abs=2 * ROUNDING_MM), "belt is unaccounted"


def check_defects(record):
    changes_s = [at_s for at_s, _ in record.rolls]
    found = [each for each in record.findings if isinstance(each, DefectFound)]
    for defect in found:
        roll = bisect_right(changes_s, defect.result.capture.captured_s) - 1
        assert defect.roll == (str(roll) if roll >= 0 else None), "a defect went to the wrong roll"
    for at_mm in record.defects:
        is_apart = all(other == at_mm or abs(other - at_mm) > 20 for other in record.defects)
        if is_apart and any(front <= at_mm <= front + VIEW - DEFECT_MM for _, front in record.stored):
            places = [each.result.capture.content + each.inspection.regions[0].box[1] for each in found]
            assert any(abs(mm - at_mm) <= DEFECT_MM + 1 for mm in places), "a defect was seen and not reported"


def check_heartbeat(record):
    for beat_s in record.beats_s if record.kind != "encoder" else []:  # an encoder's camera may rightly be idle
        assert any(0 <= beat_s - at_s < 3.5 for at_s in record.judged_s), "the heartbeat went on with no frame judged"


def check(seed):
    record = Simulation(seed).run()
    for each in (check_gate, check_rolls, check_defects, check_heartbeat):
        each(record)


@pytest.mark.parametrize("first", range(0, RUNS, 500))
def test_whatever_goes_wrong_nothing_passes_unseen(first):
    for seed in range(first, first + 500):
        try:
            check(seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error


@pytest.mark.parametrize("troubles", [(), ("stop", "slow")])
def test_on_a_healthy_line_good_product_passes_and_the_heart_beats(troubles):
    for seed in range(100):
        record = Simulation(seed, troubles).run()
        assert not [each for each in record.findings if isinstance(each, GapFound)]
        assert len(record.beats_s) >= 2 * 10
        for (_, before_mm, *_), (_, mm, shut, _) in pairwise(record.steps):
            at_gate_mm = mm + VIEW / 2 - record.gate_mm
            if shut and mm > before_mm and at_gate_mm > 80:
                held_mm = 0 if seed % 2 else ENCODER_MM  # a frame that may be passed over waits for the next
                assert any(-70 < at_gate_mm - at_mm < 85 + held_mm for at_mm in record.defects), seed


def test_frames_that_overlap_by_nine_tenths_are_mostly_passed_over():
    for seed in range(0, 40, 2):
        simulation = Simulation(seed, ())
        if simulation.kind in ("measured", "steady", "counter"):
            simulation.frame_steps = 1
            record = simulation.run()
            assert len(record.seen) < len(record.steps) / 3


def forget_what_is_due(note, *arguments):
    stored = state.from_notes(note, *arguments)
    for progress in stored.cameras.values():
        progress.due.clear()
    return stored


def trust_the_belt_unless_a_fault_is_known(self, at_s, mm, now_s, outage, reach=Coverage.reach):
    return reach(self, at_s, mm, now_s, outage) if outage or self._frontier.cause else None


def pass_what_has_no_verdict_yet(self, travel, _frontier_mm, now_s, plan=Due.plan):
    plan(self, travel, inf, now_s)


def file_results_by_their_arrival(self, camera, _at_s, due=Rolls.due):
    return due(self, camera, inf)


@pytest.mark.parametrize(
    ("owner", "name", "crippled", "symptom"),
    [
        (Coverage, "reach", trust_the_belt_unless_a_fault_is_known, "passes with a gap|unaccounted|gate was open"),
        (Due, "plan", pass_what_has_no_verdict_yet, "gate was open"),
        (Due, "may_be_later", lambda *_: None, "gate was open"),
        (Due, "may_be_anywhere_before", lambda *_: None, "gate was open"),
        (simulated_line, "from_notes", forget_what_is_due, "gate was open"),
        (gate, "REFRESH_S", inf, "gate was open"),
        (FrameQueue, "expire", lambda *_: [], "never ended|unaccounted|passes with a gap|wrong roll"),
        (Rolls, "due", file_results_by_their_arrival, "wrong roll|length is wrong"),
        (Health, "_state", lambda *_: ("ok", None), "heartbeat went on"),
    ],
)
def test_the_simulation_fails_when_a_safeguard_is_taken_out(monkeypatch, owner, name, crippled, symptom):
    monkeypatch.setattr(owner, name, crippled)
    with pytest.raises(AssertionError, match=symptom):
        for seed in range(RUNS):
            check(seed)
