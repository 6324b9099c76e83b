"""Cutting a part out of its frame, upright and at one size, as ONNX nodes."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from trainer.backbones.grid import CELL, WINDOW_CELLS, average
from trainer.features.part import Part
from trainer.features.pose import add_appearance, add_pose, add_rotation
from trainer.graph import Graph

ALIGNED_CELL = 2 * CELL
"""A cell's side in the aligned picture. The network sees that picture as it is, and halved."""
MIN_CELLS = 6
MAX_ENLARGEMENT = 2
"""A small part gets fewer cells, since enlarging it further shows nothing new."""
LEAST_SCALE = 0.42
"""Specks are sought at this scale or more, where one of two or three pixels still shows."""
MAX_DETAIL = 4
EDGE_CELLS = 1.5
"""The network's features feel the frame's edge from this far."""


class Alignment(BaseModel, frozen=True):
    """What training chose for a part. Its summary and its state both keep this."""

    grid: tuple[int, int]
    """The rows and columns of cells on the part."""
    scale: float
    """The aligned picture's pixels for each of the frame's."""
    detail: int
    """How many times finer the picture is in which specks are sought."""
    turn_degrees: float
    """How far either way a good part may be turned: 180 for any angle."""
    least_match: float
    """No part is found in a frame that correlates less with the reference."""
    fixed_shape: bool

    @classmethod
    def of(cls, part: Part, max_scale: float | None) -> "Alignment":
        """About as many cells as a surface's window has, in the part's own proportions."""
        size = np.array(part.reference.appearance.shape[:2]) * part.step
        scale = min(WINDOW_CELLS * ALIGNED_CELL / math.sqrt(size.prod()), max_scale or MAX_ENLARGEMENT)
        scale = max(scale, MIN_CELLS * ALIGNED_CELL / math.sqrt(size.prod()))
        rows, columns = np.maximum(2 * np.ceil(size * scale / ALIGNED_CELL / 2 - 0.25), MIN_CELLS).astype(int).tolist()
        return cls(
            grid=(rows, columns),
            scale=scale,
            detail=min(math.ceil(min(LEAST_SCALE, max_scale or 1) / scale), MAX_DETAIL),
            turn_degrees=math.degrees(part.reference.turn),
            least_match=part.least_match,
            fixed_shape=part.fixed_shape,
        )

    def __str__(self) -> str:
        turn = "at any angle" if self.turn_degrees >= 180 else f"turned by up to {self.turn_degrees:.0f} degrees"
        height, width = (round(cells * ALIGNED_CELL / self.scale) for cells in self.grid)
        shape = "" if self.fixed_shape else " of no fixed shape"
        return (
            f"a part{shape}, shifted or {turn}; {width} x {height} pixels are inspected at a scale of {self.scale:.2g}"
        )


@dataclass(frozen=True)
class AlignedNodes:
    """Names in a graph."""

    picture: str
    """(1, channels, height, width), with `detail` times ALIGNED_CELL pixels a cell."""
    pose: str
    """(2, 3): from x, y and 1 in the aligned picture, at ALIGNED_CELL pixels a cell, to x and y in the frame."""
    match: str
    seen: str
    """(1, 1, rows, columns): each cell's weight. It falls to 0 for the part's surroundings beyond the frame's edge."""


def add_aligned(graph: Graph, image: str, part: Part, alignment: Alignment) -> AlignedNodes:
    """Find the part in `image` (1, channels, height, width), and cut it out. The frame's edge is repeated outwards."""
    shrink = max(1, int(1 / (alignment.scale * alignment.detail) + 0.25))
    source = average(graph, image, shrink)
    thumbnail = average(graph, *((image, part.step) if part.step % shrink else (source, part.step // shrink)))
    pose = add_pose(graph, add_appearance(graph, thumbnail, part.reference.appearance.shape[2] - 1), part.reference)

    size = np.array(alignment.grid[::-1]) * ALIGNED_CELL
    axes = graph.op("Div", graph.op("Squeeze", add_rotation(graph, pose.angle)), alignment.scale)
    centre = graph.op("Mul", graph.op("Squeeze", pose.centre, [0]), float(part.step))
    matrix = graph.op("Concat", axes, graph.op("Sub", centre, graph.op("MatMul", size[None] / 2, axes)), axis=0)

    extent = graph.cast(graph.op("Gather", graph.op("Shape", source), [3, 2]), "f")
    across, down, corner = graph.ops("Split", 3, graph.op("Div", matrix, graph.op("Mul", extent, shrink / 2)), [1] * 3)
    x, y = ((np.arange(side * alignment.detail) + 0.5) / alignment.detail for side in size)
    first_row = graph.op("Add", graph.op("Mul", x[:, None], across), graph.op("Sub", corner, 1.0))
    # GridSample's own padding takes twice as long, and so does adding pairs that are broadcast.
    each_row = graph.op("Flatten", graph.op("Tile", down, [1, len(x)]), axis=0)
    rows = graph.op("Concat", graph.op("Flatten", first_row, axis=0), each_row, axis=0)
    grid = graph.op("MatMul", np.column_stack([np.ones_like(y), y]), rows)
    last = graph.op("Tile", graph.op("Sub", 1.0, graph.op("Reciprocal", extent)), [len(x)])
    grid = graph.op("Max", graph.op("Min", grid, last), graph.op("Neg", last))
    picture = graph.op("GridSample", source, graph.op("Reshape", grid, [1, len(y), len(x), 2]))
    seen = _add_seen(graph, matrix, graph.op("Mul", extent, shrink / 2), part, alignment)
    return AlignedNodes(picture, graph.op("Transpose", matrix), pose.match, seen)


def _add_seen(graph: Graph, matrix: str, middle: str, part: Part, alignment: Alignment) -> str:
    """A shifted part may take its surroundings out of view. If it leaves the frame itself, that must show."""
    cell, grid = ALIGNED_CELL / alignment.scale, np.array(alignment.grid)
    places = np.indices(alignment.grid).reshape(2, -1).T + 0.5
    own = (np.abs(places - grid / 2) + 0.5 <= np.array(part.core) * part.step / cell / 2).all(axis=1)
    centres = graph.op("MatMul", np.column_stack([places[:, ::-1] * ALIGNED_CELL, np.ones(len(places))]), matrix)
    room = graph.op("ReduceMin", graph.op("Sub", middle, graph.op("Abs", graph.op("Sub", centres, middle))), [1])
    seen = graph.op("Max", graph.op("Min", graph.op("Div", room, EDGE_CELLS * cell), 1.0), own[:, None].astype(float))
    return graph.op("Reshape", seen, [1, 1, *alignment.grid])
