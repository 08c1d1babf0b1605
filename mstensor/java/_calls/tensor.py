"""The calls behind `MSTensor`'s own methods."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.cpu.memory import host_empty
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base import dtypes
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, WIDTHS, Array, as_dtype
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.limits import NONE, on_cpu
from mstensor._base.shapes import Shape, checked_shape
from mstensor._ir.node import Node, leaf
from mstensor._tensor.tensor import Tensor
from mstensor._tensor.writes import refill, replace_with_array
from mstensor.java import _holds
from mstensor.java._wire import KINDS, Description, address_of, check_array_length

_BYTES, _FLOATS = np.dtype(np.uint8), np.dtype(np.float32)


def create(name: str, code: int, shape: Shape, data: Array) -> Tensor:
    """A tensor that MindSpore Lite would agree to make, from raw bytes or from elements."""
    dtype = as_dtype(code)
    if prod(checked_shape(shape, dtype)) == 0:
        raise InvalidValueError(f"expected dimensions of 1 or more, got shape {shape}")
    return _made(name, code, shape, _as_stored(data, dtype, shape), None)


def allocate(nbytes: int) -> tuple[_holds.Opaque, int, bool]:
    """Memory for a tensor that Java keeps itself, its address, and whether it counts against a limit."""
    memory = host_empty((nbytes,), _BYTES)
    return _holds.Opaque(memory, nbytes), address_of(memory), on_cpu.limit < NONE


def promote(handle: int, is_on_cpu: bool, name: str, code: int, shape: Shape, data: Array | int) -> None:
    """Take over a tensor that Java has kept so far. `data` is its bytes, or the id of the hold on its memory."""
    memory = _holds.objects[data] if isinstance(data, int) else data
    tensor = _holds.objects[handle] = _made(name, code, shape, memory, CPU if is_on_cpu else "gpu")
    tensor._handle = handle
    if isinstance(data, int):
        _holds.forget(data)


def _made(name: str, code: int, shape: Shape, memory: Array, where: DeviceLike) -> Tensor:
    dtype, device = as_dtype(code), resolve_device(where)
    # Deferred, since it may be no more than the input of a model, which reads it on the host.
    tensor = Tensor(leaf(device.defer(np.ndarray(shape, NUMPY_TYPES[dtype], memory)), shape, dtype, device))
    tensor.name = name
    tensor._generic_code = code
    return tensor


def _as_stored(data: Array, dtype: DataType, shape: Shape) -> Array:
    """Java's raw bytes, or its elements, as those of a tensor."""
    stored = NUMPY_TYPES[dtype]
    if data.dtype not in (_BYTES, stored) and (dtype, data.dtype) != (dtypes.float16, _FLOATS):
        raise InvalidTypeError(f"expected {dtype} data, got {data.dtype}")
    _check_count(data.dtype, data.size, dtype, shape)
    if data.dtype == _BYTES:
        return data.view(stored)
    with np.errstate(over="ignore"):
        return data.astype(stored, copy=False)


def _check_count(given: np.dtype[Any], count: int, dtype: DataType, shape: Shape) -> None:
    size = prod(shape)
    if given != _BYTES and count != size:
        raise InvalidValueError(f"expected {size} elements, got {count}")
    if given == _BYTES and count != (nbytes := size * WIDTHS[dtype]):
        raise InvalidValueError(f"expected {nbytes} bytes for {dtype} of shape {shape}, got {count}")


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
    spec, wanted = (tensor._node or tensor._named()._node or tensor._value()).spec, KINDS[kind]
    if wanted is _BYTES:
        check_array_length(spec.nbytes)
        return tensor._host().reshape(-1).view(_BYTES)
    check_array_length(spec.size)
    if NUMPY_TYPES[spec.dtype] is wanted:
        return tensor._host()
    if NUMPY_TYPES[spec.dtype] != wanted and (spec.dtype, wanted) != (dtypes.float16, _FLOATS):
        raise InvalidTypeError(f"expected a tensor of {wanted}, got {spec.dtype}")
    return tensor._host().astype(wanted)


def write(tensor: Tensor, data: Array) -> None:
    """Make `data`, which Java has just filled, the new value."""
    spec = (tensor._node or tensor._named()._node or tensor._value()).spec
    if data.dtype is not NUMPY_TYPES[spec.dtype]:
        data = _as_stored(data, spec.dtype, spec.shape)
    replace_with_array(tensor, data, spec.device.adopt)


def fill(tensor: Tensor, kind: int, count: int, copy_to: Callable[[int], object]) -> None:
    """`write` for large data, which Java copies to an address: the tensor's own, if nothing else can see that."""
    given = KINDS[kind]

    def in_place(node: Node) -> None:
        _check_count(given, count, node.spec.dtype, node.spec.shape)
        copy_to(address_of(node.data))

    spec = tensor._value().spec
    is_exact = given is _BYTES or given == NUMPY_TYPES[spec.dtype]
    if not (is_exact and spec.device is CPU and refill(tensor, in_place)):
        data = host_empty((count,), given)
        copy_to(address_of(data))
        write(tensor, data)


def set_shape(tensor: Tensor, shape: Shape) -> None:
    """Change the shape in place."""
    tensor.set_shape(shape)


def reshape(tensor: Tensor, shape: Shape) -> Tensor:
    """A view."""
    return tensor.reshape(shape)


free = _holds.free
