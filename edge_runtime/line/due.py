"""What is due at the reject gate, kept by its place on the belt."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import floor, inf

from edge_runtime.belt.geometry import Patch, Picture
from edge_runtime.belt.odometer import Travel
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import RejectConfig

Span = tuple[float, float]
"""From and to, in millimetres of belt or in seconds."""

LATCH_S = 0.5
SHORTEST_OPENING_S = 0.1
"""A gate is not opened for less than this, or than its shortest pulse. It could not follow."""
GRAZE = 0.25
"""A valve fires for what covers this share of its lane, or for this share of something narrower."""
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
    timing: Travel | None = None
    """For the spans, if they are to be timed more closely than `travel` can promise."""

    def windows(self) -> Iterator[Span]:
        """From the first moment at which each span could be at the gate, until it has surely passed. Earliest first."""
        timing, unjudged_s = self.timing or self.travel, self.travel.earliest_s(self.frontier_mm)
        for from_mm, to_mm in self.spans:
            if from_mm < self.frontier_mm and (from_s := timing.earliest_s(from_mm)) <= unjudged_s:
                yield from_s, timing.latest_s(to_mm)
        yield unjudged_s, inf


@dataclass(frozen=True)
class Plan:
    """All cameras' schedules as they stood at `at_s`."""

    at_s: float
    schedules: Sequence[Schedule]
    judging: bool
    """Whether the frames of every camera that works the gate are being judged."""
    late: int
    stops: int = 0
    """How often a rule has asked to stop the line in this run. A stop that the last run still owed counts too."""

    @cached_property
    def by_coil(self) -> dict[int, list[Schedule]]:
        """The schedules of each coil."""
        found = defaultdict(list)
        for schedule in self.schedules:
            found[schedule.coil].append(schedule)
        return found


class Due:
    """The stretches of belt that one camera rejects, in order and apart, for each lane. A gate is a single lane.

    The spans of the first lane and of the `others` are changed in place. With no `reject`, nothing is ever due.
    """

    def __init__(
        self,
        camera: CameraConfig,
        reject: RejectConfig | None,
        picture: Picture,
        first: list[Span],
        others: list[list[Span]],
    ) -> None:
        self.schedules: list[Schedule] = []
        self.late = 0
        """Verdicts that came when their product had reached the gate."""
        self._reject = reject
        valves = reject.valves if reject else 1
        if len(others) != valves - 1:  # the settings have changed, so what was due anywhere is due everywhere
            first[:] = sorted(span for spans in (first, *others) for span in spans)
            others[:] = [first.copy() for _ in range(valves - 1)]
        self._lanes = [first, *others]
        self.configure(camera, picture)

    def configure(self, camera: CameraConfig, picture: Picture) -> None:
        """Take the camera's settings. What is due stays."""
        reject, valves, self._camera = self._reject, len(self._lanes), camera
        self._way_mm = (camera.gate_distance_mm or 0) - picture.whole.length / 2
        """From the edge at which product leaves the picture."""
        self._pitch_mm = (reject and reject.valve_pitch_mm) or picture.whole.width / valves
        self._start_mm = picture.whole.near if self._pitch_mm > 0 else picture.whole.far
        if reject and reject.first_valve_mm is not None:
            self._start_mm = reject.first_valve_mm - self._pitch_mm / 2

    def reject(self, patch: Patch) -> None:
        """Reject a patch in the lanes under it, for at least the shortest pulse."""
        if self._reject:
            self._add(self._lanes_under(patch), patch.front, patch.back)

    def reject_uninspected(self, patch: Patch) -> None:
        """Reject an object that was not inspected, if the settings say so."""
        if self._reject and self._reject.not_inspected:
            self.reject(patch)

    def reject_gap(self, from_mm: float, to_mm: float) -> None:
        """Reject the whole width of a stretch that was not inspected, if the settings say so."""
        if self._reject and self._reject.not_inspected:
            self._add(self._lanes, from_mm, to_mm)

    def reject_stretch(self, from_mm: float, to_mm: float) -> None:
        """Reject the whole width of a stretch, whatever the settings say."""
        if self._reject:
            self._add(self._lanes, from_mm, to_mm)

    def reject_all_before(self, mm: float) -> None:
        """Nothing that lies between the gate and this place was inspected."""
        for spans in self._lanes:
            spans.clear()
        self.reject_gap(mm - _FAR_MM, mm)

    def may_be_later(self, by_mm: float) -> None:
        """The belt was taken to run this far unseen. If it stood, everything comes that much later."""
        for spans in self._lanes if by_mm > 0 else ():
            spans[:] = [(from_mm, to_mm + by_mm) for from_mm, to_mm in spans]
            self._join(spans)

    def may_be_anywhere_before(self, mm: float) -> None:
        """The belt may have run any distance uncounted. What it skipped, and all that is due, could be at the gate."""
        self.reject_gap(mm, mm)
        for spans in filter(None, self._lanes):
            spans[:] = [(spans[-1][1] - _FAR_MM, spans[-1][1])]

    def note_verdict(self, travel: Travel, front_mm: float, now_s: float) -> None:
        """The belt from `front_mm` on has just been judged."""
        if self._reject:
            self.late += travel.earliest_s(front_mm + self._way_mm) + self._reject.tolerance_ms / 1000 < now_s

    def plan(self, travel: Travel, frontier_mm: float, now_s: float) -> None:
        """Forget what has passed, and make new schedules. `travel` is the odometer's."""
        if (reject := self._reject) is None:
            return
        travel = travel._replace(mm=travel.mm - self._way_mm, limit_mm=travel.limit_mm - self._way_mm)
        before, coil = self.schedules[0].travel if self.schedules else None, reject.coil_for(self._camera)
        # A gate stays shut until a frame shows that its stretch has passed. A valve would then hit the next object.
        # It stops in time, and fires again if the next frame shows that the belt had slowed.
        is_timed = reject.valves > 1 and travel.likely > 0
        timing = travel._replace(slowest=travel.likely, fastest=travel.likely) if is_timed else None
        for spans in self._lanes:
            while spans and travel.latest_s(spans[0][1]) < now_s:
                del spans[0]
            # What has shut the gate keeps it shut. Otherwise it would chatter while a defect stands just before it.
            reached = spans and not timing and before and before.earliest_s(spans[0][0]) <= now_s
            if reached and travel.slowest == 0 and travel.mm < spans[0][0] < travel.mm + travel.fastest * LATCH_S:
                spans[0] = (travel.mm, spans[0][1])
        frontier_mm = frontier_mm if reject.not_inspected else inf
        self.schedules = [
            Schedule(coil + lane, travel, tuple(spans), frontier_mm, timing) for lane, spans in enumerate(self._lanes)
        ]

    def _lanes_under(self, patch: Patch) -> list[list[Span]]:
        """Those that it covers more than a little. Beyond the bank's end, the last valve is the nearest."""
        low, high = sorted((mm - self._start_mm) / self._pitch_mm for mm in (patch.near, patch.far))
        graze, last = GRAZE * min(1, high - low), len(self._lanes) - 1
        first, final = (min(last, max(0, floor(lane))) for lane in (low + graze, high - graze))
        return self._lanes[first : final + 1]

    def _add(self, lanes: Sequence[list[Span]], from_mm: float, to_mm: float) -> None:
        for spans in lanes:
            insort(spans, (from_mm, max(to_mm, from_mm + self._camera.speed_mm_per_s * self._pulse_s)))
            self._join(spans)

    @property
    def _pulse_s(self) -> float:
        return self._reject.pulse_s if self._reject else 0

    def _join(self, spans: list[Span]) -> None:
        joined, opening_mm = spans[:1], min(SHORTEST_OPENING_S, self._pulse_s) * self._camera.speed_mm_per_s
        for from_mm, to_mm in spans[1:]:
            if from_mm <= joined[-1][1] + opening_mm:
                joined[-1] = (joined[-1][0], max(joined[-1][1], to_mm))
            else:
                joined.append((from_mm, to_mm))
        spans[:] = joined
