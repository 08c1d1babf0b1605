"""Norms of vectors and matrices."""

from math import inf, isnan
from numbers import Real

from mstensor._base.dtypes import real_type
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Axes, checked_axes
from mstensor._ir.node import Node, reshape
from mstensor._ops import decompositions
from mstensor._ops.elementwise import convert
from mstensor._ops.reductions import MAX, MIN, SUM, float_types, reduce
from mstensor._ops.statistics import count_nonzero, root, squared_magnitude
from mstensor._ops.term import Term

_MATRIX_ORDERS = "fro", "nuc", 1, -1, 2, -2, inf, -inf


def vector_norm(x: Node, axis: Axes, keepdims: bool, order: float) -> Node:
    """The norm of some order over some axes."""
    if not isinstance(order, Real) or isnan(order):
        raise InvalidValueError(f"vector_norm expected a number as the order, got {order!r}")
    (dtype, wide), axes = float_types(x), checked_axes(axis, len(x.shape))
    elements, order = Term(convert(x, wide)), float(order)
    if order == 0:
        norm = count_nonzero(x, axes, keepdims)
    elif order in (1, inf, -inf):
        # No elements have the largest magnitude 0, which their sum is.
        fold = MIN if order < 0 else MAX if order == inf and x.size else SUM
        norm = reduce(fold, elements.abs().node, axes, keepdims)
    else:
        powers = squared_magnitude(elements) if order == 2 else elements.abs().pow(order)
        total = Term(reduce(SUM, powers.node, axes, keepdims))
        norm = (root(total, order) if order > 0 else total.pow(1 / order)).node
    return convert(norm, real_type(dtype))


def matrix_norm(x: Node, keepdims: bool, order: float | str) -> Node:
    """The norm of each matrix."""
    if order not in _MATRIX_ORDERS:
        raise InvalidValueError(f"matrix_norm expected an order among {_MATRIX_ORDERS}, got {order!r}")
    if order == "fro":
        norm = vector_norm(x, (-2, -1), False, 2)
    else:
        parts = (
            decompositions.svdvals(x)
            if order in ("nuc", 2, -2)
            else vector_norm(x, -2 if order in (1, -1) else -1, False, 1)
        )
        norm = vector_norm(parts, -1, False, 1 if isinstance(order, str) else order * inf)
    return reshape(norm, (*norm.shape, 1, 1)) if keepdims else norm
