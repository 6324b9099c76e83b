"""From the line's findings to MQTT messages, and into the outbox."""

import logging
import queue
from collections.abc import Callable, Sequence
from typing import Any

from edge_runtime.cameras.capture import utc_at
from edge_runtime.events.messages import Defect, Event, Extent, Gap, ObjectEvent, RollEvent, Sample, new_id
from edge_runtime.events.picture import picture_of
from edge_runtime.line.findings import DefectFound, DefectRevised, Finding, GapFound, NearMiss, ObjectFound, RollChanged
from edge_runtime.model.inspection import Inspection
from edge_runtime.mqtt.topics import topic
from edge_runtime.outbox.pixels import PixelStore
from edge_runtime.outbox.store import Outbox

MAX_WAITING_BYTES = 64 * 2**20
MAX_WAITING_BATCHES = 256

log = logging.getLogger(__name__)


class Writer:
    """Encodes and stores on a thread of its own, so that a slow disk does not delay the gate."""

    def __init__(self, station: str, outbox: Outbox, pixels: PixelStore, publish: Callable[[str, str], object]) -> None:
        self._station = station
        self._outbox = outbox
        self._pixels = pixels
        self._publish = publish
        self._batches: queue.SimpleQueue[tuple[Sequence[Finding], dict[str, Any]] | None] = queue.SimpleQueue()
        self._given_bytes = self._written_bytes = 0

    @property
    def is_full(self) -> bool:
        """Whether to hold back further findings."""
        too_large = self._given_bytes - self._written_bytes > MAX_WAITING_BYTES
        return too_large or self._batches.qsize() > MAX_WAITING_BATCHES

    def write(self, findings: Sequence[Finding], notes: dict[str, Any]) -> None:
        """Have findings stored in one transaction with the line's state."""
        self._given_bytes += _frame_bytes(findings)
        self._batches.put((findings, notes))

    def stop(self) -> None:
        """Make `run` return once it has stored what is waiting."""
        self._batches.put(None)

    def run(self) -> None:
        """Store batches until stopped."""
        while batch := self._batches.get():
            findings, notes = batch
            events = [self._event(finding) for finding in findings if not isinstance(finding, NearMiss)]
            self._outbox.add(events, notes)
            for finding in findings:
                if isinstance(finding, NearMiss):  # it goes past the outbox, where it would take the room of events
                    judged = self._judged(finding, new_id(), finding.verdict.inspection)
                    sample = Sample(
                        threshold=finding.verdict.info.threshold,
                        of_an_object=bool(finding.verdict.cut_from) or None,
                        **judged,
                    )
                    self._publish(topic(self._station, finding.camera, "sample"), sample.to_json())
            self._written_bytes += _frame_bytes(findings)

    def _event(self, finding: DefectFound | DefectRevised | GapFound | ObjectFound | RollChanged) -> tuple[str, Event]:
        match finding:
            case DefectFound():
                defect = Defect(
                    place=finding.place,
                    mm_per_pixel=finding.mm_per_pixel,
                    object=finding.object_id,
                    action=finding.action,
                    **self._judged(finding, finding.id, finding.inspection),
                )
                return topic(self._station, finding.camera, "defect"), defect
            case ObjectFound():
                return topic(self._station, finding.camera, "object"), self._object(finding)
            case DefectRevised():
                own = {"labels": list(finding.labels), "score": finding.score, "place": finding.place}
                extent = Extent(
                    defect=finding.id, action=finding.action, **own, **self._stamp(finding, new_id(), finding.at_s)
                )
                return topic(self._station, finding.camera, "extent"), extent
            case GapFound():
                log.warning("Not inspected on %s: %s", finding.camera, finding.stretch.fault.detail)
                return topic(self._station, finding.camera, "gap"), self._gap(finding)
            case RollChanged():
                log.info("Roll %s %sed.", finding.roll, finding.action)
                fields = {name: value for name, value in vars(finding).items() if name != "at_s"}
                event = RollEvent(station=self._station, id=new_id(), time=utc_at(finding.at_s), **fields)
                return topic(self._station, "roll"), event

    def _object(self, found: ObjectFound) -> ObjectEvent:
        sight = found.sight
        return ObjectEvent(
            frame=sight.frame,
            model=sight.model,
            image=sight.image,
            size_px=sight.size_px,
            size_mm=found.size_mm,
            place=found.place,
            defect=found.defect_id,
            **dict(found.own),
            **self._stamp(found, found.id, sight.at_s),
        )

    def _gap(self, found: GapFound) -> Gap:
        stretch, origin_mm = found.stretch, found.origin_mm
        return Gap(
            reason=stretch.fault.reason,
            detail=stretch.fault.detail,
            until=utc_at(stretch.to_s),
            frames=stretch.frames,
            image=stretch.image,
            from_mm=None if origin_mm is None else round(stretch.from_mm - origin_mm, 2),
            to_mm=None if origin_mm is None else round(stretch.to_mm - origin_mm, 2),
            **self._stamp(found, new_id(), stretch.from_s),
        )

    def _stamp(
        self, finding: DefectFound | DefectRevised | GapFound | NearMiss | ObjectFound, event_id: str, at_s: float
    ) -> dict[str, Any]:
        where = {"station": self._station, "camera": finding.camera, "roll": finding.roll}
        recipe = finding.verdict.recipe if isinstance(finding, DefectFound | NearMiss) else finding.recipe
        return where | {"id": event_id, "recipe": recipe, "time": utc_at(at_s)}

    def _judged(self, finding: DefectFound | NearMiss, event_id: str, inspection: Inspection) -> dict[str, Any]:
        verdict, capture = finding.verdict, finding.result.capture
        pixels = verdict.info.frame.prepare(verdict.frame)
        self._pixels.keep(event_id, pixels)
        picture, picture_box = picture_of(pixels, [] if verdict.cut_from else inspection.regions)
        return {
            **dict(inspection),
            **self._stamp(finding, event_id, capture.captured_s),
            "frame": finding.result.number,
            "model": verdict.model_id,
            "image": capture.image,
            "picture": picture,
            "picture_box": verdict.cut_from or picture_box,
        }


def _frame_bytes(findings: Sequence[Finding]) -> int:
    return sum(finding.verdict.frame.nbytes for finding in findings if isinstance(finding, DefectFound | NearMiss))
