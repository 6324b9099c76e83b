"""Image files to arrays."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import FrameError

Frame = NDArray[np.uint8] | NDArray[np.uint16]
"""An image as OpenCV gives it: (height, width) grey, or (height, width, 3 or 4) in BGR order."""


def read_image(path: Path) -> Frame:
    """Decode an image file at its own bit depth, turned upright by its EXIF tag."""
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise FrameError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error
    # Unlike imread, imdecode refuses a truncated JPEG, and is indifferent to the file's name.
    frame = cv2.imdecode(content, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR) if content.size else None
    if frame is None:
        raise FrameError(f"{path}: is empty, cut short or not an image. Copy it again, or remove it.")
    return frame  # type: ignore[return-value]
