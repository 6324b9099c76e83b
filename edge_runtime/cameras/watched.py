"""A folder into which a camera drops files."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from edge_runtime.cameras.capture import Bookmark, CameraError, Capture, Captures
from edge_runtime.config.camera import CameraConfig
from edge_runtime.frames.decode import read_image
from edge_runtime.frames.files import SYSTEM_FOLDERS, as_text, is_image

POLL_S = 0.05
SETTLE_S = 0.25
"""A file is read once it has not changed for this long."""

Version = tuple[int, int, int]
"""A file's inode, size and time of writing."""


class WatchedFolder:
    """Each new or rewritten image once, oldest first. Files up to `bookmark` were inspected by an earlier run.

    It polls, because a network share sends no notifications. Files are never moved or deleted.
    """

    def __init__(self, camera: CameraConfig, bookmark: Bookmark | None) -> None:
        self.folder = Path(camera.source.removeprefix("watch:")).absolute()
        self._latency_s = camera.latency_ms / 1000
        self._bookmark = bookmark if bookmark and Path(bookmark[1]).is_relative_to(as_text(self.folder)) else None
        self._taken: dict[str, Version] = {}
        self._settling: dict[str, tuple[Version, float]] = {}

    def captures(self) -> Captures:
        """Watch until closed. Raises CameraError when the folder goes."""
        while True:
            started_s = time.monotonic()
            captures = self.scan(started_s)
            scan_s = time.monotonic() - started_s
            yield from captures
            yield None
            time.sleep(max(POLL_S, 4 * scan_s))  # a large folder must not take a core from inspection

    def scan(self, now_s: float) -> list[Capture]:
        """The files that have become ready since the last scan."""
        taken, settling, ready = {}, {}, []
        for path, status in self._images(str(self.folder)):
            version = (status.st_ino, status.st_size, status.st_mtime_ns)
            if self._taken.get(path) == version:
                taken[path] = version
                continue
            mark = (status.st_ctime_ns, as_text(path))  # unlike mtime, a copy or a move cannot backdate ctime
            before, since_s = self._settling.get(path, (None, now_s))
            if self._bookmark and mark <= self._bookmark:
                taken[path] = version
            elif before == version and now_s - since_s >= SETTLE_S:
                taken[path] = version
                ready.append((mark, Path(path)))
            else:
                settling[path] = (version, since_s if before == version else now_s)
        if taken or settling:  # an unmounted share looks empty, and its files are not new when it comes back
            self._taken, self._bookmark = taken, None
        self._settling = settling
        return [self._capture(path, mark, now_s) for mark, path in sorted(ready)]

    def _images(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        """In strings, not Paths: a folder may hold months of files, and is read several times a second."""
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if folder == str(self.folder):
                raise CameraError(f"{folder}: cannot be read ({error.strerror}). Check that it is mounted.") from error
            return
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if not entry.name.startswith(".") and entry.name.lower() not in SYSTEM_FOLDERS:
                    yield from self._images(entry.path)
            elif entry.path in self._taken or is_image(Path(entry.name)):
                with suppress(FileNotFoundError):
                    yield entry.path, entry.stat()

    def _capture(self, path: Path, mark: Bookmark, now_s: float) -> Capture:
        age_s = max(0, time.time() - mark[0] / 1e9) + self._latency_s
        return Capture(partial(read_image, path), now_s, time.monotonic() - age_s, mark[1], bookmark=mark)
