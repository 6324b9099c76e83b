"""How long a camera's frames may take, and whether its settings leave enough time at all."""

from math import inf

from edge_runtime.belt.overlap import Chooser
from edge_runtime.cameras.watched import POLL_S, SETTLE_S
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.line.inputs import Setup

MAX_FRAME_AGE_S = 0.5
MAX_FILE_AGE_S = 60.0
FRAME_TIMEOUT_S = 2.0
HOLD_S = 0.3
"""A frame that the next may stand in for waits this long for it."""
FILE_TIMEOUT_S = 10.0
SWITCHING_S = 0.02
"""Allowed for the line logic and for the request to the reject device."""


def frame_timeout_s(camera: CameraConfig) -> float:
    """The least time that one frame may take. Files need longer, since they are decoded in that time too."""
    return camera.frame_timeout_s or (FILE_TIMEOUT_S if camera.kind in ("stored", "watch") else FRAME_TIMEOUT_S)


def max_frame_age_s(setup: Setup) -> float | None:
    """How long a frame may wait for a worker. None for files that have no gate to miss."""
    camera = setup.camera
    if camera.kind == "stored":
        return None
    if camera.max_frame_age_s:
        return camera.max_frame_age_s
    if setup.reject:
        return min(MAX_FILE_AGE_S if camera.kind == "watch" else MAX_FRAME_AGE_S, _time_to_gate_s(setup) / 2)
    return None if camera.kind == "watch" else MAX_FRAME_AGE_S


def chooser_for(setup: Setup) -> Chooser:
    """Passing over frames may use up part of the time to the gate."""
    camera = setup.camera
    if not setup.reject:
        return Chooser(camera, inf, HOLD_S)
    time_s = _time_to_gate_s(setup)
    return Chooser(camera, camera.speed_mm_per_s * time_s / 4, min(HOLD_S, time_s / 8))


def gate_delay_s(setup: Setup) -> float:
    """How long it takes the last of a frame to pass the gate; 0 if the camera works none."""
    camera = setup.camera
    way_mm = (camera.gate_distance_mm or 0) + setup.picture.whole.length / 2
    return way_mm / camera.speed_mm_per_s if setup.reject else 0


def check_timing(name: str, setup: Setup, inference_s: float) -> None:
    """Raise BeltsightError for a camera that cannot see all of its belt, or a gate that its verdicts cannot reach."""
    camera, seen_mm, step_mm = setup.camera, setup.picture.inspected.length, _step_mm(setup.camera)
    if camera.kind != "stored" and camera.continuous and step_mm and step_mm > seen_mm + (camera.mm_per_pixel or 0) / 2:
        rate_hz = camera.speed_mm_per_s / seen_mm
        cure = "Lower mm_per_frame" if camera.mm_per_frame else f"Raise frame_rate_hz above {rate_hz:.3g}"
        raise BeltsightError(
            f"cameras.{name}: the belt moves {step_mm:.4g} mm between frames, and a frame inspects only {seen_mm:.4g} "
            f"mm of it. {cure} or, if each frame shows one part on an otherwise empty belt, set separate_parts = true."
        )
    if setup.reject and (short_s := inference_s + SWITCHING_S - _time_to_gate_s(setup)) > 0:
        needed_mm = (camera.gate_distance_mm or 0) + short_s * camera.speed_mm_per_s
        raise BeltsightError(
            f"cameras.{name}: product would pass the gate before it has a verdict. Move the gate to more than "
            f"{needed_mm:.0f} mm from the middle of the picture, slow the belt, or use a faster model."
        )


def _step_mm(camera: CameraConfig) -> float | None:
    return camera.mm_per_frame or (camera.speed_mm_per_s / camera.frame_rate_hz if camera.frame_rate_hz else None)


def _time_to_gate_s(setup: Setup) -> float:
    """From a frame's arrival until the first product that it newly shows is at the gate."""
    camera, seen = setup.camera, setup.picture.inspected
    new_mm = min(seen.length, (_step_mm(camera) if camera.continuous else None) or seen.length)
    if setup.has_objects:  # one may wait for its verdict until it is in the middle of the picture
        new_mm = min(seen.length, new_mm + seen.length / 2)
    way_mm = (camera.gate_distance_mm or 0) - setup.picture.whole.length / 2 + seen.back - new_mm
    delay_s = camera.latency_ms / 1000 + (SETTLE_S + 2 * POLL_S) * (camera.kind == "watch")
    return way_mm / camera.speed_mm_per_s - delay_s
