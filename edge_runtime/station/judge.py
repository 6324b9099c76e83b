"""The work on one frame that needs no other frame, and so can be done in parallel."""

import time
from dataclasses import dataclass

from edge_runtime.belt.motion import Profile, profile_of
from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.cameras.health import is_black
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError, InferenceError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.files import as_text
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.inspector import Inspector
from edge_runtime.updates.models import ModelSlot


@dataclass(frozen=True)
class Verdict:
    """An inspected frame, with the model that judged it."""

    frame: Frame
    inspector: Inspector
    inspection: Inspection
    inference_s: float
    profile: Profile | None


def judge(capture: Capture, camera: CameraConfig, slot: ModelSlot) -> Verdict | Fault:
    """Decode and inspect a frame. Whatever goes wrong becomes a fault, and never a pass."""
    if isinstance(capture.content, Fault):
        return capture.content
    inspector = slot.inspector
    prefix = f"{capture.image}: " if capture.image else ""
    try:
        frame = capture.content() if callable(capture.content) else capture.content
        if camera.kind != "stored" and is_black(frame, camera.black_level, inspector.info.frame.bits):
            return Fault("black", "The picture is black. Check the light and the lens.")
        slot.recent_frame = frame
        started_s = time.monotonic()
        inspection = inspector.inspect(frame)
        inference_s = time.monotonic() - started_s
        profile = profile_of(frame, camera.direction) if camera.measures_motion else None
    except FrameError as error:
        return Fault(
            "error" if isinstance(error, InferenceError) else "unreadable",
            prefix + as_text(str(error)).removeprefix(prefix),
        )
    except Exception as error:  # onnxruntime's and OpenCV's exceptions share no narrower base
        return Fault("error", f"{prefix}Inspection failed: {as_text(str(error))[:300]}")
    return Verdict(frame, inspector, inspection, inference_s, profile)
