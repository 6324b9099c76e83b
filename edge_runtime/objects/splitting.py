"""Cutting objects that touch apart, at the necks between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from edge_runtime.objects.surface import Mask, Plane

CONVEX = 0.92
"""An outline has no notch if it fills this share of its convex hull."""
NECKS = np.array([0.3, 0.5, 0.65, 0.75, 0.85])
"""Objects touch where the outline narrows to these shares of its greatest width."""
FAINT = np.array([0.3, 0.45, 0.6])
"""Or where the contrast falls to these shares of the usual."""


def is_convex(contour: Any) -> bool:
    """Whether it has no notch."""
    return cv2.contourArea(contour) >= CONVEX * cv2.contourArea(cv2.convexHull(contour))


@dataclass(frozen=True)
class Splitter:
    """Splits the patches of one picture into pieces that have the area `least`, or more.

    `hidden` has, for each pixel, the area that may lie unseen beyond it. With a `contrast`, objects are first sought
    to part where that is faint: a shadow can fill the neck between a tip and its neighbour.
    """

    least: float
    hidden: Plane
    contrast: Plane | None

    def split(self, mask: Mask, x: int, y: int, contour: Any) -> Iterator[tuple[Mask, int, int, Any]]:
        """Each object of a patch, as the patch is given: its tight mask, its left and top, and its contour."""
        place = np.s_[y : y + len(mask), x : x + mask.shape[1]]
        hidden = self.hidden[place]
        if cv2.countNonZero(mask) + max(hidden[0, 0], hidden[-1, -1]) >= 2 * self.least and not is_convex(contour):
            for relief, level in self._levels(mask, place):
                if pieces := self._pieces(mask, relief, level, hidden):
                    for piece in pieces:
                        left, top, width, height = cv2.boundingRect(piece)
                        around = cv2.findContours(piece, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(x, y))[0]
                        own = piece[top : top + height, left : left + width]
                        yield from self.split(own, x + left, y + top, max(around, key=len))
                    return
        yield mask, x, y, contour

    def _levels(self, mask: Mask, place: tuple[slice, slice]) -> Iterator[tuple[Plane, float]]:
        if self.contrast is not None:
            contrast = np.sqrt(self.contrast[place]) * mask
            yield from ((contrast, level) for level in FAINT * np.median(contrast[mask > 0]))
        depth = cv2.distanceTransform(cv2.copyMakeBorder(mask, 1, 1, 1, 1, 0), cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]
        yield from ((depth, level) for level in NECKS * depth.max())

    def _pieces(self, mask: Mask, relief: Plane, level: float, hidden: Plane) -> list[Mask]:
        """The cores that rise above `level`, each with the pixels nearest to it. One too small joins the others."""
        count, cores = cv2.connectedComponents((relief > level).view(np.uint8))
        if count < 3:
            return []
        kept = np.bincount(cores[relief > level / NECKS[-1]], minlength=count) > 0
        while kept.sum() > 1:
            between: Mask = (~kept).view(np.uint8).take(cores)
            nearest = cv2.distanceTransformWithLabels(between, cv2.DIST_L2, 3)[1] * mask
            pieces = [(nearest == number).view(np.uint8) for number in range(1, kept.sum() + 1)]
            areas = [cv2.countNonZero(piece) + cv2.minMaxLoc(hidden, piece)[1] for piece in pieces]
            if min(areas) >= self.least:  # but what the edge has only begun to show may yet be one object
                return pieces if max(map(cv2.countNonZero, pieces)) >= self.least else []
            kept[cores[(pieces[int(np.argmin(areas))] > 0) & kept[cores]][0]] = False
        return []
