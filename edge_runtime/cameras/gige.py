"""GigE Vision cameras, through Aravis."""

import socket
import threading
import time
from typing import Any

import cv2
import numpy as np

from edge_runtime.cameras.capture import CameraError, Captures, Fault, just_arrived
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.decode import Frame

CONTROL_PORT = 3956
BUFFERS = 16
WAIT_S = 0.1
FRAME_IDS = 65535
"""Ids run from 1 to this, and start again."""
MAX_MISSING_FRAMES = 1000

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


def gige_captures(camera: CameraConfig) -> Captures:
    """Frames from the camera at one address. Nothing is broadcast."""
    aravis, gio, glib = load_aravis()
    address = camera.source.removeprefix("gige://")
    try:
        ends = (gio.InetAddress.new_from_string(end) for end in (_interface_towards(address), address))
        device = aravis.Camera.new_with_device(aravis.GvDevice.new(*ends))
        _configure(aravis, device, camera)
        yield from _acquire(aravis, device, camera)
    except (glib.Error, OSError) as error:
        detail = getattr(error, "message", error)
        raise CameraError(f"{camera.source}: {detail}. Check its address, its cable and its features.") from None


def to_frame(content: bytes, width: int, height: int, pixel_format: str) -> Frame:
    """A buffer's bytes as OpenCV would give them."""
    sample, channels, conversion = _PIXEL_FORMATS[pixel_format]
    frame = np.frombuffer(content, sample, width * height * channels).reshape(height, width, channels)
    return frame if conversion is None else cv2.cvtColor(frame, conversion)  # type: ignore[return-value]


def frames_missing(previous_id: int, frame_id: int) -> int:
    """How many frames the network lost whole between two that came."""
    missing = (frame_id - previous_id - 1) % FRAME_IDS
    return missing if previous_id and frame_id and missing <= MAX_MISSING_FRAMES else 0


def _interface_towards(address: str) -> str:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((address, CONTROL_PORT))  # chooses a route, and sends nothing
        return probe.getsockname()[0]


def _configure(aravis: Any, device: Any, camera: CameraConfig) -> None:
    device.gv_set_stream_options(aravis.GvStreamOption.PACKET_SOCKET_DISABLED)  # a raw socket would need root
    device.gv_set_packet_size_adjustment(aravis.GvPacketSizeAdjustment.NEVER)
    device.set_acquisition_mode(aravis.AcquisitionMode.CONTINUOUS)
    if camera.software_trigger:
        device.set_trigger("Software")
    elif camera.frame_rate_hz:
        device.set_frame_rate(camera.frame_rate_hz)
    for name, value in camera.features.items():
        feature = device.get_device().get_feature(name)
        if feature is None:
            raise CameraError(f"{camera.source} has no feature called {name}. Correct it under features.")
        feature.set_value_from_string(str(value).lower() if isinstance(value, bool) else str(value))


def _acquire(aravis: Any, device: Any, camera: CameraConfig) -> Captures:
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
    incomplete = Fault("incomplete", "Packets were lost between the camera and the station. Check the network.")
    previous_id = 0
    trigger_s = time.monotonic() if camera.software_trigger else float("inf")
    try:
        while not lost.is_set():
            if camera.frame_rate_hz and time.monotonic() >= trigger_s:
                device.software_trigger()
                trigger_s = max(trigger_s + 1 / camera.frame_rate_hz, time.monotonic())
            buffer = stream.timeout_pop_buffer(int(1e6 * max(0, min(WAIT_S, trigger_s - time.monotonic()))))
            if buffer is None:
                yield None
                continue
            contents: list[Frame | Fault] = [incomplete] * frames_missing(previous_id, buffer.get_frame_id())
            previous_id = buffer.get_frame_id()
            if buffer.get_status() == aravis.BufferStatus.SUCCESS:
                size = buffer.get_image_width(), buffer.get_image_height()
                contents.append(to_frame(buffer.get_data(), *size, pixel_format))
            else:
                contents.append(incomplete)
            stream.push_buffer(buffer)
            yield from (just_arrived(content, camera.latency_ms) for content in contents)
    except GeneratorExit:
        device.stop_acquisition()
        raise
    raise CameraError(f"{camera.source} does not answer. Check its cable and power.")
