"""A filter bank of our own, which needs no weights: spots and lines at four scales, the weave's energy, and its tone.

Peaks are divided by the window's own mean response, and energies are logarithms. So neither the exposure nor the
contrast of a cloth changes what a defect looks like. It finds small spots on a busy weave that the networks miss.

Each PHASES rows lie side by side as channels. With the four scales that makes sixteen, which fill onnxruntime's vectors
on every processor, so that it never changes their layout.
"""

import numpy as np

from trainer.backbones.grid import CELL, mirror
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
PHASES = 4
_BLOCK = [CELL // 2 // PHASES, CELL // 2]
"""A cell's rows and columns in a response."""
_CHANNELS = len(SPOT_SIGMAS) * PHASES


def add_filter_bank(graph: Graph, image: str, channels: int) -> tuple[str, str]:
    """Cell features (1, n, rows, columns) of `image` (1, channels, height, width), grey or BGR from 0 to 255.

    Their last `channels` are given apart too: the logarithm of the brightness and, in colour, two hues.
    """
    grey = image if channels == 1 else _grey(graph, image)
    half = graph.op("AveragePool", grey, kernel_shape=[3, 3], strides=[2, 2], pads=[0, 0, 1, 1])
    padded = mirror(graph, half, REACH, REACH)
    response = graph.op("Add", _blurred(graph, padded, 1, 1), _blurred(graph, padded, SURROUND, -1))
    spots = [graph.op("Relu", signed) for signed in (response, _negated(graph, response))]
    means = _over_phases(graph, "ReduceMean", [_pool(graph, "AveragePool", x, _BLOCK) for x in spots])
    energy = graph.op("Add", means, NOISE_FLOOR)
    peaks = [
        *(_pool(graph, "MaxPool", x, _BLOCK) for x in spots),
        *_lines(graph, response, 1),
        *_lines(graph, response, -1),
    ]
    usual = graph.op("Tile", graph.op("GlobalAveragePool", energy), [1, len(peaks) // len(spots), 1, 1])
    relative = graph.op("Div", _over_phases(graph, "ReduceMax", peaks), usual)
    tone = graph.op("Log", graph.op("Add", _cell_means(graph, image), TONE_FLOOR))
    if channels == 3:
        tone = graph.op("Conv", tone, _OPPONENTS[:, :, None, None])
    return graph.op("Concat", relative, graph.op("Log", energy), tone, axis=1), tone


def _blurred(graph: Graph, padded: str, widening: float, gain: float) -> str:
    """By a Gaussian for each of SPOT_SIGMAS, one axis at a time. The channels are by scale, and then by phase."""
    kernels = np.exp(-0.5 * (np.arange(-REACH, REACH + 1) / (widening * np.array(SPOT_SIGMAS)[:, None])) ** 2)
    kernels /= kernels.sum(axis=1, keepdims=True)
    down = np.array([np.pad(kernel, (phase, PHASES - 1 - phase)) for kernel in kernels for phase in range(PHASES)])
    x = graph.op("Conv", padded, down[:, None, :, None], strides=[PHASES, 1])
    return graph.op("Conv", x, gain * kernels.repeat(PHASES, axis=0)[:, None, None, :], group=_CHANNELS)


def _negated(graph: Graph, x: str) -> str:
    """As a convolution, since Neg would change the layout."""
    return graph.op("Conv", x, np.full((_CHANNELS, 1, 1, 1), -1.0), group=_CHANNELS)


def _lines(graph: Graph, response: str, order: int) -> list[str]:
    """Each cell's strongest bright and dark line: vertical for an `order` of 1, horizontal for -1."""
    along, across = ([_BLOCK[0], 1], [1, _BLOCK[1]])[::order]
    strips = _pool(graph, "AveragePool", response, along)
    if order == 1:
        of_phases = np.kron(np.eye(len(SPOT_SIGMAS)), np.full((PHASES, PHASES), 1 / PHASES))
        strips = graph.op("Conv", strips, of_phases[:, :, None, None])
    pads = [LINE_CELLS // 2, 0][::order] * 2
    long = graph.op("AveragePool", strips, kernel_shape=[LINE_CELLS, 1][::order], pads=pads)
    return [_pool(graph, "MaxPool", signed, across) for signed in (long, _negated(graph, long))]


def _over_phases(graph: Graph, reduction: str, grids: list[str]) -> str:
    """The `grids` one after the other, with one channel for each scale."""
    apart = graph.op("Reshape", graph.op("Concat", *grids, axis=1), [-1, PHASES, 0, 0])
    return graph.op("Reshape", graph.op(reduction, apart, [1]), [1, -1, 0, 0])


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
