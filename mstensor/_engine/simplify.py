"""Leaves only the ops that do work. Views and broadcasts become windows on what they read, and equal ops become one."""

from __future__ import annotations

from typing import Any, NamedTuple

from mstensor._engine.outline import Outline
from mstensor._ir.node import LEAF
from mstensor._ir.op import Elementwise, Op, Primitive, View
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.window import Window, compose, repeated, whole
from mstensor._ops.table import CONVERT

EMPTY = Op("empty")
_SMALL = 4096


class Value:
    """A leaf, or an op's result. An elementwise op's sources all have its shape."""

    __slots__ = ("is_constant", "op", "params", "sources", "spec")

    def __init__(self, op: Op, spec: Spec, params: Any = None, sources: tuple[ValueView, ...] = ()) -> None:
        self.op = op
        self.spec = spec
        self.params = params
        self.sources = sources
        # A constant is computed once and kept. What is far larger than its sources, as a mask is, would waste memory.
        self.is_constant: bool = (
            bool(sources)
            and all(each.value.is_constant for each in sources)
            and spec.size <= _SMALL + 2 * sum(each.value.spec.size for each in sources)
        )


class ValueView(NamedTuple):
    """A value through a window."""

    value: Value
    window: Window


class SimplifiedGraph:
    """An outline's values, of which `computed` has every source before its users."""

    def __init__(self, outline: Outline) -> None:
        self.leaves = [Value(LEAF, spec) for spec in outline.leaves]
        for at in outline.constants:
            self.leaves[at].is_constant = True
        self._known: dict[tuple[object, ...], Value] = {}
        seen = [ValueView(each, whole(each.spec.shape)) for each in self.leaves]
        specs = list(outline.leaves)
        for op, spec, params, inputs in outline.ops:
            seen.append(self._lower(op, spec, params, [seen[at] for at in inputs]))
            specs.append(spec)
        # Each root's elements in order, and the spec that it is wanted in.
        self.roots = [(self._stored(seen[at]).value, specs[at]) for at in outline.roots]
        self.computed = list(self._known.values())

    def _lower(self, op: Op, spec: Spec, params: Any, inputs: list[ValueView]) -> ValueView:
        if not spec.size:
            return self._result(EMPTY, spec, None, [])
        if isinstance(op, View):
            return self._through(params or whole(spec.shape), inputs[0])
        if isinstance(op, Elementwise):
            if op is CONVERT and inputs[0].value.spec.dtype is not spec.dtype:
                # A cast comes before its broadcast, so that it need not be stored at full size.
                inputs = [self._result(op, spec_of(inputs[0].window.shape, spec.dtype, spec.device), None, inputs)]
            inputs = [self._through(repeated(each.window.shape, spec.shape), each) for each in inputs]
            if op is CONVERT:
                return inputs[0]
        elif isinstance(op, Primitive):
            takes_windows = op in spec.device.fusing.windowed
            tensors = len(inputs) - op.numbers
            inputs[:tensors] = [
                each if takes_windows and not each.value.spec.is_scalar else self._stored(each)
                for each in inputs[:tensors]
            ]
        return self._result(op, spec, params, inputs)

    def _result(self, op: Op, spec: Spec, params: Any, sources: list[ValueView]) -> ValueView:
        key = op, spec, params, *sources
        if key not in self._known:
            self._known[key] = Value(op, spec, params, tuple(sources))
        return ValueView(self._known[key], whole(spec.shape))

    def _through(self, window: Window, source: ValueView) -> ValueView:
        if (composed := compose(window, source.window)) is None:
            source = self._stored(source)
            composed = compose(window, source.window)
        assert composed is not None
        return ValueView(source.value, composed)

    def _stored(self, source: ValueView) -> ValueView:
        """The same elements, lying in order."""
        spec = source.value.spec
        if source.window.covers(spec.size) and not spec.is_scalar:
            return source
        return self._result(CONVERT, spec_of(source.window.shape, spec.dtype, spec.device), None, [source])
