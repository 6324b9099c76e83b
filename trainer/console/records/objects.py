"""Loose objects. A belt may carry hundreds a second, so their events are added up by the hour, and get no rows."""

import sqlite3

from edge_runtime.events.messages import ObjectEvent
from trainer.console.records.database import to_ms
from trainer.console.records.kinds import MAX_MM
from trainer.console.records.losses import find_loss, follow_sequence
from trainer.console.records.throughput import add_throughput
from trainer.console.rolls.ledger import count_event, roll_of

HOUR_MS = 3_600_000
REMEMBERED = 2**16
"""How many ids are kept for each camera. Only what was under way when a connection broke is delivered twice."""
NO_ROLL = 0


def count_object(db: sqlite3.Connection, topic: str, event: ObjectEvent) -> None:
    """Add an object to the totals, unless it is a duplicate. Raises ValueError."""
    if not (0 <= event.size_px < 2**31 and 0 <= (event.size_mm or 0) < MAX_MM):
        raise ValueError("a size is out of range")
    if _came_before(db, topic, event):
        return
    time_ms = to_ms(event.time)
    roll = roll_of(db, event.station, event.roll, time_ms) if event.roll else NO_ROLL
    db.execute("INSERT OR REPLACE INTO object_ids VALUES (?, ?, ?)", [topic, event.sequence % REMEMBERED, event.id])
    size, unit = (event.size_px, "px") if event.size_mm is None else (event.size_mm, "mm")
    own = {"roll": roll, "hour_ms": time_ms - time_ms % HOUR_MS, "label": next(iter(event.labels), "")}
    db.execute(
        "INSERT INTO objects VALUES (:roll, :station, :camera, :hour_ms, :model, :verdict, :label, :unit, 1, :size,"
        " :size, :size) ON CONFLICT DO UPDATE SET count = count + 1, total_size = total_size + :size,"
        " least_size = min(least_size, :size), most_size = max(most_size, :size)",
        vars(event) | own | {"size": size, "unit": unit},
    )
    if event.verdict != "not_inspected":
        add_throughput(db, event.station, event.camera, event.model, time_ms, objects=1)
    if roll != NO_ROLL:
        count_event(db, roll, "object")
    follow_sequence(db, topic, "object", event)


def _came_before(db: sqlite3.Connection, topic: str, event: ObjectEvent) -> bool:
    """Beyond the ids that are kept, an event is known by being old, with a number that was not missed."""
    known = "SELECT 1 FROM object_ids WHERE (topic, slot, id) = (?, ?, ?)"
    if db.execute(known, [topic, event.sequence % REMEMBERED, event.id]).fetchone():
        return True
    old = "SELECT 1 FROM sequences WHERE topic = ? AND last >= ? AND time_ms >= ?"
    is_old = db.execute(old, [topic, event.sequence + REMEMBERED, to_ms(event.time)]).fetchone()
    return bool(is_old) and find_loss(db, topic, event) is None
