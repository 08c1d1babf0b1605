"""Arithmetic that is neither one row of the op table nor a reduction."""

from collections.abc import Sequence

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import Array, DTypeLike
from mstensor._base.shapes import Axes
from mstensor._engine.eager import apply
from mstensor._ops import contractions, movement, reductions, statistics
from mstensor._ops import matmul as products
from mstensor._tensor.operands import Operand, array_operand, array_operands, operand
from mstensor._tensor.tensor import Tensor, checked_tensor


def astype(x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None) -> Tensor:
    """Cast to another type as NumPy does: floats are truncated, and integers wrap.

    With `copy=False`, a tensor that has the type and the device already is returned itself.
    """
    if device is None or resolve_device(device) is checked_tensor(x).device:
        return checked_tensor(x).astype(dtype, copy=copy)
    return x.astype(dtype, copy=False).to(device)


def clip(x: Tensor, /, min: "Operand | None" = None, max: "Operand | None" = None) -> Tensor:
    """Limit the elements to a range. A bound may be left out, and NaN stays NaN."""
    return checked_tensor(x).clip(min, max)


def softmax(x: Tensor, /, axis: Axes = -1) -> Tensor:
    """Take exponentials that sum to 1 along an axis."""
    return checked_tensor(x)._result(reductions.softmax, axis)


def matmul(x1: Tensor | Array, x2: Tensor | Array, /) -> Tensor:
    """Multiply matrices. Leading dimensions broadcast, and a vector counts as one row or one column."""
    return Tensor(apply(products.matmul, *array_operands(x1, x2)))


def tensordot(x1: Tensor, x2: Tensor, /, axes: int | Sequence[Sequence[int]] = 2) -> Tensor:
    """Sum the products over pairs of axes: so many last of the first and first of the second, or those of two lists."""
    return Tensor(apply(contractions.tensordot, *array_operands(x1, x2), axes))


def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Take the dot products of the vectors along an axis. The other axes broadcast.

    Complex elements of `x1` are conjugated.
    """
    return Tensor(apply(contractions.vecdot, *array_operands(x1, x2), axis))


def diff(
    x: Tensor, /, n: int = 1, axis: int = -1, *, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """Subtract from each element the one before it along an axis, n times over.

    `prepend` and `append` are joined to the ends first.
    """
    like = operand(x)
    ends = (None if each is None else array_operand(each, like) for each in (prepend, append))
    return x._result(statistics.differences, axis, n, *ends)


def stop_gradient(x: Tensor, /) -> Tensor:
    """Keep the value, but pass no gradient back through it."""
    return checked_tensor(x)._derived(movement.stop_gradient)
