"""A camera's model, and its trial before use."""

import time
from dataclasses import dataclass

import numpy as np

from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import ModelError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.limits import check_pixels
from edge_runtime.frames.prepare import FrameSpec
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import UNKNOWN, ModelInfo

TRIALS, TRIALS_S = 3, 1.0
NEW_OBJECTS = 0.25
"""The share of a frame that is reckoned to be filled by objects that have no verdict yet."""


@dataclass
class ModelSlot:
    """A model with the settings of the camera that it serves."""

    inspector: Inspector
    camera: CameraConfig
    seconds_per_pixel: float = 0
    """In its trial."""
    recent_frame: Frame | None = None

    def try_model(self, frame: Frame | None) -> float:
        """Inspect the camera's own frame or, before it has one, a made-up one. Returns the seconds for each pixel.

        It also spares the first real frame the model's slow first run. Raises ModelError.
        """
        inspector, times_s, info = self.inspector, list[float](), self.inspector.info
        _check_reject_classes(info, self.camera)
        if frame is None:
            frame = _made_up_frame(inspector.info, self.camera)
        height, width = frame.shape[:2]
        try:
            self.camera.check_frame_size((width, height), inspector.info.camera_size)
            if info.objects:  # whether the frame shows any or not, the graph must be tried
                width, height = info.frame_size
                frame = _noise(info.frame, width, height)
            while len(times_s) < TRIALS and sum(times_s) < TRIALS_S:
                started_s = time.monotonic()
                inspector.explain(frame)
                times_s.append(time.monotonic() - started_s)
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            raise ModelError(f"The model failed on a trial frame: {str(error)[:300]}") from error
        return min(times_s) / (width * height) * (NEW_OBJECTS if info.objects else 1)


def _check_reject_classes(info: ModelInfo, camera: CameraConfig) -> None:
    """A misspelt class would never be rejected."""
    if camera.reject_classes and (info.good_class or not info.objects):
        raise ModelError("reject_classes is for a model that was trained with --belt and --no-good-class.")
    if strange := [name for name in camera.reject_classes if name not in (*info.labels, UNKNOWN)]:
        raise ModelError(f"reject_classes names {strange[0]!r}. The model's classes are: {', '.join(info.labels)}.")


def _made_up_frame(info: ModelInfo, camera: CameraConfig) -> Frame:
    spec, (x, y, w, h) = info.camera_frame, info.frame.roi or (0, 0, 0, 0)
    usual = max(info.camera_size[0], x + w, spec.min_side), max(info.camera_size[1], y + h, spec.min_side)
    width, height = camera.live_frame_size(info.camera_size) or usual
    check_pixels(width, height)
    return _noise(spec, width, height)


def _noise(spec: FrameSpec, width: int, height: int) -> Frame:
    kind = np.uint8 if spec.bits == 8 else np.uint16
    return np.random.default_rng(0).integers(0, 2**spec.bits, (height, width, spec.channels), kind)
