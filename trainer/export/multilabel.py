"""A fitted MIML-kNN as ONNX nodes."""

import numpy as np

from trainer.graph import Graph
from trainer.methods.multilabel import MIMLKNN


def add_miml_knn(graph: Graph, x: str, fitted: MIMLKNN, name: str) -> str:
    """Score float32 `x` (rows, n_features), and return the name of the signed scores (rows, n_labels).

    They are `fitted.label_scores`; the never-empty rule is left to the caller. The initializers are
    `{name}.references`, measured from `{name}.origin`; `{name}.squared_radii`; and `{name}.votes`, what each
    reference adds to the scores. It takes rows x n_references x n_features of memory, so project first.
    """
    # A sample as origin removes any offset, and keeps distances that are equal on a grid exactly equal.
    origin = fitted.references_[0].astype(np.float32)
    rows = graph.op("Unsqueeze", graph.op("Sub", x, graph.constant(origin, f"{name}.origin")), [1])
    differences = graph.op("Sub", rows, graph.constant(fitted.references_ - origin, f"{name}.references"))
    distances = graph.op("ReduceSumSquare", differences, [2], keepdims=0)
    votes = graph.constant(fitted.indicator_ @ fitted.weights_, f"{name}.votes")

    _, references = graph.ops("TopK", 2, distances, [fitted.n_references_], largest=0)
    from_references = graph.op("ReduceSum", graph.op("Gather", votes, references), [1], keepdims=0)
    citers = graph.op("Less", distances, graph.constant(fitted.squared_radii_, f"{name}.squared_radii"))
    return graph.op("Gemm", graph.cast(citers, np.float32), votes, from_references)
