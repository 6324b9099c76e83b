"""From a camera's settings to its source."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from edge_runtime.cameras.capture import Source
from edge_runtime.cameras.counter import CounterReader
from edge_runtime.cameras.gige import gige_captures, load_aravis
from edge_runtime.cameras.stored import frame_period_s, stored_captures
from edge_runtime.cameras.stream import rtsp_captures, usb_captures
from edge_runtime.cameras.strips import joined
from edge_runtime.config.camera import CameraConfig
from edge_runtime.frames.files import stored_frames

UNTRAINED_LINES = 512
"""A frame that is joined from strips is this long, if neither a model nor `frame_size` says."""


def source_for(
    camera: CameraConfig,
    trained_size: tuple[int, int] | None,
    *,
    paced: bool,
    wanted: Callable[[], CameraConfig] | None = None,
) -> Source:
    """The source that the settings name, but for a watched folder. A recording is `paced` if it works a gate.

    `wanted` gives the settings as they are by now, for a camera that can take them while it runs.
    """
    size = camera.live_frame_size(trained_size) if trained_size else camera.given_frame_size
    lines = (size or trained_size or (0, UNTRAINED_LINES))[1]
    size = None if camera.line_scan else size
    sources: dict[str, Source] = {
        "stored": partial(stored_captures, camera, paced=paced, lines=lines),
        "usb": partial(usb_captures, camera, size),
        "rtsp": partial(rtsp_captures, camera),
        "gige": partial(gige_captures, camera, size, wanted),
    }
    if camera.line_scan and camera.kind != "stored":
        return lambda: joined(sources[camera.kind](), camera, lines)
    return sources[camera.kind]


def check_source(camera: CameraConfig) -> None:
    """Raise BeltsightError for what waiting cannot cure. A live camera is not opened: it may come later."""
    camera.password()
    if camera.kind == "stored":
        stored_frames(Path(camera.source))
        frame_period_s(camera)
    if camera.kind == "gige":
        load_aravis()
    if camera.counter:
        CounterReader(camera.counter)  # it needs pymodbus
