"""Events' labels, the classes that they name, and the number key of each class."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any

from edge_runtime.errors import BeltsightError
from edge_runtime.model.metadata import UNKNOWN
from trainer.console.records.database import as_json
from trainer.data.example import name_key

KEYS = 9


def own_labels(message: dict[str, Any]) -> list[str]:
    """What the model called an event. A station of the first release also gave the labels of its neighbours."""
    if message.get("regions") and "along_mm" in message.get("place", {}):
        return list(dict.fromkeys(region["label"] for region in message["regions"]))
    return list(dict.fromkeys(message.get("labels", [])))


def set_labels(db: sqlite3.Connection, row: int, labels: Sequence[str]) -> None:
    """Replace an event's labels."""
    unindex_labels(db, row)
    db.execute("UPDATE events SET labels = ? WHERE row = ?", [as_json(labels), row])
    index_labels(db, row, labels)


def index_labels(db: sqlite3.Connection, row: int, labels: Sequence[str]) -> None:
    """Let the feed find an event by each of its labels."""
    for label in labels:
        db.execute("INSERT INTO labels SELECT ?, kind, time_ms, row, station FROM events WHERE row = ?", [label, row])
    add_classes(db, labels)


def unindex_labels(db: sqlite3.Connection, row: int) -> None:
    """The reverse of `index_labels`. The classes stay."""
    old, kind, time_ms = db.execute("SELECT labels, kind, time_ms FROM events WHERE row = ?", [row]).fetchone()
    keys = [[label, kind, time_ms, row] for label in json.loads(old)]
    db.executemany("DELETE FROM labels WHERE label = ? AND kind = ? AND time_ms = ? AND row = ?", keys)


def add_classes(db: sqlite3.Connection, labels: Iterable[str]) -> None:
    """A new class takes the first free number key, and keeps it whatever model runs."""
    for label in labels:
        is_new = db.execute("INSERT OR IGNORE INTO classes (label) VALUES (?)", [label]).rowcount
        if is_new and label != UNKNOWN and None in (keys := class_keys(db)):
            db.execute("UPDATE classes SET key = ? WHERE label = ?", [keys.index(None) + 1, label])


def class_keys(db: sqlite3.Connection) -> list[str | None]:
    """The classes of the keys 1 to 9."""
    labels = dict(db.execute("SELECT key, label FROM classes WHERE key IS NOT NULL"))
    return [labels.get(key) for key in range(1, KEYS + 1)]


def set_class_keys(db: sqlite3.Connection, labels: Sequence[str | None]) -> None:
    """The reverse of `class_keys`. Raises BeltsightError."""
    db.execute("UPDATE classes SET key = NULL")
    give = "UPDATE classes SET key = ? WHERE label = ? AND key IS NULL"
    for key, label in enumerate(labels, 1):
        if label and not db.execute(give, [key, label]).rowcount:
            raise BeltsightError(f"{label} is given twice, or is not a known class. Give each class one key.")


def as_spelt_before(db: sqlite3.Connection, label: str) -> str:
    """The known class that a typed name means, or else the name itself."""
    known = (name for (name,) in db.execute("SELECT label FROM classes").fetchall())
    return next((name for name in known if name_key(name) == name_key(label)), label)
