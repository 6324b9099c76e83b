"""Deleting old events that no roll's report and no review needs.

An event's age counts from when this console stored it, so a station's wrong clock or an upgrade deletes nothing.
Defective objects may come by the million each day, so they are bounded by their number too.
"""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from trainer.console.records.database import Database, as_json, note, now_ms, set_note
from trainer.console.records.kinds import KINDS
from trainer.console.records.labels import unindex_labels
from trainer.console.records.previews import Previews
from trainer.console.records.throughput import forget_throughput

DAY_MS = 86_400_000
EVERY_S = 3600
ROWS_AT_ONCE = 2000
PAUSE_S = 0.05
BESIDE_MS = 60_000
"""A defect this near to a reviewed one may show in its frame, and so decides whether that frame is good."""
_DONE, _OBJECTS_DONE = "pruned_row", "pruned_object_row"
_IS_OBJECT = "json_extract(message, '$.object') IS NOT NULL"
"""A batch's report reads only its totals, and an object's picture shows no other object."""
_IS_UNNEEDED = (
    f"{_IS_OBJECT} OR (roll IS NULL OR kind NOT IN (SELECT value FROM json_each(:in_report)))"
    " AND NOT (kind = 'defect' AND EXISTS (SELECT 1 FROM events r INDEXED BY events_reviewed WHERE r.kind = 'defect'"
    " AND r.review IS NOT NULL AND r.time_ms BETWEEN e.time_ms - :beside AND e.time_ms + :beside"
    " AND r.station = e.station))"
)

log = logging.getLogger(__name__)


@contextmanager
def pruning(database: Database, keep_days: int, keep_objects: int) -> Iterator[None]:
    """Prune every hour, on a thread, for the length of the block."""
    stop = threading.Event()

    def run() -> None:
        while not stop.is_set():
            try:
                more = prune_some(database, keep_days, keep_objects, now_ms())
            except sqlite3.Error as error:
                log.warning("Old events cannot be pruned (%s). Trying again in an hour.", error)
                more = False
            stop.wait(PAUSE_S if more else EVERY_S)

    thread = threading.Thread(target=run, name="pruning", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def prune_some(database: Database, keep_days: int, keep_objects: int, time_ms: int) -> bool:
    """One short transaction, so that recording goes on. Returns whether to call again. 0 days keeps everything.

    A defective object also goes once `keep_objects` events of any kind have been stored after it, unless that is 0.
    """
    with database.writing() as db:
        newest = db.execute("SELECT coalesce(max(row), 0) FROM events").fetchone()[0]
        aged = "SELECT coalesce(max(last_row), 0) FROM arrivals WHERE time_ms <= ?"
        old = db.execute(aged, [time_ms - keep_days * DAY_MS]).fetchone()[0] if keep_days else 0
        # Without its newest row, SQLite would use numbers again.
        if until := _prune_next(db, _DONE, min(old, newest - 1), _IS_UNNEEDED):
            db.execute("DELETE FROM arrivals WHERE last_row <= ?", [until])
            return True
        if keep_days and keep_objects and _prune_next(db, _OBJECTS_DONE, newest - keep_objects, _IS_OBJECT):
            return True
        latest_ms = db.execute("SELECT coalesce(max(time_ms), 0) FROM arrivals").fetchone()[0]
        stamp_ms = max(time_ms, latest_ms)  # a clock that was set back must not make new events old
        db.execute("INSERT OR IGNORE INTO arrivals VALUES (?, ?)", [newest, stamp_ms])
        return False


def _prune_next(db: sqlite3.Connection, done: str, last_row: int, condition: str) -> int | None:
    """Go on from the row in the note `done`, towards `last_row`. Returns the row reached, or None if it was there."""
    after = note(db, done) or 0
    if (until := min(last_row, after + ROWS_AT_ONCE)) <= after:
        return None
    in_report = as_json([name for name, kind in KINDS.items() if kind.in_report])
    unneeded = db.execute(
        "SELECT row, kind, station, camera, time_ms FROM events e WHERE row > :after AND row <= :until"
        f" AND reviewed_ms IS NULL AND ({condition})",
        {"after": after, "until": until, "in_report": in_report, "beside": BESIDE_MS},
    ).fetchall()
    previews = Previews(db)
    for row, kind, station, camera, time_ms in unneeded:
        unindex_labels(db, row)
        previews.remove(row)
        db.execute("DELETE FROM events WHERE row = ?", [row])
        if kind == "defect":  # or a rate of false alarms would count the product, and not its alarms
            forget_throughput(db, station, camera, time_ms)
    previews.save()
    set_note(db, done, until)
    return until
