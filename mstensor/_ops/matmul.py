"""The matrix product."""

from math import prod

import numpy as np

from mstensor._base.dtypes import Array, bool_, summed_in
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import broadcast, checked_shape
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._ops.elementwise import common_device, convert, describe, filled
from mstensor._ops.movement import transpose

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


# Inputs of shapes (*stack, m, k) and (*stack, k, n).
MATMUL = Primitive("matmul", _multiply, _gradient)


def matmul(a: Node, b: Node) -> Node:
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

    wide = summed_in(dtype)
    left, right = reshape(convert(a, wide), (*a.shape[:-2], m, k)), reshape(convert(b, wide), (*b.shape[:-2], k, n))
    if right.size == k * n:  # One tall product is quicker than a stack of them.
        stack, m = (), left.size // k
        left, right = reshape(left, (m, k)), reshape(right, (k, n))
    operands = convert(left, wide, (*stack, m, k)), convert(right, wide, (*stack, k, n))
    return convert(reshape(Node(MATMUL, operands, (*stack, m, n), wide, device), shape), dtype)
