"""Products that sum over axes, in terms of `matmul` and `sum`."""

from collections.abc import Sequence
from math import prod
from typing import SupportsIndex

from mstensor._base.dtypes import bool_
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import checked_axes, checked_shape
from mstensor._ir.node import Node, reshape
from mstensor._ops.elementwise import common_device, convert, describe, summed_exactly_in
from mstensor._ops.indexing import along
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import concat, permute
from mstensor._ops.rearranging import move_axes
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.term import Term


def tensordot(a: Node, b: Node, axes: int | Sequence[Sequence[int]]) -> Node:
    """The sum of products over pairs of axes: those named, or so many last of `a` and first of `b`."""
    common_device("tensordot", [a, b])
    if isinstance(axes, SupportsIndex):
        if int(axes) < 0:
            raise InvalidValueError(f"tensordot expected 0 or more axes, got {axes}")
        axes = range(-int(axes), 0), range(int(axes))
    if not isinstance(axes, Sequence) or len(axes) != 2:
        raise InvalidTypeError(f"tensordot expected a number of axes or two lists of them, got {axes!r}")
    left, right = checked_axes(axes[0], len(a.shape)), checked_axes(axes[1], len(b.shape))
    summed = [a.shape[axis] for axis in left]
    if summed != [b.shape[axis] for axis in right]:
        raise InvalidValueError(f"tensordot expected equal lengths on axes {left} and {right}, got {describe([a, b])}")
    a = permute(a, [*(axis for axis in range(len(a.shape)) if axis not in left), *left])
    b = permute(b, [*right, *(axis for axis in range(len(b.shape)) if axis not in right)])
    rows, columns = a.shape[: len(a.shape) - len(summed)], b.shape[len(summed) :]
    product = matmul(reshape(a, (prod(rows), prod(summed))), reshape(b, (prod(summed), prod(columns))))
    return reshape(product, checked_shape(rows + columns, product.dtype))


def vecdot(a: Node, b: Node, axis: int) -> Node:
    """The dot products of the vectors along an axis, with those of `a` conjugated."""
    left, right = _vectors("vecdot", a, b, axis)
    products = (left.conj() if left.is_complex else left) * right
    return convert(reduce(SUM, products.node, -1, False, products.node.dtype), promote([a.dtype, b.dtype]))


def cross(a: Node, b: Node, axis: int) -> Node:
    """The cross products of the vectors along an axis."""
    left, right = _vectors("cross", a, b, axis)
    if left.node.shape[-1] != 3:
        raise InvalidValueError(f"cross expected length 3 on axis {axis}, got {describe([a, b])}")
    (ax, ay, az), (bx, by, bz) = ([Term(along(each.node, -1, at, at + 1)) for at in range(3)] for each in (left, right))
    parts = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    product = concat([each.node for each in parts], -1)
    return move_axes(convert(product, promote([a.dtype, b.dtype])), -1, axis)


def outer(a: Node, b: Node) -> Node:
    """The product of each element of one vector with each of another."""
    if len(a.shape) != 1 or len(b.shape) != 1:
        raise InvalidValueError(f"outer expected two vectors, got {describe([a, b])}")
    return (Term(reshape(a, (a.size, 1))) * Term(b)).node


def _vectors(name: str, a: Node, b: Node, axis: int) -> tuple[Term, Term]:
    """Both operands with an axis last, in the type that their products are summed in."""
    common_device(name, [a, b])
    dtype = summed_exactly_in(promote([a.dtype, b.dtype]), a, b)
    left, right = (convert(move_axes(each, axis, -1), dtype) for each in (a, b))
    if dtype is bool_:
        raise InvalidTypeError(f"{name} expected numbers, got {describe([a, b])}")
    if left.shape[-1] != right.shape[-1]:
        raise InvalidValueError(f"{name} expected equal lengths on axis {axis}, got {describe([a, b])}")
    return Term(left), Term(right)
