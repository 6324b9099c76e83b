"""The console's SQLite file: one writer at a time, and any number of readers."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from edge_runtime.errors import BeltsightError
from edge_runtime.events.messages import new_id
from trainer.console.records.migrations import MIGRATIONS

FORMAT_VERSION = len(MIGRATIONS)
CACHE_KIB = 64 * 1024
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class NotFoundError(BeltsightError):
    """The records have no such thing."""


class Database:
    """Opens or creates the records in `folder`, which no other console may use meanwhile. Raises BeltsightError."""

    def __init__(self, folder: Path) -> None:
        self.path = folder.absolute() / "console.sqlite"
        self._lock = threading.Lock()
        try:
            with ExitStack() as opened:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                # SQLite's own file lock works on every system, and ends with the process.
                claim = sqlite3.connect(folder / "console.lock", timeout=0, check_same_thread=False)
                opened.enter_context(closing(claim)).execute("BEGIN EXCLUSIVE")
                self._writer = opened.enter_context(closing(self._connect()))
                self._prepare()
                self._opened = opened.pop_all()
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                cure = "Another console uses it. Stop that one, or give another --state-dir."
            else:
                cure = "Give a --state-dir that can be written or, if the file is damaged, move it aside."
            raise BeltsightError(f"{self.path}: cannot be used ({error}). {cure}") from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction, which is on the disk when the block ends."""
        with self._lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """The records as they are at one moment. It does not hold the writer up."""
        with closing(self._connect()) as db:
            db.execute("BEGIN")
            yield db

    def close(self) -> None:
        """Release the folder."""
        with self._lock:
            self._opened.close()

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        db.row_factory = sqlite3.Row
        return db

    def _prepare(self) -> None:
        version = self._writer.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise BeltsightError(
                f"{self.path}: has format {version}, and this release reads formats up to {FORMAT_VERSION}. "
                "Upgrade Beltsight, or give another --state-dir."
            )
        for setting in ("journal_mode = WAL", "synchronous = FULL", f"cache_size = -{CACHE_KIB}"):
            self._writer.execute(f"PRAGMA {setting}")
        for number, migrate in enumerate(MIGRATIONS[version:], version + 1):
            with self.writing() as db:
                migrate(db)
                db.execute(f"PRAGMA user_version = {number}")
        with self.writing() as db:
            self.identity: str = note(db, "identity") or new_id()[:12]
            set_note(db, "identity", self.identity)


def note(db: sqlite3.Connection, name: str) -> Any:
    """The value last given to `set_note`, or None."""
    found = db.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
    return found and json.loads(found["value"])


def set_note(db: sqlite3.Connection, name: str, value: Any) -> None:
    """Keep a small value."""
    db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [name, json.dumps(value)])


def as_json(value: Any) -> str:
    """A value as the tables hold it. Raises ValueError for a number that is not finite, which no page could read."""
    return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))


def to_ms(moment: datetime) -> int:
    """A time as the tables hold it: milliseconds since 1970."""
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def from_ms(time_ms: int) -> datetime:
    """The reverse of `to_ms`, in UTC."""
    return _EPOCH + timedelta(milliseconds=time_ms)


def now_ms() -> int:
    """The present, as the tables hold it."""
    return time.time_ns() // 10**6
