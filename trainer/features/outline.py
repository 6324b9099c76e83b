"""What a picture's layout says: where a part stands out from a plain background, and whether the picture repeats."""

import cv2
import numpy as np
from numpy.typing import NDArray

from trainer.features.pose import Picture

BORDER = 0.04
"""The share of each side that shows what the background is like."""
FAINT = 0.15
"""A pixel belongs to the part from this share of the part's greatest contrast on."""
BUSY = 0.45
"""A background that varies by this share of that contrast is not plain."""
LEAST_CONTRAST = 12
SHARP = 0.06
"""Somewhere a part's outline rises by this share of its contrast in a pixel, as a lamp's bright spot does not."""
SINGLE = 0.7
"""An outline is of one object if a patch has this share of it."""
CRUMB = 0.03
"""A patch this much smaller than the largest is dirt."""
SHIFTS = (0.12, 0.4)
"""The shares of a picture's side by which it is shifted, to see whether it repeats."""


def outline(appearance: Picture) -> NDArray[np.bool_] | None:
    """The pixels that differ from the border in colour or have an edge. None without a plain border and a sharp rim."""
    smooth = np.asarray(cv2.GaussianBlur(appearance, (0, 0), 1), np.float32)
    width = max(2, round(BORDER * min(smooth.shape[:2])))
    border = np.ones(smooth.shape[:2], bool)
    border[width:-width, width:-width] = False
    contrast = np.linalg.norm(smooth - np.median(smooth[border], axis=0), axis=2) / np.sqrt(smooth.shape[2] - 1)
    peak, noise = np.quantile(contrast, 0.995), np.quantile(contrast[border], 0.85)
    if peak < LEAST_CONTRAST or 2 * noise > BUSY * peak:
        return None
    patches, areas = _patches(contrast > max(FAINT * peak, 2 * noise))
    mask = np.isin(patches, 1 + np.flatnonzero(areas >= CRUMB * areas.max()))
    rim = cv2.morphologyEx(mask.view("u1"), cv2.MORPH_GRADIENT, np.ones((5, 5), "u1")) > 0
    slopes = np.hypot(*np.gradient(cv2.GaussianBlur(contrast, (0, 0), 1.5)))[rim]
    return mask if rim.any() and np.quantile(slopes, 0.9) > SHARP * peak else None


def is_single(mask: NDArray[np.bool_]) -> bool:
    """Whether an outline is that of one object."""
    _, areas = _patches(mask)
    return bool(areas.max() >= SINGLE * areas.sum())


def _patches(mask: NDArray[np.bool_]) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
    """The number of each pixel's patch, from 1 up, and the patches' areas."""
    patches = np.asarray(cv2.connectedComponents(mask.view("u1"))[1], np.int32)
    return patches, np.bincount(patches.ravel())[1:]


def is_enclosed(mask: NDArray[np.bool_]) -> bool:
    """Whether an outline has an end in every direction, as a strip, a seam or a selvedge has not."""
    return not ((mask[0].any() and mask[-1].any()) or (mask[:, 0].any() and mask[:, -1].any()))


def layout(appearance: Picture) -> Picture:
    """The colours at the scale of a part's components: without the grain, and without the light's slow fall."""
    colours, side = np.ascontiguousarray(appearance[..., :-1]), np.sqrt(np.prod(appearance.shape[:2]))
    fine, broad = (cv2.GaussianBlur(colours, (0, 0), share * side) for share in (0.012, 0.08))
    return np.asarray(fine - broad, np.float32).reshape(colours.shape)


def repetition(picture: Picture) -> float:
    """The greatest correlation of a picture with a shifted copy: near 1 for a pattern, a stripe or a gradient."""
    height, width = picture.shape[:2]
    size = 2 * height, 2 * width

    def correlated(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.floating]:
        spectrum = np.fft.rfft2(first, size, (0, 1)) * np.fft.rfft2(second, size, (0, 1)).conj()
        return np.fft.irfft2(spectrum.sum(axis=2), size)

    energy, everywhere = (picture**2).sum(axis=2, keepdims=True), np.ones((height, width, 1))
    overlap = correlated(energy, everywhere) * correlated(everywhere, energy)
    y, x = (2 * np.abs(np.fft.fftfreq(side)) for side in size)
    distance = np.maximum(y[:, None], x)
    shifted = (distance >= SHIFTS[0]) & (distance <= SHIFTS[1])
    return float((correlated(picture, picture)[shifted] / np.sqrt(overlap[shifted].clip(1e-6))).max())
