"""What every source yields."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from edge_runtime.config.camera import Features
from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.events.messages import GapReason
from edge_runtime.frames.decode import Frame, ImageFile

LATE_S = 2.0
"""A frame may be held up on its way for this long, and still be accounted for in its place."""


class CameraError(BeltsightError):
    """A camera cannot be opened, or has gone. It is opened again."""


class ReopeningError(CameraError):
    """A camera is closed for new settings. It is an outage like any other, so that what passes meanwhile is a gap."""

    def __init__(self, source: str) -> None:
        super().__init__(f"{source} is being opened again, since it cannot take the new settings while it runs.")


@dataclass(frozen=True)
class Fault:
    """Why there is no verdict."""

    reason: GapReason
    detail: str
    since_s: float | None = None
    """When the trouble began, if that was before it could be noticed."""
    of_a_frame: bool = True
    """False if it is not known that any frame was lost."""


CHANGING = Fault("unreadable", "The frame was taken while the camera's features were being changed.")


@dataclass(frozen=True)
class Capture:
    """One frame. Times that end in _s are on the monotonic clock."""

    content: Frame | ImageFile | Callable[[], Frame] | Fault
    """The pixels; or how to decode them, which is then done in parallel; or what went wrong."""
    arrived_s: float
    captured_s: float
    image: str | None = None
    recording_s: float | None = None
    """For a folder or a video, the time within the recording."""
    bookmark: int | None = None
    """For a watched folder, the picture's number in its ledger."""
    digest: bytes | None = None
    """For a watched folder, tells pictures apart before they are decoded."""
    repeated: bool = False
    """The same picture as the one before, to the last bit. It shows no new product."""
    more_follow: bool = False
    """For a folder or a video, whether this is not its last frame."""
    short_mm: float = 0
    """For the last frame that is joined from a recording's strips, how much less than `mm_per_frame` it moved on."""
    features: Features | None = None
    """For a GigE camera, those with which the frame was taken."""

    def read(self) -> Frame | Fault:
        """The pixels. Raises FrameError."""
        content = self.content
        return content.decode() if isinstance(content, ImageFile) else content() if callable(content) else content

    @property
    def nbytes(self) -> int:
        """The memory that the content takes."""
        content = self.content
        return len(content.content) if isinstance(content, ImageFile) else getattr(content, "nbytes", 0)

    @property
    def belt_s(self) -> float:
        """The time by which the belt's travel is reckoned."""
        return self.captured_s if self.recording_s is None else self.recording_s


Captures = Generator[Capture | None, None, None]
"""A source yields None while it has nothing waiting, so that its reader can stop."""

Source = Callable[[], Captures]
"""Each call opens the camera anew."""


def pixels_of(capture: Capture) -> Frame:
    """A capture's frame, decoded. Raises FrameError."""
    if isinstance(frame := capture.read(), Fault):
        raise FrameError(frame.detail)
    return frame


def just_arrived(content: Frame | Fault, latency_ms: float) -> Capture:
    """A capture with no timestamp of its own, from a camera that takes `latency_ms` to deliver a frame."""
    now_s = time.monotonic()
    return Capture(content, now_s, now_s - latency_ms / 1000)


def utc_at(monotonic_s: float) -> datetime:
    """A moment on the monotonic clock as a time of day."""
    return datetime.now(UTC) - timedelta(seconds=time.monotonic() - monotonic_s)
