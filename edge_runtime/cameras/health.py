"""Frames that come, but show nothing."""

import cv2
import numpy as np

from edge_runtime.cameras.capture import Fault
from edge_runtime.frames.decode import Frame

STRIDE = 16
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
        self._frame: Frame | None = None
        self._since_s = 0.0
        self._reported = False

    def check(self, frame: Frame, now_s: float) -> Fault | None:
        """A fault once the picture has been the same for `after_s`. The first says since when."""
        previous, self._frame = self._frame, frame
        same = (
            previous is not None
            and np.array_equal(frame[::STRIDE, ::STRIDE], previous[::STRIDE, ::STRIDE])
            and np.array_equal(frame, previous)
            and frame.min() < frame.max()  # a lens cap can give all zeros, which is black and not frozen
        )
        if not same:
            self._since_s, self._reported = now_s, False
        if not (same and self._after_s and now_s - self._since_s >= self._after_s):
            return None
        since_s, self._reported = None if self._reported else self._since_s, True
        return Fault("frozen", "The camera repeats the same picture. Restart the camera.", since_s)
