"""What the standard lets a program ask about types and devices."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base import dtypes
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, STORED_TYPES, DTypeLike, as_dtype, from_numpy
from mstensor._base.errors import DeviceError, InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import MAX_RANK
from mstensor._ir.device import Device
from mstensor._ir.mode import mode
from mstensor._tensor.operands import number_class
from mstensor._tensor.tensor import Tensor

Kind: TypeAlias = DataType | str | tuple[DataType | str, ...]

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


@dataclass(frozen=True)
class FloatLimits:
    """The range and precision of a float type."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DataType


@dataclass(frozen=True)
class IntegerLimits:
    """The range of an integer type."""

    bits: int
    max: int
    min: int
    dtype: DataType


def finfo(type: DTypeLike | Tensor, /) -> FloatLimits:
    """The limits of a float type, or of the parts of a complex one."""
    limits = np.finfo(_numpy_type("finfo", type, "a float or complex", "fc"))
    numbers = map(float, (limits.eps, limits.max, limits.min, limits.smallest_normal))
    return FloatLimits(limits.bits, *numbers, from_numpy(limits.dtype))  # type: ignore[call-arg, arg-type]


def iinfo(type: DTypeLike | Tensor, /) -> IntegerLimits:
    """The limits of an integer type."""
    limits = np.iinfo(_numpy_type("iinfo", type, "an integer", "iu"))
    return IntegerLimits(limits.bits, limits.max, limits.min, from_numpy(limits.dtype))


def isdtype(dtype: DTypeLike, kind: Kind) -> bool:
    """Whether a type is `kind`: a type, a name such as `"integral"` or `"real floating"`, or any in a tuple of them."""
    if isinstance(kind, tuple | list):
        return any([isdtype(dtype, each) for each in kind])  # noqa: C419 (so that all are checked)
    if not isinstance(kind, str):
        return _type_of(dtype) is _type_of(kind)
    if kind not in _KINDS:
        raise InvalidValueError(f"isdtype expected a type or one of {', '.join(map(repr, _KINDS))}, got {kind!r}")
    return KINDS[_type_of(dtype)] in _KINDS[kind]


def result_type(*arrays_and_dtypes: Tensor | DTypeLike | complex) -> DataType:
    """The type in which these tensors, types and Python numbers would meet in an op."""
    if not arrays_and_dtypes:
        raise InvalidValueError("result_type expected at least one tensor or type, got none")
    return promote([number_class(each) or _type_of(each) for each in arrays_and_dtypes])


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> bool:
    """Whether promotion leads from one type to the other, and NumPy counts that cast as safe."""
    source, target = _type_of(from_), _type_of(to)
    return promote([source, target]) is target and np.can_cast(NUMPY_TYPES[source], NUMPY_TYPES[target])


def _type_of(value: Any) -> DataType:
    if value is None:
        raise InvalidTypeError("expected a tensor or a type, got None")
    return as_dtype(value.dtype if isinstance(value, Tensor | np.ndarray) else value)


def _numpy_type(name: str, value: DTypeLike | Tensor, expected: str, kinds: str) -> np.dtype[Any]:
    if KINDS[dtype := _type_of(value)] not in kinds:
        raise InvalidValueError(f"{name} expected {expected} type, got {dtype}")
    return NUMPY_TYPES[dtype]


class NamespaceInfo:
    """What this library can do. Every device holds every type."""

    def capabilities(self) -> dict[str, bool | int]:
        """The optional parts of the standard that work. Inside `compile`, no shape may depend on data."""
        can_read = mode.capture is None
        return {"boolean indexing": can_read, "data-dependent shapes": can_read, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """Where tensors are made unless `device=` says otherwise."""
        return resolve_device(None)

    def devices(self) -> list[Device]:
        """`cpu`, and `gpu` if there is an adapter."""
        found = [resolve_device("cpu")]
        with suppress(DeviceError):
            found.append(resolve_device("gpu"))
        return found

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DataType]:
        """The types of Python's numbers, and of indices."""
        resolve_device(device)
        floats = {"real floating": dtypes.float32, "complex floating": dtypes.complex64}
        return {**floats, "integral": dtypes.int64, "indexing": dtypes.int64}

    def dtypes(self, *, device: DeviceLike = None, kind: Kind | None = None) -> dict[str, DataType]:
        """The standard's types by name, of some kinds or of all. It does not know float16."""
        resolve_device(device)
        standard = [each for each in STORED_TYPES if each is not dtypes.float16]
        return {str(each): each for each in standard if kind is None or isdtype(each, kind)}


def __array_namespace_info__() -> NamespaceInfo:  # noqa: N807
    """The standard's inspection object."""
    return NamespaceInfo()
