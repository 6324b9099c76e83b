"""The outbox's size limit, and what makes way when it is reached."""

import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge_runtime.outbox.database import PAGE_BYTES
from edge_runtime.outbox.entry import Entry, read_entry, without_picture

SPARE_DISK_BYTES = 32 * 2**20
"""With less than this free, stored pictures make way for events, whatever the limit."""
TRIM_ROWS = 16


class Cut(NamedTuple):
    """Events to store again without their pictures, and the rows of events to give up."""

    stripped: list[Entry]
    lost: list[int]


class Room:
    """Chooses the oldest few pictures or, with none left, the oldest few events. It only reads the file."""

    def __init__(self, path: Path, limit_bytes: int) -> None:
        self._path = path
        self._limit_bytes = self._picture_limit_bytes = limit_bytes
        self._stripped_row = 0

    def measure(self) -> int:
        """Ask the disk how large the file may be with pictures."""
        with suppress(OSError):
            room = self._path.stat().st_size + shutil.disk_usage(self._path.parent).free - SPARE_DISK_BYTES
            self._picture_limit_bytes = min(self._limit_bytes, room)
        return self._picture_limit_bytes

    def next_cut(self, database: sqlite3.Connection) -> Cut | None:
        """None if the file is within its limits, or nothing is left to give up. Raises one of the FAILURES."""
        size = used_bytes(database)
        # The disk is measured again before anything is given up, since space may have been freed meanwhile.
        if size <= self._picture_limit_bytes or size <= self.measure():
            return None
        if entries := _oldest(database, self._stripped_row):
            self._stripped_row = entries[-1].row
            return Cut([each._replace(payload=bare) for each in entries if (bare := without_picture(each.payload))], [])
        lost = [entry.row for entry in _oldest(database, 0)] if size > self._limit_bytes else []
        return Cut([], lost) if lost else None


def used_bytes(database: sqlite3.Connection) -> int:
    """The size of the file's pages that hold something."""
    pages, free = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count"))
    return (pages - free) * PAGE_BYTES


def _oldest(database: sqlite3.Connection, after_row: int) -> list[Entry]:
    query = "SELECT row, topic, payload FROM events WHERE row > ? ORDER BY row LIMIT ?"
    return [read_entry(*row) for row in database.execute(query, [after_row, TRIM_ROWS]).fetchall()]
