"""A frame in, its objects' outlines out. No other frame is needed, so frames can be searched in parallel."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.objects.outlines import Outline, find_outlines
from edge_runtime.objects.spec import EmptyBelt, Sizes
from edge_runtime.objects.surface import Surface, measure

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
        self._belt, self._sizes, self._shaped = belt, sizes, shaped
        self._surface = Surface(belt)
        self._area = (belt.still[..., 3] > 0).view(np.uint8)

    def find(self, pixels: Pixels) -> Scene:
        """In a frame or, at any other size, in a photo of a piece of belt. Raises InferenceError if no belt shows."""
        shrink, is_frame = self._belt.shrink, pixels.shape[1::-1] == self._belt.frame_size
        small, planes = measure(pixels, shrink)
        area = self._area if is_frame else np.ones(small.shape[:2], np.uint8)
        departure = self._surface.compare(planes, area, is_frame=is_frame)
        outlines = find_outlines(departure, area, self._sizes, shrink, shaped=self._shaped)
        traits = np.empty((len(outlines), TONES + len(planes)))
        stack = cv2.merge(planes) if outlines else small
        for row, outline in zip(traits, outlines, strict=True):
            left, top, right, bottom = outline.edges
            width, length = sorted(side + 1 for side in cv2.minAreaRect(outline.contour)[1])
            row[:TONES] = math.log(length * shrink), math.log(length / width)
            row[TONES:] = cv2.mean(stack[top:bottom, left:right], outline.mask)[: len(planes)]
        colour = tuple(map(round, cv2.mean(small, departure.belt)[: pixels.shape[2]]))
        return Scene(pixels, small, shrink, colour, outlines, traits)
