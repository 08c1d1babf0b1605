"""Everyday functions that the array API standard lacks."""

from collections.abc import Sequence
from itertools import pairwise

from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Axes, as_integer, checked_axis
from mstensor._engine.eager import apply
from mstensor._ir.mode import refuse_in_trace
from mstensor._ops import labels, summaries
from mstensor._tensor.operands import Operand, array_operand, array_operands, operand
from mstensor._tensor.tensor import Tensor, checked_tensor


def rsqrt(x: Tensor, /) -> Tensor:
    """Divide 1 by each element's square root."""
    return checked_tensor(x)._result(summaries.rsqrt)


def split(x: Tensor, indices_or_sections: int | Sequence[int], /, axis: int = 0) -> list[Tensor]:
    """Cut an axis into a number of equal slices, or into the slices between some positions."""
    axis = checked_axis(axis, checked_tensor(x).ndim)
    length = x.shape[axis]
    if isinstance(indices_or_sections, Sequence) or getattr(indices_or_sections, "shape", None):
        edges = [0, *(as_integer(each, "position") for each in indices_or_sections), length]  # type: ignore[union-attr]
    else:
        count = as_integer(indices_or_sections, "number of sections")
        if count < 1 or length % count:
            raise InvalidValueError(
                f"split expected a number of sections that divides the length {length}, got {count}"
            )
        edges = [at * (length // count) for at in range(count + 1)]
    return [x[(*[slice(None)] * axis, slice(*ends))] for ends in pairwise(edges)]


def allclose(a: "Operand", b: "Operand", /, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Test whether each element is within atol + rtol * abs(other) of the other's."""
    return bool(Tensor(apply(summaries.allclose, *array_operands(a, b), rtol, atol, bool(equal_nan))).evaluate())


def median(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Find the middle element, or the mean of the two middle ones. Any NaN gives NaN."""
    return checked_tensor(x)._result(summaries.median, axis, keepdims)


def bincount(x: Tensor, /, weights: Tensor | None = None, minlength: int = 0, *, length: int | None = None) -> Tensor:
    """Count how often each integer from 0 to the largest occurs in a vector, or sum its weights.

    `length` fixes the number of bins, which a compiled function needs.
    """
    node, least = operand(x), as_integer(minlength, "minlength")
    if least < 0:
        raise InvalidValueError(f"bincount expected minlength of 0 or more, got {least}")
    shares = None if weights is None else array_operand(weights, node)
    if length is None:
        refuse_in_trace("bincount without length", "give length, the number of bins")
        labels.check_integers("bincount", node)
        length = max(int(x.max().evaluate()), 0) + 1 if node.size else 0
    return Tensor(apply(labels.bincount, node, shares, max(as_integer(length, "length"), least)))


def index_add(x: Tensor, indices: Tensor, values: "Operand", /, axis: int = 0) -> Tensor:
    """Give a new tensor with each slice of the values added at its index along an axis. Repeated indices add up."""
    like = operand(x)
    return x._result(summaries.index_add, array_operand(indices, like), array_operand(values, like), axis)
