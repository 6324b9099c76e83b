"""How far the belt has travelled. Each way of knowing that is an odometer, and `odometers.py` chooses one."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from edge_runtime.belt.motion import Profile
from edge_runtime.config.camera import CameraConfig

MAX_SHARE = 2
"""The belt is never taken to run faster than this many times its configured speed."""


@dataclass
class Fix:
    """The last place of the belt that was measured, counted or assumed."""

    at_s: float
    mm: float
    share_of_speed: float = 1.0
    unmeasured_mm: float | None = None
    """The travel since the movement was last measured; None once frames cannot show it, or if it never was."""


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


class Clues(NamedTuple):
    """What a frame that shows `view_mm` of belt says about the travel."""

    profile: Profile | None = None
    view_mm: float = 0
    carried: Carried | None = None
    short_mm: float = 0
    """As in `Capture`."""
    shifts: dict[float, float | None] | None = None
    """By the time of an earlier frame, the shift from it, so that a second odometer need not search again."""


NO_CLUES = Clues()


class Count(NamedTuple):
    """The value of a PLC's counter at a moment."""

    at_s: float
    value: int


class Step(NamedTuple):
    """A reading of the odometer. `doubt_mm` of the way to it was assumed, on a belt that is known to stop."""

    mm: float
    doubt_mm: float = 0


class Odometer:
    """Reckons travel from the clock and the configured speed. The other odometers fall back on that.

    `fix` is changed in place.
    """

    counts_frames = False
    """Whether belt that passes while no frames come is of unknown length."""
    next_frame_mm = 0.0
    """How far beyond the fix the next frame lies, however soon it comes."""

    def __init__(self, camera: CameraConfig, fix: Fix) -> None:
        self.measured = False
        """Whether an encoder, or the frames themselves, showed the latest movement."""
        self._camera = camera
        self._fix = fix
        self._speed = camera.speed_mm_per_s if camera.follows_belt else 0

    @property
    def is_sure(self) -> bool:
        """Whether the latest movement was measured, or the settings vouch for the speed."""
        return self.measured or not self._camera.measure_motion

    def begin_at(self, at_s: float, mm: float) -> None:
        """Make `mm` the reading of a frame at this time, and forget the rest."""
        vars(self._fix).update(vars(Fix(at_s, mm - self.next_frame_mm)))

    def note_counts(self, counts: Iterable[Count]) -> None:
        """Take new values of the counter, if this odometer has one."""

    def observe(self, at_s: float, clues: Clues = NO_CLUES) -> Step:
        """The reading at a frame."""
        return self.skip(at_s)

    def guess_mm(self, at_s: float) -> float:
        """Where the next frame would be, if it came at this time. With nothing seen, the belt is taken to run."""
        return self._fix.mm + (at_s - self._fix.at_s) * self._fastest

    def skip(self, at_s: float) -> Step:
        """Go on to a time that has no frame, and take `guess_mm` for the truth."""
        fix, mm = self._fix, self.guess_mm(at_s)
        if at_s < fix.at_s:
            return Step(mm)
        doubt_mm = 0 if fix.unmeasured_mm is None else mm - fix.mm
        fix.at_s, fix.mm, fix.share_of_speed = at_s, mm, max(1, fix.share_of_speed)
        self.measured = False
        return Step(mm, doubt_mm)

    def between(self, earlier: tuple[float, float], later: tuple[float, float], at_s: float) -> float:
        """The reading at a moment between two others, which are each a time and a reading."""
        (from_s, from_mm), (to_s, to_mm) = earlier, later
        return to_mm - (to_mm - from_mm) * min(1, (to_s - at_s) / (to_s - from_s)) if to_s > from_s else to_mm

    def travel(self, unjudged_frames: float) -> Travel:
        """What can be said of the belt from the last fix on."""
        fix = self._fix
        slowest = self._fastest if fix.unmeasured_mm is None else 0
        return Travel(fix.at_s, fix.mm, slowest, self._fastest, likely=self._speed * fix.share_of_speed)

    @property
    def _fastest(self) -> float:
        return self._speed * max(1, self._fix.share_of_speed)
