"""Running a descriptor over whole frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from edge_runtime.frames.prepare import FrameSpec, Pixels
from edge_runtime.model.regions import box_in_frame
from edge_runtime.model.session import CPU, open_session
from trainer.features.alignment import ALIGNED_CELL
from trainer.features.descriptor import Descriptor
from trainer.features.sources import FeatureSource
from trainer.features.windows import Results, add_windows
from trainer.graph import Graph, Tensor

CUDA = "CUDAExecutionProvider"


@dataclass(frozen=True)
class Described:
    """One frame's features: for each source (windows, rows, features)."""

    sources: dict[FeatureSource, NDArray[np.float32]]
    origins: NDArray[np.int64]
    """(windows, 2): y and x in the frame."""
    grid: tuple[int, int]
    """A window's rows and columns of cells."""
    pose: NDArray[np.float32] | None = None
    """For a part, (2, 3): from x, y and 1 in cells to x and y in the frame."""
    lost: bool = False
    """Whether a part was sought, and none found."""

    @property
    def cells(self) -> int:
        """How many cells its windows have in all."""
        return len(self.origins) * self.grid[0] * self.grid[1]

    def windows(self) -> Iterator[dict[FeatureSource, NDArray[np.float32]]]:
        """Each window's (rows, features) by source."""
        return (dict(zip(self.sources, rows, strict=True)) for rows in zip(*self.sources.values(), strict=True))


class Describer:
    """Describes frames through the same nodes that the exported model will have. Threads may share it.

    `usual_size` is the width and height of a detector's training photos, and None for a plain classifier.
    """

    def __init__(
        self, descriptor: Descriptor, frame: FrameSpec, usual_size: tuple[int, int] | None = None, device: str = "cpu"
    ) -> None:
        graph = Graph()
        self._sources: list[FeatureSource] = []

        def describe(body: Graph, window: str, _turn: str) -> Results:
            sources, placed = descriptor.add_with_pose(body, window)
            sources |= descriptor.add_second_stage(body, window)
            self._sources += sources
            return [
                (name, "f") for name in (*(source.spread(body, source.rows) for source in sources.values()), *placed)
            ]

        windows = add_windows(graph, frame, descriptor.cell, usual_size)
        numbers = windows.add_numbers(graph)
        inputs: dict[str, Tensor] = {"frame": (np.uint8, ["height", "width", frame.channels])}
        layout: dict[str, Tensor] = dict.fromkeys((windows.add_origins(graph, numbers), windows.size), (np.int64, None))
        self._layout = open_session(graph.to_model(inputs, layout), descriptor.name)
        results = windows.add_loop(graph, numbers, describe)
        content = graph.to_model(inputs, layout | dict.fromkeys(results, ("f", None)))
        provider = CUDA if device == "cuda" and CUDA in ort.get_available_providers() else CPU
        self._session = open_session(content, descriptor.name, provider=provider)
        self.descriptor, self.frame, self.usual_size = descriptor, frame, usual_size
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"

    @cached_property
    def of_windows(self) -> "Describer":
        """The describer for a window that `cut_window` took out of a frame."""
        return Describer(self.descriptor, self.frame.model_copy(update={"roi": None}), device=self.device)

    def cut_window(self, pixels: Pixels, origin: NDArray[np.int64], grid: tuple[int, ...]) -> Pixels:
        """The pixels of the window that lies at `origin` (y and x), and has `grid` rows and columns of cells."""
        x, y, width, height = self.frame.roi or (0, 0, pixels.shape[1], pixels.shape[0])
        window, cell = pixels[origin[0] : y + height, origin[1] : x + width], self.descriptor.cell
        return np.ascontiguousarray(window[: grid[0] * cell, : grid[1] * cell] if cell else window)

    def middle_window(self, pixels: Pixels) -> tuple[Pixels, int]:
        """The pixels of one window of a frame, and how many cells the frame's windows have in all."""
        frame = (
            self(pixels) if self.descriptor.alignment else self._surface({}, *self._layout.run(None, {"frame": pixels}))
        )
        if frame.pose is not None:
            return self._around_part(pixels, frame.pose, frame.grid), frame.cells
        return self.cut_window(pixels, frame.origins[len(frame.origins) // 2], frame.grid), frame.cells

    def _around_part(self, pixels: Pixels, pose: NDArray[np.float32], grid: tuple[int, int]) -> Pixels:
        """The pixels that a part's cells cover, as far as they are inspected."""
        x, y, width, height = self.frame.roi or (0, 0, pixels.shape[1], pixels.shape[0])
        left, top, wide, high = box_in_frame((0, 0, grid[1], grid[0]), pose, (x, y, width, height))
        if min(wide, high) < self.frame.min_side:
            left, top, wide, high = x, y, width, height
        return np.ascontiguousarray(pixels[top : top + high, left : left + wide])

    def __call__(self, pixels: Pixels) -> Described:
        origins, size, *features = self._session.run(None, {"frame": pixels})
        if alignment := self.descriptor.alignment:
            *features, (pose,), (match,) = features
            pose = np.column_stack([pose[:, :2] * ALIGNED_CELL, pose[:, 2] + origins[0, ::-1]]).astype(np.float32)
            sources = dict(zip(self._sources, features, strict=True))
            return Described(sources, origins, alignment.grid, pose, bool(match < alignment.least_match))
        return self._surface(dict(zip(self._sources, features, strict=True)), origins, size)

    def _surface(
        self, sources: dict[FeatureSource, NDArray[np.float32]], origins: NDArray[np.int64], size: NDArray[np.int64]
    ) -> Described:
        rows, columns = (size // (self.descriptor.cell or size)).tolist()
        return Described(sources, origins, (rows, columns))
