"""Each kind of event: what it changes besides getting its row, and whether a roll's report needs that row."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from edge_runtime.events.messages import Defect, Extent, Gap, Place, RollEvent
from trainer.console.records.database import as_json, to_ms
from trainer.console.records.labels import set_labels

MAX_MM = 1e15
_LATER_EXTENTS = (
    "SELECT message FROM events INDEXED BY events_by_station WHERE kind = 'extent' AND station = ? AND time_ms >= ?"
    " AND json_extract(message, '$.defect') = ? ORDER BY time_ms, row"
)


class Kind(NamedTuple):
    """`apply` gets a new event once it has its row. If it raises ValueError, the event is skipped as malformed."""

    apply: Callable[[sqlite3.Connection, Any], None]
    in_report: bool
    """Whether a roll's report reads its rows, which are then never pruned."""


def place_columns(place: Place | None) -> list[float | None]:
    """The values of along_mm, across_mm, length_mm and width_mm. Raises ValueError."""
    if place is None:
        return [None] * 4
    _check_millimetres(positions=[place.along_mm, place.across_mm], sizes=[place.length_mm, place.width_mm])
    return [place.along_mm, place.across_mm, place.length_mm, place.width_mm]


def _apply_defect(db: sqlite3.Connection, defect: Defect) -> None:
    """While a broker refuses defects, their extents overtake them."""
    for (message,) in db.execute(_LATER_EXTENTS, [defect.station, to_ms(defect.time), defect.id]).fetchall():
        _apply_extent(db, Extent.model_validate_json(message))


def _apply_extent(db: sqlite3.Connection, extent: Extent) -> None:
    """Give a defect its latest place, labels and score. A label that a person gave or confirmed stays."""
    found = db.execute("SELECT * FROM events WHERE id = ? AND station = ?", [extent.defect, extent.station]).fetchone()
    if found is None:
        return
    message = json.loads(found["message"])
    if extent.sequence < message.get("extent_sequence", 0) and to_ms(extent.time) <= message["extent_ms"]:
        return  # a later one has overtaken it
    message |= {"extent_sequence": extent.sequence, "extent_ms": to_ms(extent.time)}
    if extent.labels and found["review"] is None:
        message |= {"labels": extent.labels, "score": message["score"] if extent.score is None else extent.score}
        message["regions"] = [region | {"label": extent.labels[0]} for region in message["regions"]]
        set_labels(db, found["row"], extent.labels)
    db.execute(
        "UPDATE events SET along_mm = ?, across_mm = ?, length_mm = ?, width_mm = ?, message = ? WHERE row = ?",
        [*place_columns(extent.place), as_json(message), found["row"]],
    )


def _apply_gap(db: sqlite3.Connection, gap: Gap) -> None:
    """Raise the camera's alarm, or add to it."""
    _check_millimetres(positions=[gap.from_mm, gap.to_mm])
    db.execute(
        "INSERT INTO unseen_gaps VALUES (?, ?, 1, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + 1,"
        " frames = frames + excluded.frames, from_ms = min(from_ms, excluded.from_ms),"
        " until_ms = max(until_ms, excluded.until_ms), detail = excluded.detail",
        [gap.station, gap.camera, gap.frames, to_ms(gap.time), to_ms(gap.until), gap.detail],
    )


def _apply_roll(_db: sqlite3.Connection, event: RollEvent) -> None:
    """The ledger has taken it already, to give it its roll."""
    _check_millimetres(sizes=[event.length_mm, event.width_mm, event.inspected_width_mm])


def _check_millimetres(positions: Sequence[float | None] = (), sizes: Sequence[float | None] = ()) -> None:
    """Raises ValueError for a negative size, and for numbers that would overflow a grade."""
    if not all(abs(mm or 0) < MAX_MM for mm in [*positions, *sizes]) or any((mm or 0) < 0 for mm in sizes):
        raise ValueError("a position or a size is out of range")


KINDS = {
    "defect": Kind(_apply_defect, in_report=True),
    "extent": Kind(_apply_extent, in_report=False),
    "gap": Kind(_apply_gap, in_report=True),
    "roll": Kind(_apply_roll, in_report=True),
    "sample": Kind(lambda _db, _sample: None, in_report=False),
}
"""By the last level of the topic. Loose objects get no rows, and are in objects.py."""
