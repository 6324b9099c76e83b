"""Cutting a frame into windows, inside the graph, so that training and every runtime cut it the same way.

A window's features depend on all of it, and one window at a time keeps memory flat and the cache warm.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from edge_runtime.frames.prepare import FrameSpec
from trainer.backbones.grid import WINDOW_CELLS
from trainer.graph import Graph

Results = Sequence[tuple[str, DTypeLike]]
PerWindow = Callable[[Graph, str, str], Results]
"""Writes what is done to one uint8 window (height, width, channels), given its turn in the loop too."""


@dataclass(frozen=True)
class Windows:
    """Names in a graph of how a frame is cut up. Windows are numbered row by row, and pairs are y and x."""

    frame: str
    """The inspected part, padded."""
    corner: tuple[int, int]
    """Where that part lies in the original frame."""
    size: str
    count: str
    columns: str

    def add_numbers(self, graph: Graph, first: str | int = 0, step: str | int = 1) -> str:
        """Every `step`-th window's number, from the `first` on."""
        return graph.op("Range", first, self.count, step)

    def add_origins(self, graph: Graph, numbers: str) -> str:
        """Where the windows `numbers` lie in the original frame, (n, 2)."""
        return graph.op("Add", self._add_starts(graph, numbers), self.corner)

    def add_loop(self, graph: Graph, numbers: str, per_window: PerWindow) -> list[str]:
        """Run `per_window` on the windows `numbers`, of which there must be one. Its results come back stacked."""
        starts, body = self._add_starts(graph, numbers), graph.body()
        turn, go_on = body.fresh_name("turn"), body.fresh_name("go_on")
        start = body.op("Gather", starts, turn)
        results = per_window(body, body.op("Slice", self.frame, start, body.op("Add", start, self.size)), turn)
        outputs = {name: (kind, None) for name, kind in [(body.op("Identity", go_on), bool), *results]}
        proto = graph.subgraph(body, {turn: (np.int64, []), go_on: (bool, [])}, outputs)
        return graph.ops("Loop", len(results), graph.op("Size", numbers), "", body=proto)

    def _add_starts(self, graph: Graph, numbers: str) -> str:
        """The last window of a row or column lies flush with the frame's end."""
        column = graph.op("Unsqueeze", numbers, [1])
        places = graph.op("Concat", *(graph.op(op, column, self.columns) for op in ("Div", "Mod")), axis=1)
        last = graph.op("Sub", graph.op("Shape", self.frame, end=2), self.size)
        return graph.op("Min", graph.op("Mul", places, self.size), last)


def add_windows(graph: Graph, spec: FrameSpec, cell: int | None, usual_size: tuple[int, int] | None = None) -> Windows:
    """Cut up the input `frame`. `cell` is a cell's side in its pixels; None takes the frame whole.

    A side that fits in one window is mirrored out to whole cells. That leaves a seam, which a detector takes for a
    defect unless its training photos had the same. So if their `usual_size` (width, height) is given, a side of any
    other length is covered by two windows that overlap.
    """
    frame, corner = _add_size_check(graph, "frame", spec), (0, 0)
    if roi := spec.roi:
        corner = roi[1], roi[0]
        frame = graph.op("Slice", frame, corner, [roi[1] + roi[3], roi[0] + roi[2]])
    extent = graph.op("Shape", frame, end=2)
    size = _window_size(graph, extent, cell, None if roi else usual_size) if cell else extent
    padded = graph.op("Max", extent, size)
    pads = graph.op("Concat", [0, 0, 0], graph.op("Sub", padded, extent), [0], axis=0)
    counts = _divide_up(graph, padded, size)
    count, columns = graph.op("ReduceProd", counts, keepdims=0), graph.op("Gather", counts, [1])
    return Windows(graph.op("Pad", frame, pads, mode="reflect"), corner, size, count, columns)


def _add_size_check(graph: Graph, frame: str, spec: FrameSpec) -> str:
    """`frame` as it is, through a node that fails on one that is too small, so that no runtime gives it a verdict."""
    x, y, width, height = spec.roi or (0, 0, spec.min_side, spec.min_side)
    shape = graph.op("Max", graph.op("Shape", frame), [y + height, x + width, 1])
    checked = graph.op("Reshape", frame, shape)
    graph.nodes[-1].name = f"The frame must be at least {x + width} x {y + height} pixels"
    return checked


def _window_size(graph: Graph, extent: str, cell: int, usual_size: tuple[int, int] | None) -> str:
    cells = _divide_up(graph, extent, graph.constant(cell))
    pieces = graph.op("Max", graph.op("Div", graph.op("Add", cells, WINDOW_CELLS // 2 - 1), WINDOW_CELLS), 1)
    size = graph.op("Mul", _divide_up(graph, cells, pieces), cell)
    if usual_size is None:
        return size
    unpadded = graph.op("Min", size, graph.op("Mul", graph.op("Div", extent, cell), cell))
    return graph.op("Where", graph.op("Equal", extent, usual_size[::-1]), size, unpadded)


def _divide_up(graph: Graph, x: str, divisor: str) -> str:
    return graph.op("Add", graph.op("Div", graph.op("Sub", x, 1), divisor), 1)
