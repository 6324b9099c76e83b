"""The grid of cells on which every backbone gives its features, and the operations that bring a map onto it."""

from trainer.graph import Graph

CELL = 16
"""The side of a cell, in the pixels that a descriptor sees."""
WINDOW_CELLS = 16
"""The usual side of a window. A side of up to one and a half times this stays in one piece."""


def mirror(graph: Graph, x: str, before: int, after: int) -> str:
    """Pad the rows and columns of (1, channels, height, width) by reflection."""
    return graph.op("Pad", x, [0, 0, before, before, 0, 0, after, after], mode="reflect")


def average(graph: Graph, x: str, side: int) -> str:
    """The means of the `side` x `side` blocks of (1, channels, height, width)."""
    return graph.op("AveragePool", x, kernel_shape=[side] * 2, strides=[side] * 2) if side > 1 else x
