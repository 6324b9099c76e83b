"""A frame in, its objects' outlines out. No other frame is needed, so frames can be searched in parallel."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.objects.outlines import Outline, Outliner
from edge_runtime.objects.spec import EmptyBelt, Sizes
from edge_runtime.objects.surface import Mask, Plane, Surface, measure

LENGTH, SLIMNESS, TONES = 0, 1, 2
"""Places among an object's traits."""


@dataclass(frozen=True)
class Scene:
    """A frame, and what lies on its belt."""

    pixels: Pixels
    small: Pixels
    """The frame, `shrink` times smaller. Outlines are in its pixels."""
    shrink: int
    belt_colour: tuple[int, ...]
    outlines: list[Outline]
    traits: NDArray[np.float64]
    """For each outline, logarithms: its length, its length over its width, and the means of `surface.measure`."""

    def box(self, index: int) -> Box:
        """Around an outline, in the frame's pixels."""
        left, top, right, bottom = (edge * self.shrink for edge in self.outlines[index].edges)
        return left, top, right - left, bottom - top

    def length(self, index: int) -> int:
        """The longer side of the smallest rectangle around an outline, in the frame's pixels."""
        return round(math.exp(self.traits[index, LENGTH]))


class Finder:
    """Finds objects on one belt. Threads may share it."""

    def __init__(self, belt: EmptyBelt, sizes: Sizes, *, shaped: bool = False) -> None:
        self._belt = belt
        self._outliner_for = partial(Outliner, sizes=sizes, shrink=belt.shrink, shaped=shaped)
        self._surface = Surface(belt)
        self._outliner = self._outliner_for((belt.still[..., 3] > 0).view(np.uint8))

    def find(self, pixels: Pixels) -> Scene:
        """In a frame or, at any other size, in a photo of a piece of belt. Raises InferenceError if no belt shows."""
        shrink, is_frame = self._belt.shrink, pixels.shape[1::-1] == self._belt.frame_size
        small, planes = measure(pixels, shrink)
        outliner = self._outliner if is_frame else self._outliner_for(np.ones(small.shape[:2], np.uint8))
        departure = self._surface.compare(planes, outliner.area, is_frame=is_frame)
        outlines = outliner.find(departure)
        traits = traits_of([(each.edges, each.mask, each.contour) for each in outlines], planes, shrink)
        colour = tuple(map(round, cv2.mean(small, departure.belt)[: pixels.shape[2]]))
        return Scene(pixels, small, shrink, colour, outlines, traits)


def traits_of(shapes: Sequence[tuple[Box, Mask, Any]], planes: list[Plane], shrink: int) -> NDArray[np.float64]:
    """A scene's `traits`, for objects that are given by their edges, mask and contour."""
    stack, rows = cv2.merge(planes) if shapes else planes[0], []
    for (left, top, right, bottom), mask, contour in shapes:
        width, length = sorted(cv2.minAreaRect(contour)[1])
        tones = cv2.mean(stack[top:bottom, left:right], mask)[: len(planes)]
        rows.append((math.log((length + 1) * shrink), math.log((length + 1) / (width + 1)), *tones))
    return np.reshape(rows, (-1, TONES + len(planes)))
