"""What a person says about an event."""

import sqlite3
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from edge_runtime.errors import BeltsightError
from trainer.console.records.database import now_ms
from trainer.console.records.feed import Record, read_event
from trainer.console.records.storing import own_labels, set_labels
from trainer.console.rolls.report import grade_changed_rolls, mark_changed
from trainer.data.example import GOOD_NAMES, name_key

MAX_LABEL_LENGTH = 64
_STATES = {"confirm": "confirmed", "relabel": "relabelled", "dismiss": "dismissed", "undo": None}


class Review(BaseModel):
    """`dismiss` says that there is no defect. On a passed frame, `relabel` says that the model missed one."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    action: Literal["confirm", "relabel", "dismiss", "undo"]
    label: str = ""

    @model_validator(mode="after")
    def _check_label(self) -> Self:
        valid = 0 < len(self.label) <= MAX_LABEL_LENGTH and self.label.isprintable() and ";" not in self.label
        if self.action == "relabel" and not valid:
            raise ValueError(f"a class needs a name of 1 to {MAX_LABEL_LENGTH} printable characters, without ;")
        return self


def review_event(db: sqlite3.Connection, row: int, review: Review, good_class: str | None) -> Record:
    """Record a review in place of any earlier one. `good_class` is the model's own. Raises BeltsightError."""
    event = read_event(db, row)
    if event["kind"] not in ("defect", "sample"):
        raise BeltsightError("Only a defect or a passed frame can be reviewed.")
    if event["kind"] == "sample" and review.action == "confirm":
        raise BeltsightError("This frame passed. Name the defect that was missed, or dismiss it as good.")
    action, labels = review.action, own_labels(event["message"])
    if action == "relabel":
        if name_key(review.label) in (*GOOD_NAMES, name_key(good_class or "")):
            action = "dismiss"
        else:
            labels = [_as_spelt_before(db, review.label)]
    set_labels(db, row, labels)
    # The time also tells a review from the one that a model was taught, so it must never repeat.
    reviewed_ms = max(now_ms(), (event["reviewed_ms"] or 0) + 1)
    db.execute(
        "UPDATE events SET review = ?, reviewed_ms = ? WHERE row = ?",
        [_STATES[action], reviewed_ms, row],
    )
    mark_changed(db, event["roll"])
    grade_changed_rolls(db)
    return read_event(db, row)


def _as_spelt_before(db: sqlite3.Connection, label: str) -> str:
    known = (name for (name,) in db.execute("SELECT label FROM classes").fetchall())
    return next((name for name in known if name_key(name) == name_key(label)), label)
