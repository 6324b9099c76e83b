"""The descriptors by name. Each is a graph from one window of a frame to its features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from edge_runtime.errors import BeltsightError
from trainer.backbones import weights
from trainer.backbones.dinov2 import DinoV2
from trainer.backbones.exact_dinov2 import ExactDinoV2
from trainer.backbones.filter_bank import add_filter_bank
from trainer.backbones.grid import CELL, WINDOW_CELLS, average, mirror
from trainer.backbones.mobilenet import STAGES, MobileNet
from trainer.backbones.own_backbone import add_own_backbone
from trainer.features.alignment import Alignment
from trainer.features.sources import (
    DINOV2_BLOCKS,
    DINOV2_DEEP,
    DINOV2_FINE,
    DINOV2_HALVED,
    FILTERS,
    HUE,
    LEVEL,
    LUMP,
    MOBILENET,
    MOBILENET_DEEP,
    OWN_BACKBONE,
    POOLED,
    SOURCES,
    FeatureSource,
)
from trainer.graph import Graph, Tensor

NAMES = ("balanced", "accurate", "fast", "texture", "pixels")
CASCADES = ("balanced", "accurate")
"""Those that have a second stage, for a surface with a good class."""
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
    second_stage: bytes | None = None
    """For a cascade, a file like `content` with the sources that only doubtful windows need."""

    def add(self, graph: Graph, window: str) -> dict[FeatureSource, SourceRows]:
        """Write the descriptor into `graph`, without any second stage."""
        return self.add_with_pose(graph, window)[0]

    def add_with_pose(self, graph: Graph, window: str) -> tuple[dict[FeatureSource, SourceRows], list[str]]:
        """Like `add`, with the names of a part's POSE and MATCH. A surface has neither."""
        outputs = _inlined(graph, self.content, window)
        placed = [outputs.pop(name) for name in (POSE, MATCH) if self.alignment]
        return _by_source(outputs), placed

    def add_second_stage(self, graph: Graph, window: str) -> dict[FeatureSource, SourceRows]:
        """Write the second stage into `graph`, if there is one."""
        return _by_source(_inlined(graph, self.second_stage, window)) if self.second_stage else {}


def _inlined(graph: Graph, content: bytes, window: str) -> dict[str, str]:
    own = onnx.load_from_string(content).graph
    return dict(zip((output.name for output in own.output), graph.inline(own, window), strict=True))


def _by_source(outputs: Mapping[str, str]) -> dict[FeatureSource, SourceRows]:
    return {
        SOURCES[name]: SourceRows(rows, outputs.get(name + _ROW_OF_CELL))
        for name, rows in outputs.items()
        if not name.endswith(_ROW_OF_CELL)
    }


def build_descriptor(
    name: str,
    channels: int,
    scale: float = 1,
    weight_files: Sequence[Path] = (),
    plain: bool = False,
    lump: bool = False,
) -> Descriptor:
    """One of NAMES, or the path of a backbone, for frames of 1 or 3 `channels` enlarged by `scale`.

    `plain` says that it is for a plain classifier, and `lump` that it is for loose objects of no fixed shape.
    """
    window: dict[str, Tensor] = {"window": (np.uint8, ["height", "width", channels])}
    graph, cell = Graph(), round(CELL / scale)
    if name == "pixels":
        shape = [1, channels, *PIXELS_SHAPE]
        small = graph.op("Resize", add_image(graph, channels), "", "", shape, mode="linear", antialias=1)
        outputs = {graph.op("Flatten", small, name=source.name): _MATRIX for source in (LEVEL, POOLED)}
        return Descriptor(name, None, graph.to_model(window, outputs))
    image = _add_scaled_image(graph, channels, scale)
    if plain or lump or name not in CASCADES:
        grids = add_grids(graph, image, name, channels, weight_files, plain)
        rows = add_rows(graph, grids, LUMP if lump and not plain else POOLED)
        return Descriptor(Path(name).name, cell, graph.to_model(window, rows))
    first = add_rows(graph, _add_first_stage(graph, image, name, channels, weights.MOBILENET.load(weight_files)))
    other, learnt = Graph(), weights.DINOV2_SMALL.load(weight_files)
    second = _add_second_stage(other, _add_scaled_image(other, channels, scale), name, channels, learnt)
    return Descriptor(name, cell, graph.to_model(window, first), second_stage=other.to_model(window, second))


def _add_scaled_image(graph: Graph, channels: int, scale: float) -> str:
    image = add_image(graph, channels)
    if scale > 1:
        return graph.op("Resize", image, "", [1.0, 1.0, scale, scale], mode="linear")
    return average(graph, image, round(1 / scale))


def add_image(graph: Graph, channels: int) -> str:
    """The input `window` as floats (1, channels, height, width)."""
    if channels == 1:
        return graph.cast(graph.op("Squeeze", graph.op("Unsqueeze", "window", [0, 1]), [4]), "f")
    return graph.cast(graph.op("Transpose", graph.op("Unsqueeze", "window", [0]), perm=[0, 3, 1, 2]), "f")


def add_grids(
    graph: Graph, image: str, name: str, channels: int, weight_files: Sequence[Path], plain: bool = False
) -> Grids:
    """The feature maps of the descriptor `name`, where it is no cascade. The first has one place for each cell."""
    if name not in NAMES:
        if not name.lower().endswith(".onnx"):
            raise BeltsightError(f"There is no descriptor {name!r}. Choose {', '.join(NAMES)}, or give an .onnx file.")
        return [(OWN_BACKBONE, add_own_backbone(graph, image, channels, Path(name)))]
    grids = _add_filters(graph, image, channels)
    if name == "fast":
        grids += _add_halved_mobilenet(graph, image, channels, weights.MOBILENET.load(weight_files), deep=False)
    elif name != "texture":
        grids += _add_mobilenet(graph, image, channels, weights.MOBILENET.load(weight_files), plain)
    if name == "accurate":
        grids += _add_dinov2(graph, image, channels, weights.DINOV2_SMALL.load(weight_files), plain)
    return grids


def _add_first_stage(graph: Graph, image: str, name: str, channels: int, learnt: weights.Weights) -> Grids:
    grids = _add_filters(graph, image, channels)
    if name == "accurate":
        return grids + _add_mobilenet(graph, image, channels, learnt, plain=False)
    return grids + _add_halved_mobilenet(graph, image, channels, learnt, deep=True)


def _add_second_stage(graph: Graph, image: str, name: str, channels: int, learnt: weights.Weights) -> dict[str, Tensor]:
    network = ExactDinoV2(graph, learnt, channels)
    halved = network.block_outputs(_add_halved(graph, image), tuple(DINOV2_HALVED), WINDOW_CELLS // 2)
    grids = list(zip(DINOV2_HALVED.values(), halved, strict=True))
    if name == "accurate":
        grids.append((DINOV2_FINE, next(network.block_outputs(image, (DINOV2_BLOCK,)))))
    outputs: dict[str, Tensor] = {}
    for source, grid in grids:
        rows = graph.op("Flatten", grid, axis=2)
        if source.centred:
            rows = graph.op("Sub", rows, graph.op("ReduceMean", rows, [1]))
        outputs |= _add_source(graph, source, rows, grid, graph.op("Div", graph.op("Shape", image), CELL))
    return outputs


def _add_filters(graph: Graph, image: str, channels: int) -> Grids:
    filters, tone = add_filter_bank(graph, image, channels)
    return [(FILTERS, filters), *([(HUE, graph.cut(tone, 1, 3, axis=1))] if channels == 3 else [])]


def _add_halved(graph: Graph, image: str) -> str:
    """The padding completes DINOv2's last patch where the cells are odd in number, and is otherwise unused."""
    return average(graph, mirror(graph, image, 0, CELL), 2)


def _add_mobilenet(graph: Graph, image: str, channels: int, learnt: weights.Weights, plain: bool) -> Grids:
    stages = MobileNet(graph, learnt, STAGES).stage_outputs(image, channels)
    maps = [average(graph, x, CELL // stride) for x, stride in stages]
    return [
        (MOBILENET, graph.op("Concat", maps[1], maps[2], maps[4], axis=1)),
        (None, maps[0]),
        (None, maps[3]),
        (None, maps[5]),
        *([] if plain else [(MOBILENET_DEEP, maps[5])]),
    ]


def _add_dinov2(graph: Graph, image: str, channels: int, learnt: weights.Weights, plain: bool) -> Grids:
    """The deep block sees the halved image, where it finds more defects at a quarter of the cost."""
    network, blocks = DinoV2(graph, learnt, channels), DINOV2_CLASSIFIER_BLOCKS if plain else (DINOV2_BLOCK,)
    grids: Grids = list(
        zip((DINOV2_BLOCKS[block] for block in blocks), network.block_outputs(image, blocks), strict=True)
    )
    if not plain:
        (deep,) = network.block_outputs(_add_halved(graph, image), (DINOV2_DEEP_BLOCK,))
        grids.append((DINOV2_DEEP, graph.op("Div", deep, graph.op("ReduceL2", deep, [1]))))
    return grids


def _add_halved_mobilenet(graph: Graph, image: str, channels: int, learnt: weights.Weights, deep: bool) -> Grids:
    """The filter bank sees the fine detail, so the network can work on the halved image at a quarter of the cost."""
    stages = MobileNet(graph, learnt, STAGES[: 5 if deep else 3]).stage_outputs(average(graph, image, 2), channels)
    maps = [average(graph, x, CELL // 2 // stride) for x, stride in stages]
    deeper: Grids = [(None, maps[3]), (None, maps[4]), (MOBILENET_DEEP, maps[4])] if deep else []
    return [(MOBILENET, graph.op("Concat", *maps[1:3], axis=1)), *deeper]


def add_rows(graph: Graph, grids: Grids, pooled: FeatureSource = POOLED) -> dict[str, Tensor]:
    """The rows of each source as it is declared, and then LEVEL and `pooled`."""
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
            outputs |= _add_source(graph, source, rows, grid, graph.op("Shape", grids[0][1]))
    for summary, parts in ((LEVEL, means), (pooled, means + statistics)):
        outputs[graph.op("Reshape", graph.op("Concat", *parts, axis=0), [1, -1], name=summary.name)] = _MATRIX
    return outputs


def _add_source(graph: Graph, source: FeatureSource, rows: str, grid: str, cells: str) -> dict[str, Tensor]:
    """A source's outputs, from its `rows` (features, places) on `grid`. `cells` is the shape of a map of cells."""
    outputs = {graph.op("Transpose", rows, name=source.name): _MATRIX}
    if source.rows == "block":
        outputs[_add_row_of_cell(graph, graph.op("Shape", grid), cells, source.name + _ROW_OF_CELL)] = np.int64, [None]
    return outputs


def _add_row_of_cell(graph: Graph, deep: str, cells: str, name: str) -> str:
    """For each place in a map of the shape `cells`, the place in one of the shape `deep` that covers it."""
    places = []
    for axis in (2, 3):
        count, deep_count = (graph.op("Gather", shape, axis) for shape in (cells, deep))
        places.append(
            graph.op("Min", graph.op("Div", graph.op("Range", 0, count, 1), 2), graph.op("Sub", deep_count, 1))
        )
    starts = graph.op("Unsqueeze", graph.op("Mul", places[0], deep_count), [1])
    return graph.op("Reshape", graph.op("Add", starts, places[1]), [-1], name=name)
