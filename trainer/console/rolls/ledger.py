"""Which roll an event belongs to. A name may be used again, so each run of a roll has a row of its own."""

import sqlite3

from edge_runtime.events.messages import RollEvent
from edge_runtime.events.state import Stats
from trainer.console.records.database import NotFoundError, note, set_note, to_ms
from trainer.console.rolls.four_point import Rules

END_DUE_MS = 10_000
"""A station sends a roll's end once its last frames are done, which is a little after its stats stop naming it."""
_RAN_AT = "(running OR coalesce(ended_ms, left_ms + 1) >= :time_ms)"


def usual_rules(db: sqlite3.Connection) -> Rules:
    """The rules that new rolls get."""
    return Rules.model_validate(note(db, "rules") or {})


def set_usual_rules(db: sqlite3.Connection, rules: Rules) -> None:
    """Rolls that have begun keep their own, so that a grade does not change behind anyone's back."""
    set_note(db, "rules", rules.model_dump())


def read_roll(db: sqlite3.Connection, row: int) -> sqlite3.Row:
    """A row of `rolls`. Raises NotFoundError."""
    roll = db.execute("SELECT * FROM rolls WHERE row = ?", [row]).fetchone()
    if roll is None:
        raise NotFoundError(f"There is no roll {row}. Choose one from the list.")
    return roll


def roll_of(db: sqlite3.Connection, station: str, name: str, time_ms: int, condition: str = "TRUE") -> int:
    """The row of the roll that ran under this name at this time. It is added if none fits."""
    found = db.execute(
        f"SELECT row FROM rolls WHERE station = :station AND name = :name AND {_RAN_AT} AND {condition} ORDER BY row",
        {"station": station, "name": name, "time_ms": time_ms},
    ).fetchone()
    return found["row"] if found else _add(db, station, name)


def record_roll_event(db: sqlite3.Connection, event: RollEvent) -> int:
    """Note a start or an end. Returns the roll's row."""
    values = dict(event) | {"time_ms": to_ms(event.time)}
    # A new roll's first defect can overtake its start. A second start, though, means that an end was lost.
    column = "started_ms" if event.action == "start" else "ended_ms"
    row = values["row"] = roll_of(db, event.station, event.roll, values["time_ms"], f"{column} IS NULL")
    db.execute(
        f"UPDATE rolls SET {column} = :time_ms, width_mm = coalesce(:width_mm, width_mm),"
        " inspected_width_mm = coalesce(:inspected_width_mm, inspected_width_mm) WHERE row = :row",
        values,
    )
    if event.action == "start":
        db.execute(
            "UPDATE rolls SET running = 0, left_ms = :time_ms WHERE running AND grade IS NULL AND station = :station"
            " AND row != :row AND (SELECT running FROM rolls WHERE row = :row)",
            values,
        )
    else:
        db.execute("UPDATE rolls SET running = 0, length_mm = :length_mm WHERE row = :row", values)
        sent = {"defect": event.defects, "extent": event.extents, "gap": event.gaps, "object": event.objects}
        db.executemany(
            "INSERT INTO tallies VALUES (?, ?, 0, ?) ON CONFLICT DO UPDATE SET sent = excluded.sent",
            [(row, kind, count) for kind, count in sent.items()],
        )
    return row


def follow_station(db: sqlite3.Connection, stats: Stats) -> None:
    """Close a roll that its station has left, once its end is overdue. An end that comes after all still counts."""
    values = {"station": stats.station, "name": stats.roll, "time_ms": to_ms(stats.time), "due_ms": END_DUE_MS}
    running = "running AND grade IS NULL AND station = :station AND coalesce(started_ms, 0) < :time_ms"
    db.execute(
        f"UPDATE rolls SET left_ms = iif(name IS :name, NULL, coalesce(left_ms, :time_ms)) WHERE {running}", values
    )
    values["sought"] = any(camera.objects for camera in stats.cameras.values())
    db.execute(f"UPDATE rolls SET sought_objects = :sought WHERE {running} AND name IS :name", values)
    if not stats.outbox.depth:
        db.execute(f"UPDATE rolls SET running = 0 WHERE {running} AND left_ms + :due_ms <= :time_ms", values)


def count_event(db: sqlite3.Connection, row: int, kind: str) -> None:
    """Add a new event to its roll's tally."""
    db.execute(
        "INSERT INTO tallies VALUES (?, ?, 1, NULL) ON CONFLICT DO UPDATE SET received = received + 1", [row, kind]
    )
    mark_changed(db, row)


def mark_changed(db: sqlite3.Connection, row: int | None) -> None:
    """Have `grade_changed_rolls` look at a roll again."""
    if row is not None:
        db.execute("UPDATE rolls SET grade = NULL WHERE row = ? AND grade IS NOT NULL", [row])


def regrade_between(db: sqlite3.Connection, station: str, since_ms: int, until_ms: int) -> None:
    """As `mark_changed`, for each of a station's rolls that ended in or after a period, and began before its end."""
    db.execute(
        "UPDATE rolls SET grade = NULL WHERE station = ? AND ended_ms >= ? AND coalesce(started_ms, 0) <= ?",
        [station, since_ms, until_ms],
    )


def _add(db: sqlite3.Connection, station: str, name: str) -> int:
    values = [station, name, usual_rules(db).model_dump_json()]
    row = db.execute("INSERT INTO rolls (station, name, rules) VALUES (?, ?, ?)", values).lastrowid
    assert row is not None
    return row
