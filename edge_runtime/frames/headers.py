"""What an image file declares, read before any memory is spent on its pixels.

Pillow is not used for this, because it refuses TIFFs that OpenCV decodes, such as those of 10 or 14 bits.
"""

import os
import re
import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, BinaryIO, Literal

from edge_runtime.errors import FrameError

FORMATS = "PNG, JPEG, TIFF, BMP, PGM or WebP"
RAW = "is a camera's raw file, which is not read. Have the camera or its software save PNG or TIFF."
DAMAGED = "is cut short, half written or damaged. Copy it again, or remove it."

_MAX_JPEG_SEGMENTS = 4096
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PNM_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d{1,10}+)"
_PNM = re.compile(rb"P[14]%b%b|P[2356]%b%b%b" % ((_PNM_NUMBER,) * 5))
_PNM_HEADER_BYTES = 65536
_TIFF_INTEGERS = {1: "B", 3: "H", 4: "I", 16: "Q"}
_TIFF_UNCOMPRESSED, _TIFF_PLAIN_ALPHA = 1, 2
_TIFF_WHITE_IS_ZERO, _TIFF_SENSOR_DATA = 0, (32803, 34892)
_TIFF_PREVIEW = 1


class _Tag(IntEnum):
    PAGE_KIND = 254
    WIDTH = 256
    HEIGHT = 257
    BITS = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    STRIP_OFFSETS = 273
    STRIP_BYTES = 279
    TILE_OFFSETS = 324
    TILE_BYTES = 325
    EXTRA_SAMPLES = 338
    DNG_VERSION = 50706


@dataclass(frozen=True)
class Header:
    """Width and height are as stored, before any EXIF rotation."""

    format: Literal["png", "jpeg", "tiff", "bmp", "pnm", "webp"]
    width: int
    height: int
    compressed: bool = True
    start: int = 0
    """The offset of a JPEG's main picture, which may follow a thumbnail."""
    end: int | None = None
    """The offset at which the pixels end, where the file declares it."""
    white: int = 255
    """The level of white in a binary PGM or PPM."""
    alpha_flag: int | None = None
    """The offset of the byte by which a TIFF says that its colours are not multiplied by its alpha."""
    inverted_bits: int = 0
    """The bit depth of a TIFF in which zero is white, and otherwise 0."""


def read_header(file: BinaryIO) -> Header:
    """The header of a file in one of FORMATS, whatever its name says. Raises FrameError."""
    magic = file.read(12)
    if not magic:
        raise FrameError("is empty. Copy it again, or remove it.")
    try:
        if magic.startswith(b"\x89PNG"):
            return Header("png", *_at(file, 16, ">II"))
        if magic.startswith(b"\xff\xd8"):
            return _jpeg(file)
        if magic.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
            return _Tiff(file, magic).header()
        if magic.startswith(b"BM"):
            return _bmp(file)
        if re.match(rb"P[1-6]\s", magic):
            return _pnm(file, binary=magic[1] in b"56")
        if magic.startswith(b"RIFF") and magic.endswith(b"WEBP"):
            return _webp(file)
    except (struct.error, KeyError) as error:
        raise FrameError(DAMAGED) from error
    raise FrameError(f"is not an image in {FORMATS} format. Save it as one of those, or remove it.")


def _at(file: BinaryIO, offset: int, layout: str) -> tuple[Any, ...]:
    """Raises struct.error past the end of the file."""
    file.seek(min(offset, file.seek(0, os.SEEK_END)))
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _jpeg(file: BinaryIO) -> Header:
    offset = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        lead, marker, length = _at(file, offset, ">BBH")
        if lead != 0xFF or marker == 0xFF:  # padding between segments
            offset += 1
        elif marker in _JPEG_FRAME_MARKERS:
            height, width = _at(file, offset + 5, ">HH")
            return Header("jpeg", width, height, start=offset)
        else:
            offset += 2 + length
    raise FrameError(DAMAGED)


def _bmp(file: BinaryIO) -> Header:
    oldest = _at(file, 14, "<I") == (12,)
    width, height = _at(file, 18, "<HH" if oldest else "<ii")
    return Header("bmp", abs(width), abs(height), compressed=False)


def _pnm(file: BinaryIO, binary: bool) -> Header:
    file.seek(0)
    if not (match := _PNM.match(file.read(_PNM_HEADER_BYTES))):
        raise FrameError(DAMAGED)
    numbers = [int(number) for number in match.groups() if number]
    return Header("pnm", numbers[0], numbers[1], compressed=False, white=numbers[2] if binary else 255)


def _webp(file: BinaryIO) -> Header:
    size, _, kind = _at(file, 4, "<I4s4s")
    if kind == b"VP8X":
        width, height = (int.from_bytes(side, "little") + 1 for side in _at(file, 24, "3s3s"))
    elif kind == b"VP8L":
        (bits,) = _at(file, 21, "<I")
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    else:
        width, height = (side & 0x3FFF for side in _at(file, 26, "<HH"))
    return Header("webp", width, height, end=size + 8)


class _Tiff:
    """A TIFF or BigTIFF, in either byte order."""

    def __init__(self, file: BinaryIO, magic: bytes) -> None:
        self._file = file
        self._order = "<" if magic.startswith(b"II") else ">"
        self._count, self._offset, self._word = ("Q", "Q", 8) if b"+" in magic[:4] else ("H", "I", 4)

    def header(self) -> Header:
        tags, following = self._page(self._number(self._word, self._offset))
        size = tags[_Tag.WIDTH][0], tags[_Tag.HEIGHT][0]
        photometric = tags.get(_Tag.PHOTOMETRIC, (None, 0))[0]
        if _Tag.DNG_VERSION in tags or photometric in _TIFF_SENSOR_DATA:
            raise FrameError(RAW)
        if tags.get(_Tag.PAGE_KIND, (0, 0))[0] & _TIFF_PREVIEW:
            raise FrameError("begins with a small preview, as a raw file does. Save the picture itself as PNG or TIFF.")
        if following:
            second = self._page(following)[0]
            if (second[_Tag.WIDTH][0], second[_Tag.HEIGHT][0]) == size:  # a smaller page is a thumbnail
                raise FrameError("holds several pages, and a verdict is for one. Save each page as a file of its own.")
        tiled = _Tag.TILE_OFFSETS in tags
        start = tags[_Tag.TILE_OFFSETS if tiled else _Tag.STRIP_OFFSETS][0]
        length = tags.get(_Tag.TILE_BYTES if tiled else _Tag.STRIP_BYTES, (0, 0))[0]
        alpha, alpha_flag = tags.get(_Tag.EXTRA_SAMPLES, (0, 0))
        return Header(
            "tiff",
            *size,
            compressed=tags.get(_Tag.COMPRESSION, (_TIFF_UNCOMPRESSED, 0))[0] != _TIFF_UNCOMPRESSED,
            end=start + length if length else None,
            alpha_flag=alpha_flag if alpha == _TIFF_PLAIN_ALPHA else None,
            inverted_bits=tags.get(_Tag.BITS, (1, 0))[0] if photometric == _TIFF_WHITE_IS_ZERO else 0,
        )

    def _page(self, offset: int) -> tuple[dict[int, tuple[int, int]], int]:
        """Each tag's last value with the offset of its lowest byte; and the offset of the next page."""
        tags, wanted = {}, set(_Tag)
        first, entry_bytes = offset + struct.calcsize("<" + self._count), 4 + 2 * self._word
        end = first + min(self._number(offset, self._count), 0xFFFF) * entry_bytes
        for entry in range(first, end, entry_bytes):
            tag, kind, count, elsewhere = _at(self._file, entry, f"{self._order}HH{self._offset * 2}")
            if tag in wanted and count:
                size = struct.calcsize("<" + _TIFF_INTEGERS[kind])
                place = (entry + 4 + self._word if size * count <= self._word else elsewhere) + size * (count - 1)
                tags[tag] = self._number(place, _TIFF_INTEGERS[kind]), place + (size - 1) * (self._order == ">")
        return tags, self._number(end, self._offset)

    def _number(self, offset: int, kind: str) -> int:
        return int(_at(self._file, offset, self._order + kind)[0])
