"""A small writer of ONNX graphs: `graph.op("Add", x, 1.0)` returns the name of its result."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import compose, helper, numpy_helper

# Pinned: onnx's own defaults run ahead of what onnxruntime loads.
IR_VERSION = 10
OPSET = 18

Tensor = tuple[DTypeLike, Sequence[int | str | None] | None]
"""An input's or output's type and shape. A string in the shape names a dynamic size."""
END = 2**31
"""As the stop of a slice: to the end."""


class Graph:
    """Collects nodes and constants. Floats are stored as float32 and Python integers as int64."""

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self._optional_inputs: list[onnx.ValueInfoProto] = []
        self._numbers = numbers or itertools.count()

    def body(self) -> "Graph":
        """A graph for the inside of a Loop, Scan or If, whose names do not clash with this one's."""
        return Graph(self._numbers)

    def fresh_name(self, stem: str) -> str:
        """A name that is used nowhere else in the model."""
        return f"{stem}_{next(self._numbers)}"

    def constant(self, value: ArrayLike, name: str | None = None) -> str:
        """Store an initializer. Give a `name` to those that the file format promises."""
        array = np.asarray(value)
        name = name or self.fresh_name("constant")
        self.initializers.append(numpy_helper.from_array(array.astype("f") if array.dtype.kind == "f" else array, name))
        return name

    def optional_input(self, name: str, tensor: Tensor, default: str) -> str:
        """Declare an input that a caller may leave out. Returns the name of its value, or else of `default`'s."""
        (described,) = _described({name: tensor})
        self._optional_inputs.append(helper.make_value_info(name, helper.make_optional_type_proto(described.type)))
        given, omitted = self.body(), self.body()
        return self.op(
            "If",
            self.op("OptionalHasElement", name),
            then_branch=given.to_proto({}, {given.op("OptionalGetElement", name): tensor}),
            else_branch=omitted.to_proto({}, {omitted.op("Identity", default): tensor}),
        )

    def op(self, op_type: str, *inputs: str | ArrayLike, name: str | None = None, **attributes: Any) -> str:
        """Add a node with one result. An input is a result's name, "" for an omitted one, or a value."""
        name = name or self.fresh_name(op_type.lower())
        self._add(op_type, inputs, [name], attributes)
        return name

    def ops(self, op_type: str, count: int, *inputs: str | ArrayLike, **attributes: Any) -> list[str]:
        """Add a node with `count` results."""
        names = [self.fresh_name(op_type.lower()) for _ in range(count)]
        self._add(op_type, inputs, names, attributes)
        return names

    def cast(self, x: str, dtype: DTypeLike) -> str:
        """Convert to a numpy type."""
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def cut(self, x: str, start: int, stop: int, axis: int) -> str:
        """`x[start:stop]` along one axis."""
        return self.op("Slice", x, [start], [stop], [axis])

    def inline(self, other: onnx.GraphProto, x: str) -> list[str]:
        """Copy in a graph of one input, feed it `x`, and return the names of its outputs."""
        other = compose.add_prefix_graph(other, self.fresh_name("part") + "/")
        self.op("Identity", x, name=other.input[0].name)
        self.nodes += other.node
        self.initializers += other.initializer
        return [output.name for output in other.output]

    def to_proto(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> onnx.GraphProto:
        """The finished graph."""
        all_inputs = _described(inputs) + self._optional_inputs
        return helper.make_graph(
            self.nodes, self.fresh_name("graph"), all_inputs, _described(outputs), self.initializers
        )

    def subgraph(self, body: "Graph", inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> onnx.GraphProto:
        """The finished `body`. Those of its constants that belong at the top of the model move into this graph."""
        self.initializers += filter(_belongs_at_the_top, body.initializers)
        body.initializers = list(itertools.filterfalse(_belongs_at_the_top, body.initializers))
        return body.to_proto(inputs, outputs)

    def to_model(
        self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor], metadata: dict[str, str] | None = None
    ) -> bytes:
        """The finished graph as the content of an ONNX file."""
        model = helper.make_model(
            self.to_proto(inputs, outputs),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="beltsight",
        )
        helper.set_model_props(model, metadata or {})
        return model.SerializeToString()

    def _add(
        self, op_type: str, inputs: Sequence[str | ArrayLike], outputs: list[str], attributes: dict[str, Any]
    ) -> None:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(op_type, names, outputs, **attributes))


def _belongs_at_the_top(tensor: onnx.TensorProto) -> bool:
    """Those that the file format names, which are dotted, since readers look for them there.

    And the large 8-bit matrices, of which onnxruntime would keep a further copy inside a loop.
    """
    return ("." in tensor.name and "/" not in tensor.name) or tensor.data_type == onnx.TensorProto.INT8


def _described(tensors: Mapping[str, Tensor]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in tensors.items()
    ]
