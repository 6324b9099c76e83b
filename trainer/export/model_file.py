"""The model file: the whole model as one graph. models/README.md describes its inputs and outputs."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge_runtime.errors import BeltsightError
from edge_runtime.model.metadata import THRESHOLD, ModelInfo
from trainer.features.descriptor import Descriptor
from trainer.graph import Graph, Tensor
from trainer.selection.model import Model


def check_destination(output: Path) -> None:
    """Refuse, before any work is done, a name that would replace something other than a model."""
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise BeltsightError(f"{output}: is not a model's name. Give a file name that ends in .onnx.")


def export_model(model: Model, descriptor: Descriptor, info: ModelInfo) -> bytes:
    """The content of the ONNX file."""
    graph, labels = Graph(), len(info.labels)
    outputs: dict[str, Tensor] = {
        "score": ("f", []),
        "defect": (bool, []),
        "labels": (bool, [labels]),
        "class_scores": ("f", [labels]),
    }
    outputs |= model.add_outputs(graph, descriptor, info)
    return graph.to_model({"frame": (np.uint8, ["height", "width", info.frame.channels])}, outputs, info.to_metadata())


def with_info(content: bytes, info: ModelInfo) -> bytes:
    """A detector's file with new metadata. The graph's threshold changes with it."""
    return with_constant(content, THRESHOLD, info.threshold, info.to_metadata())


def with_constant(content: bytes, name: str, value: float, metadata: dict[str, str] | None = None) -> bytes:
    """A model's file with a new `value` for the initializer `name`, and with any new `metadata`."""
    proto = onnx.load_from_string(content)
    constant = next(tensor for tensor in proto.graph.initializer if tensor.name == name)
    constant.CopyFrom(numpy_helper.from_array(np.array(value, np.float32), name))
    if metadata:
        helper.set_model_props(proto, metadata)
    return proto.SerializeToString()
