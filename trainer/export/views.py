"""The views as ONNX nodes. Each gives its evidence standardised and scaled, since that costs nothing here."""

from dataclasses import dataclass

import numpy as np

from trainer.descriptors.descriptor import Source
from trainer.export.projection import add_projection
from trainer.features.table import Features
from trainer.graph import Graph
from trainer.views.discriminant import Discriminant
from trainer.views.novelty import Novelty


@dataclass(frozen=True)
class Whitened:
    """Names in the graph: the `source`'s whitened rows divided by `unit`, and their squared lengths (rows, 1)."""

    source: Source
    rows: str
    squares: str
    unit: float


def add_novelty(graph: Graph, source: Source, view: Novelty, centre: float, spread: float) -> tuple[str, Whitened]:
    """`(evidence - centre) / spread` of each of the source's rows, as (rows, 1)."""
    centred = graph.op("Sub", source.rows, graph.constant(view.mean, f"{view.name}.mean"))
    white = graph.op("MatMul", centred, graph.constant(view.whitening / spread, f"{view.name}.whitening"))
    closeness = _add_closeness(graph, white, view.prototypes / spread, f"{view.name}.prototypes")
    squares = graph.op("ReduceSumSquare", white, [1])
    distance = graph.op("Sqrt", graph.op("Relu", graph.op("Sub", squares, graph.op("ReduceMax", closeness, [1]))))
    return graph.op("Sub", distance, centre / spread), Whitened(source, white, squares, spread)


def add_discriminant(graph: Graph, x: str, view: Discriminant) -> tuple[str, str]:
    """The margins (rows, taught classes) and the projection (rows, components) of `x` (rows, features)."""
    x = graph.op("Sub", x, graph.constant(view.sphere.mean, f"{view.name}.sphere_mean"))
    x = graph.op("Mul", x, graph.constant(1 / view.sphere.scale, f"{view.name}.sphere_gain"))
    x = graph.op("Div", x, graph.op("Sqrt", graph.op("Add", graph.op("ReduceSumSquare", x, [1]), 1.0)))
    projected = add_projection(graph, x, view.estimator.projection_, view.name)
    closeness = _add_closeness(graph, projected, np.concatenate(view.references), f"{view.name}.references")
    closeness, k = graph.op("Reshape", closeness, [-1, *view.references.shape[:2]]), view.neighbours
    if k == 1:
        nearest = graph.op("ReduceMax", closeness, [2], keepdims=0)
    else:
        nearest = graph.op("Flatten", graph.ops("TopK", 2, closeness, [k], sorted=0)[0])
    # Each margin is a difference of two distances, so the row's own squared length cancels and is never computed.
    return graph.op("Gemm", nearest, -view.contrast.repeat(k, axis=0) / k, view.bias), projected


def _add_closeness(graph: Graph, x: str, references: Features, name: str) -> str:
    """`|x|^2 - |x - reference|^2` for each row and reference, as one matrix product."""
    stored = graph.constant(references, name)
    return graph.op("Gemm", x, stored, -(references.astype(np.float64) ** 2).sum(axis=1), alpha=2.0, transB=1)
