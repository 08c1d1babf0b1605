"""Builds reductions, and the ops that are composed from them."""

from math import prod

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS, bool_, float32, int64, summed_in, uint64
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Axes, checked_axes
from mstensor._ir.node import Node, reshape
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.structure import permute
from mstensor._ops.table import ALL, ANY, MAX, PROD, SUM, Reduction
from mstensor._ops.term import Term

_TOTAL_TYPES = {"b": int64, "i": int64, "u": uint64}


def reduce(op: Reduction, x: Node, axis: Axes, keepdims: bool, dtype: DataType | None = None) -> Node:
    """`op` over some axes. A sum or product of integers is 64 bits wide unless `dtype` says otherwise."""
    axes = tuple(sorted(checked_axes(axis, len(x.shape))))
    kept = tuple(1 if each in axes else dim for each, dim in enumerate(x.shape))
    if op in (ANY, ALL):
        dtype = bool_
    if dtype is not None:
        # The kernels cast as they read, but only to 32 bits or more.
        x = convert(x, dtype) if WIDTHS[dtype] < 4 else x
    elif op in (SUM, PROD):
        dtype = _TOTAL_TYPES.get(KINDS[x.dtype], x.dtype)
    else:
        dtype = int64 if op.gives_index else x.dtype

    if any(x.shape[each] == 0 for each in axes):
        if op.empty is None:
            raise InvalidValueError(f"{op.name} expected elements along axes {axes}, got {describe([x])}")
        result = filled(op.empty, kept, dtype, x.device)
    elif op.gives_index and len(axes) != 1:
        result = _index_over_axes(op, x, axes)
    else:
        folded = summed_in(dtype) if op in (SUM, PROD) else dtype
        result = convert(Node(op, (x,), kept, folded, x.device).with_params(axes), dtype)
    return reshape(result, kept if keepdims else tuple(dim for each, dim in enumerate(kept) if each not in axes))


def _index_over_axes(op: Reduction, x: Node, axes: tuple[int, ...]) -> Node:
    others = [each for each in range(len(x.shape)) if each not in axes]
    count = prod(x.shape[each] for each in axes)
    rows = reshape(permute(x, [*others, *axes]), (x.size // count, count))
    return reduce(op, rows, 1, keepdims=True)


def mean(x: Node, axis: Axes, keepdims: bool) -> Node:
    """The mean over some axes. Integers and bools give float32."""
    dtype, wide = _float_types(x)
    total = reduce(SUM, x, axis, keepdims, wide)
    return convert((Term(total) / float(x.size // max(total.size, 1))).node, dtype)


def softmax(x: Node, axis: Axes) -> Node:
    """Exponentials that sum to 1 over some axes."""
    dtype, wide = _float_types(x)
    axes = checked_axes(axis, len(x.shape))
    if x.size == 0:
        return convert(x, dtype)
    x = convert(x, wide)
    powers = (Term(x) - Term(reduce(MAX, x, axes, keepdims=True))).exp()
    return convert((powers / Term(reduce(SUM, powers.node, axes, keepdims=True))).node, dtype)


def _float_types(x: Node) -> tuple[DataType, DataType]:
    """The type of a real-valued result of `x`, and the type to compute it in."""
    dtype = x.dtype if KINDS[x.dtype] == "f" else float32
    return dtype, summed_in(dtype)
