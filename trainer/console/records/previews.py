"""The small JPEGs that events carry. The oldest make way for the newest; their events stay."""

import base64
import sqlite3

from trainer.console.records.database import NotFoundError, note, set_note

_NOTE = "preview_bytes"


class Previews:
    """For one transaction, which must end with `trim` or `save`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._bytes: int = note(db, _NOTE) or 0

    def add(self, row: int, picture: str) -> None:
        """Keep an event's picture. One that is not base64 is left out: the defect matters more than its picture."""
        try:
            jpeg = base64.b64decode(picture, validate=True)
        except ValueError:
            return
        self._db.execute("INSERT INTO previews VALUES (?, ?)", [row, jpeg])
        self._bytes += len(jpeg)

    def remove(self, row: int) -> None:
        """Delete an event's picture, if it has one."""
        self._bytes -= self._db.execute("SELECT total(length(jpeg)) FROM previews WHERE row = ?", [row]).fetchone()[0]
        self._db.execute("DELETE FROM previews WHERE row = ?", [row])

    def trim(self, limit_bytes: int) -> None:
        """Delete the oldest until the rest fit."""
        oldest, last_row = self._db.execute("SELECT row, length(jpeg) FROM previews ORDER BY row"), 0
        while self._bytes > limit_bytes and (found := oldest.fetchone()):
            last_row, self._bytes = found[0], self._bytes - found[1]
        oldest.close()
        self._db.execute("DELETE FROM previews WHERE row <= ?", [last_row])
        self.save()

    def save(self) -> None:
        """Note how many bytes the pictures take."""
        set_note(self._db, _NOTE, self._bytes)


def read_preview(db: sqlite3.Connection, row: int) -> bytes:
    """An event's JPEG. Raises NotFoundError."""
    found = db.execute("SELECT jpeg FROM previews WHERE row = ?", [row]).fetchone()
    if found is None:
        raise NotFoundError("The event has no picture, or it has made way for newer ones.")
    return found["jpeg"]
