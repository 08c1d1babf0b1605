"""Turns what users pass as data into host arrays, and refuses what would lose its meaning."""

from math import inf, prod
from typing import Any

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, Array, complex64, float32, from_numpy, int64
from mstensor._base.errors import InvalidTypeError, InvalidValueError, MSTensorError, OutOfMemoryError
from mstensor._base.promotion import promote
from mstensor._base.quiet import quietly
from mstensor._base.shapes import Shape, checked_shape
from mstensor._ir.symbol import lifted

RawBytes = bytes | bytearray | memoryview


def as_array(data: Any, dtype: DataType | None = None, python_floats: DataType = float32) -> Array:
    """`data` as an array of `dtype`, which may be `data` itself. Python's ints default to int64."""
    array = _read(data)
    if _is_plain_python(data):
        array, default = _with_exact_integers(data, array)
        is_inexact = default is not None and KINDS[default] in "fc"
        dtype = dtype or (promote([default, python_floats]) if default and is_inexact else default)
    elif array.dtype.hasobject and array is not data:
        raise InvalidTypeError(f"expected a number, nested sequences or an array, got {data!r:.80}")
    dtype = dtype or from_numpy(array.dtype)
    checked_shape(array.shape, dtype)
    target = NUMPY_TYPES[dtype]
    return array if array.dtype == target else _converted(array, dtype)


def as_cast_array(data: Any, dtype: DataType | None) -> Array:
    """`as_array`, but data of a higher kind or beyond the range is cast as `astype` would. Python's ints must fit."""
    array = _read(data)
    if _is_plain_python(data):
        array, default = _with_exact_integers(data, array)
        dtype = dtype or default
        if dtype is not None and default is int64 and KINDS[dtype] in "iu":
            return as_array(data, dtype)
    if dtype is not None and array.dtype.kind in ("biufc" if KINDS[dtype] in "bc" else "biuf"):
        return as_array(quietly(np.asarray, array, NUMPY_TYPES[dtype]))
    return as_array(data, dtype)


def as_own_kind(data: object, dtype: DataType) -> object:
    """A number such as 0.0 loses nothing in a tensor of integers or bools."""
    if isinstance(data, int | float | np.integer | np.floating):
        if KINDS[dtype] == "b" and data in (0, 1):
            return bool(data)
        if KINDS[dtype] in "iu" and isinstance(data, float | np.floating) and data.is_integer():
            return int(data)
    return data


def from_bytes(buffer: Any, dtype: DataType, shape: Shape) -> Array:
    """A buffer's bytes, in native order, as an array that may share them."""
    try:
        view = memoryview(buffer)
    except TypeError:
        raise InvalidTypeError(f"expected bytes or another buffer, got {type(buffer).__name__}") from None
    expected = prod(shape) * NUMPY_TYPES[dtype].itemsize
    if view.nbytes != expected:
        raise InvalidValueError(f"expected {expected} bytes for {dtype} of shape {shape}, got {view.nbytes}")
    return np.ndarray(shape, NUMPY_TYPES[dtype], view if view.c_contiguous else view.tobytes())


def as_replacement(data: Any, dtype: DataType, shape: Shape) -> Array:
    """`data` as a new value for a tensor: raw bytes, or elements of its kind, flat or in its shape."""
    if isinstance(data, RawBytes):
        return from_bytes(data, dtype, shape)
    if not _is_plain_python(data):
        data = _read(data)
        if data.dtype.kind.replace("u", "i") != KINDS[dtype].replace("u", "i"):
            raise InvalidTypeError(f"expected data of {dtype}'s kind, got {data.dtype}: convert it with astype")
    array = as_array(data, dtype)
    dims, size = [dim for dim in array.shape if dim != 1], prod(shape)
    if array.size != size or (len(dims) > 1 and dims != [dim for dim in shape if dim != 1]):
        raise InvalidValueError(
            f"expected {size} elements, flat or of shape {shape}, got {array.size} of shape {array.shape}"
        )
    return array.reshape(shape)


def _read(data: Any) -> Array:
    if isinstance(data, np.ma.MaskedArray):
        raise InvalidTypeError("expected an array without a mask, got a masked one: choose a value with filled()")
    try:
        return np.asarray(memoryview(data) if isinstance(data, bytes) else data)
    except MSTensorError:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(f"the host has no room for the data: {error}") from None
    except ValueError as error:
        raise InvalidValueError(f"expected rows of equal length, got: {error}") from None


def _is_plain_python(data: object) -> bool:
    """Whether `data` is made of Python's own numbers, which have no width to keep."""
    for _ in range(64):  # A list may contain itself.
        if not isinstance(data, list | tuple | range) or not data:
            break
        data = data[0]
    return isinstance(data, int | float | complex | list | tuple | range) and not isinstance(data, np.generic)


def _with_exact_integers(data: Any, array: Array) -> tuple[Array, DataType | None]:
    """NumPy reads integers beyond int64 as floats or objects; keep them whole. Also gives the default dtype."""
    kind = array.dtype.kind
    if kind == "O" or (kind == "f" and array.size and 2.0**63 <= float(np.abs(array).max()) <= 2.0**64):
        exact = np.array(data, object)
        if all(isinstance(item, int) for item in exact.flat):
            return exact, int64
        if not all(isinstance(item, int | float | np.number) for item in exact.flat):
            strange = next(item for item in exact.flat if not isinstance(item, int | float | np.number))
            raise InvalidTypeError(f"expected numbers or bools, got {type(strange).__name__}")
        try:
            return exact.astype(np.float64), float32
        except OverflowError:
            raise InvalidValueError("expected numbers within the range of floats, got an integer beyond it") from None
    return array, {"c": complex64, "f": float32, "i": int64, "u": int64}.get(kind)


def _converted(array: Array, dtype: DataType) -> Array:
    source, target = array.dtype.kind, NUMPY_TYPES[dtype]
    if source == "O" and all(isinstance(item, int) for item in array.flat):
        source = "i"
    if source not in "biufc":
        raise InvalidTypeError(f"expected numbers or bools, got dtype {array.dtype}")
    if array.size and source not in {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}[target.kind]:
        raise InvalidTypeError(f"expected data that {dtype} can hold, got {array.dtype}: convert it with astype")
    if array.size and target.kind in "iu" and not np.can_cast(array.dtype, target):
        limits = np.iinfo(target)
        for extreme in (int(array.min()), int(array.max())):
            if not limits.min <= extreme <= limits.max:
                raise InvalidValueError(f"expected {dtype} values from {limits.min} to {limits.max}, got {extreme}")
    try:
        with np.errstate(over="raise", under="ignore", invalid="ignore"):
            return array.astype(target)
    except (FloatingPointError, OverflowError):
        largest = max((item for item in array.flat if abs(item) < np.inf), key=abs)
        raise InvalidValueError(f"expected {dtype} values within ±{np.finfo(target).max}, got {largest}") from None


def can_fill(number: Any, dtype: DataType) -> bool:
    """Whether a changing number can be a plan's input of this type. If not, the trace must take its value."""
    if KINDS[dtype] not in "fc":
        return KINDS[dtype] in "iu" and isinstance(number, int)
    largest = float(np.finfo(NUMPY_TYPES[dtype]).max)
    return not lifted(lambda value: largest < abs(float(value)) < inf, number)
