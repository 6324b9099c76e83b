"""USB and RTSP cameras, through OpenCV."""

import os
import time
from collections.abc import Callable
from urllib.parse import quote

import cv2

from edge_runtime.cameras.capture import CameraError, Captures, just_arrived
from edge_runtime.config.camera import CameraConfig

OPEN_TIMEOUT_S = 8
READ_TIMEOUT_S = 2
LIVE_READ_S = 0.004
MAX_CATCH_UP_S = 1.0


def usb_captures(camera: CameraConfig) -> Captures:
    """Frames from `usb:N`, `N` or a device's path."""
    device = camera.source.removeprefix("usb:")
    video = cv2.VideoCapture(int(device)) if device.isdecimal() else cv2.VideoCapture(device, cv2.CAP_V4L2)
    if camera.frame_size:
        video.set(cv2.CAP_PROP_FRAME_WIDTH, camera.frame_size[0])
        video.set(cv2.CAP_PROP_FRAME_HEIGHT, camera.frame_size[1])
    if camera.frame_rate_hz:
        video.set(cv2.CAP_PROP_FPS, camera.frame_rate_hz)
    try:
        if not video.isOpened():
            raise CameraError(f"{camera.source} cannot be opened. Check its cable, and that this user may use video.")
        yield from _read(video, camera, float("inf"), time.monotonic)
    finally:
        video.release()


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


def _catch_up(video: cv2.VideoCapture) -> None:
    """Pass over the frames that piled up while the stream was opened: their time of capture is unknown.

    They are told from live frames by needing no waiting, which is the time that passes with the thread idle.
    """
    deadline_s = time.monotonic() + MAX_CATCH_UP_S
    while (started_s := time.monotonic()) < deadline_s:
        busy_s = time.thread_time()
        if not video.grab() or (time.monotonic() - started_s) - (time.thread_time() - busy_s) > LIVE_READ_S:
            return


def _read(video: cv2.VideoCapture, camera: CameraConfig, timeout_s: float, clock: Callable[[], float]) -> Captures:
    while True:
        started_s = clock()
        succeeded, frame = video.read()
        # After waiting out its timeout, the FFmpeg backend reports success and hands back an old frame.
        if not succeeded or clock() - started_s >= 0.95 * timeout_s:
            raise CameraError(f"{camera.public_source} stopped sending frames. Check its cable and power.")
        yield just_arrived(frame, camera.latency_ms)  # type: ignore[arg-type]
