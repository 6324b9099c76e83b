"""From the pixels that are not belt to one outline for each object."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from edge_runtime.objects.spec import Sizes
from edge_runtime.objects.surface import Departure, Mask, Plane

ENCLOSED = 0.65
"""A smooth patch is the inside of an object if this share of its rim is one. Otherwise it is a shadow or dust."""
CONVEX = 0.92
"""An outline has no notch if it fills this share of its convex hull."""
NECK = 0.85
"""Objects touch where the outline narrows to this share of the thinner one."""
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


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


def find_outlines(departure: Departure, area: Mask, sizes: Sizes, shrink: int) -> list[Outline]:
    """The objects on the belt's `area`, from the top down."""
    least, piece, most = (size / shrink**2 for size in (sizes.least, sizes.piece, sizes.most))
    if cv2.countNonZero(departure.sure) < least / 2:
        return []
    rows, columns = area.shape
    rails = cv2.dilate(1 - area, _DISC)
    _, patches, stats, _ = cv2.connectedComponentsWithStats(_solid(departure, least, piece), connectivity=4)
    outlines = []
    for number, (left, top, width, height, size) in enumerate(stats.tolist()):
        if number == 0 or size < least:
            continue
        patch = (patches[top : top + height, left : left + width] == number).view(np.uint8)
        is_cut = min(left, top, columns - left - width, rows - top - height) <= 0
        for part in _split(patch, least if is_cut else piece) if size >= piece + least else [patch]:
            x, y, w, h = cv2.boundingRect(part)
            mask, x, y = part[y : y + h, x : x + w], left + x, top + y
            moments = cv2.moments(mask, True)
            size = int(moments["m00"])
            contour = _contour(mask)
            outlines.append(
                Outline(
                    x,
                    y,
                    mask,
                    contour,
                    size,
                    centre=(x + moments["m10"] / size + 0.5, y + moments["m01"] / size + 0.5),
                    cut=(x <= 1, y <= 1, x + w >= columns - 1, y + h >= rows - 1),
                    at_rail=cv2.countNonZero(rails[y : y + h, x : x + w] & mask) > 0,
                    clump=size > most and not _is_convex(contour),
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


def _contour(mask: Mask) -> Any:
    return max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)


def _is_convex(contour: Any) -> bool:
    return cv2.contourArea(contour) >= CONVEX * cv2.contourArea(cv2.convexHull(contour))


def _split(mask: Mask, least: float) -> Iterator[Mask]:
    """Cut at the narrowest necks that leave pieces of area `least`, and go on with each piece."""
    x, y, width, height = cv2.boundingRect(mask)
    patch = mask[y : y + height, x : x + width]
    if cv2.countNonZero(patch) >= 2 * least and not _is_convex(_contour(patch)):
        depth = cv2.distanceTransform(np.pad(patch, 1), cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]
        for level in np.linspace(1, NECK * depth.max(), 8):
            if len(pieces := _pieces(patch, depth, level, least)) > 1:
                for piece in pieces:
                    whole = np.zeros_like(mask)
                    whole[y : y + height, x : x + width] = piece
                    yield from _split(whole, least)
                return
    yield mask


def _pieces(mask: Mask, depth: Plane, level: float, least: float) -> list[Mask]:
    """The cores that lie deeper than `level`, each with the pixels nearest to it. One too small joins the others."""
    count, cores = cv2.connectedComponents((depth > level).view(np.uint8))
    kept: Any = np.flatnonzero(np.bincount(cores[depth > level / NECK], minlength=count)) if count > 2 else np.empty(0)
    while len(kept) > 1:
        distances = [cv2.distanceTransform((cores != each).view(np.uint8), cv2.DIST_L2, 3) for each in kept]
        nearest = np.argmin(distances, axis=0)
        areas = np.bincount(nearest[mask > 0], minlength=len(kept))
        if areas.min() >= least:
            return [mask & (nearest == index) for index in range(len(kept))]
        kept = np.delete(kept, areas.argmin())
    return [mask]
