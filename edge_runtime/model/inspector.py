"""Frames in, verdicts out."""

import hashlib
import os
from pathlib import Path

from edge_runtime.frames.decode import Frame
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.metadata import ModelInfo
from edge_runtime.model.regions import find_regions, stitch
from edge_runtime.model.session import open_session, read_model


class Inspector:
    """Runs one model file. Several threads may call `inspect` at once.

    `model` is a path, or the file's content. `threads` is the number of cores that one frame may use.
    """

    def __init__(self, model: str | os.PathLike[str] | bytes, threads: int = 1) -> None:
        name, content = ("The model", model) if isinstance(model, bytes) else (str(model), read_model(Path(model)))
        self._session = open_session(content, name, threads)
        self.info = ModelInfo.from_metadata(self._session.get_modelmeta().custom_metadata_map, name)
        self.model_id = hashlib.sha256(content).hexdigest()[:16]
        """The start of the file's SHA-256, by which events name their model."""

    def inspect(self, frame: Frame) -> Inspection:
        """Judge a frame as OpenCV reads it. Raises FrameError if it cannot be judged."""
        score, defect, present, maps, cells, cell_box = self._session.run(
            ["score", "defect", "labels", "defect_map", "window_cells", "cell_box"],
            {"frame": self.info.frame.prepare(frame)},
        )
        if not defect:
            return Inspection(verdict="good", labels=[], score=float(score), regions=[])
        labels = [label for label, found in zip(self.info.labels, present, strict=True) if found]
        regions = find_regions(stitch(maps, cells), self.info.threshold, cell_box, labels[0])
        return Inspection(verdict="defect", labels=labels, score=float(score), regions=regions)
