"""How far the picture moved between two frames."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from edge_runtime.frames.decode import Frame

ROWS = 192
COLUMNS = 32
SHADING_ROWS = 9
MIN_OVERLAP = 0.25
MIN_CONTRAST = 1.5
MIN_CORRELATION = 0.5
DISTINCTNESS = 0.6
MIN_NOISE = 0.5
CHANGE_IN_NOISES = 12

Profile = NDArray[np.float32]
"""A frame shrunk to (rows, COLUMNS) without its shading. Product moves towards row 0."""


def profile_of(frame: Frame, direction: str) -> Profile:
    """What `find_shift` compares."""
    height, width = frame.shape[:2]
    upright = direction in ("up", "down")
    size = (COLUMNS, min(height, ROWS)) if upright else (min(width, ROWS), COLUMNS)
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) if frame[0, 0].size >= 3 else frame
    narrow = cv2.resize(grey, (COLUMNS, height) if upright else (width, COLUMNS), interpolation=cv2.INTER_AREA)
    small = np.asarray(cv2.resize(narrow.astype(np.float32), size, interpolation=cv2.INTER_AREA), np.float32)
    small = small if upright else small.T
    small = np.ascontiguousarray(small[::-1] if direction in ("down", "right") else small)
    # Uneven light and streaks along the belt look the same at every shift, and would pass for standing still.
    return small - cv2.blur(small, (1, SHADING_ROWS))


def find_shift(before: Profile, after: Profile, max_rows: float) -> float | None:
    """The rows by which `after` has moved on; None if the frames are blank, periodic or unrelated."""
    edge = SHADING_ROWS // 2
    before, after = before[edge:-edge], after[edge:-edge]
    if before.shape != after.shape or not before.size:
        return None
    shift = _best_shift(before, after, max_rows)
    if shift is None:  # a fine weave repeats, but the tones of its yarns do not
        return _best_shift(_without_weave(before), _without_weave(after), max_rows, MIN_CONTRAST / 3) or None
    if shift != 0:
        return shift
    # The machine's frame beside the belt stands still too. It is a stop only if no other part of the picture moves.
    change = np.square(after - before).mean(axis=0)
    unsteady = change > (1 - MIN_CORRELATION) * (np.square(before) + np.square(after)).mean(axis=0)
    if unsteady.sum() > 1 and (shift := _best_shift(before[:, unsteady], after[:, unsteady], max_rows)):
        return shift
    noise = max(MIN_NOISE, np.sqrt(change.min()))
    return 0 if np.abs(after - before).max() < CHANGE_IN_NOISES * noise else None


def _without_weave(profile: Profile) -> Profile:
    return np.asarray(cv2.GaussianBlur(profile, (1, 13), 2), np.float32)[SHADING_ROWS // 2 : -SHADING_ROWS // 2 or None]


def _best_shift(before: Profile, after: Profile, max_rows: float, contrast: float = MIN_CONTRAST) -> float | None:
    rows = len(before)
    if not rows or min(np.abs(before).max(), np.abs(after).max()) < contrast:
        return None
    count = int(min(max_rows, rows * (1 - MIN_OVERLAP))) + 1
    extended = np.append(before, np.zeros_like(before))
    windows = as_strided(extended, (count, after.size), (before[0].nbytes, before.itemsize))
    products = np.vecdot(windows, after.ravel())  # @ would leave BLAS threads spinning
    energy_before = np.vecdot(before, before)[::-1].cumsum()[::-1][:count]
    energy_after = np.vecdot(after, after).cumsum()[::-1][:count]
    correlation = products / np.sqrt(energy_before * energy_after + 1e-6)

    padded = np.concatenate([[-1], correlation, [-1]])
    peaks = np.sort(correlation[(correlation >= padded[:-2]) & (correlation >= padded[2:])])
    best, rival = peaks[-1], peaks[-2] if len(peaks) > 1 else 0
    shift = int(correlation.argmax())
    distinct = best > MIN_CORRELATION and 1 - best + 1e-4 < DISTINCTNESS * (1 - rival)
    if not distinct or shift == count - 1:
        return None
    return _between_rows(before, after, shift) if shift else 0


def _between_rows(before: Profile, after: Profile, shift: int) -> float:
    """A whole shift refined by the picture's slope, which is one Lucas-Kanade step."""
    earlier, later = before[shift:], after[: len(after) - shift]
    slope = np.gradient(earlier + later, axis=0) / 2
    return shift + float(np.clip(np.vdot(later - earlier, slope) / (np.vdot(slope, slope) + 1e-6), -0.5, 0.5))
