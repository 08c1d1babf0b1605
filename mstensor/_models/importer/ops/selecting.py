"""Ops whose results' shapes depend on values. The device finds the elements, and the host reads only their count."""

from __future__ import annotations

from math import prod

import numpy as np

from mstensor._base.dtypes import bool_, int32, int64
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import checked_axis, contiguous_strides, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.rules import RuleContext, rule
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.indexing import along, index
from mstensor._ops.movement import concat
from mstensor._ops.rearranging import flattened, move_axes
from mstensor._ops.reductions import ANY, SUM, reduce
from mstensor._ops.scans import CUMULATIVE_SUM, cumulative
from mstensor._ops.searching import occurrences
from mstensor._ops.sorting import ranking
from mstensor._ops.taking import take
from mstensor._ops.term import Term


def true_positions(context: RuleContext, mask: Node) -> Node:
    """The flat positions where a tensor is not 0."""
    mask = convert(mask, bool_)
    count = int(context.runtime.read(reduce(SUM, mask, None, False, int32 if mask.size < 1 << 31 else int64)))
    return convert(occurrences(mask, count), int64) if count else filled(0, (0,), int64, mask.device)


@rule("NonZero")
def _nonzero(context: RuleContext, x: Node) -> Node:
    places = true_positions(context, x)
    if not x.shape or not places.size:
        return filled(0, (len(x.shape), places.size), int64, x.device)
    strides, dims = (Term(context.node(np.array(each)[:, None])) for each in (contiguous_strides(x.shape), x.shape))
    return Term(places).floor_divide(strides).remainder(dims).node


@rule("Compress")
def _compress(context: RuleContext, x: Node, condition: Node, *, axis: int | None = None) -> Node:
    if len(condition.shape) != 1:
        raise InvalidValueError(f"expected a vector as the condition, got {describe([condition])}")
    x, axis = (flattened(x), 0) if axis is None else (x, checked_axis(axis, len(x.shape)))
    return take(x, true_positions(context, along(condition, 0, 0, x.shape[axis])), axis)


@rule("Unique")
def _unique(context: RuleContext, x: Node, *, axis: int | None = None, sorted: int = 1) -> tuple[Node, ...]:
    x, axis = (flattened(x), 0) if axis is None else (x, checked_axis(axis, len(x.shape)))
    length, device = x.shape[axis], x.device
    if not length:
        return x, *[filled(0, (0,), int64, device)] * 3
    rows = reshape(move_axes(x, axis, 0), (length, prod(with_dim(x.shape, axis, 1))))
    order = iota(length, int64, device)
    for column in reversed(range(rows.shape[1])):  # Each sort is stable, so the first column decides first.
        order = take(order, ranking(take(index(rows, (slice(None), column)), order, 0), 0), 0)
    ordered = take(rows, order, 0)
    earlier, later = Term(along(ordered, 0, None, -1)), Term(along(ordered, 0, 1, None))
    differs = earlier.not_equal(later).logical_and(earlier.isnan().logical_and(later.isnan()).logical_not())
    is_first = concat([filled(True, (1,), bool_, device), reduce(ANY, differs.node, 1, keepdims=False)], 0)
    starts = true_positions(context, is_first)
    ends = concat([along(starts, 0, 1, None), filled(length, (1,), int64, device)], 0)
    firsts, counts = take(order, starts, 0), (Term(ends) - Term(starts)).node
    inverse = take((Term(cumulative(CUMULATIVE_SUM, is_first, 0, int32)) - 1).node, ranking(order, 0), 0)
    if not sorted:
        as_met = ranking(firsts, 0)
        firsts, counts, inverse = take(firsts, as_met, 0), take(counts, as_met, 0), take(ranking(as_met, 0), inverse, 0)
    return take(x, firsts, axis), firsts, convert(inverse, int64), counts
