"""Arithmetic that is neither one row of the op table nor a reduction."""

import numpy as np

from mstensor._base.dtypes import KINDS, NUMPY_TYPES, Array, DTypeLike, as_dtype
from mstensor._base.shapes import Axes
from mstensor._engine.eager import apply
from mstensor._ir.node import Node
from mstensor._ir.op import Elementwise
from mstensor._ops import matmul as products
from mstensor._ops import movement, reductions
from mstensor._ops.elementwise import elementwise
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.term import Term
from mstensor._tensor.operators import Operand, any_operand, array_operand, operand
from mstensor._tensor.tensor import Tensor, checked_tensor


def astype(x: Tensor, dtype: DTypeLike, /, *, copy: bool = True) -> Tensor:
    """Cast to another type as NumPy does: floats are truncated, and integers wrap.

    With `copy=False`, a tensor that has the type already is returned itself.
    """
    return x if checked_tensor(x).dtype is as_dtype(dtype) and not copy else x.astype(dtype)


def clip(x: Tensor, /, min: "Operand | None" = None, max: "Operand | None" = None) -> Tensor:
    """Limit the elements to a range. A bound may be left out, and NaN stays NaN."""
    like = operand(x)
    return x._result(_clip, *(None if each is None else any_operand(each, like) for each in (min, max)))


def _clip(x: Node, low: Node | float | None, high: Node | float | None) -> Node:
    for bound, beyond in ((low, "less"), (high, "greater")):
        if bound is not None:
            x = _bounded(x, bound, ELEMENTWISE[beyond])
    return x


def _bounded(x: Node, bound: Node | float, beyond: Elementwise) -> Node:
    # Unlike `maximum`, a selection passes the whole gradient to an element that equals its bound.
    if isinstance(bound, Node):
        replaced = Term(elementwise(beyond, x, bound)).bitwise_or(Term(bound).isnan()).node
        return elementwise(ELEMENTWISE["where"], replaced, bound, x)
    if isinstance(bound, int) and KINDS[x.dtype] in "iu":
        limits = np.iinfo(NUMPY_TYPES[x.dtype])
        if beyond.numpy(bound, limits.min if beyond.name == "less" else limits.max):
            return x  # The bound excludes nothing that the type can hold.
    return elementwise(ELEMENTWISE["where"], bound != bound or elementwise(beyond, x, bound), bound, x)


def softmax(x: Tensor, /, axis: Axes = -1) -> Tensor:
    """Take exponentials that sum to 1 along an axis."""
    return checked_tensor(x)._result(reductions.softmax, axis)


def matmul(x1: Tensor | Array, x2: Tensor | Array, /) -> Tensor:
    """Multiply matrices. Leading dimensions broadcast, and a vector counts as one row or one column."""
    like = operand(x1 if isinstance(x1, Tensor) else x2)
    return Tensor(apply(products.matmul, array_operand(x1, like), array_operand(x2, like)))


def stop_gradient(x: Tensor, /) -> Tensor:
    """Keep the value, but pass no gradient back through it."""
    return checked_tensor(x)._derived(movement.stop_gradient)
