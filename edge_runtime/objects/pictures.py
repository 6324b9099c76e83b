"""An object's own picture, without the belt's marks or its neighbours. Training and the line both cut it out here."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.objects.finder import Scene
from edge_runtime.objects.surface import Mask

STEP = 32
"""A picture's side is a multiple of this, which is a whole number of any model's cells."""
MARGIN = 8
RIM = 3
"""This many pixels inside an outline still show some belt."""


@dataclass(frozen=True)
class CutOut:
    """One object in the middle of a square of the belt's plain colour. `box` is that square in the frame."""

    pixels: Pixels
    box: Box

    @classmethod
    def recognised(cls, pixels: Pixels) -> "CutOut | None":
        """A picture that was cut out before, as those of a station's events are. None for any other photo."""
        side, plain = len(pixels), (pixels == pixels[0, 0]).all(axis=2)
        is_framed = plain[[0, -1]].all() and plain[:, [0, -1]].all() and not plain.all()
        return cls(pixels, (0, 0, side, side)) if is_framed and pixels.shape[1] == side and side % STEP == 0 else None

    def for_graph(self, *, shaped: bool, side: int) -> Pixels:
        """As it is for an object with a shape. Otherwise its texture, mirrored out to a square of `side` or more."""
        if shaped:
            return self.pixels
        own = self._own_pixels()
        inner = cv2.erode(own, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * RIM + 1,) * 2))
        own = inner if cv2.countNonZero(inner) else own
        x, y, width, height = cv2.boundingRect(own)
        side = max(side, round(max(width, height) / STEP) * STEP)
        # Outside the object, each pixel shows its mirror image in the nearest point of the outline.
        nearest = cv2.distanceTransformWithLabels(1 - own, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1] - 1
        points = cv2.findNonZero(own).reshape(-1, 2)
        across, down = (np.arange(side) + start + (length - side) // 2 for start, length in ((x, width), (y, height)))
        columns, rows = np.meshgrid(across, down)
        last = len(own) - 1
        for _ in range(2):  # the second turn brings back what the first has sent across a thin object
            pivots = points[nearest[rows.clip(0, last), columns.clip(0, last)]]
            columns, rows = 2 * pivots[..., 0] - columns, 2 * pivots[..., 1] - rows
        pivots = points[nearest[rows.clip(0, last), columns.clip(0, last)]]
        return self.pixels[pivots[..., 1], pivots[..., 0]]

    def _own_pixels(self) -> Mask:
        plain = cv2.inRange(self.pixels, *[self.pixels[0, 0].astype(float)] * 2)
        contours = cv2.findContours(255 - plain, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        own = cv2.fillPoly(np.zeros(plain.shape, np.uint8), contours, [1])
        return own if contours else own + 1


def side_for(length: float) -> int:
    """The side of a cut-out that holds an object of this extent."""
    return math.ceil((length + 2 * MARGIN) / STEP) * STEP


def cut_out(scene: Scene, index: int, *, shaped: bool, side: int) -> CutOut:
    """One of a scene's objects, in a square of `side` or more. One with a shape keeps a soft rim of real belt."""
    outline, shrink = scene.outlines[index], scene.shrink
    x, y, width, height = scene.box(index)
    side = max(side, side_for(max(width, height) + 4 * shrink * shaped))
    left, top = x + (width - side) // 2, y + (height - side) // 2
    pad = 2 * shaped
    mask: Mask = np.pad(outline.mask, pad).astype(np.float32)
    mask = cv2.blur(cv2.dilate(mask, np.ones((3, 3), np.uint8)), (3, 3)) if shaped else mask
    cover = cv2.resize(mask, None, fx=shrink, fy=shrink)

    x, y = x - pad * shrink, y - pad * shrink
    rows, columns = (
        slice(max(0, start), min(size, start + length))
        for start, length, size in zip((y, x), cover.shape, scene.pixels.shape, strict=False)
    )
    cover = cover[rows.start - y : rows.stop - y, columns.start - x : columns.stop - x]
    cover = np.ascontiguousarray(cover if shaped else cover > 0.5, np.float32)
    picture = np.empty((side, side, scene.pixels.shape[2]), np.uint8)
    picture[0] = scene.belt_colour
    picture[1:] = picture[0]
    patch = picture[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
    patch[:] = cv2.blendLinear(scene.pixels[rows, columns], patch, cover, 1 - cover).reshape(patch.shape)
    return CutOut(picture, (left, top, side, side))
