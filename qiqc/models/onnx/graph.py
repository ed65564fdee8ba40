"""A small builder of ONNX graphs, in which an operator reads like a call: `graph.Add(x, bias)`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 20
IR_VERSION = 9  # the oldest that has this opset, so that older runtimes can open the graph
SMALL_BYTES = 1024  # A constant up to this size may be a shape, which ONNX must be able to read in the graph itself.

Value = str  # the name of a tensor in a graph
Operand = Value | np.ndarray | float | Sequence[int]  # Whatever is not a name becomes a constant.
Shape = Sequence[int | str | None]


class Graph:
    """A graph being built. Each of ONNX's operators is a method, which takes its inputs and then its attributes.

    Args:
        outer: The graph that this one is a loop's body in. The body may use any of its values.
    """

    def __init__(self, outer: "Graph | None" = None) -> None:
        self.constants: dict[Value, np.ndarray] = {}
        self._numbers: Iterator[int] = outer._numbers if outer else itertools.count()
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *inputs, **attributes: self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Operand, **attributes: Any) -> list[Value]:
        """Apply an `operator` that has `count` outputs."""
        outputs = [self._fresh_name(operator) for _ in range(count)]
        self._nodes.append(helper.make_node(operator, list(map(self.value, inputs)), outputs, **attributes))
        return outputs

    def value(self, operand: Operand) -> Value:
        """The name of an `operand`. Python's floats become float32, and its integers int64."""
        if isinstance(operand, str):
            return operand
        name = self._fresh_name("constant")
        self.constants[name] = np.asarray(operand, np.float32 if isinstance(operand, float) else None, order="C")
        return name

    def cast(self, x: Operand, dtype: type) -> Value:
        return self.Cast(x, to=_element_type(dtype))

    def input(self, dtype: type, shape: Shape | None = None, name: str | None = None) -> Value:
        name = name or self._fresh_name("input")
        self._inputs.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))
        return name

    def output(self, x: Value, shape: Shape | None = None, name: str | None = None) -> None:
        """Make the float32 tensor `x` the next output."""
        name = name or self._fresh_name("output")
        self._nodes.append(helper.make_node("Identity", [x], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def large_constants(self) -> dict[Value, np.ndarray]:
        return {name: array for name, array in self.constants.items() if array.nbytes > SMALL_BYTES}

    def as_graph(self, whole: bool = True) -> onnx.GraphProto:
        """Unless it is to be `whole`, the large constants are only named, and whoever runs it must supply them."""
        apart = {} if whole else self.large_constants()
        constants = [
            _placeholder(name, array) if name in apart else numpy_helper.from_array(array, name)
            for name, array in self.constants.items()
        ]
        return helper.make_graph(self._nodes, "qiqc", self._inputs, self._outputs, constants)

    def as_model(self, whole: bool = True) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(
            self.as_graph(whole), opset_imports=opsets, ir_version=IR_VERSION, producer_name="qiqc"
        )

    def _fresh_name(self, stem: str) -> Value:
        return f"{stem}_{next(self._numbers)}"


def _element_type(dtype: type | np.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _placeholder(name: Value, array: np.ndarray) -> onnx.TensorProto:
    return onnx.TensorProto(
        name=name,
        dims=array.shape,
        data_type=_element_type(array.dtype),
        data_location=onnx.TensorProto.EXTERNAL,
        external_data=[onnx.StringStringEntryProto(key="location", value=name)],
    )
