"""The ONNX form of a method's fitted projection."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import numpy_helper

from trainer.graph import Graph
from trainer.methods.backend import Floats
from trainer.methods.projection import Projection

FLOAT32_TOLERANCE = 1e-4
"""A kernel projection's allowed rounding error, tried on its landmarks, as a share of its output's spread."""
FLOAT32_LIMIT = 1e30
MIN_EXPONENT = -50.0
"""An RBF value below exp(-50) adds nothing, and would slow the product after it with subnormal numbers."""
PROBE_ROWS = 256


def add_projection(graph: Graph, x: str, projection: Projection, name: str) -> str:
    """Project float32 `x` (rows, n_features) to float32 (rows, n_components), and return the result's name.

    The matrix is the initializer `{name}.projection`, beside `{name}.mean` and `{name}.bias`; a linear one has
    the feature scales folded in. A kernel adds `{name}.scale`, `{name}.landmarks` and `{name}.offset`.
    The nodes compute in float32, unless `needs_float64`.
    """
    if not needs_float64(projection):
        return _add_nodes(_Store(graph, name, np.float32), x, projection)
    return graph.cast(_add_nodes(_Store(graph, name, np.float64), graph.cast(x, np.float64), projection), np.float32)


def needs_float64(projection: Projection) -> bool:
    """Whether the kernel overflows float32, or its terms cancel so far that float32 would blur the output.

    That happens with a polynomial kernel on raw pixels, and with a tiny ridge on few features.
    """
    if projection.kernel is None or projection.landmarks is None:
        return False
    probes = projection.landmarks[:: -(-len(projection.landmarks) // PROBE_ROWS)]
    exact = projection.kernel(probes, projection.landmarks) @ projection.matrix
    with np.errstate(all="ignore"):
        values = projection.kernel(probes.astype(np.float32), projection.landmarks.astype(np.float32))
        error = np.abs(values @ projection.matrix.astype(np.float32) - exact).max()
    return not (np.abs(values).max() < FLOAT32_LIMIT and error <= FLOAT32_TOLERANCE * exact.std(axis=0).max())


@dataclass(frozen=True)
class _Store:
    """Writes a projection's named initializers in one precision."""

    graph: Graph
    prefix: str
    dtype: DTypeLike

    def __call__(self, name: str, value: ArrayLike) -> str:
        name = f"{self.prefix}.{name}"
        self.graph.initializers.append(numpy_helper.from_array(np.asarray(value, self.dtype), name))
        return name


def _add_nodes(store: _Store, x: str, projection: Projection) -> str:
    # The mean goes first and alone, since a large offset would swamp the products. What storing it rounds
    # away, `shift`, is made good further on.
    graph, mean = store.graph, projection.mean.astype(store.dtype)
    shift = (projection.mean - mean) / projection.scale
    rows = graph.op("Sub", x, store("mean", mean))
    if projection.kernel is None:
        matrix, bias = projection.matrix / projection.scale[:, None], projection.bias - shift @ projection.matrix
    else:
        rows, matrix, bias = _add_kernel(store, rows, projection, shift), projection.matrix, projection.bias
    return graph.op("Gemm", rows, store("projection", matrix), store("bias", bias))


def _add_kernel(store: _Store, centred: str, projection: Projection, shift: Floats) -> str:
    """Kernel values (rows, n_landmarks). Both sides carry sqrt(gamma), which spares a node."""
    assert projection.kernel is not None and projection.landmarks is not None
    graph, kernel = store.graph, projection.kernel
    root = np.sqrt(kernel.gamma)
    rows = graph.op("Mul", centred, store("scale", root / projection.scale))
    if kernel.name == "poly":
        landmarks = root * projection.landmarks
        offset = 1 - landmarks @ (root * shift)
        base = power = graph.op("Gemm", rows, store("landmarks", landmarks), store("offset", offset), transB=1)
        for _ in range(kernel.degree - 1):  # Pow is vectorised only for squares and cubes
            power = graph.op("Mul", power, base)
        return power
    landmarks = root * (projection.landmarks + shift)
    offset = -(landmarks**2).sum(axis=1)
    products = graph.op("Gemm", rows, store("landmarks", landmarks), store("offset", offset), transB=1, alpha=2.0)
    exponent = graph.op("Sub", products, graph.op("ReduceSumSquare", rows, [1]))
    return graph.op("Exp", graph.op("Max", exponent, store("min_exponent", MIN_EXPONENT)))
