"""Dense layers, activations, dropout and attention."""

from math import inf
from typing import Literal

import numpy as np

from mstensor._base.dtypes import DTypeLike, bool_, float32, int32
from mstensor._base.errors import InvalidTypeError
from mstensor._engine.eager import apply
from mstensor._functions.generator import Generator, default_generator
from mstensor._functions.searching import where
from mstensor._ir.mode import mode
from mstensor._ops import (
    attention,
    counting,
    labels,
    layers,
    normalizing,
    random,
)
from mstensor._tensor.operands import array_operand, operand
from mstensor._tensor.prefixes import prefix_of
from mstensor._tensor.tensor import Tensor
from mstensor.nn._operands import optional, real, required


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Multiply the last axis by weights of shape (out features, in features), and add the bias."""
    x = real(input)
    return Tensor(apply(layers.linear, operand(x), required(weight, x), optional(bias, x)))


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """Give each integer label its row of the weights. The row of `padding_idx` gets no gradient."""
    table = operand(weight)
    chosen = array_operand(input, table)
    if not chosen.size and isinstance(input, list | tuple):  # An empty list has no type of its own.
        chosen = array_operand(np.empty(chosen.shape, np.int64), table)
    rows = Tensor(apply(labels.embedding, chosen, table, padding_idx))
    if weight._quantization is None:
        return rows
    # Only the rows that are used are dequantised.
    params, axis = weight._quantization
    pairs = np.array([(each.zero_point, each.scale) for each in params], np.float32)
    own = array_operand(pairs, table)
    found = Tensor(apply(labels.embedding, chosen, own, None))[..., None, :] if axis == 0 else Tensor(own)
    return (rows.astype(float32) - found[..., 0]) * found[..., 1]


def dropout(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Zero each element with probability `p`, and divide the others by 1 - p so that the mean stays.

    Unless `training` is true, it changes nothing.
    """
    x = real(input)
    if not normalizing.checked_number("dropout", "p", p, 0, 1) or not training:
        return _in_place(input, x) if inplace else x.copy()
    result = _generator(generator, x)._draw(random.dropout, operand(x), p)
    return _in_place(input, result) if inplace else x._in_own_layout(operand(result))


def gelu(input: Tensor, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """Multiply each element by the standard normal distribution's share below it."""
    return real(input)._result(normalizing.gelu, approximate)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Multiply each element by its sigmoid."""
    result = real(input)._result(normalizing.silu)
    return _in_place(input, result) if inplace else result


def log_softmax(input: Tensor, dim: int = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Take the logarithm of softmax along an axis. It stays finite where softmax rounds to 0."""
    x = real(input)
    return (x if dtype is None else x.astype(dtype))._result(normalizing.log_softmax, dim)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Average the values by the softmax of each query's products with the keys.

    A mask of bools is true where a query may see a key, and one of floats is added to the scaled products.
    `dropout_p` applies dropout to the softmax.
    """
    x = real(query)
    if mode.capture is not None and not dropout_p:
        key, value, attn_mask = _whole_caches(key, value, attn_mask) or (key, value, attn_mask)
    operands = operand(x), required(key, x), required(value, x), optional(attn_mask, x)
    factors = None
    if normalizing.checked_number("scaled_dot_product_attention", "dropout_p", dropout_p, 0, 1):
        drawn = _generator(generator, x)._draw(layers.attention_dropout, *operands[:2], enable_gqa, dropout_p)
        factors = operand(drawn)
    return Tensor(apply(attention.attention, *operands, is_causal, scale, enable_gqa, factors))


def _whole_caches(key: Tensor, value: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor, Tensor] | None:
    """For operands that are all cut to one changing number of keys: the uncut ones, with a mask that hides the rest."""
    found = []
    for tensor, axis in (key, -2), (value, -2), *[(mask, -1)] * (mask is not None):
        prefix = prefix_of(tensor) if isinstance(tensor, Tensor) else None
        if prefix is None or prefix.axis != len(prefix.shape) + axis:
            return None
        found.append(prefix)
    (keys, values, *masks), count = found, found[0].shape[-2]
    if any(each.shape[each.axis] != count or each.length != keys.length for each in found[1:]):
        return None
    seen = Tensor(counting.iota(count, int32, keys.room.device)) < keys.length
    for each in masks:
        seen = where(seen, each.room, False if each.room.dtype is bool_ else -inf)
    return keys.room, values.room, seen


def _generator(given: Generator | None, x: Tensor) -> Generator:
    if given is not None and not isinstance(given, Generator):
        raise InvalidTypeError(f"expected a mstensor.random.Generator, got {type(given).__name__}")
    return given or default_generator(x.device)


def _in_place(x: Tensor, result: Tensor) -> Tensor:
    x[...] = result
    return x
