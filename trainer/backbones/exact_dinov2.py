"""DINOv2 with one 8-bit product a layer, in steps that give the same bits on every processor.

Processors differ in the last digit of a float sum, or of an exponential. That would tip some of the roundings to 8 bits
the other way, and the blocks would build the difference up to a tenth of the features' size. So every step here is
either one IEEE operation, a sum of numbers on so coarse a grid that it is exact in any order, or done in float64 and
then rounded to float32. The image must be exact too, as whole grey levels and their means are.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from trainer.backbones.dinov2 import WIDTH, DinoV2, position_grid
from trainer.backbones.grid import CELL
from trainer.backbones.weights import Weights
from trainer.graph import Graph

_BASIS = dct(np.eye(WIDTH), norm="ortho") * (np.arange(WIDTH) > 0)
"""Cosines without the constant one. They centre a token, and spread its few large channels before it is rounded."""
_QUERY_GAIN = 8.0
"""Queries are this much smaller than keys, so they are enlarged to suit the same grid."""
_HEAD_GRID, _SHARE_GRID = 2.0**-6, 2.0**-10
_SQUARINGS = 8
"""exp(x) is taken as (1 + x / 2^n)^(2^n)."""
_LEAST_EXPONENT = -12.0
_GELU_REACH, _GELU_CURVE = 3.05, (-0.0001682805, 0.004735894, -0.05360479, 0.3882321)
"""The normal distribution function is taken as 1/2 plus this odd polynomial, highest power first, up to that reach."""


class ExactDinoV2(DinoV2):
    """Quicker than `DinoV2`, most of all on processors without instructions for 8-bit dot products."""

    def __init__(self, graph: Graph, weights: Weights, channels: int) -> None:
        super().__init__(graph, _turned(weights), channels)
        self._last_norm = graph.constant((_BASIS.T * weights["norm.weight"] * WIDTH**0.5).astype(np.float32))

    def _embedded(self, image: str, usual_side: int) -> tuple[str, str]:
        graph, (kernel, bias) = self._graph, self._embedding
        rows, columns = graph.ops("Split", 2, graph.op("Div", graph.op("Shape", image, start=2), CELL), num_outputs=2)
        sides = graph.op("Concat", rows, columns, axis=0)
        image = graph.op("Slice", image, [0, 0], graph.op("Mul", sides, CELL), [2, 3])
        blocks = graph.op("Reshape", image, graph.op("Concat", [-1], rows, [CELL], columns, [CELL], axis=0))
        pixels = graph.op("Reshape", graph.op("Transpose", blocks, perm=[1, 3, 0, 2, 4]), [-1, kernel[0].size])
        matrix = graph.cast(graph.constant(kernel.reshape(WIDTH, -1).T), np.float64)
        patches = graph.cast(graph.op("MatMul", graph.cast(pixels, np.float64), matrix), "f")
        grid = position_grid(self._weights, usual_side).transpose(1, 2, 0) + bias
        positions = graph.op("Resize", grid, "", "", graph.op("Concat", sides, [WIDTH], axis=0), mode="nearest")
        tokens = graph.op("Add", patches, graph.op("Reshape", positions, [-1, WIDTH]))
        return tokens, graph.op("Concat", [1, WIDTH], sides, axis=0)

    def _norm(self, x: str, name: str) -> str:
        """Only a division is left of it. What follows the last norm is never rounded, so it need not be exact."""
        graph = self._graph
        squares = graph.op(
            "Add",
            graph.op("ReduceSumSquare", graph.cast(x, np.float64), [1]),
            graph.cast(graph.constant(WIDTH * 1e-6), np.float64),
        )
        x = graph.op("Div", x, graph.cast(graph.op("Sqrt", squares), "f"))
        return graph.op("Gemm", x, self._last_norm, self._weights["norm.bias"]) if name == "norm" else x

    def _mixed(self, projected: str) -> str:
        graph, steps = self._graph, 2**_SQUARINGS
        query, key, value = self._heads(self._on_grid(projected, _HEAD_GRID))
        scores = graph.op("MatMul", query, graph.op("Transpose", key, perm=[0, 2, 1]))
        lowered = graph.op("Sub", scores, graph.op("Sub", graph.op("ReduceMax", scores, [2]), _QUERY_GAIN * steps))
        shares = graph.op(
            "Mul", graph.op("Clip", lowered, _QUERY_GAIN * (steps + _LEAST_EXPONENT)), 1 / (_QUERY_GAIN * steps)
        )
        for _ in range(_SQUARINGS):
            shares = graph.op("Mul", shares, shares)
        shares = self._on_grid(shares, _SHARE_GRID)
        return graph.op("Div", graph.op("MatMul", shares, value), graph.op("ReduceSum", shares, [2]))

    def _gelu(self, x: str) -> str:
        graph = self._graph
        near = graph.op("Clip", x, -_GELU_REACH, _GELU_REACH)
        square = graph.op("Mul", near, near)
        curve = graph.constant(_GELU_CURVE[0])
        for coefficient in _GELU_CURVE[1:]:
            curve = graph.op("Add", graph.op("Mul", square, curve), coefficient)
        return graph.op("Mul", graph.op("Add", graph.op("Mul", curve, near), 0.5), x)

    def _linear(self, x: str, name: str, gain: float | NDArray) -> str:
        """The bias is subtracted, since onnxruntime would fuse an Add with the product, into one rounding or two."""
        graph, (matrix, step, bias) = self._graph, self._stored_layer(name, gain)
        levels, scale, zero = graph.ops("DynamicQuantizeLinear", 3, x)
        product = graph.cast(graph.op("MatMulInteger", levels, matrix, zero), "f")
        return graph.op("Sub", graph.op("Mul", product, graph.op("Mul", scale, step)), graph.op("Neg", bias))

    def _on_grid(self, x: str, step: float) -> str:
        """`x` in whole multiples of `step`: a float32 has no finer digits beside so large a number."""
        large = 1.5 * 2**23 * step
        return self._graph.op("Sub", self._graph.op("Add", x, large), large)


def _turned(weights: Weights) -> Weights:
    """The same network with its tokens in _BASIS, and with the blocks' norms and scales in their matrices.

    The products are in float64, so that the weights do not depend on the processor or on its number of threads.
    """
    turned = dict(weights)
    for name in ("cls_token", "pos_embed", "patch_embed.proj.bias"):
        turned[name] = weights[name] @ _BASIS
    turned["patch_embed.proj.weight"] = np.tensordot(_BASIS.T, weights["patch_embed.proj.weight"], 1)
    for block in (name.removesuffix(".ls1.gamma") for name in weights if name.endswith(".ls1.gamma")):
        for half, first, last in ((1, "attn.qkv", "attn.proj"), (2, "mlp.fc1", "mlp.fc2")):
            scale, shift = (weights[f"{block}.norm{half}.{part}"] for part in ("weight", "bias"))
            gain = np.repeat(np.array([_QUERY_GAIN, 1, 1], "f"), WIDTH) if half == 1 else np.ones(1, "f")
            matrix, bias = (weights[f"{block}.{first}.{part}"] for part in ("weight", "bias"))
            turned[f"{block}.{first}.weight"] = gain[:, None] * matrix @ (scale[:, None] * _BASIS * WIDTH**0.5)
            turned[f"{block}.{first}.bias"] = gain * (bias + matrix @ shift.astype(np.float64))
            back = _BASIS.T * weights[f"{block}.ls{half}.gamma"]
            turned |= {name: back @ weights[name] for name in (f"{block}.{last}.weight", f"{block}.{last}.bias")}
            turned[f"{block}.ls{half}.gamma"] = np.ones(1, "f")
    return {name: values.astype(np.float32, copy=False) for name, values in turned.items()}
