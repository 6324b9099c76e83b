"""What a person labels: a photo or, for loose objects, each object in it. One that has no label counts as good."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.prepare import Box
from edge_runtime.model.metadata import UNKNOWN
from trainer.console.learning.examples import GOOD
from trainer.console.learning.reviews import check_class_name
from trainer.console.records.database import NotFoundError, as_json
from trainer.console.records.labels import as_spelt_before
from trainer.console.setup.products import mark_outdated
from trainer.console.setup.thumbnails import Thumbnail
from trainer.data.example import GOOD_NAMES, name_key, split_labels

PAGE = 20
Item = dict[str, Any]
"""A row of `items` without its picture, with the columns of its photo."""
_ITEMS = (
    "SELECT i.row, photo, box, label, seen, left_out, set_aside, score, view, marks, product, empty_belt, name, suffix,"
    " width, height FROM photos p JOIN items i ON i.photo = p.row"
)


class Sighting(NamedTuple):
    """What sorting found in a photo: one of these for the whole of it, or one for each object, with its `box`."""

    box: Box | None
    score: float
    thumbnail: Thumbnail


def class_named(db: sqlite3.Connection, typed: str) -> str:
    """The class that a typed name means. Raises BeltsightError."""
    try:
        check_class_name(typed.strip())
        (label,) = split_labels(typed) or (UNKNOWN,)
    except ValueError as error:
        raise BeltsightError(f"That is no name for a class: {error}.") from None
    if name_key(label) == UNKNOWN:
        raise BeltsightError(f"A class cannot be called {typed}. Name the defect, or call it other.")
    used = (name for (name,) in db.execute("SELECT DISTINCT label FROM items WHERE label IS NOT NULL").fetchall())
    known = next((name for name in used if name_key(name) == name_key(label)), None)
    return GOOD if name_key(label) in GOOD_NAMES else known or as_spelt_before(db, label)


def add_item(db: sqlite3.Connection, photo: int, box: Box | None, label: str | None, thumbnail: Thumbnail) -> int:
    """Returns its row."""
    values = [photo, box and as_json(box), label, as_json(thumbnail.view), as_json(thumbnail.marks)]
    row = db.execute("INSERT INTO items (photo, box, label, view, marks) VALUES (?, ?, ?, ?, ?)", values).lastrowid
    assert row is not None
    db.execute("INSERT INTO thumbnails VALUES (?, ?)", [row, thumbnail.jpeg])
    return row


def all_items(db: sqlite3.Connection, product: int) -> list[Item]:
    """In the order in which they came, without the empty belt."""
    return _decoded(db.execute(f"{_ITEMS} WHERE product = ? AND NOT empty_belt ORDER BY i.row", [product]))


def unusual_first(db: sqlite3.Connection, product: int, page: int, *, empty_belt: bool) -> list[Item]:
    """One page. Labelling does not move an item, so nothing slips away under the pointer."""
    order = f"ORDER BY set_aside DESC, score DESC NULLS LAST, i.row LIMIT {PAGE} OFFSET ?"
    return _decoded(
        db.execute(f"{_ITEMS} WHERE (product, empty_belt) = (?, ?) {order}", [product, empty_belt, page * PAGE])
    )


def read_item(db: sqlite3.Connection, row: int) -> Item:
    """Raises NotFoundError."""
    if not (found := _decoded(db.execute(f"{_ITEMS} WHERE i.row = ?", [row]))):
        raise NotFoundError("That picture has been removed, or its photo has been split into objects.")
    return found[0]


def read_thumbnail(db: sqlite3.Connection, row: int) -> bytes:
    """A JPEG. Raises NotFoundError."""
    read_item(db, row)
    return db.execute("SELECT jpeg FROM thumbnails WHERE item = ?", [row]).fetchone()[0]


def label_items(db: sqlite3.Connection, rows: Iterable[int], label: str | None) -> None:
    """Say what a person saw. None leaves them out of training. Raises BeltsightError."""
    label = None if label is None else class_named(db, label)
    for row in rows:
        item = read_item(db, row)
        db.execute("UPDATE items SET label = ?, left_out = ?, seen = 1 WHERE row = ?", [label, label is None, row])
        if (item["label"] or GOOD, item["left_out"]) != (label, False) or item["set_aside"]:
            mark_outdated(db, item["product"])


def count_items(db: sqlite3.Connection, product: int) -> dict[str, Any]:
    """`classes` has the number of each class, in the order of their names."""
    own = "FROM photos p JOIN items i ON i.photo = p.row WHERE product = ? AND NOT empty_belt"
    total, seen, left_out = db.execute(f"SELECT count(*), total(seen), total(left_out) {own}", [product]).fetchone()
    classes = db.execute(f"SELECT coalesce(label, ?), count(*) {own} AND NOT left_out GROUP BY 1", [GOOD, product])
    return {"total": total, "seen": round(seen), "left_out": round(left_out), "classes": list(map(tuple, classes))}


def record_sightings(db: sqlite3.Connection, photo: int, found: Sequence[Sighting]) -> None:
    """An object that is found again keeps its label, and a new one takes that of its whole photo."""
    db.execute("UPDATE photos SET sorted = 1 WHERE row = ?", [photo])
    before = _decoded(db.execute(f"{_ITEMS} WHERE photo = ?", [photo]))
    db.execute("DELETE FROM items WHERE photo = ?", [photo])
    for box, score, thumbnail in found:
        old = next((item for item in before if not (box and item["box"]) or _holds_centre(item["box"], box)), None)
        row = add_item(db, photo, box, old["label"] if old else None, thumbnail)
        kept = [old[name] if old else 0 for name in ("seen", "left_out", "set_aside")]
        db.execute(
            "UPDATE items SET score = ?, seen = ?, left_out = ?, set_aside = ? WHERE row = ?", [score, *kept, row]
        )


def record_strays(db: sqlite3.Connection, photos: Iterable[int]) -> None:
    """Training has set these aside. They come first, for a person to look at."""
    db.executemany("UPDATE items SET set_aside = 1, seen = 0 WHERE photo = ?", [[photo] for photo in photos])


def _holds_centre(box: Box, other: Box) -> bool:
    return all(0 <= other[axis] + other[axis + 2] / 2 - box[axis] <= box[axis + 2] for axis in (0, 1))


def _decoded(rows: Iterable[sqlite3.Row]) -> list[Item]:
    return [dict(row) | {name: json.loads(row[name] or "null") for name in ("box", "view", "marks")} for row in rows]
