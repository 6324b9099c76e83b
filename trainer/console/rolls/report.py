"""A roll's grade, with all that it rests on, and all that casts doubt on it."""

import json
import sqlite3
from collections import Counter
from functools import cache
from typing import Any, NamedTuple

from trainer.console.records.database import NotFoundError
from trainer.console.rolls.four_point import Rules, defect_points, merged, points_per_100_square_yards, total_points

LISTED = 2000
"""A report lists this many defects, and as many gaps. Its figures count them all."""
ROLLS_A_PAGE = 50
MIN_SIDE_MM = 1


class Flaw(NamedTuple):
    """A defect that stands. `points` is None if it has no measured place."""

    row: int
    labels: tuple[str, ...]
    review: str | None
    along_mm: float
    across_mm: float
    length_mm: float
    width_mm: float
    points: int | None


def roll_report(db: sqlite3.Connection, row: int) -> dict[str, Any]:
    """Everything that the report shows. Raises NotFoundError."""
    roll = db.execute("SELECT * FROM rolls WHERE row = ?", [row]).fetchone()
    if roll is None:
        raise NotFoundError(f"There is no roll {row}. Choose one from the list.")
    rules = Rules.model_validate_json(roll["rules"])
    flaws, dismissed = _flaws(db, row, rules)
    messages = db.execute("SELECT message FROM events WHERE roll = ? AND kind = 'gap' ORDER BY time_ms", [row])
    gaps = [json.loads(message) for (message,) in messages]
    stretches = _stretches(gaps, roll["length_mm"])
    scored = [(flaw.along_mm, flaw.length_mm, flaw.points) for flaw in flaws if flaw.points]
    points = total_points(scored)
    measured = min(roll["length_mm"] or 0, roll["width_mm"] or 0) >= MIN_SIDE_MM
    score = points_per_100_square_yards(points, roll["length_mm"], roll["width_mm"]) if measured else None
    doubts = _doubts(db, roll, len(gaps), len(flaws) - len(scored) if measured else 0)
    grade = {
        "verdict": _verdict(roll["running"], score, rules, doubts),
        "score": score,
        "points": points,
        "defects": len(flaws),
        "gaps": len(gaps),
    }
    worst = sorted(flaws, key=lambda flaw: -(flaw.points or 0))[:LISTED]
    reach = [*(along + length for along, length, _ in scored), *(end for _, end in stretches)]
    return _heading(roll) | {
        "grade": grade,
        "rules": rules.model_dump(),
        "doubts": doubts,
        "dismissed": dismissed,
        "by_class": Counter(label for flaw in flaws for label in flaw.labels).most_common(),
        "reach_mm": max([roll["length_mm"] or 0, *reach]),
        "uninspected_mm": sum(end - start for start, end in stretches),
        "stretches": stretches,
        "gaps": gaps[:LISTED],
        "defects": [flaw._asdict() for flaw in sorted(worst, key=lambda flaw: (not flaw.points, flaw.along_mm or 0))],
    }


def list_rolls(db: sqlite3.Connection, search: str, after: int | None) -> list[dict[str, Any]]:
    """A page of rolls, newest first, whose name or station holds `search`. A running roll has no grade."""
    rolls = db.execute(
        "SELECT * FROM rolls WHERE (:after IS NULL OR row < :after)"
        " AND (instr(lower(name), lower(:search)) OR instr(lower(station), lower(:search)))"
        " ORDER BY row DESC LIMIT :limit",
        {"after": after, "search": search, "limit": ROLLS_A_PAGE},
    )
    return [_heading(roll) | {"grade": json.loads(roll["grade"] or '{"verdict": "running"}')} for roll in rolls]


def set_rules(db: sqlite3.Connection, row: int, rules: Rules) -> None:
    """Grade one roll by other rules."""
    db.execute("UPDATE rolls SET rules = ?, grade = NULL WHERE row = ?", [rules.model_dump_json(), row])
    grade_changed_rolls(db)


def mark_changed(db: sqlite3.Connection, row: int | None) -> None:
    """Have `grade_changed_rolls` look at a roll again."""
    if row is not None:
        db.execute("UPDATE rolls SET grade = NULL WHERE row = ? AND grade IS NOT NULL", [row])


def grade_changed_rolls(db: sqlite3.Connection) -> None:
    """Keep the grades of finished rolls up to date, so that listing them reads no events."""
    for (row,) in db.execute("SELECT row FROM rolls WHERE grade IS NULL AND running = 0").fetchall():
        db.execute("UPDATE rolls SET grade = ? WHERE row = ?", [json.dumps(roll_report(db, row)["grade"]), row])


def _heading(roll: sqlite3.Row) -> dict[str, Any]:
    return {key: roll[key] for key in ("row", "station", "name", "started_ms", "ended_ms", "length_mm", "width_mm")}


def _flaws(db: sqlite3.Connection, roll: int, rules: Rules) -> tuple[list[Flaw], int]:
    """The defects that stand, with passed frames in which a person found one; and how many alarms were dismissed."""

    @cache
    def read_labels(text: str) -> tuple[tuple[str, ...], bool]:
        labels = tuple(json.loads(text))
        return labels, rules.is_hole(labels)

    flaws, dismissed, cursor = [], 0, db.cursor()
    cursor.row_factory = None
    for row, text, review, along, across, length, width in cursor.execute(
        "SELECT row, labels, review, along_mm, across_mm, length_mm, width_mm FROM events INDEXED BY events_by_roll"
        " WHERE roll = ? AND kind IN ('defect', 'sample') AND (kind = 'defect' OR review = 'relabelled')",
        [roll],
    ):
        if review == "dismissed":
            dismissed += 1
            continue
        labels, is_hole = read_labels(text)
        points = None if along is None else defect_points(max(length, width), is_hole, rules)
        flaws.append(Flaw(row, labels, review, along, across, length, width, points))
    return flaws, dismissed


def _stretches(gaps: list[dict[str, Any]], length_mm: float | None) -> list[tuple[float, float]]:
    """What any camera missed, within the roll."""
    placed = (gap for gap in gaps if "from_mm" in gap and "to_mm" in gap)
    spans = ((max(gap["from_mm"], 0), min(gap["to_mm"], length_mm or gap["to_mm"])) for gap in placed)
    return merged((start, end) for start, end in spans if end > start)


def _doubts(db: sqlite3.Connection, roll: sqlite3.Row, gaps: int, unplaced: int) -> list[str]:
    """Each reason why the roll may be worse than its points say."""
    row = roll["row"]
    defects = db.execute("SELECT count(*) FROM events WHERE roll = ? AND kind = 'defect'", [row]).fetchone()[0]
    missing = max((roll["defects"] or 0) - defects, 0) + max((roll["gaps"] or 0) - gaps, 0)
    # The end's own counts settle whether defects and gaps are missing. Without them, only the numbering can tell.
    lost = db.execute(
        "SELECT total(last - first + 1) FROM losses WHERE roll = ? AND (kind = 'extent' OR (? AND kind != 'roll'))",
        [row, roll["defects"] is None],
    ).fetchone()[0]
    doubts = [
        (gaps, "Part of it was not inspected."),
        (missing or lost, f"{missing + round(lost)} of its events never reached the console."),
        (not roll["running"] and roll["ended_ms"] is None, "Its end never reached the console."),
        (roll["started_ms"] is None and roll["defects"] is None, "The console did not see its start."),
        (unplaced, f"{unplaced} of its defects could not be scored, for want of a measured place."),
    ]
    return [text for applies, text in doubts if applies]


def _verdict(running: bool, score: float | None, rules: Rules, doubts: list[str]) -> str:
    if running:
        return "running"
    if score is not None and round(score, 6) > rules.limit:
        return "fail"  # what was not seen could only add points
    if doubts:
        return "incomplete"
    return "ungraded" if score is None else "pass"
