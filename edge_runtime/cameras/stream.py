"""USB and RTSP cameras, through OpenCV."""

import os
import time
from collections.abc import Callable
from urllib.parse import quote

import cv2

from edge_runtime.cameras.capture import CameraError, Capture, Captures
from edge_runtime.cameras.clock import SourceClock
from edge_runtime.config.camera import CameraConfig

OPEN_TIMEOUT_S = 8
READ_TIMEOUT_S = 2
LIVE_READ_S = 0.004
MAX_CATCH_UP_S = 1.0


def usb_captures(camera: CameraConfig, size: tuple[int, int] | None) -> Captures:
    """Frames from `usb:N`, `N` or a device's path, of `size` if the camera can."""
    device = camera.source.removeprefix("usb:")
    video = cv2.VideoCapture(int(device)) if device.isdecimal() else cv2.VideoCapture(device, cv2.CAP_V4L2)
    try:
        if not video.isOpened():
            raise CameraError(f"{camera.source} cannot be opened. Check its cable, and that this user may use video.")
        # Uncompressed is the better picture, but USB carries it only at small sizes or low rates.
        if not _set_mode(video, size, camera.frame_rate_hz):
            video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
            _set_mode(video, size, camera.frame_rate_hz)
        yield from _read(video, camera, float("inf"), time.monotonic)
    finally:
        video.release()


def _set_mode(video: cv2.VideoCapture, size: tuple[int, int] | None, rate_hz: float | None) -> bool:
    """Returns whether the camera took it."""
    wanted: dict[int, float] = {cv2.CAP_PROP_FRAME_WIDTH: size[0], cv2.CAP_PROP_FRAME_HEIGHT: size[1]} if size else {}
    for setting, value in wanted.items():
        video.set(setting, value)
    if rate_hz:
        video.set(cv2.CAP_PROP_FPS, rate_hz)
    fast_enough = video.get(cv2.CAP_PROP_FPS) >= 0.99 * (rate_hz or 0)
    return fast_enough and all(video.get(setting) == value for setting, value in wanted.items())


def rtsp_captures(camera: CameraConfig, clock: Callable[[], float] = time.monotonic) -> Captures:
    """Frames from an RTSP stream."""
    # OpenCV and FFmpeg print the URL, with its password, when a stream fails.
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    timeout_s = max(READ_TIMEOUT_S, camera.silence_s or 0)
    settings = [
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, OPEN_TIMEOUT_S * 1000),
        *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, int(timeout_s * 1000)),
        *(cv2.CAP_PROP_N_THREADS, 1),  # each further decoding thread delays the picture by a frame
    ]
    video = cv2.VideoCapture(_url_with_login(camera), cv2.CAP_FFMPEG, settings)
    try:
        if not video.isOpened():
            raise CameraError(f"{camera.public_source} cannot be opened. Check its address, path and login.")
        _catch_up(video)
        yield from _read(video, camera, timeout_s, clock)
    finally:
        video.release()


def _url_with_login(camera: CameraConfig) -> str:
    if not camera.username:
        return camera.source
    login = f"{quote(camera.username, safe='')}:{quote(camera.password() or '', safe='')}"
    return camera.source.replace("://", f"://{login}@", 1)


def _grab(video: cv2.VideoCapture) -> tuple[bool, bool]:
    """Whether there is a next frame, and whether it was waited for, which is time that passes with the thread idle."""
    started_s, busy_s = time.monotonic(), time.thread_time()
    grabbed = video.grab()
    return grabbed, (time.monotonic() - started_s) - (time.thread_time() - busy_s) > LIVE_READ_S


def _catch_up(video: cv2.VideoCapture) -> None:
    """Pass over the frames that piled up while the stream was opened: no live frame has yet set the clock for them."""
    deadline_s = time.monotonic() + MAX_CATCH_UP_S
    while time.monotonic() < deadline_s and _grab(video) == (True, False):
        pass


def _read(video: cv2.VideoCapture, camera: CameraConfig, timeout_s: float, clock: Callable[[], float]) -> Captures:
    source_clock = SourceClock()
    while True:
        started_s = clock()
        grabbed, awaited = _grab(video)
        arrived_s = clock()
        frame = video.retrieve()[1] if grabbed else None
        # After waiting out its timeout, the FFmpeg backend reports success and hands back an old frame.
        if frame is None or arrived_s - started_s >= 0.95 * timeout_s:
            raise CameraError(f"{camera.public_source} stopped sending frames. Check its cable and power.")
        sent_s = source_clock.sent_s(video.get(cv2.CAP_PROP_POS_MSEC) / 1000, arrived_s, awaited=awaited)
        yield Capture(frame, arrived_s, sent_s - camera.latency_ms / 1000)  # type: ignore[arg-type]
