"""A folder or a video, read once from start to end."""

import time
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import cv2

from edge_runtime.cameras.capture import Capture, Captures
from edge_runtime.cameras.strips import joined
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import VIDEO_SUFFIXES, as_text, stored_frames


def stored_captures(camera: CameraConfig, *, paced: bool = False, lines: int = 0) -> Captures:
    """Every frame: as fast as it is taken or, if `paced`, as fast as the belt ran. Strips make frames of `lines`."""
    period_s, start_s = frame_period_s(camera), time.monotonic()
    if paced and camera.mm_per_frame:
        period_s = camera.mm_per_frame / camera.speed_mm_per_s
    files = (Capture(stored.read, 0, 0, as_text(stored.path)) for stored in stored_frames(Path(camera.source)))
    frames = filter(None, joined(files, camera, lines) if camera.line_scan else files)
    for index, (frame, following) in enumerate(pairwise(chain(frames, [None]))):
        assert frame
        now_s, frame = time.monotonic(), replace(frame, more_follow=following is not None)
        if paced:
            time.sleep(max(0, start_s + index * period_s - now_s))
            yield replace(frame, arrived_s=time.monotonic(), captured_s=start_s + index * period_s)
        else:
            yield replace(frame, arrived_s=now_s, captured_s=now_s, recording_s=index * period_s)


def frame_period_s(camera: CameraConfig) -> float:
    """The time between two frames of the recording, or 0 where nothing depends on it. Raises BeltsightError."""
    if not camera.follows_belt or camera.mm_per_frame:
        return 0
    rate_hz, path = camera.frame_rate_hz, Path(camera.source).absolute()
    if rate_hz is None and path.suffix.lower() in VIDEO_SUFFIXES and str(path).isprintable():  # or OpenCV crashes
        rate_hz = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FPS)
    if rate_hz is None or rate_hz <= 0:
        raise BeltsightError(
            f"{path}: has no frame rate by which to follow the belt. Set frame_rate_hz or mm_per_frame."
        )
    return 1 / rate_hz
