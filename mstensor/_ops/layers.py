"""Small compositions that networks are made of."""

from mstensor._base.dtypes import summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import broadcast, checked_shape
from mstensor._ir.node import Node
from mstensor._ops.elementwise import convert, describe, filled, summed_exactly_in
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import transpose
from mstensor._ops.normalizing import float_type_of
from mstensor._ops.random import Draw, dropout
from mstensor._ops.term import Term


def linear(x: Node, weight: Node, bias: Node | None) -> Node:
    """`x` times the transposed weights, plus the bias. Integers give float32."""
    dtype = float_type_of("linear", x, weight, bias)
    if len(weight.shape) not in (1, 2) or x.shape[-1:] != weight.shape[-1:]:
        raise InvalidValueError(
            "linear expected an input of shape (..., in features) and weights of shape (out features, in features), "
            f"got {describe([x, weight])}"
        )
    wide = summed_exactly_in(dtype, x, weight, bias)
    weights = convert(weight, wide)
    result = matmul(convert(x, wide), transpose(weights) if len(weight.shape) == 2 else weights)
    if bias is None:
        return convert(result, dtype)
    if broadcast([bias.shape, result.shape]) != result.shape:
        raise InvalidValueError(f"linear expected a bias of shape {weight.shape[:-1]}, got {describe([bias])}")
    return convert((Term(result) + Term(convert(bias, wide))).node, dtype)


def attention_dropout(draw: Draw, query: Node, key: Node, enable_gqa: bool, p: float) -> Node:
    """What dropout multiplies each share of the softmax by."""
    stack = broadcast([query.shape[:-2], (*key.shape[:-3], 1) if enable_gqa else key.shape[:-2]]) or ()
    dtype = summed_in(float_type_of("scaled_dot_product_attention", query, key))
    shape = checked_shape((*stack, *query.shape[-2:-1], *key.shape[-2:-1]), dtype)
    return dropout(draw, filled(1, shape, dtype, query.device), p)
