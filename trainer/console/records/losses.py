"""Events that never arrived, told by the numbers that are missing on each topic. It holds across restarts."""

import sqlite3
from typing import Any

from edge_runtime.events.messages import Event
from trainer.console.records.database import to_ms

LISTED = 100


def follow_sequence(db: sqlite3.Connection, topic: str, kind: str, event: Event, roll: int | None) -> None:
    """Take the number of an event that is not a duplicate."""
    number = event.sequence
    known = db.execute("SELECT last FROM sequences WHERE topic = ?", [topic]).fetchone()
    last = known["last"] if known else number - 1
    if number > last + 1:
        db.execute(
            "INSERT INTO losses (topic, kind, station, first, last, time_ms, roll) VALUES (?, ?, ?, ?, ?, ?, ?)",
            [topic, kind, event.station, last + 1, number - 1, to_ms(event.time), roll],
        )
    # A low number that was not missed means that the station has a new outbox, and counts from 1 again.
    if number > last or not _came_late(db, topic, event):
        db.execute("INSERT OR REPLACE INTO sequences VALUES (?, ?)", [topic, number])


def list_losses(db: sqlite3.Connection) -> list[dict[str, Any]]:
    """The latest runs of missing numbers."""
    return [dict(loss) for loss in db.execute("SELECT * FROM losses ORDER BY time_ms DESC LIMIT ?", [LISTED])]


def _came_late(db: sqlite3.Connection, topic: str, event: Event) -> bool:
    """If the event was thought lost, take it out of its run."""
    number = event.sequence
    loss = db.execute(
        "SELECT row FROM losses WHERE topic = ? AND ? BETWEEN first AND last AND time_ms >= ? ORDER BY row DESC",
        [topic, number, to_ms(event.time)],
    ).fetchone()
    if loss:
        db.execute(
            "INSERT INTO losses SELECT NULL, topic, kind, station, ?, last, time_ms, roll, acknowledged FROM losses"
            " WHERE row = ?",
            [number + 1, loss["row"]],
        )
        db.execute("UPDATE losses SET last = ? WHERE row = ?", [number - 1, loss["row"]])
        db.execute("DELETE FROM losses WHERE first > last")
    return loss is not None
