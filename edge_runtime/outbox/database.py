"""Opening the outbox's SQLite file."""

import sqlite3
from pathlib import Path

from edge_runtime.errors import BeltsightError

FORMAT_VERSION = 1
LOCK_WAIT_S = 2
CHECKPOINT_PAGES = 4000

_TABLES = f"""
BEGIN;
CREATE TABLE events (row INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload TEXT NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def open_database(path: Path) -> sqlite3.Connection:
    """Open or create the file, and lock it against other processes. Raises BeltsightError."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(path, timeout=LOCK_WAIT_S, check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise BeltsightError(f"{path}: cannot be opened ({error}). Give a state folder that can be written.") from error
    try:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version <= FORMAT_VERSION:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = NORMAL")  # Outbox.sync waits for the disk, off the events' path
            database.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
            database.executescript("BEGIN EXCLUSIVE; COMMIT;" if version else _TABLES)
            return database
        problem = f"has outbox format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade Beltsight."
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            problem = "is in use by a running station. Stop that one, or give this one its own name or state folder."
        else:
            problem = f"cannot be used ({error}). Free some disk space or, if the file is damaged, move it aside."
    database.close()
    raise BeltsightError(f"{path}: {problem}")
