"""A roll's grade, with all that it rests on, and all that casts doubt on it."""

import json
import sqlite3
from collections import Counter
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from trainer.console.rolls.batch import count_batch, is_batch, object_classes
from trainer.console.rolls.four_point import (
    MAX_POINTS,
    Points,
    Rules,
    Whole,
    merged,
    points_per_100_square_yards,
    score_defects,
)
from trainer.console.rolls.ledger import read_roll
from trainer.console.rolls.proof import doubts_about, is_wider_than_inspected

LISTED = 2000
"""A report lists this many defects, and as many gaps. Its figures count them all."""
ROLLS_A_PAGE = 50
MIN_SIDE_MM = 1
_STANDING = (
    "FROM events INDEXED BY standing_defects"
    " WHERE roll = ? AND (review = 'relabelled' OR kind = 'defect' AND review IS NOT 'dismissed')"
)
_HEADING = ("row", "station", "name", "started_ms", "ended_ms", "length_mm", "width_mm", "inspected_width_mm")


class Scored(NamedTuple):
    """The defects that stand, with passed frames in which a person found one. `rows` have a measured place."""

    rows: Whole
    points: Points
    reach_mm: float
    unplaced: int
    by_class: Counter[str]


def roll_report(db: sqlite3.Connection, row: int) -> dict[str, Any]:
    """Everything that the report shows. Raises NotFoundError."""
    roll = read_roll(db, row)
    gaps = "FROM events INDEXED BY events_by_roll WHERE roll = ? AND kind = 'gap' ORDER BY time_ms"
    spans = db.execute(f"SELECT json_extract(message, '$.from_mm'), json_extract(message, '$.to_mm') {gaps}", [row])
    stretches = _stretches(spans.fetchall(), roll["length_mm"])
    dismissed = "SELECT count(*) FROM events INDEXED BY events_reviewed WHERE review = 'dismissed' AND kind = 'defect'"
    report = roll_heading(roll) | {
        "dismissed": db.execute(f"{dismissed} AND roll = ?", [row]).fetchone()[0],
        "uninspected_mm": sum(end - start for start, end in stretches),
        "stretches": stretches,
        "gaps": [json.loads(text) for (text,) in db.execute(f"SELECT message {gaps} LIMIT {LISTED}", [row])],
    }
    if is_batch(db, roll):
        grade, doubts = count_batch(db, roll, _count_gaps(db, row))
        return report | {"grade": grade, "doubts": doubts, "classes": object_classes(db, row)}
    rules = Rules.model_validate_json(roll["rules"])
    scored = _score(db, row, rules)
    grade, doubts = _grade(db, roll, rules, scored)
    return report | {
        "grade": grade,
        "earlier_grade": json.loads(roll["earlier_grade"] or "null"),
        "rules": rules.model_dump(),
        "doubts": doubts,
        "by_class": scored.by_class.most_common(),
        "reach_mm": max([roll["length_mm"] or 0, scored.reach_mm, *(end for _, end in stretches)]),
        "defects": _worst(db, row, scored),
    }


def list_rolls(db: sqlite3.Connection, search: str, after: int | None) -> list[dict[str, Any]]:
    """A page of rolls, newest first, whose name or station holds `search`. A running roll has no grade."""
    rolls = db.execute(
        "SELECT * FROM rolls WHERE (:after IS NULL OR row < :after)"
        " AND (instr(lower(name), lower(:search)) OR instr(lower(station), lower(:search)))"
        " ORDER BY row DESC LIMIT :limit",
        {"after": after, "search": search, "limit": ROLLS_A_PAGE},
    )
    return [roll_heading(roll) | {"grade": _grade_of(db, roll)} for roll in rolls.fetchall()]


def set_rules(db: sqlite3.Connection, row: int, rules: Rules) -> None:
    """Grade one roll by other rules."""
    db.execute("UPDATE rolls SET rules = ?, grade = NULL WHERE row = ?", [rules.model_dump_json(), row])
    grade_changed_rolls(db)


def grade_changed_rolls(db: sqlite3.Connection) -> None:
    """Keep the grades of finished rolls up to date, so that listing them reads no events."""
    for roll in db.execute("SELECT * FROM rolls WHERE grade IS NULL AND running = 0").fetchall():
        db.execute("UPDATE rolls SET grade = ? WHERE row = ?", [json.dumps(_grade_of(db, roll)), roll["row"]])


def roll_heading(roll: sqlite3.Row) -> dict[str, Any]:
    """What a roll is, apart from its grade."""
    return {key: roll[key] for key in _HEADING}


def _grade_of(db: sqlite3.Connection, roll: sqlite3.Row) -> dict[str, Any]:
    if roll["running"]:
        return {"verdict": "running"}
    if roll["grade"]:
        return json.loads(roll["grade"])
    if is_batch(db, roll):
        return count_batch(db, roll, _count_gaps(db, roll["row"]))[0]
    rules = Rules.model_validate_json(roll["rules"])
    return _grade(db, roll, rules, _score(db, roll["row"], rules))[0]


def _grade(db: sqlite3.Connection, roll: sqlite3.Row, rules: Rules, scored: Scored) -> tuple[dict[str, Any], list[str]]:
    """The grade, and the doubts about it."""
    gaps = _count_gaps(db, roll["row"])
    points = int(scored.points.counted.sum())
    measured = min(roll["length_mm"] or 0, roll["width_mm"] or 0) >= MIN_SIDE_MM
    score = points_per_100_square_yards(points, roll["length_mm"], roll["width_mm"]) if measured else None
    doubts = doubts_about(db, roll, gaps, scored.unplaced if measured else 0)
    if score and is_wider_than_inspected(roll) and roll["inspected_width_mm"] >= MIN_SIDE_MM:
        doubts.append(f"On that width alone, it scores {score * roll['width_mm'] / roll['inspected_width_mm']:,.2f}.")
    verdict, defects = _verdict(roll["running"], score, rules, doubts), len(scored.rows) + scored.unplaced
    return {"verdict": verdict, "score": score, "points": points, "defects": defects, "gaps": gaps}, doubts


def _count_gaps(db: sqlite3.Connection, roll: int) -> int:
    return db.execute("SELECT count(*) FROM events WHERE roll = ? AND kind = 'gap'", [roll]).fetchone()[0]


def _score(db: sqlite3.Connection, roll: int, rules: Rules) -> Scored:
    cursor, by_class, unplaced = db.cursor(), Counter[str](), 0
    cursor.row_factory = None
    tables, holes = [np.empty((0, 4))], [np.empty(0, bool)]
    for text, count in db.execute(f"SELECT labels, count(*) {_STANDING} GROUP BY labels", [roll]).fetchall():
        placed = f"SELECT row, along_mm, length_mm, width_mm {_STANDING} AND labels = ? AND along_mm IS NOT NULL"
        table = np.fromiter(chain.from_iterable(cursor.execute(placed, [roll, text])), float).reshape(-1, 4)
        labels = json.loads(text)
        tables.append(table)
        holes.append(np.full(len(table), rules.is_hole(labels)))
        by_class.update(dict.fromkeys(labels, count))
        unplaced += count - len(table)
    rows, along_mm, length_mm, width_mm = np.concatenate(tables).T
    points = score_defects(along_mm, length_mm, width_mm, np.concatenate(holes), rules)
    return Scored(rows.astype(np.int64), points, float((along_mm + length_mm).max(initial=0)), unplaced, by_class)


def _worst(db: sqlite3.Connection, roll: int, scored: Scored) -> list[dict[str, Any]]:
    """The defects that add most, in order along the roll, and then those that have no place and so no points."""
    alone, counted = scored.points
    draw = np.random.default_rng(0).random(len(alone))  # among equals, or the map would show only the roll's start
    worst = np.argsort(draw - np.minimum(alone, MAX_POINTS) - (MAX_POINTS + 1) * counted)[:LISTED]
    pairs = zip(counted[worst].tolist(), alone[worst].tolist(), strict=True)
    points: dict[int, tuple[int | None, int | None]] = dict(zip(scored.rows[worst].tolist(), pairs, strict=True))
    if scored.unplaced:
        unplaced = db.execute(f"SELECT row {_STANDING} AND along_mm IS NULL LIMIT ?", [roll, LISTED - len(points)])
        points |= {row: (None, None) for (row,) in unplaced}
    defects = db.execute(
        "SELECT row, labels, review, along_mm, across_mm, length_mm, width_mm FROM events"
        " WHERE row IN (SELECT value FROM json_each(?)) ORDER BY along_mm NULLS LAST, row",
        [json.dumps(list(points))],
    )
    return [
        dict(
            each, labels=json.loads(each["labels"]), points=points[each["row"]][0], points_alone=points[each["row"]][1]
        )
        for each in defects
    ]


def _stretches(spans: list[sqlite3.Row], length_mm: float | None) -> list[tuple[float, float]]:
    """What any camera missed, within the roll."""
    placed = ((max(start, 0), min(end, length_mm or end)) for start, end in spans if None not in (start, end))
    return merged((start, end) for start, end in placed if end > start)


def _verdict(running: bool, score: float | None, rules: Rules, doubts: list[str]) -> str:
    if running:
        return "running"
    if score is not None and round(score, 6) > rules.limit:
        return "fail"  # what was not seen could only add points
    if doubts:
        return "incomplete"
    return "ungraded" if score is None else "pass"
