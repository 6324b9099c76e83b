"""A camera that is set up as the recipe in use wants it."""

import time
from contextlib import closing

from edge_runtime.cameras.capture import Captures, ReopeningError
from edge_runtime.cameras.sources import source_for
from edge_runtime.recipes.book import Outfit
from edge_runtime.recipes.mount import Mount

IDLE_S = 0.3
"""After this long without a frame, a change of recipe no longer waits for one."""


def captures_of(mount: Mount, *, paced: bool) -> Captures:
    """The camera's frames. Raises ReopeningError when a recipe needs the device opened anew, which its reader does."""
    opened, size, frame_s = mount.outfit, None, time.monotonic()
    source = source_for(opened.camera, opened.trained_size, paced=paced, wanted=lambda: mount.outfit.camera)
    with closing(source()) as captures:
        for capture in captures:
            yield capture
            frame_s = time.monotonic() if capture else frame_s
            if capture or time.monotonic() - frame_s > IDLE_S:
                mount.allow_change()
            size = shape[1::-1] if capture and (shape := getattr(capture.content, "shape", None)) else size
            if (outfit := mount.outfit) is not opened:
                if needs_reopening(opened, outfit, size):
                    raise ReopeningError(outfit.camera.public_source)
                opened = outfit


def needs_reopening(old: Outfit, new: Outfit, size: tuple[int, int] | None) -> bool:
    """Whether a camera that was set up for `old`, and gives frames of `size`, will not do for `new`.

    A GigE camera takes new features and a new rate while it streams, and says so itself if it cannot.
    """
    camera = new.camera
    wanted = camera.live_frame_size(new.trained_size) if new.trained_size else camera.given_frame_size
    is_same = camera.kind == "gige" or camera.frame_rate_hz == old.camera.frame_rate_hz
    is_same &= not camera.line_scan or camera.geometry == old.camera.geometry
    return camera.kind in ("usb", "gige") and not (is_same and wanted in (None, size))
