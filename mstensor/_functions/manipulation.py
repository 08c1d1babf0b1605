"""Functions that rearrange elements. Each gives an independent tensor."""

from collections.abc import Sequence

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format
from mstensor._base.shapes import ShapeLike, as_integers, checked_axes, checked_axis, checked_shape
from mstensor._engine.eager import apply
from mstensor._ir.node import Node, reshape
from mstensor._ops import movement, taking
from mstensor._ops.elementwise import describe
from mstensor._tensor.operators import array_operand, operand
from mstensor._tensor.tensor import Tensor, checked_tensor


def permute_dims(x: Tensor, /, axes: Sequence[int]) -> Tensor:
    """Put the axes in another order."""
    result = Tensor(apply(movement.permute, operand(x), axes))
    if (layout := x.layout) and "".join(layout[axis] for axis in axes) == Format.NHWC.name:
        result._layout = Format.NHWC
    return result


def broadcast_to(x: Tensor, /, shape: ShapeLike) -> Tensor:
    """Repeat the elements along new axes and axes of length 1."""
    return checked_tensor(x)._result(movement.broadcast_to, shape)


def squeeze(x: Tensor, /, axis: int | Sequence[int] | None = None) -> Tensor:
    """Remove axes of length 1: those named, or all of them."""
    return Tensor(apply(_squeezed, operand(x), axis))


def _squeezed(node: Node, axis: int | Sequence[int] | None) -> Node:
    shape = node.shape
    axes = [each for each, dim in enumerate(shape) if dim == 1] if axis is None else checked_axes(axis, len(shape))
    if any(shape[each] != 1 for each in axes):
        raise InvalidValueError(f"squeeze expected length 1 on axis {axis}, got shape {shape}")
    return reshape(node, tuple(dim for each, dim in enumerate(shape) if each not in axes))


def expand_dims(x: Tensor, /, axis: int | Sequence[int] = 0) -> Tensor:
    """Insert axes of length 1 at the given positions of the result."""
    return Tensor(apply(_expanded, operand(x), axis))


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have, or flattened if `axis` is None."""
    _, *others = _parts("concat", arrays)
    return arrays[0]._result(_joined, axis, *others)


def _joined(first: Node, axis: int | None, *others: Node) -> Node:
    if axis is None:
        return movement.concat([reshape(part, (part.size,)) for part in (first, *others)], 0)
    return movement.concat([first, *others], axis)


def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return Tensor(apply(_stacked, axis, *_parts("stack", arrays)))


def _stacked(axis: int, *parts: Node) -> Node:
    for part in parts:
        if part.shape != parts[0].shape:
            raise InvalidValueError(f"stack expected equal shapes, got {describe([parts[0], part])}")
    axis = checked_axis(axis, len(parts[0].shape) + 1)
    return movement.concat([_expanded(part, axis) for part in parts], axis)


def take(x: Tensor, indices: Tensor | Array | Sequence[int], /, *, axis: int | None = None) -> Tensor:
    """Pick slices along an axis, or elements of the flattened tensor if `axis` is None. Negative indices count back."""
    return checked_tensor(x)._result(_taken, array_operand(indices, operand(x)), axis)


def _taken(x: Node, indices: Node, axis: int | None) -> Node:
    return taking.take(reshape(x, (x.size,)), indices, 0) if axis is None else taking.take(x, indices, axis)


def _parts(name: str, arrays: Sequence[Tensor]) -> list[Node]:
    if not isinstance(arrays, Sequence):
        raise InvalidTypeError(f"{name} expected a list or tuple of tensors, got {type(arrays).__name__}")
    parts = [operand(each) for each in arrays]
    if not parts:
        raise InvalidValueError(f"{name} expected at least one tensor, got none")
    return parts


def _expanded(node: Node, axis: int | Sequence[int]) -> Node:
    shape = list(node.shape)
    for each in sorted(checked_axes(axis, len(shape) + len(as_integers(axis, "axes")))):
        shape.insert(each, 1)
    return reshape(node, checked_shape(shape, node.dtype))
