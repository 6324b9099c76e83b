"""The exact pixels behind reviewed events. They are fetched at once, since a station keeps them only for a while."""

import hashlib
import logging
import threading
from pathlib import Path
from typing import Self

from edge_runtime.atomic import write_atomically
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.decode import read_image
from edge_runtime.mqtt.requests import fetch_pixels
from trainer.console.config import ConsoleConfig
from trainer.console.records.database import Database, NotFoundError
from trainer.console.records.feed import Record, as_record
from trainer.console.records.live import station_states

RETRY_S = 5.0
GONE = "The station no longer had the frame. Review sooner, or raise pixels_mb in the station's file."

log = logging.getLogger(__name__)


class Frames:
    """A folder of PNGs. For the length of a `with` block, a thread fetches those that are missing.

    A reviewed frame is a person's work, and is never deleted to make room.
    """

    def __init__(self, config: ConsoleConfig, database: Database) -> None:
        self._config = config
        self._database = database
        self._folder = database.path.parent / "frames"
        self._lock = threading.Lock()
        self._wanted = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name="frames", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._stopped = True
        self._wanted.set()
        self._thread.join()

    def path(self, event: Record) -> Path:
        """Where an event's frame is, or will be. An id may hold any character, and a new database uses rows again."""
        return self._folder / f"{event['row']}-{hashlib.sha256(event['id'].encode()).hexdigest()[:12]}.png"

    def png(self, event: Record) -> bytes:
        """An event's frame, from the folder or else from its station. Raises BeltsightError."""
        if self.path(event).exists():
            return self.path(event).read_bytes()
        with self._database.reading() as db:
            station = station_states(db).get(event["station"])
        if station is None or station.status != "online":
            raise BeltsightError(f"Station {event['station']} has the frame, and is not online. Start it.")
        png = fetch_pixels(self._config.broker, event["station"], event["id"])
        if png is None:
            raise NotFoundError(GONE)
        return png

    def fetch_soon(self) -> None:
        """Say that there is a new review."""
        self._wanted.set()

    def fetch_missing(self) -> None:
        """Try once for each reviewed event that has no frame, and note why where that fails."""
        with self._lock:
            with self._database.reading() as db:
                missing = db.execute(
                    "SELECT * FROM events INDEXED BY events_reviewed"
                    " WHERE review IS NOT NULL AND frame_digest IS NULL AND frame_problem IS NOT ?",
                    [GONE],
                ).fetchall()
            troubles: dict[str, str] = {}
            for event in map(as_record, missing):
                if self._stopped:
                    return
                digest, problem = None, troubles.get(event["station"])
                try:
                    digest = None if problem else self._keep(event)
                except NotFoundError:
                    problem = GONE
                except (BeltsightError, OSError) as error:
                    problem = troubles[event["station"]] = str(error)
                if digest or problem != event["frame_problem"]:
                    with self._database.writing() as db:
                        change = "UPDATE events SET frame_digest = ?, frame_problem = ? WHERE row = ?"
                        db.execute(change, [digest, problem, event["row"]])

    def _keep(self, event: Record) -> str:
        path, png = self.path(event), self.png(event)
        if not path.exists():
            used_bytes = sum(frame.stat().st_size for frame in self._folder.glob("*.png"))
            if used_bytes + len(png) > self._config.picture_share_bytes:
                raise BeltsightError(
                    f"{self._folder}: is full. Raise --pictures-mb, or download the reviewed images and empty it."
                )
            write_atomically(path, png)
        try:
            read_image(path)
        except BeltsightError:
            path.unlink()
            raise NotFoundError(GONE) from None
        return hashlib.sha256(png).hexdigest()

    def _run(self) -> None:
        while not self._stopped:
            self._wanted.clear()
            try:
                self.fetch_missing()
            except Exception as error:  # such as a full disk; the next round tries again
                log.warning("Reviewed frames cannot be fetched (%s). Trying again.", error)
            self._wanted.wait(RETRY_S)
