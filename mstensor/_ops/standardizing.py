"""Division by a deviation, which the normalisations share. Squares that would leave the range are scaled into it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._ops.elementwise import filled
from mstensor._ops.indexing import along
from mstensor._ops.movement import stop_gradient
from mstensor._ops.reductions import mean
from mstensor._ops.term import Term

_LEAST_EPS = 2.0**-80  # From here on it drowns the squares that underflow.
_LEAST_INVERSE = 2.0**-32  # Its cube, which a gradient takes, is in range too.


class Standardised(NamedTuple):
    """The result, and the statistics, which keep their axes."""

    values: Term
    variance: Term
    inverse: Term  # Of the deviation.


def was_in_range(inverse: Array) -> bool:
    """Whether the inverse deviations of a run without scaling show that it needed none."""
    return not inverse.size or bool(inverse.min() > _LEAST_INVERSE)


def standardised(
    x: Term, axes: Sequence[int], eps: float, is_centred: bool = True, is_scaled: bool = True
) -> Standardised:
    """`x`, less its mean if `is_centred`, over the root of `eps` and its mean square.

    Without `is_scaled` it is quicker, and the caller must ask `was_in_range`.
    """
    # A second mean takes out the rounding of this one, which a small spread would drown in.
    rough = _constant(_mean(x, axes)) if is_centred else None
    if (not is_scaled and eps >= _LEAST_EPS) or not x.node.size:
        return _divided(x, axes, eps, rough)
    first = x.node
    for axis in axes:
        first = along(first, axis, 0, 1)
    spread = _constant(_mean((x - Term(first) if is_centred else x).abs(), axes))
    # Powers of two change no digit. The constants stay within the range, as their products would not.
    exponent = np.finfo(NUMPY_TYPES[x.node.dtype]).maxexp
    limit, step = 2.0 ** (exponent // 4), 2.0 ** (exponent * 5 // 8)
    is_huge = spread.greater(limit)
    unit, scaled_eps = _chosen(is_huge, 1 / step, 1.0, x), _chosen(is_huge, eps / step / step, eps, x)
    if eps < _LEAST_EPS:
        is_tiny = spread.greater(0).logical_and(spread.less(1 / limit))
        unit, scaled_eps = is_tiny.where(step, unit), is_tiny.where(eps * step * step, scaled_eps)
    if rough is not None:
        rough = rough.isfinite().where(rough, _constant(Term(first))) * unit
    values, variance, inverse = _divided(x * unit, axes, scaled_eps, rough)
    return Standardised(values, variance / unit / unit, inverse * unit)


def _divided(x: Term, axes: Sequence[int], eps: Term | float, rough_mean: Term | None) -> Standardised:
    if rough_mean is not None:
        x = x - rough_mean
        x = x - _mean(x, axes)
    variance = _mean(x.square(), axes)
    inverse = 1 / (variance + eps).sqrt()
    return Standardised(x * inverse, variance, inverse)


def _chosen(condition: Term, yes: float, no: float, like: Term) -> Term:
    return condition.where(yes, Term(filled(no, (), like.node.dtype, like.node.device)))


def _mean(x: Term, axes: Sequence[int]) -> Term:
    return Term(mean(x.node, tuple(axes), keepdims=True))


def _constant(x: Term) -> Term:
    return Term(stop_gradient(x.node))
