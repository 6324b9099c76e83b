"""The frames of a video file, and whether they are all there."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import cv2

from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.limits import check_pixels

_MAX_FAILED_READS = 250
"""A failed read is the end of the video only if this many more fail too."""
_MAX_CHUNKS = 100_000
_BLANK = bytes(4096)
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip", b"sidx", b"styp", b"mfra", b"uuid")
_MATROSKA, _MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_TS_PACKET, _TS_SYNC = 188, b"GGG"


def read_video(path: Path) -> Iterator[Frame | FrameError]:
    """Each frame in turn, and an error in the place of any that are missing."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            cut_short = _declared_bytes(file, size) > size
            file.seek(max(0, size - len(_BLANK)))
            ends_blank = file.read(len(_BLANK)) == _BLANK
            # By descriptor where OpenCV cannot take the name: one that is not UTF-8 crashes it.
            name = str(path.resolve())
            capture = cv2.VideoCapture(name if name.isprintable() else f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG)
    except OSError as error:
        yield FrameError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.")
        return
    try:
        check_pixels(int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
        count = failed = 0
        while failed <= _MAX_FAILED_READS:
            if (frame := capture.read()[1]) is None:
                failed += 1
                continue
            if failed:
                yield FrameError(f"{path}: is damaged here, and {failed} or more frames are lost. Copy it again.")
            yield frame  # type: ignore[misc]
            count, failed = count + 1, 0
        if count == 0:
            raise FrameError("is cut short or not a video. Copy it again.")
        # The declared number of frames proves nothing alone: sound tracks, edits and uneven rates all inflate it.
        if cut_short or (ends_blank and count != capture.get(cv2.CAP_PROP_FRAME_COUNT)):
            raise FrameError(f"is cut short after {count} frames, and the rest was not inspected. Copy it again.")
    except FrameError as error:
        yield FrameError(f"{path}: {error}")
    finally:
        capture.release()


def _declared_bytes(file: BinaryIO, size: int) -> int:
    """The length that the container claims, or 0 if it claims none."""
    head = file.read(4096)
    if head.startswith(b"RIFF") or head[4:8] in _MP4_BOXES:
        return _end_of_chunks(file, size)
    if head.startswith(_MATROSKA) and (segment := head.find(_MATROSKA_SEGMENT) + 4) > 4 and segment < len(head):
        digits = 9 - head[segment].bit_length()  # the leading zeros give the length of the number
        unknown = 2 ** (7 * digits) - 1  # as in a live recording
        length = int.from_bytes(head[segment : segment + digits]) & unknown
        return 0 if length == unknown else segment + digits + length
    if head.startswith(_ASF) and (properties := head.find(_ASF_PROPERTIES)) > 0:
        return int.from_bytes(head[properties + 40 : properties + 48], "little")
    if head[::_TS_PACKET].startswith(_TS_SYNC):
        file.seek((size - 1) // _TS_PACKET * _TS_PACKET)
        return size + (-size % _TS_PACKET if file.read(1) == _TS_SYNC[:1] else _TS_PACKET)
    return 0


def _end_of_chunks(file: BinaryIO, size: int) -> int:
    """Where the last top-level chunk of an AVI, or box of an MP4, should end."""
    offset = 0
    for _ in range(_MAX_CHUNKS):
        file.seek(min(offset, size))
        head = file.read(16).ljust(16, b"\0")
        if head.startswith(b"RIFF"):
            length = 8 + struct.unpack_from("<I", head, 4)[0]
        elif head[4:8] in _MP4_BOXES:
            short, long = struct.unpack(">I4xQ", head)
            length = long if short == 1 else short
        else:
            break
        if length == 0:  # it runs to the end of the file
            break
        offset += length
    return offset
