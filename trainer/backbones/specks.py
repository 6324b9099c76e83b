"""Specks: marks of a few pixels, which a network's cells average away. A top-hat filter finds them, and no edges."""

import numpy as np

from trainer.graph import Graph

WIDTH = 5
"""A mark must be narrower than this."""
PATCHES = 4
"""A cell has so many patches a side."""
NOISE_FLOOR = 6.0


def add_specks(graph: Graph, image: str, channels: int, cell: int, weights: str) -> str:
    """Cell features (1, n, rows, columns) of `image` (1, channels, height, width), whose cells have `cell` pixels.

    The first half are the logarithms of the contrast of each patch's strongest bright and dark speck. The second half
    are the greatest of those in the patch and its neighbours. Each cell's contrasts count by its `weights`.
    """
    pixels = graph.op(
        "MatMul", np.array([[1.0], [-1.0]]).repeat(channels, 1) / channels, graph.op("Flatten", image, axis=2)
    )
    signed = graph.op("Reshape", pixels, graph.op("Concat", [1, 2], graph.op("Shape", image, start=2), axis=0))
    closed = _widened(graph, graph.op("Neg", _widened(graph, signed, WIDTH)), WIDTH)
    patch = [cell // PATCHES] * 2
    peaks = graph.op("MaxPool", graph.op("Neg", graph.op("Add", closed, signed)), kernel_shape=patch, strides=patch)
    halves = (graph.op("SpaceToDepth", x, blocksize=PATCHES) for x in (peaks, _widened(graph, peaks, 3)))
    return graph.op("Log", graph.op("Add", graph.op("Mul", graph.op("Concat", *halves, axis=1), weights), NOISE_FLOOR))


def _widened(graph: Graph, x: str, width: int) -> str:
    return graph.op("MaxPool", x, kernel_shape=[width] * 2, pads=[width // 2] * 4)
