"""The outbox: events in order, on disk, within a size limit."""

import heapq
import json
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, TypeVar

from edge_runtime.events.messages import Defect, Event, new_id
from edge_runtime.events.state import OutboxStats
from edge_runtime.outbox.database import (
    FAILURES,
    SEQUENCE,
    is_damage,
    open_database,
    read_note,
    rebuild,
    stand_in,
)
from edge_runtime.outbox.entry import Entry, read_entry
from edge_runtime.outbox.notes import Notes
from edge_runtime.outbox.room import Room, used_bytes
from edge_runtime.outbox.salvage import Wreck
from edge_runtime.outbox.spare import Spare

MAX_HELD_EVENTS = 20_000
"""How many events wait in memory while the disk is full."""
REPAIR_RETRY_S = 10
_IS_STORED = "SELECT 1 FROM events WHERE row = ?"

log = logging.getLogger(__name__)
Result = TypeVar("Result")


class Outbox:
    """Keeps events until they are removed, and small notes that must change in step with them. Thread-safe.

    Every change is made in memory and then written. If the disk refuses, the change stays in memory, where it is
    still sent from, and `sync` tries again. A damaged file is replaced by one with all that can be saved.
    """

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self.path = folder / "outbox.sqlite"
        self.on_add: Callable[[], object] = lambda: None
        self.disk_full = False
        self.damage: str | None = None
        """What became of a damaged file in this run, in words."""
        self.depth = self.last_row = 0
        self.openings = 0
        """Rises when the file is opened again, after which `waiting` may show rows that it had passed over."""
        self._room = Room(self.path, limit_bytes)
        self._lock = threading.Lock()
        self._notes = Notes()
        self._unwritten: dict[int, Entry] = {}
        self._undeleted: set[int] = set()
        self._stored_row = 0
        self._unsynced = self._closed = self._overflowed = False
        self._repair_due_s: float | None = None
        """Set while a stand-in serves for the file."""
        self._open()
        self.identity: str = self.note("identity") or new_id()[:8]
        self.add([], {"identity": self.identity})

    def add(self, events: Sequence[tuple[str, Event]], notes: Mapping[str, Any] | None = None) -> None:
        """Number and store (topic, event) pairs, in one transaction with `notes`."""
        with self._lock:
            for topic, event in events:
                change: dict[str, Any] = {"sequence": self._notes.count(SEQUENCE + topic, 1)}
                if self.disk_full and isinstance(event, Defect) and event.picture:
                    change["picture"] = None
                    self._notes.count("pictures_dropped", 1)
                self.last_row += 1
                self._unwritten[self.last_row] = Entry(self.last_row, topic, event.model_copy(update=change).to_json())
                self.depth += 1
            if notes:
                self._notes.update(notes)
                self._spare.is_stale = True
            self._save()
        if events:
            self.on_add()

    def note(self, name: str) -> Any:
        """The value last given to `add` under this name, or None."""
        return self._notes.values.get(name)

    def waiting(
        self, after_row: int, limit: int, *, topic: str | None = None, skipping: Collection[str] = ()
    ) -> list[Entry]:
        """The oldest events after a row: of one `topic`, or of all but those in `skipping`."""

        def read() -> list[Entry]:
            which = "topic = ?" if topic else f"topic NOT IN ({','.join('?' * len(skipping))})"
            query = f"SELECT row, topic, payload FROM events WHERE row > ? AND {which} ORDER BY row"
            held = (
                entry
                for entry in self._unwritten.values()
                if entry.row > after_row and (entry.topic == topic if topic else entry.topic not in skipping)
            )
            with closing(self._db.execute(query, [after_row, *([topic] if topic else skipping)])) as rows:
                stored = (read_entry(*row) for row in rows if row[0] not in self._undeleted)
                return list(islice(heapq.merge(stored, held), limit))

        with self._lock:
            return self._read(read, [])

    def remove(self, rows: Iterable[int], *, pictures_dropped: int = 0, lost: bool = False) -> None:
        """Forget events that the broker has or, if they are `lost`, that it will never take."""
        with self._lock:
            for row in rows:
                if self._unwritten.pop(row, None) is None:
                    if not self._is_stored(row):
                        continue
                    self._undeleted.add(row)
                self.depth -= 1
                self._notes.count("events_lost", lost)
            self._notes.count("pictures_dropped", pictures_dropped)
            self._save()

    def sync(self) -> None:
        """Make what was written proof against a power cut; after a full disk, try to write again."""
        self._room.measure()
        with self._lock:
            if self._closed:
                return
            if self._repair_due_s is not None and time.monotonic() >= self._repair_due_s:
                self._reopen()
            if self.disk_full:
                with suppress(sqlite3.Error):
                    self._db.execute("PRAGMA wal_checkpoint")  # lets the log's own space be used again
                self._notes.changed.add("identity")
                self._save(retry=True)
            self._spare.copy_notes(self._notes)
            unsynced, self._unsynced = self._unsynced, False
        if unsynced:
            with suppress(OSError), Path(f"{self.path}-wal").open("rb+") as journal:
                os.fsync(journal.fileno())
            self._spare.tally.sync()

    def stats(self) -> OutboxStats:
        """The depth, and the losses since the outbox was made."""
        with self._lock:
            size = self._read(lambda: used_bytes(self._db), 0)
            return OutboxStats(
                depth=self.depth,
                bytes=size,
                events_lost=self._notes.counters["events_lost"],
                pictures_dropped=self._notes.counters["pictures_dropped"],
                disk_full=self.disk_full,
            )

    def close(self) -> None:
        """Write what can be written, and release the file."""
        self._spare.hurry()
        self.sync()
        with self._lock:
            if held := self._held():
                log.error("%s: the disk is full, so %d unsent events are lost.", self.path, held)
                self.depth -= held
            self._closed = True
            self._db.close()
            self._spare.close()

    def _open(self) -> None:
        """Take up where the last run left off, and count as lost what it had and the file has not."""
        self._db, failure = stand_in(), None
        try:
            self._db = open_database(self.path)
            self._notes.adopt(dict(read_note(*row) for row in self._db.execute("SELECT name, value FROM notes")))
            self._count_stored()
        except FAILURES as error:
            failure = error
        self._spare = Spare(self.path)
        tally, missing = self._spare.tally.found, 0
        if failure:
            missing = self._adopt_wreck()
        if failure or not self._notes.values:
            self._notes.adopt(self._spare.notes.found)
        counters = tally.get("counters", {})
        behind = any(self._notes.counters[name] < last for name, last in counters.items() if name.startswith(SEQUENCE))
        self._notes.adopt(counters)
        held, expected = tally["held"] if behind else 0, tally.get("depth", 0)
        lost = max(held, expected - self.depth) if behind and not failure else held
        if lost:
            log.error("%s: the last run could not store %d unsent events, and they are lost.", self.path, lost)
            self._notes.count("events_lost", lost)
        if failure:
            self._stored_row = self.last_row = max(self.last_row, tally.get("last_row", 0))
            self.depth = max(self.depth + missing, expected - held)
            self._replace(failure)
        self._notes.changed.update(self._notes.values, self._notes.counters)

    def _adopt_wreck(self) -> int:
        """Take notes, numbers and depth from a file that SQLite cannot open. Returns how many events it has lost."""
        self._db.close()
        wreck, numbers = Wreck(self.path), dict[str, set[int]]()
        self._notes.adopt(wreck.notes())
        for entry in wreck.events():
            numbers.setdefault(SEQUENCE + entry.topic, set()).add(json.loads(entry.payload)["sequence"])
            self.last_row = max(self.last_row, entry.row)
        self._notes.adopt({name: max(found) for name, found in numbers.items()})
        self.depth = sum(map(len, numbers.values()))
        if self._spare.tally.found:  # which knows better
            return 0
        return sum(self._notes.counters[name] - min(found) + 1 for name, found in numbers.items()) - self.depth

    def _count_stored(self) -> int:
        """Set the depth from the file. Returns by how much it fell."""
        stored, newest = self._db.execute("SELECT count(*), coalesce(max(row), 0) FROM events").fetchone()
        self._undeleted = {row for row in self._undeleted if self._db.execute(_IS_STORED, [row]).fetchone()}
        before, self.depth = self.depth, stored - len(self._undeleted) + len(self._unwritten)
        self.openings += 1
        self._stored_row = max(self._stored_row, newest)
        self.last_row = max(self.last_row, newest)
        return max(0, before - self.depth)

    def _reopen(self) -> None:
        try:
            self._db = open_database(self.path)
            self._notes.count("events_lost", self._count_stored())
            self._repair_due_s = None
        except FAILURES as error:
            self._replace(error)

    def _replace(self, failure: Exception) -> None:
        """Rebuild a damaged file. If it cannot be used for now, as on a full disk, work from memory."""
        self._db.close()
        try:
            if not is_damage(failure):
                raise failure
            self.damage = f"{self.path} is damaged ({failure}), and will be repaired when the disk has room."
            aside = rebuild(self.path, Wreck(self.path).events(), self._notes.values | self._notes.counters)
            self._db = open_database(self.path)
            lost = self._count_stored()
        except (OSError, *FAILURES) as error:
            self._db, self._repair_due_s = stand_in(), time.monotonic() + REPAIR_RETRY_S
            self._refused(error)
            return
        self._notes.count("events_lost", lost)
        self._repair_due_s = None
        self.damage = (
            f"The outbox was damaged ({failure}), and is set aside as {aside}. {self.depth} waiting events were "
            f"saved, and {lost} were lost. Check the disk."
        )

    def _read(self, read: Callable[[], Result], fallback: Result) -> Result:
        for _ in range(0 if self._closed else 2):
            try:
                return read()
            except FAILURES as error:
                self._replace(error)
                self._save()
        return fallback

    def _is_stored(self, row: int) -> bool:
        return row not in self._undeleted and self._read(
            lambda: bool(self._db.execute(_IS_STORED, [row]).fetchone()), False
        )

    def _lose(self, count: int) -> None:
        if count and not self._overflowed:
            self._overflowed = True
            log.error("%s: has no room, so the oldest events are lost. Check the broker and the disk.", self.path)
        self.depth -= count
        self._notes.count("events_lost", count)

    def _held(self) -> int:
        """How many events are in memory only. Those that wait to be stored again without a picture come first."""
        return len(self._unwritten) - sum(1 for _ in takewhile(lambda row: row <= self._stored_row, self._unwritten))

    def _save(self, *, retry: bool = False) -> None:
        if self._closed:
            return
        if retry or not self.disk_full:
            self._write()
        while self.disk_full and len(self._unwritten) > MAX_HELD_EVENTS:
            del self._unwritten[next(iter(self._unwritten))]
            self._lose(1)
        self._spare.write_tally(self._notes, self.depth, self._held(), self.last_row)
        self._unsynced = True

    def _write(self) -> None:
        for may_repair in (True, False):
            try:
                self._commit()
                while self._trim():
                    self._commit()
            except FAILURES as error:
                if may_repair and is_damage(error):
                    self._replace(error)
                    continue
                self._refused(error)
            else:
                self.disk_full = False
            return

    def _refused(self, error: Exception) -> None:
        if not self.disk_full:
            log.error("%s: cannot be written (%s). Events wait in memory. Free some disk space.", self.path, error)
        self.disk_full = True

    def _commit(self) -> None:
        notes = self._notes.changed_rows()
        with self._db:
            if self._undeleted:
                self._db.executemany("DELETE FROM events WHERE row = ?", [[row] for row in self._undeleted])
            if self._unwritten:
                self._db.executemany("INSERT INTO events VALUES (?, ?, ?)", self._unwritten.values())
            if notes:
                self._db.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?)", notes)
        self._unwritten, self._undeleted, self._notes.changed = {}, set(), set()
        self._stored_row = self.last_row

    def _trim(self) -> bool:
        """If over a limit, give up a little. Returns whether to go on."""
        if (cut := self._room.next_cut(self._db)) is None:
            return False
        # A stripped event is deleted and inserted, because shrinking a row in place does not free its page.
        self._undeleted.update(cut.lost, (entry.row for entry in cut.stripped))
        self._unwritten.update({entry.row: entry for entry in cut.stripped})
        self._notes.count("pictures_dropped", len(cut.stripped))
        self._lose(len(cut.lost))
        return True
