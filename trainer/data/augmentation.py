"""Augmented copies of a training image: relit, mirrored, or altered to pass for another piece."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.prepare import Box, Pixels

EXPOSURES = (0.85, 1.18)
"""The gains of an image's copies, which teach a model to ignore the lighting's drift."""
TINT = 0.02
"""How far each colour of a copy strays from its gain, as lamps and white balance do."""
MIRRORS = (0, 1)
"""The axes along which further copies are mirrored, to show defects and edges the other way round too."""
ZOOM, GRAIN, SHADING = 0.06, 0.15, 0.08
"""By what share another piece may differ in the size of its pattern, its fine contrast, and its corners' brightness."""


@dataclass(frozen=True)
class Copy:
    """An image or an augmented copy of it, with the mask (height, width) of its boxes."""

    pixels: Pixels
    boxed: NDArray[np.bool_]
    mirrored: bool = False


def augmented_copies(original: Copy, roi: Box | None, with_mirrors: bool, seed: int) -> Iterator[Copy]:
    """One relit copy and, `with_mirrors`, a further one for each of MIRRORS. Only the part in `roi` is mirrored."""
    rng = np.random.default_rng(seed)
    gains = itertools.cycle(rng.permutation(EXPOSURES).tolist())
    for gain, axis in zip(gains, [None, *MIRRORS] if with_mirrors else [None], strict=False):
        relit = _relit(original.pixels, gain, rng)
        yield Copy(_mirrored(relit, axis, roi), _mirrored(original.boxed, axis, roi), axis is not None)


def shifted(pixels: Pixels, trim: int, rng: np.random.Generator, zoom: float = 1) -> Pixels:
    """A part from a random place, whose sides are `trim` pixels shorter."""
    height, width = (side - trim for side in pixels.shape[:2])
    zoomed = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LANCZOS4)
    y, x = rng.integers(np.subtract(zoomed.shape[:2], (height, width)) + 1)
    return np.ascontiguousarray(zoomed[y : y + height, x : x + width], np.uint8).reshape(height, width, -1)


def another_piece(pixels: Pixels, trim: int, rng: np.random.Generator) -> Pixels:
    """A `shifted` copy that also differs by up to ZOOM, GRAIN and SHADING."""
    piece = shifted(pixels, trim, rng, 1 + rng.uniform(0, ZOOM)).astype(np.float32)
    smooth = cv2.GaussianBlur(piece, (0, 0), 2).reshape(piece.shape)
    light = cv2.resize(1 + rng.uniform(-SHADING, SHADING, (2, 2)), piece.shape[1::-1])[..., None]
    altered = (smooth + (piece - smooth) * (1 + rng.uniform(-GRAIN, GRAIN))) * light
    return np.asarray(altered.round().clip(0, 255), np.uint8)


def _relit(pixels: Pixels, gain: float, rng: np.random.Generator) -> Pixels:
    gains = gain * (1 + rng.uniform(-TINT, TINT, pixels.shape[2]))
    return cv2.transform(pixels, np.diag(gains)).reshape(pixels.shape)  # type: ignore[return-value]


def _mirrored(image: NDArray[Any], axis: int | None, roi: Box | None) -> NDArray[Any]:
    """With the inspected part mirrored along `axis`."""
    if axis is None:
        return image
    x, y, width, height = roi or (0, 0, image.shape[1], image.shape[0])
    copy = image.copy()
    copy[y : y + height, x : x + width] = np.flip(image[y : y + height, x : x + width], axis)
    return copy
