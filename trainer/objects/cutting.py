"""Photos and videos of a belt in, one example for each object out. Their pictures are saved for the user to see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.decode import read_image
from edge_runtime.frames.files import StoredFrame, stored_frames
from edge_runtime.objects.finder import Finder, Scene
from edge_runtime.objects.pictures import CutOut, cut_out, is_cut_out, traits_of_cut_out
from edge_runtime.objects.spec import ObjectSpec
from trainer.data.example import Example, own_group
from trainer.data.pictures import clear_pictures, picture_path
from trainer.data.videos import is_video
from trainer.objects.survey import without_crumbs
from trainer.objects.views import View, are_unmarked_good, in_photo, in_video
from trainer.progress import ProgressBar, in_parallel

VIEWS_OF_A_CLASS = 80
"""A class with fewer objects than this is learnt from several views of each."""


@dataclass(frozen=True)
class Cut:
    """`origins` has the photo or video of each example. `traits` are a scene's, for each."""

    examples: list[Example]
    origins: dict[Path, Path]
    traits: list[NDArray[np.float64]]
    notes: list[str]


def cut_examples(
    examples: Sequence[Example],
    spec: ObjectSpec,
    good: str | None,
    folder: Path,
    progress: ProgressBar,
    views_of_a_class: int,
) -> Cut:
    """Replace the pictures in `folder` by those of the objects in `examples`."""
    clear_pictures(folder)
    finder = Finder(spec.belt, spec.sizes, shaped=spec.shaped)
    unmarked = are_unmarked_good(examples, good)

    def saved(example: Example, stored: StoredFrame, own: CutOut, view: View | None) -> Example:
        labels, (x, y, *_) = view.labels if view else example.labels, own.box
        path = picture_path(folder, labels, example.path, stored.video_index, view.index if view else None)
        save_png(own.pixels, path)
        marks = view.marks if view and good not in labels else ()
        boxes = tuple((left - x, top - y, width, height) for left, top, width, height in marks)
        group = view.identity if view and example.group == own_group(example.path) else example.group
        return Example(path, labels, group, boxes)

    def scenes(example: Example) -> Iterator[tuple[StoredFrame, Scene, list[View]]]:
        if is_video(example.path):
            return in_video(example, finder, spec.belt.frame)
        return (
            (each, *in_photo(example, each, finder, spec.belt.frame, good, unmarked))
            for each in stored_frames(example.path)
        )

    def cut(example: Example) -> list[tuple[Example, View | None]]:
        if not is_video(example.path):
            (stored,) = stored_frames(example.path)
            pixels = _read(example.path)
            if pixels.dtype == np.uint8 and is_cut_out(pixels):
                return [(saved(example, stored, CutOut(pixels, (0, 0, len(pixels), len(pixels))), None), None)]
        return [
            (saved(example, stored, cut_out(scene, view.index, spec), view), view)
            for stored, scene, views in scenes(example)
            for view in views
        ]

    found = in_parallel(cut, examples, progress, "Finding objects")
    origins = {own.path: example.path for example, each in zip(examples, found, strict=True) for own, _ in each}
    kept = _chosen([pair for each in found for pair in each], views_of_a_class)
    for path in origins.keys() - {example.path for example, _ in kept}:
        path.unlink()
        del origins[path]
    barren = [example.path for example, each in zip(examples, found, strict=True) if not each]
    _check_classes(examples, [example for example, _ in kept], good)
    notes = [f"Photos and videos that show no whole object: {len(barren)}, such as {barren[0]}."] if barren else []
    traits = [view.traits if view else traits_of_cut_out(_read(each.path), spec.belt) for each, view in kept]
    return Cut([example for example, _ in kept], origins, traits, notes)


def save_belt_picture(spec: ObjectSpec, path: Path) -> None:
    """The empty belt, with all beside it in red."""
    still = spec.belt.still
    picture = np.where(still[..., 3:] > 0, still[..., :3], still[..., :3] // 2 + np.array([0, 0, 127], np.uint8))
    save_png(np.asarray(cv2.resize(picture, spec.belt.frame_size), np.uint8), path)


def _read(path: Path) -> Any:
    return np.atleast_3d(read_image(path))


def _chosen(found: Sequence[tuple[Example, View | None]], views_of_a_class: int) -> list[tuple[Example, View | None]]:
    """Without crumbs, and with as many views of each object as its class needs, from all along the object's way."""
    classes: dict[tuple[str, ...], dict[str, list[tuple[Example, View | None]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for example, view in found:
        classes[example.labels][view.identity if view else example.name].append((example, view))
    kept = []
    for objects in classes.values():
        views = [view for each in objects.values() for _, view in each if view]
        large = {id(view) for view in without_crumbs(views)} if views else set()
        for each in objects.values():
            each = [(example, view) for example, view in each if view is None or id(view) in large]
            count = min(len(each), max(1, views_of_a_class // len(objects)))
            kept += [each[(2 * number + 1) * len(each) // (2 * count)] for number in range(count)]
    return kept


def _check_classes(given: Sequence[Example], cut: Sequence[Example], good: str | None) -> None:
    """A class that has lost all its objects would be missing from the model without a word."""
    present = {label for example in cut for label in example.labels}
    for example in given:
        if lost := set(example.labels) - present - ({good} if example.marks else set()):
            raise BeltsightError(
                f"{example.path}: shows no whole object, and nor does any other photo of {min(lost)!r}. An object must "
                "stand out from the belt, and lie clear of the picture's edges."
            )
