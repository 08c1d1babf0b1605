"""Scaled dot-product attention."""

from math import inf, sqrt

from mstensor._base.dtypes import KINDS, bool_, int32
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import broadcast, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import convert, describe
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import transpose
from mstensor._ops.normalizing import checked_number, float_type_of, peak, widened
from mstensor._ops.reductions import total
from mstensor._ops.term import Term

_NAME = "scaled_dot_product_attention"


def attention(
    query: Node, key: Node, value: Node, mask: Node | None, is_causal: bool, scale: float | None, enable_gqa: bool
) -> Node:
    """For each query, the values averaged by the softmax of its products with their keys."""
    operands = query, key, value
    dtype = float_type_of(_NAME, *operands)
    if enable_gqa:
        key, value = _for_each_head(key, query), _for_each_head(value, query)
    if (
        min(len(each.shape) for each in operands) < 2
        or (query.shape[-1], key.shape[-2]) != (key.shape[-1], value.shape[-2])
        or broadcast([each.shape[:-2] for each in (query, key, value)]) is None
    ):
        raise InvalidValueError(
            f"{_NAME} expected shapes (..., queries, width), (..., keys, width) and (..., keys, value width), "
            f"got {describe(operands)}"
        )
    scale = 1 / sqrt(query.shape[-1] or 1) if scale is None else checked_number(_NAME, "scale", scale)
    scores = Term(matmul(widened(query, dtype).node, transpose(widened(key, dtype).node))) * scale
    if mask is not None:
        scores = _masked(scores, mask)
    if is_causal:
        rows, columns = (iota(count, int32, query.device) for count in scores.node.shape[-2:])
        scores = Term(columns).less_equal(Term(reshape(rows, (rows.size, 1)))).where(scores, -inf)
    powers = (scores - peak(scores, [-1])).exp()
    # A query that may see no key gets zeros, and not 0 / 0.
    sums = total(powers, -1)
    shares = powers / sums.equal(0).where(1, sums)
    return convert(matmul(shares.node, widened(value, dtype).node), dtype)


def _masked(scores: Term, mask: Node) -> Term:
    shape = scores.node.shape
    if mask.dtype is not bool_ and KINDS[mask.dtype] != "f":
        raise InvalidTypeError(f"{_NAME} expected a mask of bools, or of floats to add, got {describe([mask])}")
    if broadcast([mask.shape, shape]) != shape:
        raise InvalidValueError(f"{_NAME} expected a mask that broadcasts to {shape}, got {describe([mask])}")
    return Term(mask).where(scores, -inf) if mask.dtype is bool_ else scores + widened(mask, scores.node.dtype)


def _for_each_head(x: Node, query: Node) -> Node:
    """Keys or values, with each head repeated for its group of the query's heads."""
    if min(len(x.shape), len(query.shape)) < 3 or not x.shape[-3] or query.shape[-3] % x.shape[-3]:
        raise InvalidValueError(
            f"{_NAME} expected heads on axis -3 that divide the query's for enable_gqa, got {describe([query, x])}"
        )
    apart = (*x.shape[:-2], 1, *x.shape[-2:])
    repeated = convert(reshape(x, apart), x.dtype, with_dim(apart, len(apart) - 3, query.shape[-3] // x.shape[-3]))
    return reshape(repeated, with_dim(x.shape, len(x.shape) - 3, query.shape[-3]))
