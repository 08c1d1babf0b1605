"""The matrix product, and its forms for masked and for quantised operands."""

from math import prod

import numpy as np

from mstensor._base.dtypes import Array, bool_, int8, int32, uint8
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import broadcast, checked_shape
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._ops.elementwise import common_device, convert, describe, filled, summed_exactly_in
from mstensor._ops.movement import transpose
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.term import Term

_SLICE = 8192


def _multiply(_: None, out: Array, a: Array, b: Array) -> None:
    if a.shape[-1] <= _SLICE or out.dtype != np.float32:
        np.matmul(a, b, out)
        return
    # For thin matrices BLAS keeps one running sum, which drifts.
    total = np.zeros(out.shape)
    for start in range(0, a.shape[-1], _SLICE):
        total += np.matmul(a[..., start : start + _SLICE], b[..., start : start + _SLICE, :], out)
    np.copyto(out, total)


def _gradient(g: Node, node: Node) -> tuple[Node, Node]:
    a, b = node.inputs
    return matmul(g, transpose(b)), matmul(transpose(a), g)


def weigh(_: None, out: Array, weights: Array, values: Array) -> None:
    """`weights @ values`, in which a weight of 0 cancels even NaN and infinity."""
    _multiply(None, out, weights, values)
    if np.isfinite(out).all():
        return
    is_finite = np.isfinite(values)
    _multiply(None, out, weights, np.where(is_finite, values, 0))
    # Only the rows that hold such a value, and that some weight reaches, are left to add.
    is_reached = (weights != 0).any(-2) & ~is_finite.all(-1)
    for row in np.flatnonzero(is_reached.reshape(-1, values.shape[-2]).any(0)):
        weight, value = weights[..., row, None], values[..., row, None, :]
        out += np.where((weight == 0) | is_finite[..., row, None, :], 0, weight * value)


def _weighing_gradient(g: Node, node: Node) -> tuple[Node, Node]:
    weights, values = node.inputs
    plain = Term(matmul(g, transpose(values), SCORE))
    return Term(weights).not_equal(0).bitwise_or(plain.isfinite()).where(plain, 0).node, matmul(transpose(weights), g)


def _scoring_gradient(g: Node, node: Node) -> tuple[Node, Node]:
    a, b = node.inputs
    return matmul(g, transpose(b), WEIGH), matmul(transpose(a), g)


# Each has inputs of shapes (*stack, m, k) and (*stack, k, n).
MATMUL = Primitive("matmul", _multiply, _gradient)
# These two keep what a mask hides in their second operand out of results and gradients. In `WEIGH` a factor of 0 in
# the first operand cancels anything, and in the gradient of `SCORE` a factor of 0 in the result's gradient does.
WEIGH = Primitive("weigh", weigh, _weighing_gradient)
SCORE = Primitive("score", _multiply, _scoring_gradient)


def matmul(a: Node, b: Node, op: Primitive = MATMUL) -> Node:
    """The matrix product, with NumPy's rules for vectors and stacks."""
    device = common_device("matmul", [a, b])
    dtype = promote([a.dtype, b.dtype])
    if dtype is bool_:
        raise InvalidTypeError(f"matmul expected integer or float operands, got {describe([a, b])}")
    if not a.shape or not b.shape:
        raise InvalidValueError(f"matmul expected operands of 1 or more dimensions, got {describe([a, b])}")
    rows, columns = a.shape[-2:-1], b.shape[1:][-1:]
    m, k, n = prod(rows), a.shape[-1], prod(columns)
    if b.shape[-2:][0] != k:
        raise InvalidValueError(f"matmul expected equal inner dimensions, got {describe([a, b])}")
    stack = broadcast([a.shape[:-2], b.shape[:-2]])
    if stack is None:
        raise InvalidValueError(f"matmul expected leading dimensions that broadcast, got {describe([a, b])}")
    shape = checked_shape(stack + rows + columns, dtype)
    if a.size == 0 or b.size == 0:
        return filled(0, shape, dtype, device)

    wide = summed_exactly_in(dtype, a, b)
    left, right = reshape(convert(a, wide), (*a.shape[:-2], m, k)), reshape(convert(b, wide), (*b.shape[:-2], k, n))
    if right.size == k * n:  # One tall product is quicker than a stack of them.
        stack, m = (), left.size // k
        left, right = reshape(left, (m, k)), reshape(right, (k, n))
    operands = convert(left, wide, (*stack, m, k)), convert(right, wide, (*stack, k, n))
    return convert(reshape(Node(op, operands, (*stack, m, n), wide, device), shape), dtype)


def integer_matmul(a: Node, b: Node, a_zero: Node | None = None, b_zero: Node | None = None) -> Node:
    """`(a - a_zero) @ (b - b_zero)` of 8-bit integers, in int32.

    The zero points broadcast to `(..., m, 1)` and `(..., 1, n)`. They are taken out of the sum, which leaves a product
    of bytes.
    """
    if not {a.dtype, b.dtype} <= {int8, uint8}:
        raise InvalidTypeError(f"an integer product expected int8 or uint8 operands, got {describe([a, b])}")
    left, right = convert(a, int32), convert(b, int32)
    if min(len(a.shape), len(b.shape)) < 2:
        left, right = (
            each if zero is None else (Term(each) - Term(convert(zero, int32))).node
            for each, zero in ((left, a_zero), (right, b_zero))
        )
        return matmul(left, right)
    result = Term(matmul(left, right))

    def totals(x: Node, axis: int) -> Term:
        return Term(convert(reduce(SUM, x, [axis], keepdims=True), int32))

    if a_zero is not None:
        result = result - Term(convert(a_zero, int32)) * totals(right, -2)
    if b_zero is not None:
        rows = totals(left, -1)
        rows = rows if a_zero is None else rows - Term(convert(a_zero, int32)) * a.shape[-1]
        result = result - rows * Term(convert(b_zero, int32))
    return result.node
