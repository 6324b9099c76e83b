"""A camera that is set up as the recipe in use wants it."""

from contextlib import closing

from edge_runtime.cameras.capture import Captures
from edge_runtime.cameras.sources import source_for
from edge_runtime.recipes.book import Outfit
from edge_runtime.recipes.mount import Mount


def captures_of(mount: Mount, *, paced: bool) -> Captures:
    """The camera's frames. They end when a recipe needs the device set up anew, and its reader then opens it again."""
    opened, size = mount.outfit, None
    with closing(source_for(opened.camera, opened.trained_size, paced=paced)()) as captures:
        for capture in captures:
            yield capture
            size = shape[1::-1] if capture and (shape := getattr(capture.content, "shape", None)) else size
            if (outfit := mount.outfit) is not opened:
                if needs_reopening(opened, outfit, size):
                    return
                opened = outfit


def needs_reopening(old: Outfit, new: Outfit, size: tuple[int, int] | None) -> bool:
    """Whether a camera that was set up for `old`, and gives frames of `size`, will not do for `new`."""
    camera = new.camera
    wanted = camera.live_frame_size(new.trained_size) if new.trained_size else camera.given_frame_size
    is_same = (camera.features, camera.frame_rate_hz) == (old.camera.features, old.camera.frame_rate_hz)
    return camera.kind in ("usb", "gige") and not (is_same and wanted in (None, size))
