"""From a batch of MQTT messages to rows, in one transaction."""

import sqlite3
from collections.abc import Iterable

from edge_runtime.events.lines import printable
from edge_runtime.events.messages import Defect, Event, ObjectEvent, RollEvent, Sample
from edge_runtime.events.reading import MessageError, parse
from edge_runtime.events.state import CameraStatus, StationStatus, Stats
from edge_runtime.mqtt.session import Received
from trainer.console.records.database import Database, as_json, note, now_ms, set_note, to_ms
from trainer.console.records.kinds import KINDS, place_columns
from trainer.console.records.labels import index_labels, own_labels
from trainer.console.records.losses import follow_sequence
from trainer.console.records.objects import count_object
from trainer.console.records.previews import Previews
from trainer.console.records.throughput import follow_camera
from trainer.console.rolls.ledger import count_event, follow_station, record_roll_event, roll_of
from trainer.console.rolls.report import grade_changed_rolls

MAX_PROBLEM_LENGTH = 300


def store(database: Database, batch: Iterable[Received], preview_bytes: int) -> None:
    """Store what is new, drop duplicates, and count what is malformed. Raises sqlite3.Error, and then stores none."""
    with database.writing() as db:
        previews = Previews(db)
        for received in batch:
            db.execute("SAVEPOINT message")
            try:
                _store_message(db, received, previews)
            except (MessageError, ValueError, OverflowError) as error:
                db.execute("ROLLBACK TO message")
                _count_malformed(db, received.topic, error)
            db.execute("RELEASE message")
        previews.trim(preview_bytes)
        grade_changed_rolls(db)


def _store_message(db: sqlite3.Connection, received: Received, previews: Previews) -> None:
    if not received.payload:  # someone cleared a retained message
        db.execute("DELETE FROM states WHERE topic = ?", [received.topic])
        return
    message = parse(received.topic, received.payload)
    db.execute("INSERT OR IGNORE INTO stations VALUES (?)", [message.station])
    if not isinstance(message, Event | Sample):
        if not isinstance(message, StationStatus):
            as_json(message.model_dump(mode="json"))
        if isinstance(message, CameraStatus):
            follow_camera(db, message)
        db.execute("INSERT OR REPLACE INTO states VALUES (?, ?)", [received.topic, received.payload])
        if isinstance(message, Stats):
            follow_station(db, message)
    elif isinstance(message, ObjectEvent):
        count_object(db, received.topic, message)
    elif not db.execute("SELECT 1 FROM events WHERE id = ?", [message.id]).fetchone():
        row = _store_event(db, received.topic, message)
        if isinstance(message, Defect | Sample) and message.picture:
            previews.add(row, message.picture)


def _store_event(db: sqlite3.Connection, topic: str, event: Event | Sample) -> int:
    kind = topic.rpartition("/")[2]
    fields = event.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"picture"})
    labels = own_labels(fields)
    if isinstance(event, RollEvent):
        roll: int | None = record_roll_event(db, event)
    else:
        roll = roll_of(db, event.station, event.roll, to_ms(event.time)) if event.roll else None
    identity = [event.id, kind, event.station, fields.get("camera"), to_ms(event.time), roll, fields.get("model")]
    row = db.execute(
        "INSERT INTO events (id, kind, station, camera, time_ms, roll, model, labels, along_mm, across_mm, length_mm,"
        " width_mm, message) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [*identity, as_json(labels), *place_columns(getattr(event, "place", None)), as_json(fields)],
    ).lastrowid
    assert row is not None
    index_labels(db, row, labels)
    if roll is not None:
        count_event(db, roll, kind)
    if isinstance(event, Event):
        follow_sequence(db, topic, kind, event)
    KINDS[kind].apply(db, event)
    return row


def _count_malformed(db: sqlite3.Connection, topic: str, error: Exception) -> None:
    problem = str(error) if isinstance(error, MessageError) else f"{topic}: carries a malformed message ({error})."
    count = (note(db, "malformed") or {}).get("count", 0) + 1
    set_note(db, "malformed", {"count": count, "last": printable(problem[:MAX_PROBLEM_LENGTH]), "time_ms": now_ms()})
