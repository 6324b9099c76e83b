"""Which pictures of a watched folder have been taken, kept over restarts."""

import hashlib
import logging
import os
import sqlite3
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge_runtime.damage import set_aside
from edge_runtime.errors import BeltsightError
from edge_runtime.outbox.database import is_damage

FORMAT_VERSION = 1
MISSING_KEPT = 10_000
"""So many files are remembered after they have gone, in case they come back."""
UNREAD = bytes(8)
"""The digest of a file that could not be read."""
UNKNOWN = b"\xff" * 8
"""The digest of a file that a release without a ledger inspected."""

_UNFINISHED = 2**64 - 1
_RECORD = struct.Struct("<QQqq8sQ")
_TABLES = f"""
BEGIN;
CREATE TABLE files (path BLOB PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE clock (row INTEGER PRIMARY KEY, skew_s REAL NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

log = logging.getLogger(__name__)


class Version(NamedTuple):
    """What the file system says of a file. If none of it has changed, nor has the file."""

    inode: int
    size: int
    written_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Version":
        """From `os.stat`."""
        return cls(status.st_ino % 2**64, status.st_size, _fit(status.st_mtime_ns), _fit(status.st_ctime_ns))


class Record(NamedTuple):
    """A picture that was the `number`-th to be handed on."""

    version: Version
    digest: bytes
    number: int


def digest_of(content: bytes | bytearray) -> bytes:
    """Tells pictures apart."""
    return hashlib.sha256(content).digest()[:8]


class Ledger:
    """A picture is entered before it is inspected. The line's state says up to which number results were stored.

    Later entries are taken out at the start, and listed in `unfinished`. Records are packed, since there may be
    hundreds of thousands. While the disk refuses changes, they wait in memory.
    """

    def __init__(self, path: Path, finished: int | None) -> None:
        self.skew_s = 0.0
        """What to add to the folder's times of day to get the station's."""
        self._lock = threading.Lock()
        self._records: dict[str, bytes] = {}
        self._by_inode: dict[bytes, str] = {}
        self._changed: set[str] = set()
        self._missing: dict[str, None] = {}
        try:
            self._db = self._load(path)
        except (sqlite3.Error, TypeError, ValueError) as error:
            self._db = self._start_anew(path, error)
        numbers = {name: int.from_bytes(record[-8:], "little") for name, record in self._records.items()}
        self._count = max([finished or 0, *(number for number in numbers.values() if number != _UNFINISHED)])
        finished = self._count if finished is None else finished
        self.unfinished = {name: self._unpack(name) for name, number in numbers.items() if number > finished}
        # They stay on disk until they are taken again, and must not pass for finished when later numbers are.
        for name, record in self.unfinished.items():
            self.enter(name, record._replace(number=_UNFINISHED))
        self.save()
        for name in self.unfinished:
            del self._records[name], numbers[name]
        self._by_inode = {record[:8]: name for name, record in self._records.items()}
        self.last_name = max(numbers, key=numbers.__getitem__, default="")
        """Of the newest picture."""

    def has(self, name: str, version: Version) -> bool:
        """Whether this very file is entered under this name."""
        return self._records.get(name, b"")[:32] == _RECORD.pack(*version, UNREAD, 0)[:32]

    def get(self, name: str) -> Record | None:
        """What was last taken under a name."""
        return self._unpack(name) if name in self._records else None

    def relatives(self, name: str, inode: int) -> Iterator[tuple[str, Record]]:
        """The records that a file could be: the one with its name, and the one with its inode."""
        for other in dict.fromkeys([name, self._by_inode.get(inode.to_bytes(8, "little"), name)]):
            if record := self.get(other):
                yield other, record

    def enter(self, name: str, record: Record) -> None:
        """Add or replace a record."""
        self._forget(name)
        packed = self._records[name] = _RECORD.pack(*record.version, record.digest, record.number)
        self._by_inode[packed[:8]] = name

    def enter_new(self, name: str, version: Version, digest: bytes) -> int:
        """Add a picture, and return its number."""
        self._count, self.last_name = self._count + 1, name
        self.enter(name, Record(version, digest, self._count))
        # Only now has the folder proved to be there: an unmounted share looks empty.
        if len(self._missing) > 2 * MISSING_KEPT:
            for missing in list(self._missing)[:-MISSING_KEPT]:
                self._forget(missing)
        return self._count

    def note_presence(self, name: str, *, present: bool) -> None:
        """A file has gone from the folder, or come back."""
        if present:
            self._missing.pop(name, None)
        elif name in self._records:
            self._missing[name] = None

    def note_all_present(self, names: set[str]) -> None:
        """These are all the files that the folder holds."""
        self._missing = dict.fromkeys(name for name in self._records if name not in names)

    def drop(self, name: str) -> None:
        """Forget an unfinished picture, which may since have been renamed or lost."""
        if self.unfinished.pop(name, None):
            self._changed.add(name)

    def save(self) -> None:
        """Write the changes."""
        if not self._changed:
            return
        kept = [(os.fsencode(name), self._records[name]) for name in self._changed if name in self._records]
        gone = [[os.fsencode(name)] for name in self._changed if name not in self._records]
        with self._lock, suppress(sqlite3.Error):
            with self._db:
                self._db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?)", kept)
                self._db.executemany("DELETE FROM files WHERE path = ?", gone)
                self._db.execute("INSERT OR REPLACE INTO clock VALUES (0, ?)", [self.skew_s])
            self._changed.clear()

    def close(self) -> None:
        """Release the file. Only this may be called from another thread."""
        with self._lock:
            self._db.close()

    def _unpack(self, name: str) -> Record:
        *version, digest, number = _RECORD.unpack(self._records[name])
        return Record(Version(*version), digest, number)

    def _forget(self, name: str) -> None:
        if (packed := self._records.pop(name, None)) and self._by_inode.get(packed[:8]) == name:
            del self._by_inode[packed[:8]]
        self._missing.pop(name, None)
        self._changed.add(name)

    def _load(self, path: Path | str) -> sqlite3.Connection:
        db = sqlite3.connect(path, check_same_thread=False)
        try:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")  # so that it opens on a full disk too
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise BeltsightError(f"{path}: was written by a newer release. Upgrade Beltsight.")
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + ("" if version else _TABLES))
            self._records = {os.fsdecode(name): record for name, record in db.execute("SELECT path, record FROM files")}
            (self.skew_s,) = db.execute("SELECT skew_s FROM clock").fetchone() or [0.0]
            if any(len(record) != _RECORD.size for record in self._records.values()):
                raise ValueError("a record is cut short")
        except Exception:
            self._records = {}
            db.close()
            raise
        return db

    def _start_anew(self, path: Path, error: Exception) -> sqlite3.Connection:
        log.error("%s: cannot be used (%s), so the folder's pictures may be inspected again.", path, error)
        if is_damage(error) or isinstance(error, TypeError):
            with suppress(OSError, sqlite3.Error):
                set_aside(path, companions=("-wal",))
                return self._load(path)
        return self._load(":memory:")


def _fit(time_ns: int) -> int:
    return max(-(2**63), min(2**63 - 1, time_ns))
