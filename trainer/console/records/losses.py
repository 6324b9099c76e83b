"""Events that never arrived, told by the numbers that are missing on each topic. It holds across restarts."""

import sqlite3
from typing import Any

from edge_runtime.events.messages import Event, ObjectEvent
from trainer.console.records.database import to_ms
from trainer.console.rolls.ledger import regrade_between

LISTED = 100
DISORDER_MS = 60_000
"""An object has the time of its best view, so one with a lower number may have a later time."""


def follow_sequence(db: sqlite3.Connection, topic: str, kind: str, event: Event) -> None:
    """Take the number of an event that is not a duplicate. `topic` names the series that the number belongs to."""
    number, time_ms = event.sequence, to_ms(event.time)
    known = db.execute("SELECT last, time_ms FROM sequences WHERE topic = ?", [topic]).fetchone()
    last, since_ms = known or (number - 1, time_ms)
    if number > last + 1:
        db.execute(
            "INSERT INTO losses (topic, kind, station, first, last, since_ms, time_ms) VALUES (?, ?, ?, ?, ?, ?, ?)",
            [topic, kind, event.station, last + 1, number - 1, since_ms, time_ms],
        )
        regrade_between(db, event.station, since_ms, time_ms)
    # A low number that was not missed means that the station has a new outbox, and counts from 1 again.
    if number > last or not _came_late(db, topic, event):
        db.execute("INSERT OR REPLACE INTO sequences VALUES (?, ?, ?)", [topic, number, time_ms])


def list_losses(db: sqlite3.Connection) -> list[dict[str, Any]]:
    """The latest runs of missing numbers."""
    return [dict(loss) for loss in db.execute("SELECT * FROM losses ORDER BY time_ms DESC LIMIT ?", [LISTED])]


def find_loss(db: sqlite3.Connection, topic: str, event: Event) -> sqlite3.Row | None:
    """The run of missing numbers that an event is one of."""
    return db.execute(
        "SELECT * FROM losses WHERE topic = ? AND ? BETWEEN first AND last AND time_ms >= ? ORDER BY row DESC",
        [topic, event.sequence, to_ms(event.time) - DISORDER_MS * isinstance(event, ObjectEvent)],
    ).fetchone()


def _came_late(db: sqlite3.Connection, topic: str, event: Event) -> bool:
    """If the event was thought lost, take it out of its run."""
    number, loss = event.sequence, find_loss(db, topic, event)
    if loss:
        db.execute(
            "INSERT INTO losses SELECT NULL, topic, kind, station, ?, last, time_ms, acknowledged, since_ms FROM losses"
            " WHERE row = ?",
            [number + 1, loss["row"]],
        )
        db.execute("UPDATE losses SET last = ? WHERE row = ?", [number - 1, loss["row"]])
        db.execute("DELETE FROM losses WHERE first > last")
        regrade_between(db, event.station, loss["since_ms"], loss["time_ms"])
    return loss is not None
