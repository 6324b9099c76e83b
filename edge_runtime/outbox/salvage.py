"""Reading what is left of a damaged outbox.

SQLite gives up at the first bad page, and reads nothing at all without the first. So this reads the pages itself, as
https://www.sqlite.org/fileformat2.html lays them out. It knows only the outbox's two tables of text.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge_runtime.outbox.database import PAGE_BYTES, read_note
from edge_runtime.outbox.entry import Entry, read_entry

EVENTS_ROOT, NOTES_ROOT = 2, 3
INDEX_BRANCH, TABLE_BRANCH, INDEX_LEAF, TABLE_LEAF = 2, 5, 10, 13
LOG_HEADER_BYTES, FRAME_HEADER_BYTES = 32, 24
_UNREADABLE = (ValueError, IndexError, struct.error)


class Wreck:
    """A damaged outbox file and its write-ahead log, which no connection may have open."""

    def __init__(self, path: Path) -> None:
        self._path, self._log_path = path, Path(f"{path}-wal")
        self._logged = self._index_log()
        self._page_count = max([path.stat().st_size // PAGE_BYTES + 1 if path.exists() else 0, *self._logged])

    def events(self) -> Iterator[Entry]:
        """Every event that is still whole, in no order. A row may come more than once."""
        for row, values in self._records(EVENTS_ROOT, TABLE_BRANCH, TABLE_LEAF):
            with suppress(*_UNREADABLE):
                yield read_entry(row, values[1], values[2])

    def notes(self) -> dict[str, Any]:
        """Every note that is still whole."""
        notes: dict[str, Any] = {}
        for _, values in self._records(NOTES_ROOT, INDEX_BRANCH, INDEX_LEAF):
            with suppress(*_UNREADABLE):
                notes.setdefault(*read_note(values[0], values[1]))
        return notes

    def _records(self, root: int, branch: int, leaf: int) -> Iterator[tuple[int, list[bytes]]]:
        """Walk a table's tree. If a page is missing from it, search the file for the pages that hung below."""
        seen: set[int] = set()
        waiting, whole = [root], True
        while waiting:
            if (number := waiting.pop()) in seen:
                whole = False
                continue
            seen.add(number)
            page = self._page(number)
            try:
                if page[0] not in (branch, leaf):
                    raise ValueError("not a page of this table")
                if page[0] == branch:
                    waiting += [_number(page, at) for at in (8, *_cells(page))]
            except _UNREADABLE:
                whole = False
            else:
                yield from self._page_records(page)
        if not whole:
            for number in sorted(set(range(2, self._page_count + 1)) - seen - self._free_pages()):
                if (page := self._page(number))[0] in (branch, leaf):
                    yield from self._page_records(page)

    def _page_records(self, page: bytes) -> Iterator[tuple[int, list[bytes]]]:
        with suppress(*_UNREADABLE):
            for at in [] if page[0] == TABLE_BRANCH else _cells(page):
                with suppress(*_UNREADABLE):
                    yield self._record(page, at + 4 * (page[0] == INDEX_BRANCH))

    def _record(self, page: bytes, at: int) -> tuple[int, list[bytes]]:
        size, at = _varint(page, at)
        row, at = _varint(page, at) if page[0] == TABLE_LEAF else (0, at)
        most = PAGE_BYTES - 35 if page[0] == TABLE_LEAF else (PAGE_BYTES - 12) * 64 // 255 - 23
        least = (PAGE_BYTES - 12) * 32 // 255 - 23
        spilt = least + (size - least) % (PAGE_BYTES - 4)
        local = size if size <= most else spilt if spilt <= most else least
        record, chain = bytearray(page[at : at + local]), set()
        link = page[at + local : at + local + 4]
        while len(record) < size:
            if (number := _number(link, 0)) == 0 or number in chain:
                raise ValueError("the record is cut short")
            chain.add(number)
            link = self._page(number)
            record += link[4:]
        return row, _text_values(bytes(record[:size]))

    def _free_pages(self) -> set[int]:
        """Pages that were given up, and may still show events that were delivered."""
        free: set[int] = set()
        trunk = _number(self._page(1), 32)
        with suppress(*_UNREADABLE):
            while trunk and trunk not in free:
                page = self._page(trunk)
                free |= {trunk, *struct.unpack_from(f">{_number(page, 4)}I", page, 8)}
                trunk = _number(page, 0)
        return free

    def _page(self, number: int) -> bytes:
        if number in self._logged:
            return _read(self._log_path, self._logged[number], PAGE_BYTES)
        return _read(self._path, (number - 1) * PAGE_BYTES, PAGE_BYTES)

    def _index_log(self) -> dict[int, int]:
        """Where the log has the newest committed copy of each page."""
        committed: dict[int, int] = {}
        pending: dict[int, int] = {}
        size = self._log_path.stat().st_size if self._log_path.exists() else 0
        salt = _read(self._log_path, 16, 8)
        for at in range(LOG_HEADER_BYTES, size - PAGE_BYTES, FRAME_HEADER_BYTES + PAGE_BYTES):
            frame = _read(self._log_path, at, FRAME_HEADER_BYTES)
            if frame[8:16] == salt and 0 < _number(frame, 0) < 2**24:
                pending[_number(frame, 0)] = at + FRAME_HEADER_BYTES
                if _number(frame, 4):
                    committed |= pending
                    pending = {}
        return committed


def _read(path: Path, at: int, size: int) -> bytes:
    """What cannot be read counts as zeros."""
    with suppress(OSError), path.open("rb", buffering=0) as file:
        file.seek(at)
        return file.read(size).ljust(size, b"\0")
    return bytes(size)


def _number(data: bytes, at: int) -> int:
    return struct.unpack_from(">I", data, at)[0]


def _cells(page: bytes) -> tuple[int, ...]:
    count = int.from_bytes(page[3:5])
    return struct.unpack_from(f">{count}H", page, 12 if page[0] in (INDEX_BRANCH, TABLE_BRANCH) else 8)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(at, at + 8):
        value = value << 7 | data[index] & 127
        if data[index] < 128:
            return value, index + 1
    raise ValueError("a number is too long")


def _text_values(record: bytes) -> list[bytes]:
    header_end, at = _varint(record, 0)
    values, start = [], header_end
    while at < header_end:
        kind, at = _varint(record, at)
        size = max(0, kind - 12) // 2
        values.append(record[start : start + size])
        start += size
    return values
