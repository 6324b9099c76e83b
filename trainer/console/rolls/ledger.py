"""Which roll an event belongs to. A name may be used again, so each run of a roll has a row of its own."""

import sqlite3

from edge_runtime.events.messages import RollEvent
from trainer.console.records.database import note, set_note, to_ms
from trainer.console.rolls.four_point import Rules


def usual_rules(db: sqlite3.Connection) -> Rules:
    """The rules that new rolls get."""
    return Rules.model_validate(note(db, "rules") or {})


def set_usual_rules(db: sqlite3.Connection, rules: Rules) -> None:
    """Rolls that have begun keep their own, so that a grade does not change behind anyone's back."""
    set_note(db, "rules", rules.model_dump())


def roll_of(db: sqlite3.Connection, station: str, name: str, time_ms: int) -> int:
    """The row of the roll that ran under this name at this time. It is added if its start has not been seen."""
    found = db.execute(
        "SELECT row FROM rolls WHERE station = ? AND name = ? AND (running OR ended_ms >= ?) ORDER BY row LIMIT 1",
        [station, name, time_ms],
    ).fetchone()
    return found["row"] if found else _add(db, station, name)


def record_roll_event(db: sqlite3.Connection, event: RollEvent) -> int:
    """Note a start or an end. Returns the roll's row."""
    time_ms = to_ms(event.time)
    # A new roll's first defect can overtake its start. A second start, though, means that an end was lost.
    found = db.execute(
        "SELECT row FROM rolls WHERE station = ? AND name = ? AND running AND (? OR started_ms IS NULL)",
        [event.station, event.roll, event.action == "end"],
    ).fetchone()
    row: int = found["row"] if found else _add(db, event.station, event.roll)
    if event.action == "start":
        db.execute("UPDATE rolls SET started_ms = ?, width_mm = ? WHERE row = ?", [time_ms, event.width_mm, row])
        db.execute(
            "UPDATE rolls SET running = 0 WHERE running AND grade IS NULL AND station = ? AND row != ?",
            [event.station, row],
        )
    else:
        db.execute(
            "UPDATE rolls SET running = 0, ended_ms = ?, width_mm = coalesce(?, width_mm), length_mm = ?, defects = ?,"
            " gaps = ? WHERE row = ?",
            [time_ms, event.width_mm, event.length_mm, event.defects, event.gaps, row],
        )
    return row


def _add(db: sqlite3.Connection, station: str, name: str) -> int:
    values = [station, name, usual_rules(db).model_dump_json()]
    row = db.execute("INSERT INTO rolls (station, name, rules) VALUES (?, ?, ?)", values).lastrowid
    assert row is not None
    return row
