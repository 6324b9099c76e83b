"""What is due at the reject gate, kept by its place on the belt."""

from bisect import insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

from edge_runtime.belt.geometry import Picture
from edge_runtime.belt.odometer import Travel
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import RejectConfig

Span = tuple[float, float]
"""From and to, in millimetres of belt or in seconds."""

LATCH_S = 0.5
SHORTEST_OPENING_S = 0.1
"""A gate is not opened for less than this, or than its shortest pulse. It could not follow."""
_FAR_MM = 1e9
"""Stands in for infinity, which JSON cannot hold."""


@dataclass(frozen=True)
class Schedule:
    """When one camera needs a coil on. It holds for any later time, so the gate fails safe if no newer one comes."""

    coil: int
    travel: Travel
    """Of the belt that is at the gate."""
    spans: tuple[Span, ...]
    frontier_mm: float
    """Nothing from here on has a verdict yet."""

    def windows(self) -> Iterator[Span]:
        """From the first moment at which each span could be at the gate, until it has surely passed. Earliest first."""
        for from_mm, to_mm in self.spans:
            if from_mm < self.frontier_mm:
                yield self.travel.earliest_s(from_mm), self.travel.latest_s(to_mm)
        yield self.travel.earliest_s(self.frontier_mm), inf


@dataclass(frozen=True)
class Plan:
    """All cameras' schedules as they stood at `at_s`."""

    at_s: float
    schedules: Sequence[Schedule]
    judging: bool
    """Whether the frames of every camera that works the gate are being judged."""
    late: int


class Due:
    """The stretches of belt that one camera rejects, in order and apart. `spans` is changed in place.

    With no `reject`, nothing is ever due.
    """

    def __init__(self, camera: CameraConfig, reject: RejectConfig | None, picture: Picture, spans: list[Span]) -> None:
        self.schedule: Schedule | None = None
        self.late = 0
        """Verdicts that came when their product had reached the gate."""
        self._reject = reject
        self._camera = camera
        self._spans = spans
        self._way_mm = (camera.gate_distance_mm or 0) - picture.whole.length / 2
        """From the edge at which product leaves the picture."""

    def reject(self, from_mm: float, to_mm: float) -> None:
        """Reject a stretch, for at least the shortest pulse."""
        if self._reject:
            shortest_mm = self._camera.speed_mm_per_s * self._reject.pulse_ms / 1000
            insort(self._spans, (from_mm, max(to_mm, from_mm + shortest_mm)))
            self._join()

    def reject_gap(self, from_mm: float, to_mm: float) -> None:
        """Reject a stretch that was not inspected, if the settings say so."""
        if self._reject and self._reject.not_inspected:
            self.reject(from_mm, to_mm)

    def reject_all_before(self, mm: float) -> None:
        """Nothing that lies between the gate and this place was inspected."""
        self._spans.clear()
        self.reject_gap(mm - _FAR_MM, mm)

    def may_be_later(self, by_mm: float) -> None:
        """The belt was taken to run this far unseen. If it stood, everything comes that much later."""
        if by_mm > 0:
            self._spans[:] = [(from_mm, to_mm + by_mm) for from_mm, to_mm in self._spans]
            self._join()

    def may_be_anywhere_before(self, mm: float) -> None:
        """The belt may have run any distance uncounted. What it skipped, and all that is due, could be at the gate."""
        self.reject_gap(mm, mm)
        if self._spans:
            self._spans[:] = [(self._spans[-1][1] - _FAR_MM, self._spans[-1][1])]

    def note_verdict(self, travel: Travel, front_mm: float, now_s: float) -> None:
        """The belt from `front_mm` on has just been judged."""
        if self._reject:
            self.late += travel.earliest_s(front_mm + self._way_mm) + self._reject.tolerance_ms / 1000 < now_s

    def plan(self, travel: Travel, frontier_mm: float, now_s: float) -> None:
        """Forget what has passed, and make a new schedule. `travel` is the odometer's."""
        spans, before, reject = self._spans, self.schedule, self._reject
        if reject is None:
            return
        travel = travel._replace(mm=travel.mm - self._way_mm, limit_mm=travel.limit_mm - self._way_mm)
        while spans and travel.latest_s(spans[0][1]) < now_s:
            del spans[0]
        # What has shut the gate keeps it shut. Otherwise the gate would chatter while a defect stands just before it.
        reached = spans and before and before.travel.earliest_s(spans[0][0]) <= now_s
        if reached and travel.slowest == 0 and travel.mm < spans[0][0] < travel.mm + travel.fastest * LATCH_S:
            spans[0] = (travel.mm, spans[0][1])
        self.schedule = Schedule(
            reject.coil_for(self._camera), travel, tuple(spans), frontier_mm if reject.not_inspected else inf
        )

    def _join(self) -> None:
        opening_s = min(SHORTEST_OPENING_S, self._reject.pulse_ms / 1000) if self._reject else 0
        joined, opening_mm = self._spans[:1], opening_s * self._camera.speed_mm_per_s
        for from_mm, to_mm in self._spans[1:]:
            if from_mm <= joined[-1][1] + opening_mm:
                joined[-1] = (joined[-1][0], max(joined[-1][1], to_mm))
            else:
                joined.append((from_mm, to_mm))
        self._spans[:] = joined
