"""Scaled dot-product attention."""

from math import sqrt

from mstensor._base.dtypes import KINDS, bool_
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape, broadcast, checked_shape, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._ops.blocked_attention import ATTEND, Attending, attend, shares_of
from mstensor._ops.elementwise import common_device, convert, describe, summed_exactly_in
from mstensor._ops.matmul import MATMUL, WEIGH, matmul
from mstensor._ops.normalizing import checked_number, float_type_of, widened
from mstensor._ops.term import Term

_NAME = "scaled_dot_product_attention"


def attention(
    query: Node,
    key: Node,
    value: Node,
    mask: Node | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
    kept: Node | None = None,
) -> Node:
    """For each query, the values averaged by the softmax of its products with their keys.

    `kept` multiplies the softmax's shares, as dropout does. A key that a query may not see has no effect on it.
    """
    operands = query, key, value
    dtype = float_type_of(_NAME, *operands)
    wide = summed_exactly_in(dtype, *operands)
    if enable_gqa:
        key, value = _for_each_head(key, query), _for_each_head(value, query)
    stack = broadcast([each.shape[:-2] for each in (query, key, value)])
    if (
        min(len(each.shape) for each in operands) < 2
        or (query.shape[-1], key.shape[-2]) != (key.shape[-1], value.shape[-2])
        or stack is None
    ):
        raise InvalidValueError(
            f"{_NAME} expected shapes (..., queries, width), (..., keys, width) and (..., keys, value width), "
            f"got {describe(operands)}"
        )
    scale = 1 / sqrt(query.shape[-1] or 1) if scale is None else checked_number(_NAME, "scale", scale)
    settings, shape = (
        Attending(scale, bool(is_causal)),
        checked_shape((*stack, query.shape[-2], value.shape[-1]), dtype),
    )
    if mask is not None:
        _check_mask(mask, query, key)
        mask = mask if mask.dtype is bool_ else widened(mask, wide).node

    if kept is None and ATTEND in query.device.fusing.windowed and all(each.size for each in operands):
        heads = operands[1].shape[-3] if enable_gqa else 0
        if heads and heads == operands[2].shape[-3] < query.shape[-3]:
            query, key, value = (_in_groups(each, heads) for each in operands)
            mask = mask and _in_groups(mask, heads)
            if query.shape[-2] == 1 and not is_causal:  # A group's lone queries share one pass over its keys.
                query, key, value = (_without_axis(*each) for each in ((query, -2), (key, -3), (value, -3)))
                mask = mask and _without_axis(mask, -2)
        query, key, value = (widened(each, wide).node for each in (query, key, value))
        return convert(reshape(attend(query, key, value, mask, settings), shape), dtype)

    shares = shares_of(widened(query, wide).node, widened(key, wide).node, mask, settings)
    if kept is not None:
        shares = shares * Term(convert(kept, shares.node.dtype))
    product = WEIGH if is_causal or mask is not None else MATMUL
    return convert(matmul(shares.node, widened(value, wide).node, product), dtype)


def _check_mask(mask: Node, query: Node, key: Node) -> None:
    common_device(_NAME, [query, mask])
    stack: Shape = broadcast([query.shape[:-2], key.shape[:-2]]) or ()
    shape = *stack, query.shape[-2], key.shape[-2]
    if mask.dtype is not bool_ and KINDS[mask.dtype] != "f":
        raise InvalidTypeError(f"{_NAME} expected a mask of bools, or of floats to add, got {describe([mask])}")
    if broadcast([mask.shape, shape]) != shape:
        raise InvalidValueError(f"{_NAME} expected a mask that broadcasts to {shape}, got {describe([mask])}")


def _in_groups(x: Node, groups: int) -> Node:
    """`x` with its axis of heads split in two: the groups, and the heads of each."""
    *stack, heads, rows, columns = (1,) * (3 - len(x.shape)) + x.shape
    return reshape(x, (*stack, min(groups, heads), max(heads // groups, 1), rows, columns))


def _without_axis(x: Node, axis: int) -> Node:
    return reshape(x, x.shape[:axis] + x.shape[axis + 1 :])


def _for_each_head(x: Node, query: Node) -> Node:
    """Keys or values, with each head repeated for its group of the query's heads."""
    if min(len(x.shape), len(query.shape)) < 3 or not x.shape[-3] or query.shape[-3] % x.shape[-3]:
        raise InvalidValueError(
            f"{_NAME} expected heads on axis -3 that divide the query's for enable_gqa, got {describe([query, x])}"
        )
    apart = (*x.shape[:-2], 1, *x.shape[-2:])
    repeated = convert(reshape(x, apart), x.dtype, with_dim(apart, len(apart) - 3, query.shape[-3] // x.shape[-3]))
    return reshape(repeated, with_dim(x.shape, len(x.shape) - 3, query.shape[-3]))
