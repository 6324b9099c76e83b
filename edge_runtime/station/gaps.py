"""Joining frames and moments that were not inspected into a few events."""

from dataclasses import dataclass

from edge_runtime.cameras.capture import Fault

FIRST_REPORT_S = 1.0
LATER_REPORTS_S = 10.0


@dataclass
class Stretch:
    """Belt that went by uninspected. Times are monotonic, and lengths are the odometer's."""

    fault: Fault
    from_s: float
    to_s: float
    from_mm: float
    to_mm: float
    frames: int
    image: str | None = None


class GapLog:
    """A trouble is reported within a second of its start, and then every ten for as long as it lasts.

    A stretch reaches from its first frame to its last, and so may include frames that were inspected.
    """

    def __init__(self) -> None:
        self._open: dict[str, tuple[Stretch, float]] = {}
        self._extended_s: dict[str, float] = {}

    def __bool__(self) -> bool:
        return bool(self._open)

    def add(self, stretch: Stretch, now_s: float) -> None:
        """Join a stretch to the open one that has the same reason, or open one."""
        reason = stretch.fault.reason
        if reason in self._open:
            whole = self._open[reason][0]
            whole.fault, whole.to_s, whole.to_mm = stretch.fault, stretch.to_s, max(whole.to_mm, stretch.to_mm)
            whole.frames += stretch.frames
        else:
            goes_on = now_s - self._extended_s.get(reason, float("-inf")) < FIRST_REPORT_S
            self._open[reason] = (stretch, now_s + (LATER_REPORTS_S if goes_on else FIRST_REPORT_S))
        self._extended_s[reason] = now_s

    def take_due(self, now_s: float) -> list[Stretch]:
        """The stretches to publish now. Infinity takes them all."""
        due = [
            reason
            for reason, (_, due_s) in self._open.items()
            if now_s >= min(due_s, self._extended_s[reason] + FIRST_REPORT_S)
        ]
        return [self._open.pop(reason)[0] for reason in due]
