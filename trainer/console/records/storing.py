"""From a batch of MQTT messages to rows, in one transaction."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any

from edge_runtime.events.lines import printable
from edge_runtime.events.messages import Defect, Event, Extent, Gap, Place, RollEvent, Sample
from edge_runtime.events.reading import MessageError, parse
from edge_runtime.events.state import StationStatus
from edge_runtime.mqtt.session import Received
from trainer.console.records.database import Database, note, now_ms, set_note, to_ms
from trainer.console.records.losses import follow_sequence
from trainer.console.records.previews import Previews
from trainer.console.rolls.ledger import record_roll_event, roll_of
from trainer.console.rolls.report import grade_changed_rolls, mark_changed

MAX_MM = 1e15
MAX_PROBLEM_LENGTH = 300
_LATER_EXTENTS = (
    "SELECT message FROM events INDEXED BY events_by_station WHERE kind = 'extent' AND station = ? AND time_ms >= ?"
    " AND json_extract(message, '$.defect') = ? ORDER BY time_ms, row"
)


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


def own_labels(message: dict[str, Any]) -> list[str]:
    """What the model called an event. A station of the first release also gave the labels of its neighbours."""
    if message.get("regions") and "along_mm" in message.get("place", {}):
        return list(dict.fromkeys(region["label"] for region in message["regions"]))
    return list(dict.fromkeys(message.get("labels", [])))


def set_labels(db: sqlite3.Connection, row: int, labels: Sequence[str]) -> None:
    """Replace an event's labels."""
    old, kind, time_ms = db.execute("SELECT labels, kind, time_ms FROM events WHERE row = ?", [row]).fetchone()
    keys = [[label, kind, time_ms, row] for label in json.loads(old)]
    db.executemany("DELETE FROM labels WHERE label = ? AND kind = ? AND time_ms = ? AND row = ?", keys)
    db.execute("UPDATE events SET labels = ? WHERE row = ?", [_as_json(labels), row])
    _index_labels(db, row, labels)


def _index_labels(db: sqlite3.Connection, row: int, labels: Sequence[str]) -> None:
    """Let the feed find an event by each of its labels."""
    for label in labels:
        db.execute("INSERT INTO labels SELECT ?, kind, time_ms, row, station FROM events WHERE row = ?", [label, row])
        db.execute("INSERT OR IGNORE INTO classes VALUES (?)", [label])


def _store_message(db: sqlite3.Connection, received: Received, previews: Previews) -> None:
    if not received.payload:  # someone cleared a retained message
        db.execute("DELETE FROM states WHERE topic = ?", [received.topic])
        return
    message = parse(received.topic, received.payload)
    db.execute("INSERT OR IGNORE INTO stations VALUES (?)", [message.station])
    if not isinstance(message, Event | Sample):
        if not isinstance(message, StationStatus):
            _as_json(message.model_dump(mode="json"))
        db.execute("INSERT OR REPLACE INTO states VALUES (?, ?)", [received.topic, received.payload])
    elif not db.execute("SELECT 1 FROM events WHERE id = ?", [message.id]).fetchone():
        row = _store_event(db, received.topic, message)
        if isinstance(message, Defect | Sample) and message.picture:
            previews.add(row, message.picture)


def _store_event(db: sqlite3.Connection, topic: str, event: Event | Sample) -> int:
    kind = topic.rpartition("/")[2]
    fields = event.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"picture"})
    labels = own_labels(fields)
    if isinstance(event, RollEvent):
        _check_millimetres(sizes=[event.length_mm, event.width_mm])
        roll: int | None = record_roll_event(db, event)
    else:
        roll = roll_of(db, event.station, event.roll, to_ms(event.time)) if event.roll else None
    identity = [event.id, kind, event.station, fields.get("camera"), to_ms(event.time), roll, fields.get("model")]
    row = db.execute(
        "INSERT INTO events (id, kind, station, camera, time_ms, roll, model, labels, along_mm, across_mm, length_mm,"
        " width_mm, message) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [*identity, _as_json(labels), *_columns(getattr(event, "place", None)), _as_json(fields)],
    ).lastrowid
    assert row is not None
    _index_labels(db, row, labels)
    mark_changed(db, roll)
    if isinstance(event, Event):
        follow_sequence(db, topic, kind, event, roll)
    if isinstance(event, Extent):
        _revise(db, event)
    elif isinstance(event, Defect):  # while a broker refuses defects, their extents overtake them
        for (message,) in db.execute(_LATER_EXTENTS, [event.station, to_ms(event.time), event.id]).fetchall():
            _revise(db, Extent.model_validate_json(message))
    if isinstance(event, Gap):
        _check_millimetres(positions=[event.from_mm, event.to_mm])
        _raise_gap_alarm(db, event)
    return row


def _revise(db: sqlite3.Connection, extent: Extent) -> None:
    """Give a defect its latest place, labels and score. A label that a person gave or confirmed stays."""
    found = db.execute("SELECT * FROM events WHERE id = ? AND station = ?", [extent.defect, extent.station]).fetchone()
    if found is None:
        return
    message = json.loads(found["message"])
    if extent.labels and found["review"] is None:
        message |= {"labels": extent.labels, "score": message["score"] if extent.score is None else extent.score}
        message["regions"] = [region | {"label": extent.labels[0]} for region in message["regions"]]
        set_labels(db, found["row"], extent.labels)
    db.execute(
        "UPDATE events SET along_mm = ?, across_mm = ?, length_mm = ?, width_mm = ?, message = ? WHERE row = ?",
        [*_columns(extent.place), _as_json(message), found["row"]],
    )


def _raise_gap_alarm(db: sqlite3.Connection, gap: Gap) -> None:
    db.execute(
        "INSERT INTO unseen_gaps VALUES (?, ?, 1, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + 1,"
        " frames = frames + excluded.frames, from_ms = min(from_ms, excluded.from_ms),"
        " until_ms = max(until_ms, excluded.until_ms), detail = excluded.detail",
        [gap.station, gap.camera, gap.frames, to_ms(gap.time), to_ms(gap.until), gap.detail],
    )


def _columns(place: Place | None) -> list[float | None]:
    if place is None:
        return [None] * 4
    _check_millimetres(positions=[place.along_mm, place.across_mm], sizes=[place.length_mm, place.width_mm])
    return [place.along_mm, place.across_mm, place.length_mm, place.width_mm]


def _check_millimetres(positions: Sequence[float | None] = (), sizes: Sequence[float | None] = ()) -> None:
    """Raises ValueError for a negative size, and for numbers that would overflow a grade."""
    if not all(abs(mm or 0) < MAX_MM for mm in [*positions, *sizes]) or any((mm or 0) < 0 for mm in sizes):
        raise ValueError("a position or a size is out of range")


def _as_json(value: Any) -> str:
    """Raises ValueError for a number that is not finite, which no page could read."""
    return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))


def _count_malformed(db: sqlite3.Connection, topic: str, error: Exception) -> None:
    problem = str(error) if isinstance(error, MessageError) else f"{topic}: carries a malformed message ({error})."
    count = (note(db, "malformed") or {}).get("count", 0) + 1
    set_note(db, "malformed", {"count": count, "last": printable(problem[:MAX_PROBLEM_LENGTH]), "time_ms": now_ms()})
