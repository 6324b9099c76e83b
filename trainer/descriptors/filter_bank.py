"""A filter bank of our own, which needs no weights: spots, lines and the energy of the weave at three scales.

Peaks are divided by the window's own mean response, and energies are logarithms. So neither the exposure nor the
contrast of a cloth changes what a defect looks like. It finds small spots on a busy weave that the networks miss.
"""

import numpy as np
from numpy.typing import NDArray

from trainer.descriptors.windows import CELL, mirror
from trainer.graph import Graph

NOISE_FLOOR = 0.1
"""Grey levels added to each mean response, so that a flat surface does not turn rounding into a signal."""


def add_filter_bank(graph: Graph, image: str, channels: int) -> str:
    """Cell features (1, n, rows, columns) of `image` (1, channels, height, width), grey or BGR from 0 to 255."""
    grey = image if channels == 1 else graph.op("Conv", image, np.reshape([0.114, 0.587, 0.299], (1, 3, 1, 1)))
    half = _halve(graph, grey)
    quarter = _halve(graph, half)
    banks = [
        _respond(graph, grey, CELL, 2, [*_stripes(5, 1.7), *_stripes(5, 2.8)[::2], *_spots(5, 0.9)]),
        _respond(graph, half, CELL // 2, 1, [*_stripes(5, 1.7), *_spots(5, 0.6), *_spots(5, 1.0)]),
        _respond(graph, quarter, CELL // 4, 1, [*_stripes(7, 1.7), *_spots(7, 0.55), *_spots(7, 1.0)]),
    ]
    mean, peak = (graph.op("Concat", *parts, axis=1) for parts in zip(*banks, strict=True))
    mean = graph.op("Add", mean, NOISE_FLOOR)
    relative_peak = graph.op("Div", peak, graph.op("GlobalAveragePool", mean))
    tone = graph.op("Add", average(graph, image if channels == 3 else quarter, CELL if channels == 3 else 4), 8.0)
    return graph.op("Concat", relative_peak, graph.op("Log", graph.op("Concat", mean, tone, axis=1)), axis=1)


def average(graph: Graph, x: str, side: int) -> str:
    """The means of `side` x `side` blocks."""
    return graph.op("AveragePool", x, kernel_shape=[side] * 2, strides=[side] * 2) if side > 1 else x


def _halve(graph: Graph, x: str) -> str:
    return graph.op("AveragePool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[0, 0, 1, 1])


def _respond(graph: Graph, x: str, cell: int, step: int, kernels: list[NDArray]) -> tuple[str, str]:
    """The mean and the peak, in each cell, of the kernels' positive responses."""
    reach = len(kernels[0]) // 2
    padded = mirror(graph, x, reach, reach + 1 - step)
    response = graph.op("Relu", graph.op("Conv", padded, np.array(kernels)[:, None], strides=[step] * 2))
    side = [cell // step] * 2
    return average(graph, response, side[0]), graph.op("MaxPool", response, kernel_shape=side, strides=side)


def _gaussian(size: int, sigma: float) -> NDArray:
    line = np.exp(-0.5 * ((np.arange(size) - size // 2) / sigma) ** 2)
    return np.outer(line, line) / line.sum() ** 2


def _spots(size: int, sigma: float) -> list[NDArray]:
    """Centre minus surround, for a bright spot and for a dark one."""
    kernel = _gaussian(size, sigma) - _gaussian(size, 2.5 * sigma)
    return [kernel, -kernel]


def _stripes(size: int, radians_per_pixel: float) -> list[NDArray]:
    """Gabor kernels in four directions, blind to a uniform grey."""
    y, x = np.mgrid[:size, :size] - size // 2
    envelope = _gaussian(size, size / 4)
    waves = [np.cos(radians_per_pixel * (x * np.cos(a) + y * np.sin(a))) for a in np.arange(4) * np.pi / 4]
    return [envelope * ((envelope * wave).sum() - wave) for wave in waves]
