"""A product's photos, recorded or uploaded. A file is named by its row, and never by what a user called it."""

import hashlib
import shutil
import sqlite3
import threading
from collections import deque
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from edge_runtime.atomic import write_atomically
from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.events.lines import printable
from edge_runtime.events.messages import new_id
from edge_runtime.frames.decode import Frame, read_image
from edge_runtime.frames.files import IMAGE_SUFFIXES
from edge_runtime.frames.repeats import Glimpse, glimpse, is_repeat
from trainer.console.records.database import Database
from trainer.console.setup.items import add_item
from trainer.console.setup.products import mark_outdated, read_product
from trainer.console.setup.thumbnails import thumbnail_of

MAX_PHOTOS = 2000
"""For each product."""
MAX_NAME_LENGTH = 100
RECENT = 12
"""A photo is compared with so many before it. An exact copy is known however old it is."""


class Batch(NamedTuple):
    """Where some photos go, and the class that they all show, if it is known."""

    product: int
    label: str | None = None
    empty_belt: bool = False


class Photos:
    """`limit_bytes` is for all products together."""

    def __init__(self, database: Database, limit_bytes: int) -> None:
        self._database = database
        self._limit_bytes = limit_bytes
        self._root = database.path.parent / "products"
        self._lock = threading.Lock()
        self._recent: deque[tuple[Batch, Glimpse]] = deque(maxlen=RECENT)
        self._scratch = self._root / ".scratch"
        shutil.rmtree(self._scratch, ignore_errors=True)  # a console that was killed could not tidy up

    def scratch(self) -> TemporaryDirectory[str]:
        """A folder for a large upload. It is on the photos' own disk, since the system's may lie in memory."""
        self._scratch.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(dir=self._scratch)

    def folder(self, product: int, *, empty_belt: bool = False) -> Path:
        """Where a product's photos are."""
        return self._root / str(product) / ("empty-belt" if empty_belt else "photos")

    def add(self, batch: Batch, name: str, content: bytes) -> bool:
        """Keep a photo as it is. Returns False for a repeat. Raises BeltsightError."""
        product, label, empty_belt = batch
        name = shown_name(name)
        if (suffix := PurePosixPath(name).suffix.lower()) not in IMAGE_SUFFIXES:
            raise BeltsightError(f"{name}: is not a kind of photo that can be read. Give PNG, JPEG, TIFF, BMP or WebP.")
        with self._database.reading() as db:
            self._check_room(db, product, len(content), empty_belt=empty_belt)
        draft = self._root / f".{new_id()}{suffix}"
        with self._lock, ExitStack() as ending:  # one at a time, since a decoded photo may be large
            ending.callback(draft.unlink, missing_ok=True)
            write_atomically(draft, content)
            small = glimpse(frame := _decoded(draft, name))
            # An empty belt looks alike all along, and its noise is worth learning.
            if not empty_belt and any(own == batch and is_repeat(small, other) for own, other in self._recent):
                return False
            digest, thumbnail = hashlib.sha256(frame.tobytes()).hexdigest(), thumbnail_of(frame)
            with self._database.writing() as db:
                read_product(db, product)
                row = db.execute(
                    "INSERT OR IGNORE INTO photos VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, 0) RETURNING row",
                    [product, empty_belt, digest, name, suffix, len(content), frame.shape[1], frame.shape[0]],
                ).fetchone()
                if row is None:
                    return False
                (folder := self.folder(product, empty_belt=empty_belt)).mkdir(parents=True, exist_ok=True)
                draft.replace(folder / f"{row[0]}{suffix}")
                add_item(db, row[0], None, label, thumbnail)
                mark_outdated(db, product)
            self._recent.append((batch, small))
        return True

    def path(self, photo: sqlite3.Row | dict[str, Any]) -> Path:
        """Of a row of `photos`, or of an item."""
        return self.folder(photo["product"], empty_belt=photo["empty_belt"]) / f"{photo['photo']}{photo['suffix']}"

    def clear(self, product: int, *, empty_belt: bool) -> None:
        """Delete all photos of the product, or all of its empty belt."""
        with self._database.writing() as db:
            chosen = "FROM photos WHERE product = ? AND empty_belt = ?"
            db.execute(f"DELETE FROM items WHERE photo IN (SELECT row {chosen})", [product, empty_belt])
            db.execute(f"DELETE {chosen}", [product, empty_belt])
            mark_outdated(db, product)
        with self._lock:
            self._recent.clear()
        shutil.rmtree(self.folder(product, empty_belt=empty_belt), ignore_errors=True)

    def _check_room(self, db: sqlite3.Connection, product: int, size: int, *, empty_belt: bool) -> None:
        if read_product(db, product).kind != "objects" and empty_belt:
            raise BeltsightError("Only a product of loose objects needs photos of the empty belt.")
        count, used = db.execute("SELECT total(product = ?), total(bytes) FROM photos", [product]).fetchone()
        if count >= MAX_PHOTOS:
            raise BeltsightError(f"A product takes {MAX_PHOTOS:,} photos at most. Train with those that it has.")
        if used + size > self._limit_bytes:
            raise BeltsightError(
                f"The products' photos fill their {self._limit_bytes / 2**20:,.0f} MB. Remove the photos of a product "
                "that is trained, or start the console with a higher --photos-mb."
            )


def shown_name(name: str) -> str:
    """An uploaded file's name without its folders, short and printable."""
    return printable(PurePosixPath(name.replace("\\", "/")).name[-MAX_NAME_LENGTH:])


def count_photos(db: sqlite3.Connection, product: int) -> dict[str, int]:
    """Of the product, of the empty belt, and those of the product that are yet to be sorted."""
    counts = db.execute(
        "SELECT total(NOT empty_belt) AS product, total(empty_belt) AS empty_belt,"
        " total(NOT empty_belt AND NOT sorted AND EXISTS (SELECT 1 FROM items WHERE photo = p.row AND NOT left_out))"
        " AS unsorted FROM photos p WHERE product = ?",
        [product],
    )
    return {name: round(count) for name, count in dict(counts.fetchone()).items()}


def _decoded(path: Path, name: str) -> Frame:
    try:
        return read_image(path)
    except FrameError as error:
        raise BeltsightError(str(error).replace(str(path), name)) from None
