"""The work on one frame, which is done in parallel with other frames."""

import time

from edge_runtime.belt.geometry import Picture
from edge_runtime.belt.marks import measure
from edge_runtime.belt.motion import Profile, profile_of
from edge_runtime.belt.overlap import SEAM, Preview
from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.cameras.health import is_black
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError, InferenceError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.files import as_text
from edge_runtime.frames.prepare import Box
from edge_runtime.line.inputs import Outcome, Verdict
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.inspector import Inspector
from edge_runtime.objects.follower import Followed, Follower
from edge_runtime.station.judging import Judgement, judge_frame
from edge_runtime.station.workers import Hand
from edge_runtime.updates.models import ModelSlot

PATIENCE = 20
"""A frame may take this many times as long as the model's trial took, pixel for pixel."""
USUAL_WINDOW = 256
NO_INSPECTION = Inspection(verdict="not_inspected", labels=[], score=0, regions=[])
"""For a frame of loose objects, which each have their own."""


def infer(capture: Capture, hand: Hand, camera: CameraConfig, slot: ModelSlot, follower: Follower) -> Outcome:
    """Decode and inspect a frame. Whatever goes wrong becomes a fault, and never a pass."""
    inspector = slot.inspector
    prefix = f"{capture.image}: " if capture.image else ""
    try:
        frame = hand.preview.frame if hand.preview else capture.read()
        if isinstance(frame, Fault):
            return frame
        height, width = frame.shape[:2]
        camera.check_frame_size((width, height), inspector.info.camera_size)
        if camera.kind != "stored" and is_black(frame, camera.black_level, inspector.info.camera_frame.bits):
            return Fault("black", "The picture is black. Check the light and the lens.")
        slot.recent_frame = frame
        may_pass = hand.may_preview and camera.continuous and not camera.inspect_every_frame
        if may_pass and _is_of_a_surface(inspector) and not capture.repeated:
            return _preview(frame, camera, inspector)
        if not camera.frame_timeout_s:
            hand.allow(PATIENCE * slot.seconds_per_pixel * width * height)
        started_s, found, followed, shrunk = time.monotonic(), Judgement(NO_INSPECTION), None, frame
        if judge := inspector.objects:
            scene = judge.find(frame)
            followed, shrunk = follower.follow(judge, scene, capture, hand.turn), scene.small
        else:
            found = judge_frame(inspector, frame, camera)
        inference_s = time.monotonic() - started_s
        marks = _marks(inspector, frame, found, followed) if camera.mm_per_pixel else {}
        profile = hand.preview.profile if hand.preview else _profile(shrunk, camera)
    except FrameError as error:
        reason = "error" if isinstance(error, InferenceError) else "unreadable"
        return Fault(reason, prefix + as_text(str(error)).removeprefix(prefix))  # type: ignore[arg-type]
    except Exception as error:  # onnxruntime's and OpenCV's exceptions share no narrower base
        return Fault("error", f"{prefix}Inspection failed: {as_text(str(error))[:300]}")
    return Verdict(
        frame,
        inspector.info,
        inspector.model_id,
        found.inspection,
        inference_s,
        profile,
        followed,
        marks=marks,
        is_foreign=found.is_foreign,
        edges=found.edges,
        shifts=hand.preview.shifts if hand.preview else None,
    )


def _marks(inspector: Inspector, frame: Frame, found: Judgement, followed: Followed | None) -> dict[Box, Box]:
    """Each defect is measured against its own product: the web between its edges, or its object."""
    height, width = frame.shape[:2]
    bounds = found.bounds or inspector.info.frame.roi or (0, 0, width, height)
    regions = [] if found.is_foreign else [(region.box, bounds) for region in found.inspection.regions]
    for seen in followed.seen if followed else ():
        regions += [(region.box, seen.box) for region in (seen.look.inspection.regions if seen.look else ())]
    pixels = inspector.info.camera_frame.prepare(frame) if regions else frame
    return {box: measure(pixels, found.extents.get(box, box), bounds) for box, bounds in regions}  # type: ignore[arg-type]


def _is_of_a_surface(inspector: Inspector) -> bool:
    """A part, an object and a plain classifier's frame are each judged as a whole."""
    return inspector.info.product == "surface" and bool(inspector.info.good_class) and not inspector.objects


def _profile(frame: Frame, camera: CameraConfig) -> Profile | None:
    return profile_of(frame, camera.direction) if camera.measures_motion else None


def _preview(frame: Frame, camera: CameraConfig, inspector: Inspector) -> Preview:
    picture = Picture(camera, frame.shape[1::-1], inspector.info.frame.roi)
    seam_mm = SEAM * (inspector.info.window_side or USUAL_WINDOW) * (camera.mm_per_pixel or 0)
    stride_mm = picture.inspected.length - seam_mm
    return Preview(frame, _profile(frame, camera), picture.whole.length, stride_mm, inspector.model_id, camera)
