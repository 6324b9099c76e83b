"""A defect's size from its pixels. The model's region is whole cells, and includes a halo."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.prepare import Box, Pixels

SURROUNDINGS = 96
LARGEST_REGION = 512
"""Beyond this many pixels a side, a cell more or less makes no difference."""
BLURS = (0.7, 1.4, 2.8, 5.6)
NEARLY = 0.8
"""Blur widens a mark. So the least is used that makes it plain, or this nearly as plain as any blur does."""
FAINT, PLAIN, NOISE = 3, 6, 1.5
"""In standard deviations of the surroundings. A plain mark is believed even if it is far smaller than its region."""
HALO = 32
SHARP_OUTLINE, SOFT_OUTLINE, CORE = 0.5, 0.35, 0.7
"""Shares of the mark's peak."""


def measure(pixels: Pixels, region: Box, bounds: Box) -> Box:
    """The box around the pixels that are lighter, or darker, than the product around `region`. It may reach beyond it.

    It is the region itself if no such mark accounts for that, as with a fault of the weave, or if it fills `bounds`,
    which is where the product lies.
    """
    x, y, width, height = region
    left, top = max(bounds[0], x - SURROUNDINGS), max(bounds[1], y - SURROUNDINGS)
    right, bottom = np.minimum(np.add(bounds[:2], bounds[2:]), (x + width + SURROUNDINGS, y + height + SURROUNDINGS))
    around = pixels[top:bottom, left:right]
    is_surrounded = left <= x < right and top <= y < bottom and 2 * width * height <= around[..., 0].size
    if max(width, height) > LARGEST_REGION or not is_surrounded:
        return region
    inside = np.s_[y - top : y - top + height, x - left : x - left + width]
    grey = (cv2.cvtColor(around, cv2.COLOR_BGR2GRAY) if around.shape[2] == 3 else around[..., 0]).astype(np.float32)
    contrasts = [_contrast(grey, blur, inside) for blur in BLURS]
    peaks = np.array([contrast[inside].max() for contrast in contrasts])
    if peaks.max() < FAINT:
        return region
    finest = int(np.argmax(peaks >= min(NEARLY * peaks.max(), PLAIN)))
    contrast, peak = contrasts[finest], peaks[finest]
    outline = max(NOISE, peak * (SHARP_OUTLINE if BLURS[finest] < 2 else SOFT_OUTLINE))
    groups = cv2.connectedComponents((contrast > outline).astype(np.uint8))[1]
    own = np.isin(groups, np.unique(groups[inside][contrast[inside] > CORE * peak]))
    x, y, own_width, own_height = cv2.boundingRect(own.astype(np.uint8))
    if peaks.max() < PLAIN and max(own_width, own_height) < max(width, height) - HALO:
        return region
    return left + x, top + y, own_width, own_height


def _contrast(grey: NDArray[np.float32], blur: float, inside: tuple[slice, slice]) -> NDArray[np.float32]:
    """In robust standard deviations, with the sign that makes the strongest pixel `inside` positive."""
    rise = np.asarray(cv2.GaussianBlur(grey, (0, 0), blur), np.float32)
    rise -= np.median(rise[::5, ::5])
    rise /= 1.48 * np.median(np.abs(rise[::5, ::5])) + 0.25
    return rise if rise[inside].max() > -rise[inside].min() else -rise
