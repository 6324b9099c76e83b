"""How unusual each of a product's photos or objects is, before anyone has labelled them. It runs in another process."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.decode import Frame, read_image
from edge_runtime.model.inspector import Inspector
from edge_runtime.objects.judge import ObjectJudge
from trainer.console.setup.fitting import Material, fit, sample_of
from trainer.console.setup.items import Sighting
from trainer.console.setup.thumbnails import thumbnail_of
from trainer.data.pictures import picture_path
from trainer.progress import ProgressBar, in_parallel

T = TypeVar("T")

ROUGH_GOOD, ROUGH_DEFECTS = 30, 10
"""The photos or objects that the rough model learns from: good ones, and those of each other class."""
LEAST_SPREAD = 0.05
"""Of a trait, which is a logarithm. Grey objects all have the same colour."""


def sort_photos(material: Material, scratch: Path, progress: ProgressBar) -> dict[int, list[Sighting]]:
    """Score all by a rough model of a few. Those few get the scores that they had while they were held out."""
    model = scratch / "rough.onnx"
    saved = fit(material, sample_of(material.items, ROUGH_GOOD, ROUGH_DEFECTS), model, progress)
    inspector = Inspector(model)
    held_out = {Path(outcome.image).name: outcome.score for outcome in saved.outcomes}
    if inspector.objects is None:
        return _of_each_photo(material, partial(_whole, inspector, held_out), progress)
    found = _of_each_photo(material, partial(_objects, inspector.objects, held_out), progress)
    # Where a class is common, the model has learnt it as good. It still stands out from the median object.
    traits = np.array([traits for each in found.values() for _, traits in each])
    low, median, high = np.quantile(traits, [0.25, 0.5, 0.75], axis=0)
    spread = np.maximum(1.48 * np.minimum(median - low, high - median), LEAST_SPREAD)
    return {
        photo: [
            own._replace(score=max(own.score, float(np.abs((traits - median) / spread).max()))) for own, traits in each
        ]
        for photo, each in found.items()
    }


def _of_each_photo(material: Material, look: Callable[[Path, Frame], T], progress: ProgressBar) -> dict[int, T]:
    names = {item["photo"]: item["name"] for item in material.items if not item["left_out"]}

    def step(photo: int) -> T:
        try:
            return look(material.paths[photo], read_image(material.paths[photo]))
        except FrameError as error:
            raise BeltsightError(f"{names[photo]}: {error} Leave that photo out.") from None

    return dict(zip(names, in_parallel(step, list(names), progress, "Sorting"), strict=True))


def _whole(inspector: Inspector, held_out: Mapping[str, float], path: Path, frame: Frame) -> list[Sighting]:
    judged = inspector.inspect(frame)
    mark = judged.regions[0].box if judged.regions else None
    return [Sighting(None, held_out.get(path.name, judged.score), thumbnail_of(frame, mark))]


def _objects(
    judge: ObjectJudge, held_out: Mapping[str, float], path: Path, frame: Frame
) -> list[tuple[Sighting, NDArray[np.float64]]]:
    """Each whole object, with its size, brightness, grain and colour."""
    scene, found = judge.find(frame), []
    for index in (index for index, outline in enumerate(scene.outlines) if outline.whole):
        box, name = scene.box(index), picture_path(Path(), (), path, index).name
        score = held_out.get(name, judge.look_at(scene, index).inspection.score)
        found.append((Sighting(box, score, thumbnail_of(frame, box)), scene.traits[index]))
    return found
