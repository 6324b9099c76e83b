"""Frames in, verdicts out."""

import copy
import hashlib
import math
import os
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import InferenceError, ModelError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.metadata import ModelInfo
from edge_runtime.model.regions import DefectMap
from edge_runtime.model.runner import Runner
from edge_runtime.model.session import read_model
from edge_runtime.objects.judge import ObjectJudge

_VERDICT = ["score", "defect", "labels"]
_MAP = ["defect_map", "label_map", "window_origins", "cell_size"]


class Inspector:
    """Runs one model file. Several threads may call `inspect` at once.

    `model` is a path, or the file's content. `threads` is the number of cores that one frame may use. With
    `finds_objects=False`, a model of loose objects takes the pictures that were cut out for its graph, and not frames.
    """

    def __init__(self, model: str | os.PathLike[str] | bytes, threads: int = 1, *, finds_objects: bool = True) -> None:
        name, content = ("The model", model) if isinstance(model, bytes) else (str(model), read_model(Path(model)))
        self._runner = Runner(content, name, threads)
        session = self._runner.session()
        self.info = ModelInfo.from_metadata(session.get_modelmeta().custom_metadata_map, name)
        self.model_id = hashlib.sha256(content).hexdigest()[:16]
        """The start of the file's SHA-256, by which events name their model."""
        self._outputs = _VERDICT + _MAP if self.info.good_class else _VERDICT
        if self.info.product == "part":
            self._outputs = [*self._outputs, "pose"]
        self._threads = threads
        self.projects = any(output.name == "projection" for output in session.get_outputs())
        """False for a model that was trained on good images alone."""
        self.objects = ObjectJudge(self.info, self.explain) if self.info.objects and finds_objects else None
        """For a model of loose objects."""
        self._own_threshold = self.info.threshold
        self._region: Box | None = None

    def adjusted(self, threshold: float | None, region: Box | None) -> "Inspector":
        """The same model with another threshold, and for one region of each frame. Raises ModelError."""
        other, info = copy.copy(self), self.info
        if threshold is not None:
            if not info.good_class:
                raise ModelError("A plain classifier has no threshold. Leave threshold out.")
            other.info = other.info.model_copy(update={"threshold": threshold})
        if region and region != info.frame.roi:
            if info.frame.roi or info.objects or info.product == "part":
                raise ModelError("This model keeps the region that it was trained on. Leave region out.")
            if min(region[2:]) < info.frame.min_side:
                raise ModelError(f"The region must be at least {info.frame.min_side} pixels a side.")
            other.info = other.info.model_copy(update={"frame": info.frame.model_copy(update={"roi": region})})
            other._region = region
        other.objects = self.objects and ObjectJudge(other.info, other.explain)
        return other

    def inspect(self, frame: Frame) -> Inspection:
        """Judge a frame as OpenCV reads it. Raises FrameError if it cannot be judged."""
        return self.objects.inspect(frame) if self.objects else self.explain(frame)[0]

    def explain(self, frame: Frame) -> tuple[Inspection, DefectMap | None]:
        """The graph's verdict on a whole picture, with the map that it came from. A plain classifier has none."""
        pixels = self.info.frame.prepare(frame)
        score, defect, present, *maps = self._run(self._outputs, pixels)
        if not math.isfinite(score):
            raise InferenceError("The model gave no finite score for this frame. Train it again on frames like it.")
        defect_map = DefectMap(*maps) if maps else None
        if not (defect if self.info.threshold == self._own_threshold else score > self.info.threshold):
            return Inspection(verdict="good", labels=[], score=float(score), regions=[]), defect_map
        info = self.info
        bounds = info.frame.roi or (0, 0, pixels.shape[1], pixels.shape[0])
        regions = defect_map.regions(info.threshold, info.background, info.labels, bounds) if defect_map else []
        labels = dict.fromkeys([*compress(info.labels, present), *(region.label for region in regions)])
        return Inspection(verdict="defect", labels=list(labels), score=float(score), regions=regions), defect_map

    def project(self, frame: Frame) -> NDArray[np.float32]:
        """Where a frame lies in the space of the pooled discriminant: the mean of its windows, (components,)."""
        return self._run(["projection"], self.info.frame.prepare(frame))[0].mean(axis=(0, 1))

    def outputs(self, frame: Frame) -> dict[str, NDArray[Any]]:
        """All of the graph's outputs by name, as models/README.md describes them."""
        names = [output.name for output in self._runner.session().get_outputs()]
        return dict(zip(names, self._run(names, self.info.frame.prepare(frame)), strict=True))

    def _run(self, outputs: list[str], pixels: Pixels) -> list[Any]:
        if not self._region:
            return self._run_graph(outputs, pixels)
        x, y, width, height = self._region
        found = self._run_graph(outputs, np.ascontiguousarray(pixels[y : y + height, x : x + width]))
        origin = np.array([y, x])
        return [each + origin if name == "window_origins" else each for name, each in zip(outputs, found, strict=True)]

    def _run_graph(self, outputs: list[str], pixels: Pixels) -> list[Any]:
        try:
            if outputs is self._outputs and self._runner.takes_shards and (count := self._shard_count(pixels)) > 1:
                return self._runner.run_in_shards(_VERDICT, _MAP, pixels, count)
            return self._runner.session().run(outputs, {"frame": pixels})
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            raise InferenceError(f"The model failed on a frame of shape {pixels.shape}: {str(error)[:200]}") from error

    def _shard_count(self, pixels: Pixels) -> int:
        """Never more than the frame has windows, which are at most one and a half usual sides long."""
        roi, longest = self.info.frame.roi, 1.5 * (self.info.window_side or math.inf)
        return min(
            self._threads, math.prod(math.ceil(side / longest) for side in (roi[2:] if roi else pixels.shape[:2]))
        )
