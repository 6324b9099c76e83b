"""Cutting a frame into windows, inside the graph, so that training and every runtime cut it the same way.

A window's features depend on all of it, and one window at a time keeps memory flat and the cache warm.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto

from edge_runtime.frames.prepare import FrameSpec
from trainer.backbones.grid import WINDOW_CELLS
from trainer.graph import Graph

PerWindow = Callable[[Graph, str], Sequence[tuple[str, DTypeLike]]]
"""Writes what is done to one uint8 window (height, width, channels), and returns its results and their types."""


@dataclass(frozen=True)
class Windows:
    """Names in the graph: the windows' `origins` (n, 2) and common `size` (2,), as y and x in the original frame."""

    origins: str
    size: str
    count: str
    """Of all the frame's windows, also those outside the shard."""
    results: list[str]
    """What was done to each window, stacked along a new first axis."""


def add_windows(
    graph: Graph,
    spec: FrameSpec,
    cell: int | None,
    per_window: PerWindow,
    usual_size: tuple[int, int] | None = None,
    shard: str | None = None,
) -> Windows:
    """Run `per_window` over the input `frame`. `cell` is a cell's side in its pixels; None takes the frame whole.

    A side that fits in one window is mirrored out to whole cells. That leaves a seam, which a detector takes for a
    defect unless its training photos had the same. So if their `usual_size` (width, height) is given, a side of any
    other length is covered by two windows that overlap.

    A `shard` of [i, n] takes only every n-th window, from the i-th on.
    """
    frame, corner = _add_size_check(graph, "frame", spec), [0, 0]
    if roi := spec.roi:
        corner = [roi[1], roi[0]]
        frame = graph.op("Slice", frame, corner, [roi[1] + roi[3], roi[0] + roi[2]])
    extent = graph.op("Shape", frame, end=2)
    size = _window_size(graph, extent, cell, None if roi else usual_size) if cell else extent
    # Only a side that fits in one window is ever padded. Otherwise the last window lies flush with the frame's end.
    padded = graph.op("Max", extent, size)
    pads = graph.op("Concat", [0, 0, 0], graph.op("Sub", padded, extent), [0], axis=0)
    frame = graph.op("Pad", frame, pads, mode="reflect")
    counts = _divide_up(graph, padded, size)
    last, columns = graph.op("Sub", padded, size), graph.op("Gather", counts, [1])
    count = graph.op("ReduceProd", counts, keepdims=0)
    first, step = (graph.op("Gather", shard or [0, 1], part) for part in (0, 1))

    body = graph.body()
    number, go_on = body.fresh_name("number"), body.fresh_name("go_on")
    index = body.op("Add", body.op("Mul", number, step), first)
    place = body.op("Concat", body.op("Div", index, columns), body.op("Mod", index, columns), axis=0)
    origin = body.op("Min", body.op("Mul", place, size), last)
    results = per_window(body, body.op("Slice", frame, origin, body.op("Add", origin, size)))
    outputs = [(body.op("Identity", go_on), bool), (body.op("Add", origin, corner), np.int64), *results]
    graph.initializers += filter(_belongs_at_the_top, body.initializers)
    body.initializers = list(filterfalse(_belongs_at_the_top, body.initializers))
    proto = body.to_proto({number: (np.int64, []), go_on: (bool, [])}, {name: (kind, None) for name, kind in outputs})
    total = _divide_up(graph, graph.op("Sub", count, first), step)
    origins, *stacked = graph.ops("Loop", len(outputs) - 1, total, "", body=proto)
    return Windows(origins, size, count, stacked)


def _belongs_at_the_top(tensor: TensorProto) -> bool:
    """Those that the file format names, which are dotted, since readers look for them there.

    And the large 8-bit matrices, of which onnxruntime would keep a further copy inside a loop.
    """
    return ("." in tensor.name and "/" not in tensor.name) or tensor.data_type == TensorProto.INT8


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
