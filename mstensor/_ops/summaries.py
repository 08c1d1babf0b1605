"""Medians, closeness and sums by index."""

from math import nan, prod

from mstensor._base.dtypes import KINDS, bool_, float64, summed_in
from mstensor._base.errors import InvalidIndexError, InvalidTypeError, InvalidValueError
from mstensor._base.promotion import holds_kind, promote
from mstensor._base.shapes import Axes, broadcast, checked_axes, checked_axis, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._ir.window import folded
from mstensor._ops.elementwise import common_device, convert, describe, filled
from mstensor._ops.indexing import along
from mstensor._ops.movement import permute
from mstensor._ops.normalizing import checked_number
from mstensor._ops.reductions import ALL, float_types, mean, reduce
from mstensor._ops.sorting import sort
from mstensor._ops.taking import untake
from mstensor._ops.term import Term


def rsqrt(x: Node) -> Node:
    """1 over each element's square root."""
    dtype, wide = float_types(x)
    return convert(Term(convert(x, wide)).sqrt().reciprocal().node, dtype)


def median(x: Node, axis: Axes, keepdims: bool) -> Node:
    """The middle element over some axes, or the mean of the two middle ones. It has the type that `mean` gives."""
    if KINDS[x.dtype] == "c":
        raise InvalidTypeError(f"median expected real numbers, which have an order, got {describe([x])}")
    axes, dtype = checked_axes(axis, len(x.shape)), mean(x, None, keepdims=False).dtype
    others = [each for each in range(len(x.shape)) if each not in axes]
    count = prod(x.shape[each] for each in axes)
    shape = folded(x.shape, axes) if keepdims else tuple(x.shape[each] for each in others)
    if not x.size:
        return filled(nan, shape, dtype, x.device)
    rows = sort(reshape(permute(x, [*others, *axes]), (x.size // count, count)), 1, descending=False)
    lower, upper, last = (
        Term(convert(along(rows, 1, at, at + 1), summed_in(dtype))) for at in ((count - 1) // 2, count // 2, count - 1)
    )
    middle = lower
    if count % 2 == 0:
        total = lower + upper
        middle = total.isinf().where(lower * 0.5 + upper * 0.5, total * 0.5)
    # NaN sorts last.
    return reshape(convert(last.isnan().where(nan, middle).node, dtype), shape)


def allclose(a: Node, b: Node, rtol: float, atol: float, equal_nan: bool) -> Node:
    """Whether every element of `a` is within `atol + rtol * abs(b)` of that of `b`."""
    common_device("allclose", [a, b])
    if broadcast([a.shape, b.shape]) is None:
        raise InvalidValueError(f"allclose expected shapes that broadcast together, got {describe([a, b])}")
    rtol, atol = checked_number("allclose", "rtol", rtol, 0), checked_number("allclose", "atol", atol, 0)
    # float32 would make neighbouring large integers equal.
    dtype = summed_in(promote([each.dtype if KINDS[each.dtype] in "fc" else float64 for each in (a, b)]))
    first, second = Term(convert(a, dtype)), Term(convert(b, dtype))
    is_near = (first - second).abs().less_equal(second.abs() * rtol + atol).logical_and(second.isfinite())
    matches = is_near.logical_or(first.equal(second))
    if equal_nan:
        matches = matches.logical_or(first.isnan().logical_and(second.isnan()))
    return reduce(ALL, matches.node, None, keepdims=False)


def index_add(x: Node, indices: Node, values: Node, axis: int) -> Node:
    """`x` with each slice of `values` added where `take` would find it. Repeated indices add up."""
    common_device("index_add", [x, indices, values])
    axis = checked_axis(axis, len(x.shape))
    if indices.size and KINDS[indices.dtype] not in "iu":
        raise InvalidTypeError(f"index_add expected integer indices, got {describe([indices])}")
    if x.dtype is bool_ or not holds_kind(x.dtype, values.dtype):
        raise InvalidTypeError(f"index_add expected numbers, and values of their kind, got {describe([x, values])}")
    if indices.size and not x.shape[axis]:
        raise InvalidIndexError(f"index_add expected elements along axis {axis}, got {describe([x, indices])}")
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if broadcast([values.shape, shape]) != shape:
        raise InvalidValueError(f"index_add expected values that broadcast to {shape}, got {describe([values])}")
    wide = summed_in(x.dtype)
    slices = reshape(convert(values, wide, shape), with_dim(x.shape, axis, indices.size))
    sums = untake(slices, reshape(indices, (indices.size,)), axis, x.shape)
    return convert((Term(convert(x, wide)) + Term(sums)).node, x.dtype)
