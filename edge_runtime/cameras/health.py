"""Frames that come, but show nothing."""

from dataclasses import replace

import cv2
import numpy as np

from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.frames.decode import Frame

STRIDE = 16
FROZEN_REPEATS = 2
BRIGHT_SPOT = 3
"""A frame is not black if some patch is this many times brighter than the black level."""


def is_black(frame: Frame, level: int, bits: int) -> bool:
    """Whether a frame is dark all over. `level` is out of 255; `bits` is the range of a 16-bit frame."""
    limit = level if frame.dtype == np.uint8 else level << ((16 if bits == 8 else bits) - 8)
    if frame[::STRIDE, ::STRIDE].mean() >= limit:
        return False
    return bool(cv2.blur(frame, (3, 3)).max() < BRIGHT_SPOT * limit)  # blurred, since sensors have hot pixels


class FreezeDetector:
    """A live sensor never repeats a frame exactly, even over a stopped belt: its noise differs."""

    def __init__(self, after_s: float) -> None:
        self._after_s = after_s
        self._first: Capture | None = None
        self._repeats = 0
        self._reported = False

    def check(self, capture: Capture) -> Capture:
        """Marks a repeat as such, and makes it a fault once that has lasted `after_s`. The first says since when."""
        if not self._after_s or isinstance(capture.content, Fault):
            return capture
        if self._first is None or not _is_same(capture, self._first):
            self._first, self._repeats, self._reported = capture, 0, False
            return capture
        self._repeats += 1
        since_s = self._first.captured_s
        if capture.captured_s - since_s < self._after_s or self._repeats < FROZEN_REPEATS:
            return replace(capture, repeated=True)
        detail = "The camera repeats the same picture. Restart the camera."
        fault, self._reported = Fault("frozen", detail, None if self._reported else since_s), True
        return replace(capture, content=fault, repeated=True)


def _is_same(capture: Capture, other: Capture) -> bool:
    frame, before = capture.content, other.content
    if not (isinstance(frame, np.ndarray) and isinstance(before, np.ndarray)):
        return capture.digest is not None and capture.digest == other.digest
    return (
        np.array_equal(frame[::STRIDE, ::STRIDE], before[::STRIDE, ::STRIDE])
        and np.array_equal(frame, before)
        and bool(frame.min() < frame.max())  # a lens cap can give all zeros, which is black and not frozen
    )
