"""A batch of loose objects is counted, and not graded. Its counts are the station's verdicts, which the gate obeyed."""

import sqlite3
from collections import Counter
from typing import Any

from trainer.console.rolls.proof import doubts_about_events


def is_batch(db: sqlite3.Connection, roll: sqlite3.Row) -> bool:
    """Whether it had objects or, if it is empty, ran on a station that was looking for them."""
    counted = "SELECT 1 FROM tallies WHERE roll = ? AND kind = 'object' AND (received OR sent)"
    return bool(roll["sought_objects"] or db.execute(counted, [roll["row"]]).fetchone())


def count_batch(db: sqlite3.Connection, roll: sqlite3.Row, gaps: int) -> tuple[dict[str, Any], list[str]]:
    """What stands in the place of a grade, and the doubts about it."""
    by_verdict = "SELECT verdict, sum(count) FROM objects WHERE roll = ? GROUP BY verdict"
    counts = Counter(dict(db.execute(by_verdict, [roll["row"]]).fetchall()))
    doubts, total = doubts_about_events(db, roll, gaps), counts.total()
    timed = None not in (roll["started_ms"], roll["ended_ms"]) and roll["ended_ms"] > roll["started_ms"]
    objects = {
        "total": total,
        "good": counts["good"],
        "not_inspected": counts["not_inspected"],
        "good_share": counts["good"] / total if total else None,
        "per_minute": 60_000 * total / (roll["ended_ms"] - roll["started_ms"]) if timed else None,
    }
    verdict = "running" if roll["running"] else "incomplete" if doubts else "counted"
    return {"verdict": verdict, "score": None, "defects": counts["defect"], "gaps": gaps, "objects": objects}, doubts


def object_classes(db: sqlite3.Connection, row: int) -> list[dict[str, Any]]:
    """Each class, the commonest first. Sizes are of the longer side, in `unit`: mm, or px if there is no scale."""
    classes = db.execute(
        "SELECT label, verdict, unit, sum(count) AS count, total(total_size) / sum(count) AS mean_size,"
        " min(least_size) AS least_size, max(most_size) AS most_size FROM objects WHERE roll = ?"
        " GROUP BY label, verdict, unit ORDER BY count DESC, label",
        [row],
    )
    return [dict(each) for each in classes]
