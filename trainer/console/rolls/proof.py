"""What a Pass must prove: that every event of the roll came, and that its whole length and width were inspected."""

import sqlite3

WIDTH_SLACK_MM = 1
COUNTED = ("defect", "extent", "gap")


def doubts_about_events(db: sqlite3.Connection, roll: sqlite3.Row, gaps: int) -> list[str]:
    """Each reason why a roll or a batch may have had more in it than the records do."""
    tallies = db.execute("SELECT * FROM tallies WHERE roll = ? AND sent IS NOT NULL", [roll["row"]]).fetchall()
    shortfalls = {tally["kind"]: tally["sent"] - tally["received"] for tally in tallies}
    missing = sum(max(short, 0) for short in shortfalls.values())
    maybe_lost = sum(_lost_meanwhile(db, roll, kind) for kind in COUNTED if kind not in shortfalls)
    doubts = [
        (gaps, "Part of it was not inspected."),
        (missing, f"{missing} of its events never reached the console."),
        (maybe_lost, f"Its station lost events while it ran, and up to {maybe_lost} may be its own."),
        (min(shortfalls.values(), default=0) < 0, "It has more events than its station counted for it."),
        (not roll["running"] and roll["ended_ms"] is None, "Its end never reached the console."),
        (roll["started_ms"] is None, "The console did not see its start."),
    ]
    return [text for applies, text in doubts if applies]


def doubts_about(db: sqlite3.Connection, roll: sqlite3.Row, gaps: int, unplaced: int) -> list[str]:
    """Each reason why a roll may be worse than its points say."""
    texts = doubts_about_events(db, roll, gaps)
    if unplaced:
        texts.append(f"{unplaced} of its defects could not be scored, for want of a measured place.")
    if is_wider_than_inspected(roll):
        texts.append(
            f"It is {roll['width_mm']:,.0f} mm wide, and the cameras inspect {roll['inspected_width_mm']:,.0f} mm."
        )
    return texts


def is_wider_than_inspected(roll: sqlite3.Row) -> bool:
    """A station of an earlier release does not say what it inspects, and its width is then taken as given."""
    inspected_mm = roll["inspected_width_mm"]
    return inspected_mm is not None and (roll["width_mm"] or 0) > inspected_mm + WIDTH_SLACK_MM


def _lost_meanwhile(db: sqlite3.Connection, roll: sqlite3.Row, kind: str) -> int:
    """Where no end has counted a kind, only the missing numbers can tell, and they do not name their roll."""
    lost = db.execute(
        "SELECT total(last - first + 1) FROM losses WHERE station = :station AND kind = :kind"
        " AND time_ms >= coalesce(:started_ms, 0) AND since_ms <= coalesce(:ended_ms, :left_ms, since_ms)",
        dict(roll) | {"kind": kind},
    )
    return round(lost.fetchone()[0])
