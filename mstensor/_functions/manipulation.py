"""Functions that rearrange elements. Those that only reshape, reorder or split axes give views."""

from collections.abc import Callable, Sequence
from typing import Literal

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Axes, ShapeLike, broadcast, checked_axis
from mstensor._engine.eager import apply
from mstensor._ir.node import Node
from mstensor._ops import movement, rearranging, taking
from mstensor._ops.elementwise import describe
from mstensor._tensor import codes
from mstensor._tensor.operands import array_operand, operand, real_tensor
from mstensor._tensor.tensor import Tensor, checked_tensor


def permute_dims(x: Tensor, /, axes: Sequence[int]) -> Tensor:
    """Put the axes in another order."""
    return checked_tensor(x)._permuted(axes)


def matrix_transpose(x: Tensor, /) -> Tensor:
    """Swap the last two axes."""
    return checked_tensor(x).mT


def moveaxis(x: Tensor, source: int | Sequence[int], destination: int | Sequence[int], /) -> Tensor:
    """Move some axes to other positions. The rest keep their order."""
    return checked_tensor(x)._rearranged(rearranging.move_axes, source, destination)


def reshape(x: Tensor, /, shape: ShapeLike, *, copy: bool | None = None) -> Tensor:
    """Give the elements another shape, of which one length may be -1. It is a view unless `copy` is true."""
    view = checked_tensor(x).reshape(shape)
    return view.copy() if copy else view


def broadcast_arrays(*arrays: Tensor) -> list[Tensor]:
    """Broadcast tensors to their common shape."""
    nodes = [operand(each) for each in arrays]
    if (shape := broadcast([(), *(each.shape for each in nodes)])) is None:
        raise InvalidValueError(f"broadcast_arrays expected shapes that broadcast together, got {describe(nodes)}")
    return [broadcast_to(each, shape) for each in arrays]


def broadcast_to(x: Tensor, /, shape: ShapeLike) -> Tensor:
    """Repeat the elements along new axes and axes of length 1."""
    return checked_tensor(x)._picked(movement.broadcast_to, shape)


def squeeze(x: Tensor, /, axis: int | Sequence[int] | None = None) -> Tensor:
    """Remove axes of length 1: those named, or all of them."""
    return checked_tensor(x).squeeze(axis)


def expand_dims(x: Tensor, /, axis: int | Sequence[int] = 0) -> Tensor:
    """Insert axes of length 1 at the given positions of the result."""
    return checked_tensor(x)._rearranged(rearranging.expand, axis)


def concat(arrays: Sequence[Tensor], /, axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have, or flattened if `axis` is None."""
    result = _joined("concat", _concatenated, axis, arrays)
    result._layout = arrays[0]._layout if result.ndim == 4 else None
    return result


def _concatenated(axis: int | None, *parts: Node) -> Node:
    if axis is None:
        return movement.concat([rearranging.flattened(part) for part in parts], 0)
    return movement.concat(parts, axis)


def stack(arrays: Sequence[Tensor], /, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return _joined("stack", _stacked, axis, arrays)


def _stacked(axis: int, *parts: Node) -> Node:
    for part in parts:
        if part.shape != parts[0].shape:
            raise InvalidValueError(f"stack expected equal shapes, got {describe([parts[0], part])}")
    axis = checked_axis(axis, len(parts[0].shape) + 1)
    return movement.concat([rearranging.expand(part, axis) for part in parts], axis)


def take(x: Tensor, indices: Tensor | Array | Sequence[int], /, axis: int | None = None) -> Tensor:
    """Pick slices along an axis, or elements of the flattened tensor if `axis` is None. Negative indices count back."""
    return checked_tensor(x).take(indices, axis)


def take_along_axis(x: Tensor, indices: Tensor, /, axis: int = -1) -> Tensor:
    """Pick from each line along an axis the elements that the matching line of indices names."""
    return checked_tensor(x)._picked(taking.take_along_axis, array_operand(indices, operand(x)), axis)


def unstack(x: Tensor, /, axis: int = 0) -> tuple[Tensor, ...]:
    """Split into the slices along an axis, which they lose."""
    before = [slice(None)] * checked_axis(axis, checked_tensor(x).ndim)
    return tuple(x[*before, at, ...] for at in range(x.shape[len(before)]))


def flip(x: Tensor, /, axis: Axes = None) -> Tensor:
    """Reverse the order of the elements along some axes, or along all."""
    view = checked_tensor(x)._rearranged(rearranging.flip, axis)
    view._layout = x._layout
    return view


def roll(x: Tensor, /, shift: int | Sequence[int], axis: Axes = None) -> Tensor:
    """Shift the elements along some axes, or through the flattened tensor. What leaves one end enters at the other."""
    return checked_tensor(x)._picked(rearranging.roll, shift, axis)


def repeat(x: Tensor, repeats: int | Tensor, /, axis: int | None = None) -> Tensor:
    """Repeat each slice along an axis, or each element of the flattened tensor, by one count or by one for each."""
    return checked_tensor(x).repeat(repeats, axis)


def tile(x: Tensor, repetitions: Sequence[int], /) -> Tensor:
    """Put copies side by side, so many along each of the last axes."""
    return checked_tensor(x)._picked(rearranging.tile, repetitions)


def tril(x: Tensor, /, k: int = 0) -> Tensor:
    """Zero each matrix above the diagonal that lies k above the main one."""
    return real_tensor(x)._result(rearranging.triangle, k, True)


def triu(x: Tensor, /, k: int = 0) -> Tensor:
    """Zero each matrix below the diagonal that lies k above the main one."""
    return real_tensor(x)._result(rearranging.triangle, k, False)


def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> list[Tensor]:
    """Spread each vector over a grid with an axis for each. With the indexing "xy", the first two axes are swapped."""
    if indexing not in ("xy", "ij"):
        raise InvalidValueError(f"meshgrid expected the indexing 'xy' or 'ij', got {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = zip(map(checked_tensor, arrays), axes, strict=True)
    return broadcast_arrays(*(each.reshape([each.size] + [1] * (len(axes) - axis - 1)) for each, axis in lines))


def _joined(name: str, build: Callable[..., Node], axis: int | None, arrays: Sequence[Tensor]) -> Tensor:
    if not isinstance(arrays, Sequence):
        raise InvalidTypeError(f"{name} expected a list or tuple of tensors, got {type(arrays).__name__}")
    parts = [operand(each) for each in arrays]
    if not parts:
        raise InvalidValueError(f"{name} expected at least one tensor, got none")
    result = Tensor(apply(build, axis, *parts))
    if any(each._quantization for each in arrays):
        sources = [(each._quantization, part) for each, part in zip(arrays, parts, strict=True)]
        result._quantization = codes.moved(lambda *labels: build(axis, *labels), sources)
    return result
