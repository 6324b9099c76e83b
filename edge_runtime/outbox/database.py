"""Opening the outbox's SQLite file, and telling damage from a full disk."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from edge_runtime.damage import set_aside
from edge_runtime.errors import BeltsightError
from edge_runtime.outbox.entry import Entry

FORMAT_VERSION = 1
LAST_PLAUSIBLE_VERSION = 255
LOCK_WAIT_S = 2
CHECKPOINT_PAGES = 4000
PAGE_BYTES = 4096
SEQUENCE = "sequence "
"""With a topic, the name of the note that holds its last number."""
LOSSES = ("events_lost", "pictures_dropped")
FAILURES = (sqlite3.Error, ValueError)
"""What using the file can raise. A ValueError is a row that is no longer an event or a note."""

_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
_READ_CODES = (sqlite3.SQLITE_IOERR_READ, sqlite3.SQLITE_IOERR_SHORT_READ, sqlite3.SQLITE_IOERR_CORRUPTFS)
_TABLES = f"""
BEGIN;
CREATE TABLE events (row INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload TEXT NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def is_damage(error: Exception) -> bool:
    """Whether one of the FAILURES lies in the file's content, so that waiting will not cure it."""
    code = getattr(error, "sqlite_errorcode", 0)
    return isinstance(error, ValueError) or code & 0xFF in _DAMAGE_CODES or code in _READ_CODES


def open_database(path: Path) -> sqlite3.Connection:
    """Open or create the file, and lock it against other processes. Text is read as bytes.

    Raises one of the FAILURES for damage or a full disk, and BeltsightError for what only a person can cure.
    """
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(path, timeout=LOCK_WAIT_S, check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise BeltsightError(f"{path}: cannot be opened ({error}). Give a state folder that can be written.") from error
    database.text_factory = bytes
    try:
        _prepare(database, path)
    except Exception as error:
        database.close()
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise BeltsightError(
                f"{path}: is in use by a running station. Stop that one, or give this one its own name or state folder."
            ) from None
        raise
    return database


def stand_in() -> sqlite3.Connection:
    """An empty database that refuses every change, as a full disk does. It serves while the file cannot."""
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.executescript(f"{_TABLES} PRAGMA query_only = ON;")
    return database


def read_note(name: object, value: object) -> tuple[str, Any]:
    """A note from the bytes on disk. Raises ValueError if they are no longer one."""
    if not (isinstance(name, bytes) and isinstance(value, bytes)):
        raise ValueError("a note is not text")
    key, content = name.decode(), json.loads(value.decode())
    if is_counter(key) and not isinstance(content, int):
        raise ValueError(f"the note {key} is not a number")
    return key, content


def is_counter(name: str) -> bool:
    """Whether a note is one of the outbox's own numbers, which only rise."""
    return name in LOSSES or name.startswith(SEQUENCE)


def rebuild(path: Path, events: Iterable[Entry], notes: Mapping[str, Any]) -> Path:
    """Put a new file in a damaged one's place, and return where that went. Raises sqlite3.Error, OSError."""
    draft = path.with_suffix(".new")
    try:
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as database:
            database.executescript(f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = OFF; {_TABLES}")
            with database:
                database.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", events)
                database.executemany("INSERT INTO notes VALUES (?, ?)", [(n, json.dumps(v)) for n, v in notes.items()])
        aside = set_aside(path, companions=("-wal",))
        draft.replace(path)
        return aside
    finally:
        draft.unlink(missing_ok=True)


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= version <= LAST_PLAUSIBLE_VERSION:
        raise ValueError("its header is not an outbox's")
    if version > FORMAT_VERSION:
        raise BeltsightError(
            f"{path}: has outbox format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade Beltsight."
        )
    database.execute(f"PRAGMA page_size = {PAGE_BYTES}")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")  # Outbox.sync waits for the disk, off the events' path
    database.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
    database.executescript("BEGIN EXCLUSIVE; COMMIT;" if version else _TABLES)
    if database.execute("PRAGMA quick_check(1)").fetchone()[0] != b"ok":
        raise ValueError("it fails SQLite's check")
    schema = "SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE type = 'table'"
    with closing(stand_in()) as sound:
        if not set(sound.execute(schema)) <= set(database.execute(schema)):
            raise ValueError("its tables are not an outbox's")
