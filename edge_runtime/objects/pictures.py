"""An object's own picture, without the belt's marks or its neighbours. Training and the line both cut it out here."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.objects.finder import Scene, traits_of
from edge_runtime.objects.spec import EmptyBelt, ObjectSpec
from edge_runtime.objects.surface import Mask, measure

STEP = 16
"""A picture's side is a multiple of this, which is a whole number of cells."""
RIM = 2
"""An object with a shape keeps this many shrunk pixels of real belt around it, fading out, so its edge is whole."""
_NEXT = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class CutOut:
    """One object in the middle of a square of the belt's plain colour. `box` is that square in the frame."""

    pixels: Pixels
    box: Box


def is_cut_out(pixels: Pixels) -> bool:
    """Whether a picture was cut out before, as those of a station's events are."""
    side, plain = len(pixels), (pixels == pixels[0, 0]).all(axis=2)
    is_framed = plain[[0, -1]].all() and plain[:, [0, -1]].all() and not plain.all()
    return bool(is_framed and pixels.shape[1] == side and side % STEP == 0)


def traits_of_cut_out(pixels: Pixels, belt: EmptyBelt) -> NDArray[np.float64]:
    """Nearly those that its object had in its scene."""
    _, planes = measure(
        belt.frame.model_copy(update={"min_side": 1, "needs_colour": False}).prepare(pixels), belt.shrink
    )
    own = (pixels != pixels[0, 0]).any(axis=2).astype(np.uint8) * 255
    mask = (cv2.resize(own, planes[0].shape[::-1], interpolation=cv2.INTER_AREA) > 0).view(np.uint8)
    return traits_of([((0, 0, len(mask), len(mask)), mask, cv2.findNonZero(mask))], planes, belt.shrink)[0]


def side_for(extent: float) -> int:
    """The side of a picture that holds so many pixels, and a plain frame around them."""
    return math.ceil((extent + 2) / STEP) * STEP


def cut_out(scene: Scene, index: int, spec: ObjectSpec) -> CutOut:
    """One of a scene's objects, in the smallest square that holds it and is not under the model's `side`."""
    shrink, pad = scene.shrink, RIM * spec.shaped
    mask: Mask = np.pad(scene.outlines[index].mask, pad).astype(np.float32)
    if spec.shaped:
        # A neighbour's tip may reach a little beyond its own outline, and would show as a speck.
        clear = cv2.blur(cv2.erode(_free_of_neighbours(scene, index), _NEXT).astype(np.float32), (3, 3))
        mask = cv2.blur(cv2.dilate(mask, _NEXT), (3, 3)) * np.maximum(clear**2, cv2.erode(mask, _NEXT))
    cover = cv2.resize(mask, None, fx=shrink, fy=shrink)
    x, y = (start - pad * shrink for start in scene.box(index)[:2])
    side = max(spec.side, side_for(max(cover.shape)))
    left, top = x + (cover.shape[1] - side) // 2, y + (len(cover) - side) // 2

    rows, columns = (
        slice(max(0, start), min(size, start + length))
        for start, length, size in zip((y, x), cover.shape, scene.pixels.shape, strict=False)
    )
    cover = cover[rows.start - y : rows.stop - y, columns.start - x : columns.stop - x]
    cover = np.ascontiguousarray(cover if spec.shaped else cover > 0.5, np.float32)
    picture = np.empty((side, side, scene.pixels.shape[2]), np.uint8)
    picture[0] = scene.belt_colour
    picture[1:] = picture[0]
    patch = picture[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
    patch[:] = cv2.blendLinear(scene.pixels[rows, columns], patch, cover, 1 - cover).reshape(patch.shape)
    return CutOut(picture, (left, top, side, side))


def _free_of_neighbours(scene: Scene, index: int) -> Mask:
    """Over an outline and its RIM, where no other object lies."""
    free = np.ones(np.add(scene.small.shape[:2], 2 * RIM), np.uint8)
    for other in (*scene.outlines[:index], *scene.outlines[index + 1 :]):
        left, top, right, bottom = (edge + RIM for edge in other.edges)
        free[top:bottom, left:right] &= 1 - other.mask
    left, top, right, bottom = scene.outlines[index].edges
    return free[top : bottom + 2 * RIM, left : right + 2 * RIM]
