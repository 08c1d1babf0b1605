"""Matrix products and determinants."""

from __future__ import annotations

from mstensor._base.dtypes import KINDS, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._ir.node import Node
from mstensor._models.importer.rules import MICROSOFT, rule
from mstensor._ops.einsum import einsum
from mstensor._ops.elementwise import convert, describe
from mstensor._ops.matmul import matmul
from mstensor._ops.matrices import in_floats
from mstensor._ops.movement import broadcast_to, transpose
from mstensor._ops.rearranging import move_axes
from mstensor._ops.term import Term


@rule("MatMul")
def _matmul(a: Node, b: Node) -> Node:
    return matmul(a, b)


@rule("Gemm")
def gemm(
    a: Node,
    b: Node,
    c: Node | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,  # noqa: N803
    transB: int = 0,  # noqa: N803
    broadcast: int = 0,
) -> Node:
    """`alpha * a @ b + beta * c`."""
    if len(b.shape) != 2:
        raise InvalidValueError(f"expected a matrix as the second operand, got {describe([a, b])}")
    dtype, wide = a.dtype, summed_in(a.dtype)
    a, b = convert(a, wide), convert(b, wide)
    product = matmul(transpose(a) if transA and len(a.shape) > 1 else a, transpose(b) if transB else b)
    return convert(scaled_sum(product, c, alpha, beta), dtype)


def scaled_sum(product: Node, c: Node | None, alpha: float, beta: float) -> Node:
    """`alpha * product + beta * c`, in the product's shape."""
    if c is None or not beta:
        return _scaled(product, alpha).node
    broadcast_to(c, product.shape)
    return (_scaled(product, alpha) + _scaled(convert(c, product.dtype), beta)).node


def _scaled(x: Node, factor: float) -> Term:
    if factor == 1:
        return Term(x)
    return Term(x) * (int(factor) if KINDS[x.dtype] in "iu" and factor.is_integer() else factor)


@rule("FusedMatMul", domain=MICROSOFT)
def _fused_matmul(
    a: Node,
    b: Node,
    *,
    alpha: float = 1.0,
    transA: int = 0,  # noqa: N803
    transB: int = 0,  # noqa: N803
    transBatchA: int = 0,  # noqa: N803
    transBatchB: int = 0,  # noqa: N803
) -> Node:
    def arranged(x: Node, is_transposed: int, has_rows_first: int) -> Node:
        x = move_axes(x, 0, -2) if has_rows_first else x
        return transpose(x) if is_transposed and len(x.shape) > 1 else x

    return _scaled(matmul(arranged(a, transA, transBatchA), arranged(b, transB, transBatchB)), alpha).node


@rule("Einsum")
def _einsum(*operands: Node, equation: str) -> Node:
    return convert(einsum(equation.replace(" ", ""), *operands), operands[0].dtype)


@rule("Det")
def _determinant(x: Node) -> Node:
    result = in_floats("det", x)
    assert isinstance(result, Node)
    return result
