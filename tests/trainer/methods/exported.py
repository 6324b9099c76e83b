"""Runs one exported stage in onnxruntime."""

import numpy as np
import onnx

from edge_runtime.model.session import open_session
from trainer.graph import Graph


def run_stage(add_stage, fitted, queries):
    """The stage's float32 output for the queries, and its initializers by name."""
    graph = Graph()
    result = add_stage(graph, "x", fitted, "stage")
    content = graph.to_model({"x": (np.float32, ["rows", queries.shape[1]])}, {result: (np.float32, ["rows", None])})
    onnx.checker.check_model(content, full_check=True)
    output = open_session(content, "stage").run(None, {"x": queries.astype(np.float32)})[0]
    return output, {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializers}
