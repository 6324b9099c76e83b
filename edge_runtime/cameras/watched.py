"""A folder into which a camera drops files."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from edge_runtime.cameras.capture import Bookmark, CameraError, Capture, Captures
from edge_runtime.cameras.stored import as_text
from edge_runtime.config.camera import CameraConfig
from edge_runtime.frames.decode import read_image
from edge_runtime.frames.files import list_images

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
        self.folder = Path(camera.source.removeprefix("watch:"))
        self._latency_s = camera.latency_ms / 1000
        self._bookmark = bookmark
        self._taken: dict[Path, Version] = {}
        self._settling: dict[Path, tuple[Version, float]] = {}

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
        if not self.folder.is_dir():
            raise CameraError(f"The folder {self.folder} is not there. Check the path, and that it is mounted.")
        taken, settling, ready = {}, {}, []
        for path in list_images(self.folder):
            with suppress(FileNotFoundError):
                status = path.stat()
                version = (status.st_ino, status.st_size, status.st_mtime_ns)
                mark = (status.st_ctime_ns, as_text(path.name))  # unlike mtime, a copy or a move cannot backdate it
                before, since_s = self._settling.get(path, (None, now_s))
                if self._taken.get(path) == version or (self._bookmark and mark <= self._bookmark):
                    taken[path] = version
                elif before == version and now_s - since_s >= SETTLE_S:
                    taken[path] = version
                    ready.append((mark, path))
                else:
                    settling[path] = (version, since_s if before == version else now_s)
        if taken or settling:  # an unmounted share looks empty, and its files are not new when it comes back
            self._taken, self._bookmark = taken, None
        self._settling = settling
        return [self._capture(path, mark, now_s) for mark, path in sorted(ready)]

    def _capture(self, path: Path, mark: Bookmark, now_s: float) -> Capture:
        age_s = max(0, time.time() - mark[0] / 1e9) + self._latency_s
        return Capture(partial(read_image, path), now_s, time.monotonic() - age_s, as_text(path), bookmark=mark)
