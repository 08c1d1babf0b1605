"""Constant tensors. They have a value in graph mode too."""

import math
from collections.abc import Callable
from functools import partial, wraps
from numbers import Integral
from typing import Any, ParamSpec, cast

import numpy as np

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, Array, DTypeLike, as_dtype, float32, float64, from_numpy, int64
from mstensor._base.errors import InvalidTypeError, InvalidValueError, OutOfMemoryError
from mstensor._base.promotion import promote
from mstensor._base.quiet import quietly
from mstensor._base.shapes import ShapeLike, as_integer, checked_shape
from mstensor._engine.evaluation import values
from mstensor._ir.node import Node, leaf
from mstensor._ir.symbol import Symbol, as_int, fixed, is_symbol
from mstensor._ir.window import Window
from mstensor._ops.elementwise import filled
from mstensor._ops.movement import assemble
from mstensor._tensor.conversion import as_array, as_cast_array, as_own_kind, can_fill
from mstensor._tensor.operands import refuse_lost_gradient
from mstensor._tensor.tensor import Tensor, checked_tensor

Arguments = ParamSpec("Arguments")


def refusing_loose_sizes(maker: Callable[Arguments, Tensor]) -> Callable[Arguments, Tensor]:
    """A type's code is an integer, so PyTorch's `zeros(8, 32)` would pass for a vector of int8."""
    at = maker.__code__.co_varnames.index("dtype")

    def is_bare(value: object) -> bool:
        return isinstance(value, Integral) and not isinstance(value, DataType)

    @wraps(maker)
    def checked(*given: Arguments.args, **named: Arguments.kwargs) -> Tensor:
        if len(given) > at and is_bare(given[0]) and is_bare(given[at]):
            raise InvalidTypeError(
                f"{maker.__name__} expected a type as argument {at + 1}, got the number {given[at]}: "
                "pass a shape as one tuple, and a type's code as dtype="
            )
        return maker(*given, **named)

    return checked


@refusing_loose_sizes
def zeros(shape: ShapeLike, dtype: DTypeLike | None = float32, *, device: DeviceLike = None) -> Tensor:
    """A tensor of zeros, whose `is_zero` holds until it is written."""
    result = _constant(shape, 0, dtype, device)
    result._made_as_zeros = True
    return result


@refusing_loose_sizes
def ones(shape: ShapeLike, dtype: DTypeLike | None = float32, *, device: DeviceLike = None) -> Tensor:
    """A tensor of ones."""
    return _constant(shape, 1, dtype, device)


@refusing_loose_sizes
def full(shape: ShapeLike, fill_value: Any, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A tensor with one number in every element. The number gives the type, or must fit `dtype`, as in `tensor`."""
    if is_symbol(fill_value):
        return filled_with_symbol(as_int(fill_value), full(shape, fill_value.value, dtype, device=device))
    refuse_dtype("fill_value", fill_value)
    refuse_lost_gradient(fill_value, "a maker", "broadcast_to")
    stored = None if dtype is None else as_dtype(dtype)
    value = as_array(fill_value if stored is None else as_own_kind(fill_value, stored), stored)
    if value.ndim:
        raise InvalidValueError(f"expected one number to fill with, got data of shape {value.shape}")
    return _constant(shape, value.item(), from_numpy(value.dtype), device)


def filled_with_symbol(number: Symbol, present: Tensor) -> Tensor:
    """`present`, a tensor made of a changing number, with the value of each later call."""
    if not (is_symbol(number) and number.is_open and can_fill(number, present.dtype)):
        fixed(number)
        return present
    return Tensor(filled(cast(Any, number), present.shape, present.dtype, present.device))._labelled_like(present)


@refusing_loose_sizes
def eye(
    n: int, m: int | None = None, dtype: DTypeLike | None = float32, *, k: int = 0, device: DeviceLike = None
) -> Tensor:
    """A matrix of `n` rows and `m` columns (by default `n`), with ones on the diagonal `k` above the main one."""
    refuse_dtype("m", m)
    stored = as_dtype(dtype)
    rows, columns = checked_shape((n, n if m is None else m), stored)
    shift = as_integer(k, "diagonal")
    top, left = max(-shift, 0), max(shift, 0)
    diagonal = Window((max(min(rows - top, columns - left), 0),), (columns + 1,), top * columns + left)
    return _computed(assemble([filled(1, diagonal.shape, stored, resolve_device(device))], [diagonal], (rows, columns)))


def zeros_like(x: Tensor, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """Make zeros of a tensor's shape, and by default of its type and on its device."""
    return like(zeros, x, dtype, device)


def ones_like(x: Tensor, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """Make ones of a tensor's shape, and by default of its type and on its device."""
    return like(ones, x, dtype, device)


def full_like(x: Tensor, /, fill_value: float, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """Fill a tensor's shape with one number, by default in its type and on its device."""
    return like(partial(full, fill_value=fill_value), x, dtype, device)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """Count from a start, or from 0, up to but without a stop. Integers give int64, and floats float32."""
    start, stop = as_int(start), as_int(stop)
    if is_symbol(start) and isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
        final = as_dtype(int64 if dtype is None else dtype)
        limits = np.iinfo(NUMPY_TYPES[final if KINDS[final] in "iu" else int64])
        if limits.min <= start <= limits.max and limits.min <= stop <= limits.max:  # One trace serves every such start.
            return (arange(0, fixed(stop - start), fixed(step), device=device) + start).astype(final)
    start, stop, step = _finite("arange", *((0, start) if stop is None else (start, stop)), step)
    if not step:
        raise InvalidValueError("arange expected a step other than 0, got 0")
    is_whole = isinstance(start + stop + step, int)
    stored = (int64 if is_whole else float32) if dtype is None else as_dtype(dtype)
    count = max(-int((start - stop) // step) if is_whole else math.ceil(min((stop - start) / step, 2.0**64)), 0)
    if is_whole and KINDS[stored] in "iu":
        as_array([start, start + (count - 1) * step] if count else [], stored)
        # With a stop that lies on the grid, NumPy cannot miscount.
        ends = (start, start + count * step, step) if count > 1 else (start, start + count)
        return sampled(partial(np.arange, *ends, dtype=NUMPY_TYPES[stored]), count, stored, device)
    return sampled(lambda: np.arange(count, dtype=float) * step + start, count, stored, device)


def linspace(
    start: float,
    stop: float,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Tensor:
    """Space a number of points evenly from a start to a stop, which is the last of them if it is an endpoint."""
    refuse_lost_gradient((start, stop), "linspace", "arithmetic on its result")
    ends = as_array([start, stop], python_floats=float64)
    if ends.shape != (2,):
        raise InvalidValueError(f"linspace expected two numbers as its ends, got shape {ends.shape[1:]}")
    stored = promote([float32, complex if ends.dtype.kind == "c" else float]) if dtype is None else as_dtype(dtype)
    count = as_integer(num, "count")
    points = partial(np.linspace, *ends.tolist(), count, endpoint)
    floors = KINDS[stored] in "iu" and ends.dtype.kind != "c"  # As NumPy does, which keeps the spacing even across 0.
    return sampled((lambda: np.floor(points())) if floors else points, count, stored, device)


def like(make: Callable[..., Tensor], x: Tensor, dtype: DTypeLike | None, device: DeviceLike) -> Tensor:
    """What a maker gives for the shape and layout of `x`, and by default for its type and device."""
    dtype, device = checked_tensor(x).dtype if dtype is None else dtype, x.device if device is None else device
    result = make(x.shape, dtype=dtype, device=device)
    result._layout = x._layout
    return result


def none(dtype: DTypeLike | None = float32, *, device: DeviceLike = None) -> Tensor:
    """A placeholder for a tensor that is absent. It has no elements, and its `is_none` holds."""
    result = _constant((0,), 0, dtype, device)
    result._is_none = True
    return result


def refuse_dtype(name: str, value: object) -> None:
    """A `DataType` is an integer, so one in the wrong position would pass for a number."""
    if isinstance(value, DataType):
        raise InvalidTypeError(f"expected a number as {name}, got the type {value}: pass it as dtype=")


def sampled(sample: Callable[[], Array], count: int, dtype: DataType, device: DeviceLike) -> Tensor:
    """A vector from the host, which computes floats in 64 bits so that each is rounded once."""
    target = resolve_device(device)
    target.check_size(checked_shape(count, dtype), dtype)
    try:
        array = as_cast_array(quietly(sample) if count else [], dtype)
    except MemoryError as error:
        raise OutOfMemoryError(f"the host has no room for {count} elements: {error}") from None
    return Tensor._from_host(array, target)


def _finite(name: str, *numbers: Any) -> list[float]:
    refuse_lost_gradient(numbers, name, "arithmetic on its result")
    found = []
    for each in numbers:
        refuse_dtype(f"an argument of {name}", each)
        number = each.item() if isinstance(each, Tensor | np.generic | np.ndarray) else each
        if not isinstance(number, int | float):
            raise InvalidTypeError(f"{name} expected real numbers, got {type(number).__name__}")
        if isinstance(number, float) and not math.isfinite(number):
            raise InvalidValueError(f"{name} expected finite numbers, got {number}")
        found.append(number)
    return found


def _constant(shape: ShapeLike, value: float, dtype: DTypeLike | None, device: DeviceLike) -> Tensor:
    stored = as_dtype(dtype)
    return _computed(filled(value, checked_shape(shape, stored), stored, resolve_device(device)))


def _computed(node: Node) -> Tensor:
    return Tensor(leaf(values([node])[0].data, node.shape, node.dtype, node.device))
