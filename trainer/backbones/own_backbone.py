"""A user's own ONNX backbone as part of our graph."""

from pathlib import Path

import numpy as np
import onnx
from onnx import version_converter

from edge_runtime.errors import BeltsightError
from edge_runtime.model.session import open_session, read_model
from trainer.backbones.grid import CELL, WINDOW_CELLS, average
from trainer.backbones.weights import for_raw_pixels
from trainer.graph import OPSET, Graph

_CONTRACT = (
    "A backbone takes one float32 input (1, 3, height, width), RGB normalised as for ImageNet, and gives "
    "feature maps (1, channels, rows, columns) or vectors (1, features)."
)


def add_own_backbone(graph: Graph, image: str, channels: int, path: Path) -> str:
    """The backbone's outputs side by side on the cell grid, (1, n, rows, columns). A vector fills its window."""
    content = read_model(path)
    session = open_session(content, str(path))
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 4:
        raise BeltsightError(f"{path}: has the inputs {[entry.shape for entry in inputs]}. {_CONTRACT}")
    fixed = [side if isinstance(side, int) else None for side in inputs[0].shape[2:]]
    size = [side or CELL * WINDOW_CELLS for side in fixed]
    try:
        trial = session.run(None, {inputs[0].name: np.zeros((1, 3, *size), np.float32)})
        backbone = version_converter.convert_version(onnx.load_from_string(content), OPSET).graph
    except Exception as error:  # neither library has a narrower base
        raise BeltsightError(f"{path}: cannot be used at opset {OPSET} ({str(error)[:200]}). {_CONTRACT}") from error
    if any(output.ndim not in (2, 4) or output.dtype != np.float32 for output in trial):
        raise BeltsightError(f"{path}: gives outputs of shapes {[output.shape for output in trial]}. {_CONTRACT}")
    del backbone.input[: [entry.name for entry in backbone.input].index(inputs[0].name)]

    grid = graph.op("Div", graph.op("Shape", image, start=2), CELL)
    x = graph.op("Conv", image, *for_raw_pixels(np.eye(3)[:, :, None, None], np.zeros(3), channels))
    if any(fixed):
        x = graph.op("Resize", x, "", "", [1, 3, *size], mode="linear", antialias=1)
    maps = []
    for name, output in zip(graph.inline(backbone, x), trial, strict=True):
        if output.ndim == 2:
            name = graph.op("Unsqueeze", name, [2, 3])
        else:
            name = average(graph, name, output.shape[2] * CELL // size[0])
        maps.append(
            graph.op("Resize", name, "", "", graph.op("Concat", [1, output.shape[1]], grid, axis=0), mode="linear")
        )
    return graph.op("Concat", *maps, axis=1)
