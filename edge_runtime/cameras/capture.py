"""What every source yields."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from edge_runtime.errors import BeltsightError
from edge_runtime.events.messages import GapReason
from edge_runtime.frames.decode import Frame

Bookmark = tuple[int, str]
"""How far a watched folder has been read: a file's time of change in nanoseconds, and its path."""


class CameraError(BeltsightError):
    """A camera cannot be opened, or has gone. It is opened again."""


@dataclass(frozen=True)
class Fault:
    """Why there is no verdict."""

    reason: GapReason
    detail: str
    since_s: float | None = None
    """When the trouble began, if that was before it could be noticed."""


@dataclass(frozen=True)
class Capture:
    """One frame. Times that end in _s are on the monotonic clock."""

    content: Frame | Callable[[], Frame] | Fault
    """The pixels; or how to decode them, which is then done in parallel; or what went wrong."""
    arrived_s: float
    captured_s: float
    image: str | None = None
    recording_s: float | None = None
    """For a folder or a video, the time within the recording."""
    bookmark: Bookmark | None = None

    @property
    def belt_s(self) -> float:
        """The time by which the belt's travel is reckoned."""
        return self.captured_s if self.recording_s is None else self.recording_s


Captures = Generator[Capture | None, None, None]
"""A source yields None while it has nothing new, so that its reader can stop."""


def just_arrived(content: Frame | Fault, latency_ms: float) -> Capture:
    """A capture from a camera that takes `latency_ms` to deliver a frame."""
    now_s = time.monotonic()
    return Capture(content, now_s, now_s - latency_ms / 1000)


def utc_at(monotonic_s: float) -> datetime:
    """A moment on the monotonic clock as a time of day."""
    return datetime.now(UTC) - timedelta(seconds=time.monotonic() - monotonic_s)
