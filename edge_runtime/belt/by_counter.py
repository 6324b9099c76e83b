"""The belt's travel from an encoder's count in a PLC register."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from edge_runtime.belt.odometer import MAX_SHARE, Count, Fix, Odometer, Step, Travel
from edge_runtime.config.camera import CameraConfig

MAX_PAUSE_S = 0.25
"""Between values that are further apart in time, the belt's place is not known."""
SPEED_S = 0.1
"""The speed is taken over this long, since a PLC changes its register only once in each scan."""
KEPT_S = 120.0


class _Mark(NamedTuple):
    """The counter's travel at a moment. Only marks of one `stint` can be compared."""

    at_s: float
    mm: float
    stint: int


class ByCounter(Odometer):
    """Adds up the counter's changes. Where it was not read, or jumped as after a reset, the clock stands in."""

    def __init__(self, camera: CameraConfig, fix: Fix) -> None:
        super().__init__(camera, fix)
        assert camera.counter
        self._counter = camera.counter
        self._marks: list[_Mark] = []
        self._value = 0
        self._at_fix: _Mark | None = None
        fix.unmeasured_mm = 0

    @property
    def is_sure(self) -> bool:
        """Only while the counter is read."""
        return self.measured

    def note_counts(self, counts: Iterable[Count]) -> None:
        """Take new values, in order."""
        marks, size = self._marks, 2**self._counter.bits
        for at_s, value in counts:
            last = marks[-1] if marks else _Mark(float("-inf"), 0, 0)
            moved_mm = ((value - self._value + size // 2) % size - size // 2) * self._counter.mm_per_count
            pause_s, self._value = at_s - last.at_s, value
            most_mm = MAX_SHARE * self._speed * (pause_s + SPEED_S) + abs(self._counter.mm_per_count)
            goes_on = pause_s <= MAX_PAUSE_S and abs(moved_mm) <= most_mm
            marks.append(_Mark(at_s, last.mm + moved_mm, last.stint) if goes_on else _Mark(at_s, 0, last.stint + 1))
        if marks and marks[-1].at_s - marks[0].at_s > 2 * KEPT_S:
            del marks[: len(marks) // 2]

    def guess_mm(self, at_s: float) -> float:
        """The counter's reading, or else the clock's."""
        counted_mm = self._counted_mm(at_s)
        return super().guess_mm(at_s) if counted_mm is None else counted_mm

    def skip(self, at_s: float) -> Step:
        """The counter needs no frame."""
        fix, counted_mm = self._fix, self._counted_mm(at_s)
        if at_s < fix.at_s:
            return Step(self.guess_mm(at_s))
        fix.unmeasured_mm = 0
        if counted_mm is None:
            step = super().skip(at_s)
        else:
            step = Step(counted_mm)
            fix.at_s, fix.mm, fix.share_of_speed = at_s, counted_mm, max(0, self._speed_at(at_s) / self._speed)
            self.measured = True
        self._at_fix = self._mark_at(at_s)
        return step

    def between(self, earlier: tuple[float, float], later: tuple[float, float], at_s: float) -> float:
        """By the counter, if it was read all the while."""
        if self.measured and (counted_mm := self._counted_mm(at_s)) is not None:
            return counted_mm
        return super().between(earlier, later, at_s)

    def travel(self, unjudged_frames: float) -> Travel:
        """From the latest value on, which is newer than any frame."""
        at_s = self._marks[-1].at_s if self._marks else self._fix.at_s
        if (counted_mm := self._counted_mm(at_s)) is None:
            return super().travel(unjudged_frames)._replace(slowest=0)
        speed = max(0, self._speed_at(at_s))
        return Travel(at_s, counted_mm, 0, max(self._speed, speed), likely=speed)

    def _counted_mm(self, at_s: float) -> float | None:
        mark, then = self._mark_at(at_s), self._at_fix
        return self._fix.mm + mark.mm - then.mm if mark and then and mark.stint == then.stint else None

    def _mark_at(self, at_s: float) -> _Mark | None:
        """Between two values, or shortly after the latest."""
        if not (index := self._count_until(at_s)):
            return None
        before, *after = self._marks[index - 1 : index + 1]
        since_s = at_s - before.at_s
        if after and after[0].stint == before.stint:
            speed = (after[0].mm - before.mm) / (after[0].at_s - before.at_s)
        elif since_s == 0 or (not after and since_s <= SPEED_S):
            speed = self._speed_at(at_s)
        else:
            return None
        return _Mark(at_s, before.mm + speed * since_s, before.stint)

    def _speed_at(self, at_s: float) -> float:
        last = self._marks[self._count_until(at_s) - 1]
        first = self._marks[max(0, self._count_until(last.at_s - SPEED_S) - 1)]
        is_known = first.stint == last.stint and last.at_s - first.at_s >= SPEED_S
        return (last.mm - first.mm) / (last.at_s - first.at_s) if is_known else self._speed

    def _count_until(self, at_s: float) -> int:
        return bisect_right(self._marks, at_s, key=lambda mark: mark.at_s)
