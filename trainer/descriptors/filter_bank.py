"""A filter bank of our own, which needs no weights: spots and lines at four scales, the weave's energy, and its tone.

Peaks are divided by the window's own mean response, and energies are logarithms. So neither the exposure nor the
contrast of a cloth changes what a defect looks like. It finds small spots on a busy weave that the networks miss.
Every step has eight channels, which onnxruntime runs as one vector without changing their layout.
"""

import numpy as np

from trainer.descriptors.windows import CELL, average, mirror
from trainer.graph import Graph

SPOT_SIGMAS = (0.5, 0.8, 1.25, 2.0)
"""In the pixels of the halved image. Each is compared with a surround that is SURROUND times wider."""
SURROUND = 2.5
REACH = 4
LINE_CELLS = 7
"""A line is averaged over this length, which lifts a faint bar or streak out of the weave."""
NOISE_FLOOR = 0.1
"""Grey levels added to each mean response, so that a flat surface does not turn rounding into a signal."""
TONE_FLOOR = 8.0
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0.5, -1, 0.5], [-1, 0, 1]])
"""Brightness, and two hues that do not move with it."""
_SIDE = CELL // 2


def add_filter_bank(graph: Graph, image: str, channels: int) -> tuple[str, str]:
    """Cell features (1, n, rows, columns) of `image` (1, channels, height, width), grey or BGR from 0 to 255.

    Their last `channels` are given apart too: the logarithm of the brightness and, in colour, two hues.
    """
    grey = image if channels == 1 else _grey(graph, image)
    half = graph.op("AveragePool", grey, kernel_shape=[3, 3], strides=[2, 2], pads=[0, 0, 1, 1])
    response = _centre_minus_surround(graph, half)
    energy = graph.op("Add", average(graph, graph.op("Relu", response), _SIDE), NOISE_FLOOR)
    usual = graph.op("GlobalAveragePool", energy)
    peaks = [_pool(graph, "MaxPool", response, [_SIDE] * 2), _lines(graph, response, 1), _lines(graph, response, -1)]
    relative = [graph.op("Div", peak, usual) for peak in peaks]
    tone = graph.op("Log", graph.op("Add", _cell_means(graph, image), TONE_FLOOR))
    if channels == 3:
        tone = graph.op("Conv", tone, _OPPONENTS[:, :, None, None])
    return graph.op("Concat", *relative, graph.op("Log", energy), tone, axis=1), tone


def _centre_minus_surround(graph: Graph, x: str) -> str:
    """A bright and a dark response for each of SPOT_SIGMAS, from Gaussians that are applied one axis at a time."""
    sigmas = np.outer(SPOT_SIGMAS, [1, SURROUND]).reshape(-1, 1)
    kernels = np.exp(-0.5 * (np.arange(-REACH, REACH + 1) / sigmas) ** 2)
    kernels /= kernels.sum(axis=1, keepdims=True)
    x = graph.op("Conv", mirror(graph, x, REACH, REACH), kernels[:, None, :, None])
    x = graph.op("Conv", x, kernels[:, None, None, :], group=len(kernels))
    return graph.op("Conv", x, np.kron(np.eye(len(SPOT_SIGMAS)), [[1, -1], [-1, 1]])[:, :, None, None])


def _lines(graph: Graph, response: str, order: int) -> str:
    """Each cell's strongest line: vertical for an `order` of 1, horizontal for -1."""
    strips = _pool(graph, "AveragePool", response, [_SIDE, 1][::order])
    pads = [LINE_CELLS // 2, 0][::order] * 2
    long = graph.op("AveragePool", strips, kernel_shape=[LINE_CELLS, 1][::order], pads=pads)
    return _pool(graph, "MaxPool", long, [1, _SIDE][::order])


def _cell_means(graph: Graph, image: str) -> str:
    """Adding up rows first is several times quicker than pooling an image of few channels."""
    rows = graph.op("Reshape", image, graph.op("Concat", [1, 0, -1, CELL], graph.op("Shape", image, start=3), axis=0))
    means = graph.op("MatMul", np.full(CELL, 1 / CELL), rows)
    return _pool(graph, "AveragePool", means, [1, CELL])


def _grey(graph: Graph, image: str) -> str:
    """A matrix product again, which beats a convolution or a reduction over three channels."""
    pixels = graph.op("MatMul", np.full((1, 3), 1 / 3), graph.op("Reshape", image, [3, -1]))
    return graph.op("Reshape", pixels, graph.op("Concat", [1, 1], graph.op("Shape", image, start=2), axis=0))


def _pool(graph: Graph, kind: str, x: str, block: list[int]) -> str:
    return graph.op(kind, x, kernel_shape=block, strides=block)
