"""The first blocks of DINOv2-small as ONNX nodes, built from timm's weights."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from trainer.backbones.grid import CELL, WINDOW_CELLS
from trainer.backbones.weights import Weights, for_raw_pixels
from trainer.graph import END, Graph

WIDTH = 384
_HEADS = 6
_HEAD_WIDTH = WIDTH // _HEADS


def position_grid(weights: Weights, side: int) -> NDArray[np.float32]:
    """The position embeddings (WIDTH, side, side), resampled here so that the graph need not, for a usual window."""
    stored_side = round((weights["pos_embed"].shape[1] - 1) ** 0.5)
    stored = weights["pos_embed"][0, 1:].reshape(stored_side, stored_side, WIDTH).transpose(2, 0, 1)
    return np.array([cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA) for plane in stored])


class DinoV2:
    """Writes the network into `graph`, for images of 1 or 3 `channels`. Several passes share its weights.

    Its large matrix products run on 8-bit integers, in two passes that keep 16 bits of the activations.
    """

    def __init__(self, graph: Graph, weights: Weights, channels: int) -> None:
        self._graph, self._weights = graph, weights
        self._layers: dict[str, list[str]] = {}
        # One token a cell. Resampling each cell to the network's 14-pixel patch is folded into the kernel.
        kernel, bias = weights["patch_embed.proj.weight"], weights["patch_embed.proj.bias"]
        resample = cv2.resize(np.eye(CELL), (CELL, kernel.shape[-1]), interpolation=cv2.INTER_CUBIC)
        self._embedding = for_raw_pixels(resample.T @ kernel @ resample, bias, channels)

    def block_outputs(self, image: str, blocks: tuple[int, ...], usual_side: int = WINDOW_CELLS) -> Iterator[str]:
        """The features (1, WIDTH, rows, columns) after each of `blocks`, counted from 1.

        `image` is (1, channels, height, width), grey or BGR from 0 to 255, and usually `usual_side` patches a side.
        """
        graph, weights = self._graph, self._weights
        x, shape = self._embedded(image, usual_side)
        x = graph.op("Concat", weights["cls_token"][0] + weights["pos_embed"][0, :1], x, axis=0)
        for block in range(max(blocks)):
            x = graph.op("Add", x, self._attention(self._norm(x, f"blocks.{block}.norm1"), f"blocks.{block}"))
            x = graph.op("Add", x, self._mlp(self._norm(x, f"blocks.{block}.norm2"), f"blocks.{block}"))
            if block + 1 in blocks:
                tokens = graph.cut(self._norm(x, "norm"), 1, END, axis=0)
                yield graph.op("Reshape", graph.op("Transpose", tokens), shape)

    def _embedded(self, image: str, usual_side: int) -> tuple[str, str]:
        """The tokens (patches, WIDTH) with their positions, and the shape of their map."""
        graph = self._graph
        patches = graph.op("Conv", image, *self._embedding, strides=[CELL] * 2)
        shape = graph.op("Shape", patches)
        positions = graph.op("Resize", [position_grid(self._weights, usual_side)], "", "", shape, mode="linear")
        return graph.op("Transpose", graph.op("Reshape", graph.op("Add", patches, positions), [WIDTH, -1])), shape

    def _attention(self, x: str, block: str) -> str:
        graph = self._graph
        projected = self._linear(x, f"{block}.attn.qkv", np.repeat([_HEAD_WIDTH**-0.5, 1, 1], WIDTH))
        mixed = graph.op("Reshape", graph.op("Transpose", self._mixed(projected), perm=[1, 0, 2]), [-1, WIDTH])
        return self._linear(mixed, f"{block}.attn.proj", self._weights[f"{block}.ls1.gamma"])

    def _heads(self, projected: str) -> list[str]:
        """Query, key and value, each (heads, tokens, width)."""
        graph = self._graph
        heads = graph.op("Transpose", graph.op("Reshape", projected, [-1, 3 * _HEADS, _HEAD_WIDTH]), perm=[1, 0, 2])
        return graph.ops("Split", 3, heads, num_outputs=3)

    def _mixed(self, projected: str) -> str:
        graph, (query, key, value) = self._graph, self._heads(projected)
        shares = graph.op("Softmax", graph.op("MatMul", query, graph.op("Transpose", key, perm=[0, 2, 1])), axis=-1)
        return graph.op("MatMul", shares, value)

    def _mlp(self, x: str, block: str) -> str:
        hidden = self._gelu(self._linear(x, f"{block}.mlp.fc1", 1.0))
        return self._linear(hidden, f"{block}.mlp.fc2", self._weights[f"{block}.ls2.gamma"])

    def _gelu(self, x: str) -> str:
        graph = self._graph
        gate = graph.op("Add", graph.op("Erf", graph.op("Div", x, 2**0.5)), 1.0)
        return graph.op("Mul", graph.op("Mul", x, gate), 0.5)

    def _norm(self, x: str, name: str) -> str:
        scale, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._graph.op("LayerNormalization", x, scale, shift, epsilon=1e-6)

    def _linear(self, x: str, name: str, gain: float | NDArray) -> str:
        """`x` is rounded to 8 bits, and a second product makes up for what the rounding left.

        Processors differ in a float's last digit, which tips some roundings the other way. With one product, the blocks
        would build that up to a tenth of the features' size.
        """
        graph = self._graph
        matrix, step, total = self._stored_layer(name, gain)
        rounded = graph.ops("DynamicQuantizeLinear", 3, x)
        rest = graph.ops("DynamicQuantizeLinear", 3, graph.op("Sub", x, graph.op("DequantizeLinear", *rounded)))
        for levels, scale, zero in (rounded, rest):
            product = graph.cast(graph.op("MatMulInteger", levels, matrix, zero), "f")
            total = graph.op("Add", graph.op("Mul", product, graph.op("Mul", scale, step)), total)
        return total

    def _stored_layer(self, name: str, gain: float | NDArray) -> list[str]:
        """The names of a layer's integer matrix, each column's step and the bias, which are stored once."""
        if name not in self._layers:
            matrix, bias = self._weights[f"{name}.weight"].T * gain, self._weights[f"{name}.bias"] * gain
            # Seven bits: AVX2 adds pairs of products in 16 bits, and eight would overflow there.
            step = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / 63
            parts = np.round(matrix / step).astype(np.int8), step, bias
            self._layers[name] = [self._graph.constant(part) for part in parts]
        return self._layers[name]
