"""From the pixels that are not belt to one outline for each object."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from edge_runtime.objects.spec import Sizes
from edge_runtime.objects.splitting import Splitter, is_convex
from edge_runtime.objects.surface import Departure, Mask

ENCLOSED = 0.65
"""A smooth patch is the inside of an object if this share of its rim is one. Otherwise it is a shadow or dust."""
EDGE = 2
"""What comes this near to the picture's edge may go on beyond it."""
RAIL = 4
"""What lies wholly this near to a rail is the rail, or the belt's own edge, which wanders."""
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, eq=False)
class Outline:
    """An object as one frame shows it, in shrunk pixels. `mask` has its top left corner at `x` and `y`."""

    x: int
    y: int
    mask: Mask
    contour: Any
    area: int
    centre: tuple[float, float]
    cut: tuple[bool, bool, bool, bool]
    """Whether it runs out of the picture at the left, the top, the right and the bottom."""
    at_rail: bool
    """Whether it touches something beside the belt, which may hide a part of it."""
    clump: bool
    """Whether it is several objects that could not be told apart."""

    @property
    def edges(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        return self.x, self.y, self.x + self.mask.shape[1], self.y + len(self.mask)

    @property
    def whole(self) -> bool:
        """Whether it can be judged."""
        return not (self.clump or any(self.cut))


def find_outlines(departure: Departure, area: Mask, sizes: Sizes, shrink: int, *, shaped: bool) -> list[Outline]:
    """The objects on the belt's `area`, from the top down."""
    least, piece, most = (size / shrink**2 for size in (sizes.least, sizes.piece, sizes.most))
    if cv2.countNonZero(departure.sure) < least / 2:
        return []
    rows, columns = area.shape
    rails = cv2.dilate(1 - area, np.ones((2 * RAIL + 1,) * 2, np.uint8))
    hidden = np.full(area.shape, max(0, piece - least), np.float32)
    hidden[EDGE:-EDGE, EDGE:-EDGE] = 0
    splitter = Splitter(piece, hidden, departure.contrast if shaped else None)
    _, patches, stats, _ = cv2.connectedComponentsWithStats(_solid(departure, least, piece), connectivity=4)
    outlines = []
    for number, (left, top, width, height, size) in enumerate(stats.tolist()):
        if number == 0 or size < least:
            continue
        patch = (patches[top : top + height, left : left + width] == number).view(np.uint8)
        for mask, x, y, contour in splitter.split(patch, left, top):
            (h, w), moments = mask.shape, cv2.moments(mask, True)
            size = int(moments["m00"])
            at_rail = cv2.countNonZero(rails[y : y + h, x : x + w] & mask)
            if at_rail and size - at_rail < least:
                continue
            outlines.append(
                Outline(
                    x,
                    y,
                    mask,
                    contour,
                    size,
                    centre=(x + moments["m10"] / size + 0.5, y + moments["m01"] / size + 0.5),
                    cut=(x < EDGE, y < EDGE, x + w > columns - EDGE, y + h > rows - EDGE),
                    at_rail=at_rail > 0,
                    clump=size > most and not is_convex(contour),
                )
            )
    return outlines


def _solid(departure: Departure, least: float, piece: float) -> Mask:
    """What is surely no belt, with the smooth insides and the small holes of objects, and without crumbs."""
    sure = departure.sure
    count, patches = cv2.connectedComponents(departure.unlike - sure, connectivity=4)
    held, free = (
        np.bincount(patches[cv2.dilate(each, _CROSS) > 0], minlength=count) for each in (sure, 1 - departure.unlike)
    )
    inside = held >= ENCLOSED * (held + free)
    inside[0] = False
    solid = cv2.morphologyEx(sure | inside.view(np.uint8).take(patches), cv2.MORPH_CLOSE, _CROSS)
    contours, family = cv2.findContours(solid, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for contour, (*_, parent) in zip(contours, family[0] if contours else [], strict=True):
        if parent >= 0 and cv2.contourArea(contour) < max(least, piece / 2):
            cv2.fillPoly(solid, [contour], [1])
    return solid
