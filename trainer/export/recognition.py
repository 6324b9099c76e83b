"""Naming and excusing as ONNX nodes. Both work on the rows that the novelty views have already whitened."""

from collections.abc import Mapping

import numpy as np

from trainer.export.views import Whitened
from trainer.features.table import Features
from trainer.graph import Graph
from trainer.views.recognition import ECHO, ECHO_CELLS, FADE, TYPE_REFERENCES, Deviation, Excuse, Naming

Sources = Mapping[str, Whitened]


def add_class_scores(graph: Graph, naming: Naming, deviation: Deviation, sources: Sources) -> str:
    """(cells, types + 1): the best cosine with each type's references, and then the cosine that a name takes."""
    length = graph.op("Sqrt", graph.op("Add", _squares(graph, deviation, sources), 1e-12))
    unknown = graph.op("Expand", naming.likeness, graph.op("Shape", length))
    if not len(naming.references):
        return unknown
    products = _products(graph, deviation, sources, np.concatenate(naming.references), "types")
    best = graph.op("ReduceMax", graph.op("Reshape", products, [0, -1, TYPE_REFERENCES]), [2], keepdims=0)
    return graph.op("Concat", graph.op("Div", best, length), unknown, axis=1)


def add_share_left(graph: Graph, excuse: Excuse, deviation: Deviation, sources: Sources) -> tuple[str, str]:
    """The share of its score that each cell keeps (cells, 1), and that of the cell that stands out most (1, 1)."""
    squares = _squares(graph, deviation, sources)
    products = _products(graph, deviation, sources, 2 * excuse.marks, "harmless")
    closeness = graph.op("Sub", products, (excuse.marks**2).sum(axis=1) - 2 * excuse.noise)
    unexplained = graph.op("Sub", squares, graph.op("ReduceMax", closeness, [1]))
    share = graph.op("Div", unexplained, graph.op("Max", graph.op("Sub", squares, excuse.noise), excuse.noise))
    left = graph.op("HardSigmoid", share, alpha=1 / FADE, beta=-excuse.reach / FADE)
    return left, graph.op("GatherElements", left, graph.op("ArgMax", squares))


def add_relief(graph: Graph, scores: str, left: str, grid: str) -> str:
    """`relieved` for `scores` (cells, 1), of a window whose rows and columns are `grid`."""
    excused = graph.op("Mul", graph.op("Relu", scores), graph.op("Sub", 1.0, left))
    image = graph.op("Reshape", excused, graph.op("Concat", [1, 1], grid, axis=0))
    near = graph.op("MaxPool", image, kernel_shape=[2 * ECHO_CELLS + 1] * 2, pads=[ECHO_CELLS] * 4)
    relief = graph.op("Mul", graph.op("Reshape", near, [-1, 1]), ECHO)
    return graph.op("Min", scores, graph.op("Relu", graph.op("Sub", scores, relief)))


def add_lowered(graph: Graph, scores: str, share: str) -> str:
    """Positive `scores` times `share`."""
    return graph.op("Min", scores, graph.op("Mul", scores, share))


def _squares(graph: Graph, deviation: Deviation, sources: Sources) -> str:
    parts = [(sources[view.source], scale) for view, scale in deviation.parts]
    squares = (
        part.source.spread(graph, graph.op("Mul", part.squares, (part.unit * scale) ** 2)) for part, scale in parts
    )
    return graph.op("Sum", *squares)


def _products(graph: Graph, deviation: Deviation, sources: Sources, references: Features, name: str) -> str:
    """Each cell's deviation times each of `references`, added up over the sources instead of joining them."""
    blocks = np.split(references.T, np.cumsum([len(view.mean) for view, _ in deviation.parts])[:-1])
    products = []
    for (view, scale), block in zip(deviation.parts, blocks, strict=True):
        part = sources[view.source]
        stored = graph.constant(block * part.unit * scale, f"{view.name}.{name}")
        products.append(part.source.spread(graph, graph.op("MatMul", part.rows, stored)))
    return graph.op("Sum", *products)
