"""The model that each camera uses, and the ones that it can go back to."""

import hashlib
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_runtime.atomic import write_atomically
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError, ModelError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.limits import check_pixels
from edge_runtime.frames.prepare import FrameSpec
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import UNKNOWN, ModelInfo
from edge_runtime.model.session import read_model
from edge_runtime.updates.register import History, Register, load_register, save_register

KEPT_MODELS = 5
TRIALS, TRIALS_S = 3, 1.0
NEW_OBJECTS = 0.25
"""The share of a frame that is reckoned to be filled by objects that have no verdict yet."""

log = logging.getLogger(__name__)


@dataclass
class ModelSlot:
    """What a camera's workers read before each frame, so that assigning `inspector` swaps models between frames."""

    inspector: Inspector
    camera: CameraConfig
    seconds_per_pixel: float = 0
    """In the trial of the model in use."""
    recent_frame: Frame | None = None

    def try_model(self, inspector: Inspector) -> float:
        """Inspect the camera's own frame or, before it has one, a made-up one. Returns the seconds for each pixel.

        It also spares the first real frame the model's slow first run. Raises ModelError.
        """
        frame, times_s, info = self.recent_frame, list[float](), inspector.info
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


class ModelStore:
    """Pushed model versions, in a folder. They outlast restarts, until the station file names a different model."""

    def __init__(self, folder: Path, slots: Mapping[str, ModelSlot]) -> None:
        self.slots = slots
        self._folder = folder
        self._configured = {name: slot.inspector for name, slot in slots.items()}
        self._register, warning = load_register(folder)
        self.warnings = [warning] if warning else []
        for name, slot in slots.items():
            history = self._register.cameras.get(name)
            if history is None or history.configured != slot.inspector.model_id:
                history = self._register.cameras[name] = History(configured=slot.inspector.model_id)
            while history.pushed and not self._restore(name, history.pushed[-1]):
                history.pushed.pop()

    @property
    def serial(self) -> int:
        """Of the last order."""
        return self._register.serial

    def use_up(self, serial: int) -> None:
        """Record an order before acting on it, so that not even a crash lets it run twice."""
        self._save(self._register.model_copy(update={"serial": serial}))

    def install(self, cameras: Sequence[str], content: bytes) -> None:
        """Try a model, store it, and swap it in. If any step fails, nothing changes. Raises BeltsightError, OSError."""
        inspectors = {name: Inspector(content, self.slots[name].camera.threads) for name in cameras}
        paces = self._try(inspectors)
        sha256 = hashlib.sha256(content).hexdigest()
        write_atomically(self._path(sha256), content)
        histories = {name: self._register.cameras[name].pushed for name in cameras}
        added = {name: old if old[-1:] == [sha256] else [*old, sha256] for name, old in histories.items()}
        self._swap(inspectors, paces, {name: pushed[-KEPT_MODELS:] for name, pushed in added.items()})

    def roll_back(self, cameras: Sequence[str]) -> None:
        """Undo the last push to each camera. Raises BeltsightError, OSError."""
        histories = {name: self._register.cameras[name].pushed for name in cameras}
        if not all(histories.values()):
            raise BeltsightError("It uses the model that its station file names. There is no push to undo.")
        earlier = {name: pushed[:-1] for name, pushed in histories.items()}
        inspectors = {
            name: self._load(name, pushed[-1]) if pushed else self._configured[name] for name, pushed in earlier.items()
        }
        paces = self._try(inspectors)
        self._swap(inspectors, paces, earlier)

    def _try(self, inspectors: Mapping[str, Inspector]) -> dict[str, float]:
        return {name: self.slots[name].try_model(inspector) for name, inspector in inspectors.items()}

    def _swap(
        self, inspectors: Mapping[str, Inspector], paces: Mapping[str, float], pushed: Mapping[str, list[str]]
    ) -> None:
        register = self._register.model_copy(deep=True)
        for name in inspectors:
            register.cameras[name].pushed = pushed[name]
        self._save(register)
        for name, inspector in inspectors.items():
            self.slots[name].seconds_per_pixel, self.slots[name].inspector = paces[name], inspector
        self.warnings = []
        wanted = {sha256 for history in register.cameras.values() for sha256 in history.pushed}
        for path in self._folder.glob("*.onnx"):
            if path.stem not in wanted:
                with suppress(OSError):
                    path.unlink()

    def _restore(self, name: str, sha256: str) -> bool:
        try:
            slot, inspector = self.slots[name], self._load(name, sha256)
            slot.seconds_per_pixel, slot.inspector = slot.try_model(inspector), inspector
        except ModelError as error:
            self.warnings.append(f"Camera {name} went back to an earlier model. {error}")
            return False
        log.info("Camera %s uses the pushed model %s.", name, self.slots[name].inspector.model_id)
        return True

    def _load(self, name: str, sha256: str) -> Inspector:
        content = read_model(self._path(sha256))
        if hashlib.sha256(content).hexdigest() != sha256:
            raise ModelError(f"{self._path(sha256)}: has changed on disk. Push the model again.")
        return Inspector(content, self.slots[name].camera.threads)

    def _save(self, register: Register) -> None:
        save_register(self._folder, register)
        self._register = register

    def _path(self, sha256: str) -> Path:
        return self._folder / f"{sha256}.onnx"
