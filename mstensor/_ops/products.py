"""Products of many floats. Only the result has to fit the type: a partial product may be of any size.

Each primitive takes three dimensions, and works along the second.
"""

from collections.abc import Callable
from math import prod
from typing import TypeAlias

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.shapes import contiguous_strides, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._ir.window import Window
from mstensor._ops.elementwise import filled
from mstensor._ops.movement import concat, gather, permute
from mstensor._ops.term import Term

# Mantissas, and the powers of 2 that go with them.
Scaled: TypeAlias = tuple[Array, Array]

_CHUNK = 256  # The product of twice as many mantissas is still a normal float64.
_BEYOND_ANY_EXPONENT = 1 << 12
_SHORT = 16  # NumPy is slow to fold lines shorter than this.


def product(x: Node, axes: tuple[int, ...]) -> Node:
    """The product over sorted axes, in three dimensions that keep the other axes' elements in order."""
    others = [each for each in range(len(x.shape)) if each not in axes]
    before = [each for each in others if each < axes[0]]
    x = permute(x, [*before, *axes, *others[len(before) :]])
    start, stop = len(before), len(before) + len(axes)
    outer, inner = prod(x.shape[:start]), prod(x.shape[stop:])
    lines = reshape(x, (outer, prod(x.shape[start:stop]), inner))
    if lines.shape[1] == 2 and x.size:  # It has no partial product, and this way it fuses.
        return (_part(Term(lines), 0, 1) * _part(Term(lines), 1, 1)).node
    return Node(PRODUCT, (lines,), (outer, 1, inner), x.dtype, x.device)


def without_range_limit(
    plain: Callable[[Array, Array], object], scaled: Callable[[Array], Scaled]
) -> Callable[..., None]:
    """A NumPy form that runs `plain(out, x)`, and `scaled(x)` instead if a partial product left the range."""

    def form(_: None, out: Array, x: Array) -> None:
        try:
            with np.errstate(all="raise" if x.dtype.kind == "f" else "ignore"):
                plain(out, x)
        except FloatingPointError:
            with np.errstate(all="ignore"):
                mantissas, powers = scaled(x)
                bounded = powers.clip(-_BEYOND_ANY_EXPONENT, _BEYOND_ANY_EXPONENT).astype(np.int32)
                np.copyto(out, np.ldexp(mantissas, bounded), "same_kind")

    return form


def running_scaled(x: Array) -> Scaled:
    """The running product."""
    outer, length, inner = x.shape
    padding = -length % _CHUNK if length > _CHUNK else 0
    mantissas, exponents = np.frexp(np.concatenate([x, np.ones((outer, padding, inner))], 1))
    chunked = outer, -1, min(length, _CHUNK), inner
    running, powers = mantissas.reshape(chunked).cumprod(2), exponents.cumsum(1, np.int64).reshape(chunked)
    if length > _CHUNK:
        carried, carried_powers = running_scaled(running[:, :-1, -1])
        carried, shifts = np.frexp(carried)
        running[:, 1:] *= carried[:, :, None]
        powers[:, 1:] += (carried_powers + shifts)[:, :, None]
    return running.reshape(outer, -1, inner)[:, :length], powers.reshape(outer, -1, inner)[:, :length]


def _total(out: Array, x: Array) -> None:
    if x.shape[1] >= _SHORT:
        np.multiply.reduce(x, 1, out.dtype, out, keepdims=True)
        return
    np.copyto(out, x[:, :1])
    for at in range(1, x.shape[1]):
        out *= x[:, at : at + 1]


def _total_scaled(x: Array) -> Scaled:
    mantissas, powers = running_scaled(x)
    return mantissas[:, -1:], powers[:, -1:]


def _others(out: Array, x: Array) -> None:
    out[:, 0] = 1
    np.cumprod(x[:, :-1], 1, out=out[:, 1:])
    out[:, :-1] *= np.cumprod(x[:, :0:-1], 1)[:, ::-1]


def _others_scaled(x: Array) -> Scaled:
    one = np.ones_like(x[:, :1])
    before, after = (running_scaled(np.concatenate([one, each[:, :-1]], 1)) for each in (x, x[:, ::-1]))
    return before[0] * after[0][:, ::-1], before[1] + after[1][:, ::-1]


def _product_gradient(g: Node, node: Node) -> tuple[Node]:
    (x,) = node.inputs
    return ((Term(g) * Term(Node(OTHERS, (x,), x.shape, x.dtype, x.device))).node,)


def _others_gradient(g: Node, node: Node) -> tuple[Node]:
    # The Jacobian is a product's Hessian, and so symmetric: the gradient is the derivative along g.
    return (_others_along(Term(node.inputs[0]), Term(g))[1].node,)


def _others_along(x: Term, step: Term) -> tuple[Term, Term]:
    """The product of the others and its derivative along `step`, by halving. With no division, zeros are like any."""
    like, length = x.node, x.node.shape[1]
    one, zero = (Term(filled(each, with_dim(like.shape, 1, 1), like.dtype, like.device)) for each in (1, 0))
    if length == 1:
        return one, zero
    if length % 2:
        x, step = _joined(x, one), _joined(step, zero)
    half = (length + 1) // 2
    a, b, da, db = (_part(each, start, half) for each in (x, step) for start in (0, half))
    rest, slope = _others_along(a * b, da * b + a * db)
    values, slopes = _joined(rest * b, rest * a), _joined(slope * b + rest * db, slope * a + rest * da)
    return _part(values, 0, length), _part(slopes, 0, length)


def _part(lines: Term, start: int, length: int) -> Term:
    shape = lines.node.shape
    return Term(gather(lines.node, Window(with_dim(shape, 1, length), contiguous_strides(shape), start * shape[2])))


def _joined(first: Term, second: Term) -> Term:
    return Term(concat([first.node, second.node], 1))


PRODUCT = Primitive("product", without_range_limit(_total, _total_scaled), _product_gradient)
# For each element, the product of the others in its line.
OTHERS = Primitive("product_of_others", without_range_limit(_others, _others_scaled), _others_gradient)
