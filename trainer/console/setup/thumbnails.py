"""Pictures for the page, of frames of any depth."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_runtime.events.picture import picture_of
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.prepare import Box, Pixels, bits_used
from edge_runtime.model.inspection import Region


class Thumbnail(NamedTuple):
    """`view` is the part of the frame that it shows, and `marks` are boxes to draw on it."""

    jpeg: bytes
    view: Box
    marks: Sequence[Box] = ()


def in_8_bits(frame: Frame) -> Pixels:
    """Grey or BGR, with the camera's whole range."""
    shift = 0 if frame.dtype == np.uint8 else bits_used(frame[..., :3] if frame.ndim == 3 else frame) - 8
    return np.ascontiguousarray(np.right_shift(np.atleast_3d(frame)[..., :3], shift), np.uint8)


def thumbnail_of(frame: Frame, box: Box | None = None) -> Thumbnail:
    """Of the whole frame, or of a box and its surroundings."""
    picture, view = picture_of(in_8_bits(frame), [Region(box=box, label="", score=0)] if box else [])
    return Thumbnail(base64.b64decode(picture), view, [box] if box else [])
