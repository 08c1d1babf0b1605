"""Reductions, running totals and the largest elements."""

from __future__ import annotations

from collections.abc import Callable
from math import inf

import numpy as np

from mstensor._base.dtypes import KINDS, NUMPY_TYPES, WIDTHS, float64, int32, summed_in
from mstensor._base.shapes import Axes, checked_axes, checked_axis
from mstensor._ir.node import Node
from mstensor._ir.op import Primitive, Reduction
from mstensor._models.importer.rules import Ints, rule
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.indexing import along
from mstensor._ops.normalizing import logsumexp
from mstensor._ops.rearranging import flip
from mstensor._ops.reductions import ARGMAX, ARGMIN, MAX, MIN, PROD, SUM, mean, reduce
from mstensor._ops.scans import CUMULATIVE_PROD, CUMULATIVE_SUM, cumulative
from mstensor._ops.sorting import top_k
from mstensor._ops.statistics import root
from mstensor._ops.term import Term

Reducer = Callable[[Node, Axes, bool], Node]


def _sum(x: Node, axes: Axes, keepdims: bool) -> Node:
    return reduce(SUM, x, axes, keepdims, x.dtype if WIDTHS[x.dtype] >= 4 else int32)


def _mean(x: Node, axes: Axes, keepdims: bool) -> Node:
    if KINDS[x.dtype] == "f":
        return mean(x, axes, keepdims)
    sums = Term(reduce(SUM, x, axes, keepdims))
    return (sums.abs().floor_divide(x.size // max(sums.node.size, 1)) * sums.sign()).node


def _extreme(op: Reduction) -> Reducer:
    def apply(x: Node, axes: Axes, keepdims: bool) -> Node:
        if x.size:
            return reduce(op, x, axes, keepdims)
        return filled(limits(x)[op is MIN], reduce(SUM, x, axes, keepdims).shape, x.dtype, x.device)

    return apply


def _in_floats(reducer: Reducer) -> Reducer:
    """The squares of integers would wrap around, and float32 would lose their last digits."""
    return lambda x, axes, keepdims: reducer(x if KINDS[x.dtype] == "f" else convert(x, float64), axes, keepdims)


def limits(x: Node) -> tuple[float, float]:
    """The least and the greatest value of a tensor's type."""
    if KINDS[x.dtype] in "iu":
        known = np.iinfo(NUMPY_TYPES[x.dtype])
        return int(known.min), int(known.max)
    return (False, True) if KINDS[x.dtype] == "b" else (-inf, inf)


_REDUCERS: dict[str, Reducer] = {
    "ReduceSum": _sum,
    "ReduceMean": _mean,
    "ReduceMax": _extreme(MAX),
    "ReduceMin": _extreme(MIN),
    "ReduceProd": lambda x, axes, keepdims: reduce(PROD, x, axes, keepdims, x.dtype),
    "ReduceL1": lambda x, *settings: _sum(Term(x).abs().node, *settings),
    "ReduceL2": _in_floats(lambda x, *settings: root(Term(_sum(Term(x).square().node, *settings)), 2).node),
    "ReduceSumSquare": lambda x, *settings: _sum(Term(x).square().node, *settings),
    "ReduceLogSum": _in_floats(lambda x, *settings: Term(_sum(x, *settings)).log().node),
    "ReduceLogSumExp": _in_floats(logsumexp),
}


def _reduction(reducer: Reducer) -> Callable[..., Node]:
    def apply(x: Node, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Node:
        named = {checked_axes(each, len(x.shape))[0] for each in axes or ()}
        over = tuple(named) if named or noop_with_empty_axes else None
        return convert(reducer(convert(x, summed_in(x.dtype)), over, bool(keepdims)), x.dtype)

    return apply


def _position(op: Reduction) -> Callable[..., Node]:
    def apply(x: Node, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Node:
        if not select_last_index:
            return reduce(op, x, axis, bool(keepdims))
        from_end = Term(reduce(op, flip(x, axis), axis, bool(keepdims)))
        return (x.shape[axis] - 1 - from_end).node

    return apply


def _running(op: Primitive) -> Callable[..., Node]:
    def apply(x: Node, axis: int, *, exclusive: int = 0, reverse: int = 0) -> Node:
        axis = checked_axis(axis, len(x.shape))
        result = cumulative(op, flip(x, axis) if reverse else x, axis, x.dtype, bool(exclusive))
        result = along(result, axis, 0, x.shape[axis])
        return flip(result, axis) if reverse else result

    return apply


for _op, _reducer in _REDUCERS.items():
    rule(_op)(_reduction(_reducer))
rule("ArgMax")(_position(ARGMAX))
rule("ArgMin")(_position(ARGMIN))
rule("CumSum")(_running(CUMULATIVE_SUM))
rule("CumProd")(_running(CUMULATIVE_PROD))


@rule("TopK")
def _top_k(x: Node, k: int, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Node, ...]:
    return tuple(top_k(x, k, axis, bool(largest)))
