"""Functions that fold axes. `axis` is one axis, several, or None for all; `keepdims` leaves them with length 1."""

from mstensor._base.dtypes import DTypeLike
from mstensor._base.shapes import Axes
from mstensor._ops import reductions
from mstensor._tensor.tensor import Tensor, checked_tensor


def sum(x: Tensor, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False) -> Tensor:
    """Add up the elements. Integers and bools give 64 bits unless `dtype` says otherwise."""
    return checked_tensor(x)._reduced(reductions.SUM, axis, keepdims, dtype)


def prod(x: Tensor, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False) -> Tensor:
    """Multiply the elements together. Integers and bools give 64 bits unless `dtype` says otherwise."""
    return checked_tensor(x)._reduced(reductions.PROD, axis, keepdims, dtype)


def mean(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Average the elements. Integers of 32 and 64 bits give float64, and narrower ones and bools float32."""
    return checked_tensor(x).mean(axis, keepdims=keepdims)


def var(x: Tensor, /, axis: Axes = None, *, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """Find the variance: the squared deviations' sum, over their count less the correction."""
    return checked_tensor(x).var(axis, correction=correction, keepdims=keepdims)


def std(x: Tensor, /, axis: Axes = None, *, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """Find the standard deviation, which is the root of the variance."""
    return checked_tensor(x).std(axis, correction=correction, keepdims=keepdims)


def max(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Find the largest element, or NaN if there is one."""
    return checked_tensor(x)._reduced(reductions.MAX, axis, keepdims)


def min(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Find the smallest element, or NaN if there is one."""
    return checked_tensor(x)._reduced(reductions.MIN, axis, keepdims)


def argmax(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Find the int64 position of the first largest element. Several axes count as one, in row-major order."""
    return checked_tensor(x)._reduced(reductions.ARGMAX, axis, keepdims)


def argmin(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Find the int64 position of the first smallest element. Several axes count as one, in row-major order."""
    return checked_tensor(x)._reduced(reductions.ARGMIN, axis, keepdims)


def any(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Test whether some element is not zero."""
    return checked_tensor(x)._reduced(reductions.ANY, axis, keepdims)


def all(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Test whether no element is zero."""
    return checked_tensor(x)._reduced(reductions.ALL, axis, keepdims)
