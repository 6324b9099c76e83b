"""The exact pixels behind recent events and samples, kept so that a model can be taught with them."""

import logging
import queue
import shutil
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.damage import set_aside
from edge_runtime.frames.prepare import Pixels

MAX_WAITING_BYTES = 128 * 2**20
MAX_FILES = 20_000
SPARE_DISK_BYTES = 64 * 2**20
"""Left free for the outbox."""

log = logging.getLogger(__name__)


class PixelStore:
    """A folder of frames by event id, in which the oldest make way. `keep` never waits for the disk.

    Frames are saved uncompressed, since few are ever asked for and compression would cost as much as inspection.
    """

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self._folder = folder
        self._limit_bytes = limit_bytes
        self._lock = threading.Lock()
        self._queue: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._waiting: dict[str, Pixels] = {}
        self._waiting_bytes = 0
        files = sorted(_saved_frames(folder))
        self._sizes = OrderedDict((name, size) for _, name, size in files)
        self._bytes = sum(self._sizes.values())
        self._make_room(0)

    def keep(self, event_id: str, pixels: Pixels) -> None:
        """Save in the background, unless the disk is too far behind."""
        with self._lock:
            fits = pixels.nbytes < self._limit_bytes and self._waiting_bytes + pixels.nbytes <= MAX_WAITING_BYTES
            if fits and event_id not in self._waiting:
                self._waiting[event_id] = pixels
                self._waiting_bytes += pixels.nbytes
                self._queue.put(event_id)

    def png(self, event_id: str) -> bytes | None:
        """The frame as a PNG, if it is still here."""
        pixels = self._waiting.get(event_id)
        try:
            if pixels is None and event_id in self._sizes:
                pixels = np.load(self._path(event_id))
            return None if pixels is None else cv2.imencode(".png", pixels)[1].tobytes()
        except Exception:  # it has just made way, or is damaged, which numpy and OpenCV report in many ways
            return None

    def clear(self) -> None:
        """Give up every frame, to free the disk."""
        self._make_room(self._limit_bytes + 1)

    def stop(self) -> None:
        """Make `run` return once it has saved what is waiting."""
        self._queue.put(None)

    def run(self) -> None:
        """Save frames until stopped."""
        while (event_id := self._queue.get()) is not None:
            pixels = self._waiting[event_id]
            try:
                self._save(event_id, pixels)
            except OSError:
                self._delete(event_id)
            with self._lock:
                self._waiting_bytes -= self._waiting.pop(event_id).nbytes

    def _save(self, event_id: str, pixels: Pixels) -> None:
        size = pixels.nbytes + 128  # with the file's header
        self._folder.mkdir(exist_ok=True)
        shortfall = SPARE_DISK_BYTES + size - shutil.disk_usage(self._folder).free
        if self._make_room(max(size, self._limit_bytes - self._bytes + shortfall)):
            np.save(self._path(event_id), pixels)
            with self._lock:
                self._bytes += size - self._sizes.pop(event_id, 0)
                self._sizes[event_id] = size

    def _make_room(self, size: int) -> bool:
        while True:
            with self._lock:
                fits = self._bytes + size <= self._limit_bytes and len(self._sizes) < MAX_FILES
                if fits or not self._sizes:
                    return fits
                oldest, freed = self._sizes.popitem(last=False)
                self._bytes -= freed
            self._delete(oldest)

    def _delete(self, event_id: str) -> None:
        with suppress(OSError):
            self._path(event_id).unlink()

    def _path(self, event_id: str) -> Path:
        return self._folder / f"{event_id}.npy"


def _saved_frames(folder: Path) -> Iterator[tuple[int, str, int]]:
    """The time, event id and size of each frame that can be listed. A folder that cannot be is set aside."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix == ".npy"]
    except OSError as error:
        paths = []
        with suppress(OSError):
            if folder.is_symlink() or folder.exists():
                log.warning("%s: cannot be read (%s), and is set aside as %s.", folder, error, set_aside(folder))
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            yield status.st_mtime_ns, path.stem, status.st_size
