"""Rearrangements that are composed of windows and joins."""

import operator
from collections.abc import Sequence
from math import prod

from mstensor._base.dtypes import int32, int64
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import (
    Axes,
    ShapeLike,
    around_axis,
    as_integer,
    as_integers,
    checked_axes,
    checked_axis,
    checked_shape,
    contiguous_strides,
    with_dim,
)
from mstensor._ir.node import Node, reshape
from mstensor._ir.window import Window
from mstensor._ops.counting import coordinates
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.indexing import along, index
from mstensor._ops.movement import concat, gather, permute
from mstensor._ops.term import Term


def flattened(x: Node) -> Node:
    """`x` with one axis."""
    return reshape(x, (x.size,))


def squeeze(x: Node, axis: Axes) -> Node:
    """`x` without some axes of length 1, or without all."""
    shape = x.shape
    axes = [each for each, dim in enumerate(shape) if dim == 1] if axis is None else checked_axes(axis, len(shape))
    if any(shape[each] != 1 for each in axes):
        raise InvalidValueError(f"squeeze expected length 1 on axis {axis}, got shape {shape}")
    return reshape(x, tuple(dim for each, dim in enumerate(shape) if each not in axes))


def expand(x: Node, axis: int | Sequence[int]) -> Node:
    """`x` with axes of length 1 at some positions of the result."""
    shape = list(x.shape)
    for each in sorted(checked_axes(axis, len(shape) + len(as_integers(axis, "axes")))):
        shape.insert(each, 1)
    return reshape(x, checked_shape(shape, x.dtype))


def move_axes(x: Node, source: int | Sequence[int], destination: int | Sequence[int]) -> Node:
    """`x` with some axes in other positions, and the rest in their order."""
    moved, places = checked_axes(source, len(x.shape)), checked_axes(destination, len(x.shape))
    if len(moved) != len(places):
        raise InvalidValueError(f"moveaxis expected one destination for each source, got {destination} for {source}")
    order = [axis for axis in range(len(x.shape)) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return permute(x, order)


def swap_axes(x: Node, first: int, second: int) -> Node:
    """`x` with two axes in each other's place."""
    order = list(range(len(x.shape)))
    first, second = checked_axis(first, len(order)), checked_axis(second, len(order))
    order[first], order[second] = second, first
    return permute(x, order)


def flip(x: Node, axis: Axes) -> Node:
    """`x` backwards along some axes."""
    axes = checked_axes(axis, len(x.shape))
    return index(x, tuple(slice(None, None, -1 if each in axes else 1) for each in range(len(x.shape))))


def roll(x: Node, shift: int | Sequence[int], axis: Axes) -> Node:
    """`x` shifted along some axes, with what leaves one end coming in at the other."""
    if axis is None:
        return reshape(roll(flattened(x), shift, 0), x.shape)
    shifts, axes = as_integers(shift, "shift"), as_integers(axis, "axes")
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise InvalidValueError(f"roll expected one shift for each axis, got {shift} for {axis}")
    for step, each in zip(shifts * len(axes) if len(shifts) == 1 else shifts, axes * len(shifts), strict=False):
        if cut := -step % max(x.shape[checked_axis(each, len(x.shape))], 1):
            x = concat([along(x, each, cut, None), along(x, each, None, cut)], each)
    return x


def tile(x: Node, repetitions: ShapeLike) -> Node:
    """Copies of `x` side by side. The last count is for the last axis."""
    counts = as_integers(repetitions, "repetitions")
    if min(counts, default=0) < 0:
        raise InvalidValueError(f"tile expected repetitions of 0 or more, got {counts}")
    dims, counts = (1,) * (len(counts) - len(x.shape)) + x.shape, (1,) * (len(x.shape) - len(counts)) + counts
    shape = checked_shape(map(operator.mul, counts, dims), x.dtype)
    pairs = [pair for count, dim in zip(counts, dims, strict=True) for pair in ((1, count), (dim, dim)) if pair[1] != 1]
    once, repeated = tuple(each for each, _ in pairs), tuple(each for _, each in pairs)
    return reshape(convert(reshape(x, once), x.dtype, repeated), shape)


def repeat(x: Node, count: int, axis: int) -> Node:
    """`x` with each slice along an axis `count` times in a row."""
    axis = checked_axis(axis, len(x.shape))
    outer, dim, inner = around_axis(x.shape, axis)
    shape = checked_shape(with_dim(x.shape, axis, dim * count), x.dtype)
    return reshape(convert(reshape(x, (outer * dim, 1, inner)), x.dtype, (outer * dim, count, inner)), shape)


def unstack(x: Node, axis: int) -> list[Node]:
    """The slices along an axis, without that axis."""
    axis = checked_axis(axis, len(x.shape))
    return [index(x, (*[slice(None)] * axis, at)) for at in range(x.shape[axis])]


def triangle(x: Node, k: int, is_lower: bool) -> Node:
    """Matrices with zeros above the diagonal `k`, or below it."""
    rows, columns = matrix_shape("tril" if is_lower else "triu", x)
    dtype = int32 if rows + columns < 1 << 31 else int64
    row, column = (Term(coordinates((rows, columns), axis, dtype, x.device)) for axis in (0, 1))
    edge = row + min(max(as_integer(k, "diagonal"), -rows), columns)
    kept = column.less_equal(edge) if is_lower else column.greater_equal(edge)
    return kept.where(Term(x), False).node


def identity(size: int, like: Node) -> Node:
    """The identity matrix, of the type and device of `like`."""
    row, column = (Term(coordinates((size, size), axis, int32, like.device)) for axis in (0, 1))
    return convert(row.equal(column).node, like.dtype)


def diagonal(x: Node, offset: int) -> Node:
    """One diagonal of each matrix."""
    (rows, columns), offset = matrix_shape("diagonal", x), as_integer(offset, "offset")
    top, left = max(-offset, 0), max(offset, 0)
    shape = (*x.shape[:-2], max(min(rows - top, columns - left), 0))
    if not prod(shape):
        return filled(0, shape, x.dtype, x.device)
    return gather(x, Window(shape, (*contiguous_strides(x.shape)[:-2], columns + 1), top * columns + left))


def matrix_shape(name: str, x: Node) -> tuple[int, int]:
    """The rows and columns of a matrix, or of each in a stack."""
    if len(x.shape) < 2:
        raise InvalidValueError(f"{name} expected a matrix or a stack of them, got shape {x.shape}")
    return x.shape[-2], x.shape[-1]
