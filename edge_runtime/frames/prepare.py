"""A decoded frame to a model's input: 8 bits, and the channels that the model was trained on."""

from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveInt

from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import Frame

Box = tuple[int, int, int, int]
"""x, y, width and height, in the original frame's pixels."""

Pixels = NDArray[np.uint8]
"""A model's input: (height, width, 1) grey or (height, width, 3) BGR."""

_CONVERSIONS = {
    (3, 1): cv2.COLOR_BGR2GRAY,
    (4, 1): cv2.COLOR_BGRA2GRAY,
    (1, 3): cv2.COLOR_GRAY2BGR,
    (4, 3): cv2.COLOR_BGRA2BGR,
}


class FrameSpec(BaseModel, frozen=True):
    """How a model wants its frames. Training records it in the model file."""

    channels: Literal[1, 3]
    bits: Literal[8, 10, 12, 14, 16] = 8
    """The range of the training images: 12 for a camera that stores 0 to 4095 in 16-bit files."""
    min_side: PositiveInt = 16
    roi: Box | None = None
    """The part of each frame that is inspected. The graph cuts it out itself."""

    def prepare(self, frame: Frame) -> Pixels:
        """Check a frame and convert it, without changing its size."""
        if not isinstance(frame, np.ndarray):
            raise FrameError(f"A frame must be an array, not {type(frame).__name__}. Was the image read successfully?")
        channels = frame.shape[2] if frame.ndim == 3 else 1
        if frame.dtype not in (np.uint8, np.uint16) or frame.ndim not in (2, 3) or channels not in (1, 3, 4):
            raise FrameError(
                f"A frame of type {frame.dtype} and shape {frame.shape} cannot be inspected. "
                "Give 8-bit or 16-bit unsigned pixels, grey or BGR."
            )
        height, width = frame.shape[:2]
        self._check_size(width, height)
        pixels: NDArray[Any] = frame if frame.dtype == np.uint8 else self._to_8_bits(frame)
        if channels != self.channels:
            pixels = cv2.cvtColor(pixels, _CONVERSIONS[channels, self.channels])
        return np.ascontiguousarray(pixels, np.uint8).reshape(height, width, self.channels)

    def _check_size(self, width: int, height: int) -> None:
        if min(width, height) < self.min_side:
            raise FrameError(
                f"A frame of {width} x {height} is too small: this model needs {self.min_side} pixels a side or more."
            )
        if self.roi and (self.roi[0] + self.roi[2] > width or self.roi[1] + self.roi[3] > height):
            raise FrameError(
                f"A frame of {width} x {height} does not hold the region of interest {list(self.roi)}. "
                "Use the camera settings that the model was trained with."
            )

    def _to_8_bits(self, frame: Frame) -> Frame:
        white = 2 ** (16 if self.bits == 8 else self.bits) - 1
        return cv2.convertScaleAbs(frame, alpha=255 / white)  # type: ignore[return-value]
