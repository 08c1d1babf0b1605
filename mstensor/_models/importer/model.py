"""An ONNX model as a function from tensors to tensors."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from operator import attrgetter, is_
from typing import Any

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape
from mstensor._engine.backward import open_gradients
from mstensor._engine.evaluation import finish, values
from mstensor._ir.device import Device
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, given, in_order, keep
from mstensor._ir.op import Primitive, Reduction
from mstensor._ir.spec import spec_of
from mstensor._models.importer.decoding import Decoder, start_of
from mstensor._models.importer.exporters import origins
from mstensor._models.importer.graph import OnnxGraph
from mstensor._models.importer.parsing import Parser, Read, read_inline
from mstensor._models.importer.stages import NeedsValuesError, Planner, Plans, StagedRun
from mstensor._models.importer.tracing import GraphTracer, Scope
from mstensor._models.importer.values import Value, as_node, held, spec_like, uploaded
from mstensor._models.importer.weights import float_weights, statistics
from mstensor._models.onnx_messages import ModelProto
from mstensor._ops.movement import transfer
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor

_node_of, _spec_of, _data_of = map(attrgetter, ("_node", "spec", "data"))


def _go_on() -> None:
    pass


class ImportedModel:
    """A model on one device, which any number of threads may call. It keeps nothing of the message.

    `read` gives the array of a stored tensor, once for each that the outputs need. Nobody may change that array, and
    `cpu` keeps it as it is, so it can be a read-only mapping of the file. `outputs` may name inner values. `weights`
    names the initializers that become `parameters`, in the place of the usual choice. Those in `shared` are not read:
    these very tensors are their parameters. Observers know the model by `title`, or else by its graph's name.
    """

    def __init__(
        self,
        model: ModelProto,
        device: Device,
        *,
        outputs: Sequence[str] | None = None,
        read: Read = read_inline,
        weights: Collection[str] | None = None,
        shared: Mapping[str, Tensor] | None = None,
        title: str = "",
    ) -> None:
        parser, title = Parser(model.functions, device, read), title or model.graph.name
        graph = self._graph = parser.model(model, outputs, shared or ())
        if parser.missing:
            raise InvalidValueError(f"expected ops that mstensor has, got {', '.join(sorted(parser.missing))}")
        stored = [each.name for each in model.graph.initializer]
        self.device = device
        self.outputs = list(graph.outputs)
        # Those that a call must give. It may give any other of the graph's inputs, in the place of its stored default.
        self.inputs = [name for name in graph.inputs if name not in set(stored) and name in graph.last_read]
        self.parameters: dict[str, Tensor] = {}
        known = origins(model)
        frozen = statistics(graph) | known.constant
        chosen = set(float_weights(graph, stored, device, known) if weights is None else weights)
        for name in filter(graph.constants.__contains__, stored):
            if shared and name in shared:
                del graph.constants[name]
                self.parameters[name] = shared[name]
            elif name in chosen:
                value: Any = graph.constants.pop(name)
                weight = Tensor(value if isinstance(value, Node) else held(value, device))
                weight.name, weight._is_parameter, weight._requires_grad = name, True, name not in frozen
                self.parameters[name] = weight
        self._specs = [each._value().spec for each in self.parameters.values()]
        self._plans = Plans(title)
        self._decoder = Decoder.of(graph, device, title)

    def __call__(
        self,
        inputs: Mapping[str, Tensor | Array],
        parameters: Mapping[str, Tensor] | None = None,
        check: Callable[[], None] = _go_on,
    ) -> dict[str, Tensor]:
        """The outputs by name. `parameters` replaces some weights for this call.

        Called plainly, it replays plans that it caches by the inputs' shapes. Inside `grad`, `compile` or graph mode it
        adds its nodes to their graph. `check` is called before each plan and each turn of a loop, and may raise.
        """
        self._check_names(inputs)
        weights, names = self._weight_nodes(parameters or {}), self._taken(inputs)
        taken = {name: each if isinstance(each := inputs[name], np.ndarray) else operand(each) for name in names}
        if not mode.retains:
            return dict(zip(self.outputs, self._computed(taken, weights, check), strict=True))
        scope = weights | {name: uploaded(each, self.device) for name, each in taken.items()}
        found = self._tensors(GraphTracer(self.device, check), self._graph, scope)
        nodes = [as_node(each, self.device) for each in found]
        results = list(map(finish, nodes)) if mode.lazy else _with_activations(nodes)
        return dict(zip(self.outputs, map(Tensor, results), strict=True))

    def _computed(self, inputs: Mapping[str, Node | Array], weights: Scope, check: Callable[[], None]) -> list[Tensor]:
        device = self.device
        graph, scope, lengths = (self._decoder and self._decoder.call(inputs, weights, check)) or (
            self._graph,
            weights | {name: uploaded(each, device) for name, each in inputs.items()},
            [None] * len(self.outputs),
        )
        runner = StagedRun(device, check, self._plans, weights.values())
        results = self._handed_out(self._tensors(runner, graph, scope), scope)
        device.raise_faults([each.data for each in results])
        return [
            Tensor(each) if length is None else Tensor(each)._slice(start_of(each.spec.shape, *length))
            for each, length in zip(results, lengths, strict=True)
        ]

    def output_specs(self, inputs: Mapping[str, tuple[Shape, DataType]]) -> list[tuple[Shape, DataType]] | None:
        """The outputs' shapes and types for those of the inputs, with no run. None if they depend on values."""
        self._check_names(inputs)
        scope: Scope = {name: given(spec) for name, spec in zip(self.parameters, self._specs, strict=True)}
        scope.update({name: given(spec_of(*inputs[name], self.device)) for name in self._taken(inputs)})
        try:
            found = self._tensors(Planner(self.device, _go_on), self._graph, scope)
        except NeedsValuesError:
            return None
        return [(each.shape, each.dtype) for each in (spec_like(each, self.device) for each in found)]

    def _check_names(self, inputs: Collection[str]) -> None:
        if not all(name in inputs for name in self.inputs) or not all(name in self._graph.inputs for name in inputs):
            raise InvalidValueError(f"expected the inputs {self.inputs}, got {list(inputs)}")

    def _taken(self, inputs: Collection[str]) -> list[str]:
        return sorted(name for name in inputs if name in self._graph.last_read)

    def _weight_nodes(self, others: Mapping[str, Tensor]) -> Scope:
        if not (others or mode.retains or open_gradients):
            with suppress(AttributeError):  # A weight has no node while it is written, or once it is freed.
                nodes = list(map(_node_of, self.parameters.values()))
                if list(map(_spec_of, nodes)) == self._specs and not any(map(is_, map(_data_of, nodes), repeat(None))):
                    return dict(zip(self.parameters, nodes, strict=True))
        if unknown := [name for name in others if name not in self.parameters]:
            raise InvalidValueError(f"expected names of the model's parameters, got {unknown[:8]}")
        scope: Scope = {}
        for (name, weight), spec in zip(self.parameters.items(), self._specs, strict=True):
            node = operand(others.get(name, weight))
            if node.spec is not spec:
                if node.dtype is not spec.dtype or node.shape != spec.shape:
                    error = InvalidValueError if node.dtype is spec.dtype else InvalidTypeError
                    raise error(f"expected {spec} for the parameter {name!r}, got {node.spec}")
                node = transfer(node, self.device)
            scope[name] = node if node.data is not None or mode.retains else values([node])[0]
        return scope

    def _tensors(self, tracer: GraphTracer, graph: OnnxGraph, scope: Scope) -> list[Any]:
        results = tracer.run(graph, scope)
        for name, each in zip(self.outputs, results, strict=True):
            if each is None or isinstance(each, list):
                raise InvalidTypeError(f"expected a tensor as the output {name!r}, got a sequence or an empty optional")
        return results

    def _handed_out(self, results: Sequence[Any], scope: Mapping[str, Value]) -> list[Node]:
        """A node of its own for each output, though one may be an input, a constant or another output."""
        nodes, others, places = [], set(map(id, scope.values())), list(map(id, results))
        for each in results:
            if not isinstance(each, Node):
                nodes.append(given(spec_like(each, self.device), self.device.upload(each)))
            elif each.private and id(each) not in others and places.count(id(each)) == 1:
                nodes.append(each)
            else:
                nodes.append(given(each.spec, keep(each).data, private=False))
        return nodes


def _with_activations(roots: list[Node]) -> list[Node]:
    """The values of `roots`. The costly nodes behind them keep theirs too, or the gradient would compute them again."""
    new = in_order(roots, lambda node: node.data is not None)
    costly = [each for each in new if isinstance(each.op, Primitive | Reduction) and each not in roots]
    found = values([*roots, *costly])
    for node, value in zip(costly, found[len(roots) :], strict=True):
        node.data = value.data  # No tensor points at it.
    return found[: len(roots)]
