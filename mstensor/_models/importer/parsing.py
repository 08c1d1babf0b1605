"""Reads ONNX's messages into graphs: finds each node's rule or function body, and notes what we lack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, MutableSequence, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._functions.generator import Generator
from mstensor._ir.device import Device
from mstensor._models.importer import ops  # noqa: F401  # It fills the table of rules.
from mstensor._models.importer.element_types import CODES, TYPES, type_name, wider_type
from mstensor._models.importer.graph import DeclaredOutput, GraphStep, OnnxGraph
from mstensor._models.importer.patterns import with_patterns
from mstensor._models.importer.rules import NEWEST_OPSET, RULES
from mstensor._models.importer.values import MOST_KNOWN, Value, held, is_number, spec_like
from mstensor._models.inline_tensors import to_array
from mstensor._models.onnx_messages import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto

if TYPE_CHECKING:
    from onnx import FunctionProto

Read: TypeAlias = Callable[[TensorProto], Array]
Opsets: TypeAlias = Mapping[str, int]

_DEEPEST = 64
_MOST_STEPS = 1 << 20
_MOST_BODIES = 256
# The attributes that name an element type. 0 leaves it to the op.
_TYPE_ATTRIBUTES = {"to", "dtype", "output_dtype", "output_datatype", "precision", "softmax_precision", "stash_type"}
# These give the same result for a stored tensor in any type that holds its values.
_WIDENING = {"Cast", "DequantizeLinear"}
_NO_DATA = TensorProto(data_type=TensorProto.FLOAT, dims=[0])
_NOTHING = OnnxGraph((), (), (), {})
# The field that holds an attribute of each type.
_FIELDS = {"FLOAT": "f", "INT": "i", "STRING": "s", "FLOATS": "floats", "INTS": "ints", "STRINGS": "strings"}
_FIELDS |= {"TYPE_PROTO": "tp", "SPARSE_TENSOR": "sparse_tensor", "TENSORS": "tensors", "GRAPHS": "graphs"}


def read_inline(tensor: TensorProto) -> Array:
    """The value of a tensor that the message itself holds."""
    if tensor.data_location == TensorProto.EXTERNAL:
        raise InvalidValueError(f"expected the data of {tensor.name!r} within the model, got a reference to a file")
    return to_array(tensor)


class Parser:
    """Stored tensors come from `read`, after the nodes that use them, and only while no op or type is `missing`."""

    def __init__(self, functions: Iterable[FunctionProto], device: Device, read: Read) -> None:
        self.missing: set[str] = set()
        self._functions = {(each.domain, each.name, each.overload): each for each in functions}
        self._device, self._read = device, read
        self._depth = self._steps = 0

    def model(self, model: ModelProto, outputs: Sequence[str] | None, unread: Container[str] = ()) -> OnnxGraph:
        """The model's graph, or its part that gives `outputs`. The initializers in `unread` get no value."""
        for port in [*model.graph.input, *(model.graph.output if outputs is None else ())]:
            if (code := port.type.tensor_type.elem_type) and code not in TYPES:
                self.missing.add(f"a port of {type_name(code)}")
            elif (kind := port.type.WhichOneof("value")) not in (None, "tensor_type"):
                self.missing.add(f"a port that is a {kind.removesuffix('_type')}")
        graph = self._graph(model.graph, _opsets(model), outputs, unread)
        if graph.captures and not self.missing:
            raise InvalidValueError(f"expected names that the model defines, got {graph.captures[:8]}")
        return graph

    def function(self, function: FunctionProto, call: NodeProto, defaults: Iterable[AttributeProto]) -> OnnxGraph:
        """A function's body, with the attributes of one call."""
        given = {each.name: each for each in [*defaults, *call.attribute]}
        nodes = [_with_attributes(each, given) for each in function.node]
        wanted = [name and own for name, own in zip(call.output, function.output, strict=False)]
        graph = self._body(list(function.input), wanted, nodes, {}, _opsets(function))
        if graph.captures and not self.missing:
            raise InvalidValueError(f"expected names that the function {call.op_type} defines, got {graph.captures}")
        return graph

    def _graph(
        self, graph: GraphProto, opsets: Opsets, outputs: Sequence[str] | None = None, unread: Container[str] = ()
    ) -> OnnxGraph:
        if graph.sparse_initializer:
            self.missing.add("a sparse initializer")
        outputs = [each.name for each in graph.output] if outputs is None else outputs
        stored = {each.name: _NO_DATA if each.name in unread else each for each in graph.initializer}
        parsed = self._body([each.name for each in graph.input], outputs, graph.node, stored, opsets)
        types = [each.type.tensor_type for each in graph.output]
        parsed.declared = [
            DeclaredOutput(each.elem_type, tuple(max(n.dim_value, 0) for n in each.shape.dim)) for each in types
        ]
        return parsed

    def _body(
        self,
        inputs: Sequence[str],
        outputs: Sequence[str],
        nodes: Sequence[NodeProto],
        stored: dict[str, TensorProto],
        opsets: Opsets,
    ) -> OnnxGraph:
        self._depth += 1
        self._steps += len(nodes)
        if self._depth > _DEEPEST or self._steps > _MOST_STEPS:
            raise InvalidValueError(
                f"expected at most {_MOST_STEPS} nodes, in graphs and functions at most {_DEEPEST} deep, got more"
            )
        steps: list[GraphStep] = []
        needed, exact = set(filter(None, outputs)), set(outputs)
        for node in reversed(_in_order(nodes)):
            if needed.isdisjoint(node.output):
                continue
            if node.op_type == "Constant" and not _domain(node.domain):
                stored[node.output[0]] = self._constant(node)
                continue
            steps.append(self._step(node, opsets))
            needed.update(reads := steps[-1].reads)
            exact.update(set(reads) - {*node.input[:1], *node.input[2:3]} if node.op_type in _WIDENING else reads)
        constants = {name: self._stored(each, name not in exact) for name, each in stored.items() if name in needed}
        self._depth -= 1
        numbers = {name: each.item() for name, each in constants.items() if is_number(each)}
        in_order = steps[::-1] if self.missing else with_patterns(steps[::-1], outputs, numbers)
        return OnnxGraph(inputs, outputs, in_order, constants | {"": None})

    def _constant(self, node: NodeProto) -> TensorProto:
        for each in node.attribute:
            if each.name == "value":
                value: TensorProto = each.t
                return value
            if each.name in ("value_float", "value_floats"):
                floats, dims = ([each.f], []) if each.name == "value_float" else (each.floats, [len(each.floats)])
                return TensorProto(data_type=TensorProto.FLOAT, dims=dims, float_data=floats)
            if each.name in ("value_int", "value_ints"):
                ints, dims = ([each.i], []) if each.name == "value_int" else (each.ints, [len(each.ints)])
                return TensorProto(data_type=TensorProto.INT64, dims=dims, int64_data=ints)
        self.missing.add(f"Constant with {' and '.join(each.name for each in node.attribute) or 'no value'}")
        return _NO_DATA

    def _stored(self, tensor: TensorProto, may_widen: bool = False) -> Value:
        code = tensor.data_type
        wider = wider_type(code) if may_widen and code not in TYPES else None
        if code not in TYPES and wider is None:
            self.missing.add(f"a tensor of {type_name(code)}")
            return None
        if self.missing or tensor is _NO_DATA:
            return None
        try:
            array = self._read(tensor)
        except (ValueError, TypeError, OverflowError) as error:
            raise InvalidValueError(
                f"expected data for {tensor.name!r} of shape {tuple(tensor.dims)}, got: {error}"
            ) from error
        array = array if wider is None else array.astype(wider)
        return held(array, self._device) if array.size > MOST_KNOWN else array

    def _step(self, node: NodeProto, opsets: Opsets) -> GraphStep:
        domain, op = _domain(node.domain), node.op_type
        name, opset = f"{domain}.{op}" if domain else op, opsets.get(domain, 0)
        inputs = list(node.input)
        while inputs and not inputs[-1]:
            inputs.pop()
        label = f"{name} {node.name or next(iter(node.output))!r}"
        is_unique = any(each.HasField("g") for each in node.attribute)
        kind = object() if is_unique else (_anonymous(node), opset, node.overload)
        step = GraphStep(name, label, kind, _always(_NOTHING), opset, tuple(inputs), tuple(node.output), {}, {})
        if (function := self._functions.get((node.domain, op, node.overload))) is not None:
            return step._replace(action=_always(self.function(function, node, function.attribute_proto)))
        if not domain and opset > NEWEST_OPSET and _is_too_new(op, opset):
            self.missing.add(f"{name} of opset {opset}")
            return step
        for each in node.attribute:
            if each.name in _TYPE_ATTRIBUTES and each.i and each.i not in TYPES:
                self.missing.add(f"{name} to {type_name(each.i)}")
        lacks = [name]
        if (rule := RULES.get((domain, op))) is not None:
            subgraphs = {each.name: self._graph(each.g, opsets) for each in node.attribute if each.HasField("g")}
            attributes = {each.name: self._attribute(each) for each in node.attribute if each.name not in subgraphs}
            ruled = step._replace(action=rule, attributes=attributes, subgraphs=subgraphs)
            if not (lacks := [f"{name} with {each}" for each in rule.lacks(ruled)]):
                return ruled._replace(attributes={key: attributes[key] for key in rule.attributes & attributes.keys()})
        from mstensor._models.importer.standard import has_body

        if has_body(op, opset, domain):
            return step._replace(action=partial(_expanded, _anonymous(node), opset, self._device))
        self.missing.update(lacks)
        return step

    def _attribute(self, attribute: AttributeProto) -> Any:
        if attribute.type == AttributeProto.TENSOR:
            return self._stored(attribute.t)
        if attribute.name == "seed":  # The node's draws go on from one call to the next.
            return Generator(attribute.i % 2**64 or int(np.float32(attribute.f).view(np.uint32)), device=self._device)
        if (field := _FIELDS.get(AttributeProto.AttributeType.Name(attribute.type))) is None:
            raise InvalidValueError(f"expected a value for the attribute {attribute.name!r}, got none")
        value = getattr(attribute, field)
        return tuple(map(_decoded, value)) if isinstance(value, MutableSequence) else _decoded(value)


def _decoded(value: object) -> object:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _always(graph: OnnxGraph) -> Callable[[object], OnnxGraph]:
    return lambda _: graph


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _opsets(owner: ModelProto | FunctionProto) -> Opsets:
    return {_domain(each.domain): each.version for each in owner.opset_import}


def _is_too_new(op: str, opset: int) -> bool:
    from mstensor._models.importer.standard import changed_after

    return changed_after(op, NEWEST_OPSET, opset)


def _anonymous(node: NodeProto) -> bytes:
    """A node without its names, so that equal calls share a body."""
    inputs, outputs = ([each and f"{side}{at}" for at, each in enumerate(names)] for side, names in _ports(node))
    bare = NodeProto(
        op_type=node.op_type, domain=_domain(node.domain), input=inputs, output=outputs, attribute=node.attribute
    )
    return bytes(bare.SerializeToString())


def _ports(node: NodeProto) -> list[tuple[str, Sequence[str]]]:
    return [("input", node.input), ("output", node.output)]


def _expanded(call: bytes, opset: int, device: Device, inputs: Sequence[Any]) -> OnnxGraph:
    specs = [None if each is None or isinstance(each, list) else spec_like(each, device) for each in inputs]
    return _standard_body(call, opset, tuple(each and (CODES[each.dtype], each.shape) for each in specs))


@lru_cache(_MOST_BODIES)
def _standard_body(call: bytes, opset: int, types: tuple[tuple[int, tuple[int, ...]] | None, ...]) -> OnnxGraph:
    """The body by which ONNX defines an op, for inputs of these types and shapes."""
    from mstensor._models.importer.standard import body_of

    node = NodeProto.FromString(call)
    parser, (function, defaults) = Parser((), CPU, read_inline), body_of(node, opset, types)
    graph = parser.function(function, node, defaults)
    if parser.missing:
        raise InvalidValueError(f"expected ops that mstensor has, got {', '.join(sorted(parser.missing))}")
    return graph


def _with_attributes(node: NodeProto, given: Mapping[str, AttributeProto]) -> NodeProto:
    """A copy of a function's node, in which references to the call's attributes have their values."""
    copy = NodeProto()
    copy.CopyFrom(node)
    for each in _with_inner_nodes(copy):
        for attribute in list(each.attribute):
            if attribute.ref_attr_name in given:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                each.attribute.remove(attribute)
    return copy


def _with_inner_nodes(node: NodeProto) -> Iterator[NodeProto]:
    yield node
    for attribute in node.attribute:
        if attribute.type == AttributeProto.GRAPH:
            for each in attribute.g.node:
                yield from _with_inner_nodes(each)


def _in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """The nodes, each after those that it reads. ONNX asks for that order, but not every exporter keeps it."""
    makers = {name: at for at, node in enumerate(nodes) for name in node.output if name}
    if len(makers) != sum(bool(name) for node in nodes for name in node.output):
        ((name, _),) = Counter(name for node in nodes for name in node.output if name).most_common(1)
        raise InvalidValueError(f"expected one node that gives {name!r}, got several")
    order: dict[int, None] = {}
    entered: set[int] = set()
    stack = list(reversed(range(len(nodes))))
    while stack:
        at = stack.pop()
        if at in order:
            continue
        waiting = [makers[name] for name in _free_names(nodes[at]) if name in makers and makers[name] not in order]
        if not waiting:
            order[at] = None
        elif at in entered:
            raise InvalidValueError(f"expected a graph without circles, got one through {nodes[at].output[:1]}")
        else:
            entered.add(at)
            stack += [at, *waiting]
    return [nodes[at] for at in order]


def _free_names(node: NodeProto) -> list[str]:
    names = list(node.input)
    for attribute in node.attribute:
        if attribute.type == AttributeProto.GRAPH:
            graph = attribute.g
            own = {name for each in graph.node for name in each.output}
            own.update(each.name for each in [*graph.input, *graph.initializer])
            used = [*(name for each in graph.node for name in _free_names(each)), *(each.name for each in graph.output)]
            names += [name for name in used if name not in own]
    return names
