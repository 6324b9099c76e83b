"""From a frame's 8-bit pixels to smaller planes of floats, as ONNX nodes.

Casting, transposing and pooling a whole frame would take several times as long as these products of matrices.
"""

import numpy as np

from trainer.graph import Graph

RUN = 8
"""Up to so many blocks of a row are summed by one row of a product. Fewer would leave the processor's lanes empty."""


def add_shrunk(graph: Graph, pixels: str, channels: int, step: int) -> str:
    """From uint8 (height, width, channels) to (1, channels, rows, columns): the means of `step` x `step` blocks."""
    size = graph.op("Div", graph.op("Shape", pixels, end=2), step)
    blocks = graph.op("Slice", pixels, [0, 0], graph.op("Mul", size, step))
    return _add_block_means(graph, blocks, size, channels, step, max(n for n in range(1, RUN + 1) if step % n == 0))


def add_shrunk_piece(graph: Graph, pixels: str, channels: int, step: int, start: str, stop: str) -> str:
    """What `add_shrunk` gives from the row and column `start` to `stop`, and a few rows more.

    The piece must overlap the frame. Beyond it, the frame's edge is repeated.
    """
    (top, left), (bottom, right), (height, width) = (
        graph.ops("Split", 2, pair, [1, 1]) for pair in (start, stop, graph.op("Shape", pixels, end=2))
    )
    first, last = graph.op("Max", left, 0), graph.op("Min", right, graph.op("Div", width, step))
    piece = graph.op("Slice", pixels, graph.op("Mul", first, step), graph.op("Mul", last, step), [1])
    rows = graph.op("Mul", graph.op("Div", graph.op("Add", graph.op("Sub", bottom, top), RUN - 1), RUN), RUN)
    lines = graph.op("Range", 0, graph.op("Squeeze", graph.op("Mul", rows, step)), 1)
    lines = graph.op("Add", lines, graph.op("Mul", top, step))
    piece = graph.op("Gather", piece, graph.op("Min", graph.op("Max", lines, 0), graph.op("Sub", height, 1)))
    size = graph.op("Concat", rows, graph.op("Sub", last, first), axis=0)
    pads = graph.op("Concat", graph.op("Sub", first, left), graph.op("Sub", right, last), axis=0)
    return graph.op("Pad", _add_block_means(graph, piece, size, channels, step, RUN), pads, "", [3], mode="edge")


def _add_block_means(graph: Graph, pixels: str, size: str, channels: int, step: int, run: int) -> str:
    """`pixels` has just `size` (rows, columns) of blocks, and its height is a multiple of `run`."""
    if step > 1:
        summing = np.kron(np.eye(run), np.tile(np.eye(channels), (step, 1))).astype(np.int8)
        sums = graph.op("MatMulInteger", graph.op("Reshape", pixels, [-1, len(summing)]), summing)
        bands = graph.op("Concat", graph.cut(size, 0, 1, axis=0), [step, -1], axis=0)
        pixels = graph.op("MatMul", np.full((1, step), step**-2), graph.op("Reshape", graph.cast(sums, "f"), bands))
    planes = graph.cast(graph.op("Transpose", graph.op("Reshape", pixels, [-1, channels])), "f")
    return graph.op("Reshape", planes, graph.op("Concat", [1, channels], size, axis=0))
