"""Telling the belt's surface from what lies on it, pixel by pixel.

Each frame is its own reference: the belt's level is found in it anew, and then followed across the picture. And only
what has a sharp edge, or differs grossly, is taken for an object. So exposure, dust and soft shadows may change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import cv2
import numpy as np

from edge_runtime.errors import InferenceError
from edge_runtime.frames.prepare import Pixels
from edge_runtime.objects.spec import EmptyBelt

Plane: TypeAlias = Any
"""(rows, columns) of float32. OpenCV's own annotations lose the type at every call."""
Mask: TypeAlias = Any
"""(rows, columns) of uint8: 1 where it holds, and 0 elsewhere."""

BRIGHTNESS, GRAIN = 0, 1
LOG = np.log(np.arange(256, dtype=np.float32) + 8)
"""The offset keeps the noise of black pixels from counting as contrast. All levels below are such logarithms."""
LEAST_DEVIATIONS = np.array([0.02, 0.08, 0.025, 0.025])
DRIFT = np.array([0.6, 0.9, 0.12, 0.12], np.float32)
"""How far each level of the belt usually strays from that in training. Motion blur takes much of the grain."""
LOOSE = np.array([0.3, 0.4, 0.1, 0.1])
"""What is within this of the belt's levels may be belt in other light."""
DEEPEST_SHADOW, BRIGHTEST_GLARE, STRONGEST_TINT = 1.2, 0.7, 0.35
LEAST_EDGE = 0.08
"""An edge is sharp from this step in brightness from one shrunk pixel to the next."""
EDGE_PIXELS = 3
"""Fewer sharp pixels in one place are noise."""
BIN, BINS, PEAK_BINS = 0.02, 256, 9
LEAST_BELT = 0.003
BLOCK = 8
"""The belt's level is followed in blocks of this many shrunk pixels."""
LEAST_SLOPE_BLOCKS = 40
SAMPLES = 1000
_PEAK = np.hanning(2 * PEAK_BINS)
_NEAR = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Departure:
    """Where a shrunk frame is not like the empty belt."""

    unlike: Mask
    sure: Mask
    """The part of that which no shadow or dust explains."""
    contrast: Plane
    """The sum of squares of brightness and hues. It is 1 where they alone begin to be unlike the belt."""
    belt: Mask
    """Where it is plainly belt."""
    changes: list[Plane]
    """Each plane less the belt's level around it."""


def measure(pixels: Pixels, shrink: int) -> tuple[Pixels, list[Plane]]:
    """The shrunk frame, and its brightness, its grain and, in colour, its blue and its red against green."""
    fine = pixels[: len(pixels) // shrink * shrink, : pixels.shape[1] // shrink * shrink]
    for _ in range(shrink.bit_length() - 2):
        fine = _halved(fine)
    small = _halved(fine)
    grain = cv2.blur(_halved(cv2.convertScaleAbs(cv2.Laplacian(_grey(fine), cv2.CV_16S), alpha=4)), (3, 3))
    brightness, *hues = _tones(small)
    return small, [brightness, cv2.LUT(grain, LOG), *hues]


def steepness(brightness: Plane) -> Plane:
    """The step from each pixel to the next, where it is greatest."""
    return cv2.magnitude(*(cv2.Sobel(brightness, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (0, 1)))


def middles(rows: Plane) -> Plane:
    """The upper median of each row. On a few hundred values, numpy's own takes several times as long."""
    return np.sort(rows, axis=1)[:, rows.shape[1] // 2]


class Surface:
    """Compares frames with one empty belt. Threads may share it."""

    def __init__(self, belt: EmptyBelt) -> None:
        self._belt = belt
        self._count = len(belt.levels)
        brightness, *hues = _tones(np.ascontiguousarray(belt.still[..., : self._count - 1]))
        self._still = [brightness, LOG[belt.still[..., 3]], *hues]

    def compare(self, planes: Sequence[Plane], area: Mask, *, is_frame: bool) -> Departure:
        """The planes of `measure`, within `area`. Unless `is_frame`, they are of a photo of some piece of the belt.

        Raises InferenceError if no belt shows.
        """
        belt, usual = self._belt, np.array(self._belt.deviations)
        changes = [plane - level for plane, level in zip(planes, self._still if is_frame else belt.levels, strict=True)]
        changes[2:] = [cv2.blur(hue, (3, 3)) for hue in changes[2:]]
        offsets, reaches = _belt_offsets(_sample(changes, area)), np.maximum(4 * usual, LOOSE[: self._count])
        likely = area.copy()
        for change, offset, reach in zip(changes, offsets, reaches, strict=True):
            change -= offset
            if change is changes[BRIGHTNESS]:
                _take_out_slope(change, area & cv2.inRange(change, -reach, reach))
            likely &= cv2.inRange(change, -reach, reach)
        # Blur takes the grain unevenly, and what keeps its own is no object.
        blur = max(0, min(0, offsets[BRIGHTNESS]) - offsets[GRAIN])
        return self._departure(changes, cv2.erode(likely, _NEAR[:3, :3]), area, blur)

    def _departure(self, changes: list[Plane], likely: Mask, area: Mask, blur: float) -> Departure:
        usual, limit = np.array(self._belt.deviations), self._belt.limit
        _follow_levels(changes, likely)
        brightness, grain, *hues = changes
        steps = steepness(brightness)
        *deviations, usual_step = middles(np.abs(_sample([*changes, steps], likely)))
        deviations = np.clip(1.4826 * np.array(deviations), usual, 2.5 * usual).tolist()
        contrast = np.square(brightness / deviations[BRIGHTNESS])
        gross = (brightness < -DEEPEST_SHADOW) | (brightness > BRIGHTEST_GLARE)
        for hue, deviation in zip(hues, deviations[2:], strict=True):
            contrast += np.square(hue / deviation)
            gross |= np.abs(hue) > STRONGEST_TINT
        coarser = np.maximum(grain - float(blur), 0) / deviations[GRAIN]
        sharp = (steps > max(LEAST_EDGE, limit * usual_step)) | (coarser > limit)
        unlike = (contrast + np.square(coarser) > limit**2).view(np.uint8) & area
        near_edge = cv2.boxFilter(sharp.view(np.uint8), -1, _NEAR.shape, normalize=False) >= EDGE_PIXELS
        return Departure(unlike, unlike & (near_edge | gross), contrast / limit**2, likely, changes)


def _halved(picture: Pixels) -> Any:
    return cv2.resize(picture, (picture.shape[1] // 2, len(picture) // 2), interpolation=cv2.INTER_AREA)


def _grey(picture: Pixels) -> Any:
    return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) if picture.shape[2:] == (3,) else picture


def _tones(picture: Pixels) -> list[Plane]:
    planes: list[Plane] = [cv2.LUT(_grey(picture), LOG)]
    if picture.shape[2:] == (3,):
        blue, green, red = (cv2.LUT(plane, LOG) for plane in cv2.split(picture))
        planes += [cv2.subtract(blue, green), cv2.subtract(red, green)]
    return planes


def _sample(planes: Sequence[Plane], where: Mask) -> Plane:
    """Some pixels of each plane, as (planes, pixels)."""
    step = max(1, round((where.size / SAMPLES) ** 0.5))
    chosen = where[::step, ::step] > 0
    if not chosen.any():
        raise _no_belt()
    return np.array([plane[::step, ::step][chosen] for plane in planes])


def _belt_offsets(samples: Plane) -> Plane:
    """By how much the belt in this frame differs from training's: the commonest brightness that could be belt."""
    weights = np.exp(-0.5 * np.square(samples / DRIFT[: len(samples), None]).sum(axis=0))
    bins = (samples[BRIGHTNESS] / BIN + BINS / 2).astype(int).clip(0, BINS - 1)
    peak = np.convolve(np.bincount(bins, weights, BINS), _PEAK, "same").argmax()
    near = np.abs(bins - peak) <= PEAK_BINS / 2
    if weights[near].sum() < LEAST_BELT * len(weights):
        raise _no_belt()
    return middles(samples[:, near & (weights > 0.2 * weights[near].max())])


def _no_belt() -> InferenceError:
    return InferenceError("No belt is to be seen. Either it is covered, or the light or camera is not as in training.")


def _take_out_slope(brightness: Plane, likely: Mask) -> None:
    """Subtract the light's even fall across the picture, which may take the belt beyond LOOSE."""
    rows, columns = (BLOCK * each for each in np.nonzero(cv2.erode(likely, _NEAR)[::BLOCK, ::BLOCK]))
    if len(rows) >= LEAST_SLOPE_BLOCKS:
        places: Plane = np.column_stack([rows, columns, np.ones(len(rows))])
        fit = cv2.solve(places.T @ places, places.T @ brightness[rows, columns, None], flags=cv2.DECOMP_SVD)[1]
        down, across, level = fit.ravel().tolist()
        brightness -= np.arange(len(likely), dtype=np.float32)[:, None] * down + level
        brightness -= np.arange(likely.shape[1], dtype=np.float32) * across


def _follow_levels(changes: Sequence[Plane], likely: Mask) -> None:
    """Subtract the belt's levels around each pixel, and then its streaks and seams. `likely` marks belt."""
    weights = likely.astype(np.float32)
    rows, columns = likely.shape
    blocks = max(1, columns // BLOCK), max(1, rows // BLOCK)

    def nearby(plane: Plane) -> Plane:
        return cv2.GaussianBlur(cv2.resize(plane, blocks, interpolation=cv2.INTER_AREA), (0, 0), 1.2)

    support = nearby(weights) + 0.02
    for change in changes:
        change -= cv2.resize(nearby(change * weights) / support, (columns, rows))
    brightness = changes[BRIGHTNESS]
    for axis in 0, 1:
        counts = cv2.reduce(weights, axis, cv2.REDUCE_SUM) + BLOCK
        brightness -= cv2.reduce(brightness * weights, axis, cv2.REDUCE_SUM) / counts
