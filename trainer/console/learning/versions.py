"""Model versions: which model came from which, and which reviews each has learnt.

A review is for the model that raised its event, and for that model's relatives. So a model for another product, put on
the same camera, is not taught the old product's frames; and after a rollback, what was undone can be taught again.
The records' format calls their table `lessons`.
"""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

from trainer.console.learning.frames import GONE
from trainer.console.records.database import now_ms
from trainer.console.records.feed import Record, as_record

_UNTAUGHT = (
    "FROM events e INDEXED BY events_reviewed WHERE review IS NOT NULL"
    " AND (e.model = :root OR e.model IN (SELECT model FROM lessons WHERE root = :root))"
    " AND NOT EXISTS (SELECT 1 FROM taught t WHERE (t.model, t.row, t.reviewed_ms) = (:model, e.row, e.reviewed_ms))"
)


def untaught_counts(db: sqlite3.Connection, model: str) -> dict[str, int]:
    """How many reviews of each sort a model has yet to learn. Those that it never can are counted as `gone`."""
    counts = f"SELECT iif(frame_problem = :gone, 'gone', review) AS sort, count(*) {_UNTAUGHT} GROUP BY sort"
    return dict(db.execute(counts, _family(db, model) | {"gone": GONE}).fetchall())


def untaught_events(db: sqlite3.Connection, model: str) -> list[Record]:
    """The reviewed events that a model has yet to learn, with all other reviews of the same frames."""
    events = db.execute(
        f"SELECT * FROM events INDEXED BY events_reviewed WHERE review IS NOT NULL AND (row IN (SELECT row {_UNTAUGHT})"
        f" OR frame_digest IN (SELECT frame_digest {_UNTAUGHT})) ORDER BY row",
        _family(db, model),
    )
    return [as_record(event) for event in events]


def record_version(
    db: sqlite3.Connection, model: str, parent: str, file: str, events: Iterable[Record], result: dict[str, Any]
) -> list[str]:
    """Note a new model. Returns the files of the parent's earlier versions that were never sent, which it replaces."""
    unsent = db.execute("SELECT model, file FROM lessons WHERE parent = ? AND NOT sent", [parent]).fetchall()
    for table in ("lessons", "taught"):
        db.executemany(f"DELETE FROM {table} WHERE model = ?", [[version["model"]] for version in unsent])
    db.execute(
        "INSERT INTO lessons (model, parent, root, file, time_ms, result) VALUES (?, ?, ?, ?, ?, ?)",
        [model, parent, root_of(db, parent), file, now_ms(), json.dumps(result)],
    )
    db.execute("INSERT INTO taught SELECT ?, row, reviewed_ms FROM taught WHERE model = ?", [model, parent])
    learnt = [[model, event["row"], event["reviewed_ms"]] for event in events]
    db.executemany("INSERT OR REPLACE INTO taught VALUES (?, ?, ?)", learnt)
    return [version["file"] for version in unsent]


def record_copy(db: sqlite3.Connection, model: str, parent: str, file: str) -> None:
    """Note a model that has learnt just what its parent has, and is being sent. It has no result."""
    values = [model, parent, root_of(db, parent), file, now_ms()]
    db.execute("INSERT OR IGNORE INTO lessons VALUES (?, ?, ?, ?, ?, 1, 'null')", values)
    db.execute("INSERT OR IGNORE INTO taught SELECT ?, row, reviewed_ms FROM taught WHERE model = ?", [model, parent])


def latest_version(db: sqlite3.Connection, parent: str) -> dict[str, Any] | None:
    """The newest model that was taught from `parent`. It is `stale` if a review that it learnt has since changed."""
    version = db.execute(
        "SELECT * FROM lessons WHERE parent = ? AND result != 'null' ORDER BY rowid DESC", [parent]
    ).fetchone()
    if version is None:
        return None
    changed = db.execute(
        "SELECT 1 FROM taught t JOIN events e USING (row) WHERE t.model = ? AND t.reviewed_ms != e.reviewed_ms"
        " AND (t.row, t.reviewed_ms) NOT IN (SELECT row, reviewed_ms FROM taught WHERE model = ?)",
        [version["model"], parent],
    ).fetchone()
    return dict(version) | {"result": json.loads(version["result"]), "stale": changed is not None}


def root_of(db: sqlite3.Connection, model: str) -> str:
    """The first model of its line of descent."""
    version = db.execute("SELECT root FROM lessons WHERE model = ?", [model]).fetchone()
    return version["root"] if version else model


def _family(db: sqlite3.Connection, model: str) -> dict[str, str]:
    return {"model": model, "root": root_of(db, model)}
