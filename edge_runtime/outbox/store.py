"""The outbox: events in order, on disk, within a size limit."""

import heapq
import json
import logging
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from edge_runtime.events.messages import Defect, Event, new_id
from edge_runtime.events.state import OutboxStats
from edge_runtime.outbox.database import open_database

MAX_HELD_EVENTS = 20_000
"""How many events wait in memory while the disk is full."""
SPARE_DISK_BYTES = 32 * 2**20
"""With less than this free, stored pictures make way for events, whatever the limit."""
TRIM_ROWS = 16

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """An event as it is sent. Rows rise in the order of adding."""

    row: int
    topic: str
    payload: str


class Outbox:
    """Keeps events until they are removed, and small notes that must change in step with them. Thread-safe.

    Every change is made in memory and then written. If the disk refuses, the change stays in memory, where it is
    still sent from, and `sync` tries again.
    """

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self.path = folder / "outbox.sqlite"
        self.on_add: Callable[[], object] = lambda: None
        self.disk_full = False
        self._limit_bytes = self._picture_limit_bytes = limit_bytes
        self._lock = threading.Lock()
        self._db = open_database(self.path)
        self._notes = {name: json.loads(value) for name, value in self._db.execute("SELECT name, value FROM notes")}
        self.depth, self._last_row = self._db.execute("SELECT count(*), coalesce(max(row), 0) FROM events").fetchone()
        self._page_bytes = self._db.execute("PRAGMA page_size").fetchone()[0]
        self._unwritten: dict[int, Entry] = {}
        self._undeleted: set[int] = set()
        self._changed_notes: set[str] = set()
        self._stripped_row = 0
        self._unsynced = self._closed = False
        self.identity: str = self._notes.get("identity") or new_id()[:8]
        self.add([], {"identity": self.identity})

    def add(self, events: Sequence[tuple[str, Event]], notes: Mapping[str, Any] | None = None) -> None:
        """Number and store (topic, event) pairs, in one transaction with `notes`."""
        with self._lock:
            for topic, event in events:
                change: dict[str, Any] = {"sequence": self._count(f"sequence {topic}", 1)}
                if self.disk_full and isinstance(event, Defect) and event.picture:
                    change["picture"] = None
                    self._count("pictures_dropped", 1)
                self._last_row += 1
                self._unwritten[self._last_row] = Entry(
                    self._last_row, topic, event.model_copy(update=change).to_json()
                )
                self.depth += 1
            self._notes.update(notes or {})
            self._changed_notes.update(notes or {})
            if not self.disk_full:
                self._write()
            while self.disk_full and len(self._unwritten) > MAX_HELD_EVENTS:
                del self._unwritten[next(iter(self._unwritten))]
                self._lose(1)
        if events:
            self.on_add()

    def note(self, name: str) -> Any:
        """The value last given to `add` under this name, or None."""
        return self._notes.get(name)

    def waiting(self, after_row: int, limit: int) -> list[Entry]:
        """The oldest events after a row."""
        with self._lock:
            if self._closed:
                return []
            rows = self._db.execute("SELECT row, topic, payload FROM events WHERE row > ? ORDER BY row", [after_row])
            stored = (Entry(*row) for row in rows if row[0] not in self._undeleted)
            held = (entry for entry in self._unwritten.values() if entry.row > after_row)
            with closing(rows):
                return list(islice(heapq.merge(stored, held), limit))

    def remove(self, rows: Iterable[int]) -> None:
        """Forget events that the broker has."""
        with self._lock:
            if self._closed:
                return
            for row in rows:
                if self._unwritten.pop(row, None):
                    self.depth -= 1
                elif self._db.execute("SELECT 1 FROM events WHERE row = ?", [row]).fetchone():
                    self._undeleted.add(row)
                    self.depth -= 1
            if not self.disk_full:
                self._write()

    def sync(self) -> None:
        """Make what was written proof against a power cut; after a full disk, try to write again."""
        with suppress(OSError):
            room = self.path.stat().st_size + shutil.disk_usage(self.path.parent).free - SPARE_DISK_BYTES
            self._picture_limit_bytes = min(self._limit_bytes, room)
        with self._lock:
            if self.disk_full and not self._closed:
                with suppress(sqlite3.Error):
                    self._db.execute("PRAGMA wal_checkpoint")  # lets the log's own space be used again
                self._changed_notes.add("identity")
                self._write()
            unsynced, self._unsynced = self._unsynced, False
        if unsynced:
            with suppress(OSError), Path(f"{self.path}-wal").open("rb+") as journal:
                os.fsync(journal.fileno())

    def stats(self) -> OutboxStats:
        """The depth, and the losses since the outbox was made."""
        with self._lock:
            return OutboxStats(
                depth=self.depth,
                bytes=self._used_bytes(),
                events_lost=self._notes.get("events_lost", 0),
                pictures_dropped=self._notes.get("pictures_dropped", 0),
                disk_full=self.disk_full,
            )

    def close(self) -> None:
        """Write what can be written, and release the file."""
        self.sync()
        with self._lock:
            if self._unwritten:
                log.error("%s: the disk is full, so %d unsent events are lost.", self.path, len(self._unwritten))
            self._closed = True
            self._db.close()

    def _count(self, name: str, more: int) -> int:
        self._notes[name] = self._notes.get(name, 0) + more
        self._changed_notes.add(name)
        return self._notes[name]

    def _lose(self, count: int) -> None:
        self.depth -= count
        self._count("events_lost", count)

    def _write(self) -> None:
        if self._closed:
            return
        try:
            self._commit()
            while self._trim():
                self._commit()
        except sqlite3.DatabaseError as error:
            if not self.disk_full:
                log.error("%s: cannot be written (%s). Events wait in memory. Free some disk space.", self.path, error)
            self.disk_full = True
        else:
            self.disk_full = False

    def _commit(self) -> None:
        notes = [(name, json.dumps(self._notes[name])) for name in self._changed_notes]
        with self._db:
            if self._undeleted:
                self._db.executemany("DELETE FROM events WHERE row = ?", [[row] for row in self._undeleted])
            if self._unwritten:
                self._db.executemany("INSERT INTO events VALUES (?, ?, ?)", self._unwritten.values())
            if notes:
                self._db.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?)", notes)
        self._unwritten, self._undeleted, self._changed_notes = {}, set(), set()
        self._unsynced = True

    def _used_bytes(self) -> int:
        pages, free = (self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count"))
        return (pages - free) * self._page_bytes

    def _trim(self) -> bool:
        """If over a limit, give up the oldest few pictures or, with none left, events. Returns whether to go on."""
        used_bytes = self._used_bytes()
        if used_bytes <= self._picture_limit_bytes:
            return False
        oldest = "SELECT row, topic, payload FROM events WHERE row > ? ORDER BY row LIMIT ?"
        entries = [Entry(*row) for row in self._db.execute(oldest, [self._stripped_row, TRIM_ROWS])]
        for entry in entries:
            fields = json.loads(entry.payload)
            if fields.pop("picture", None):
                # Deleted and inserted, because shrinking a row in place does not free its page.
                self._undeleted.add(entry.row)
                self._unwritten[entry.row] = entry._replace(payload=json.dumps(fields, separators=(",", ":")))
                self._count("pictures_dropped", 1)
            self._stripped_row = entry.row
        if entries or used_bytes <= self._limit_bytes:
            return bool(entries)
        self._undeleted.update(row for row, _, _ in self._db.execute(oldest, [0, TRIM_ROWS]).fetchall())
        self._lose(len(self._undeleted))
        return bool(self._undeleted)
