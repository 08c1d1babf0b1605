"""Spreads and differences."""

from math import nan, prod
from numbers import Real

from mstensor._base.dtypes import bool_, float64, real_type
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Axes, as_integer, checked_axes, checked_axis, with_dim
from mstensor._ir.node import Node
from mstensor._ops.elementwise import convert, has_wide_integers
from mstensor._ops.indexing import along
from mstensor._ops.movement import concat, stop_gradient
from mstensor._ops.reductions import SUM, float_types, mean, reduce
from mstensor._ops.term import Term


def spread(x: Node, axis: Axes, correction: float, keepdims: bool, is_root: bool) -> Node:
    """The variance over some axes, or its root."""
    if not isinstance(correction, Real):
        raise InvalidTypeError(f"expected a number as the correction, got {type(correction).__name__}")
    (dtype, wide), axes = float_types(x), checked_axes(axis, len(x.shape))
    if has_wide_integers(x):
        wide = float64
    freedom = prod(x.shape[each] for each in axes) - float(correction)
    squares = squared_magnitude(centred(Term(convert(x, wide)), axes))
    variance = Term(reduce(SUM, squares.node, axes, keepdims)) / (freedom if freedom > 0 else nan)
    return convert((root(variance, 2) if is_root else variance).node, real_type(dtype))


def centred(x: Term, axes: Axes) -> Term:
    """`x` less its mean. A second mean takes out the rounding of the first, which a small spread would drown in."""
    rough = x - Term(mean(x.node, axes, keepdims=True))
    return rough - Term(stop_gradient(mean(rough.node, axes, keepdims=True)))


def squared_magnitude(z: Term) -> Term:
    """The square of each element's absolute value."""
    return z.real().square() + z.imag().square() if z.is_complex else z.square()


def root(x: Term, degree: float) -> Term:
    """A root whose gradient at 0 is 0, as that of `abs` is, and not infinite."""
    is_zero = x.equal(0)
    return is_zero.where(0, is_zero.where(1, x).pow(1 / degree))


def count_nonzero(x: Node, axis: Axes, keepdims: bool) -> Node:
    """How many elements over some axes are not zero."""
    return reduce(SUM, convert(x, bool_), axis, keepdims)


def differences(x: Node, axis: int, n: int, before: Node | None, after: Node | None) -> Node:
    """Each element less the one before it along an axis, `n` times over. An end of one number is broadcast."""
    axis = checked_axis(axis, len(x.shape))
    if as_integer(n, "order") < 0:
        raise InvalidValueError(f"diff expected n of 0 or more, got {n}")
    parts = [each for each in (before, x, after) if each is not None]
    if len(parts) > 1 and n:
        x = concat([convert(each, each.dtype, each.shape or with_dim(x.shape, axis, 1)) for each in parts], axis)
    for _ in range(min(n, x.shape[axis])):
        later, earlier = Term(along(x, axis, 1, None)), Term(along(x, axis, None, -1))
        x = (later.not_equal(earlier) if x.dtype is bool_ else later - earlier).node
    return x
