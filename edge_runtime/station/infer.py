"""The work on one frame, which is done in parallel with other frames."""

import time

from edge_runtime.belt.motion import profile_of
from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.cameras.health import is_black
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError, InferenceError
from edge_runtime.frames.decode import ImageFile
from edge_runtime.frames.files import as_text
from edge_runtime.line.inputs import Verdict
from edge_runtime.model.inspection import Inspection
from edge_runtime.objects.follower import Follower
from edge_runtime.station.workers import Hand
from edge_runtime.updates.models import ModelSlot

PATIENCE = 20
"""A frame may take this many times as long as the model's trial took, pixel for pixel."""
NO_INSPECTION = Inspection(verdict="not_inspected", labels=[], score=0, regions=[])
"""For a frame of loose objects, which each have their own."""


def infer(capture: Capture, hand: Hand, camera: CameraConfig, slot: ModelSlot, follower: Follower) -> Verdict | Fault:
    """Decode and inspect a frame. Whatever goes wrong becomes a fault, and never a pass."""
    content, inspector = capture.content, slot.inspector
    if isinstance(content, Fault):
        return content
    prefix = f"{capture.image}: " if capture.image else ""
    try:
        frame = content.decode() if isinstance(content, ImageFile) else content() if callable(content) else content
        height, width = frame.shape[:2]
        camera.check_frame_size((width, height), inspector.info.camera_size)
        if camera.kind != "stored" and is_black(frame, camera.black_level, inspector.info.camera_frame.bits):
            return Fault("black", "The picture is black. Check the light and the lens.")
        slot.recent_frame = frame
        if not camera.frame_timeout_s:
            hand.allow(PATIENCE * slot.seconds_per_pixel * width * height)
        started_s, inspection, followed, shrunk = time.monotonic(), NO_INSPECTION, None, frame
        if judge := inspector.objects:
            scene = judge.find(frame)
            followed, shrunk = follower.follow(judge, scene, capture, hand.turn), scene.small
        else:
            inspection = inspector.inspect(frame)
        inference_s = time.monotonic() - started_s
        profile = profile_of(shrunk, camera.direction) if camera.measures_motion else None
    except FrameError as error:
        reason = "error" if isinstance(error, InferenceError) else "unreadable"
        return Fault(reason, prefix + as_text(str(error)).removeprefix(prefix))  # type: ignore[arg-type]
    except Exception as error:  # onnxruntime's and OpenCV's exceptions share no narrower base
        return Fault("error", f"{prefix}Inspection failed: {as_text(str(error))[:300]}")
    return Verdict(frame, inspector.info, inspector.model_id, inspection, inference_s, profile, followed)
