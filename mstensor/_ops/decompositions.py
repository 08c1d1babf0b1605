"""Solvers and decompositions of stacks of matrices. NumPy's LAPACK runs them, on the host.

One with several results packs them into a row for each matrix, from which windows cut them.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from mstensor._base.dtypes import KINDS, Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape, broadcast
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Gradient, Primitive
from mstensor._ops.elementwise import convert, describe
from mstensor._ops.indexing import along
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import concat, transpose
from mstensor._ops.rearranging import identity, triangle
from mstensor._ops.reductions import ANY, SUM, reduce
from mstensor._ops.sparsity import support
from mstensor._ops.term import Term

_TIE = 4  # Values within so many rounding steps count as equal.


class MatrixError(InvalidValueError, np.linalg.LinAlgError):
    """A matrix has no such decomposition. Libraries catch it as NumPy's error."""


def _lapack(name: str, function: Callable[..., Any], gradient: Gradient, needs: str) -> Primitive:
    def run(params: tuple[object, ...], out: Array, *inputs: Array) -> None:
        try:
            found = function(*inputs, *params)
        except np.linalg.LinAlgError as error:
            raise MatrixError(f"{name} expected {needs}, got: {error}") from None
        if isinstance(found, tuple):
            np.concat([np.reshape(each, (*out.shape[:-1], -1)) for each in found], axis=-1, out=out)
        else:
            np.copyto(out, np.reshape(found, out.shape))

    return Primitive(name, run, gradient)


def _call(op: Primitive, shape: Shape, x: Node, *others: Node, params: tuple[object, ...] = ()) -> Node:
    return Node(op, (x, *others), (*x.shape[:-2], *shape), x.dtype, x.device).with_params(params)


def _unpacked(row: Node, shapes: Sequence[Shape]) -> list[Node]:
    ends = accumulate(map(prod, shapes))
    return [
        reshape(along(row, -1, end - prod(shape), end), (*row.shape[:-1], *shape))
        for shape, end in zip(shapes, ends, strict=True)
    ]


def _packed_call(op: Primitive, shapes: Sequence[Shape], x: Node, params: tuple[object, ...] = ()) -> list[Node]:
    return _unpacked(_call(op, (sum(map(prod, shapes)),), x, params=params), shapes)


def _real_parts(g: Node, node: Node, shapes: Sequence[Shape]) -> list[Term]:
    """A decomposition's results, and then their gradients."""
    if KINDS[node.dtype] == "c":
        raise InvalidTypeError(f"expected real matrices to differentiate {node.op}, got {describe(node.inputs)}")
    return list(map(Term, [*_unpacked(node, shapes), *_unpacked(g, shapes)]))


def _row(vectors: Term) -> Term:
    return Term(reshape(vectors.node, (*vectors.node.shape[:-1], 1, vectors.node.shape[-1])))


def _each(numbers: Term) -> Term:
    return Term(reshape(numbers.node, (*numbers.node.shape, 1, 1)))


def _t(matrices: Term) -> Term:
    return Term(transpose(matrices.node))


def _conj(matrices: Term) -> Term:
    return matrices.conj() if matrices.is_complex else matrices


def _times(*matrices: Term) -> Term:
    first, *others = matrices
    return _times(Term(matmul(first.node, others[0].node)), *others[1:]) if others else first


def _over(b: Term, a: Term) -> Term:
    """`b` times the inverse of the transpose of `a`."""
    return _t(Term(solve(a.node, transpose(b.node))))


def _columns(matrices: Term, start: int | None, stop: int | None) -> Term:
    return Term(along(matrices.node, -1, start, stop))


def _eye(like: Term) -> Term:
    return Term(identity(like.node.shape[-1], like.node))


def _symmetric(matrices: Term) -> Term:
    return (matrices + _t(matrices)) * 0.5


def _over_or_zero(x: Term, divisor: Term) -> Term:
    return divisor.equal(0).where(0, x / divisor.equal(0).where(1, divisor))


def _without_ties(turns: Array, values: Array, is_weighted: Array, has_null_space: bool) -> Array:
    """Vectors whose values tie may be any basis of their space, so they have no derivative."""
    across, down = np.abs(values), np.abs(values.mT)
    is_tied = np.abs(values - values.mT) <= _TIE * np.finfo(values.dtype).eps * np.maximum(across, down)
    is_tied &= ~np.eye(values.shape[-1], dtype=bool)
    if (is_tied & ((turns != 0) | is_weighted)).any() or (has_null_space and (is_weighted & (values == 0)).any()):
        raise np.linalg.LinAlgError("a result that depends on vectors of equal values, or of a singular value of 0")
    return turns


def _turns(vectors: Term, g: Term, values: Term, is_weighted: Term) -> Term:
    """How much the result changes as each vector turns towards each other one.

    A vector that `is_weighted` by its value counts even where that weight, and so its gradient, is 0 at this point.
    """
    turns, (length, count) = _times(_t(vectors), g).node, vectors.node.shape[-2:]
    others = _row(values).node, is_weighted.node
    return Term(_call(WITHOUT_TIES, turns.shape[-2:], turns, *others, params=(length > count,)))


def _is_weighted(uses_of_values: Node, uses_of_vectors: Node) -> Term:
    """For each column, whether the result depends both on that vector and on its value."""
    count = uses_of_values.shape[-1]
    vectors = Term(reduce(ANY, along(uses_of_vectors, -1, None, count), -2, keepdims=True))
    return vectors.logical_and(_row(Term(uses_of_values)))


def _with_complement(basis: Term, g: Term, rank: int) -> tuple[Term, Term]:
    """The first columns of an orthogonal matrix, and their gradient. The others turn only to stay orthogonal."""
    first, g_first = _columns(basis, None, rank), _columns(g, None, rank)
    if basis.node.shape[-1] == rank:
        return first, g_first
    return first, g_first - _times(_columns(basis, rank, None), _t(_columns(g, rank, None)), first)


def _solve_gradient(g: Node, node: Node) -> tuple[Node, Node]:
    pulled = solve(transpose(node.inputs[0]), g)
    return (-Term(matmul(pulled, transpose(node)))).node, pulled


def _cofactors(x: Array) -> Array:
    """By singular values, so that a singular matrix has them too."""
    u, values, vh = np.linalg.svd(x)
    others = np.where(np.eye(x.shape[-1], dtype=bool), 1, values[..., None, :]).prod(-1)
    found: Array = np.linalg.det(u @ vh)[..., None, None] * ((u * others[..., None, :]) @ vh).conj()
    return found


def _cofactors_gradient(g: Node, node: Node) -> tuple[Node]:
    inverse = _t(Term(inv(node.inputs[0])))
    scale = Term(reduce(SUM, (Term(g) * inverse).node, (-2, -1), keepdims=True))
    return ((scale * Term(node) - _times(Term(node), _t(Term(g)), inverse)).node,)


def _det_gradient(g: Node, node: Node) -> tuple[Node]:
    (x,) = node.inputs
    return ((_each(Term(g)) * Term(_call(COFACTORS, x.shape[-2:], x))).node,)


def _slogdet_gradient(g: Node, node: Node) -> tuple[Node]:
    (sign, _), (g_sign, g_log) = (map(Term, _unpacked(each, [(), ()])) for each in (node, g))
    scale = g_log.real() + (g_sign * sign).imag() * 1j if sign.is_complex else g_log
    return ((_each(scale) * _t(Term(inv(node.inputs[0])))).node,)


def _cholesky_gradient(g: Node, node: Node) -> tuple[Node]:
    lower, g_lower = _real_parts(g, node, [node.inputs[0].shape[-2:]])
    inner = Term(triangle(_times(_t(lower), g_lower).node, 0, is_lower=True)) * (1 - _eye(lower) * 0.5)
    return (_symmetric(_over(_t(_over(inner, _t(lower))), _t(lower))).node,)


def _eigh_gradient(g: Node, node: Node) -> tuple[Node]:
    n = node.inputs[0].shape[-1]
    values, vectors, g_values, g_vectors = _real_parts(g, node, [(n,), (n, n)])
    turns = _turns(vectors, g_vectors, values, _is_weighted(*_unpacked(support(g), [(n,), (n, n)])))
    turning = _over_or_zero(turns, _row(values) - _t(_row(values)))
    return (_symmetric(_times(vectors, turning + _eye(vectors) * _row(g_values), _t(vectors))).node,)


def _eigvalsh_gradient(g: Node, node: Node) -> tuple[Node]:
    vectors = Term(eigh(node.inputs[0])[1])
    return (_times(_conj(vectors) * _row(Term(g)), _t(vectors)).node,)


def _svd_shapes(x: Node, is_full: bool) -> list[Shape]:
    m, n = x.shape[-2:]
    k = min(m, n)
    return [(m, m if is_full else k), (k,), (n if is_full else k, n)]


def _svd_gradient(g: Node, node: Node) -> tuple[Node]:
    shapes = _svd_shapes(node.inputs[0], *node.params)
    u, values, vh, g_u, g_values, g_vh = _real_parts(g, node, shapes)
    uses_of_u, uses_of_values, uses_of_vh = _unpacked(support(g), shapes)
    rank, s = values.node.shape[-1], _row(values)
    (u, g_u), (v, g_v) = _with_complement(u, g_u, rank), _with_complement(_t(vh), _t(g_vh), rank)
    left = _turns(u, g_u, values, _is_weighted(uses_of_values, uses_of_u))
    right = _turns(v, g_v, values, _is_weighted(uses_of_values, transpose(uses_of_vh)))
    share = _over_or_zero(s, s + _t(s))  # The difference of the squares would underflow.
    inner = _over_or_zero((left - _t(left)) * share + _t(share) * (right - _t(right)), s - _t(s))
    inner += _eye(u) * _row(g_values)
    # What leaves the span of the vectors.
    out_left, out_right = (_over_or_zero(b - _times(a, c), s) for a, b, c in ((u, g_u, left), (v, g_v, right)))
    return ((_times(_times(u, inner) + out_left, _t(v)) + _times(u, _t(out_right))).node,)


def _svdvals_gradient(g: Node, node: Node) -> tuple[Node]:
    u, _, vh = map(Term, svd(node.inputs[0], is_full=False))
    return (_times(_conj(u) * _row(Term(g)), _conj(vh)).node,)


def _qr_shapes(x: Node, mode: str) -> list[Shape]:
    m, n = x.shape[-2:]
    k = m if mode == "complete" else min(m, n)
    return [(m, k), (k, n)]


def _qr_gradient(g: Node, node: Node) -> tuple[Node]:
    x = Term(node.inputs[0])
    q, r, g_q, g_r = _real_parts(g, node, _qr_shapes(x.node, *node.params))
    rank = min(x.node.shape[-2:])
    (q, g_q), (r, g_r) = _with_complement(q, g_q, rank), (Term(along(each.node, -2, None, rank)) for each in (r, g_r))
    # The columns of a wide matrix beyond the square are only multiplied by Q's transpose.
    square, g_rest = _columns(r, None, rank), _columns(g_r, rank, None)
    g_q += _times(_columns(x, rank, None), _t(g_rest))
    inner = (_times(square, _t(_columns(g_r, None, rank))) - _times(_t(g_q), q)).node
    mirrored = Term(triangle(inner, 0, is_lower=True)) + _t(Term(triangle(inner, -1, is_lower=True)))
    return (concat([_over(g_q + _times(q, mirrored), square).node, _times(q, g_rest).node], -1),)


def _pinv_gradient(g: Node, node: Node) -> tuple[Node]:
    a, p, pulled = Term(node.inputs[0]), Term(node), _conj(Term(g))
    ph, gh = _conj(_t(p)), _t(Term(g))
    left, right = _times(gh, p, ph), _times(ph, p, gh)
    total = left - _times(a, p, left) + right - _times(right, p, a) - _times(ph, pulled, ph)
    return (_conj(total).node,)


def _finite(function: Callable[..., Any]) -> Callable[..., Any]:
    """LAPACK's singular values may loop for ever on infinities."""

    def run(x: Array, *others: object) -> Any:
        if not np.isfinite(x).all():
            raise np.linalg.LinAlgError("NaN or infinity")
        return function(x, *others)

    return run


_FINITE = "finite matrices"
SOLVE = _lapack("solve", np.linalg.solve, _solve_gradient, "invertible matrices")
DET = _lapack("det", np.linalg.det, _det_gradient, _FINITE)
COFACTORS = _lapack("det's gradient", _finite(_cofactors), _cofactors_gradient, _FINITE)
WITHOUT_TIES = _lapack("the gradient of eigh or svd", _without_ties, lambda g, _: (g,), "distinct values")
SLOGDET = _lapack("slogdet", np.linalg.slogdet, _slogdet_gradient, _FINITE)
CHOLESKY = _lapack("cholesky", np.linalg.cholesky, _cholesky_gradient, "positive definite matrices")
EIGH = _lapack("eigh", np.linalg.eigh, _eigh_gradient, _FINITE)
EIGVALSH = _lapack("eigvalsh", np.linalg.eigvalsh, _eigvalsh_gradient, _FINITE)
SVD = _lapack("svd", _finite(np.linalg.svd), _svd_gradient, _FINITE)
SVDVALS = _lapack("svdvals", _finite(np.linalg.svdvals), _svdvals_gradient, _FINITE)
QR = _lapack("qr", np.linalg.qr, _qr_gradient, _FINITE)
PINV = _lapack("pinv", _finite(lambda x, rtol: np.linalg.pinv(x, rtol=rtol.real)), _pinv_gradient, _FINITE)


# These take matrices that are checked, and of a type that LAPACK has.


def solve(a: Node, b: Node) -> Node:
    """The matrices that `a` takes to `b`."""
    stack = broadcast([a.shape[:-2], b.shape[:-2]])
    if stack is None or a.shape[-1] != b.shape[-2]:
        raise InvalidValueError(f"solve expected equally many rows, and stacks that broadcast, got {describe([a, b])}")
    return _call(SOLVE, b.shape[-2:], *(convert(each, each.dtype, stack + each.shape[-2:]) for each in (a, b)))


def inv(x: Node) -> Node:
    """The inverses."""
    return solve(x, identity(x.shape[-1], x))


def det(x: Node) -> Node:
    """The determinants."""
    return _call(DET, (), x)


def slogdet(x: Node) -> list[Node]:
    """The determinants' signs, and the logarithms of their magnitudes."""
    sign, logarithm = _packed_call(SLOGDET, [(), ()], x)
    return [sign, _real(logarithm)]


def cholesky(x: Node) -> Node:
    """The lower triangular factors."""
    return _packed_call(CHOLESKY, [x.shape[-2:]], x)[0]


def eigh(x: Node) -> list[Node]:
    """Eigenvalues and eigenvectors."""
    values, vectors = _packed_call(EIGH, [x.shape[-1:], x.shape[-2:]], x)
    return [_real(values), vectors]


def eigvalsh(x: Node) -> Node:
    """Eigenvalues."""
    return _real(_call(EIGVALSH, x.shape[-1:], x))


def svd(x: Node, is_full: bool) -> list[Node]:
    """Left singular vectors, singular values, and right singular vectors as rows."""
    u, values, vh = _packed_call(SVD, _svd_shapes(x, is_full), x, (bool(is_full),))
    return [u, _real(values), vh]


def svdvals(x: Node) -> Node:
    """Singular values."""
    return _real(_call(SVDVALS, (min(x.shape[-2:]),), x))


def qr(x: Node, mode: str) -> list[Node]:
    """An orthogonal and an upper triangular factor."""
    if mode not in ("reduced", "complete"):
        raise InvalidValueError(f"qr expected the mode 'reduced' or 'complete', got {mode!r}")
    return _packed_call(QR, _qr_shapes(x, mode), x, (mode,))


def pinv(x: Node, tolerance: Node) -> Node:
    """The pseudo-inverses, without the singular values that are at most `tolerance` times the largest."""
    return _call(PINV, x.shape[:-3:-1], x, convert(tolerance, x.dtype, x.shape[:-2]))


def _real(x: Node) -> Node:
    return Term(x).real().node if KINDS[x.dtype] == "c" else x
