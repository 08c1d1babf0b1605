"""Functions that find elements. The shapes of `nonzero` and the `unique` family depend on the data."""

from typing import Any, Literal, NamedTuple, overload

import numpy as np

from mstensor._base.dtypes import KINDS, Array, float64, int64
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Axes
from mstensor._base.stats import counters
from mstensor._engine.eager import apply
from mstensor._ir.mode import mode
from mstensor._ir.node import Node
from mstensor._ops import statistics
from mstensor._ops.elementwise import convert, describe
from mstensor._ops.searching import search
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.taking import take
from mstensor._tensor import codes
from mstensor._tensor.conversion import as_array
from mstensor._tensor.operands import Operand, array_operand, operand, real_operand, real_tensor, refuse_lost_gradient
from mstensor._tensor.results import apply_elementwise
from mstensor._tensor.selecting import read
from mstensor._tensor.tensor import Tensor, checked_tensor


class UniqueAll(NamedTuple):
    """The distinct values, where each first stands, which of them each element is, and how often each occurs."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    """The distinct values, and how often each occurs."""

    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    """The distinct values, and which of them each element is."""

    values: Tensor
    inverse_indices: Tensor


@overload
def where(condition: Tensor, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor: ...
def where(condition: Any, x1: Any = None, x2: Any = None, /) -> Tensor | tuple[Tensor, ...]:
    """Take the first value where the condition holds, else the second.

    With the condition alone it is `nonzero`, as in NumPy.
    """
    if x1 is x2 is None:
        return nonzero(condition)
    return apply_elementwise(Tensor, ELEMENTWISE["where"], condition, x1, x2)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """Find the elements that are not zero, as int64 indices for each axis, in row-major order."""
    return checked_tensor(x).nonzero()


def count_nonzero(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Count the elements that are not zero."""
    return real_tensor(x)._result(statistics.count_nonzero, axis, keepdims)


def searchsorted(
    x1: Tensor, x2: Operand, /, side: Literal["left", "right"] = "left", sorter: Tensor | None = None
) -> Tensor:
    """Find the int64 positions at which values would go into a sorted vector: left of their equals, or right.

    `sorter` has the indices that sort `x1`, if it is not sorted itself.
    """
    node = real_operand(x1)
    if KINDS[node.dtype] in "iu" and not isinstance(x2, Tensor):
        refuse_lost_gradient(x2)
        x2 = as_array(x2, python_floats=float64)  # float32 would move them past their neighbours.
    order = None if sorter is None else array_operand(sorter, node)
    return Tensor(apply(_search, node, array_operand(x2, node), side, order))


def _search(x: Node, values: Node, side: str, order: Node | None) -> Node:
    if order is not None and order.shape != x.shape:
        raise InvalidValueError(f"searchsorted expected a sorter of the vector's shape, got {describe([x, order])}")
    return convert(search(x if order is None else take(x, order, 0), values, side), int64)


def unique_values(x: Tensor, /) -> Tensor:
    """Find the distinct elements, in rising order. Each NaN counts as distinct."""
    return _unique(x, index=False, inverse=False, counts=False)[0]


def unique_counts(x: Tensor, /) -> UniqueCounts:
    """Find the distinct elements in rising order, and how often each occurs."""
    return UniqueCounts(*_unique(x, index=False, inverse=False, counts=True))


def unique_inverse(x: Tensor, /) -> UniqueInverse:
    """Find the distinct elements in rising order, and which of them each element is."""
    return UniqueInverse(*_unique(x, index=False, inverse=True, counts=False))


def unique_all(x: Tensor, /) -> UniqueAll:
    """Find the distinct elements in rising order, their first positions, which each element is, and their counts."""
    return UniqueAll(*_unique(x, index=True, inverse=True, counts=True))


def _unique(x: Tensor, *, index: bool, inverse: bool, counts: bool) -> list[Tensor]:
    node = operand(x)
    codes.refuse_ordering(x._quantization, None, x.ndim)
    # The values are picked from `x` where they need a gradient. Finding their positions takes a slower sort.
    needs_positions = index or mode.recording
    array = read(node, "unique")
    # Asked for the values alone, NumPy may hash them, which is far slower than sorting.
    found = np.unique(array, needs_positions, inverse, True, equal_nan=False)  # type: ignore[call-overload]
    arrays: list[Array] = list(found if counts else found[:-1])
    if inverse:
        arrays[1 + needs_positions] = arrays[1 + needs_positions].reshape(node.shape)
    counters.host_fallbacks += node.device.kind != "cpu"
    values, *others = (Tensor._from_host(each, node.device) for each in arrays)
    values._quantization = x._quantization
    return [x.take(others[0]), *others[not index :]] if mode.recording else [values, *others]
