"""The descriptors by name. Each is a graph from one window of a frame to its features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from edge_runtime.errors import BeltsightError
from trainer.descriptors import weights
from trainer.descriptors.dinov2 import DinoV2
from trainer.descriptors.filter_bank import add_filter_bank
from trainer.descriptors.mobilenet import STAGES, MobileNet
from trainer.descriptors.own_backbone import add_own_backbone
from trainer.descriptors.windows import CELL, average, mirror
from trainer.graph import Graph, Tensor

NAMES = ("balanced", "accurate", "fast", "texture", "pixels")
LEVEL = "level"
"""The source with one row a window: its mean features, which the cells have had subtracted."""
POOLED = "pooled"
"""The source with one row a window: each feature's mean, deviation, maximum and minimum."""
FILTERS = "filters"
HUE = "hue"
"""Each cell's own two hues, as logarithms. Among the many other features, a foreign colour would hardly count."""
DEEP = "_deep"
"""Ends the name of a source from a network's deep layers, which has the same features for each 2 x 2 cells."""
DINOV2_BLOCK, DINOV2_DEEP_BLOCK = 6, 10
DINOV2_CLASSIFIER_BLOCKS = (5, 8, 12)
"""The last blocks say what a picture is of, and not where it is flawed. Only a plain classifier pays for them."""
PIXELS_SHAPE = (24, 25)
_ROW_OF_CELL = ".row_of_cell"


@dataclass(frozen=True)
class Source:
    """Names in a graph: the (rows, features), and each cell's row if cells share rows."""

    rows: str
    row_of_cell: str | None = None

    def spread(self, graph: Graph, x: str) -> str:
        """`x`, which was computed row by row, with a row for each cell that shares one."""
        return graph.op("Gather", x, self.row_of_cell) if self.row_of_cell else x


@dataclass(frozen=True)
class Descriptor:
    """`content` is an ONNX file from a uint8 window (height, width, channels) to one (rows, features) per source.

    Its outputs are named after the sources. LEVEL and POOLED have one row. The others have a row for each cell, or a
    further output that says which row each cell has.
    """

    name: str
    cell: int | None
    """A cell's side in the frame's pixels. None if the frame is described as a whole."""
    content: bytes

    def add(self, graph: Graph, window: str) -> dict[str, Source]:
        """Write the descriptor into `graph`."""
        own = onnx.load_from_string(self.content).graph
        outputs = dict(zip((output.name for output in own.output), graph.inline(own, window), strict=True))
        return {
            name: Source(rows, outputs.get(name + _ROW_OF_CELL))
            for name, rows in outputs.items()
            if not name.endswith(_ROW_OF_CELL)
        }


def build_descriptor(
    name: str, channels: int, scale: float = 1, weight_files: Sequence[Path] = (), plain: bool = False
) -> Descriptor:
    """One of NAMES, or the path of a backbone, for frames of 1 or 3 `channels` enlarged by `scale`.

    `plain` says that it is for a plain classifier.
    """
    graph = Graph()
    if channels == 1:
        image = graph.cast(graph.op("Squeeze", graph.op("Unsqueeze", "window", [0, 1]), [4]), "f")
    else:
        image = graph.cast(graph.op("Transpose", graph.op("Unsqueeze", "window", [0]), perm=[0, 3, 1, 2]), "f")
    if name == "pixels":
        small = graph.op("Resize", image, "", "", [1, channels, *PIXELS_SHAPE], mode="linear", antialias=1)
        sources = [graph.op("Flatten", small, name=source) for source in (LEVEL, POOLED)]
    else:
        if scale > 1:
            image = graph.op("Resize", image, "", [1.0, 1.0, scale, scale], mode="linear")
        grids = _add_grids(graph, average(graph, image, round(1 / scale)), name, channels, weight_files, plain)
        sources = _add_sources(graph, grids)
    outputs: dict[str, Tensor] = dict.fromkeys(sources, ("f", [None, None]))
    for source in sources:
        if source.endswith(DEEP):
            outputs[_add_row_of_cell(graph, grids[source], grids[FILTERS], source + _ROW_OF_CELL)] = np.int64, [None]
    content = graph.to_model({"window": (np.uint8, ["height", "width", channels])}, outputs)
    return Descriptor(Path(name).name, None if name == "pixels" else round(CELL / scale), content)


def _add_grids(
    graph: Graph, image: str, name: str, channels: int, weight_files: Sequence[Path], plain: bool
) -> dict[str, str]:
    """Each cell source as (1, features, rows, columns); and under names that start with POOLED, extras for that."""
    if name not in NAMES:
        if not name.lower().endswith(".onnx"):
            raise BeltsightError(f"There is no descriptor {name!r}. Choose {', '.join(NAMES)}, or give an .onnx file.")
        return {"backbone": add_own_backbone(graph, image, channels, Path(name))}
    filters, tone = add_filter_bank(graph, image, channels)
    grids = {FILTERS: filters} | ({HUE: graph.cut(tone, 1, 3, axis=1)} if channels == 3 else {})
    if name == "fast":
        grids |= _add_halved_mobilenet(graph, image, channels, weights.MOBILENET.load(weight_files))
    elif name != "texture":
        grids |= _add_mobilenet(graph, image, channels, weights.MOBILENET.load(weight_files), plain)
    if name == "accurate":
        grids |= _add_dinov2(graph, image, channels, weights.DINOV2_SMALL.load(weight_files), plain)
    return grids


def _add_mobilenet(graph: Graph, image: str, channels: int, learnt: weights.Weights, plain: bool) -> dict[str, str]:
    stages = MobileNet(graph, learnt, STAGES).stage_outputs(image, channels)
    maps = [average(graph, x, CELL // stride) for x, stride in stages]
    return {
        "mobilenet": graph.op("Concat", maps[1], maps[2], maps[4], axis=1),
        f"{POOLED}_0": maps[0],
        f"{POOLED}_3": maps[3],
        f"{POOLED}_5" if plain else f"mobilenet{DEEP}": maps[5],
    }


def _add_dinov2(graph: Graph, image: str, channels: int, learnt: weights.Weights, plain: bool) -> dict[str, str]:
    """The deep block sees the halved image, where it finds more defects at a quarter of the cost."""
    network, blocks = DinoV2(graph, learnt, channels), DINOV2_CLASSIFIER_BLOCKS if plain else (DINOV2_BLOCK,)
    grids = {f"dinov2_{block}": grid for block, grid in zip(blocks, network.block_outputs(image, blocks), strict=True)}
    if not plain:
        # The padding completes the last patch where the cells are odd in number, and is otherwise unused.
        (deep,) = network.block_outputs(average(graph, mirror(graph, image, 0, CELL), 2), (DINOV2_DEEP_BLOCK,))
        grids[f"dinov2{DEEP}"] = graph.op("Div", deep, graph.op("ReduceL2", deep, [1]))
    return grids


def _add_halved_mobilenet(graph: Graph, image: str, channels: int, learnt: weights.Weights) -> dict[str, str]:
    """The filter bank sees the fine detail, so the network can work on the halved image at a quarter of the cost."""
    _, *stages = MobileNet(graph, learnt, STAGES[:3]).stage_outputs(average(graph, image, 2), channels)
    return {"mobilenet": graph.op("Concat", *(average(graph, x, CELL // 2 // stride) for x, stride in stages), axis=1)}


def _add_sources(graph: Graph, grids: dict[str, str]) -> list[str]:
    """Cells are taken relative to their window's mean, so that they show what stands out in this piece of product.

    HUE and the DEEP sources stay as they are, and so also see a defect that fills most of a window.
    """
    means, statistics = [], []
    for source, grid in grids.items():
        features = graph.op("Flatten", grid, axis=2)
        if source == HUE or source.endswith(DEEP):
            graph.op("Transpose", features, name=source)
            continue
        means.append(graph.op("ReduceMean", features, [1]))
        centred = graph.op("Sub", features, means[-1])
        if not source.startswith(POOLED):
            graph.op("Transpose", centred, name=source)
        statistics.append(graph.op("Sqrt", graph.op("ReduceMean", graph.op("Mul", centred, centred), [1])))
        statistics += [graph.op(extreme, features, [1]) for extreme in ("ReduceMax", "ReduceMin")]
    graph.op("Reshape", graph.op("Concat", *means, axis=0), [1, -1], name=LEVEL)
    graph.op("Reshape", graph.op("Concat", *means, *statistics, axis=0), [1, -1], name=POOLED)
    return [*(source for source in grids if not source.startswith(POOLED)), LEVEL, POOLED]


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
