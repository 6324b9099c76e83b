"""What a person says about an event."""

import sqlite3
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from edge_runtime.errors import BeltsightError
from trainer.console.records.database import Database, as_json, now_ms
from trainer.console.records.feed import Filter, Record, all_events, as_record, read_event
from trainer.console.records.labels import as_spelt_before, own_labels, set_labels
from trainer.console.rolls.ledger import mark_changed
from trainer.console.rolls.report import grade_changed_rolls
from trainer.data.example import GOOD_NAMES, name_key

MAX_LABEL_LENGTH = 64
State = Literal["confirmed", "relabelled", "dismissed"] | None
_STATES: dict[str, State] = {"confirm": "confirmed", "relabel": "relabelled", "dismiss": "dismissed"}


class Shown(BaseModel, frozen=True, extra="forbid"):
    """An event as a person saw it."""

    review: State
    labels: list[str]


class Review(BaseModel):
    """`dismiss` says that there is no defect. On a passed frame, `relabel` says that the model missed one.

    `undo` goes back `to` an earlier state, which is no review unless it is given. With `seen`, a review is refused if
    the event has changed since.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    action: Literal["confirm", "relabel", "dismiss", "undo"]
    label: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    to: State = None
    seen: Shown | None = None

    @property
    def state(self) -> State:
        """What the person asks for."""
        return _STATES.get(self.action, self.to)

    @model_validator(mode="after")
    def _check_label(self) -> Self:
        if self.state == "relabelled":
            check_class_name(self.label)
        return self


def check_class_name(label: str) -> None:
    """Raises ValueError."""
    if not (0 < len(label) <= MAX_LABEL_LENGTH and label.isprintable()) or ";" in label:
        raise ValueError(f"a class needs a name of 1 to {MAX_LABEL_LENGTH} printable characters, without ;")


def review_event(db: sqlite3.Connection, row: int, review: Review, good_class: str | None) -> Record:
    """Record a review in place of any earlier one. `good_class` is the model's own. Raises BeltsightError."""
    event = read_event(db, row)
    if event["kind"] not in ("defect", "sample"):
        raise BeltsightError("Only a defect or a passed frame can be reviewed.")
    if review.seen and (review.seen.review, review.seen.labels) != (event["review"], event["labels"]):
        raise BeltsightError(f"{_what_changed(event, review.seen)} Nothing was saved. Look at it again.")
    if review.action == "confirm" and event["review"] == "relabelled":
        return event  # it confirms the label that is shown
    state, labels = review.state, own_labels(event["message"])
    if event["kind"] == "sample" and state == "confirmed":
        raise BeltsightError("This frame passed. Name the defect that was missed, or dismiss it as good.")
    if state == "relabelled":
        if name_key(review.label) in (*GOOD_NAMES, name_key(good_class or "")):
            state = "dismissed"
        else:
            labels = [as_spelt_before(db, review.label)]
    if (state, labels) == (event["review"], event["labels"]):
        return event
    set_labels(db, row, labels)
    # The time also tells a review from the one that a model was taught, so it must never repeat.
    reviewed_ms = max(now_ms(), (event["reviewed_ms"] or 0) + 1)
    db.execute("UPDATE events SET review = ?, reviewed_ms = ? WHERE row = ?", [state, reviewed_ms, row])
    mark_changed(db, event["roll"])
    grade_changed_rolls(db)
    return read_event(db, row)


def reviewed_events(database: Database, wanted: Filter, *, any_kind: bool) -> list[Record]:
    """The reviewed events that fit a filter. `any_kind` takes both alarms and near misses.

    All other reviews of the same frames come too, since a frame's labels need them.
    """
    kinds = ["defect", "sample"] if any_kind else [wanted.kind]
    review = "done" if wanted.review in (None, "open") else wanted.review
    filters = [wanted.model_copy(update={"kind": kind, "review": review}) for kind in kinds]
    events = {event["row"]: event for each in filters for page in all_events(database, each) for event in page}
    with database.reading() as db:
        beside = db.execute(
            "SELECT * FROM events INDEXED BY events_reviewed"
            " WHERE review IS NOT NULL AND frame_digest IN (SELECT value FROM json_each(?))",
            [as_json([event["frame_digest"] for event in events.values()])],
        )
        return [*events.values(), *(as_record(event) for event in beside if event["row"] not in events)]


def _what_changed(event: Record, seen: Shown) -> str:
    labels = ", ".join(event["labels"])
    if event["review"] == "relabelled":
        return f"Someone else has relabelled this as {labels}."
    if event["review"]:
        return f"Someone else has {event['review']} this."
    return "Someone else has cleared this review." if seen.review else f"The station now calls this {labels}."
