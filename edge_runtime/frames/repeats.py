"""Whether a frame shows anything new."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.decode import Frame

CELL = 4
"""Pixels are averaged over squares of at least this side, which evens out a sensor's noise."""
MAX_CELLS = 256 * 256
NOISE_FACTOR = 8
"""A cell has changed if it differs by this many times the noise."""
LEAST_CHANGE, ANY_NOISE = 6.0, 1.5
"""Grey levels out of 255: a smaller change is nothing, and a whole picture never differs by more through noise."""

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
    gain = np.clip(np.median(new) / max(float(np.median(earlier)), 1), 0.9, 1.1)
    change = np.abs(new - gain * earlier)
    noise = 1.48 * float(np.median(change))
    pattern = float(np.std(new - cv2.blur(new, (5, 5))))
    has_moved = noise > ANY_NOISE and (noise > 2 * ANY_NOISE or noise > pattern / 2)
    return not has_moved and float(change.max()) < max(LEAST_CHANGE, NOISE_FACTOR * noise)
