"""Walks a graph's nodes, and has each one's rule add it to the ONNX graph."""

from collections.abc import Mapping, Sequence

import onnx

from mstensor._base.errors import InvalidValueError, MSTensorError
from mstensor._models.lite.builder import Builder, Dims, Wire, constant
from mstensor._models.lite.control_flow import Unrolling
from mstensor._models.lite.graph import LiteGraph, LiteNode, LiteTensor, needed
from mstensor._models.lite.ops import RULES, TRAINING_RULES
from mstensor._models.lite.ops.activations import activated
from mstensor._models.lite.ops.arithmetic import computed_in
from mstensor._models.lite.ops.quantization import is_clamped_by_steps, on_steps
from mstensor._models.lite.values import LiteValue, each

# What operands or attributes that make no sense raise, in a rule's own arithmetic or in ONNX's checks.
MISFITS = (
    *(MSTensorError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
    *(onnx.shape_inference.InferenceError, onnx.checker.ValidationError),
)


class Lowering:
    """Inside the graph, a quantised tensor is the float32 that it stands for, rounded to its steps.

    The constants in `parameters` become initialisers of those names, in the file's shapes.
    """

    def __init__(self, builder: Builder, parameters: Mapping[LiteTensor, str]) -> None:
        self._builder, self._parameters = builder, parameters
        self._values: dict[LiteTensor, LiteValue] = {}

    def add_input(self, tensor: LiteTensor, name: str, shape: Dims) -> Wire:
        if tensor.dtype is None:
            raise InvalidValueError(f"expected numbers or bools in the input {name!r}, got another type")
        self._builder.scope, wire = name, Wire(tensor.dtype, shape, name)
        self._builder.add_input(wire)
        value = LiteValue(self._builder, wire).cast(computed_in(tensor.dtype))
        if (steps := tensor.steps) and (steps.scale, steps.zero_point) != (1, 0):
            value = on_steps((value.real() - steps.zero_point) * steps.scale, tensor)
        self._values[tensor] = value
        return wire

    def parameters_read(self) -> tuple[str, ...]:
        return tuple(name for tensor, name in self._parameters.items() if tensor in self._values)

    def add_nodes(self, graph: LiteGraph) -> None:
        if graph.subgraphs:
            self._builder.folds = True
            Unrolling(self, graph.subgraphs).run()
        else:
            for node in needed(graph.nodes, graph.outputs):
                self.add_node(node)

    def add_node(self, node: LiteNode) -> None:
        self._builder.scope = node.name or node.op
        operands = [self.value(tensor) for tensor in node.inputs]
        try:
            self._add(node, operands)
        except MISFITS as error:
            shapes = ", ".join(str(each.wire.shape and each.shape) for each in operands[:8])
            raise InvalidValueError(
                f"expected operands that fit the {node.op} node {node.name!r}, got the shapes {shapes}: {error}"
            ) from error

    def add_output(self, tensor: LiteTensor, name: str) -> Wire:
        self._builder.scope, value = name, self.value(tensor)
        if tensor.steps and value.dtype.kind == "f":
            value = each("Round", value / tensor.steps.scale) + tensor.steps.zero_point
        # The declared type of a computed tensor can be stale, so it only says how wide the numbers are.
        if tensor.dtype is not None and (tensor.steps or tensor.dtype.kind == value.dtype.kind):
            value = value.cast(tensor.dtype)
        wire = value.settled()
        self._builder.add_output(wire, name)
        return wire

    def value(self, tensor: LiteTensor) -> LiteValue:
        if tensor not in self._values:
            if tensor.data is None:
                raise InvalidValueError(f"expected a value for the tensor {tensor.name!r}, got none before its use")
            data, name = tensor.data.astype(computed_in(tensor.data.dtype), copy=False), self._parameters.get(tensor)
            wire = self._builder.add_weight(name, data) if name else constant(data)
            self._values[tensor] = LiteValue(self._builder, wire)
        return self._values[tensor]

    def set_value(self, tensor: LiteTensor, value: LiteValue) -> None:
        self._values[tensor] = value

    def _add(self, node: LiteNode, operands: Sequence[LiteValue]) -> None:
        results = (RULES.get(node.op) or TRAINING_RULES[node.op])(node, *operands)
        # A node may have more outputs than results, for the statistics that only training reads.
        for tensor, result in zip(node.outputs, [results] if isinstance(results, LiteValue) else results, strict=False):
            value = result
            if node.op in RULES and node.attributes.get("activation_type", "NO_ACTIVATION") != "NO_ACTIVATION":
                value = value if is_clamped_by_steps(node, tensor) else activated(node, value)
            if value.wire.shape is None and tensor.shape:
                value = value.of_rank(len(tensor.shape))
            self._values[tensor] = on_steps(value, tensor)
