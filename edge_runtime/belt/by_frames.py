"""The belt's travel from comparing the frames of a camera that runs freely."""

from typing import NamedTuple

from edge_runtime.belt.motion import MIN_OVERLAP, Profile, find_shift
from edge_runtime.belt.odometer import MAX_SHARE, NO_CLUES, Carried, Clues, Fix, Odometer, Step
from edge_runtime.config.camera import CameraConfig

MIN_TRAVEL_ROWS = 6
"""Frames are compared once the belt should have moved this far; any less could not be told from a stop."""
NOISE_ROWS = 0.4
"""A shift this near to the expected one, or to none, is taken for it."""


class _Reference(NamedTuple):
    """The frame that the next is compared with, and the reading at it."""

    at_s: float
    profile: Profile
    mm: float
    carried: Carried | None


class ByFrames(Odometer):
    """Reckons travel from the configured speed, except where the frames plainly show another speed, or a stop."""

    def __init__(self, camera: CameraConfig, fix: Fix) -> None:
        super().__init__(camera, fix)
        self._reference: _Reference | None = None

    def observe(self, at_s: float, clues: Clues = NO_CLUES) -> Step:
        """The reading at a frame, which is compared with an earlier one."""
        profile = clues.profile
        if profile is None or self._reference is None:
            step = self.skip(at_s)
            self._reference = None if profile is None else _Reference(at_s, profile, step.mm, clues.carried)
            return step
        return self._compare(at_s, profile, clues, self._reference)

    def skip(self, at_s: float) -> Step:
        """What comes after an assumed reading cannot be compared with what came before."""
        if at_s >= self._fix.at_s:
            self._reference = None
        return super().skip(at_s)

    def _compare(self, at_s: float, profile: Profile, clues: Clues, reference: _Reference) -> Step:
        fix, view_mm, carried, row_mm = self._fix, clues.view_mm, clues.carried, clues.view_mm / len(profile)
        expected_mm = (at_s - fix.at_s) * self._speed
        if expected_mm < MIN_TRAVEL_ROWS * row_mm:
            return Step(fix.mm + expected_mm * fix.share_of_speed)
        then, shift = reference.carried, None
        if carried and then and carried.stint == then.stint and abs(carried.mm - then.mm) > row_mm:
            shift = (carried.mm - then.mm) / row_mm  # objects that stand may be stuck, so they do not show a stop
        else:
            most_mm = fix.mm - reference.mm + MAX_SHARE * expected_mm
            shifts = {} if clues.shifts is None else clues.shifts
            if reference.at_s not in shifts:
                shifts[reference.at_s] = find_shift(reference.profile, profile, max_rows=most_mm / row_mm + 4)
            shift = shifts[reference.at_s]
        if shift is None:
            step = self._unmeasured(at_s, view_mm)
            self._reference = _Reference(at_s, profile, step.mm, carried)
            return step
        moved_mm = reference.mm + (shift if abs(shift) > NOISE_ROWS else 0) * row_mm - fix.mm
        if abs(moved_mm - expected_mm) <= NOISE_ROWS * row_mm:
            moved_mm = expected_mm
        elif shift >= 0:  # only objects can show that the belt has run back
            moved_mm = max(0, moved_mm)
        fix.at_s, fix.mm, fix.unmeasured_mm = at_s, fix.mm + moved_mm, 0
        fix.share_of_speed, self.measured = max(0, moved_mm / expected_mm), True
        if abs(shift) >= MIN_TRAVEL_ROWS - NOISE_ROWS:  # a creeping belt shows only against an older frame
            self._reference = _Reference(at_s, profile, fix.mm, carried)
        return Step(fix.mm)

    def _unmeasured(self, at_s: float, view_mm: float) -> Step:
        """Frames too far apart prove nothing. Near ones that show no movement are of product that cannot show it."""
        fix = self._fix
        was_steady, travel_mm = fix.share_of_speed == 1, self.guess_mm(at_s) - fix.mm
        step = self.skip(at_s)
        if travel_mm >= view_mm * (1 - MIN_OVERLAP) or fix.unmeasured_mm is None:
            return step
        fix.unmeasured_mm += travel_mm
        if fix.unmeasured_mm > view_mm:
            fix.unmeasured_mm, fix.share_of_speed = None, 1
        return Step(step.mm) if was_steady else step
