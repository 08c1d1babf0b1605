"""Sorting, and picking the extremes. NaN counts as larger than any number, and equal elements keep their order."""

from typing import NamedTuple

from mstensor._engine.eager import apply
from mstensor._ops import sorting
from mstensor._tensor import codes
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor, checked_tensor


class TopK(NamedTuple):
    """The best elements along an axis, best first, and their int64 positions."""

    values: Tensor
    indices: Tensor


def sort(x: Tensor, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """Put the elements in order along an axis. NaN counts as the largest, and the sort is always stable."""
    return checked_tensor(x)._ordered(sorting.sort, axis, descending)


def argsort(x: Tensor, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """Find the int64 positions that put the elements in order along an axis. Equal elements keep their order."""
    return checked_tensor(x)._ordered(sorting.argsort, axis, descending)


def top_k(x: Tensor, /, k: int, *, axis: int = -1, largest: bool = True) -> TopK:
    """Find the `k` largest or smallest elements along an axis, best first, and their int64 positions."""
    best = TopK(*map(Tensor, apply(sorting.top_k, operand(x), k, axis, largest)))
    codes.refuse_ordering(x._quantization, axis, x.ndim)
    best.values._quantization = x._quantization
    return best
