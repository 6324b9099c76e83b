"""Specks: marks of a few pixels, which a network's cells average away. A top-hat filter finds them, and no edges."""

import numpy as np

from trainer.graph import Graph

WIDTH = 5
"""A mark must be narrower than this."""
PATCHES = 4
"""A cell has so many patches a side."""
NOISE_FLOOR = 6.0


def add_top_hats(graph: Graph, image: str, channels: int) -> str:
    """Each pixel's contrast (1, 2, height, width) as a dark and as a bright speck, in `image` (1, channels, ...)."""
    grey = graph.op("MatMul", np.full((1, channels), 1 / channels), graph.op("Flatten", image, axis=2))
    grey = graph.op("Reshape", grey, graph.op("Concat", [1, 1], graph.op("Shape", image, start=2), axis=0))
    signed = graph.op("Concat", grey, graph.op("Neg", grey), axis=1)
    closed = widened(graph, graph.op("Neg", widened(graph, signed, WIDTH)), WIDTH)
    return graph.op("Neg", graph.op("Add", closed, signed))


def add_specks(graph: Graph, peaks: str, weights: str) -> str:
    """Cell features (1, n, rows, columns) from `peaks`, which has the greatest top-hats of each patch.

    The first half are the logarithms of the contrast of each patch's strongest bright and dark speck. The second half
    are the greatest of those in the patch and its neighbours. Each cell's contrasts count by its `weights`.
    """
    halves = (graph.op("SpaceToDepth", x, blocksize=PATCHES) for x in (peaks, widened(graph, peaks, 3)))
    return graph.op("Log", graph.op("Add", graph.op("Mul", graph.op("Concat", *halves, axis=1), weights), NOISE_FLOOR))


def pooled(graph: Graph, x: str, side: int) -> str:
    """The greatest value in each `side` x `side` block."""
    return graph.op("MaxPool", x, kernel_shape=[side] * 2, strides=[side] * 2) if side > 1 else x


def widened(graph: Graph, x: str, width: int) -> str:
    """The greatest value in the `width` x `width` places around each. An even width moves the map by half a place."""
    return graph.op("MaxPool", x, kernel_shape=[width] * 2, pads=[width // 2] * 4)
