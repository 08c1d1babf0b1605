"""Functions that the array API standard lacks, with the arguments that NumPy and SciPy give them."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from mstensor._base.shapes import Axes
from mstensor._engine.eager import apply
from mstensor._ops import einsum as summation
from mstensor._ops import normalizing, padding
from mstensor._tensor.operands import real_operand, real_tensor
from mstensor._tensor.tensor import Tensor, checked_tensor

PadWidth: TypeAlias = int | Sequence[int] | Sequence[Sequence[int]]


def einsum(subscripts: str, /, *operands: Tensor) -> Tensor:
    """Sum products over labelled axes, as in `"ij,jk->ik"`. The cheapest pair of operands is multiplied first."""
    return Tensor(apply(summation.einsum, subscripts, *map(real_operand, operands)))


def logsumexp(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Take the logarithm of the sum of exponentials, without overflow."""
    return checked_tensor(x)._result(normalizing.logsumexp, axis, keepdims)


def pad(
    x: Tensor,
    /,
    pad_width: PadWidth,
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: float | Sequence[float] | Sequence[Sequence[float]] = 0,
) -> Tensor:
    """Add elements at both ends of each axis: one width for all, one pair of before and after, or a pair for each."""
    if mode == "constant":
        return real_tensor(x)._result(padding.pad, pad_width, mode, constant_values)
    return checked_tensor(x)._picked(padding.pad, pad_width, mode, 0)
