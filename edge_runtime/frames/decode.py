"""Image files to arrays."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import FrameError
from edge_runtime.frames.headers import DAMAGED, RAW, Header, read_header
from edge_runtime.frames.limits import MAX_IMAGE_BYTES, check_pixels

Frame = NDArray[np.uint8] | NDArray[np.uint16]
"""An image as OpenCV gives it: (height, width) grey, or (height, width, 3 or 4) in BGR order."""

RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".bayer", ".cr2", ".cr3", ".crw", ".dng", ".iiq", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw"}
    | {".rw2", ".rwl", ".sr2", ".srw", ".x3f", ".yuv"}
)
"""Many of these are TIFFs inside, of which the decoder would give only the preview."""

_BLANK = bytes(256)
"""Unwritten space reads as zeros, and no compressor ends on this many."""
_JPEG_END, _JPEG_FILL = b"\xff\xd9", 128
_TIFF_MULTIPLIED_ALPHA = 1
_CLEAR_GAP, _MOSTLY = 16, 0.9


class ImageFile(NamedTuple):
    """An image file's bytes, which are within the limits and not yet decoded."""

    path: Path
    header: Header
    content: bytearray

    def decode(self) -> Frame:
        """The picture at its own bit depth, turned upright by its EXIF tag. Transparency is ignored."""
        with _naming(self.path):
            return _whole_frame(self.header, self.content)


def read_image(path: Path) -> Frame:
    """Load and decode an image file. Raises FrameError."""
    return load_image(path).decode()


def load_image(path: Path) -> ImageFile:
    """Read an image file, so that it can be decoded later whatever becomes of it. Raises FrameError."""
    with _naming(path):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FrameError("is not a file. Give an image file.")
        if path.suffix.lower() in RAW_SUFFIXES:
            raise FrameError(RAW)
        if status.st_size > MAX_IMAGE_BYTES:
            raise FrameError(
                f"is over the limit of {MAX_IMAGE_BYTES >> 20} MiB for an image. Save it in several parts."
            )
        with path.open("rb") as file:
            header = read_header(file)
            check_pixels(header.width, header.height)
            content = bytearray(status.st_size)
            file.seek(0)
            del content[file.readinto(content) :]
    return ImageFile(path, header, content)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FrameError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error
    except FrameError as error:
        raise FrameError(f"{path}: {error}") from error


def _whole_frame(header: Header, content: bytearray) -> Frame:
    if not _has_ending(header, content):
        raise FrameError(DAMAGED)
    if header.alpha_flag is not None and header.alpha_flag < len(content):
        content[header.alpha_flag] = _TIFF_MULTIPLIED_ALPHA  # or libtiff darkens whatever is transparent
    frame = _decode(content)
    if frame is None or _is_unfinished(header, content, frame):
        raise FrameError(DAMAGED)
    if frame.dtype not in (np.uint8, np.uint16):
        raise FrameError(f"has {frame.dtype} pixels, whose white is unknown. Save it with 8 or 16 unsigned bits.")
    if header.inverted_bits > 8:  # OpenCV turns only 8 bits and fewer the right way round
        return (0xFFFF << (16 - header.inverted_bits) & 0xFFFF) - frame
    return cv2.convertScaleAbs(frame, alpha=255 / header.white) if 0 < header.white < 255 else frame  # type: ignore[return-value]


def _decode(content: bytearray) -> Frame | None:
    """Unlike imread, imdecode refuses a truncated JPEG, and is indifferent to the file's name."""
    try:
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)  # type: ignore[return-value]
    except cv2.error:
        return None


def _has_ending(header: Header, content: bytearray) -> bool:
    """A copy over a network share gets its full length first, so a half-written file may end in zeros."""
    if header.format == "png":
        return content.rfind(b"IEND") > 0
    if header.format == "jpeg":
        return content.rfind(_JPEG_END) > header.start
    if header.end is None or not header.compressed:
        return True
    return header.end <= len(content) and not content.endswith(_BLANK, 0, header.end)


def _is_unfinished(header: Header, content: bytearray, frame: Frame) -> bool:
    """Whether the decoder made a picture of a file that lacks part of it."""
    if header.format == "jpeg":
        return _is_closed_early(content, frame)
    if header.compressed or not content.endswith(_BLANK, 0, header.end):
        return False
    return _breaks_off(frame) or _breaks_off(frame[::-1])  # BMP stores the bottom row first


def _is_closed_early(jpeg: bytearray, frame: Frame) -> bool:
    """A camera that loses packets still ends its JPEG properly, and the decoder paints the rest mid-grey.

    The grey may be real. If it is, the decoder has all that it needs, and more data changes nothing.
    """
    if not any((frame[row, column] == _JPEG_FILL).all() for row in (0, -1) for column in (0, -1)):
        return False
    longer = jpeg[: jpeg.rfind(_JPEG_END)] + b"\xa5\x5a" * 512
    # A progressive JPEG needs its end marker. Others go without, since libjpeg prints a complaint on reaching it.
    again = _decode(longer)
    again = _decode(longer + _JPEG_END) if again is None else again
    return again is None or not np.array_equal(frame, again)


def _breaks_off(frame: Frame) -> bool:
    """Whether a lit picture stops part-way along a row. A scene fades to black, and a mask covers whole rows."""
    width = frame.shape[1]
    lit = np.atleast_3d(frame).max(axis=2).ravel() > 0
    end = len(lit) - int(lit[::-1].argmax())
    missing = -end % width
    if missing == 0 or len(lit) - end < min(width, len(_BLANK)):
        return False
    before, above = lit[max(0, end - 2 * width) : end], lit[: end + missing - width][-missing:]
    # A few black pixels may be chance, so a short gap counts only in a picture that has no others.
    return bool(before.all() or (len(above) >= _CLEAR_GAP and min(before.mean(), above.mean()) > _MOSTLY))
