"""Attention and rotary embeddings: the standard's op, and those that ONNX Runtime's optimisers write."""

from __future__ import annotations

from math import inf

from mstensor._base.dtypes import bool_, int32
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import reshaped, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.ops.control_flow import stacked
from mstensor._models.importer.ops.normalization import layer_norm
from mstensor._models.importer.ops.shapes import padded, pieces
from mstensor._models.importer.patterns import APPEND
from mstensor._models.importer.rules import MICROSOFT, OWN, Ints, Limits, RuleContext, rule
from mstensor._ops.attention import attention
from mstensor._ops.counting import coordinates, iota
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.indexing import along
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import concat
from mstensor._ops.normalizing import widened
from mstensor._ops.rearranging import expand, swap_axes, unstack
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.taking import positions, take, take_along_axis
from mstensor._ops.term import Term


def _by_heads(x: Node, heads: int) -> Node:
    """(batch, steps, heads * width) as (batch, heads, steps, width), which a tensor of four axes already is."""
    if len(x.shape) == 4:
        return x
    batch, steps, width = x.shape
    return swap_axes(reshape(x, reshaped(x.shape, (batch, steps, heads, width // heads), x.dtype)), 1, 2)


def _joined(x: Node) -> Node:
    batch, heads, steps, width = x.shape
    return reshape(swap_axes(x, 1, 2), (batch, steps, heads * width))


def _after(past: Node | None, x: Node) -> Node:
    return x if past is None or not past.size else concat([past, x], 2)


@rule(APPEND, domain=OWN)
def _append(past: Node, new: Node, is_new: Node, *, axis: int) -> Node:
    """A cache with spare room, with one more step at the place that `is_new` marks."""
    place = reshape(is_new, with_dim((1,) * len(past.shape), axis, is_new.size))
    return Term(place).where(Term(reshape(new, with_dim(past.shape, axis, 1))), Term(past)).node


def _attended(query: Node, key: Node, value: Node, mask: Node | None, offset: int | None, scale: float | None) -> Node:
    """With an `offset`, a query sees only the keys up to its own position plus that."""
    steps, keys = query.shape[2], key.shape[2]
    if offset and offset < keys - 1:
        rows, columns = (Term(coordinates((steps, keys), axis, int32, query.device)) for axis in (0, 1))
        mask = _hiding(mask, columns.less_equal(rows + offset))
    return convert(attention(query, key, value, mask, offset == 0, scale, query.shape[1] != key.shape[1]), query.dtype)


def _hiding(mask: Node | None, is_seen: Term) -> Node:
    if mask is None:
        return is_seen.node
    return (is_seen.logical_and(Term(mask)) if mask.dtype is bool_ else is_seen.where(Term(mask), -inf)).node


@rule(
    "Attention",
    limits=Limits(
        3, values={"softcap": [0], "left_window_size": [-1], "right_window_size": [-1], "softmax_precision": [1, 10]}
    ),
)
def _standard(
    context: RuleContext,
    query: Node,
    key: Node,
    value: Node,
    mask: Node | None = None,
    past_key: Node | None = None,
    past_value: Node | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    scale: float | None = None,
    qk_matmul_output_mode: int = 0,
) -> tuple[Node, ...]:
    keys, values = _after(past_key, _by_heads(key, kv_num_heads)), _after(past_value, _by_heads(value, kv_num_heads))
    if mask is not None and mask.shape and context.opset >= 24:  # There a short mask hides the keys beyond it.
        widths = [*[(0, 0)] * (len(mask.shape) - 1), (0, max(keys.shape[2] - mask.shape[-1], 0))]
        mask = padded(mask, widths, value=False if mask.dtype is bool_ else -inf)
    offset = (0 if past_key is None else past_key.shape[2]) if is_causal else None
    result = _attended(_by_heads(query, q_num_heads), keys, values, mask, offset, scale)
    return result if len(query.shape) == 4 else _joined(result), keys, values


def _added_mask(mask: Node | None, bias: Node | None, query: Node, keys: int, hidden: float) -> Node | None:
    """ONNX Runtime's forms of a padding mask, and a bias, as one tensor to add to the scores."""
    if mask is None:
        return bias
    batch, columns = query.shape[0], Term(iota(keys, mask.dtype, mask.device))
    if mask.shape in ((batch,), (2 * batch,)):  # The end of each sequence, and then perhaps its start.
        end, *start = (
            Term(reshape(each, (batch, 1, 1, 1))) for each in pieces(mask, (batch,) * (mask.size // batch), 0)
        )
        is_seen = columns.less(end).logical_and(columns.greater_equal(start[0])) if start else columns.less(end)
    elif len(mask.shape) in (2, 3):
        is_seen = Term(expand(mask, range(1, 5 - len(mask.shape)))).greater(0)
    else:
        raise InvalidValueError(
            f"expected lengths or a mask of 2 or 3 axes for {batch} samples, got {describe([mask])}"
        )
    added = is_seen.where(0, Term(filled(hidden, (), widened(query, query.dtype).node.dtype, mask.device)))
    return (added if bias is None else added + Term(bias)).node


@rule("Attention", domain=MICROSOFT, limits=Limits(values={"do_rotary": [0], "past_present_share_buffer": [0]}))
def _projected(
    context: RuleContext,
    x: Node,
    weight: Node,
    bias: Node | None = None,
    mask: Node | None = None,
    past: Node | None = None,
    attention_bias: Node | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    qkv_hidden_sizes: Ints = (),
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Node, ...]:
    projected = Term(matmul(x, weight))
    projected = projected if bias is None else projected + Term(bias)
    query, key, value = pieces(projected.node, qkv_hidden_sizes or (weight.shape[-1] // 3,) * 3, -1)
    result, *present = _multi_head(
        query,
        key,
        value,
        None,
        mask,
        attention_bias,
        *(unstack(past, 0) if past else ()),
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
        unidirectional=unidirectional,
    )
    return (result, stacked(context, present, 0)) if context.wants(1) else (result,)


@rule("MultiHeadAttention", domain=MICROSOFT, limits=Limits(3))
def _multi_head(
    query: Node,
    key: Node | None = None,
    value: Node | None = None,
    bias: Node | None = None,
    mask: Node | None = None,
    attention_bias: Node | None = None,
    past_key: Node | None = None,
    past_value: Node | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Node, ...]:
    if key is None or value is None:  # The others are packed into the last that is given.
        unpacked = [_joined(swap_axes(each, 1, 2)) for each in unstack(key or query, 3)]
        parts = unpacked if key is None else [query, *unpacked]
    else:
        parts = [query, key, value]
    if bias is not None:  # Keys and values that come by heads are a cache, which has its bias already.
        width = parts[0].shape[-1]
        biases = pieces(bias, (width, width, bias.size - 2 * width), 0)
        parts = [x if len(x.shape) == 4 else (Term(x) + Term(b)).node for x, b in zip(parts, biases, strict=True)]
    query, key, value = (_by_heads(each, num_heads) for each in parts)
    if unidirectional and 1 < query.shape[2] < key.shape[2]:  # ONNX Runtime aligns those at neither end.
        raise InvalidValueError(
            f"expected no more new keys than queries in unidirectional attention, got {describe([query, key])}"
        )
    keys, values = _after(past_key, key), _after(past_value, value)
    added = _added_mask(mask, attention_bias, query, keys.shape[2], mask_filter_value)
    offset = keys.shape[2] - key.shape[2] if unidirectional and query.shape[2] > 1 else None
    return _joined(_attended(query, keys, values, added, offset, scale or None)), keys, values


def _rotated(x: Node, places: Node, cos: Node, sin: Node, interleaved: int) -> Node:
    """Heads of shape (batch, heads, steps, width), turned by the angles of `places`, of shape (batch, steps)."""
    half, values = cos.shape[-1], widened(x, x.dtype).node
    c, s = (widened(expand(take(each, places, 0), 1), x.dtype) for each in (cos, sin))
    cuts = ((0, 2 * half, 2), (1, 2 * half, 2)) if interleaved else ((0, half), (half, 2 * half))
    real, imaginary = (Term(along(values, 3, *each)) for each in cuts)
    parts = [(real * c - imaginary * s).node, (real * s + imaginary * c).node]
    if interleaved:
        parts = [reshape(concat([expand(each, 4) for each in parts], 4), (*x.shape[:3], 2 * half))]
    return convert(concat([*parts, along(values, 3, 2 * half, None)], 3), x.dtype)


@rule("RotaryEmbedding", domain=MICROSOFT, limits=Limits(values={"is_packed_batching": [0], "scale": [1]}))
def _rotary(
    x: Node,
    places: Node,
    cos: Node,
    sin: Node,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Node:
    heads = _by_heads(x, num_heads or x.shape[-1] // (2 * cos.shape[-1]))
    if len(places.shape) < 2:  # The first step's position.
        places = (
            Term(reshape(places, reshaped(places.shape, (1, 1), places.dtype)))
            + Term(iota(heads.shape[2], places.dtype, x.device))
        ).node
    cos, sin = (along(each, 1, 0, rotary_embedding_dim // 2 or None) for each in (cos, sin))
    result = _rotated(heads, places, cos, sin, interleaved)
    return result if len(x.shape) == 4 else _joined(result)


@rule(
    "GroupQueryAttention",
    domain=MICROSOFT,
    limits=Limits(3, values={"causal": [1], "qk_output": [0], "smooth_softmax": [0, -1], "softcap": [0]}),
)
def _grouped(
    query: Node,
    key: Node | None,
    value: Node | None,
    past_key: Node | None,
    past_value: Node | None,
    last: Node,
    total: int,
    cos: Node | None = None,
    sin: Node | None = None,
    places: Node | None = None,
    attention_bias: Node | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
) -> tuple[Node, ...]:
    """`last` is the position of each sample's last key. The caches may be longer than what they hold."""
    batch, steps, width = query.shape
    if total < steps:
        raise InvalidValueError(f"expected a total length of {steps} or more, got {total}")
    if key is None or value is None:
        each = width // (num_heads + 2 * kv_num_heads)
        query, key, value = pieces(query, (num_heads * each, kv_num_heads * each, kv_num_heads * each), 2)
    query, key, value = _by_heads(query, num_heads), _by_heads(key, kv_num_heads), _by_heads(value, kv_num_heads)
    length = max(total, past_key.shape[2] if past_key else 0)
    last = convert(positions(reshape(last, reshaped(last.shape, (batch, 1), last.dtype)), length), int32)
    start = Term(filled(0, (batch, 1), int32, query.device)) if total == steps else (Term(last) + 1 - steps).maximum(0)
    rows = start + Term(iota(steps, int32, query.device))
    if do_rotary and cos and sin:
        query, key = (_rotated(each, places or rows.node, cos, sin, rotary_interleaved) for each in (query, key))
    keys, values = (_written(*each, start, length) for each in ((past_key, key), (past_value, value)))
    own, columns = Term(expand(rows.node, (1, 3))), Term(iota(total, int32, query.device))
    is_seen = columns.less_equal(own.minimum(Term(expand(last, (2, 3)))))
    if local_window_size >= 0:
        is_seen = is_seen.logical_and(columns.greater(own - local_window_size))
    key, value = (along(each, 2, 0, total) for each in (keys, values))
    return _joined(_attended(query, key, value, _hiding(attention_bias, is_seen), None, scale or None)), keys, values


def _written(past: Node | None, new: Node, start: Term, length: int) -> Node:
    """A cache of `length` steps: the past up to each sample's `start`, then the new steps, then zeros."""
    steps = new.shape[2]
    since = Term(coordinates((1, 1, length, 1), 2, int32, new.device)) - Term(expand(start.node, (2, 3)))
    moved = new if steps == 1 else take_along_axis(new, since.maximum(0).minimum(steps - 1).node, 2)
    result = since.less(steps).where(Term(moved), 0)
    if past is None:
        return result.node
    return since.less(0).where(Term(padded(past, [(0, 0), (0, 0), (0, length - past.shape[2]), (0, 0)])), result).node


@rule("EmbedLayerNormalization", domain=MICROSOFT)
def _embed(
    tokens: Node,
    segments: Node | None,
    words: Node,
    by_position: Node,
    by_segment: Node | None,
    gamma: Node,
    beta: Node | None = None,
    mask: Node | None = None,
    places: Node | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> tuple[Node, ...]:
    batch, steps = tokens.shape
    total = Term(take(words, tokens, 0)) + Term(take(by_position, places or iota(steps, int32, tokens.device), 0))
    if segments and by_segment:
        total = total + Term(take(by_segment, segments, 0))
    lengths = (
        reduce(SUM, Term(mask).equal(1).node, 1, False, int32) if mask else filled(0, (batch,), int32, tokens.device)
    )
    return layer_norm(total.node, gamma, beta, epsilon=epsilon)[0], lengths, total.node
