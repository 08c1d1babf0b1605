"""The calls behind `MSTensor`'s own methods."""

from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from mstensor._backends.devices import resolve_device
from mstensor._base import dtypes
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, WIDTHS, Array, as_dtype
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape, checked_shape
from mstensor._ir.node import leaf
from mstensor._tensor.tensor import Tensor
from mstensor.java import _holds
from mstensor.java._wire import KINDS, Description, check_array_length

_BYTE, _FLOAT = 0, 4
_BYTES, _FLOATS = KINDS[_BYTE], KINDS[_FLOAT]
_NATURAL_KINDS = {dtypes.float32: _FLOAT, dtypes.float16: _FLOAT, dtypes.int32: 2, dtypes.int64: 3}


@lru_cache(maxsize=256)
def _size_and_type(code: int, shape: Shape) -> tuple[int, DataType, np.dtype[Any]]:
    dtype = as_dtype(code)
    size = prod(checked_shape(shape, dtype)) * WIDTHS[dtype]
    if size == 0:
        raise InvalidValueError(f"expected dimensions of 1 or more, got shape {shape}")
    return size, dtype, NUMPY_TYPES[dtype]


def byte_size(code: int, shape: Shape) -> int:
    """The size of a tensor that MindSpore Lite would agree to make."""
    return _size_and_type(code, shape)[0]


def create(name: str, code: int, shape: Shape, data: Array) -> int:
    """The handle of a new tensor that Java holds. Java knows the rest of its metadata already."""
    size, dtype, stored = _size_and_type(code, shape)
    if data.nbytes != size:
        raise InvalidValueError(f"expected {size} bytes for {stored} of shape {shape}, got {data.nbytes}")
    device = resolve_device(None)
    tensor = Tensor(leaf(device.adopt(np.ndarray(shape, stored, data)), shape, dtype, device))
    tensor.name = name
    tensor._generic_code = code
    return _holds.hold_new_tensor(tensor)


def from_elements(name: str, shape: Shape, data: Array) -> Tensor:
    """A tensor of the Java array's own type. Java's bytes are signed."""
    dtype = dtypes.int8 if data.dtype == _BYTES else dtypes.from_numpy(data.dtype)
    byte_size(dtype, shape)
    return Tensor._from_host(data.view(NUMPY_TYPES[dtype]).reshape(shape), resolve_device(None))._labelled(name, None)


def find(handle: int) -> Tensor | None:
    """The live tensor with this handle, among those that Java holds."""
    tensor: Tensor | None = _holds.objects.get(handle)
    return None if tensor is None or tensor._is_freed else tensor


def describe(handle: int) -> Description | None:
    """The metadata of a live tensor."""
    tensor = find(handle)
    return None if tensor is None else Description(tensor)


def read(tensor: Tensor, kind: int) -> Array:
    """The whole value, for Java to copy into an array of this kind."""
    node = tensor._value()
    if kind == _BYTE:
        check_array_length(node.nbytes)
        return tensor._host().reshape(-1).view(_BYTES)
    wanted, dtype = KINDS[kind], node.dtype
    if NUMPY_TYPES[dtype] != wanted and (kind, dtype) != (_FLOAT, dtypes.float16):
        raise InvalidTypeError(f"expected a {wanted} tensor, got {dtype}")
    check_array_length(node.size)
    return tensor._host().astype(wanted, copy=False)


def read_natural(tensor: Tensor) -> Array:
    """The value in the form that MindSpore Lite's `getData` gives."""
    return read(tensor, _NATURAL_KINDS.get(tensor.dtype, _BYTE))


def write(tensor: Tensor, data: Array) -> None:
    """Make `data`, which Java has just filled, the new value."""
    node = tensor._value()
    stored = NUMPY_TYPES[node.dtype]
    if data.dtype is stored:
        tensor._write(data, node, node.device.adopt)
        return
    if data.dtype == _BYTES:
        if data.size != node.nbytes:
            raise InvalidValueError(f"expected {node.nbytes} bytes for shape {node.shape}, got {data.size}")
        data = data.view(stored)
    elif node.dtype is dtypes.float16 and data.dtype == _FLOATS:
        with np.errstate(over="ignore"):
            data = data.astype(stored)
    tensor._replace(data)


def set_shape(tensor: Tensor, shape: Shape) -> None:
    """Change the shape in place."""
    tensor.set_shape(shape)


def reshape(tensor: Tensor, shape: Shape) -> Tensor:
    """A view."""
    return tensor.reshape(shape)


def convert_layout(tensor: Tensor, layout: str) -> Tensor:
    """The same image with its axes in another order."""
    return tensor.convert_layout(layout)


def to(tensor: Tensor, device: str | None) -> Tensor:
    """The same value on another device."""
    if device is None:
        raise InvalidValueError("expected the device 'cpu' or 'gpu', got null")
    return tensor.to(device)


def free(handle: int) -> None:
    """Free the tensor, unless another wrapper has."""
    tensor = _holds.forget(handle)
    if tensor is not None:
        tensor.free()
