"""How far the belt has travelled."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from edge_runtime.belt.motion import MIN_OVERLAP, Profile, find_shift
from edge_runtime.config.camera import CameraConfig

MIN_TRAVEL_ROWS = 6
"""Frames are compared once the belt should have moved this far; any less could not be told from a stop."""
MAX_SHARE = 2
"""The belt is never taken to run faster than this many times its configured speed."""
NOISE_ROWS = 0.4
"""A shift this near to the expected one, or to none, is taken for it."""


@dataclass
class Fix:
    """The last place of the belt that was measured, counted or assumed."""

    at_s: float
    mm: float
    share_of_speed: float = 1.0
    unmeasured_mm: float | None = None
    """The travel since frames last showed the movement; None once that is a whole picture, or if they never did."""


class Travel(NamedTuple):
    """Where the belt can be after `at_s`: it was at `mm`, runs between two speeds, and is not beyond `limit_mm`."""

    at_s: float
    mm: float
    slowest: float
    fastest: float
    limit_mm: float = inf
    likely: float = 0
    """The speed that was last measured."""

    def earliest_s(self, mm: float) -> float:
        """When it could first be at a place."""
        return inf if mm > self.limit_mm else self.at_s + (mm - self.mm) / self.fastest

    def latest_s(self, mm: float) -> float:
        """When it has surely passed a place."""
        if self.slowest == 0 or mm > self.limit_mm:
            return inf if mm >= self.mm else -inf
        return self.at_s + (mm - self.mm) / self.slowest


class Carried(NamedTuple):
    """How far loose objects show the belt to have run. Only readings of one `stint` can be compared."""

    stint: int
    mm: float


class _Reference(NamedTuple):
    """The frame that the next is compared with, and the reading at it."""

    profile: Profile
    mm: float
    carried: Carried | None


class Step(NamedTuple):
    """A reading of the odometer. `doubt_mm` of the way to it was assumed, on a belt that is known to stop."""

    mm: float
    doubt_mm: float = 0


class Odometer:
    """Reckons travel from the configured speed, except where the frames plainly show another speed, or a stop.

    With `mm_per_frame`, an encoder triggers the camera and frames are simply counted. `fix` is changed in place.
    """

    def __init__(self, camera: CameraConfig, fix: Fix) -> None:
        self.measured = bool(camera.mm_per_frame)
        """Whether an encoder, or the frames themselves, showed the latest movement."""
        self._camera = camera
        self._fix = fix
        self._speed = camera.speed_mm_per_s if camera.follows_belt else 0
        self._reference: _Reference | None = None

    def observe(
        self, at_s: float, profile: Profile | None = None, view_mm: float = 0, carried: Carried | None = None
    ) -> Step:
        """The reading at a frame that shows `view_mm` of belt. With an encoder, call it once for every frame."""
        fix = self._fix
        if self._camera.mm_per_frame:
            if at_s > fix.at_s and self._speed:
                fix.share_of_speed = min(MAX_SHARE, self._camera.mm_per_frame / (at_s - fix.at_s) / self._speed)
            fix.at_s, fix.mm = at_s, fix.mm + self._camera.mm_per_frame
            return Step(fix.mm)
        if profile is None or self._reference is None:
            step = self.skip(at_s)
            self._reference = None if profile is None else _Reference(profile, step.mm, carried)
            return step
        return self._compare(at_s, profile, view_mm, carried, self._reference)

    def guess_mm(self, at_s: float) -> float:
        """Where the next frame would be, if it came at this time. With nothing seen, the belt is taken to run."""
        fix = self._fix
        return fix.mm + (self._camera.mm_per_frame or (at_s - fix.at_s) * self._fastest)

    def skip(self, at_s: float) -> Step:
        """Go on to a time that has no frame, and take `guess_mm` for the truth."""
        fix, mm = self._fix, self.guess_mm(at_s)
        if self._camera.mm_per_frame or at_s < fix.at_s:
            return Step(mm)
        doubt_mm = 0 if fix.unmeasured_mm is None else mm - fix.mm
        fix.at_s, fix.mm, fix.share_of_speed = at_s, mm, max(1, fix.share_of_speed)
        self._reference, self.measured = None, False
        return Step(mm, doubt_mm)

    def travel(self, unjudged_frames: float) -> Travel:
        """What can be said of the belt from the last fix on."""
        fix, camera, likely = self._fix, self._camera, self._speed * self._fix.share_of_speed
        if camera.mm_per_frame:  # it cannot be further on than the next frame, or that would have come
            limit_mm = fix.mm + (unjudged_frames + 1) * camera.mm_per_frame + self._fastest * camera.latency_ms / 1000
            return Travel(
                fix.at_s, fix.mm, 0 if camera.measure_motion else self._speed, self._fastest, limit_mm, likely
            )
        return Travel(fix.at_s, fix.mm, self._fastest if fix.unmeasured_mm is None else 0, self._fastest, likely=likely)

    @property
    def _fastest(self) -> float:
        return self._speed * max(1, self._fix.share_of_speed)

    def _compare(
        self, at_s: float, profile: Profile, view_mm: float, carried: Carried | None, reference: _Reference
    ) -> Step:
        fix, row_mm = self._fix, view_mm / len(profile)
        expected_mm = (at_s - fix.at_s) * self._speed
        if expected_mm < MIN_TRAVEL_ROWS * row_mm:
            return Step(fix.mm + expected_mm * fix.share_of_speed)
        then, shift = reference.carried, None
        if carried and then and carried.stint == then.stint and abs(carried.mm - then.mm) > row_mm:
            shift = (carried.mm - then.mm) / row_mm  # objects that stand may be stuck, so they do not show a stop
        else:
            most_mm = fix.mm - reference.mm + MAX_SHARE * expected_mm
            shift = find_shift(reference.profile, profile, max_rows=most_mm / row_mm + 4)
        if shift is None:
            step = self._unmeasured(at_s, view_mm)
            self._reference = _Reference(profile, step.mm, carried)
            return step
        moved_mm = reference.mm + (shift if abs(shift) > NOISE_ROWS else 0) * row_mm - fix.mm
        if abs(moved_mm - expected_mm) <= NOISE_ROWS * row_mm:
            moved_mm = expected_mm
        elif shift >= 0:  # only objects can show that the belt has run back
            moved_mm = max(0, moved_mm)
        fix.at_s, fix.mm, fix.unmeasured_mm = at_s, fix.mm + moved_mm, 0
        fix.share_of_speed, self.measured = max(0, moved_mm / expected_mm), True
        if abs(shift) >= MIN_TRAVEL_ROWS - NOISE_ROWS:  # a creeping belt shows only against an older frame
            self._reference = _Reference(profile, fix.mm, carried)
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
