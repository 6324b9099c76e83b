"""Exactly one verdict for each loose object that one camera has seen."""

from collections import Counter
from dataclasses import dataclass, field, replace

from edge_runtime.belt.geometry import Picture
from edge_runtime.config.camera import CameraConfig
from edge_runtime.line.defects import Defects
from edge_runtime.line.due import Due
from edge_runtime.line.findings import Finding, ObjectFound
from edge_runtime.line.inputs import Result, Verdict
from edge_runtime.line.state import Awaited, Progress
from edge_runtime.model.inspection import ObjectVerdict, VerdictName
from edge_runtime.objects.follower import Seen

BETTER_VIEW_S = 5.0
"""An object that has a verdict waits this long for a better view. The belt may have stopped."""


@dataclass(frozen=True)
class Census:
    """The objects of this run. A class is an object's first label or, if it has none, its verdict."""

    verdicts: Counter[VerdictName] = field(default_factory=Counter)
    classes: Counter[str] = field(default_factory=Counter)
    sizes_px: Counter[str] = field(default_factory=Counter)
    """The sum for each class."""

    def copy(self) -> "Census":
        """For another thread."""
        return Census(self.verdicts.copy(), self.classes.copy(), self.sizes_px.copy())


class Objects:
    """An object is awaited from its first sight. If it leaves with no verdict, for any reason, it is not inspected.

    The awaited objects are kept in `progress`, so that one is reported even if the station is killed.
    """

    def __init__(
        self, name: str, camera: CameraConfig, progress: Progress, due: Due, defects: Defects, findings: list[Finding]
    ) -> None:
        self.census = Census()
        self._name = name
        self.camera = camera
        self._progress = progress
        self._due = due
        self._defects = defects
        self._findings = findings
        self._awaited = progress.objects
        self._provisional: dict[str, tuple[Result, float]] = {}
        self._reported: set[str] = set()
        self.close()

    @property
    def front_mm(self) -> float:
        """The belt from here on may carry an object that has no verdict yet."""
        return min((each.patch.front for each in self._awaited.values()), default=float("inf"))

    def judge(self, result: Result, verdict: Verdict, picture: Picture, reading_mm: float, now_s: float) -> None:
        """Take a frame. `reading_mm` is the odometer's."""
        if (followed := verdict.objects) is None:  # the model is not of loose objects, or is no longer
            self.close()
            return
        for seen in followed.seen:
            if seen.id in self._reported or (seen.id in self._provisional and not seen.look):
                continue
            patch, capture = picture.patch(seen.box).moved(reading_mm), result.capture
            sight = Awaited(
                seen.box, seen.size_px, patch, result.number, capture.captured_s, verdict.model_id, capture.image
            )
            if not seen.look and (before := self._awaited.get(seen.id)):
                sight = replace(max(before, sight, key=lambda each: each.size_px), patch=before.patch.joined(patch))
            self._awaited[seen.id] = sight
            if seen.look:
                self._provisional[seen.id] = _own_result(result, verdict, seen), now_s
            if seen.final:
                self._report(seen.id)
        for object_id in list(self._awaited):
            if object_id in followed.absorbed:
                del self._awaited[object_id]
            elif object_id not in followed.in_view:
                self._report(object_id)
        self._reported &= followed.known

    def tick(self, now_s: float) -> None:
        """Stop waiting for better views that do not come."""
        for object_id, (_, since_s) in list(self._provisional.items()):
            if now_s - since_s > BETTER_VIEW_S:
                self._report(object_id)

    def close(self) -> None:
        """Take the objects in view as they are."""
        for object_id in list(self._awaited):
            self._report(object_id)

    def _report(self, object_id: str) -> None:
        sight, (result, _) = self._awaited.pop(object_id), self._provisional.pop(object_id, (None, 0))
        own, defect_id = ObjectVerdict(box=sight.box, verdict="not_inspected", labels=[]), None
        if result and isinstance(judged := result.outcome, Verdict):
            found = judged.inspection
            defect_id = self._defects.judge_object(object_id, result, judged, sight.patch)
            if found.verdict == "defect" and not defect_id:  # the rules ignore all of its marks
                found = found.model_copy(update={"verdict": "good", "labels": []})
            own = ObjectVerdict(box=sight.box, verdict=found.verdict, labels=found.labels, score=found.score)
        else:
            self._due.reject_uninspected(sight.patch)
        tally, scale = self._progress.tally, self.camera.mm_per_pixel
        place, size_mm = (self._defects.place(sight.patch), round(sight.size_px * scale, 2)) if scale else (None, None)
        recipe = result.outcome.recipe if result and isinstance(result.outcome, Verdict) else self._progress.recipe
        self._findings.append(
            ObjectFound(self._name, tally.roll, object_id, sight, own, place, size_mm, defect_id, recipe)
        )
        self._reported.add(object_id)
        tally.objects += 1
        name = own.labels[0] if own.labels else own.verdict
        self.census.verdicts[own.verdict] += 1
        self.census.classes[name] += 1
        self.census.sizes_px[name] += sight.size_px


def _own_result(result: Result, verdict: Verdict, seen: Seen) -> Result:
    """As if the object's picture had been the frame, which need then not be kept."""
    assert seen.look
    picture = seen.look.cut_out
    own = replace(verdict, frame=picture.pixels, inspection=seen.look.inspection, objects=None, cut_from=picture.box)
    return Result(result.number, replace(result.capture, content=picture.pixels), own)
