"""The standard's linear algebra. A matrix may be a stack of them, on the last two axes.

Solvers and decompositions run on the host for every device. Integers count as float32.
"""

from __future__ import annotations

from math import sqrt
from typing import Literal, NamedTuple

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, DTypeLike, as_dtype
from mstensor._base.shapes import Axes, as_integer
from mstensor._engine.eager import apply
from mstensor._functions.composed import matmul, tensordot, vecdot
from mstensor._functions.manipulation import matrix_transpose
from mstensor._ir.node import Node
from mstensor._ops import contractions, matrices, norms, rearranging
from mstensor._ops.reductions import float_types
from mstensor._tensor.operands import any_operand, array_operands, real_operand
from mstensor._tensor.tensor import Tensor, checked_tensor

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


class EighResult(NamedTuple):
    """Eigenvalues in rising order, and a column of unit length for each."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    """A determinant as `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    """Left singular vectors as columns, singular values in falling order, and right singular vectors as rows."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def cholesky(x: Tensor, /, *, upper: bool = False) -> Tensor:
    """Factor a symmetric positive definite matrix into a lower triangle times its transpose, and give one of them."""
    return _run("cholesky", x, upper)[0]


def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Take the cross products of the vectors of length 3 along an axis."""
    return Tensor(apply(contractions.cross, *array_operands(x1, x2), axis))


def det(x: Tensor, /) -> Tensor:
    """Find a square matrix's determinant."""
    return _run("det", x)[0]


def diagonal(x: Tensor, /, offset: int = 0) -> Tensor:
    """Pick the diagonal that lies some way above the main one."""
    return checked_tensor(x)._rearranged(rearranging.diagonal, offset).copy()


def eigh(x: Tensor, /) -> EighResult:
    """Find a symmetric matrix's eigenvalues, in rising order, and its eigenvectors, as columns."""
    return EighResult(*_run("eigh", x))


def eigvalsh(x: Tensor, /) -> Tensor:
    """Find a symmetric matrix's eigenvalues, in rising order."""
    return _run("eigvalsh", x)[0]


def inv(x: Tensor, /) -> Tensor:
    """Invert a square matrix."""
    return _run("inv", x)[0]


def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro") -> Tensor:
    """Find a matrix's norm: by default Frobenius's.

    `ord` may be `"nuc"`, or 1, 2 or `inf` for the largest column sum, singular value or row sum, and their negatives
    for the smallest.
    """
    return _run("matrix_norm", x, keepdims, "fro" if ord is None else ord)[0]


def matrix_power(x: Tensor, n: int, /) -> Tensor:
    """Multiply a square matrix, or for a negative power its inverse, by itself."""
    if (count := as_integer(n, "power")) < 0:
        return matrix_power(inv(x), -count)
    return Tensor(apply(matrices.power, real_operand(x), count))


def matrix_rank(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """Count the singular values beyond a share of the largest: by default the type's epsilon times the longer side.

    For float16 it is float32's share, or its own epsilon times the root of the shorter side if that is larger.
    """
    return _run("matrix_rank", x, _tolerance(x, rtol))[0]


def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Multiply each element of one vector by each of another."""
    return Tensor(apply(contractions.outer, *array_operands(x1, x2)))


def pinv(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """Find a matrix's pseudo-inverse, leaving out the singular values that its rank does not count."""
    return _run("pinv", x, _tolerance(x, rtol))[0]


def qr(x: Tensor, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Factor a matrix into orthonormal columns and an upper triangle. The mode "complete" makes the first square."""
    return QRResult(*_run("qr", x, mode))


def slogdet(x: Tensor, /) -> SlogdetResult:
    """Find the sign of a square matrix's determinant and the logarithm of its magnitude, with no overflow."""
    return SlogdetResult(*_run("slogdet", x))


def solve(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Find what a square matrix must be multiplied by to give a vector or a matrix."""
    return Tensor(apply(matrices.solve, *array_operands(x1, x2)))


def svd(x: Tensor, /, full_matrices: bool = True) -> SVDResult:
    """Factor a matrix into left singular vectors, singular values in falling order, and right singular vectors."""
    return SVDResult(*_run("svd", x, full_matrices))


def svdvals(x: Tensor, /) -> Tensor:
    """Find a matrix's singular values, in falling order."""
    return _run("svdvals", x)[0]


def trace(x: Tensor, /, offset: int = 0, *, dtype: DTypeLike | None = None) -> Tensor:
    """Add up the diagonal that lies some way above the main one."""
    return Tensor(apply(matrices.trace, real_operand(x), offset, None if dtype is None else as_dtype(dtype)))


def vector_norm(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Tensor:
    """Find the norm of some order, by default Euclid's, over some axes or all. Order 0 counts what is not zero."""
    return Tensor(apply(norms.vector_norm, real_operand(x), axis, keepdims, ord))


def _run(name: str, x: Tensor, *others: object) -> list[Tensor]:
    found = apply(matrices.in_floats, name, real_operand(x), *others)
    return [Tensor(found)] if isinstance(found, Node) else list(map(Tensor, found))


def _tolerance(x: Tensor, rtol: float | Tensor | None) -> Node | complex:
    like = real_operand(x)
    if rtol is None:
        # For float16, the longer side times its own epsilon would pass 1 from 1,024 rows on, and leave no rank at all.
        stored, computed = (float(np.finfo(NUMPY_TYPES[each]).eps) for each in float_types(like))
        sides = like.shape[-2:] or (0,)
        return max(max(sides) * computed, sqrt(min(sides)) * stored)
    return any_operand(rtol, like)
