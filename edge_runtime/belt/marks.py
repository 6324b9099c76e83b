"""A defect's size from its pixels. The model's region is whole cells, and includes a halo."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.prepare import Box, Pixels

SURROUNDINGS = (96, 384)
"""How far around a region to look: first nearby, and then farther if the mark runs on."""
LARGEST_REGION = 512
"""Beyond this many pixels a side, a cell more or less makes no difference."""
BLURS = (0.7, 1.4, 2.8, 5.6)
NEARLY = 0.8
"""Blur widens a mark. So the least is used that makes it plain, or this nearly as plain as any blur does."""
FAINT, PLAIN, NOISE = 3, 6, 1.5
"""In standard deviations of the surroundings."""
FAINT_HALO, PLAIN_HALO = 32, 64
"""By how many pixels a region may be longer than the mark that accounts for it. A plain mark may also run on."""
OUTLINE, CORE = 0.4, 0.7
"""Shares of the mark's peak."""
_SAMPLE = np.s_[::4, ::4]

Contrast = NDArray[np.float32]


def measure(pixels: Pixels, region: Box, bounds: Box) -> Box:
    """The box around the pixels that are lighter, or darker, than the product around `region`. It may reach beyond it.

    It is the region itself if no such mark accounts for that, as with a fault of the weave, or if it fills `bounds`,
    which is where the product lies.
    """
    start, end = np.array(region[:2]), np.add(region[:2], region[2:])
    first, last, mark = np.array(bounds[:2]), np.add(bounds[:2], bounds[2:]), region
    if max(region[2:]) > LARGEST_REGION or not ((first <= start) & (start < last)).all():
        return region
    for reach in SURROUNDINGS:
        low, high = np.maximum(first, start - reach), np.minimum(last, end + reach)
        inside = np.zeros((high - low)[::-1], bool)
        inside[start[1] - low[1] : end[1] - low[1], start[0] - low[0] : end[0] - low[0]] = True
        if inside[_SAMPLE].mean() > 0.75 or not (found := _mark(pixels[low[1] : high[1], low[0] : high[0]], inside)):
            return mark
        mark = found[0] + int(low[0]), found[1] + int(low[1]), found[2], found[3]
        if not ((mark[:2] == low) & (low > first) | (np.add(mark[:2], mark[2:]) == high) & (high < last)).any():
            break
    return mark


def _mark(pixels: Pixels, inside: NDArray[np.bool_]) -> Box | None:
    """The box around the mark that accounts for the pixels `inside`, if there is one."""
    grey = (cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]).astype(np.float32)
    contrasts = [_contrast(grey, blur, inside) for blur in BLURS]
    peaks = np.array([contrast[inside].max() for contrast in contrasts])
    if peaks.max() < FAINT:
        return None
    finest = int(np.argmax(peaks >= min(NEARLY * peaks.max(), PLAIN)))
    contrast, peak = contrasts[finest], peaks[finest]
    groups = cv2.connectedComponents((contrast > max(NOISE, OUTLINE * peak)).astype(np.uint8))[1]
    own = np.isin(groups, np.unique(groups[inside & (contrast > CORE * peak)]))
    (x, y, width, height), region = (cv2.boundingRect(mask.astype(np.uint8)) for mask in (own, inside))
    halo = max(region[2:]) - max(width, height)
    is_believed = halo <= PLAIN_HALO if peaks.max() >= PLAIN else abs(halo) <= FAINT_HALO
    return (x, y, width, height) if is_believed else None


def _contrast(grey: Contrast, blur: float, inside: NDArray[np.bool_]) -> Contrast:
    """In robust standard deviations, with the sign that makes the strongest pixel `inside` positive."""
    rise, around = np.asarray(cv2.GaussianBlur(grey, (0, 0), blur), np.float32), ~inside[_SAMPLE]
    rise -= np.median(rise[_SAMPLE][around])
    rise /= 1.48 * np.median(np.abs(rise[_SAMPLE][around])) + 0.25
    return rise if rise[inside].max() > -rise[inside].min() else -rise
