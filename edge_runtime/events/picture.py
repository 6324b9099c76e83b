"""The small JPEG that an event carries."""

import base64
from collections.abc import Sequence

import cv2

from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.model.inspection import Region

LONGEST_SIDE = 256
MARGIN = 48
QUALITY = 80


def picture_of(pixels: Pixels, regions: Sequence[Region]) -> tuple[str, Box]:
    """A JPEG in base64 of the strongest region and its surroundings, or of the whole frame; and the part it shows."""
    height, width = pixels.shape[:2]
    x, y, w, h = regions[0].box if regions else (0, 0, width, height)
    left, top = max(0, min(x, width) - MARGIN), max(0, min(y, height) - MARGIN)
    crop = pixels[top : y + h + MARGIN, left : x + w + MARGIN]
    box = (left, top, crop.shape[1], crop.shape[0])
    scale = LONGEST_SIDE / max(box[2:])
    size = (max(1, round(box[2] * scale)), max(1, round(box[3] * scale)))
    small = cv2.resize(crop, size, interpolation=cv2.INTER_AREA) if scale < 1 else crop
    jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]
    return base64.b64encode(jpeg.data).decode(), box
