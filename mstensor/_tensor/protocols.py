"""What lets a tensor stand in for a NumPy array or a number."""

import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import KINDS, Array
from mstensor._base.errors import ExportError, InvalidTypeError, InvalidValueError
from mstensor._base.trees import map_leaves
from mstensor._ir.mode import mode
from mstensor._tensor.exports import export_array
from mstensor._tensor.operands import refuse_lost_gradient
from mstensor._tensor.storage import TensorBase

API_VERSIONS = "2021.12", "2022.12", "2023.12", "2024.12"
_ARRAY = np.empty(0)
_NEED_NO_VALUE = np.shape, np.ndim, np.size
_WRITERS = np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask


def item(tensor: TensorBase) -> Any:
    """The one element, as a Python bool, int, float or complex."""
    if tensor._value().size != 1:
        raise InvalidValueError(
            f"expected a tensor of 1 element, got {tensor._value().size} of shape {tensor._value().shape}"
        )
    return tensor._host().item()


def real_item(tensor: TensorBase) -> Any:
    """The one element, which must not be complex."""
    if KINDS[tensor._value().dtype] == "c":
        raise InvalidTypeError(f"expected a real number, got {tensor._value().dtype}: take real or abs first")
    return item(tensor)


def to_index(tensor: TensorBase) -> int:
    """The one integer of a tensor with no dimensions."""
    node = tensor._value()
    if KINDS[node.dtype] not in "iu" or node.shape:
        raise InvalidTypeError(f"expected an integer of shape () as an index, got {node.dtype} of {node.shape}")
    return int(item(tensor))


def array(tensor: TensorBase, dtype: Any = None, copy: bool | None = None) -> Array:
    """An array on the memory of a `cpu` tensor, or a copy of a `gpu` tensor."""
    refuse_lost_gradient(tensor, "a conversion to an array", "mstensor's op")
    return _to_array(tensor, dtype, copy)


def _to_array(tensor: TensorBase, dtype: Any = None, copy: bool | None = None) -> Array:
    if (device := tensor._value().device) is CPU:
        if copy:
            return np.array(tensor._host(), dtype)
        return np.array(export_array(tensor), dtype, copy=copy)
    if copy is False:
        raise InvalidValueError(f"expected a cpu tensor for an array without a copy, got one on {device}")
    return np.asarray(tensor._host(), dtype)


def array_function(tensor: TensorBase, function: Any, types: Iterable[type], args: Any, kwargs: Any) -> Any:
    """NumPy's other functions see arrays, so they never take our methods for an array's."""
    if not all(issubclass(each, TensorBase | np.ndarray) for each in types):
        return NotImplemented
    _refuse_lost_write(function, args, kwargs)
    tensors: list[TensorBase] = []

    def unwrapped(each: object) -> object:
        if not isinstance(each, TensorBase) or function in _NEED_NO_VALUE:
            return each
        tensors.append(each)
        return _to_array(each)

    result = _ARRAY.__array_function__(function, (np.ndarray,), *map_leaves(unwrapped, (args, kwargs)))
    _check_numpy_result(result, tensors)
    return result


def array_namespace(tensor: TensorBase, /, *, api_version: str | None = None) -> ModuleType:
    """The module with the array API's functions, which is `mstensor`."""
    if api_version not in (None, *API_VERSIONS):
        raise InvalidValueError(f"expected one of the standard's versions {API_VERSIONS}, got {api_version!r}")
    return sys.modules["mstensor"]


def dlpack(
    tensor: TensorBase,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule of host memory."""
    if copy is False and (device := tensor._value().device) is not CPU:
        raise ExportError(f"expected a cpu tensor for DLPack without a copy, got one on {device}")
    try:
        return array(tensor, copy=copy).__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)
    except BufferError as error:
        raise ExportError(f"expected a DLPack request that host memory can meet, got: {error}") from None


def _check_numpy_result(result: object, sources: object) -> None:
    """Raise if NumPy has computed real numbers from a tensor that is being differentiated."""
    parts = result if isinstance(result, tuple | list) else [result]
    if mode.recording and any(isinstance(each, np.ndarray | np.generic) and each.dtype.kind in "fc" for each in parts):
        refuse_lost_gradient(sources, "a NumPy call", "mstensor's op")


def _refuse_lost_write(function: Any, args: Any, kwargs: Any) -> None:
    """NumPy would write to the copy that it gets of a `gpu` tensor."""
    target = args[0] if args and function in _WRITERS else kwargs.get("out")
    if isinstance(target, TensorBase) and (device := target._value().device) is not CPU:
        raise InvalidValueError(
            f"expected a cpu tensor for NumPy's {function.__name__} to write to, got one on {device}: "
            "assign with x[key] = values"
        )
