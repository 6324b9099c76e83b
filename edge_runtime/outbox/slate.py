"""A small record that can still be written when the disk is full."""

import json
import os
import struct
import zlib
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any

RESERVED_BYTES = 2**15
_HEADER = struct.Struct("<IQI")  # checksum of the rest, generation, length


class Slate:
    """A JSON object in two files, which are overwritten in place and in turn.

    Their space is taken beforehand, so a write needs none. If one is torn or damaged, the other is read.
    """

    def __init__(self, path: Path) -> None:
        self._paths = [path.with_name(f"{path.name}-{side}") for side in "ab"]
        self._files: dict[int, FileIO] = {}
        self._generation, self.found = max(map(_read, self._paths), key=lambda record: record[0])
        """`found` is what the last run left, or an empty object."""
        for side in range(len(self._paths)):
            with suppress(OSError):
                self._file(side)

    def write(self, text: str) -> bool:
        """Replace the record with a JSON object. Returns whether the disk took it."""
        generation, content = self._generation + 1, text.encode()
        checked = _HEADER.pack(0, generation, len(content))[4:] + content
        record = zlib.crc32(checked).to_bytes(4, "little") + checked
        try:
            file = self._file(generation % 2)
            file.seek(0)
            if file.write(record) != len(record):
                return False
        except OSError:
            return False
        self._generation = generation
        return True

    def sync(self) -> None:
        """Wait until the disk has the record."""
        for file in list(self._files.values()):
            with suppress(OSError, ValueError):  # it may have been closed meanwhile
                os.fsync(file.fileno())

    def close(self) -> None:
        """Release the files."""
        for file in self._files.values():
            file.close()

    def _file(self, side: int) -> FileIO:
        if side not in self._files:
            self._paths[side].touch()
            file = self._files[side] = FileIO(self._paths[side], "r+")
            file.write(bytes(max(0, RESERVED_BYTES - file.seek(0, os.SEEK_END))))
        return self._files[side]


def _read(path: Path) -> tuple[int, dict[str, Any]]:
    with suppress(OSError, ValueError, struct.error):
        record = path.read_bytes()
        checksum, generation, length = _HEADER.unpack_from(record)
        if zlib.crc32(record[4 : _HEADER.size + length]) == checksum:
            return generation, json.loads(record[_HEADER.size : _HEADER.size + length])
    return 0, {}
