"""From the pixels that are not belt to one outline for each object."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from edge_runtime.errors import InferenceError
from edge_runtime.objects.spec import Sizes
from edge_runtime.objects.splitting import Splitter, is_convex
from edge_runtime.objects.surface import Departure, Mask, Plane

ENCLOSED = 0.65
"""A smooth patch is the inside of an object if this share of its rim is one. Otherwise it is a shadow or dust."""
MAX_OBJECTS = 500
EDGE = 2
"""What comes this near to the picture's edge may go on beyond it."""
RAIL = 4
"""What lies wholly this near to a rail is the rail, or the belt's own edge, which wanders."""
GLOW = 0.35
"""Near the rim, a pixel with less than this share of a neighbour's contrast is that neighbour's blur or shadow."""
FAINT = 9
"""A patch with less contrast than this may be only the visible part of an object that is as dark as the belt."""
_NEAR, _REACH = np.ones((5, 5), np.uint8), np.ones((7, 7), np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class Outline(NamedTuple):
    """An object as one frame shows it, in shrunk pixels."""

    edges: tuple[int, int, int, int]
    """Left, top, right and bottom, between which `mask` lies."""
    mask: Mask
    contour: Any
    """OpenCV's points around it, in the picture."""
    area: int
    centre: tuple[float, float]
    cut: tuple[bool, bool, bool, bool]
    """Whether it runs out of the picture, at each of its edges."""
    at_rail: bool
    """Whether it touches something beside the belt, which may hide a part of it."""
    clump: bool
    """Whether it is several objects that could not be told apart."""

    @property
    def whole(self) -> bool:
        """Whether it can be judged."""
        return not (self.clump or any(self.cut))


class Outliner:
    """Finds outlines on a belt that lies in `area`. Threads may share it."""

    def __init__(self, area: Mask, sizes: Sizes, shrink: int, *, shaped: bool) -> None:
        self.area = area
        self._shaped = shaped
        self._least, self._piece, self._most = (size / shrink**2 for size in (sizes.least, sizes.piece, sizes.most))
        self._rails = None if area.all() else cv2.dilate(1 - area, np.ones((2 * RAIL + 1,) * 2, np.uint8))
        self._hidden = np.full(area.shape, max(0, self._piece - self._least), np.float32)
        self._hidden[EDGE:-EDGE, EDGE:-EDGE] = 0

    def find(self, departure: Departure) -> list[Outline]:
        """The objects in one frame. Raises InferenceError if they are too many."""
        if cv2.countNonZero(departure.sure) < self._least / 2:
            return []
        solid = self._solid(departure)
        contours = [each for each in _contours(solid, holes=False) if cv2.contourArea(each) >= self._least / 4]
        _check_count(len(contours))
        if not self._shaped and (hulls := self._faint_objects(contours, departure.contrast, solid)):
            for hull in hulls:
                cv2.fillConvexPoly(solid, hull, [1])
            contours = _contours(solid, holes=False)
        patches: Mask = cv2.connectedComponents(solid, ltype=cv2.CV_32S)[1]
        splitter = Splitter(self._piece, self._hidden, departure.contrast if self._shaped else None)
        outlines = []
        for contour in contours:
            x, y, width, height = cv2.boundingRect(contour)
            mask = (patches[y : y + height, x : x + width] == patches[contour[0, 0, 1], contour[0, 0, 0]]).view("u1")
            if cv2.countNonZero(mask) - width - height >= self._least:  # an outline is about a pixel too large
                outlines += [each for part in splitter.split(mask, x, y, contour) if (each := self._outline(*part))]
        _check_count(len(outlines))
        return outlines

    def _faint_objects(self, contours: list[Any], contrast: Plane, solid: Mask) -> list[Any]:
        """The hulls of faint fragments that together are no larger than one lump."""
        groups: list[list[Any]] = []
        for contour in contours:
            if cv2.contourArea(contour) < self._piece < self._most < np.inf:
                x, y, width, height = cv2.boundingRect(contour)
                if cv2.mean(contrast[y : y + height, x : x + width], solid[y : y + height, x : x + width])[0] < FAINT:
                    group = next((each for each in groups if self._fits_one_object([*each, contour])), None)
                    if group is None:
                        groups.append(group := [])
                    group.append(contour)
        groups = [group for group in groups if len(group) > 1 and sum(map(cv2.contourArea, group)) > self._least]
        return [cv2.convexHull(np.concatenate(group)) for group in groups]

    def _fits_one_object(self, contours: list[Any]) -> bool:
        return bool(np.pi * cv2.minEnclosingCircle(np.concatenate(contours))[1] ** 2 < self._most)

    def _outline(self, mask: Mask, x: int, y: int, contour: Any) -> Outline | None:
        (rows, columns), right, bottom = self.area.shape, x + mask.shape[1], y + len(mask)
        moments = cv2.moments(mask)
        area = int(moments["m00"])
        at_rail = 0 if self._rails is None else cv2.countNonZero(self._rails[y:bottom, x:right] & mask)
        if at_rail and area - at_rail < self._least:
            return None
        centre = x + moments["m10"] / area + 0.5, y + moments["m01"] / area + 0.5
        cut = x < EDGE, y < EDGE, right > columns - EDGE, bottom > rows - EDGE
        is_clump = area > self._most and not is_convex(contour)
        return Outline((x, y, right, bottom), mask, contour, area, centre, cut, at_rail > 0, is_clump)

    def _solid(self, departure: Departure) -> Mask:
        """What is surely no belt, with the smooth insides and the small holes of objects, and without their glow."""
        solid, doubtful = departure.sure.copy(), departure.unlike - departure.sure
        if len(places := np.flatnonzero(doubtful.view(bool))):
            patches = cv2.connectedComponents(doubtful, connectivity=4)[1].ravel()[places]
            held, free = (
                np.bincount(patches, cv2.dilate(each, _CROSS).ravel()[places]) for each in (solid, 1 - departure.unlike)
            )
            solid.ravel()[places] = (held >= ENCLOSED * (held + free))[patches]
        solid = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, _CROSS, borderValue=[0])
        for hole in _contours(solid, holes=True):
            if cv2.contourArea(hole) < max(self._least, self._piece / 2):
                cv2.fillPoly(solid, [hole], [1])
        strongest = GLOW**2 * cv2.dilate(departure.contrast, _REACH)
        is_glow = (departure.contrast < strongest) & (strongest > 1)
        return cv2.morphologyEx(solid & (cv2.erode(solid, _NEAR) | ~is_glow), cv2.MORPH_CLOSE, _CROSS, borderValue=[0])


def _check_count(count: int) -> None:
    if count > MAX_OBJECTS:
        raise InferenceError(
            f"The frame shows over {MAX_OBJECTS} objects. Feed fewer, or check the belt and the light."
        )


def _contours(mask: Mask, *, holes: bool) -> list[Any]:
    """Around its patches, or around the holes in them."""
    contours, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parents = family[0, :, 3].tolist() if contours else []
    return [contour for contour, parent in zip(contours, parents, strict=True) if (parent >= 0) == holes]
