"""The functions of `linalg`, with their checks and types."""

from collections.abc import Callable
from typing import Any

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, float16, real_type
from mstensor._base.errors import InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import broadcast
from mstensor._ir.node import Node, reshape
from mstensor._ops import decompositions, norms, rearranging
from mstensor._ops import matmul as products
from mstensor._ops.elementwise import common_device, convert, describe, filled
from mstensor._ops.indexing import along
from mstensor._ops.movement import transpose
from mstensor._ops.reductions import SUM, float_types, reduce
from mstensor._ops.term import Term

_SQUARE = {"cholesky", "det", "eigh", "eigvalsh", "inv", "matrix_power", "slogdet", "solve"}


def in_floats(name: str, x: Node, *others: object) -> Node | list[Node]:
    """The function `name` of `x`, by way of a type that LAPACK has."""
    _check_matrices(name, x)
    dtype, wide = float_types(x)
    found = _BUILDERS[name](convert(x, wide), *others)

    def narrowed(result: Node) -> Node:
        return convert(result, dtype) if dtype is float16 and KINDS[result.dtype] == "f" else result

    return narrowed(found) if isinstance(found, Node) else list(map(narrowed, found))


def _check_matrices(name: str, x: Node) -> None:
    rows, columns = rearranging.matrix_shape(name, x)
    if name in _SQUARE and rows != columns:
        raise InvalidValueError(f"{name} expected square matrices, got {describe([x])}")


def _cholesky(x: Node, upper: bool) -> Node:
    return _adjoint(decompositions.cholesky(_adjoint(x))) if upper else decompositions.cholesky(x)


def _adjoint(x: Node) -> Node:
    return transpose(Term(x).conj().node if KINDS[x.dtype] == "c" else x)


def power(x: Node, count: int) -> Node:
    """A product of `count` equal matrices, by squaring."""
    _check_matrices("matrix_power", x)
    result = None
    for bit in range(count.bit_length()):
        x = products.matmul(x, x) if bit else x
        if count >> bit & 1:
            result = x if result is None else products.matmul(result, x)
    return result or convert(rearranging.identity(x.shape[-1], x), x.dtype, x.shape)


def _for_each(x: Node, tolerance: Node | float) -> Node:
    if not isinstance(tolerance, Node):
        return filled(tolerance, x.shape[:-2], real_type(x.dtype), x.device)
    common_device("rtol", [x, tolerance])
    if broadcast([tolerance.shape, x.shape[:-2]]) != x.shape[:-2]:
        raise InvalidValueError(f"expected an rtol that broadcasts to the stack {x.shape[:-2]}, got {tolerance.shape}")
    return convert(tolerance, real_type(x.dtype), x.shape[:-2])


def _rank(x: Node, tolerance: Node | float) -> Node:
    values = decompositions.svdvals(x)
    bound = Term(along(values, -1, None, 1)) * Term(rearranging.expand(_for_each(x, tolerance), -1))
    return reduce(SUM, Term(values).greater(bound).node, -1, keepdims=False)


def _pinv(x: Node, tolerance: Node | float) -> Node:
    return decompositions.pinv(x, _for_each(x, tolerance))


def solve(a: Node, b: Node) -> Node:
    """What `a` takes to a vector or to matrices."""
    common_device("solve", [a, b])
    _check_matrices("solve", a)
    dtype, wide = float_types(convert(a, promote([a.dtype, b.dtype])))
    columns = reshape(b, (b.size, 1)) if len(b.shape) == 1 else b
    rearranging.matrix_shape("solve", columns)
    found = convert(decompositions.solve(convert(a, wide), convert(columns, wide)), dtype)
    return found if columns is b else reshape(found, found.shape[:-1])


def trace(x: Node, offset: int, dtype: DataType | None) -> Node:
    """The sum of a diagonal."""
    return reduce(SUM, rearranging.diagonal(x, offset), -1, False, dtype)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "cholesky": _cholesky,
    "det": decompositions.det,
    "eigh": decompositions.eigh,
    "eigvalsh": decompositions.eigvalsh,
    "inv": decompositions.inv,
    "matrix_norm": norms.matrix_norm,
    "matrix_rank": _rank,
    "pinv": _pinv,
    "qr": decompositions.qr,
    "slogdet": decompositions.slogdet,
    "svd": decompositions.svd,
    "svdvals": decompositions.svdvals,
}
