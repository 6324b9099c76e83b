"""Whether a frame shows anything new."""

import hashlib
import heapq
import math
from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.decode import Frame

CELL = 4
"""Pixels are averaged over squares of at least this side, which evens out a sensor's noise."""
MAX_CELLS = 256 * 256
NOISE_FACTOR = 8
"""A cell has changed if it differs by this many times the noise."""
LEAST_CHANGE, MOST_NOISE, LEAST_DRIFT = 12.0, 3.0, 0.3
"""Grey levels out of 255: the least change of one cell, the most noise, and the least change of wide patches."""
PATCH = 5
RECENT, NEAREST = 256, 3

Glimpse = NDArray[np.float32]


def glimpse(frame: Frame) -> Glimpse:
    """What `is_repeat` compares: the frame in small, on a scale of 0 to 255. Keep it in place of the frame."""
    height, width = frame.shape[:2]
    cell = max(CELL, math.sqrt(width * height / MAX_CELLS))
    size = max(1, round(width / cell)), max(1, round(height / cell))
    white = 255 if frame.dtype == np.uint8 else max(1023, 2 ** int(frame.max()).bit_length() - 1)
    small = cv2.resize(frame.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return np.asarray(small * (255 / white), np.float32)


def is_repeat(new: Glimpse, earlier: Glimpse) -> bool:
    """Whether two frames show the same scene, but for noise and a flicker of the light.

    Product that has moved is new, and so is a small object on an otherwise unchanged belt.
    """
    if new.shape != earlier.shape:
        return False
    change = new - np.clip(new.mean() / max(float(earlier.mean()), 1), 0.9, 1.1) * earlier
    noise, drift = (1.48 * float(np.median(np.abs(each))) for each in (change, cv2.blur(change, (PATCH, PATCH))))
    # Noise evens out over a patch, to 1 / PATCH. The difference between two pieces of one product does not.
    has_moved = noise > MOST_NOISE or drift > max(LEAST_DRIFT, 1.5 * noise / PATCH)
    return not has_moved and float(np.abs(change).max()) < max(LEAST_CHANGE, NOISE_FACTOR * noise)


class SeenFrames:
    """Knows a repeat of any of the last RECENT new frames, and an exact copy of any at all."""

    def __init__(self) -> None:
        self._recent: deque[Glimpse] = deque(maxlen=RECENT)
        self._digests: set[bytes] = set()

    def add(self, frame: Frame) -> bool:
        """Whether the frame is new. It is remembered if so."""
        new = glimpse(frame)
        digest, alike = hashlib.sha256(new.tobytes()).digest(), [old for old in self._recent if old.shape == new.shape]
        nearest = heapq.nsmallest(NEAREST, alike, key=lambda old: float(np.std(new[::5, ::5] - old[::5, ::5])))
        if digest in self._digests or any(is_repeat(new, old) for old in (*alike[-1:], *nearest)):
            return False
        self._recent.append(new)
        self._digests.add(digest)
        return True
