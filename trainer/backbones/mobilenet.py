"""MobileNetV3-Large as ONNX nodes, built from timm's weights. Widths and kernel sizes come from the weights' shapes.

It departs from timm in its padding only. Zero padding makes the border the most unusual thing in a frame, so the
image and the features are mirrored instead. A block mirrors its narrow input, which equals mirroring after the 1 x 1
expansion at a fraction of the cost.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trainer.backbones.grid import mirror
from trainer.backbones.weights import Weights, for_raw_pixels
from trainer.graph import Graph

_BATCH_NORM_EPS = 1e-5
_STEM_MARGINS = 5, 2
"""Mirrored pixels before and after the image. They last until stride 4, so the largest features are never padded."""


@dataclass(frozen=True)
class Stage:
    """The first `blocks` of a stage, whose output has one value for each `stride` x `stride` pixels."""

    blocks: int
    stride: int
    activation: str = "HardSwish"


# The fifth stage's second block is left out: it takes a sixth of the time, and finds no more defects.
STAGES = (Stage(1, 2, "Relu"), Stage(2, 4, "Relu"), Stage(3, 8, "Relu"), Stage(4, 16), Stage(1, 16), Stage(1, 32))


class MobileNet:
    """Writes the network into `graph`, with batch normalisation folded into the convolutions."""

    def __init__(self, graph: Graph, weights: Weights, stages: tuple[Stage, ...]) -> None:
        self._graph, self._weights, self._stages = graph, weights, stages

    def stage_outputs(self, image: str, channels: int) -> Iterator[tuple[str, int]]:
        """Each stage's output and stride, for `image` (1, channels, height, width), grey or BGR from 0 to 255.

        The first output starts with one row and one column of margin.
        """
        graph, stride = self._graph, 2
        stem = for_raw_pixels(*self._folded("conv_stem", "bn1"), channels)
        x = graph.op("HardSwish", graph.op("Conv", mirror(graph, image, *_STEM_MARGINS), *stem, strides=[stride] * 2))
        for number, stage in enumerate(self._stages):
            for block in range(stage.blocks):
                x = self._block(x, f"blocks.{number}.{block}", stage, stage.stride // stride, has_margin=stride == 2)
                stride = stage.stride
            yield x, stride

    def _block(self, x: str, name: str, stage: Stage, step: int, has_margin: bool) -> str:
        graph, weights = self._graph, self._weights
        expands = f"{name}.conv_pwl.weight" in weights
        depthwise = self._folded(f"{name}.conv_dw", f"{name}.bn{1 + expands}")
        size = depthwise[0].shape[-1]
        y = x if has_margin else mirror(graph, x, size // 2, size // 2 + 1 - step)
        width_in = len(depthwise[0])
        if expands:
            expansion = self._folded(f"{name}.conv_pw", f"{name}.bn1")
            y, width_in = graph.op(stage.activation, graph.op("Conv", y, *expansion)), expansion[0].shape[1]
        y = graph.op(stage.activation, graph.op("Conv", y, *depthwise, strides=[step] * 2, group=len(depthwise[0])))
        kernel, bias = self._folded(f"{name}.conv_pwl" if expands else f"{name}.conv_pw", f"{name}.bn{2 + expands}")
        gated = f"{name}.se.conv_reduce.weight" in weights
        y = graph.op("Conv", y, graph.op("Mul", kernel, self._gate(y, f"{name}.se")) if gated else kernel, bias)
        if step > 1 or width_in != len(kernel):
            return y
        if has_margin:  # cropped by a convolution, since Slice would change the layout
            x = graph.op("Conv", x, np.pad(np.ones((width_in, 1, 1, 1)), [(0, 0)] * 2 + [(1, 1)] * 2), group=width_in)
        return graph.op("Add", y, x)

    def _gate(self, x: str, name: str) -> str:
        """Squeeze and excitation: a gain for each channel. It scales the next kernel, which is cheaper than `x`."""
        graph = self._graph
        reduce, expand = (
            [self._weights[f"{name}.conv_{layer}.{part}"] for part in ("weight", "bias")]
            for layer in ("reduce", "expand")
        )
        gate = graph.op("Relu", graph.op("Conv", graph.op("GlobalAveragePool", x), *reduce))
        return graph.op("HardSigmoid", graph.op("Conv", gate, *expand), alpha=1 / 6, beta=0.5)

    def _folded(self, conv: str, norm: str) -> tuple[NDArray, NDArray]:
        """Kernel and bias of a convolution and the batch normalisation after it."""
        scale, shift, mean, variance = (
            self._weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = scale / np.sqrt(variance + _BATCH_NORM_EPS)
        return self._weights[f"{conv}.weight"] * gain[:, None, None, None], shift - mean * gain
