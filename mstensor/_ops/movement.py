"""Ops that move elements by a fixed pattern.

Slicing and permuting are both `GATHER` of a `Window`. Its mirror image, `ASSEMBLE`, writes tensors into windows of
zeros, and so serves concatenation and the gradient of `GATHER`.
"""

from collections.abc import Sequence

from mstensor._base.copying import copy
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import (
    Shape,
    ShapeLike,
    broadcast,
    checked_axes,
    checked_axis,
    checked_shape,
    contiguous_strides,
    with_dim,
)
from mstensor._ir.device import Device
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive, View, zero_gradient
from mstensor._ir.window import Window
from mstensor._ops.elementwise import common_device, convert, describe


def _assemble(windows: Sequence[Window], out: Array, *parts: Array) -> None:
    if sum(part.size for part in parts) < out.size:
        out.fill(0)
    for part, window in zip(parts, windows, strict=True):
        if part.size:
            copy(part, window.of(out))


GATHER = View("gather", lambda g, node: (assemble([g], [node.params], node.inputs[0].shape),))
# Params: one window of the result for each input.
ASSEMBLE = Primitive("assemble", _assemble, lambda g, node: [gather(g, window) for window in node.params])
# The input's value on the node's device. It belongs to neither device, so the planner runs it.
TRANSFER = Primitive("transfer", lambda _, out, x: copy(x, out), lambda g, node: (transfer(g, node.inputs[0].device),))
STOP_GRADIENT = View("stop_gradient", zero_gradient)


def gather(x: Node, window: Window) -> Node:
    """A window's elements. For its gradient, it must show none twice: `broadcast_to` is the way to repeat."""
    if window.covers(x.size):
        return reshape(x, window.shape)
    return Node(GATHER, (x,), window.shape, x.dtype, x.device).with_params(window)


def assemble(parts: Sequence[Node], windows: Sequence[Window], shape: Shape) -> Node:
    """Zeros of `shape`, with each part written into its window. The windows do not overlap."""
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
        if len(part.shape) != len(first) or with_dim(part.shape, axis, first[axis]) != first:
            raise InvalidValueError(
                f"concat expected shapes that differ only on axis {axis}, got {describe([parts[0], part])}"
            )
    dtype = promote({part.dtype for part in parts})
    shape = checked_shape(with_dim(first, axis, sum(part.shape[axis] for part in parts)), dtype)
    strides = contiguous_strides(shape)
    windows, start = [], 0
    for part in parts:
        windows.append(Window(part.shape, strides, start * strides[axis]))
        start += part.shape[axis]
    return assemble([convert(part, dtype) for part in parts], windows, shape)


def transfer(x: Node, device: Device) -> Node:
    """`x` on a device."""
    return x if device is x.device else Node(TRANSFER, (x,), x.shape, x.dtype, device)


def stop_gradient(x: Node) -> Node:
    """`x` as a constant of any gradient."""
    return Node(STOP_GRADIENT, (x,), x.shape, x.dtype, x.device)
