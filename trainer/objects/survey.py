"""Learning from labelled photos how large the objects are, and whether they have a shape of their own."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import BeltsightError
from edge_runtime.objects.finder import LENGTH, Finder
from edge_runtime.objects.outlines import Outline
from edge_runtime.objects.pictures import RIM, side_for
from edge_runtime.objects.spec import EmptyBelt, ObjectSpec, Shrink, Sizes
from trainer.data.example import Example
from trainer.data.videos import evenly_spaced_frames
from trainer.features.table import at_most
from trainer.objects.empty_belt import SPECK, EmptyFrames
from trainer.objects.views import View, are_unmarked_good, in_photo
from trainer.progress import in_parallel, silent

MAX_PHOTOS, VIDEO_FRAMES = 60, 30
"""Of each class, and of each video."""
SHRINKS: tuple[Shrink, ...] = (2, 4, 8, 16)
SHRUNK_PIXELS, LEAST_THICKNESS = 50_000, 7
"""Frames are shrunk to this many pixels, but no further than leaves the thinner objects this many across."""
DIRT, CRUMB, PIECE, CLUMP = 0.04, 0.2, 0.6, 1.3
"""Against the smaller objects' area: what is no object, what is not learnt from, and the least that is split off. Then
a clump against the largest."""
SAME_SHAPE, OWN_SHAPE = 0.015, 0.25
"""Objects have a shape if their outlines differ by this share of their radius at most, plus this share of how much
they differ from a circle."""
DIRECTIONS = 72
LEAST_SIDE = 48
TRAIT_ROOM = np.array([0.4, 0.5, 0.8, 0.8, 0.2, 0.2])
"""How far beyond all that was taught each of an object's traits must be, at least, for it to be foreign."""


def survey(empty: EmptyFrames, examples: Sequence[Example], good: str | None, product: str, data: Path) -> ObjectSpec:
    """All of a model's knowledge of its objects but for the usual traits, which `with_usual_traits` adds."""
    chosen: dict[tuple[str, ...], list[Example]] = defaultdict(list)
    for example in examples:
        chosen[example.labels].append(example)
    sample = [each[index] for each in chosen.values() for index in at_most(np.arange(len(each)), MAX_PHOTOS)]
    frames = [(each, stored) for each in sample for stored in evenly_spaced_frames(each.path, VIDEO_FRAMES)]
    unmarked = are_unmarked_good(examples, good)

    def views_by_class(belt: EmptyBelt, sizes: Sizes) -> dict[tuple[str, ...], list[View]]:
        finder, found = Finder(belt, sizes), defaultdict(list)
        for views in in_parallel(
            lambda each: in_photo(*each, finder, belt.frame, good, unmarked)[1], frames, silent, ""
        ):
            for view in views:
                found[view.labels].append(view)
        if not found:
            raise BeltsightError(
                f"{data}: no whole object was found in its photos. They must show the belt of {empty.path}, with "
                "some of it all around each object."
            )
        return {labels: without_crumbs(views) for labels, views in found.items()}

    belt = empty.learn(4)
    speck = SPECK * belt.shrink**2
    unsplit = views_by_class(belt, Sizes(least=speck, piece=math.inf, most=math.inf))
    smaller = _of_the_smaller(unsplit, good, lambda view: view.area)
    shrink = _shrink(
        belt.frame_size, _of_the_smaller(unsplit, good, lambda view: view.area / math.exp(view.traits[LENGTH]))
    )
    sizes = Sizes(least=max(SPECK * shrink**2, DIRT * smaller), piece=PIECE * smaller, most=math.inf)
    belt = empty.without_phantoms(belt if shrink == belt.shrink else empty.learn(shrink), sizes)
    classes = views_by_class(belt, sizes)

    usual = classes.get((good,) if good else ()) or [view for views in classes.values() for view in views]
    largest = max(float(np.quantile([view.area for view in views], 0.98)) for views in classes.values())
    alike = [usual] if good else list(classes.values())
    shaped = product == "part" or (product == "auto" and all(map(_have_a_shape, alike)))
    if shaped:
        side = side_for(1.1 * np.quantile([math.exp(view.traits[LENGTH]) for view in usual], 0.9) + 2 * RIM * shrink)
    else:
        side = side_for(np.quantile([max(view.box[2:]) for view in usual], 0.25))
    sizes = sizes.model_copy(update={"most": CLUMP * largest})
    return ObjectSpec(belt=belt, sizes=sizes, shaped=shaped, side=max(side, LEAST_SIDE), usual=[])


def without_crumbs(views: Sequence[View]) -> list[View]:
    """Of one class, those that are not far smaller than the object in which half of the class's area lies."""
    areas = np.sort([view.area for view in views])
    typical = areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)]
    return [view for view in views if view.area >= CRUMB * typical or view.is_marked]


def with_usual_traits(spec: ObjectSpec, each: Sequence[NDArray[np.float64]]) -> ObjectSpec:
    """With bounds that hold `each` object's traits too, with room around them. Being small makes nothing foreign."""
    traits = np.array(each)
    room = np.maximum(TRAIT_ROOM[: traits.shape[1]], np.ptp(traits, axis=0) / 2)
    bounds = np.column_stack([traits.min(axis=0) - room, traits.max(axis=0) + room])
    bounds[LENGTH, 0] = 0
    if spec.usual:
        earlier = np.array(spec.usual)
        bounds = np.column_stack([np.minimum(bounds, earlier)[:, 0], np.maximum(bounds, earlier)[:, 1]])
    return spec.model_copy(update={"usual": list(map(tuple, bounds.tolist()))})


def _shrink(frame_size: tuple[int, int], thickness: float) -> Shrink:
    for shrink in SHRINKS:
        if math.prod(frame_size) / shrink**2 <= SHRUNK_PIXELS or thickness / shrink < 2 * LEAST_THICKNESS:
            break
    return shrink


def _of_the_smaller(
    classes: dict[tuple[str, ...], list[View]], good: str | None, size: Callable[[View], float]
) -> float:
    """A size of the smaller good objects, since a defective one may be a fragment; or else of the smallest class."""
    counted = [classes[good,]] if good and (good,) in classes else classes.values()
    return min(float(np.quantile(list(map(size, views)), 0.1)) for views in counted)


def _have_a_shape(views: Sequence[View]) -> bool:
    """Whether two objects' outlines usually match, once one is turned onto the other."""
    reaches = np.array([_reaches(views[index].outline) for index in at_most(np.arange(len(views)), MAX_PHOTOS)])
    if len(reaches) < 2:
        return True
    turned = np.array([np.roll(reaches, turn, axis=1) for turn in range(DIRECTIONS)])
    pairs = np.array([np.abs(turned - one).mean(axis=2).min(axis=0) / one.mean() for one in reaches])
    # The nearest quarter, so that a product may have a few variants.
    mismatch = np.median(np.quantile(np.sort(pairs, axis=1)[:, 1:], 0.25, axis=1))
    unroundness = np.abs(reaches / reaches.mean(axis=1, keepdims=True) - 1).mean()
    return bool(mismatch < SAME_SHAPE + OWN_SHAPE * unroundness)


def _reaches(outline: Outline) -> NDArray[np.floating]:
    """How far an outline reaches from its centre, in each of DIRECTIONS."""
    angles = np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False)
    points = cv2.convexHull(outline.contour)[:, 0] + 0.5 - outline.centre
    return np.asarray((points @ [np.cos(angles), np.sin(angles)]).max(axis=0))
