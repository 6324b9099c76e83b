"""The whole objects in a labelled photo or video, each with its own labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import FrameError
from edge_runtime.frames.files import StoredFrame, stored_frames
from edge_runtime.frames.prepare import Box, FrameSpec
from edge_runtime.objects.finder import Finder, Scene
from edge_runtime.objects.outlines import Outline
from edge_runtime.objects.tracker import ObjectTracker
from edge_runtime.parallel import ordered_map
from trainer.data.example import GOOD_NAMES, Example, LabelBox, name_key

MAX_VIDEO_OBJECTS = 400
VIEW_SPACING = 0.08
"""An object in a video is taken again once it has moved by this share of the picture."""


@dataclass(frozen=True)
class View:
    """One object in one frame. It is the `index`-th of its scene. Views of one object have one `identity`."""

    labels: tuple[str, ...]
    identity: str
    index: int
    outline: Outline
    box: Box
    area: int
    traits: NDArray[np.float64]
    marks: tuple[LabelBox, ...] = ()
    """The boxes that were drawn on it."""

    @property
    def is_marked(self) -> bool:
        """Whether the user pointed it out."""
        return bool(self.marks)


def in_photo(
    example: Example, stored: StoredFrame, finder: Finder, frame: FrameSpec, good: str | None, unmarked_are_good: bool
) -> tuple[Scene, list[View]]:
    """With boxes, an object has the labels of those on it, and any other is good or is left out."""
    scene = _scene(stored, finder, frame)
    marks: dict[int, list[tuple[str, LabelBox]]] = defaultdict(list)
    for label, box in example.marks or [(label, box) for label in example.labels for box in example.boxes]:
        if (index := _marked(scene, box)) is not None:
            marks[index].append((label, box))
    is_mixed, views = bool(example.marks or example.boxes), []
    for index in (index for index, outline in enumerate(scene.outlines) if outline.whole):
        named = {good if good and name_key(label) in GOOD_NAMES else label for label, _ in marks[index]}
        # A box around the object says what it is, and one more on its defect overrules that.
        named = (named - {good} or named) if named or not (good and unmarked_are_good) else {good}
        if labels := tuple(sorted(named)) if is_mixed else example.labels:
            view = _view(scene, index, labels, f"{example.name}#{index}")
            views.append(replace(view, marks=tuple(box for label, box in marks[index] if label in labels)))
    return scene, views


def in_video(example: Example, finder: Finder, frame: FrameSpec) -> Iterator[tuple[StoredFrame, Scene, list[View]]]:
    """Each object from a few places along its way. It stops after MAX_VIDEO_OBJECTS."""
    tracker, places, numbers = ObjectTracker(), dict[str, tuple[float, float]](), dict[str, int]()
    scenes = ordered_map(lambda stored: (stored, _scene(stored, finder, frame)), stored_frames(example.path))
    for at, (stored, scene) in enumerate(scenes):
        views = []
        for index, track in tracker.update(scene, at).tracks.items():
            outline, last = scene.outlines[index], places.get(track.id)
            is_new = last is None or np.hypot(*np.subtract(outline.centre, last)) > VIEW_SPACING * max(
                scene.small.shape
            )
            if outline.whole and is_new:
                track.looks, places[track.id] = track.looks + 1, outline.centre
                number = numbers.setdefault(track.id, len(numbers))
                views.append(_view(scene, index, example.labels, f"{example.name}#{number}"))
        yield stored, scene, views
        if len(numbers) >= MAX_VIDEO_OBJECTS:
            return


def _scene(stored: StoredFrame, finder: Finder, frame: FrameSpec) -> Scene:
    pixels = stored.read()
    try:
        return finder.find(frame.prepare(pixels))
    except FrameError as error:
        raise FrameError(f"{stored.name}: {error}") from error


def _view(scene: Scene, index: int, labels: tuple[str, ...], identity: str) -> View:
    outline = scene.outlines[index]
    return View(labels, identity, index, outline, scene.box(index), outline.area * scene.shrink**2, scene.traits[index])


def _marked(scene: Scene, box: LabelBox) -> int | None:
    """The object that a box was drawn around, or on."""
    x, y, width, height = np.divide(box, scene.shrink)
    fits = []
    for outline in scene.outlines:
        left, top, right, bottom = (np.array([x, y, x + width + 1, y + height + 1], int) - outline.edges[:2] * 2).clip(
            0
        )
        inside = int(outline.mask[top:bottom, left:right].sum())
        fits.append(inside / (outline.area + width * height))
    return int(np.argmax(fits)) if any(fits) else None


def are_unmarked_good(examples: Sequence[Example], good: str | None) -> bool:
    """Where good objects are boxed too, one without a box has only been passed over."""
    return not any(label == good or name_key(label) in GOOD_NAMES for each in examples for label, _ in each.marks)
