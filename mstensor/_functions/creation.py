"""Tensors from data."""

from collections.abc import Callable, Sequence
from itertools import chain
from numbers import Number
from typing import Any, overload

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, Array, DTypeLike, as_dtype, float32, from_numpy
from mstensor._base.errors import ExportError, InvalidTypeError, InvalidValueError
from mstensor._base.layout import LayoutLike
from mstensor._base.promotion import promote
from mstensor._base.shapes import MAX_RANK, ShapeLike, checked_shape, reshaped
from mstensor._base.trees import leaves_of
from mstensor._engine.evaluation import values
from mstensor._functions.composed import astype
from mstensor._functions.makers import filled_with_symbol, like, refusing_loose_sizes
from mstensor._functions.manipulation import stack
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._ir.node import leaf
from mstensor._ir.symbol import as_int, is_symbol
from mstensor._tensor import codes
from mstensor._tensor.conversion import as_array, as_cast_array, from_bytes
from mstensor._tensor.exports import borrow
from mstensor._tensor.operands import number_class, operand
from mstensor._tensor.tensor import Tensor

_SEQUENCES = frozenset({list, tuple})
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

    Tensors within `data` pass their gradient, and the first of them gives the device.
    """
    if is_symbol(data):
        present = tensor(data.value, dtype, shape=shape, name=name, layout=layout, device=device)
        return filled_with_symbol(as_int(data), present)
    stored = None if dtype is None else as_dtype(dtype)
    if (first := _first_tensor(data)) is None:
        array = as_array(data, stored)
        if shape is not None:
            array = array.reshape(reshaped(array.shape, shape, from_numpy(array.dtype)))
        return _uploaded(array, device)._labelled(name, layout)
    device = first.device if device is None else device
    if data is first:
        _check_fit(first, stored or first.dtype)
        result = astype(first, stored or first.dtype, device=device)
        result._quantization = first._quantization if result.dtype is first.dtype else None
        layout = first._layout if layout is None and shape is None and first.ndim == 4 else layout
    else:
        result = _stacked(tensor, data, stored, device, first)
    result = result if shape is None else result.reshape(shape)
    node = operand(result)
    if mode.lazy and mode.capture is None and all(each.is_concrete for each in leaves_of(data) if type(each) is Tensor):
        (node,) = values([node])  # As every maker's result does, it has a value in graph mode too.
    made = Tensor(node)
    made._quantization = result._quantization
    return made._labelled(name, layout)


def _check_fit(source: Tensor, dtype: DataType) -> None:
    """Refuse what `as_array` would refuse of a tensor's elements. A float that has no value yet may overflow."""
    if source._quantization is not None and KINDS[dtype] in "fc":
        raise codes.refusal("a quantised tensor")
    own = NUMPY_TYPES[source.dtype]
    as_array(np.zeros(min(source.size, 1), own), dtype)
    if np.can_cast(own, NUMPY_TYPES[dtype]):
        return
    if KINDS[dtype] in "iu":
        refuse_in_trace(f"a check that {source.dtype} values fit {dtype}", "cast them with astype")
    if KINDS[dtype] in "iu" or (source.is_concrete and mode.capture is None):
        as_array(source._host(), dtype)


def asarray(
    obj: Any, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None, copy: bool | None = None
) -> Tensor:
    """`obj` as a tensor, with no copy if none is needed. `copy=True` asks for one, and `copy=False` forbids one.

    Unlike `tensor`, it casts as `astype` does, and shares an array's memory on `cpu`.
    """
    if is_symbol(obj):
        return filled_with_symbol(obj, asarray(obj.value, dtype, device=device, copy=copy))
    stored = None if dtype is None else as_dtype(dtype)
    if isinstance(obj, Tensor):
        if obj._quantization is not None and stored is not None and KINDS[stored] in "bfc":
            raise codes.refusal("a quantised tensor")
        target = obj.device if device is None else resolve_device(device)
        if stored in (None, obj.dtype) and target is obj.device:
            return obj.copy() if copy else obj
        result = None if copy is False else astype(obj, stored or obj.dtype, device=target)
    elif (first := _first_tensor(obj)) is not None:
        device = first.device if device is None else device
        result = None if copy is False else _stacked(asarray, obj, stored, device, first)
    else:
        array, target = as_cast_array(obj, stored), resolve_device(device)
        is_shared = not isinstance(obj, list | tuple | range | Number | np.generic) and _lies_in(array, obj)
        if not copy and is_shared and target is CPU and array.flags.c_contiguous and array.flags.aligned:
            return Tensor(borrow(array))
        result = None if copy is False else _uploaded(array, target)
    if result is None:
        raise InvalidValueError(f"asarray expected data that needs no copy, got a {type(obj).__name__} that does")
    return result


def _lies_in(array: Array, source: object) -> bool:
    return not array.size or np.may_share_memory(
        array, np.asarray(memoryview(source) if isinstance(source, bytes) else source)
    )


def _first_tensor(data: object) -> Tensor | None:
    """A tensor within nested sequences. They are searched a level at a time, which needs no loop in Python."""
    if not isinstance(data, list | tuple):
        return data if isinstance(data, Tensor) else None
    level: Sequence[Any] = data
    for _ in range(MAX_RANK):
        kinds = set(map(type, level))
        if Tensor in kinds:
            return next(each for each in level if type(each) is Tensor)
        if kinds.isdisjoint(_SEQUENCES):
            break
        rows = level if kinds <= _SEQUENCES else [each for each in level if type(each) in _SEQUENCES]
        # A row that stands in many places, as in `[row] * n`, is searched once.
        level = list(chain.from_iterable(dict(zip(map(id, rows), rows, strict=True)).values()))
    return None


def _stacked(
    make: Callable[..., Tensor], items: Sequence[Any], dtype: DataType | None, device: DeviceLike, first: Tensor
) -> Tensor:
    """Python's numbers take the tensors' width, as in an op."""

    def part(item: object) -> Tensor:
        if type(item) is Tensor and dtype in (None, item.dtype) and item.device is target:
            return item
        kind = number_class(item)
        return make(item, dtype or (kind and promote([first.dtype, kind])), device=target)

    target = resolve_device(device)
    return stack([part(each) for each in items])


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


@refusing_loose_sizes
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


def empty_like(x: Tensor, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """Make an uninitialised tensor of a tensor's shape, and by default of its type and on its device."""
    return like(empty, x, dtype, device)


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
