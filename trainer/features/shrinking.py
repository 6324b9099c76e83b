"""From a frame's 8-bit pixels to smaller planes of floats, as ONNX nodes.

Casting, transposing and pooling a whole frame would take several times as long as these products of matrices.
"""

import numpy as np

from trainer.graph import Graph


def add_planes(graph: Graph, pixels: str, channels: int) -> str:
    """From uint8 (height, width, channels) to floats (1, channels, height, width)."""
    if channels == 1:
        return graph.cast(graph.op("Squeeze", graph.op("Unsqueeze", pixels, [0, 1]), [4]), "f")
    return graph.cast(graph.op("Transpose", graph.op("Unsqueeze", pixels, [0]), perm=[0, 3, 1, 2]), "f")


def add_shrunk(graph: Graph, pixels: str, channels: int, step: int) -> str:
    """Like `add_planes`, with the means of the blocks of `step` x `step` pixels. What is left over is dropped."""
    size = graph.op("Div", graph.op("Shape", pixels, end=2), step)
    return _add_block_means(graph, graph.op("Slice", pixels, [0, 0], graph.op("Mul", size, step)), size, channels, step)


def add_shrunk_piece(graph: Graph, pixels: str, channels: int, step: int, start: str, stop: str) -> str:
    """The rows and columns from `start` to `stop` of what `add_shrunk` gives. Beyond its edge, the edge is repeated."""
    whole = graph.op("Div", graph.op("Shape", pixels, end=2), step)
    first = graph.op("Max", graph.op("Min", start, graph.op("Sub", whole, 1)), 0)
    last = graph.op("Min", graph.op("Max", stop, graph.op("Add", first, 1)), whole)
    piece = graph.op("Slice", pixels, graph.op("Mul", first, step), graph.op("Mul", last, step))
    planes = _add_block_means(graph, piece, graph.op("Sub", last, first), channels, step)
    pads = graph.op("Concat", [0, 0], graph.op("Sub", first, start), [0, 0], graph.op("Sub", stop, last), axis=0)
    return graph.op("Pad", planes, pads, mode="edge")


def _add_block_means(graph: Graph, pixels: str, size: str, channels: int, step: int) -> str:
    if step == 1:
        return add_planes(graph, pixels, channels)
    bands = graph.op("Reshape", pixels, graph.op("Concat", graph.cut(size, 0, 1, 0), [step, -1], axis=0))
    sums = graph.cast(graph.op("MatMulInteger", np.ones((1, step), np.uint8), bands), "f")
    mixing = np.tile(np.eye(channels), step) / step**2
    means = graph.op("Gemm", mixing, graph.op("Reshape", sums, [-1, step * channels]), transB=1)
    return graph.op("Reshape", means, graph.op("Concat", [1, channels], size, axis=0))
