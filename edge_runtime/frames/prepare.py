"""A decoded frame to a model's input: 8 bits, and the channels that the model was trained on."""

from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PositiveInt

from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.limits import check_pixels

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
_DARK = 64
"""Out of 255. Two bits too few leave a whole frame under this level."""
_DIMMING = 0.7
"""How much dimmer than any training image a dark frame may be."""


def bits_used(frame: Frame) -> Literal[10, 12, 14, 16]:
    """The smallest range of a camera that could have made this 16-bit frame."""
    peak = int(frame.max())
    if peak > 255:
        sample = frame[::4, ::4]
        # Widening 8 bits to 16 leaves its mark on every level, however dark the scene.
        if sample.min() < sample.max() and not ((sample % 257).any() and (sample % 256).any()):
            return 16
    return 10 if peak < 2**10 else 12 if peak < 2**12 else 14 if peak < 2**14 else 16


class FrameSpec(BaseModel, frozen=True):
    """How a model wants its frames. Training records it in the model file."""

    channels: Literal[1, 3]
    bits: Literal[8, 10, 12, 14, 16] = 8
    """The range of the training images: 12 for a camera that stores 0 to 4095 in 16-bit files."""
    dimmest_peak: float = Field(255, ge=0, le=255)
    """The brightest level of the dimmest training image, out of 255. It tells a dark scene from missing bits."""
    needs_colour: bool = False
    """Whether every training image was clearly coloured, so that a grey frame would look like another product."""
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
        if channels == 1 and self.needs_colour:
            raise FrameError(
                "A grey frame cannot be judged by a model that learned a coloured product. "
                "Set the camera to colour, or train on grey photos."
            )
        pixels: NDArray[Any] = frame
        if frame.dtype != np.uint8:
            pixels = self._to_8_bits(frame[..., :3] if channels == 4 else frame)
            channels = min(channels, 3)
        if channels != self.channels:
            pixels = cv2.cvtColor(pixels, _CONVERSIONS[channels, self.channels])
        return np.ascontiguousarray(pixels, np.uint8).reshape(height, width, self.channels)

    def _check_size(self, width: int, height: int) -> None:
        check_pixels(width, height)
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
        bits = 16 if self.bits == 8 else self.bits
        white, peak = 2**bits - 1, int(frame.max())
        if peak > white:
            raise FrameError(
                f"A frame with levels up to {peak} is beyond the {bits}-bit range (0 to {white}) that the model was "
                "trained on. Use the camera's bit depth of the training photos, or train again with frames like this."
            )
        too_dark = peak * 255 / white < min(_DARK, _DIMMING * self.dimmest_peak)
        if too_dark and not (bits == 16 and bits_used(frame) == 16):
            raise FrameError(
                f"A 16-bit frame with levels up to only {peak} of {white} would look black to a model trained on "
                f"{self.bits}-bit photos. It may hold {bits_used(frame)} bits or fewer: use the camera's bit depth "
                "of the training photos, or train again with frames like this. Otherwise check the light."
            )
        return cv2.convertScaleAbs(frame, alpha=255 / white)  # type: ignore[return-value]
