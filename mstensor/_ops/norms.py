"""Norms of vectors and matrices."""

from dataclasses import dataclass
from functools import lru_cache
from math import inf, isnan
from numbers import Real

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, real_type
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Axes, checked_axes
from mstensor._ir.node import Node, alias, reshape
from mstensor._ir.op import View
from mstensor._ops import decompositions
from mstensor._ops.elementwise import convert
from mstensor._ops.movement import stop_gradient
from mstensor._ops.rearranging import squeeze
from mstensor._ops.reductions import MAX, MIN, SUM, float_types, reduce, total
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
        norm = _power_norm(elements, axes, order).node
        norm = norm if keepdims else squeeze(norm, axes)
    return convert(norm, real_type(dtype))


def _power_norm(x: Term, axes: tuple[int, ...], order: float) -> Term:
    unit = _unit(x, axes, order)
    scaled = x / unit
    powers = total(squared_magnitude(scaled) if order == 2 else scaled.abs().pow(order), axes)
    norm = root(powers, order) if order > 0 else powers.pow(1 / order)
    inputs = (norm * unit).node, x.node, scaled.node, norm.node
    return Term(alias(Node(_norm_op(order), inputs, norm.node.shape, norm.node.dtype, norm.node.device)))


@dataclass(eq=False, repr=False)
class Norm(View):
    """The first input, which is the norm of the second. The others are those two in a unit that keeps them in range.

    Its gradient does not pass through the unit, whose product with the result's gradient may leave the range.
    """


@lru_cache(64)
def _norm_op(order: float) -> Norm:
    def gradient(g: Node, node: Node) -> tuple[None, Node]:
        scaled, norm = map(Term, node.inputs[2:])
        is_flat = norm.equal(0) if order == 2 else norm.equal(0).logical_or(scaled.equal(0))
        shares = is_flat.where(1, scaled) / norm.equal(0).where(1, norm)
        slopes = shares if order == 2 else shares.sign() * shares.abs().pow(order - 1)
        return None, (Term(g) * is_flat.where(0, slopes.conj() if slopes.is_complex else slopes)).node

    return Norm("norm", gradient)


def _unit(x: Term, axes: tuple[int, ...], order: float) -> Term | float:
    """The magnitude whose power is largest, where powers would near the ends of the range, and elsewhere 1."""
    if not x.node.size:
        return 1
    peak = Term(stop_gradient(reduce(MAX if order > 0 else MIN, x.abs().node, axes, keepdims=True)))
    limit = 2 ** (np.finfo(NUMPY_TYPES[peak.node.dtype]).maxexp / 2 / max(abs(order), 1))
    is_extreme = peak.greater(limit).bitwise_or(peak.less(1 / limit))
    return is_extreme.bitwise_and(peak.isfinite()).bitwise_and(peak.greater(0)).where(peak, 1)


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
