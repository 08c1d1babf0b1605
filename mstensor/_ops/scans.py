"""Running sums and products."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, bool_, summed_in
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import around_axis, checked_axis, with_dim
from mstensor._base.threads import THREADS
from mstensor._base.workers import WORK_PER_THREAD, share_out
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.indexing import along
from mstensor._ops.movement import concat
from mstensor._ops.products import running_scaled, without_range_limit
from mstensor._ops.reductions import LONGEST_SERIAL_SUM, total_type
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.term import Term

# NumPy scans one line at a time. From this many lines side by side, whole slices are quicker.
_WIDE = 256


def _accumulate(combine: np.ufunc, out: Array, x: Array) -> None:
    if x.shape[-1] < _WIDE:
        combine.accumulate(x, -2, out.dtype, out)
        return
    out[..., 0, :] = x[..., 0, :]
    for at in range(1, x.shape[-2]):
        combine(out[..., at - 1, :], x[..., at, :], out[..., at, :])


def _running_sum(_: None, out: Array, x: Array) -> None:
    outer, length, inner = x.shape
    if out.dtype != np.float32 or length <= LONGEST_SERIAL_SUM:
        _accumulate(np.add, out, x)
        return
    # One running float32 sum drifts, so each block starts from 0 and then gets the total of those before it.
    count, rest = divmod(length, LONGEST_SERIAL_SUM)
    blocks, sums = (each[:, : length - rest].reshape(outer, count, LONGEST_SERIAL_SUM, inner) for each in (x, out))
    # One band for each thread, since NumPy lets go of the GIL only for a scan of more than 500 lines.
    threads = min(max(x.size // WORK_PER_THREAD, 1), THREADS)
    step = -(-count // threads)

    def scan(starts: Iterator[int]) -> None:
        for at in starts:
            _accumulate(np.add, sums[:, at : at + step], blocks[:, at : at + step])

    def carry(starts: Iterator[int]) -> None:
        for at in starts:
            sums[:, at + 1 : at + 1 + step] += totals[:, :-1][:, at : at + step]

    share_out(scan, range(0, count, step), threads)
    # In float32, so that a block goes on from the very number that ends the last, and rising sums never fall.
    totals = np.add.accumulate(sums[:, :, -1:], 1)
    share_out(carry, range(0, count - 1, step), threads)
    if rest:
        _accumulate(np.add, out[:, -rest:], x[:, -rest:])
        out[:, -rest:] += totals[:, -1]


def _backwards(x: Node) -> Node:
    return along(x, 1, None, None, -1)


def _sum_gradient(g: Node, _: Node) -> tuple[Node]:
    return (_backwards(cumulative(CUMULATIVE_SUM, _backwards(g), 1)),)


def _product_gradient(g: Node, node: Node) -> tuple[Node]:
    # It is the product of the earlier elements, times s[i] = g[i] + x[i + 1] * s[i + 1]. Solving for s by doubling
    # needs no division, so zeros are no special case.
    (x,), length = node.inputs, node.shape[1]

    def ahead(term: Term, by: int) -> Term:
        zeros = filled(0, with_dim(x.shape, 1, by), x.dtype, x.device)
        return Term(concat([along(term.node, 1, by, None), zeros], 1))

    total, factor, by = Term(g), ahead(Term(x), 1), 1
    while by < length:
        total, factor, by = total + _times(factor, ahead(total, by)), _times(factor, ahead(factor, by)), by * 2
    gradient = _times(total, Term(along(_after_initial(1, node, 1), 1, None, -1)))
    # Where s overflows and the gradient need not, it is the sum of the later results over x[i].
    overflows = gradient.isfinite().logical_not().bitwise_and(Term(x).not_equal(0))
    later = Term(_sum_gradient(_times(Term(g), Term(node)).node, node)[0])
    return (overflows.where(later / overflows.where(Term(x), 1), gradient).node,)


def _times(a: Term, b: Term) -> Term:
    """A product in which 0 wins over a factor that has overflowed."""
    is_undefined = a.equal(0).bitwise_and(b.isinf()).bitwise_or(b.equal(0).bitwise_and(a.isinf()))
    return is_undefined.where(0, a) * is_undefined.where(0, b)


# The input has three dimensions, and the second is scanned.
CUMULATIVE_SUM = Primitive("cumulative_sum", _running_sum, _sum_gradient)
CUMULATIVE_PROD = Primitive(
    "cumulative_prod", without_range_limit(partial(_accumulate, np.multiply), running_scaled), _product_gradient
)
COMBINERS = {CUMULATIVE_SUM: ELEMENTWISE["add"], CUMULATIVE_PROD: ELEMENTWISE["multiply"]}


def cumulative(
    op: Primitive, x: Node, axis: int | None, dtype: DataType | None = None, include_initial: bool = False
) -> Node:
    """A scan along one axis. That of integers is 64 bits wide unless `dtype` says otherwise."""
    if axis is None and len(x.shape) > 1:
        raise InvalidValueError(f"{op.name} expected an axis for {describe([x])}, got None")
    if dtype is bool_:
        raise InvalidTypeError(f"{op.name} expected a numeric dtype, got bool")
    shape = x.shape or (1,)
    axis = checked_axis(0 if axis is None else axis, len(shape))
    dtype = total_type(x.dtype) if dtype is None else dtype
    result = reshape(convert(x, dtype), shape)
    if x.size and shape[axis] > 1:
        lines = reshape(convert(result, summed_in(dtype)), around_axis(shape, axis))
        result = convert(reshape(Node(op, (lines,), lines.shape, lines.dtype, x.device), shape), dtype)
    return _after_initial(int(op is CUMULATIVE_PROD), result, axis) if include_initial else result


def _after_initial(value: int, x: Node, axis: int) -> Node:
    return concat([filled(value, with_dim(x.shape, axis, 1), x.dtype, x.device), x], axis)
