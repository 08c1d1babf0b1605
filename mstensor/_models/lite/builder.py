"""Collects an ONNX graph node by node, and knows each tensor's type and shape as it goes."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.version import __version__
from mstensor._models.lite.graph import MAX_BYTES
from mstensor._models.lite.serialization import serialized

# ONNX Runtime's fusions and blocked layouts know the ops of this set best.
_OPSET, _IR_VERSION = 17, 8
_OPSETS = [helper.make_opsetid("", _OPSET)]
_OWN_OPSET = helper.make_opsetid("mstensor", 1)
_LONGEST_ARGUMENT = 64  # Shape inference reads constants up to this size.

Dims: TypeAlias = tuple[int | str | None, ...]  # A length that is known only at run time may have a name.


@dataclass(eq=False)
class Wire:
    """A tensor of the ONNX graph. A constant gets its name, and its place in the graph, when a node first reads it."""

    dtype: np.dtype[Any]
    shape: Dims | None
    name: str = ""
    data: Array | None = None
    step: float = 0  # Its scale, if it was just rounded to a quantised tensor's steps.

    def type(self) -> onnx.TypeProto:
        return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(self.dtype), self.shape)


class Builder:
    """`scope` prefixes the names of new nodes, so that profiles and errors lead back to the file's own.

    With `folds`, an op on small constants is computed at once, so that a loop's counter and condition are known.
    """

    def __init__(self) -> None:
        self.scope, self.folds = "", False
        self._graph, self._opsets = onnx.GraphProto(name="main"), _OPSETS
        self._constants: dict[str, Array] = {}
        self._views: dict[tuple[Any, ...], str] = {}
        self._names: set[str] = set()
        self._transposed: dict[tuple[Wire, tuple[int, ...]], Wire] = {}

    def unique(self, name: str) -> str:
        while name in self._names:
            name += f"_{len(self._names)}"
        self._names.add(name)
        return name

    def add_input(self, wire: Wire) -> None:
        self._graph.input.append(helper.make_value_info(_checked(wire).name, wire.type()))

    def add_weight(self, name: str, data: Array) -> Wire:
        """An initialiser whose values the rules do not see, so that what they do to it stays in the graph."""
        self._constants[name] = data
        return Wire(data.dtype, data.shape, name)

    def add_output(self, wire: Wire, name: str) -> None:
        self._graph.node.append(helper.make_node("Identity", [self._named(wire)], [name]))
        self._graph.output.append(helper.make_value_info(name, wire.type()))

    def add(self, op: str, inputs: Sequence[Wire | None], count: int = 1, **attributes: Any) -> list[Wire]:
        """Add a node with `count` outputs. Raises if its operands do not fit."""
        names = [self.unique(f"{self.scope}/{op}") for _ in range(count)]
        sources = [self._named(each) if each else "" for each in inputs]
        node = helper.make_node(op, sources, names, names[0], **attributes)
        given = [each for each in inputs if each]
        arguments = {
            each.name: numpy_helper.from_array(each.data)
            for each in given
            if each.data is not None and each.data.size <= _LONGEST_ARGUMENT
        }
        types = {"": onnx.TypeProto(), **{each.name: each.type() for each in given}}
        inferred = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(op, _OPSET), node, types, arguments, opset_imports=_OPSETS, ir_version=_IR_VERSION
        )
        results = [_checked(_wire(name, inferred[name].tensor_type)) for name in names]
        if self.folds and all(each.name in arguments for each in given) and all(map(_is_small, results)):
            with suppress(Exception):  # The evaluator's errors have no base. ONNX Runtime will judge the node.
                return _computed(node, given, results)
        self._graph.node.append(node)
        return results

    def add_own(self, op: str, first: Wire, *others: Wire) -> Wire:
        """Add an op that only our engine has. Its result is like its first operand."""
        name, sources = self.unique(f"{self.scope}/{op}"), map(self._named, (first, *others))
        self._graph.node.append(helper.make_node(op, list(sources), [name], name, domain=_OWN_OPSET.domain))
        self._opsets = [*_OPSETS, _OWN_OPSET]
        return Wire(first.dtype, first.shape, name)

    def transpose(self, wire: Wire, order: tuple[int, ...]) -> Wire:
        if (wire, order) not in self._transposed:
            if wire.data is None:
                (result,) = self.add("Transpose", [wire], perm=order)
            else:
                result = constant(wire.data.transpose(order))
            self._transposed[wire, order] = result
        return self._transposed[wire, order]

    def serialized(self, metadata: dict[str, str]) -> bytes:
        model = helper.make_model(
            self._graph,
            opset_imports=self._opsets,
            ir_version=_IR_VERSION,
            producer_name="mstensor",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return serialized(model, self._constants)

    def _named(self, wire: Wire) -> str:
        if (data := wire.data) is not None and not wire.name:
            # Each reader of a weight makes its own view of it, and a loop has many.
            view = data.ctypes.data, data.dtype, data.shape, data.strides
            if view not in self._views:
                self._views[view] = self.unique(f"{self.scope}/constant")
                self._constants[self._views[view]] = data
            wire.name = self._views[view]
        return wire.name


def constant(data: Array) -> Wire:
    return Wire(data.dtype, data.shape, data=data)


def _is_small(wire: Wire) -> bool:
    lengths = [length if isinstance(length, int) else math.inf for length in wire.shape or ()]
    return wire.shape is not None and math.prod(lengths) <= _LONGEST_ARGUMENT


def _computed(node: onnx.NodeProto, operands: Sequence[Wire], results: Sequence[Wire]) -> list[Wire]:
    from onnx.reference import ReferenceEvaluator  # Slow to import, and few models need it.

    arrays = ReferenceEvaluator(node, opsets={"": _OPSET}).run(None, {each.name: each.data for each in operands})
    return [constant(np.asarray(array, wire.dtype)) for array, wire in zip(arrays, results, strict=True)]


def _wire(name: str, inferred: onnx.TypeProto.Tensor) -> Wire:
    dims = tuple(dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in inferred.shape.dim)
    return Wire(helper.tensor_dtype_to_np_dtype(inferred.elem_type), dims if inferred.HasField("shape") else None, name)


def _checked(wire: Wire) -> Wire:
    lengths = [length for length in wire.shape or () if isinstance(length, int)]
    if min(lengths, default=0) < 0 or math.prod(filter(None, lengths)) * wire.dtype.itemsize > MAX_BYTES:
        raise InvalidValueError(f"expected a tensor of 0 to {MAX_BYTES} bytes, got {wire.dtype} of shape {wire.shape}")
    return wire
