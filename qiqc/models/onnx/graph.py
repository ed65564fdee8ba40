"""A small builder of ONNX graphs, in which an operator reads like a call: `graph.Add(x, bias)`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from qiqc.models.onnx.schema import proto

OPSET = 20
IR_VERSION = 9  # the oldest that has this opset, so that older runtimes can open the graph
SMALL_BYTES = 1024  # A constant up to this size may be a shape, which ONNX must be able to read in the graph itself.

Value = str  # the name of a tensor in a graph
type Operand = Value | np.ndarray | float | Sequence[int]  # Whatever is not a name becomes a constant.
type Shape = Sequence[int | str | None]  # A string names a size that varies.


class Graph:
    """A graph being built. Each of ONNX's operators is a method, which takes its inputs and then its attributes.

    Args:
        outer: The graph that this one is a loop's body in. The body may use any of its values.
    """

    def __init__(self, outer: "Graph | None" = None) -> None:
        self.constants: dict[Value, np.ndarray] = {}
        self._numbers: Iterator[int] = outer._numbers if outer else itertools.count()
        self._names_of_arrays: dict[int, Value] = {}
        self._nodes: list[proto.NodeProto] = []
        self._inputs: list[proto.ValueInfoProto] = []
        self._outputs: list[proto.ValueInfoProto] = []

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *inputs, **attributes: self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Operand, **attributes: Any) -> list[Value]:
        """Apply an `operator` that has `count` outputs."""
        outputs = [self._fresh_name(operator) for _ in range(count)]
        node = proto.NodeProto(op_type=operator, input=map(self.value, inputs), output=outputs)
        node.attribute.extend(itertools.starmap(_attribute, attributes.items()))
        self._nodes.append(node)
        return outputs

    def scan(self, step: "Graph", states: list[Value], sequences: list[Value], backwards: bool = False) -> list[Value]:
        """Run `step` along the first axis of the `sequences`.

        `step` takes the `states` and then one item of each sequence, and gives the next states and then any other
        outputs. The results are the last states, and then each of those other outputs, stacked as they were made.
        """
        return self.several(
            len(step._outputs),
            "Scan",
            *states,
            *sequences,
            body=step.as_graph(),
            num_scan_inputs=len(sequences),
            scan_input_directions=[int(backwards)] * len(sequences),
        )

    def value(self, operand: Operand) -> Value:
        """The name of an `operand`. Python's floats become float32, and its integers int64."""
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.float32 if isinstance(operand, float) else None, order="C")
        if id(array) not in self._names_of_arrays:  # An array that several members share is stored once.
            name = self._fresh_name("constant")
            self._names_of_arrays[id(array)] = name
            self.constants[name] = array
        return self._names_of_arrays[id(array)]

    def cast(self, x: Operand, dtype: type) -> Value:
        return self.Cast(x, to=_element_type(dtype))

    def input(self, dtype: type, shape: Shape | None = None, name: str | None = None) -> Value:
        name = name or self._fresh_name("input")
        self._inputs.append(_declaration(name, dtype, shape))
        return name

    def output(self, x: Value, shape: Shape | None = None, name: str | None = None) -> None:
        """Make the float32 tensor `x` the next output."""
        if name or any(x == declared.name for declared in (*self._inputs, *self._outputs)):
            # Only a copy can have another name.
            name = name or self._fresh_name("output")
            self._nodes.append(proto.NodeProto(op_type="Identity", input=[x], output=[name]))
        self._outputs.append(_declaration(name or x, np.float32, shape))

    def large_constants(self) -> dict[Value, np.ndarray]:
        return {name: array for name, array in self.constants.items() if array.nbytes > SMALL_BYTES}

    def as_graph(self, whole: bool = True) -> proto.GraphProto:
        """Unless it is to be `whole`, the large constants are only named, and whoever runs it must supply them."""
        graph = proto.GraphProto(name="qiqc", node=self._nodes, input=self._inputs, output=self._outputs)
        apart = {} if whole else self.large_constants()
        for name, array in self.constants.items():
            tensor = graph.initializer.add(name=name, dims=array.shape, data_type=_element_type(array.dtype))
            if name in apart:
                tensor.data_location = proto.TensorProto.EXTERNAL
                tensor.external_data.add(key="location", value=name)
            else:
                tensor.raw_data = array.tobytes()
        return graph

    def as_bytes(self, whole: bool = True) -> bytes:
        """The content of an .onnx file. See `as_graph` for `whole`."""
        model = proto.ModelProto(graph=self.as_graph(whole), ir_version=IR_VERSION, producer_name="qiqc")
        model.opset_import.add(domain="", version=OPSET)
        return model.SerializeToString()

    def _fresh_name(self, stem: str) -> Value:
        return f"{stem}_{next(self._numbers)}"


def _element_type(dtype: type | np.dtype) -> int:
    name = np.dtype(dtype).name
    return proto.TensorProto.DataType.Value({"float32": "FLOAT", "float64": "DOUBLE"}.get(name, name.upper()))


def _declaration(name: Value, dtype: type, shape: Shape | None) -> proto.ValueInfoProto:
    declaration = proto.ValueInfoProto(name=name)
    tensor = declaration.type.tensor_type
    tensor.elem_type = _element_type(dtype)
    for size in shape or ():
        dimension = tensor.shape.dim.add()
        if isinstance(size, str):
            dimension.dim_param = size
        elif size is not None:
            dimension.dim_value = size
    return declaration


def _attribute(name: str, value: int | float | str | Sequence[int] | proto.GraphProto) -> proto.AttributeProto:
    attribute = proto.AttributeProto
    match value:
        case int():
            return attribute(name=name, type=attribute.INT, i=value)
        case float():
            return attribute(name=name, type=attribute.FLOAT, f=value)
        case str():
            return attribute(name=name, type=attribute.STRING, s=value.encode())
        case proto.GraphProto():
            return attribute(name=name, type=attribute.GRAPH, g=value)
    return attribute(name=name, type=attribute.INTS, ints=value)
