"""Reductions, and the ops that are composed from them."""

from collections.abc import Sequence
from math import prod

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS, bool_, float32, float64, int64, summed_in, uint64
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Axes, checked_axes
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Reduction, zero_gradient
from mstensor._ir.window import folded
from mstensor._ops.elementwise import convert, describe, filled, has_wide_integers
from mstensor._ops.movement import permute
from mstensor._ops.products import product
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.term import Term

# One running float32 sum of more terms than this loses too much.
LONGEST_SERIAL_SUM = 1024
_TOTAL_TYPES = {"b": int64, "i": int64, "u": uint64}


def total_type(dtype: DataType) -> DataType:
    """The type of a sum or a product of elements of `dtype`."""
    return _TOTAL_TYPES.get(KINDS[dtype], dtype)


def total(term: Term, axes: Axes) -> Term:
    """The sum over some axes, which stay with length 1."""
    return Term(reduce(SUM, term.node, axes, keepdims=True))


def _extreme(g: Node, node: Node) -> Sequence[Node]:
    x = Term(node.inputs[0])
    is_extreme = x.equal(Term(node)).bitwise_or(x.isnan())
    ties = total(Term(convert(is_extreme.node, summed_in(node.dtype))), node.params)
    return (is_extreme.where(Term(g) / ties, 0).node,)


def _spread(g: Node, node: Node) -> Sequence[Node]:
    return (convert(g, g.dtype, node.inputs[0].shape),)


SUM = Reduction("sum", ELEMENTWISE["add"], np.add.reduce, _spread, empty=0)
# `reduce` makes such a node only of integers, and leaves floats to `products`.
PROD = Reduction("prod", ELEMENTWISE["multiply"], np.multiply.reduce, zero_gradient, empty=1)
MAX = Reduction("max", ELEMENTWISE["maximum"], np.maximum.reduce, _extreme)
MIN = Reduction("min", ELEMENTWISE["minimum"], np.minimum.reduce, _extreme)
ANY = Reduction("any", ELEMENTWISE["maximum"], np.logical_or.reduce, zero_gradient, empty=0)
ALL = Reduction("all", ELEMENTWISE["minimum"], np.logical_and.reduce, zero_gradient, empty=1)
ARGMAX = Reduction("argmax", ELEMENTWISE["maximum"], np.argmax, zero_gradient, gives_index=True)
ARGMIN = Reduction("argmin", ELEMENTWISE["minimum"], np.argmin, zero_gradient, gives_index=True)


def reduce(op: Reduction, x: Node, axis: Axes, keepdims: bool, dtype: DataType | None = None) -> Node:
    """`op` over some axes. A sum or product of integers is 64 bits wide unless `dtype` says otherwise."""
    axes = tuple(sorted(checked_axes(axis, len(x.shape))))
    kept = folded(x.shape, axes)
    if KINDS[x.dtype] == "c" and op.empty is None:
        raise InvalidTypeError(f"{op.name} expected real numbers, which have an order, got {describe([x])}")
    if op in (ANY, ALL):
        dtype = bool_
    if dtype is not None:
        # The kernels cast as they read, but only to 32 bits or more.
        x = convert(x, dtype) if WIDTHS[dtype] < 4 else x
    elif op in (SUM, PROD):
        dtype = total_type(x.dtype)
    else:
        dtype = int64 if op.gives_index else x.dtype

    if any(x.shape[each] == 0 for each in axes):
        if op.empty is None:
            raise InvalidValueError(f"{op.name} expected elements along axes {axes}, got {describe([x])}")
        result = filled(op.empty, kept, dtype, x.device)
    elif kept == x.shape:
        result = filled(0, kept, dtype, x.device) if op.gives_index else convert(x, dtype)
    elif op.gives_index and len(axes) != 1:
        result = _index_over_axes(op, x, axes)
    elif op is PROD and KINDS[dtype] in "fc":
        result = convert(product(convert(x, summed_in(dtype)), axes), dtype)
    else:
        wide = summed_in(dtype) if op in (SUM, PROD) else dtype
        result = convert(Node(op, (x,), kept, wide, x.device).with_params(axes), dtype)
    return reshape(result, kept if keepdims else tuple(dim for each, dim in enumerate(kept) if each not in axes))


def _index_over_axes(op: Reduction, x: Node, axes: tuple[int, ...]) -> Node:
    others = [each for each in range(len(x.shape)) if each not in axes]
    count = prod(x.shape[each] for each in axes)
    rows = reshape(permute(x, [*others, *axes]), (x.size // count, count))
    return reduce(op, rows, 1, keepdims=True)


def mean(x: Node, axis: Axes, keepdims: bool) -> Node:
    """The mean over some axes. Integers of 32 and 64 bits give float64, and narrower ones and bools float32."""
    dtype, wide = (float64, float64) if has_wide_integers(x) else float_types(x)
    sums = reduce(SUM, x, axis, keepdims, wide)
    return convert((Term(sums) / float(x.size // max(sums.size, 1))).node, dtype)


def softmax(x: Node, axis: Axes) -> Node:
    """Exponentials that sum to 1 over some axes."""
    dtype, wide = float_types(x)
    axes = checked_axes(axis, len(x.shape))
    if x.size == 0:
        return convert(x, dtype)
    x = convert(x, float64 if has_wide_integers(x) else wide)
    # The peak's gradient gives the largest element the small terms that its own 1 drowned.
    powers = Term(convert((Term(x) - Term(reduce(MAX, x, axes, keepdims=True))).node, wide)).exp()
    return convert((powers / total(powers, axes)).node, dtype)


def float_types(x: Node) -> tuple[DataType, DataType]:
    """The type of a real-valued result of `x`, and the type to compute it in."""
    dtype = x.dtype if KINDS[x.dtype] in "fc" else float32
    return dtype, summed_in(dtype)
