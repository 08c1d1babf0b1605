"""Functions that fold axes. `axis` is one axis, several, or None for all; `keepdims` leaves them with length 1."""

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import DTypeLike, as_dtype
from mstensor._base.shapes import Axes
from mstensor._ir.node import Node
from mstensor._ir.op import Reduction
from mstensor._ops import reductions
from mstensor._tensor.tensor import Tensor, checked_tensor


def sum(x: Tensor, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Tensor:
    """Add up the elements. Integers and bools give 64 bits unless `dtype` says otherwise."""
    return _reduce(reductions.SUM, x, axis, keepdims, dtype)


def prod(x: Tensor, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Tensor:
    """Multiply the elements together. Integers and bools give 64 bits unless `dtype` says otherwise."""
    return _reduce(reductions.PROD, x, axis, keepdims, dtype)


def mean(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Average the elements. Integers and bools give float32."""
    return checked_tensor(x)._result(reductions.mean, axis, keepdims)


def max(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Find the largest element, or NaN if there is one."""
    return _reduce(reductions.MAX, x, axis, keepdims)


def min(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Find the smallest element, or NaN if there is one."""
    return _reduce(reductions.MIN, x, axis, keepdims)


def argmax(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Find the int64 position of the first largest element. Several axes count as one, in row-major order."""
    return _reduce(reductions.ARGMAX, x, axis, keepdims)


def argmin(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Find the int64 position of the first smallest element. Several axes count as one, in row-major order."""
    return _reduce(reductions.ARGMIN, x, axis, keepdims)


def any(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Test whether some element is not zero."""
    return _reduce(reductions.ANY, x, axis, keepdims)


def all(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Test whether no element is zero."""
    return _reduce(reductions.ALL, x, axis, keepdims)


def _reduce(op: Reduction, x: Tensor, axis: Axes, keepdims: bool, dtype: DTypeLike | None = None) -> Tensor:
    return checked_tensor(x)._result(_build, op, axis, keepdims, None if dtype is None else as_dtype(dtype))


def _build(x: Node, op: Reduction, axis: Axes, keepdims: bool, dtype: DataType | None) -> Node:
    return reductions.reduce(op, x, axis, keepdims, dtype)
