"""Taking photos to train on, from any source."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.cameras.capture import Capture, Captures, pixels_of
from edge_runtime.cameras.ledger import Ledger
from edge_runtime.cameras.sources import check_source, source_for
from edge_runtime.cameras.watched import WatchedFolder
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.repeats import SeenFrames


@dataclass
class Shoot:
    """What became of a source's frames. `problem` is the last unreadable one's."""

    saved: int = 0
    repeats: int = 0
    unreadable: int = 0
    problem: str | None = None


def take_photos(
    camera: CameraConfig, folder: Path, count: int, wait_s: float, on_saved: Callable[[], object] = lambda: None
) -> Shoot:
    """Save up to `count` frames that differ from each other, as numbered PNGs after those that `folder` has.

    It ends early with a recording's end, or when a live source shows nothing new for `wait_s`. Raises BeltsightError.
    """
    check_source(camera)
    if camera.kind == "watch" and folder.resolve().is_relative_to(Path(camera.source.removeprefix("watch:")).resolve()):
        raise BeltsightError(f"{folder}: lies in the watched folder. Save the photos elsewhere.")
    shoot, seen, new_s = Shoot(), SeenFrames(), None
    first = 1 + max((int(path.stem) for path in folder.glob("*.png") if path.stem.isdecimal()), default=0)
    with closing(_captures(camera)) as captures:
        for capture in captures:
            new_s = new_s or time.monotonic()  # opening a camera takes its own time
            if capture and _save_if_new(capture, seen, shoot, folder / f"{first + shoot.saved:05}.png"):
                new_s = time.monotonic()
                on_saved()
            if shoot.saved >= count or (camera.kind != "stored" and time.monotonic() - new_s > wait_s):
                break
    return shoot


def _save_if_new(capture: Capture, seen: SeenFrames, shoot: Shoot, path: Path) -> bool:
    try:
        frame = pixels_of(capture)
    except FrameError as error:
        shoot.unreadable, shoot.problem = shoot.unreadable + 1, str(error)
        return False
    if is_new := seen.add(frame):
        save_png(frame, path)
    shoot.saved, shoot.repeats = shoot.saved + is_new, shoot.repeats + (not is_new)
    return is_new


def _captures(camera: CameraConfig) -> Captures:
    if camera.kind != "watch":
        yield from source_for(camera, None, paced=False)()
        return
    with tempfile.TemporaryDirectory() as scratch, closing(Ledger(Path(scratch, "ledger.sqlite"), None)) as ledger:
        yield from WatchedFolder(camera, ledger).captures()
