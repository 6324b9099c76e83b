"""Writing one camera's events, each stamped with the roll and its place in it."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from edge_runtime.belt.geometry import Patch
from edge_runtime.belt.tracker import Track
from edge_runtime.cameras.capture import Bookmark, utc_at
from edge_runtime.events.messages import Defect, Event, Extent, Gap, Sample, new_id
from edge_runtime.events.picture import picture_of
from edge_runtime.model.inspection import Region
from edge_runtime.mqtt.topics import topic
from edge_runtime.outbox.pixels import PixelStore
from edge_runtime.outbox.store import Outbox
from edge_runtime.station.gaps import Stretch
from edge_runtime.station.judge import Verdict
from edge_runtime.station.lane import Result

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """What a camera carries over a restart. It is stored in one transaction with the events that changed it."""

    roll: str | None = None
    defects: int = 0
    gaps: int = 0
    """These two count the roll's events."""
    accounted_at: float | None = None
    """Up to this Unix time, and `accounted_mm` along the roll, all product has a verdict or a gap."""
    accounted_mm: float = 0
    bookmark: Bookmark | None = None


@dataclass(frozen=True)
class Outlets:
    """Where a station's cameras put what they find."""

    station: str
    outbox: Outbox
    pixels: PixelStore
    publish: Callable[[str, str], object]


class Journal:
    """Collects events until `commit`. The caller keeps threads apart."""

    def __init__(self, outlets: Outlets, camera: str, follows_belt: bool, roll: str | None) -> None:
        self.camera = camera
        self._outlets = outlets
        self._note = f"camera {camera}"
        self._events: list[tuple[str, Event]] = []
        saved = Progress(**outlets.outbox.note(self._note) or {})
        saved.bookmark = saved.bookmark and (saved.bookmark[0], saved.bookmark[1])
        self.progress = saved
        self.origin_mm = 0.0 if follows_belt else None
        """The odometer's reading at the start of the roll."""
        if roll is None or roll != saved.roll:
            self.begin_roll(roll, 0)

    def begin_roll(self, roll: str | None, reading_mm: float) -> None:
        """Measure and count from here."""
        self.progress = replace(self.progress, roll=roll, defects=0, gaps=0, accounted_mm=0)
        self.origin_mm = None if self.origin_mm is None else reading_mm

    def defect(self, event_id: str, result: Result, verdict: Verdict, regions: Sequence[Region], patch: Patch) -> None:
        """Add a defect. `patch` has no size where the scale is not known."""
        place = patch.place(self.origin_mm) if patch.length else None
        self._add("defect", Defect(place=place, **self._judged(event_id, result, verdict, regions)))
        self.progress.defects += 1

    def extent(self, track: Track) -> None:
        """Add a defect's final size."""
        place = track.extent.place(self.origin_mm)
        self._add("extent", Extent(defect=track.id, place=place, **self._stamp(new_id(), time.monotonic())))

    def gap(self, stretch: Stretch) -> None:
        """Add a stretch that was not inspected."""
        origin_mm = self.origin_mm
        gap = Gap(
            reason=stretch.fault.reason,
            detail=stretch.fault.detail,
            until=utc_at(stretch.to_s),
            frames=stretch.frames,
            image=stretch.image,
            from_mm=None if origin_mm is None else round(stretch.from_mm - origin_mm, 2),
            to_mm=None if origin_mm is None else round(stretch.to_mm - origin_mm, 2),
            **self._stamp(new_id(), stretch.from_s),
        )
        log.warning("Not inspected on %s: %s", self.camera, gap.detail)
        self._add("gap", gap)
        self.progress.gaps += 1

    def sample(self, result: Result, verdict: Verdict) -> None:
        """Send a near miss. It goes past the outbox, where it would take the room of events."""
        sample = Sample(threshold=verdict.inspector.info.threshold, **self._judged(new_id(), result, verdict, []))
        self._outlets.publish(topic(self._outlets.station, self.camera, "sample"), sample.to_json())

    def commit(self, *, always: bool = False) -> None:
        """Store the events added since the last commit, with the progress."""
        if self._events or always:
            events, self._events = self._events, []
            self._outlets.outbox.add(events, {self._note: vars(self.progress).copy()})

    def _add(self, kind: str, event: Event) -> None:
        self._events.append((topic(self._outlets.station, self.camera, kind), event))

    def _stamp(self, event_id: str, at_s: float) -> dict[str, Any]:
        where = {"station": self._outlets.station, "camera": self.camera, "roll": self.progress.roll}
        return where | {"id": event_id, "time": utc_at(at_s)}

    def _judged(self, event_id: str, result: Result, verdict: Verdict, regions: Sequence[Region]) -> dict[str, Any]:
        pixels = verdict.inspector.info.frame.prepare(verdict.frame)
        self._outlets.pixels.keep(event_id, pixels)
        picture, picture_box = picture_of(pixels, regions)
        return {
            **dict(verdict.inspection),
            **self._stamp(event_id, result.capture.captured_s),
            "regions": regions,
            "frame": result.number,
            "model": verdict.inspector.model_id,
            "image": result.capture.image,
            "picture": picture,
            "picture_box": picture_box,
        }
