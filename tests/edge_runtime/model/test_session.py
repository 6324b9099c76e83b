import numpy as np
import onnx
import pytest

from edge_runtime.errors import ModelError
from edge_runtime.model.session import open_session


def test_a_graph_cannot_take_a_file_as_its_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weights = onnx.numpy_helper.from_array(np.arange(512, dtype=np.float32), "weights")
    ends = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [512]) for name in "xy"]
    node = onnx.helper.make_node("Add", ["x", "weights"], ["y"])
    graph = onnx.helper.make_graph([node], "sum", ends[:1], ends[1:], [weights])
    model = onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 18)])
    assert open_session(model.SerializeToString(), "whole").run(None, {"x": np.ones(512, np.float32)})[0][7] == 8

    onnx.save(model, "split.onnx", save_as_external_data=True, location="weights.bin")
    assert (tmp_path / "weights.bin").stat().st_size == 2048
    with pytest.raises(ModelError, match="split: is not an ONNX file that this release can load"):
        open_session((tmp_path / "split.onnx").read_bytes(), "split")
