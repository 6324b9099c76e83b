"""GigE Vision cameras, through Aravis."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import cv2
import numpy as np

from edge_runtime.cameras.capture import CameraError, Capture, Captures, Fault, ReopeningError
from edge_runtime.cameras.clock import SourceClock
from edge_runtime.cameras.reader import silence_s
from edge_runtime.cameras.tuner import Tuner, write_feature
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.decode import Frame

CONTROL_PORT = 3956
BUFFERS = 16
WAIT_S = 0.1
FRAME_IDS = 65535
"""Ids run from 1 to this, and start again."""
MAX_MISSING_FRAMES = 1000
INCOMPLETE = Fault("incomplete", "Packets were lost between the camera and the station. Check the network.")
MAX_UNCOUNTED_S = 0.5

log = logging.getLogger(__name__)

# GenICam's name: the samples' type, their number a pixel, and the conversion to BGR.
_PIXEL_FORMATS: dict[str, tuple[str, int, int | None]] = {
    "Mono8": ("u1", 1, None),
    **{f"Mono{bits}": ("<u2", 1, None) for bits in (10, 12, 14, 16)},
    "BGR8": ("u1", 3, None),
    "RGB8": ("u1", 3, cv2.COLOR_RGB2BGR),
    "BayerRG8": ("u1", 1, cv2.COLOR_BayerRGGB2BGR),
    "BayerBG8": ("u1", 1, cv2.COLOR_BayerBGGR2BGR),
    "BayerGR8": ("u1", 1, cv2.COLOR_BayerGRBG2BGR),
    "BayerGB8": ("u1", 1, cv2.COLOR_BayerGBRG2BGR),
}


def load_aravis() -> tuple[Any, Any, Any]:
    """The Aravis, Gio and GLib modules. Raises BeltsightError."""
    try:
        import gi

        gi.require_version("Aravis", "0.8")
        from gi.repository import Aravis, Gio, GLib
    except (ImportError, ValueError) as error:
        raise BeltsightError(
            "A gige:// camera needs Aravis: apt-get install gir1.2-aravis-0.8 libgirepository1.0-dev libcairo2-dev, "
            "then pip install 'beltsight[gige]'."
        ) from error
    return Aravis, Gio, GLib


def gige_captures(
    camera: CameraConfig, size: tuple[int, int] | None = None, wanted: Callable[[], CameraConfig] | None = None
) -> Captures:
    """Frames from the camera at one address, of `size` if it can. Nothing is broadcast.

    After each frame, the camera takes the settings that `wanted` gives. Raises ReopeningError if it cannot.
    """
    aravis, gio, glib = load_aravis()
    address = camera.source.removeprefix("gige://")
    try:
        ends = (gio.InetAddress.new_from_string(end) for end in (_interface_towards(address), address))
        device = aravis.Camera.new_with_device(aravis.GvDevice.new(*ends))
        if not device.get_device().is_controller():  # it would send its frames elsewhere
            raise CameraError(f"{camera.source} is held by another program, or by one that has only just ended.")
        _configure(aravis, device, camera, size)
        tuner = Tuner(device, camera)
        with closing(_acquire(aravis, device, tuner)) as captures:
            for capture in captures:
                yield capture and tuner.stamp(capture)
                if wanted:
                    _tune(glib, tuner, wanted())
    except (glib.Error, OSError) as error:
        detail = getattr(error, "message", error)
        raise CameraError(f"{camera.source}: {detail}. Check its address, its cable and its features.") from None


def to_frame(content: bytes, width: int, height: int, pixel_format: str) -> Frame:
    """A buffer's bytes as OpenCV would give them."""
    sample, channels, conversion = _PIXEL_FORMATS[pixel_format]
    frame = np.frombuffer(content, sample, width * height * channels).reshape(height, width, channels)
    return frame if conversion is None else cv2.cvtColor(frame, conversion)  # type: ignore[return-value]


class FrameCounter:
    """Gives one capture for each frame that the camera took.

    Only a complete buffer's id is trusted: one whose first packet was lost keeps the id of its last use. So lost
    frames are counted when the next complete one comes or, if none does, by the incomplete buffers.
    """

    def __init__(self, latency_s: float) -> None:
        self._latency_s = latency_s
        self._clock = SourceClock()
        self._last_id = self._counted = 0
        self._uncounted_s: list[float] = []
        self._last_s: float | None = None

    def complete(self, frame: Frame, frame_id: int, stamp_s: float, now_s: float, *, awaited: bool) -> list[Capture]:
        """The frames that were lost before this one, and then this one."""
        missing = (frame_id - self._last_id - 1) % FRAME_IDS
        known = self._last_id and frame_id and missing - self._counted <= MAX_MISSING_FRAMES
        lost = max(0, missing - self._counted) if known else len(self._uncounted_s)
        captured_s = self._clock.sent_s(stamp_s, now_s, awaited=awaited) - self._latency_s
        *times_s, _ = np.linspace(min(self._last_s or captured_s, captured_s), captured_s, lost + 2)[1:].tolist()
        self._last_id, self._counted, self._uncounted_s, self._last_s = frame_id, 0, [], captured_s
        return [*(Capture(INCOMPLETE, now_s, at_s) for at_s in times_s), Capture(frame, now_s, captured_s)]

    def incomplete(self, now_s: float) -> list[Capture]:
        """A buffer lacks packets."""
        self._uncounted_s.append(now_s)
        return self.idle(now_s)

    def idle(self, now_s: float) -> list[Capture]:
        """The incomplete buffers that no complete one has followed in time."""
        if not self._uncounted_s or now_s - self._uncounted_s[0] < MAX_UNCOUNTED_S:
            return []
        lost = [Capture(INCOMPLETE, now_s, at_s - self._latency_s) for at_s in self._uncounted_s]
        self._counted, self._uncounted_s, self._last_s = self._counted + len(lost), [], lost[-1].captured_s
        return lost


def _interface_towards(address: str) -> str:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((address, CONTROL_PORT))  # chooses a route, and sends nothing
        return probe.getsockname()[0]


def _configure(aravis: Any, device: Any, camera: CameraConfig, size: tuple[int, int] | None) -> None:
    device.gv_set_stream_options(aravis.GvStreamOption.PACKET_SOCKET_DISABLED)  # a raw socket would need root
    device.gv_set_packet_size_adjustment(aravis.GvPacketSizeAdjustment.NEVER)
    device.set_acquisition_mode(aravis.AcquisitionMode.CONTINUOUS)
    if camera.software_trigger:
        device.set_trigger("Software")
    elif camera.frame_rate_hz:
        device.set_frame_rate(camera.frame_rate_hz)
    for name in camera.features:
        write_feature(device, camera, name)
    if size and size != (own := tuple(device.get_region()[2:])):
        log.warning("%s was set to %d x %d pixels, and now gives %d x %d. See frame_size.", camera.source, *own, *size)
        with suppress(load_aravis()[2].Error):  # then its frames are refused, with their size
            device.set_integer("Width", size[0])
            device.set_integer("Height", size[1])


def _tune(glib: Any, tuner: Tuner, camera: CameraConfig) -> None:
    with suppress(glib.Error):  # as for a feature that is locked while the camera streams
        if camera is tuner.camera or tuner.tune(camera):
            return
    raise ReopeningError(camera.source)


def _acquire(aravis: Any, device: Any, tuner: Tuner) -> Captures:
    camera = tuner.camera
    pixel_format = device.get_pixel_format_as_string().replace("8Packed", "8")
    if pixel_format not in _PIXEL_FORMATS:
        raise CameraError(
            f"{camera.source} sends {pixel_format}. Set PixelFormat to one of {', '.join(_PIXEL_FORMATS)}."
        )
    lost = threading.Event()
    device.get_device().connect("control-lost", lambda _device: lost.set())
    stream = device.create_stream(None, None)
    stream.set_property("socket-buffer", aravis.GvStreamSocketBuffer.AUTO)
    for _ in range(BUFFERS):
        stream.push_buffer(aravis.Buffer.new_allocate(device.get_payload()))
    device.start_acquisition()
    counter = FrameCounter(camera.latency_ms / 1000)
    trigger_s = time.monotonic() if camera.software_trigger else float("inf")
    heard_s = time.monotonic()
    try:
        while not lost.is_set():
            camera = tuner.camera
            if camera.frame_rate_hz and time.monotonic() >= trigger_s:
                device.software_trigger()
                trigger_s = max(trigger_s + 1 / camera.frame_rate_hz, time.monotonic())
            awaited = stream.get_n_buffers()[1] == 0
            buffer = stream.timeout_pop_buffer(int(1e6 * max(0, min(WAIT_S, trigger_s - time.monotonic()))))
            if buffer is not None:
                heard_s = time.monotonic()
            elif time.monotonic() - heard_s > 2 * silence_s(camera):
                raise CameraError(f"No frames come from {camera.source}. Check its trigger, and the firewall.")
            if buffer is None:
                yield from counter.idle(time.monotonic())
                yield None
            elif buffer.get_status() == aravis.BufferStatus.SUCCESS:
                frame = to_frame(buffer.get_data(), buffer.get_image_width(), buffer.get_image_height(), pixel_format)
                identity = buffer.get_frame_id(), buffer.get_timestamp() / 1e9
                stream.push_buffer(buffer)
                yield from counter.complete(frame, *identity, time.monotonic(), awaited=awaited)
            else:
                stream.push_buffer(buffer)
                yield from counter.incomplete(time.monotonic())
    except GeneratorExit:
        device.stop_acquisition()
        raise
    raise CameraError(f"{camera.source} does not answer. Check its cable and power.")
