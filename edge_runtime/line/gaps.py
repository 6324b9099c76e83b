"""Joining what was not inspected into a bounded number of gaps."""

from dataclasses import dataclass

from edge_runtime.cameras.capture import Fault

FIRST_REPORT_S = 1.0
LATER_REPORTS_S = 10.0
BURST = 50
GAPS_PER_S = 1.0


@dataclass
class Stretch:
    """Product that went by uninspected. Lengths are the odometer's."""

    fault: Fault
    from_s: float
    to_s: float
    from_mm: float
    to_mm: float
    frames: int
    image: str | None = None


@dataclass
class OpenGap:
    """A gap that may still grow. It is reported at `due_s`, or a second after `extended_s`."""

    stretch: Stretch
    due_s: float
    extended_s: float


class GapLog:
    """Reports a trouble within a second of its start, and then every ten for as long as it lasts.

    Gaps never overlap. Separate stretches are separate gaps, until there have been BURST more of them than GAPS_PER_S
    allows. Then they are joined, and what lies between them counts as not inspected. A file always has its own gap.
    """

    def __init__(self, open_gap: OpenGap | None) -> None:
        self.open = open_gap
        self._closed: list[Stretch] = []
        self._allowance = float(BURST)
        self._added_s = float("-inf")
        self._reason: str | None = None

    def add(self, stretch: Stretch, now_s: float, *, touches: bool) -> float:
        """Add a stretch, which `touches` the last one if nothing was inspected since. Returns the length it adds."""
        self._allowance = min(BURST, self._allowance + (now_s - self._added_s) * GAPS_PER_S)
        goes_on = touches and stretch.fault.reason == self._reason and now_s - self._added_s < FIRST_REPORT_S
        self._added_s, self._reason = now_s, stretch.fault.reason
        if self.open and not stretch.image:
            whole = self.open.stretch
            if (touches and whole.fault.reason == stretch.fault.reason) or self._allowance < 1:
                added_mm = max(0, stretch.to_mm - whole.to_mm)
                whole.to_s, whole.to_mm = max(whole.to_s, stretch.to_s), whole.to_mm + added_mm
                whole.frames += stretch.frames
                self.open.extended_s = now_s
                return added_mm
        self._close()
        self._allowance = max(0, self._allowance - 1)
        self.open = OpenGap(stretch, now_s + (LATER_REPORTS_S if goes_on else FIRST_REPORT_S), now_s)
        if stretch.image:
            self._close()
        return stretch.to_mm - stretch.from_mm

    def take_due(self, now_s: float) -> list[Stretch]:
        """The gaps to publish now. Infinity takes them all."""
        if self.open and now_s >= min(self.open.due_s, self.open.extended_s + FIRST_REPORT_S):
            self._close()
        due, self._closed = self._closed, []
        return due

    def _close(self) -> None:
        if self.open:
            self._closed.append(self.open.stretch)
            self.open = None
