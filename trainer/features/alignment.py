"""Cutting a part out of its frame, upright and at one size, as ONNX nodes."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from trainer.backbones.grid import CELL, average
from trainer.features.part import Part
from trainer.features.pose import add_appearance, add_pose, add_rotation
from trainer.features.shrinking import add_shrunk, add_shrunk_piece
from trainer.graph import Graph

ALIGNED_CELL = 2 * CELL
"""A cell's side in the aligned picture, to which poses and scales refer. `fast` cuts out only its halved form."""
MIN_CELLS = 6
MAX_ENLARGEMENT, MAX_FINE_ENLARGEMENT = 1.5, 2
"""Of the picture that is cut out. A small part gets fewer cells, since enlarging it further shows nothing new."""
SPECK_STEP, SPECK_SIDE = 2, 2400
"""Specks of two or three pixels still show in a frame that is shrunk so many times. Only a part that would then be over
SPECK_SIDE pixels a side is shrunk further."""
STRIP = 12_000
"""So many points are sampled at once. onnxruntime's table of their neighbours then stays in the cache."""
EDGE_CELLS = 1.5
"""The network's features feel the frame's edge from this far."""


class Alignment(BaseModel, frozen=True):
    """What training chose for a part. Its summary and its state both keep this."""

    grid: tuple[int, int]
    """The rows and columns of cells on the part."""
    scale: float
    """The aligned picture's pixels for each of the frame's."""
    turn_degrees: float
    """How far either way a good part may be turned: 180 for any angle."""
    least_match: float
    """No part is found in a frame that correlates less with the reference."""
    fixed_shape: bool
    fine: bool = True
    """Whether the aligned picture is looked at as it is, and not only halved."""

    @classmethod
    def of(cls, part: Part, side: int, fine: bool, max_scale: float | None) -> "Alignment":
        """About `side` x `side` cells, in the part's own proportions. What is looked at has at most `max_scale`."""
        size = np.array(part.reference.appearance.shape[:2]) * part.step
        one_cell = ALIGNED_CELL / math.sqrt(size.prod())
        limit = (max_scale or MAX_FINE_ENLARGEMENT) if fine else 2 * (max_scale or MAX_ENLARGEMENT)
        scale = max(min(side * one_cell, limit), MIN_CELLS * one_cell)
        block = 1 if part.fixed_shape and not fine else 2  # a surface's deep sources have a row for 2 x 2 cells
        cells = block * np.ceil(size * scale / ALIGNED_CELL / block - 0.25)
        rows, columns = np.maximum(cells, MIN_CELLS).astype(int).tolist()
        return cls(
            grid=(rows, columns),
            scale=scale,
            turn_degrees=math.degrees(part.reference.turn),
            least_match=part.least_match,
            fixed_shape=part.fixed_shape,
            fine=fine,
        )

    @property
    def cell(self) -> int:
        """A cell's side in the picture that is cut out."""
        return ALIGNED_CELL if self.fine else CELL

    @property
    def picture_scale(self) -> float:
        """That picture's pixels for each of the frame's."""
        return self.scale * self.cell / ALIGNED_CELL

    def __str__(self) -> str:
        turn = "at any angle" if self.turn_degrees >= 180 else f"turned by up to {self.turn_degrees:.0f} degrees"
        height, width = (round(cells * ALIGNED_CELL / self.scale) for cells in self.grid)
        shape = "" if self.fixed_shape else " of no fixed shape"
        area = f"{width} x {height} pixels are inspected at a scale of {self.picture_scale:.2g}"
        return f"a part{shape}, shifted or {turn}; {area}"


@dataclass(frozen=True)
class Crop:
    """The upright piece of a frame that holds the aligned picture, shrunk a whole number of times."""

    planes: str
    """(1, channels, height, width)."""
    matrix: str
    """(3, 2): from x, y and 1 in cells to x and y in `planes`."""
    cell: float
    """A cell's side in its pixels."""


@dataclass(frozen=True)
class AlignedNodes:
    """Names in a graph."""

    picture: str
    """(1, channels, height, width), with `Alignment.cell` pixels a cell."""
    crop: Crop
    pose: str
    """(2, 3): from x, y and 1 in the aligned picture, at ALIGNED_CELL pixels a cell, to x and y in the frame."""
    match: str
    seen: str
    """(1, 1, rows, columns): each cell's weight. It falls to 0 for the part's surroundings beyond the frame's edge."""


def add_aligned(graph: Graph, frame: str, part: Part, alignment: Alignment, max_scale: float | None) -> AlignedNodes:
    """Find the part in the uint8 `frame` (height, width, channels), and cut it out."""
    channels = part.reference.appearance.shape[2] - 1
    thumbnail = add_shrunk(graph, frame, channels, part.step)
    pose = add_pose(graph, add_appearance(graph, thumbnail, channels), part.reference)
    extent = graph.cast(graph.op("Gather", graph.op("Shape", frame), [1, 0]), "f")
    centre = graph.op("Mul", graph.op("Squeeze", pose.centre, [0]), float(part.step))
    centre = graph.op("Min", graph.op("Max", centre, 0.0), extent)

    size = np.array(alignment.grid[::-1]) * ALIGNED_CELL
    axes = graph.op("Div", graph.op("Squeeze", add_rotation(graph, pose.angle)), alignment.scale)
    matrix = graph.op("Concat", axes, graph.op("Sub", centre, graph.op("MatMul", size[None] / 2, axes)), axis=0)

    step = _whole_step(alignment.picture_scale)
    least_step = math.ceil(math.sqrt(size.prod()) / alignment.scale / SPECK_SIDE)
    crop_step = min(step, max(SPECK_STEP, least_step, round(1 / (max_scale or 1))))
    further = _whole_step(alignment.picture_scale * crop_step)
    crop = _add_crop(graph, frame, channels, matrix, alignment, crop_step, further)
    source = average(graph, crop.planes, further)
    picture = add_sampled(graph, source, graph.op("Div", crop.matrix, float(further)), alignment.grid, alignment.cell)
    seen = _add_seen(graph, matrix, graph.op("Mul", extent, 0.5), part, alignment)
    return AlignedNodes(picture, crop, graph.op("Transpose", matrix), pose.match, seen)


def add_sampled(
    graph: Graph, planes: str, matrix: str, grid: tuple[int, int], cell: int, mode: str = "bilinear"
) -> str:
    """`planes` at `cell` x `cell` points in each cell of `grid`. `matrix` (3, 2) leads from cells to its pixels."""
    half = graph.op("Mul", graph.cast(graph.op("Gather", graph.op("Shape", planes), [3, 2]), "f"), 0.5)
    across, down, corner = graph.ops("Split", 3, graph.op("Div", matrix, half), [1] * 3)
    y, x = ((np.arange(cells * cell) + 0.5) / cell for cells in grid)
    first_row = graph.op("Add", graph.op("Mul", x[:, None], across), graph.op("Sub", corner, 1.0))
    # Adding pairs that are broadcast would take longer than the sampling.
    each_row = graph.op("Tile", down, [1, len(x)])
    rows = graph.op("Concat", graph.op("Flatten", first_row, axis=0), each_row, axis=0)
    points = graph.op("MatMul", np.column_stack([np.ones_like(y), y]), rows)
    count = math.ceil(len(x) * len(y) / STRIP)
    heights = [len(strip) for strip in np.array_split(y, count)]
    strips = graph.ops("Split", count, graph.op("Reshape", points, [1, len(y), len(x), 2]), heights, axis=1)
    return graph.op("Concat", *(graph.op("GridSample", planes, strip, mode=mode) for strip in strips), axis=2)


def _whole_step(scale: float) -> int:
    """How many times to shrink a picture before it is sampled at `scale`, so that no pixel is skipped."""
    return max(1, int(1 / scale + 0.25))


def _add_crop(
    graph: Graph, frame: str, channels: int, matrix: str, alignment: Alignment, step: int, further: int
) -> Crop:
    """The frame's edge is repeated outwards, so that sampling needs no padding, which would slow it fourfold.

    The margin lasts if the crop is shrunk `further` times again.
    """
    cell = ALIGNED_CELL / alignment.scale
    corners = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1.0]]) * [*alignment.grid[::-1], 1]
    matrix = graph.op("Mul", matrix, np.array([[ALIGNED_CELL], [ALIGNED_CELL], [1.0]]))
    corners_in_frame, margin = graph.op("MatMul", corners, matrix), max(cell / 4, 2.0 * step * further)
    low, high = (graph.op(extreme, corners_in_frame, [0], keepdims=0) for extreme in ("ReduceMin", "ReduceMax"))
    start, stop = (
        graph.op("Gather", graph.cast(graph.op("Floor", graph.op("Div", edge, float(step))), np.int64), [1, 0])
        for edge in (graph.op("Sub", low, margin), graph.op("Add", high, margin + step))
    )
    planes = add_shrunk_piece(graph, frame, channels, step, start, stop)
    origin = graph.cast(graph.op("Gather", start, [1, 0]), "f")
    shift = graph.op("Mul", origin, np.array([[0.0], [0.0], [1.0]]))
    return Crop(planes, graph.op("Sub", graph.op("Div", matrix, float(step)), shift), cell / step)


def _add_seen(graph: Graph, matrix: str, middle: str, part: Part, alignment: Alignment) -> str:
    """A shifted part may take its surroundings out of view. If it leaves the frame itself, that must show."""
    cell, grid = ALIGNED_CELL / alignment.scale, np.array(alignment.grid)
    places = np.indices(alignment.grid).reshape(2, -1).T + 0.5
    own = (np.abs(places - grid / 2) + 0.5 <= np.array(part.core) * part.step / cell / 2).all(axis=1)
    centres = graph.op("MatMul", np.column_stack([places[:, ::-1] * ALIGNED_CELL, np.ones(len(places))]), matrix)
    room = graph.op("ReduceMin", graph.op("Sub", middle, graph.op("Abs", graph.op("Sub", centres, middle))), [1])
    seen = graph.op("Max", graph.op("Min", graph.op("Div", room, EDGE_CELLS * cell), 1.0), own[:, None].astype(float))
    return graph.op("Reshape", seen, [1, 1, *alignment.grid])
