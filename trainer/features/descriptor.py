"""The descriptors by name. Each is a graph from one window of a frame to its features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from edge_runtime.errors import BeltsightError
from trainer.backbones import weights
from trainer.backbones.dinov2 import DinoV2
from trainer.backbones.filter_bank import add_filter_bank
from trainer.backbones.grid import CELL, average, mirror
from trainer.backbones.mobilenet import STAGES, MobileNet
from trainer.backbones.own_backbone import add_own_backbone
from trainer.features.alignment import Alignment
from trainer.features.sources import (
    DINOV2_BLOCKS,
    DINOV2_DEEP,
    FILTERS,
    HUE,
    LEVEL,
    MOBILENET,
    MOBILENET_DEEP,
    OWN_BACKBONE,
    POOLED,
    SOURCES,
    FeatureSource,
)
from trainer.graph import Graph, Tensor

NAMES = ("balanced", "accurate", "fast", "texture", "pixels")
DINOV2_BLOCK, DINOV2_DEEP_BLOCK = 6, 10
DINOV2_CLASSIFIER_BLOCKS = (5, 8, 12)
"""The last blocks say what a picture is of, and not where it is flawed. Only a plain classifier pays for them."""
PIXELS_SHAPE = (24, 25)
POSE, MATCH = "pose", "match"
"""The further outputs of a part's descriptor, as in `AlignedNodes`."""
_ROW_OF_CELL = ".row_of_cell"
_MATRIX: Tensor = "f", [None, None]

Grids = list[tuple[FeatureSource | None, str]]
"""Feature maps (1, features, rows, columns) with their sources. A map without one is only summed up in LEVEL and
POOLED."""


@dataclass(frozen=True)
class SourceRows:
    """A source's names in a graph: its (rows, features), and each cell's row if cells share rows."""

    rows: str
    row_of_cell: str | None = None

    def spread(self, graph: Graph, x: str) -> str:
        """`x`, which was computed row by row, with a row for each cell that shares one."""
        return graph.op("Gather", x, self.row_of_cell) if self.row_of_cell else x


@dataclass(frozen=True)
class Descriptor:
    """`content` is an ONNX file from a uint8 window (height, width, channels) to one (rows, features) per source.

    Its outputs are named after the sources. A source with a row for each block has a further output that says which
    row each cell has.
    """

    name: str
    cell: int | None
    """A cell's side in the frame's pixels. None if the frame is described as a whole."""
    content: bytes
    alignment: Alignment | None = None
    """Only for a part, whose window is the whole frame and whose cells lie on the part."""

    def add(self, graph: Graph, window: str) -> dict[FeatureSource, SourceRows]:
        """Write the descriptor into `graph`."""
        return self.add_with_pose(graph, window)[0]

    def add_with_pose(self, graph: Graph, window: str) -> tuple[dict[FeatureSource, SourceRows], list[str]]:
        """Like `add`, with the names of a part's POSE and MATCH. A surface has neither."""
        own = onnx.load_from_string(self.content).graph
        outputs = dict(zip((output.name for output in own.output), graph.inline(own, window), strict=True))
        placed = [outputs.pop(name) for name in (POSE, MATCH) if self.alignment]
        sources = {
            SOURCES[name]: SourceRows(rows, outputs.get(name + _ROW_OF_CELL))
            for name, rows in outputs.items()
            if not name.endswith(_ROW_OF_CELL)
        }
        return sources, placed


def build_descriptor(
    name: str, channels: int, scale: float = 1, weight_files: Sequence[Path] = (), plain: bool = False
) -> Descriptor:
    """One of NAMES, or the path of a backbone, for frames of 1 or 3 `channels` enlarged by `scale`.

    `plain` says that it is for a plain classifier.
    """
    graph = Graph()
    image = add_image(graph, channels)
    if name == "pixels":
        small = graph.op("Resize", image, "", "", [1, channels, *PIXELS_SHAPE], mode="linear", antialias=1)
        outputs = {graph.op("Flatten", small, name=source.name): _MATRIX for source in (LEVEL, POOLED)}
    else:
        if scale > 1:
            image = graph.op("Resize", image, "", [1.0, 1.0, scale, scale], mode="linear")
        grids = add_grids(graph, average(graph, image, round(1 / scale)), name, channels, weight_files, plain)
        outputs = add_rows(graph, grids)
    content = graph.to_model({"window": (np.uint8, ["height", "width", channels])}, outputs)
    return Descriptor(Path(name).name, None if name == "pixels" else round(CELL / scale), content)


def add_image(graph: Graph, channels: int) -> str:
    """The input `window` as floats (1, channels, height, width)."""
    if channels == 1:
        return graph.cast(graph.op("Squeeze", graph.op("Unsqueeze", "window", [0, 1]), [4]), "f")
    return graph.cast(graph.op("Transpose", graph.op("Unsqueeze", "window", [0]), perm=[0, 3, 1, 2]), "f")


def add_grids(
    graph: Graph, image: str, name: str, channels: int, weight_files: Sequence[Path], plain: bool = False
) -> Grids:
    """The feature maps of the descriptor `name`. The first has one place for each cell."""
    if name not in NAMES:
        if not name.lower().endswith(".onnx"):
            raise BeltsightError(f"There is no descriptor {name!r}. Choose {', '.join(NAMES)}, or give an .onnx file.")
        return [(OWN_BACKBONE, add_own_backbone(graph, image, channels, Path(name)))]
    filters, tone = add_filter_bank(graph, image, channels)
    grids: Grids = [(FILTERS, filters)]
    if channels == 3:
        grids.append((HUE, graph.cut(tone, 1, 3, axis=1)))
    if name == "fast":
        grids += _add_halved_mobilenet(graph, image, channels, weights.MOBILENET.load(weight_files))
    elif name != "texture":
        grids += _add_mobilenet(graph, image, channels, weights.MOBILENET.load(weight_files), plain)
    if name == "accurate":
        grids += _add_dinov2(graph, image, channels, weights.DINOV2_SMALL.load(weight_files), plain)
    return grids


def _add_mobilenet(graph: Graph, image: str, channels: int, learnt: weights.Weights, plain: bool) -> Grids:
    stages = MobileNet(graph, learnt, STAGES).stage_outputs(image, channels)
    maps = [average(graph, x, CELL // stride) for x, stride in stages]
    return [
        (MOBILENET, graph.op("Concat", maps[1], maps[2], maps[4], axis=1)),
        (None, maps[0]),
        (None, maps[3]),
        (None if plain else MOBILENET_DEEP, maps[5]),
    ]


def _add_dinov2(graph: Graph, image: str, channels: int, learnt: weights.Weights, plain: bool) -> Grids:
    """The deep block sees the halved image, where it finds more defects at a quarter of the cost."""
    network, blocks = DinoV2(graph, learnt, channels), DINOV2_CLASSIFIER_BLOCKS if plain else (DINOV2_BLOCK,)
    grids: Grids = list(
        zip((DINOV2_BLOCKS[block] for block in blocks), network.block_outputs(image, blocks), strict=True)
    )
    if not plain:
        # The padding completes the last patch where the cells are odd in number, and is otherwise unused.
        (deep,) = network.block_outputs(average(graph, mirror(graph, image, 0, CELL), 2), (DINOV2_DEEP_BLOCK,))
        grids.append((DINOV2_DEEP, graph.op("Div", deep, graph.op("ReduceL2", deep, [1]))))
    return grids


def _add_halved_mobilenet(graph: Graph, image: str, channels: int, learnt: weights.Weights) -> Grids:
    """The filter bank sees the fine detail, so the network can work on the halved image at a quarter of the cost."""
    _, *stages = MobileNet(graph, learnt, STAGES[:3]).stage_outputs(average(graph, image, 2), channels)
    return [(MOBILENET, graph.op("Concat", *(average(graph, x, CELL // 2 // stride) for x, stride in stages), axis=1))]


def add_rows(graph: Graph, grids: Grids) -> dict[str, Tensor]:
    """The rows of each source as it is declared, and then LEVEL and POOLED."""
    outputs: dict[str, Tensor] = {}
    means, statistics = [], []
    for source, grid in grids:
        features = rows = graph.op("Flatten", grid, axis=2)
        if source is None or source.centred:
            means.append(graph.op("ReduceMean", features, [1]))
            rows = graph.op("Sub", features, means[-1])
            statistics.append(graph.op("Sqrt", graph.op("ReduceMean", graph.op("Mul", rows, rows), [1])))
            statistics += [graph.op(extreme, features, [1]) for extreme in ("ReduceMax", "ReduceMin")]
        if source:
            outputs[graph.op("Transpose", rows, name=source.name)] = _MATRIX
        if source and source.rows == "block":
            outputs[_add_row_of_cell(graph, grid, grids[0][1], source.name + _ROW_OF_CELL)] = np.int64, [None]
    for summary, parts in ((LEVEL, means), (POOLED, means + statistics)):
        outputs[graph.op("Reshape", graph.op("Concat", *parts, axis=0), [1, -1], name=summary.name)] = _MATRIX
    return outputs


def _add_row_of_cell(graph: Graph, deep: str, cells: str, name: str) -> str:
    """For each place in the grid `cells`, the place in the grid `deep` that covers it."""
    places = []
    for axis in (2, 3):
        count, deep_count = (graph.op("Gather", graph.op("Shape", grid), axis) for grid in (cells, deep))
        places.append(
            graph.op("Min", graph.op("Div", graph.op("Range", 0, count, 1), 2), graph.op("Sub", deep_count, 1))
        )
    starts = graph.op("Unsqueeze", graph.op("Mul", places[0], deep_count), [1])
    return graph.op("Reshape", graph.op("Add", starts, places[1]), [-1], name=name)
