"""Functions that rearrange elements. Each gives an independent tensor."""

from collections.abc import Sequence

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format
from mstensor._base.shapes import ShapeLike, as_integers, checked_axes, checked_axis, checked_shape
from mstensor._engine.evaluation import finish
from mstensor._ir.node import Node, reshape
from mstensor._ops import structure
from mstensor._ops.elementwise import describe
from mstensor._tensor.operators import array_operand, operand
from mstensor._tensor.tensor import Tensor, checked_tensor


def permute_dims(x: Tensor, /, axes: Sequence[int]) -> Tensor:
    """Put the axes in another order."""
    result = Tensor(finish(structure.permute(operand(x), axes)))
    if (layout := x.layout) and "".join(layout[axis] for axis in axes) == Format.NHWC.name:
        result._layout = Format.NHWC
    return result


def broadcast_to(x: Tensor, /, shape: ShapeLike) -> Tensor:
    """Repeat the elements along new axes and axes of length 1."""
    return checked_tensor(x)._result(structure.broadcast_to(operand(x), shape))


def squeeze(x: Tensor, /, axis: int | Sequence[int] | None = None) -> Tensor:
    """Remove axes of length 1: those named, or all of them."""
    node = operand(x)
    shape = node.shape
    axes = [each for each, dim in enumerate(shape) if dim == 1] if axis is None else checked_axes(axis, len(shape))
    if any(shape[each] != 1 for each in axes):
        raise InvalidValueError(f"squeeze expected length 1 on axis {axis}, got shape {shape}")
    return Tensor(finish(reshape(node, tuple(dim for each, dim in enumerate(shape) if each not in axes))))


def expand_dims(x: Tensor, /, axis: int | Sequence[int] = 0) -> Tensor:
    """Insert axes of length 1 at the given positions of the result."""
    return Tensor(finish(_expanded(operand(x), axis)))


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have, or flattened if `axis` is None."""
    parts = _parts("concat", arrays)
    if axis is None:
        parts, axis = [reshape(part, (part.size,)) for part in parts], 0
    return arrays[0]._result(structure.concat(parts, axis))


def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _parts("stack", arrays)
    for part in parts:
        if part.shape != parts[0].shape:
            raise InvalidValueError(f"stack expected equal shapes, got {describe([parts[0], part])}")
    axis = checked_axis(axis, len(parts[0].shape) + 1)
    return Tensor(finish(structure.concat([_expanded(part, axis) for part in parts], axis)))


def take(x: Tensor, indices: Tensor | Array | Sequence[int], /, *, axis: int | None = None) -> Tensor:
    """Pick slices along an axis, or elements of the flattened tensor if `axis` is None. Negative indices count back."""
    node = operand(x)
    if axis is None:
        node, axis = reshape(node, (node.size,)), 0
    return x._result(structure.take(node, array_operand(indices, node.device), axis))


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
