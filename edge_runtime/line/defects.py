"""What to report and what to reject, of all that one camera's inspected frames show."""

from dataclasses import replace

from edge_runtime.belt.geometry import Patch, Picture
from edge_runtime.belt.tracker import Sighting, Track, Tracker
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.rules import SEVERITY, Action, action_for
from edge_runtime.events.messages import Place, new_id
from edge_runtime.line.due import Due
from edge_runtime.line.findings import DefectFound, DefectRevised, Finding, NearMiss
from edge_runtime.line.inputs import Result, Verdict
from edge_runtime.line.sampler import Sampler
from edge_runtime.line.state import Progress
from edge_runtime.model.inspection import Inspection

REJECTED = ("reject", "stop")


class Defects:
    """Gets each frame once it has its place on the belt and its roll, and needs to know nothing of faults or gaps."""

    def __init__(self, name: str, camera: CameraConfig, progress: Progress, due: Due, findings: list[Finding]) -> None:
        self.count = self.ignored = self.stops = 0
        """In this run: the events, the marks that a rule ignored, and the times that one asked to stop the line."""
        self._name = name
        self._progress = progress
        self._due = due
        self._findings = findings
        self.configure(camera)

    def configure(self, camera: CameraConfig) -> None:
        """Take the camera's settings."""
        self._camera = camera
        self._tracker = Tracker(camera.mm_per_pixel or 0, self._progress.tracks) if camera.follows_belt else None
        self._sampler = Sampler(camera.samples_per_minute)

    def judge(
        self, result: Result, verdict: Verdict, picture: Picture, reading_mm: float, edge_mm: float, *, measured: bool
    ) -> None:
        """Take a frame. `reading_mm` and `measured` are the odometer's. Places across are from `edge_mm`."""
        view = picture.whole.moved(reading_mm)
        if verdict.inspection.verdict == "good":
            self._sampler.consider(NearMiss(self._name, self._progress.tally.roll, result, verdict))
        elif self._tracker is None:
            self._judge_whole(result, verdict, _sightings(verdict, picture, reading_mm, edge_mm))
        else:
            sightings = _sightings(verdict, picture, reading_mm, edge_mm)
            for index, (track, is_new) in enumerate(self._tracker.update(view, sightings, measured=measured)):
                if is_new:
                    track.action = "ignore"
                self._judge_track(result, verdict, track, index)
                if track.action in REJECTED:
                    self._due.reject(sightings[index].patch.joined(sightings[index].extent))
        self._revise(view, result.capture.captured_s)

    def judge_object(self, object_id: str, result: Result, verdict: Verdict, patch: Patch) -> str | None:
        """Take a loose object, whose picture is the frame of `verdict`. Returns its defect's id, if it is one."""
        inspection, scale = verdict.inspection, self._camera.mm_per_pixel or 0
        if inspection.verdict == "good":
            self._sampler.consider(NearMiss(self._name, self._progress.tally.roll, result, verdict))
            return None
        sizes: list[tuple[tuple[str, ...], float]] = [
            ((each.label,), max(verdict.marks.get(each.box, each.box)[2:]) * scale) for each in inspection.regions
        ]
        actions = [self._action(*each) for each in sizes or [(tuple(inspection.labels), 0)]]
        self._count_ignored(actions.count("ignore"))
        if (action := max(actions, key=SEVERITY.index)) == "ignore":
            return None
        if action in REJECTED:
            self._due.reject(patch)
        self.stops += action == "stop"
        sighting = Sighting(patch, tuple(inspection.labels), inspection.score)
        self._report(event_id := new_id(), result, verdict, inspection, sighting, action, object_id)
        return event_id

    def tick(self, now_s: float) -> None:
        """Report a near miss, if one is due."""
        if sample := self._sampler.take_due(now_s):
            self._findings.append(sample)

    def close(self, at_s: float) -> None:
        """Take the defects in view as they are. Whatever later frames show is new."""
        self._revise(None, at_s)

    def place(self, patch: Patch, edge_mm: float = 0) -> Place:
        """As events give it."""
        return patch.place(self._progress.tally.origin_mm if self._camera.follows_belt else None, edge_mm)

    def _judge_whole(self, result: Result, verdict: Verdict, sightings: list[Sighting]) -> None:
        """One event for the frame, with the regions that are not ignored and the place of the most severe."""
        inspection, actions = verdict.inspection, [self._action_for(each) for each in sightings]
        self._count_ignored(actions.count("ignore"))
        if (action := max(actions, key=SEVERITY.index)) == "ignore":
            return
        if "ignore" in actions:
            kept = [region for region, own in zip(inspection.regions, actions, strict=True) if own != "ignore"]
            labels = list(dict.fromkeys(region.label for region in kept))
            inspection = inspection.model_copy(update={"labels": labels, "score": kept[0].score, "regions": kept})
        self.stops += action == "stop"
        self._report(new_id(), result, verdict, inspection, sightings[actions.index(action)], action)

    def _judge_track(self, result: Result, verdict: Verdict, track: Track, index: int) -> None:
        """The rules are asked at every sight, since a mark may turn out to be the start of something larger."""
        before, best, inspection = track.action, track.best, verdict.inspection
        track.action = max(before, self._action_for(best), key=SEVERITY.index)
        if track.action == before:
            return
        self.stops += track.action == "stop"
        if track.action in REJECTED and before not in REJECTED:
            self._due.reject(best.patch)
        if before == "ignore":
            own = {"labels": list(best.labels), "score": best.score, "regions": inspection.regions[index : index + 1]}
            self._report(track.id, result, verdict, inspection.model_copy(update=own), best, track.action)
        else:
            self._report_revision(track, result.capture.captured_s)
        track.reported = best

    def _action_for(self, sighting: Sighting) -> Action:
        return self._action(sighting.labels, max(sighting.extent.length, sighting.extent.width))

    def _action(self, labels: tuple[str, ...], size_mm: float) -> Action:
        return action_for(self._camera.rules, labels, size_mm or None)

    def _count_ignored(self, marks: int) -> None:
        self.ignored += marks
        self._progress.tally.ignored += marks

    def _report(
        self,
        event_id: str,
        result: Result,
        verdict: Verdict,
        own: Inspection,
        sighting: Sighting,
        action: Action,
        object_id: str | None = None,
    ) -> None:
        tally, scale = self._progress.tally, self._camera.mm_per_pixel
        place = self.place(sighting.extent, sighting.edge_mm) if scale else None
        self._findings.append(
            DefectFound(self._name, tally.roll, event_id, result, verdict, own, place, object_id, action, scale)
        )
        tally.defects += 1
        self.count += 1

    def _revise(self, view: Patch | None, at_s: float) -> None:
        for track in self._tracker.take_revised(view) if self._tracker else []:
            if track.action == "ignore":
                self._count_ignored(1)
            else:
                self._report_revision(track, at_s)

    def _report_revision(self, track: Track, at_s: float) -> None:
        best, tally, recipe = track.best, self._progress.tally, self._progress.recipe
        place = self.place(best.extent, best.edge_mm)
        self._findings.append(
            DefectRevised(self._name, tally.roll, track.id, at_s, best.labels, best.score, place, track.action, recipe)
        )
        tally.extents += 1


def _sightings(verdict: Verdict, picture: Picture, reading_mm: float, edge_mm: float) -> list[Sighting]:
    inspection = verdict.inspection
    whole = Sighting(picture.inspected.moved(reading_mm), tuple(inspection.labels), inspection.score, False, edge_mm)
    return [
        replace(
            whole,
            patch=picture.patch(region.box).moved(reading_mm),
            labels=(region.label,),
            score=region.score,
            located=True,
            mark=picture.patch(verdict.marks.get(region.box, region.box)).moved(reading_mm),
        )
        for region in inspection.regions
    ] or [whole]
