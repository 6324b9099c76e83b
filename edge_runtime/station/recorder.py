"""What one camera's results mean, taken in order: defects, gaps, reject signals and the camera's state."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from edge_runtime.belt.geometry import Patch, patch_in_view
from edge_runtime.belt.odometer import Odometer
from edge_runtime.belt.tracker import Tracker
from edge_runtime.cameras.capture import Fault, utc_at
from edge_runtime.config.camera import CameraConfig
from edge_runtime.events.messages import new_id
from edge_runtime.monitoring.meter import Meter
from edge_runtime.reject.timing import Rejecter
from edge_runtime.station.gaps import GapLog, Stretch
from edge_runtime.station.journal import Journal
from edge_runtime.station.judge import Verdict
from edge_runtime.station.lane import Result
from edge_runtime.station.sampler import Sampler

SAVE_PROGRESS_S = 2.0
OUTAGE_LOOKAHEAD_S = 0.3
"""Each look at a silent camera rejects this far ahead, so that the gate stays shut until the next look."""
DOWNTIME = Fault("stopped", "The station was not running.")
FOREVER = float("inf")


class RollTally(NamedTuple):
    """One camera's share of a roll. Lengths are None where they are not known."""

    length_mm: float | None
    defects: int
    gaps: int


class Recorder:
    """Thread-safe. `meter`, `view` and `trouble` may be read under `lock`."""

    def __init__(
        self,
        camera: CameraConfig,
        journal: Journal,
        rejecter: Rejecter | None,
        frame_size: tuple[int, int],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        now_s = clock()
        self.lock = threading.Lock()
        self.meter = Meter(now_s)
        self.view = patch_in_view(camera, (0, 0, *frame_size), frame_size)
        """What the latest frame showed or, until there is one, what a training image would."""
        self.trouble: tuple[Fault, float] | None = None
        """If the latest frames were faulty: how, and since when."""
        self._camera = camera
        self._journal = journal
        self._rejecter = rejecter
        self._clock = clock
        self._live = camera.kind != "stored"
        self._belt_s = now_s if self._live else 0.0
        self._frames = 0
        self._odometer = Odometer(camera, self._belt_s)
        self._tracker = Tracker(camera.mm_per_pixel or 0) if camera.follows_belt else None
        self._gaps = GapLog()
        self._sampler = Sampler(camera.samples_per_minute)
        self._seen_until_s = self._saved_s = now_s
        self._down_since_s = self._resume(now_s)

    def record(self, result: Result) -> None:
        """Take the next frame's result."""
        with self.lock:
            capture, outcome = result.capture, result.outcome
            self._end_downtime(capture.captured_s)
            self._belt_s, self._frames = capture.belt_s, result.number + 1
            if isinstance(outcome, Fault):
                self._record_fault(result, outcome)
            else:
                self._record_verdict(result, outcome)
            self._seen_until_s = max(self._seen_until_s, capture.captured_s)
            self._journal.progress.bookmark = capture.bookmark or self._journal.progress.bookmark
            self._journal.commit(always=capture.bookmark is not None)
            if isinstance(outcome, Verdict):
                self.meter.count_inspected(self._clock() - capture.arrived_s, outcome.inference_s)

    def tick(self, outage: Fault | None) -> None:
        """Publish what time has made due. `outage` says why no frames are coming, if none are."""
        with self.lock:
            now_s = self._clock()
            if outage:
                self._end_downtime(self._seen_until_s)
                self._record_outage(outage, max(outage.since_s or 0, self._seen_until_s), now_s)
            if sample := self._sampler.take_due(now_s):
                self._journal.sample(*sample)
            reported = self._report_gaps(now_s)
            if reported or (self._live and not self._gaps and now_s - self._saved_s >= SAVE_PROGRESS_S):
                self._save(now_s)

    def change_roll(self, roll: str | None) -> RollTally:
        """Close the books on the roll that was running, and measure from here."""
        with self.lock:
            self._end_downtime(self._clock())
            self._close_books()
            journal, reading_mm = self._journal, self._reading_now_mm()
            length_mm = None if journal.origin_mm is None else reading_mm - journal.origin_mm
            tally = RollTally(length_mm, journal.progress.defects, journal.progress.gaps)
            journal.begin_roll(roll, reading_mm)
            self._save(self._clock())
            return tally

    def finish(self) -> None:
        """Store what is still open."""
        with self.lock:
            self._close_books()
            self._save(self._clock())

    def _record_verdict(self, result: Result, verdict: Verdict) -> None:
        self.trouble = None
        inspection, size = verdict.inspection, (verdict.frame.shape[1], verdict.frame.shape[0])
        self.view = patch_in_view(self._camera, (0, 0, *size), size)
        if verdict.profile is not None:
            self._odometer.observe(self._belt_s, verdict.profile, self.view.length)
        reading_mm = self._odometer.reading_mm(self._belt_s, result.number)
        view = self.view.moved(reading_mm)
        if inspection.verdict == "good":
            self.meter.note_good_score(inspection.score, verdict.inspector.info.good_scores)
            self._sampler.consider(result, verdict)
        else:
            boxes = [region.box for region in inspection.regions]
            patches = [patch_in_view(self._camera, box, size).moved(reading_mm) for box in boxes] or [view]
            if self._rejecter:
                for patch in patches if view.length else patches[:1]:
                    self._rejecter.defect(result.capture.captured_s, patch, view)
            self._record_defects(result, verdict, patches, view)
        for track in self._tracker.take_grown(view) if self._tracker else []:
            self._journal.extent(track)

    def _record_defects(self, result: Result, verdict: Verdict, patches: list[Patch], view: Patch) -> None:
        regions = verdict.inspection.regions
        if self._tracker is None:
            self._journal.defect(new_id(), result, verdict, regions, patches[0])
            self.meter.defects += 1
            return
        kind = None if regions else tuple(verdict.inspection.labels)
        for index, track in enumerate(self._tracker.update(view, patches, measured=self._odometer.measured, kind=kind)):
            if track:
                self._journal.defect(track.id, result, verdict, regions[index : index + 1], track.reported)
                self.meter.defects += 1

    def _record_fault(self, result: Result, fault: Fault) -> None:
        capture, now_s = result.capture, self._clock()
        self.meter.not_inspected += 1
        if fault.reason not in ("overload", "stopped"):
            self.trouble = (fault, self.trouble[1] if self.trouble else fault.since_s or now_s)
        if fault.reason in ("black", "frozen"):
            self._odometer.lose_sight()
        from_s = fault.since_s or capture.captured_s
        from_mm = self._odometer.reading_mm(self._belt_s - (capture.captured_s - from_s), result.number)
        to_mm = self._odometer.reading_mm(self._belt_s, result.number) + self.view.length
        stretch = Stretch(fault, from_s, capture.captured_s, from_mm, to_mm, frames=1)
        if fault.reason == "unreadable" and capture.image:
            stretch.image = capture.image
            self._journal.gap(stretch)  # each file is named, so that it can be found
        else:
            self._gaps.add(stretch, now_s)
        if self._rejecter:
            self._rejecter.not_inspected(from_s, capture.captured_s, self.view)

    def _record_outage(self, fault: Fault, from_s: float, to_s: float) -> None:
        self._odometer.lose_sight()
        from_mm, to_mm = (self._odometer.reading_mm(at_s, self._frames) for at_s in (from_s, to_s))
        self._gaps.add(Stretch(fault, from_s, to_s, from_mm, to_mm + self.view.length, frames=0), self._clock())
        self._seen_until_s = to_s
        if self._rejecter:
            self._rejecter.not_inspected(from_s, to_s + OUTAGE_LOOKAHEAD_S * (fault is not DOWNTIME), self.view)

    def _resume(self, now_s: float) -> float | None:
        """Carry a running roll on from where the last run left it. Returns since when a camera's frames were missed."""
        journal, saved = self._journal, self._journal.progress
        if saved.accounted_at is None:
            return None
        down_s = max(0, utc_at(now_s).timestamp() - saved.accounted_at) if self._live else 0
        if saved.roll and journal.origin_mm is not None:
            journal.origin_mm = self._odometer.reading_mm(self._belt_s - down_s, 0) - saved.accounted_mm
        return now_s - down_s if self._camera.kind not in ("stored", "watch") else None

    def _end_downtime(self, until_s: float) -> None:
        if self._down_since_s is not None:
            from_s, self._down_since_s = self._down_since_s, None
            self._record_outage(DOWNTIME, from_s, max(from_s, until_s))

    def _report_gaps(self, now_s: float) -> bool:
        stretches = self._gaps.take_due(now_s)
        for stretch in stretches:
            self._journal.gap(stretch)
        return bool(stretches)

    def _close_books(self) -> None:
        self._report_gaps(FOREVER)
        for track in self._tracker.take_grown(None) if self._tracker else []:
            self._journal.extent(track)

    def _reading_now_mm(self) -> float:
        return self._odometer.reading_mm(self._clock() if self._live else self._belt_s, self._frames)

    def _save(self, now_s: float) -> None:
        progress, self._saved_s = self._journal.progress, now_s
        if self._down_since_s is None:
            at_s = now_s if self._camera.triggered else self._seen_until_s
            reading_mm = self._odometer.reading_mm(at_s if self._live else self._belt_s, self._frames)
            progress.accounted_at = utc_at(at_s).timestamp()
            progress.accounted_mm = reading_mm - (self._journal.origin_mm or 0)
        self._journal.commit(always=True)
