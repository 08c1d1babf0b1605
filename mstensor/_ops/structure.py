"""Builds the ops that move data, and matmul.

Slicing and permuting are both `GATHER` of a `Window`. Its mirror image, `ASSEMBLE`, writes tensors into windows of
zeros, and so serves concatenation and the gradient of `GATHER`.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from mstensor._base.dtypes import KINDS, bool_, summed_in
from mstensor._base.errors import InvalidIndexError, InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import (
    Shape,
    ShapeLike,
    broadcast,
    checked_axes,
    checked_axis,
    checked_shape,
    contiguous_strides,
)
from mstensor._ir.device import Device
from mstensor._ir.node import Node, Op, reshape
from mstensor._ops.elementwise import common_device, convert, describe, filled

GATHER = Op("gather")  # Params: a window of the input.
ASSEMBLE = Op("assemble")  # Params: one window of the result for each input. They do not overlap.
TAKE = Op("take")  # Inputs: a tensor and 1-d indices. Params: the axis.
UNTAKE = Op("untake")  # The gradient of TAKE: sums slices into the places that the indices name.
MATMUL = Op("matmul")  # Inputs of shapes (batch or 1, m, k) and (batch or 1, k, n).
TRANSFER = Op("transfer")  # The input's value on the node's device.


class Window(NamedTuple):
    """Some elements of a contiguous tensor: the one at `index` is at `offset + index @ strides`."""

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0


def gather(x: Node, window: Window) -> Node:
    """A window's elements as a contiguous tensor."""
    in_order = zip(window.shape, window.strides, contiguous_strides(window.shape), strict=True)
    if prod(window.shape) == x.size and all(dim == 1 or stride == own for dim, stride, own in in_order):
        return reshape(x, window.shape)
    return Node(GATHER, (x,), window.shape, x.dtype, x.device).with_params(window)


def assemble(parts: Sequence[Node], windows: Sequence[Window], shape: Shape) -> Node:
    """Zeros of `shape`, with each part written into its window."""
    return Node(ASSEMBLE, tuple(parts), shape, parts[0].dtype, parts[0].device).with_params(tuple(windows))


def permute(x: Node, axes: Sequence[int]) -> Node:
    """`x` with its axes in another order."""
    order = checked_axes(axes, len(x.shape))
    if len(order) != len(x.shape):
        raise InvalidValueError(f"expected an order of all the axes of shape {x.shape}, got {axes}")
    strides = contiguous_strides(x.shape)
    return gather(x, Window(tuple(x.shape[axis] for axis in order), tuple(strides[axis] for axis in order)))


def transpose(x: Node) -> Node:
    """`x` with its last two axes swapped."""
    if len(x.shape) < 2:
        raise InvalidValueError(f"expected a matrix or a stack of them, got shape {x.shape}")
    return permute(x, [*range(len(x.shape) - 2), -1, -2])


def broadcast_to(x: Node, shape: ShapeLike) -> Node:
    """`x` repeated along new and unit axes."""
    dims = checked_shape(shape, x.dtype)
    if broadcast([x.shape, dims]) != dims:
        raise InvalidValueError(f"expected a shape that {x.shape} broadcasts to, got {dims}")
    return convert(x, x.dtype, dims)


def concat(parts: Sequence[Node], axis: int) -> Node:
    """Tensors joined along an axis that they have."""
    common_device("concat", parts)
    first = parts[0].shape
    axis = checked_axis(axis, len(first))
    for part in parts:
        if len(part.shape) != len(first) or _with_dim(part.shape, axis, first[axis]) != first:
            raise InvalidValueError(
                f"concat expected shapes that differ only on axis {axis}, got {describe([parts[0], part])}"
            )
    dtype = promote({part.dtype for part in parts})
    shape = checked_shape(_with_dim(first, axis, sum(part.shape[axis] for part in parts)), dtype)
    strides = contiguous_strides(shape)
    windows, start = [], 0
    for part in parts:
        windows.append(Window(part.shape, strides, start * strides[axis]))
        start += part.shape[axis]
    return assemble([convert(part, dtype) for part in parts], windows, shape)


def take(x: Node, indices: Node, axis: int) -> Node:
    """Slices of `x` along an axis, which the shape of `indices` replaces."""
    common_device("take", [x, indices])
    axis = checked_axis(axis, len(x.shape))
    if indices.size and KINDS[indices.dtype] not in "iu":
        raise InvalidTypeError(f"take expected integer indices, got {describe([x, indices])}")
    if indices.size and not x.shape[axis]:
        raise InvalidIndexError(f"take expected elements along axis {axis}, got {describe([x, indices])}")
    shape = checked_shape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype)
    inputs = x, reshape(indices, (indices.size,))
    taken = Node(TAKE, inputs, _with_dim(x.shape, axis, indices.size), x.dtype, x.device).with_params(axis)
    return reshape(taken, shape)


def untake(slices: Node, indices: Node, axis: int, shape: Shape) -> Node:
    """Zeros of `shape`, with each slice added where `take` would have found it."""
    if slices.size == 0:
        return filled(0, shape, slices.dtype, slices.device)
    wide = convert(slices, summed_in(slices.dtype))
    return convert(Node(UNTAKE, (wide, indices), shape, wide.dtype, wide.device).with_params(axis), slices.dtype)


def matmul(a: Node, b: Node) -> Node:
    """The matrix product, with NumPy's rules for vectors and stacks."""
    device = common_device("matmul", [a, b])
    dtype = promote([a.dtype, b.dtype])
    if dtype is bool_:
        raise InvalidTypeError(f"matmul expected integer or float operands, got {describe([a, b])}")
    if not a.shape or not b.shape:
        raise InvalidValueError(f"matmul expected operands of 1 or more dimensions, got {describe([a, b])}")
    rows, columns = a.shape[-2:-1], b.shape[1:][-1:]
    m, k, n = prod(rows), a.shape[-1], prod(columns)
    if b.shape[-2:][0] != k:
        raise InvalidValueError(f"matmul expected equal inner dimensions, got {describe([a, b])}")
    stack = broadcast([a.shape[:-2], b.shape[:-2]])
    if stack is None:
        raise InvalidValueError(f"matmul expected leading dimensions that broadcast, got {describe([a, b])}")
    shape = checked_shape(stack + rows + columns, dtype)
    if a.size == 0 or b.size == 0:
        return filled(0, shape, dtype, device)

    wide = summed_in(dtype)
    left, right = _as_stack(convert(a, wide), stack, m, k), _as_stack(convert(b, wide), stack, k, n)
    if right.shape[0] == 1:
        left = reshape(left, (1, left.size // k, k))
    product_shape = max(left.shape[0], right.shape[0]), left.shape[1], n
    return convert(reshape(Node(MATMUL, (left, right), product_shape, wide, device), shape), dtype)


def transfer(x: Node, device: Device) -> Node:
    """`x` on a device."""
    return x if device is x.device else Node(TRANSFER, (x,), x.shape, x.dtype, device)


def _as_stack(x: Node, stack: Shape, rows: int, columns: int) -> Node:
    if prod(x.shape[:-2]) not in (1, prod(stack)):
        x = convert(x, x.dtype, (*stack, rows, columns))
    return reshape(x, (prod(x.shape[:-2]), rows, columns))


def _with_dim(shape: Shape, axis: int, dim: int) -> Shape:
    return (*shape[:axis], dim, *shape[axis + 1 :])
