"""From a camera's settings to its source."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from edge_runtime.cameras.capture import Bookmark, Captures
from edge_runtime.cameras.gige import gige_captures, load_aravis
from edge_runtime.cameras.stored import frame_period_s, stored_captures
from edge_runtime.cameras.stream import rtsp_captures, usb_captures
from edge_runtime.cameras.watched import WatchedFolder
from edge_runtime.config.camera import CameraConfig
from edge_runtime.frames.files import stored_frames

Source = Callable[[], Captures]
"""Each call opens the camera anew."""

_SOURCES = {"stored": stored_captures, "usb": usb_captures, "rtsp": rtsp_captures, "gige": gige_captures}


def source_for(camera: CameraConfig, bookmark: Bookmark | None = None) -> Source:
    """The source that the settings name."""
    if camera.kind == "watch":
        return WatchedFolder(camera, bookmark).captures
    return partial(_SOURCES[camera.kind], camera)


def check_source(camera: CameraConfig) -> None:
    """Raise BeltsightError for what waiting cannot cure. A live camera is not opened: it may come later."""
    camera.password()
    if camera.kind == "stored":
        stored_frames(Path(camera.source))
        frame_period_s(camera)
    if camera.kind == "gige":
        load_aravis()
