"""Constant tensors. They are filled on their device, and have a value in graph mode too."""

from typing import Any

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import DTypeLike, as_dtype, float32, from_numpy
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import ShapeLike, as_integers, checked_shape
from mstensor._engine.evaluation import values
from mstensor._ir.node import Node, leaf
from mstensor._ir.window import Window
from mstensor._ops.elementwise import filled
from mstensor._ops.movement import assemble
from mstensor._tensor.conversion import as_array
from mstensor._tensor.tensor import Tensor


def zeros(shape: ShapeLike, dtype: DTypeLike | None = float32, *, device: DeviceLike = None) -> Tensor:
    """A tensor of zeros, whose `is_zero` holds until it is written."""
    result = _constant(shape, 0, dtype, device)
    result._made_as_zeros = True
    return result


def ones(shape: ShapeLike, dtype: DTypeLike | None = float32, *, device: DeviceLike = None) -> Tensor:
    """A tensor of ones."""
    return _constant(shape, 1, dtype, device)


def full(shape: ShapeLike, fill_value: Any, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A tensor with one number in every element. The number gives the type, or must fit `dtype`, as in `tensor`."""
    refuse_dtype("fill_value", fill_value)
    value = as_array(fill_value, None if dtype is None else as_dtype(dtype))
    if value.ndim:
        raise InvalidValueError(f"expected one number to fill with, got data of shape {value.shape}")
    return _constant(shape, value.item(), from_numpy(value.dtype), device)


def eye(
    n: int, m: int | None = None, dtype: DTypeLike | None = float32, *, k: int = 0, device: DeviceLike = None
) -> Tensor:
    """A matrix of `n` rows and `m` columns (by default `n`), with ones on the diagonal `k` above the main one."""
    refuse_dtype("m", m)
    stored = as_dtype(dtype)
    rows, columns = checked_shape((n, n if m is None else m), stored)
    (shift,) = as_integers([k], "diagonal")
    top, left = max(-shift, 0), max(shift, 0)
    diagonal = Window((max(min(rows - top, columns - left), 0),), (columns + 1,), top * columns + left)
    return _computed(assemble([filled(1, diagonal.shape, stored, resolve_device(device))], [diagonal], (rows, columns)))


def none(dtype: DTypeLike | None = float32, *, device: DeviceLike = None) -> Tensor:
    """A placeholder for a tensor that is absent. It has no elements, and its `is_none` holds."""
    result = _constant((0,), 0, dtype, device)
    result._is_none = True
    return result


def refuse_dtype(name: str, value: object) -> None:
    """A `DataType` is an integer, so one in the wrong position would pass for a number."""
    if isinstance(value, DataType):
        raise InvalidTypeError(f"expected a number as {name}, got the type {value}: pass it as dtype=")


def _constant(shape: ShapeLike, value: float, dtype: DTypeLike | None, device: DeviceLike) -> Tensor:
    stored = as_dtype(dtype)
    return _computed(filled(value, checked_shape(shape, stored), stored, resolve_device(device)))


def _computed(node: Node) -> Tensor:
    return Tensor(leaf(values([node])[0].data, node.shape, node.dtype, node.device))
