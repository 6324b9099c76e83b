"""What one camera is judged by as time goes on, and the last frame that it gave."""

import threading
import time
from collections import deque
from contextlib import suppress
from math import inf
from typing import NamedTuple

from edge_runtime.cameras.capture import Capture, pixels_of
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import Frame
from edge_runtime.objects.follower import Follower
from edge_runtime.recipes.book import Outfit

MAX_SPELLS = 16
STINTS = 2**40
HANDOVER_S = 0.5
"""New features wait this long for the camera to be between two frames."""
STRAGGLER_S = 5.0
"""An outfit is let go once frames from this long after its end are being judged."""


class Spell(NamedTuple):
    """A time in which one outfit holds."""

    outfit: Outfit
    follower: Follower
    since_s: float = -inf
    is_by_capture: bool = False
    first_stint: int = 0
    """Added to the follower's stints, so that its travel is never compared with an earlier follower's."""

    def has_begun(self, capture: Capture, margin_s: float = 0) -> bool:
        """A recipe and features go by when the product passed. A better model alone also serves a backlog."""
        return (capture.captured_s if self.is_by_capture else capture.arrived_s) >= self.since_s + margin_s


class Mount:
    """A change falls between two frames, in whatever order the workers reach them. Any thread may use it."""

    def __init__(self, outfit: Outfit) -> None:
        self.outfit = outfit
        """The one for frames from now on."""
        self.shadow: Outfit | None = None
        self.latest: tuple[int, Capture] | None = None
        """The last frame that came, and its number."""
        self._spells = deque([Spell(outfit, Follower(outfit.camera))], MAX_SPELLS)
        self._next: Outfit | None = None
        self._lock = threading.Condition()

    def change(self, outfit: Outfit) -> None:
        """Judge frames from now on by `outfit`. One with other features first waits for `allow_change`."""
        with self._lock:
            self._next = outfit
            if outfit.camera.features != self.outfit.camera.features:
                self._lock.wait_for(lambda: self._next is None, HANDOVER_S)
            self.allow_change()

    def allow_change(self) -> None:
        """Carry out a change that waits. The camera's thread calls it when features can be written at no loss."""
        with self._lock:
            old, outfit, self._next = self.outfit, self._next, None
            if outfit and outfit is not old:
                last = self._spells[-1]
                if outfit.camera != old.camera:
                    last = last._replace(follower=Follower(outfit.camera), first_stint=last.first_stint + STINTS)
                is_new = (outfit.recipe, outfit.camera.features) != (old.recipe, old.camera.features)
                self._spells.append(last._replace(outfit=outfit, since_s=time.monotonic(), is_by_capture=is_new))
                self.outfit = outfit
                self._lock.notify()

    def spell_of(self, capture: Capture) -> Spell:
        """The one that a frame belongs to."""
        with self._lock:
            spells, index = self._spells, 0
            while len(spells) > 1 and spells[1].has_begun(capture, STRAGGLER_S):
                spells.popleft()
            while index + 1 < len(spells) and spells[index + 1].has_begun(capture):
                index += 1
            return spells[index]

    def trial_frame(self, camera: CameraConfig) -> Frame | None:
        """A recent frame, if the camera would give such frames with the settings `camera` too."""
        outfit, latest = self.outfit, self.latest
        if (camera.features, camera.given_frame_size) != (outfit.camera.features, outfit.camera.given_frame_size):
            return None
        if outfit.slot:
            return outfit.slot.recent_frame
        with suppress(FrameError):
            return pixels_of(latest[1]) if latest else None
        return None
