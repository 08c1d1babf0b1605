"""What each data type is, and how a user may name one."""

from typing import Any, TypeAlias

import numpy as np

from mstensor._base.data_type import TYPE_ROWS, DataType
from mstensor._base.errors import InvalidTypeError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DTypeLike: TypeAlias = DataType | int | str | type | np.dtype[Any]

NUMPY_TYPES: dict[DataType, np.dtype[Any]] = {dtype: np.dtype(row.numpy) for dtype, row in TYPE_ROWS.items()}
WIDTHS = {dtype: row.width for dtype, row in TYPE_ROWS.items()}
# NumPy's letters: "b" for bool, "i" and "u" for the integers, "f" for the floats, "c" for complex numbers.
KINDS: dict[DataType, str] = {dtype: numpy_type.kind for dtype, numpy_type in NUMPY_TYPES.items()}

# A generic code precedes the sized one that it is stored as, so the sized one wins.
_BY_KIND_AND_WIDTH = {(KINDS[dtype], WIDTHS[dtype]): dtype for dtype in DataType}
_STORED_AS: dict[int, DataType] = {dtype: _BY_KIND_AND_WIDTH[KINDS[dtype], WIDTHS[dtype]] for dtype in DataType}
STORED_TYPES = sorted(_BY_KIND_AND_WIDTH.values())
_NAMES = ", ".join(map(str, STORED_TYPES))
_CODES = "from 30 to 44, 1064 or 1128"

bool_ = DataType.kNumberTypeBool
int8 = DataType.kNumberTypeInt8
int16 = DataType.kNumberTypeInt16
int32 = DataType.kNumberTypeInt32
int64 = DataType.kNumberTypeInt64
uint8 = DataType.kNumberTypeUInt8
uint16 = DataType.kNumberTypeUInt16
uint32 = DataType.kNumberTypeUInt32
uint64 = DataType.kNumberTypeUInt64
float16 = DataType.kNumberTypeFloat16
float32 = DataType.kNumberTypeFloat32
float64 = DataType.kNumberTypeFloat64
complex64 = DataType.kNumberTypeComplex64
complex128 = DataType.kNumberTypeComplex128

PYTHON_DEFAULTS: dict[type, DataType] = {bool: bool_, int: int64, float: float32, complex: complex64}


def summed_in(dtype: DataType) -> DataType:
    """The type in which elements of `dtype` accumulate. Half precision would stop counting at 2048."""
    return float32 if dtype is float16 else dtype


def real_type(dtype: DataType) -> DataType:
    """The type of a complex type's parts, and any other type itself."""
    return float32 if dtype is complex64 else float64 if dtype is complex128 else dtype


def from_numpy(numpy_type: np.dtype[Any]) -> DataType:
    """The data type that stores `numpy_type`, in either byte order."""
    dtype = _BY_KIND_AND_WIDTH.get((numpy_type.kind, numpy_type.itemsize))
    if dtype is None:
        raise InvalidTypeError(f"expected one of {_NAMES}, got dtype {numpy_type}")
    return dtype


def as_dtype(dtype: DTypeLike | None) -> DataType:
    """One of the stored types, from a `DataType`, its code, or a NumPy type or its name. None is float32."""
    if dtype is None:
        return float32
    if isinstance(dtype, int):
        if dtype not in _STORED_AS:
            raise InvalidTypeError(f"expected a type code {_CODES}, got {dtype}")
        return _STORED_AS[dtype]
    if isinstance(dtype, type) and dtype in PYTHON_DEFAULTS:
        return PYTHON_DEFAULTS[dtype]
    try:
        numpy_type = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise InvalidTypeError(f"expected one of {_NAMES}, got {dtype!r}") from None
    return from_numpy(numpy_type)
