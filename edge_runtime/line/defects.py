"""What to report and what to reject, of all that one camera's inspected frames show."""

from edge_runtime.belt.geometry import Patch, Picture
from edge_runtime.belt.tracker import Sighting, Tracker
from edge_runtime.config.camera import CameraConfig
from edge_runtime.events.messages import Place, new_id
from edge_runtime.line.due import Due
from edge_runtime.line.findings import DefectFound, DefectRevised, Finding, NearMiss
from edge_runtime.line.inputs import Result, Verdict
from edge_runtime.line.sampler import Sampler
from edge_runtime.line.state import Progress
from edge_runtime.model.inspection import Inspection


class Defects:
    """Gets each frame once it has its place on the belt and its roll, and needs to know nothing of faults or gaps."""

    def __init__(self, name: str, camera: CameraConfig, progress: Progress, due: Due, findings: list[Finding]) -> None:
        self.count = 0
        """In this run."""
        self._name = name
        self._camera = camera
        self._progress = progress
        self._due = due
        self._findings = findings
        self._tracker = Tracker(camera.mm_per_pixel or 0, progress.tracks) if camera.follows_belt else None
        self._sampler = Sampler(camera.samples_per_minute)

    def judge(self, result: Result, verdict: Verdict, picture: Picture, reading_mm: float, *, measured: bool) -> None:
        """Take a frame. `reading_mm` and `measured` are the odometer's."""
        inspection, view = verdict.inspection, picture.whole.moved(reading_mm)
        if inspection.verdict == "good":
            self._sampler.consider(NearMiss(self._name, self._progress.tally.roll, result, verdict))
        else:
            sightings = _sightings(inspection, picture, reading_mm)
            for sighting in sightings:
                self._due.reject(sighting.patch)
            if self._tracker is None:
                self._report(new_id(), result, verdict, inspection, sightings[0].patch)
            for index, track in enumerate(
                self._tracker.update(view, sightings, measured=measured) if self._tracker else []
            ):
                if track:
                    own = {"labels": list(track.best.labels), "score": track.best.score}
                    part = inspection.model_copy(update=own | {"regions": inspection.regions[index : index + 1]})
                    self._report(track.id, result, verdict, part, track.best.patch)
        self._revise(view, result.capture.captured_s)

    def judge_object(self, object_id: str, result: Result, verdict: Verdict, patch: Patch) -> str | None:
        """Take a loose object, whose picture is the frame of `verdict`. Returns its defect's id, if it is one."""
        if verdict.inspection.verdict == "good":
            self._sampler.consider(NearMiss(self._name, self._progress.tally.roll, result, verdict))
            return None
        self._due.reject(patch)
        self._report(event_id := new_id(), result, verdict, verdict.inspection, patch, object_id)
        return event_id

    def tick(self, now_s: float) -> None:
        """Report a near miss, if one is due."""
        if sample := self._sampler.take_due(now_s):
            self._findings.append(sample)

    def close(self, at_s: float) -> None:
        """Take the defects in view as they are. Whatever later frames show is new."""
        self._revise(None, at_s)

    def place(self, patch: Patch) -> Place:
        """As events give it."""
        return patch.place(self._progress.tally.origin_mm if self._camera.follows_belt else None)

    def _report(
        self,
        event_id: str,
        result: Result,
        verdict: Verdict,
        own: Inspection,
        patch: Patch,
        object_id: str | None = None,
    ) -> None:
        tally, place = self._progress.tally, self.place(patch) if self._camera.mm_per_pixel else None
        self._findings.append(DefectFound(self._name, tally.roll, event_id, result, verdict, own, place, object_id))
        tally.defects += 1
        self.count += 1

    def _revise(self, view: Patch | None, at_s: float) -> None:
        for track in self._tracker.take_revised(view) if self._tracker else []:
            best, roll = track.best, self._progress.tally.roll
            self._findings.append(
                DefectRevised(self._name, roll, track.id, at_s, best.labels, best.score, self.place(best.patch))
            )
            self._progress.tally.extents += 1


def _sightings(inspection: Inspection, picture: Picture, reading_mm: float) -> list[Sighting]:
    return [
        Sighting(picture.patch(region.box).moved(reading_mm), (region.label,), region.score)
        for region in inspection.regions
    ] or [Sighting(picture.inspected.moved(reading_mm), tuple(inspection.labels), inspection.score, located=False)]
