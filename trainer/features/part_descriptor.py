"""The descriptors of a part. Each is a graph from a whole frame to the features of the part, aligned."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from trainer.backbones import weights
from trainer.backbones.dinov2 import DinoV2
from trainer.backbones.filter_bank import TONE_FLOOR, add_filter_bank
from trainer.backbones.grid import CELL, WINDOW_CELLS, average
from trainer.backbones.mobilenet import STAGES, MobileNet
from trainer.backbones.specks import PATCHES, add_specks, add_top_hats, pooled, widened
from trainer.features.alignment import ALIGNED_CELL, AlignedNodes, Alignment, add_aligned, add_sampled
from trainer.features.descriptor import MATCH, NAMES, POSE, Descriptor, Grids, add_grids, add_rows
from trainer.features.part import Part
from trainer.features.sources import (
    PART,
    PART_COLOUR,
    PART_DINOV2,
    PART_FINE,
    PLACE,
    SHAPELESS,
    SHAPELESS_FINE,
    SPECKS,
    FeatureSource,
)
from trainer.graph import Graph

FAST_CELLS = 12
"""The cells a side of a part of fixed shape under `fast`."""
SMOOTHING = 0.6
"""The blur of PART, in cells. It forgives a component that sits a little differently."""
DINOV2_BLOCKS = (6, 10)
_WITHOUT_SHAPE: dict[FeatureSource | None, FeatureSource] = {PART: SHAPELESS, PART_FINE: SHAPELESS_FINE}


def build_part_descriptor(
    name: str, part: Part, channels: int, max_scale: float | None = None, weight_files: Sequence[Path] = ()
) -> Descriptor:
    """One of NAMES but `pixels`, or the path of a backbone, for frames of 1 or 3 `channels` that show `part`."""
    two_looks = name in ("balanced", "accurate", "texture")
    side = FAST_CELLS if name == "fast" and part.fixed_shape else WINDOW_CELLS
    graph, alignment = Graph(), Alignment.of(part, side, two_looks, max_scale)
    aligned = add_aligned(graph, "window", part, alignment, max_scale)
    fine, halved = aligned.picture, average(graph, aligned.picture, alignment.cell // CELL)
    # Where no place is like itself on the next piece, a part is also judged as a surface is.
    grids = [] if part.fixed_shape else add_grids(graph, halved, name, channels, weight_files)
    if name == "texture":
        grids += _add_filters(graph, halved, fine, channels)
    elif name in NAMES:
        grids += _add_networks(graph, halved, fine, name, channels, weight_files, alignment)
    else:
        ((_, own),) = grids or add_grids(graph, halved, name, channels, weight_files)
        grids += [(PART, own), (None, own)]
    if not part.fixed_shape:
        grids = [(_WITHOUT_SHAPE.get(source, source), grid) for source, grid in grids]
    tones = graph.op("Log", graph.op("Add", average(graph, halved, CELL // 2), TONE_FLOOR))
    grids.append((PART_COLOUR, graph.op("SpaceToDepth", tones, blocksize=2)))
    grids = [
        (source, graph.op("Concat", grid, aligned.seen, axis=1) if source and PLACE in source.scorers else grid)
        for source, grid in grids
    ]
    grids.append((SPECKS, _add_specks(graph, aligned, channels, alignment)))

    outputs = add_rows(graph, grids)
    outputs[graph.op("Identity", aligned.pose, name=POSE)] = "f", [2, 3]
    outputs[graph.op("Identity", aligned.match, name=MATCH)] = "f", []
    content = graph.to_model({"window": (np.uint8, ["height", "width", channels])}, outputs)
    return Descriptor(Path(name).name, None, content, alignment)


def _add_specks(graph: Graph, aligned: AlignedNodes, channels: int, alignment: Alignment) -> str:
    """They are sought in the upright crop, and only their map is aligned. It is widened so that no speck is skipped."""
    patch = aligned.crop.cell / PATCHES
    step, turn = max(1, round(patch / 2)), math.radians(min(alignment.turn_degrees, 45))
    width = math.ceil(patch / step * (math.cos(turn) + math.sin(turn)))
    peaks = widened(graph, pooled(graph, add_top_hats(graph, aligned.crop.planes, channels), step), width)
    matrix = graph.op("Div", aligned.crop.matrix, float(step))
    matrix = graph.op("Add", matrix, np.array([[0], [0], [0.5 * (1 - width % 2)]]))
    return add_specks(graph, add_sampled(graph, peaks, matrix, alignment.grid, PATCHES, "nearest"), aligned.seen)


def _add_filters(graph: Graph, halved: str, fine: str, channels: int) -> Grids:
    whole, close = (add_filter_bank(graph, picture, channels)[0] for picture in (halved, fine))
    return [(PART, whole), (PART_FINE, average(graph, close, ALIGNED_CELL // CELL)), (None, whole)]


def _add_networks(
    graph: Graph, halved: str, fine: str, name: str, channels: int, files: Sequence[Path], alignment: Alignment
) -> Grids:
    """PART shows what is missing or out of place, and PART_FINE shows small damage."""
    learnt = weights.MOBILENET.load(files)
    maps = [
        average(graph, x, CELL // s) for x, s in MobileNet(graph, learnt, STAGES[:5]).stage_outputs(halved, channels)
    ]
    width = sum(len(learnt[f"blocks.{stage}.0.bn3.bias"]) for stage in range(1, 5))
    grids: Grids = [(PART, _add_smoothed(graph, graph.op("Concat", *maps[1:], axis=1), width))]
    grids += [(None, each) for each in maps]
    if alignment.fine:
        stages = list(MobileNet(graph, learnt, STAGES).stage_outputs(fine, channels))
        maps = [average(graph, x, ALIGNED_CELL // stride) for x, stride in (stages[2], stages[4], stages[5])]
        grids.append((PART_FINE, graph.op("Concat", *maps, axis=1)))
    if name == "accurate" and alignment.fixed_shape:
        blocks = DinoV2(graph, weights.DINOV2_SMALL.load(files), channels).block_outputs(halved, DINOV2_BLOCKS)
        units = (graph.op("Div", block, graph.op("ReduceL2", block, [1])) for block in blocks)
        grids.append((PART_DINOV2, graph.op("Concat", *units, axis=1)))
    return grids


def _add_smoothed(graph: Graph, grid: str, width: int) -> str:
    line = cv2.getGaussianKernel(3, SMOOTHING)
    padded = graph.op("Pad", grid, [0, 0, 1, 1] * 2, mode="edge")
    return graph.op("Conv", padded, np.tile(line @ line.T, (width, 1, 1, 1)), group=width)
