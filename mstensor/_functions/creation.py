"""Tensors from data."""

from typing import Any, overload

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import Array, DTypeLike, as_dtype, float32, from_numpy
from mstensor._base.errors import ExportError, InvalidTypeError
from mstensor._base.layout import LayoutLike
from mstensor._base.shapes import ShapeLike, checked_shape, reshaped
from mstensor._ir.node import leaf
from mstensor._tensor.conversion import as_array, from_bytes
from mstensor._tensor.exports import borrow
from mstensor._tensor.tensor import Tensor

_DLPACK_HOSTS = (1, 3, 11, 13)  # Plain memory, pinned by CUDA or ROCm, and managed by CUDA.


def tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    name: str = "",
    layout: LayoutLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """A tensor with a copy of `data`: a number, nested sequences, an array or a tensor.

    Python floats give float32 and ints int64; arrays keep their type. A `dtype` that would lose meaning, such as an
    integer type for floats or one too narrow for the values, is refused: `astype` is the explicit way.
    """
    if isinstance(data, Tensor):
        layout = data._layout if layout is None and shape is None and data.ndim == 4 else layout
        data, device = data._host(), data.device if device is None else device
    array = as_array(data, None if dtype is None else as_dtype(dtype))
    if shape is not None:
        array = array.reshape(reshaped(array.shape, shape, from_numpy(array.dtype)))
    return _uploaded(array, device)._labelled(name, layout)


@overload
def create_tensor(name: str, obj: Any, /, *, device: DeviceLike = None) -> Tensor: ...
@overload
def create_tensor(
    name: str, dtype: DTypeLike, shape: ShapeLike, buffer: Any, *, device: DeviceLike = None
) -> Tensor: ...
def create_tensor(
    name: str, dtype: Any, shape: ShapeLike | None = None, buffer: Any = None, *, device: DeviceLike = None
) -> Tensor:
    """MSTensor's constructors: from an object as `tensor` reads it, or from a buffer's bytes in native order."""
    if shape is None and buffer is None:
        return tensor(dtype, name=name, device=device)
    stored = as_dtype(dtype)
    if shape is None:
        raise InvalidTypeError("expected a shape for the buffer, got None")
    result = _uploaded(from_bytes(buffer, stored, checked_shape(shape, stored)), device)._labelled(name, None)
    if isinstance(dtype, int):
        result._generic_code = int(dtype)
    return result


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = float32,
    *,
    name: str = "",
    layout: LayoutLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """A tensor whose elements are whatever its memory held."""
    stored, target = as_dtype(dtype), resolve_device(device)
    dims = checked_shape(shape, stored)
    return Tensor(leaf(target.empty(dims, stored), dims, stored, target))._labelled(name, layout)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """A tensor on the memory of any object with `__dlpack__`, on `cpu` unless `device` says otherwise.

    The data is copied only if it is strided or unaligned, if it must move to a `gpu`, or if `copy` is true.
    A producer on another kind of device, such as CUDA, is asked for host memory if `device` or `copy` is given.
    """
    if not hasattr(x, "__dlpack__"):
        raise InvalidTypeError(f"expected an object with __dlpack__, got {type(x).__name__}")
    # Only where it is needed, since a producer of the older protocol takes neither option.
    must_move = (device is not None or copy is not None) and not _is_on_host(x)
    try:
        array = as_array(np.from_dlpack(x, device="cpu", copy=copy) if must_move else np.from_dlpack(x))
    except (BufferError, RuntimeError) as error:
        raise ExportError(f"expected host memory through DLPack, got: {error}") from error
    target = CPU if device is None else resolve_device(device)
    if (must_move or not copy) and target is CPU and array.flags.c_contiguous and array.flags.aligned:
        return Tensor(borrow(array))
    if copy is False:
        raise ExportError(f"expected contiguous data for cpu without a copy, got strides {array.strides} for {target}")
    return _uploaded(array, target)


def _is_on_host(producer: Any) -> bool:
    return not hasattr(producer, "__dlpack_device__") or producer.__dlpack_device__()[0] in _DLPACK_HOSTS


def _uploaded(array: Array, device: DeviceLike) -> Tensor:
    target = resolve_device(device)
    return Tensor(leaf(target.upload(array), array.shape, from_numpy(array.dtype), target))
