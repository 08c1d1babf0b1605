"""Checks and arithmetic on shapes and axes."""

import math
import operator
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, SupportsIndex, TypeAlias

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS
from mstensor._base.errors import InvalidAxisError, InvalidTypeError, InvalidValueError

MAX_RANK = 8

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Axes: TypeAlias = int | Sequence[int] | None


def as_integers(values: ShapeLike, what: str) -> tuple[int, ...]:
    """One integer for each dimension, from one or several; `what` names them in an error."""
    try:
        several: Any = values if isinstance(values, Iterable) and getattr(values, "shape", None) != () else (values,)
        integers = tuple(map(operator.index, islice(several, MAX_RANK + 1)))
    except TypeError:
        raise InvalidTypeError(f"expected integers for the {what}, got {values!r}") from None
    if len(integers) > MAX_RANK:
        count = len(values) if isinstance(values, Sequence) else "more"
        raise InvalidValueError(f"expected at most {MAX_RANK} dimensions in the {what}, got {count}")
    return integers


def as_integer(value: SupportsIndex, what: str) -> int:
    """`value` as Python's own integer; `what` names it in an error."""
    if isinstance(value, DataType):  # It is an integer too.
        raise InvalidTypeError(f"expected an integer as the {what}, got the type {value}: pass it as dtype=")
    try:
        return operator.index(value)
    except TypeError:
        raise InvalidTypeError(f"expected an integer as the {what}, got {value!r}") from None


def checked_shape(shape: ShapeLike, dtype: DataType) -> Shape:
    """`shape` as a tuple, if a tensor of `dtype` can have it."""
    dims = as_integers(shape, "shape")
    if dims and min(dims) < 0:
        raise InvalidValueError(f"expected dimensions of 0 or more, got shape {dims}")
    # Zeros are left out because strides overflow even when there are no elements.
    nbytes = math.prod(filter(None, dims)) * WIDTHS[dtype]
    if nbytes > sys.maxsize:
        raise InvalidValueError(f"expected at most {sys.maxsize} bytes, got {nbytes} for {dtype} of shape {dims}")
    return dims


def reshaped(old: Shape, new: ShapeLike, dtype: DataType) -> Shape:
    """`new` with its one -1 filled in, if it has as many elements as `old`."""
    asked = dims = as_integers(new, "shape")
    size = math.prod(old)
    if asked.count(-1) == 1 and (known := -math.prod(asked)) > 0:
        dims = tuple(size // known if dim == -1 else dim for dim in asked)
    if math.prod(dims) != size:
        raise InvalidValueError(f"expected a shape with the {size} elements of {old}, got {asked}")
    return checked_shape(dims, dtype)


def broadcast(shapes: Sequence[Shape]) -> Shape | None:
    """The shape that all of `shapes` broadcast to, or None if there is none."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, dim in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = dim
            elif dim not in (1, result[axis]):
                return None
    return tuple(result)


def checked_axis(axis: int, rank: int) -> int:
    """`axis` counted from the front."""
    if not hasattr(axis, "__index__"):
        raise InvalidTypeError(f"expected an integer axis, got {axis!r}")
    if not -rank <= axis < rank:
        allowed = f"an axis from {-rank} to {rank - 1}" if rank else "no axis"
        raise InvalidAxisError(f"expected {allowed} for {rank} dimensions, got {axis}")
    return operator.index(axis) % rank


def checked_axes(axes: Axes, rank: int) -> tuple[int, ...]:
    """Distinct axes counted from the front, in the order given; None means all."""
    if axes is None:
        return tuple(range(rank))
    found = tuple(checked_axis(axis, rank) for axis in as_integers(axes, "axes"))
    if len(set(found)) < len(found):
        raise InvalidValueError(f"expected each axis once, got {axes}")
    return found


def contiguous_strides(shape: Shape) -> tuple[int, ...]:
    """Row-major strides, in elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def around_axis(shape: Shape, axis: int) -> tuple[int, int, int]:
    """`shape` as three dimensions: all before `axis`, `axis` itself, and all after it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def with_dim(shape: Shape, axis: int, dim: int) -> Shape:
    """`shape` with another length on one axis."""
    return (*shape[:axis], dim, *shape[axis + 1 :])
