"""Noticing what changes in a folder that may hold months of files.

It polls, because a network share sends no notifications. Names are strings, since Paths would be too slow.
"""

import os
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path

from edge_runtime.cameras.capture import CameraError
from edge_runtime.frames.files import SYSTEM_FOLDERS, is_image

SWEEP_FILES = 500
SWEEP_FOLDERS = 300
ACTIVE_S = 60.0
"""A folder that changed this recently is looked at every time. The others take turns."""
STAMP_GRAIN_S = (0.02, 2.1)
"""A folder's time of change may stand still for this long: on a local disk, and on the coarsest share. It is listed
again after each."""
RELIST_S = 30.0
"""And then this often, for a share that keeps no such time."""


@dataclass
class _Folder:
    stamp: tuple[int, ...] = ()
    changed_s: float = 0
    relist_s: list[float] = field(default_factory=list)
    entries: dict[str, int] = field(default_factory=dict)
    """Everything in it, with its inode."""
    folders: set[str] = field(default_factory=set)
    readable: bool = True


@dataclass
class Changes:
    """What one look found. Names are relative to the root."""

    appeared: list[str] = field(default_factory=list)
    """New images, and those that another file has replaced."""
    moved_in: set[str] = field(default_factory=set)
    """Those of them that came with a new folder, and so may be old."""
    gone: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """A sentence for each folder that can no longer be listed."""


class Listing:
    """A large or idle folder is listed only when it has changed. `sweep` finds files rewritten in place."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._folders: dict[str, _Folder] = {"": _Folder()}
        self._turns: deque[str] = deque()
        self._active: set[str] = set()
        self._looked = False
        self._files: Iterator[str] = iter(())

    def path(self, name: str) -> str:
        """Where a file or folder is."""
        return f"{self._root}{os.sep}{name}"

    def look(self) -> Changes:
        """Raises CameraError if the root cannot be read."""
        changes, now_s = Changes(), time.monotonic()
        self._turns = self._turns or deque(self._folders)
        turns = [self._turns.popleft() for _ in range(min(SWEEP_FOLDERS, len(self._turns)))]
        self._active = {name for name in self._active if name in self._folders and self._is_active(name, now_s)}
        for prefix in dict.fromkeys(["", *self._active, *turns]):
            if prefix in self._folders:
                self._look_at(prefix, changes, now_s)
        self._looked = True
        return changes

    def sweep(self) -> list[str]:
        """The next few images, in an endless round."""
        names = list(islice(self._files, SWEEP_FILES))
        if len(names) < SWEEP_FILES:
            # Each listing makes a new dictionary, so this one stays as it is.
            folders = [(prefix, folder.entries) for prefix, folder in self._folders.items()]
            self._files = (prefix + name for prefix, entries in folders for name in entries if _is_image(name))
        return names or list(islice(self._files, SWEEP_FILES))

    def _is_active(self, prefix: str, now_s: float) -> bool:
        return now_s - self._folders[prefix].changed_s < ACTIVE_S

    def _look_at(self, prefix: str, changes: Changes, now_s: float, *, new: bool = False) -> None:
        folder = self._folders[prefix]
        try:
            status = os.stat(self.path(prefix))  # noqa: PTH116
            stamp = status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
            if stamp != folder.stamp:
                folder.relist_s = [now_s + grain_s for grain_s in STAMP_GRAIN_S]
                if not new or self._looked or time.time() - status.st_ctime < ACTIVE_S:
                    folder.changed_s = now_s
                    self._active.add(prefix)
            elif now_s >= folder.relist_s[0]:
                folder.relist_s = folder.relist_s[1:] or [now_s + RELIST_S]
            elif len(folder.entries) > SWEEP_FILES or (prefix and prefix not in self._active):
                return
            with os.scandir(self.path(prefix)) as scan:
                entries = {entry.name: entry.inode() for entry in scan}
        except OSError as error:
            self._refused(prefix, error, changes)
            return
        before, folder.entries, folder.stamp, folder.readable = folder.entries, entries, stamp, True
        differing = [name for name, inode in entries.items() if before.get(name) != inode]
        if len(before) + sum(name not in before for name in differing) != len(entries):
            for name in before.keys() - entries.keys():
                self._remove(prefix, name, changes)
        for name in differing:
            self._add(prefix, name, changes, now_s, new)

    def _refused(self, prefix: str, error: OSError, changes: Changes) -> None:
        folder, problem = (
            self._folders[prefix],
            f"{self.path(prefix).rstrip(os.sep)}: cannot be read ({error.strerror}).",
        )
        if not prefix:
            raise CameraError(f"{problem} Check that it is mounted.") from error
        if folder.readable and not isinstance(error, FileNotFoundError):
            changes.unreadable.append(f"{problem} Check its permissions.")
        folder.stamp, folder.readable = (), False

    def _add(self, prefix: str, name: str, changes: Changes, now_s: float, new: bool) -> None:
        inner, path = self._folders[prefix].folders, self.path(prefix + name)
        if _is_image(name):
            changes.appeared.append(prefix + name)
            if new:
                changes.moved_in.add(prefix + name)
        elif not name.startswith(".") and name.lower() not in SYSTEM_FOLDERS and _is_folder(path):
            inner.add(name)
            self._folders.setdefault(prefix + name + os.sep, _Folder())
            self._look_at(prefix + name + os.sep, changes, now_s, new=True)

    def _remove(self, prefix: str, name: str, changes: Changes) -> None:
        folder = self._folders[prefix]
        if name in folder.folders:
            folder.folders.remove(name)
            inner = prefix + name + os.sep
            for each in self._folders[inner].entries:
                self._remove(inner, each, changes)
            del self._folders[inner]
        elif _is_image(name):
            changes.gone.append(prefix + name)


def _is_image(name: str) -> bool:
    return not name.startswith(".") and _is_image_suffix(name[name.rfind(".") :])


@lru_cache(64)
def _is_image_suffix(suffix: str) -> bool:
    return is_image(Path(f"name{suffix}"))


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)  # noqa: PTH112, PTH114
