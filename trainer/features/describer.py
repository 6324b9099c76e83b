"""Running a descriptor over whole frames."""

from dataclasses import dataclass

import numpy as np
import onnxruntime as ort
from numpy.typing import DTypeLike, NDArray

from edge_runtime.frames.prepare import FrameSpec, Pixels
from edge_runtime.model.session import CPU, open_session
from trainer.features.descriptor import Descriptor
from trainer.features.sources import FeatureSource
from trainer.features.windows import add_windows
from trainer.graph import Graph

CUDA = "CUDAExecutionProvider"


@dataclass(frozen=True)
class Described:
    """One frame's features: for each source (windows, rows, features)."""

    sources: dict[FeatureSource, NDArray[np.float32]]
    origins: NDArray[np.int64]
    """(windows, 2): y and x in the frame."""
    grid: tuple[int, int]
    """A window's rows and columns of cells."""


class Describer:
    """Describes frames through the same nodes that the exported model will have. Threads may share it."""

    def __init__(self, descriptor: Descriptor, frame: FrameSpec, device: str = "cpu") -> None:
        graph = Graph()
        self._sources: list[FeatureSource] = []

        def describe(body: Graph, window: str) -> list[tuple[str, DTypeLike]]:
            sources = descriptor.add(body, window)
            self._sources += sources
            return [(source.spread(body, source.rows), "f") for source in sources.values()]

        windows = add_windows(graph, "frame", frame.roi, descriptor.cell, describe)
        content = graph.to_model(
            {"frame": (np.uint8, ["height", "width", frame.channels])},
            dict.fromkeys((windows.origins, windows.size), (np.int64, None))
            | dict.fromkeys(windows.results, ("f", None)),
        )
        provider = CUDA if device == "cuda" and CUDA in ort.get_available_providers() else CPU
        self._session = open_session(content, descriptor.name, provider=provider)
        self.descriptor, self.frame = descriptor, frame
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"

    def __call__(self, pixels: Pixels) -> Described:
        origins, size, *features = self._session.run(None, {"frame": pixels})
        rows, columns = (size // (self.descriptor.cell or size)).tolist()
        return Described(dict(zip(self._sources, features, strict=True)), origins, (rows, columns))
