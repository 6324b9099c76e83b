"""A folder into which a camera drops files."""

import heapq
import os
import time
from collections import deque
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from edge_runtime.cameras.capture import LATE_S, Capture, Captures, Fault
from edge_runtime.cameras.ledger import UNKNOWN, UNREAD, Ledger, Record, Version, digest_of
from edge_runtime.cameras.listing import SWEEP_FILES, Listing
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import ImageFile, load_image
from edge_runtime.frames.files import as_text

POLL_S = 0.05
SETTLE_S = 0.25
"""A file is taken once it has not changed for this long."""
CLOCK_GRAIN_S = 0.02
COPIED_BYTES = 64 * 2**20
COPIED_FILES = 256
"""Within these limits a new file is copied at first sight, in case it is overwritten before its turn."""
HEADER_BYTES = 1024
"""A writer may come back to fill in this much."""
REWRITES = 3
"""The same bytes under the same name are only a new date, until that has happened this often in a row."""
LOST = "was overwritten or removed before it could be read. Give each picture a name of its own, and keep it longer."
MAYBE_LOST = "was replaced while the station was not running, so pictures may be lost. Give each a name of its own."


@dataclass(order=True)
class _Picture:
    """A file that waits its turn. `name` is where it was last seen.

    The turn goes by the folder's own timestamp, so that files of one tick of a coarse clock go by their names.
    """

    stamp_ns: int
    first_name: str
    captured_s: float = field(compare=False)
    name: str = field(compare=False)
    version: Version = field(compare=False)
    ready_s: float = field(compare=False)
    copy: ImageFile | FrameError | None = field(default=None, compare=False)
    missed_s: float | None = field(default=None, compare=False)
    """When it was found to be gone. Only a later look shows that it was not just renamed."""
    superseded: bool = field(default=False, compare=False)
    """It was only the start of a file that went on growing."""


class WatchedFolder:
    """Each picture once, oldest first, whatever becomes of its name or its metadata. Files are never changed.

    `since_s` is the time up to which an earlier run accounted for product. `inspected` is for the first run after a
    release that had no ledger: the time of change and the path of the last file that it inspected.
    """

    def __init__(
        self, camera: CameraConfig, ledger: Ledger, since_s: float = -inf, inspected: tuple[int, str] | None = None
    ) -> None:
        folder = Path(camera.source.removeprefix("watch:")).absolute()
        self._camera = camera
        self._ledger = ledger
        self._listing = Listing(str(folder))
        self._since_s = since_s
        self._inspected = inspected if inspected and Path(inspected[1]).is_relative_to(as_text(folder)) else None
        self._looked_s: float | None = None
        self._queue: list[_Picture] = []
        self._by_name: dict[str, _Picture] = {}
        self._by_content: dict[tuple[int, ...], _Picture] = {}
        """By inode, size and time of writing, which outlast a rename."""
        self._copied: deque[_Picture] = deque()
        self._ready: deque[Capture] = deque()
        self._rewrites = ("", 0)
        self._replaced_unseen: str | None = None
        for name, record in ledger.unfinished.items():
            picture = self._add(name, record.version, time.monotonic(), prompt=False)
            picture.missed_s = -inf

    def captures(self) -> Captures:
        """Watch until closed. Raises CameraError when the folder goes."""
        while True:
            started_s = time.monotonic()
            self.look(started_s)
            next_look_s = time.monotonic() + max(POLL_S, 2 * (time.monotonic() - started_s))
            if not self._queue or self._queue[0].captured_s > started_s - LATE_S / 2:
                self._since_s = max(self._since_s, time.monotonic() - LATE_S)
                yield None
            while (now_s := time.monotonic()) < next_look_s:
                if capture := self.take(now_s, next_look_s):
                    yield capture
                elif not self._is_ready(now_s):
                    time.sleep(min(POLL_S, next_look_s - now_s))

    def look(self, now_s: float) -> None:
        """Notice what has changed."""
        changes = self._listing.look()
        recent = self._looked_s is not None and now_s - self._looked_s < LATE_S
        for name in changes.gone:
            self._ledger.note_presence(name, present=False)
            if picture := self._by_name.get(name):
                picture.missed_s = now_s
        for name in changes.appeared:
            self._ledger.note_presence(name, present=True)
            self._notice(
                name, now_s, prompt=recent and len(changes.appeared) < SWEEP_FILES and name not in changes.moved_in
            )
        if self._looked_s is None:
            self._ledger.note_all_present(set(changes.appeared))
            # If even the newest picture's name has been used again, any number may have come in between.
            self._replaced_unseen = self._ledger.last_name if self._ledger.last_name in self._by_name else None
        else:
            swept = self._listing.sweep()
            for name in {*swept, *(picture.name for picture in self._copied), self._ledger.last_name} - {""}:
                self._notice(name, now_s, prompt=recent and len(swept) < SWEEP_FILES)
        for problem in changes.unreadable:
            at_s = self._queue[0].captured_s if self._queue else now_s  # it must not overtake a backlog
            self._ready.append(Capture(Fault("unreadable", as_text(problem), of_a_frame=False), now_s, at_s))
        self._looked_s = now_s
        if changes.appeared:  # an unmounted share looks empty
            self._inspected = None
        self._ledger.save()

    def take(self, now_s: float, until_s: float = inf) -> Capture | None:
        """The next new picture, or a fault for one that is lost. None if none is ready, or at `until_s`."""
        while not self._ready and self._is_ready(now_s) and time.monotonic() < until_s:
            picture = heapq.heappop(self._queue)
            if not picture.superseded and (capture := self._take(picture, now_s)):
                self._ready.append(capture)
        self._ledger.save()
        return self._ready.popleft() if self._ready else None

    def _is_ready(self, now_s: float) -> bool:
        return bool(self._queue) and (self._queue[0].superseded or self._queue[0].ready_s <= now_s)

    def _notice(self, name: str, now_s: float, *, prompt: bool) -> None:
        """`prompt` says that a change would have been seen at the look before."""
        version = self._version(name)
        if version is None or self._ledger.has(name, version):
            return
        if picture := self._by_content.get(version[:3]):
            self._forget_name(picture)
            picture.name, picture.version, picture.missed_s, self._by_name[name] = name, version, None, picture
        elif moved := next(
            (old for _, old in self._ledger.relatives(name, version.inode) if old.version == version), None
        ):
            self._ledger.enter(name, moved)
        elif self._inspected and (version.changed_ns, as_text(self._listing.path(name))) <= self._inspected:
            self._ledger.enter(name, Record(version, UNKNOWN, 0))
        else:
            earlier = self._by_name.get(name)
            picture = self._add(name, version, now_s, prompt=prompt)
            if self._looked_s is not None and self._has_room_for(version.size):
                picture.copy = self._load(name)
                self._copied.append(picture)
            if earlier and _grew_into(earlier, picture, now_s):
                earlier.superseded = True
                self._forget(earlier)
            elif earlier:
                earlier.missed_s = now_s

    def _add(self, name: str, version: Version, now_s: float, *, prompt: bool) -> _Picture:
        stamp_ns, captured_s = self._time_of(version, prompt=prompt)
        picture = _Picture(stamp_ns, name, captured_s, name, version, now_s + SETTLE_S)
        heapq.heappush(self._queue, picture)
        self._by_name[name] = self._by_content[version[:3]] = picture
        return picture

    def _has_room_for(self, size: int) -> bool:
        if len(self._copied) >= COPIED_FILES:
            return False
        return size + sum(picture.version.size for picture in self._copied) <= COPIED_BYTES

    def _time_of(self, version: Version, *, prompt: bool) -> tuple[int, float]:
        """When a file's picture was taken, by the folder's clock and by ours.

        A file that is seen to arrive also shows the error of the folder's clock.
        """
        now_s, ledger = time.monotonic(), self._ledger
        epoch_s = now_s - time.time()
        if prompt and self._looked_s is not None:
            changed_s = epoch_s + version.changed_ns / 1e9
            ledger.skew_s = min(max(ledger.skew_s, self._looked_s - CLOCK_GRAIN_S - changed_s), now_s - changed_s)
        epoch_s += ledger.skew_s
        # A copy keeps its old time of writing, and a change of permissions renews the time of change.
        is_copy = epoch_s + version.written_ns / 1e9 < self._since_s - LATE_S
        stamp_ns = version.changed_ns if prompt or is_copy else min(version.written_ns, version.changed_ns)
        return stamp_ns, max(self._since_s, min(now_s, epoch_s + stamp_ns / 1e9)) - self._camera.latency_ms / 1000

    def _take(self, picture: _Picture, now_s: float) -> Capture | None:
        name = picture.name
        file: ImageFile | FrameError | None = self._load(name)
        version = self._version(name)
        if version is None or version[:3] != picture.version[:3]:
            self._notice(name, now_s, prompt=False)
            if picture.superseded:
                return None
            picture.missed_s = now_s if picture.missed_s is None else picture.missed_s
            if picture.missed_s >= (self._looked_s or 0) and not (version and version.inode == picture.version.inode):
                picture.ready_s = now_s + POLL_S
                heapq.heappush(self._queue, picture)
                return None
            version, file = picture.version, picture.copy
        self._forget(picture)
        self._ledger.drop(picture.first_name)
        path = as_text(self._listing.path(name))
        if file is None:
            return Capture(Fault("incomplete", f"{path}: {LOST}"), now_s, picture.captured_s, path)
        digest = digest_of(file.content) if isinstance(file, ImageFile) else UNREAD
        if known := self._known(name, version, digest):
            self._ledger.enter(name, known._replace(version=version))
            self._replaced_unseen = None if name == self._replaced_unseen else self._replaced_unseen
            return None
        if name == self._replaced_unseen and not self._camera.runs_by_clock:
            self._replaced_unseen = None
            fault = Fault("incomplete", f"{path}: {MAYBE_LOST}", of_a_frame=False)
            self._ready.append(Capture(fault, now_s, picture.captured_s, path))
        number = self._ledger.enter_new(name, version, digest)
        content = file if isinstance(file, ImageFile) else Fault("unreadable", as_text(str(file)))
        return Capture(content, now_s, picture.captured_s, path, bookmark=number, digest=digest)

    def _known(self, name: str, version: Version, digest: bytes) -> Record | None:
        """The same bytes are the same picture if two of the name, the inode and the time of writing agree too."""
        for other, old in self._ledger.relatives(name, version.inode):
            same_time = old.version.written_ns == version.written_ns
            agreed = (other == name) + (old.version.inode == version.inode) + same_time >= 2
            if old.digest == UNKNOWN or digest == UNREAD:  # there are no bytes to compare
                same = same_time and old.version.size == version.size
            else:
                same = old.digest == digest
            if agreed and same:
                if not same_time:
                    self._rewrites = (name, 1 + self._rewrites[1] * (self._rewrites[0] == name))
                return old if same_time or self._rewrites[1] < REWRITES else None
        self._rewrites = ("", 0)
        return None

    def _forget(self, picture: _Picture) -> None:
        self._forget_name(picture)
        if self._by_content.get(picture.version[:3]) is picture:
            del self._by_content[picture.version[:3]]
        if picture.copy is not None:
            self._copied = deque(other for other in self._copied if other is not picture)

    def _forget_name(self, picture: _Picture) -> None:
        if self._by_name.get(picture.name) is picture:
            del self._by_name[picture.name]

    def _version(self, name: str) -> Version | None:
        try:
            return Version.of(os.stat(self._listing.path(name)))  # noqa: PTH116
        except FileNotFoundError:
            return None
        except OSError:  # as in a folder that may be listed but not entered. A new file must still become a gap.
            return None if self._ledger.get(name) else Version(hash(name) % 2**64, 0, 0, 0)

    def _load(self, name: str) -> ImageFile | FrameError:
        try:
            return load_image(Path(self._listing.path(name)))
        except FrameError as error:
            return error


def _grew_into(earlier: _Picture, later: _Picture, now_s: float) -> bool:
    """Whether a file that has changed was still being written. Otherwise another picture has taken its place."""
    if earlier.version.inode != later.version.inode:
        return False
    if not (isinstance(earlier.copy, ImageFile) and isinstance(later.copy, ImageFile)):
        unfinished = isinstance(earlier.copy, FrameError) or now_s < earlier.ready_s
        return unfinished and earlier.version.size <= later.version.size
    written = earlier.copy.content.rstrip(b"\0")  # a copy over a share gets its full length first
    start = HEADER_BYTES if len(written) > 2 * HEADER_BYTES else 0
    return later.copy.content[start : len(written)] == written[start:]
