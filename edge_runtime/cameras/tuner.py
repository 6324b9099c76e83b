"""Writing a GigE camera's features while it streams, and knowing with which each frame was taken."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

from edge_runtime.cameras.capture import CHANGING, CameraError, Capture, Fault
from edge_runtime.config.camera import CameraConfig, Features

MAX_SPANS = 4
DELIVERY_BYTES_PER_S = 50e6
"""A frame is taken to be read out, and then sent, each at the pace of a gigabit link."""


class _Span(NamedTuple):
    """Frames that were captured in this time surely have these features."""

    features: Features
    from_s: float
    until_s: float = inf


class Tuner:
    """`device` is an Aravis camera that has the settings of `camera`. For the thread that reads it.

    A camera does not say with which frame a new value begins. So a frame that may have been under way during the
    writing is a fault. If the writing follows a frame at once, and the camera rests between frames, there is none.
    """

    def __init__(self, device: Any, camera: CameraConfig, clock: Callable[[], float] = time.monotonic) -> None:
        self.camera = camera
        self._device = device
        self._clock = clock
        self._spans = deque([_Span(camera.features, -inf)], MAX_SPANS)
        self._is_strip_mixed = False

    def tune(self, camera: CameraConfig) -> bool:
        """Write what differs. Returns False if the stream must be opened anew for it. Raises GLib.Error."""
        old, self.camera = self.camera, camera
        is_free_running = not (camera.software_trigger or camera.triggered)
        if camera.frame_rate_hz not in (None, old.frame_rate_hz) and is_free_running:
            self._device.set_frame_rate(camera.frame_rate_hz)
        if camera.features == old.features:
            return True
        layout, began_s, exposure_s = self._layout(), self._clock(), self._exposure_s()
        is_reselected = False
        for name, value in camera.features.items():
            if is_reselected or value != old.features.get(name):
                write_feature(self._device, camera, name)
                is_reselected |= name.endswith("Selector")  # the features after it now mean something else
        under_way_s = max(exposure_s, self._exposure_s()) + self._device.get_payload() / DELIVERY_BYTES_PER_S
        self._spans[-1] = self._spans[-1]._replace(until_s=began_s - camera.latency_ms / 1000)
        self._spans.append(_Span(camera.features, self._clock() + under_way_s))
        self._is_strip_mixed = camera.line_scan
        return self._layout() == layout

    def stamp(self, capture: Capture) -> Capture:
        """The capture with the features that it was taken with, or as a fault if those are not known."""
        if isinstance(capture.content, Fault):
            return capture
        span = next((each for each in self._spans if each.from_s <= capture.captured_s < each.until_s), None)
        if span is self._spans[-1] and self._is_strip_mixed:  # its first lines can be of any age
            span, self._is_strip_mixed = None, False
        return replace(capture, features=span.features) if span else replace(capture, content=CHANGING)

    def _layout(self) -> tuple[object, ...]:
        device = self._device
        return device.get_payload(), device.get_pixel_format_as_string(), tuple(device.get_region()[2:])

    def _exposure_s(self) -> float:
        return self._device.get_exposure_time() / 1e6 if self._device.is_exposure_time_available() else 0


def write_feature(device: Any, camera: CameraConfig, name: str) -> None:
    """Give an Aravis camera the value that the settings have for a feature. Raises CameraError, GLib.Error."""
    feature, value = device.get_device().get_feature(name), camera.features[name]
    if feature is None:
        raise CameraError(f"{camera.source} has no feature called {name}. Correct it under features.")
    feature.set_value_from_string(str(value).lower() if isinstance(value, bool) else str(value))
