"""A verdict for each object of a frame, from the model's graph on the object's own picture."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_runtime.frames.decode import Frame
from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.inspection import Inspection, ObjectsInspection, ObjectVerdict, Region, VerdictName
from edge_runtime.model.metadata import UNKNOWN, ModelInfo
from edge_runtime.model.regions import box_in_frame
from edge_runtime.objects.finder import Finder, Scene
from edge_runtime.objects.pictures import CutOut, cut_out


@dataclass(frozen=True)
class Look:
    """One object's verdict, with its regions in the frame's pixels, and the object as it was cut out."""

    inspection: Inspection
    cut_out: CutOut


def verdict_on_object(found: Inspection, info: ModelInfo, *, is_foreign: bool) -> Inspection:
    """An object's verdict, from what the graph `found` in its picture. One that is wrong as a whole has no regions.

    With no good class, an object of any taught class is good, and has its name.
    """
    if is_foreign:
        return Inspection(verdict="defect", labels=[UNKNOWN], score=max(found.score, info.threshold), regions=[])
    if found.verdict == "good" or not info.good_class:
        return Inspection(verdict="good", labels=found.labels, score=found.score, regions=[])
    # An object is of one kind all over, so a place that looks like no class says less than one that does.
    labels = [label for label in found.labels if label != UNKNOWN] or [UNKNOWN]
    is_shaped = info.objects and info.objects.shaped
    return found.model_copy(update={"labels": labels} if is_shaped else {"labels": labels[:1], "regions": []})


class ObjectJudge:
    """`explain` runs the model's graph. Threads may share it."""

    def __init__(self, info: ModelInfo, explain: Callable[[Pixels], tuple[Inspection, object]]) -> None:
        assert info.objects
        self.spec = info.objects
        self._info = info
        self._explain = explain
        self._finder = Finder(self.spec.belt, self.spec.sizes, shaped=self.spec.shaped)

    def find(self, frame: Frame) -> Scene:
        """The objects in a frame as OpenCV reads it. Raises FrameError if it cannot be searched."""
        return self._finder.find(self.spec.belt.frame.prepare(frame))

    def look_at(self, scene: Scene, index: int) -> Look:
        """Judge one whole object."""
        own, box = cut_out(scene, index, self.spec), scene.box(index)
        is_foreign = self.spec.is_foreign(scene.traits[index])
        found = verdict_on_object(self._explain(own.pixels)[0], self._info, is_foreign=is_foreign)
        if found.verdict == "good":
            return Look(found, own)
        into_frame = np.array([[1, 0, own.box[0]], [0, 1, own.box[1]]], float)
        regions = [each.model_copy(update={"box": box_in_frame(each.box, into_frame, box)}) for each in found.regions]
        regions = regions or [Region(box=box, label=found.labels[0], score=found.score)]
        return Look(found.model_copy(update={"regions": regions}), own)

    def passes_clearly(self, look: Look) -> bool:
        """Whether an object is good, and scores nearer to the usual good one than to the threshold."""
        found, usual = look.inspection, self._info.good_scores
        return found.verdict == "good" and usual is not None and found.score < (usual.median + self._info.threshold) / 2

    def inspect(self, frame: Frame) -> ObjectsInspection:
        """Find and judge all objects of one frame, with no regard to other frames."""
        scene, objects, regions = self.find(frame), [], list[Region]()
        for index, outline in enumerate(scene.outlines):
            if outline.whole:
                own = self.look_at(scene, index).inspection
                objects.append(ObjectVerdict(box=scene.box(index), **own.model_dump(exclude={"regions"})))
                regions += own.regions
            else:
                objects.append(ObjectVerdict(box=scene.box(index), verdict="not_inspected", labels=[]))
        regions.sort(key=lambda region: -region.score)
        verdicts: tuple[VerdictName, ...] = ("defect", "not_inspected")
        return ObjectsInspection(
            verdict=next((each for each in verdicts if any(own.verdict == each for own in objects)), "good"),
            labels=list(dict.fromkeys(label for each in objects for label in each.labels)),
            score=max((each.score for each in objects if each.score is not None), default=0),
            regions=regions,
            objects=objects,
        )
