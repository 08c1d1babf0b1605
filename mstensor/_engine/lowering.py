"""Turns some primitives into steps of loops, which fuse with their neighbours, for a device with native loops."""

from math import prod
from typing import Any

from mstensor._base.dtypes import float16, float32, float64
from mstensor._engine.outline import Outline
from mstensor._engine.simplify import SimplifiedGraph, ValueView
from mstensor._ir.op import Op
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.window import repeated, whole
from mstensor._ops.products import PRODUCT
from mstensor._ops.reductions import PROD
from mstensor._ops.table import CONVERT
from mstensor._ops.taking import POSITIONS, TAKE, Bounds, lookup

_MOST_FACTORS = 8  # Of so many float32, no partial product leaves float64's range and could then return.


class LoweredGraph(SimplifiedGraph):
    def __init__(self, outline: Outline) -> None:
        self._exact = outline.exact
        super().__init__(outline)

    def _lower(self, op: Op, spec: Spec, params: Any, inputs: list[ValueView]) -> ValueView:
        found = None
        if op in (TAKE, POSITIONS, PRODUCT) and spec.size and not self._exact and spec.device.fusing.packing():
            found = self._short_product(spec, *inputs) if op is PRODUCT else self._looked_up(spec, params, *inputs)
        return found or super()._lower(op, spec, params, inputs)

    def _looked_up(self, spec: Spec, params: Any, *inputs: ValueView) -> ValueView | None:
        """A check of indices, or a take of single elements, as a step of a loop."""
        *tables, indices = inputs
        # Registers hold float16 as float32, which would change a signalling NaN.
        if tables and (prod(tables[0].window.shape) > tables[0].window.shape[params] or spec.dtype is float16):
            return None
        if indices.window.covers(indices.value.spec.size):  # In their own shape, they can be computed in the same loop.
            indices = ValueView(indices.value, whole(indices.value.spec.shape))
        shape, bounds = indices.window.shape, Bounds(prod(tables[0].window.shape)) if tables else params
        firsts = [ValueView(self._stored(each).value, repeated((), shape)) for each in tables]
        own = spec_of(shape, spec.dtype, spec.device)
        found = self._result(lookup(bounds, bool(tables)), own, None, [*firsts, indices])
        return ValueView(found.value, whole(spec.shape))

    def _short_product(self, spec: Spec, lines: ValueView) -> ValueView | None:
        """The product of a few float32 as a plain reduction, which fuses."""
        if spec.dtype is not float32 or lines.window.shape[1] > _MOST_FACTORS:
            return None
        factors = super()._lower(CONVERT, spec_of(lines.window.shape, float64, spec.device), None, [lines])
        found = self._result(PROD, spec_of(spec.shape, float64, spec.device), (1,), [factors])
        return super()._lower(CONVERT, spec, None, [found])
