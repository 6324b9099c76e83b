"""Finding events, newest first, a page at a time."""

import json
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from pydantic_core import from_json

from trainer.console.records.database import Database, NotFoundError, to_ms
from trainer.console.rolls.ledger import read_roll

Row = Annotated[int, Field(ge=0, lt=2**63)]
Record = dict[str, Any]
"""A row of `events`, with `labels` and `message` decoded, and `has_preview`."""

EXPORT_PAGE = 2000
_COLUMNS = "e.*, EXISTS (SELECT 1 FROM previews WHERE row = e.row) AS has_preview"


class Filter(BaseModel, frozen=True, extra="forbid"):
    """Which events are wanted. A time with no offset is the console's local time."""

    kind: Literal["defect", "sample", "gap"] = "defect"
    station: str | None = None
    label: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    review: Literal["open", "done", "confirmed", "relabelled", "dismissed"] | None = None
    roll: Row | None = None

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if self.since and self.until and _instant_ms(self.since) > _instant_ms(self.until):
            raise ValueError("the period ends before it begins. Put From before To")
        return self


class Page(Filter, frozen=True):
    """`after` is the row of the last event on the page before."""

    after: Row | None = None
    limit: int = Field(48, ge=1, le=EXPORT_PAGE)


def find_events(db: sqlite3.Connection, page: Page) -> list[Record]:
    """One page. Its cost does not grow with the pages before it. Raises NotFoundError."""
    check_roll(db, page)
    return [as_record(row) for row in db.execute(*query_for(page))]


def check_roll(db: sqlite3.Connection, wanted: Filter) -> None:
    """Raises NotFoundError for an unknown roll, which would otherwise look like a roll with no defects."""
    if wanted.roll is not None:
        read_roll(db, wanted.roll)


def all_events(database: Database, wanted: Filter) -> Iterator[list[Record]]:
    """Every page. Each is read by itself, so that a slow download does not keep the database's log from shrinking."""
    filters, after = wanted.model_dump(include=set(Filter.model_fields)), None
    while True:
        with database.reading() as db:
            records = find_events(db, Page(**filters, after=after, limit=EXPORT_PAGE))
        if not records:
            return
        yield records
        after = records[-1]["row"]


def read_event(db: sqlite3.Connection, row: int) -> Record:
    """One event. Raises NotFoundError."""
    found = db.execute(f"SELECT {_COLUMNS} FROM events e WHERE row = ?", [row]).fetchone()
    if found is None:
        raise NotFoundError(f"There is no event {row}. The address is wrong, or the event was old and has been pruned.")
    return as_record(found)


def read_reviews(db: sqlite3.Connection, rows: list[int]) -> list[dict[str, Any]]:
    """How these events stand at present."""
    found = db.execute(
        "SELECT row, review, labels FROM events WHERE row IN (SELECT value FROM json_each(?))", [json.dumps(rows)]
    )
    return [dict(event) | {"labels": json.loads(event["labels"])} for event in found]


def as_record(row: sqlite3.Row) -> Record:
    """Decode a row of `events`. An export does this a million times, and pydantic's parser is the quicker one."""
    record = dict(zip(row.keys(), row, strict=True))
    record["labels"], record["message"] = from_json(record["labels"]), from_json(record["message"])
    return record


def query_for(page: Page) -> tuple[str, dict[str, Any]]:
    """SQL and its values. It names the narrowest index that is in order of time, so that nothing is ever sorted."""
    lead = "e"
    if page.review not in (None, "open"):
        source = "events e INDEXED BY events_reviewed"
    elif page.roll is not None:
        source = "events e INDEXED BY events_by_roll"
    elif page.label:
        lead, source = "l", "labels l CROSS JOIN events e ON e.row = l.row"
    else:
        source = f"events e INDEXED BY {'events_by_station' if page.station else 'events_by_time'}"
    has_label = "EXISTS (SELECT 1 FROM json_each(e.labels) WHERE value = :label)"
    conditions = [
        (True, f"{lead}.kind = :kind"),
        (page.station, f"{lead}.station = :station"),
        (page.label, "l.label = :label" if lead == "l" else has_label),
        (page.since, f"{lead}.time_ms >= :since"),
        (page.until, f"{lead}.time_ms < :until"),
        (page.review, "e.review IS NULL" if page.review == "open" else "e.review IS NOT NULL"),
        (page.review not in (None, "open", "done"), "e.review = :review"),
        (page.roll is not None, "e.roll = :roll"),
        (page.after, f"({lead}.time_ms, {lead}.row) < ((SELECT time_ms FROM events WHERE row = :after), :after)"),
    ]
    where = " AND ".join(condition for wanted, condition in conditions if wanted)
    times = {name: _instant_ms(moment) for name, moment in page if isinstance(moment, datetime)}
    order = f"{lead}.time_ms DESC, {lead}.row DESC"
    return f"SELECT {_COLUMNS} FROM {source} WHERE {where} ORDER BY {order} LIMIT :limit", dict(page) | times


def _instant_ms(moment: datetime) -> int:
    try:
        return to_ms(moment if moment.tzinfo else moment.astimezone())
    except (ValueError, OverflowError, OSError):  # so far off that the local zone has no offset for it
        return to_ms(moment.replace(tzinfo=datetime.now().astimezone().tzinfo))
