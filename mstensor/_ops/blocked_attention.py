"""Attention that never stores all its scores, so that its memory, and its gradient's, is linear in the length."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import inf, prod
from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import Array, bool_, int32
from mstensor._base.shapes import Shape, broadcast
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._ir.window import Window, whole
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import convert
from mstensor._ops.matmul import MATMUL, SCORE, WEIGH, matmul, weigh
from mstensor._ops.movement import gather, transpose
from mstensor._ops.normalizing import peak
from mstensor._ops.reductions import total
from mstensor._ops.term import Term

_SCORES_AT_ONCE = 1 << 20
_FEWEST_QUERIES = 16


class Attending(NamedTuple):
    """If it `is_causal`, query `i` sees the keys up to `i`."""

    scale: float
    is_causal: bool


def _blocks(
    settings: Attending, query: Array, key: Array, mask: Sequence[Array]
) -> Iterator[tuple[slice, slice, Array]]:
    """Some queries at a time, the run of keys that they can see, and those keys' shares."""
    queries, keys = query.shape[-2], key.shape[-2]
    step = max(_SCORES_AT_ONCE // (prod(query.shape[:-2]) * keys), _FEWEST_QUERIES)
    for top in range(0, queries, step):
        rows = slice(top, min(top + step, queries))
        seen = slice(0, min(rows.stop, keys) if settings.is_causal else keys)
        for each in mask:
            part = each[..., rows, seen]
            is_visible = part if part.dtype == bool else part != -inf
            if not (places := np.flatnonzero(is_visible.any(tuple(range(part.ndim - 1))))).size:
                places = np.zeros(1, int)
            seen = slice(int(places[0]), int(places[-1]) + 1)
        scores = query[..., rows, :] @ key[..., seen, :].mT
        scores *= settings.scale
        for each in mask:
            part = each[..., rows, seen]
            if part.dtype != bool:
                scores += part
            np.copyto(scores, -inf, where=~part if part.dtype == bool else part == -inf)
        if settings.is_causal:
            np.copyto(scores, -inf, where=np.arange(seen.start, seen.stop) > np.arange(top, rows.stop)[:, None])
        largest = scores.max(-1, keepdims=True)
        scores -= np.where(np.isinf(largest), 0, largest)
        sums = np.exp(scores, out=scores).sum(-1, keepdims=True)
        # A query that may see no key gets zeros, and not 0 / 0.
        yield rows, seen, np.divide(scores, np.where(sums == 0, 1, sums), out=scores)


def _by_rows(*arrays: Array) -> list[Array]:
    """Copies, where they are needed for BLAS to sum in the same order whatever the operands' windows."""

    def dense(x: Array) -> Array:
        if x.strides[-1] == x.itemsize and x.strides[-2] >= x.shape[-1] * x.itemsize:
            return x
        once = x[tuple(slice(None if stride else 1) for stride in x.strides[:-2])]
        return np.broadcast_to(np.array(once, order="C"), x.shape)

    return list(map(dense, arrays))


def _attend(settings: Attending, out: Array, query: Array, key: Array, value: Array, *mask: Array) -> None:
    query, key, value = _by_rows(query, *(each.astype(out.dtype, copy=False) for each in (key, value)))
    for rows, seen, shares in _blocks(settings, query, key, mask):
        weigh(None, out[..., rows, :], shares, value[..., seen, :])


def _attend_backward(settings: Attending, out: Array, *operands: Array) -> None:
    (query, key, value, result, g), mask = _by_rows(*operands[:5]), operands[5:]
    out.fill(0)
    for_query, for_key, for_value = (each.of(out) for each in gradient_windows([query.shape, key.shape, value.shape]))
    for rows, seen, shares in _blocks(settings, query, key, mask):
        own = g[..., rows, :]
        for_value[..., seen, :] += shares.mT @ own
        slopes = own @ value[..., seen, :].mT
        slopes -= (own * result[..., rows, :]).sum(-1, keepdims=True)
        slopes *= shares * settings.scale
        np.copyto(slopes, 0, where=shares == 0)
        weigh(None, for_query[..., rows, :], slopes, key[..., seen, :])
        for_key[..., seen, :] += slopes.mT @ query[..., rows, :]


def gradient_windows(shapes: Sequence[Shape]) -> list[Window]:
    """Where the gradients of the queries, keys and values lie in the result of `ATTEND_BACKWARD`."""
    starts = accumulate(map(prod, shapes), initial=0)
    return [whole(shape)._replace(offset=start) for shape, start in zip(shapes, starts, strict=False)]


def shares_of(query: Node, key: Node, mask: Node | None, settings: Attending) -> Term:
    """The softmax of all the scores, composed of other ops."""
    product = SCORE if settings.is_causal or mask is not None else MATMUL
    scores = Term(matmul(query, transpose(key), product)) * settings.scale
    if mask is not None and mask.dtype is bool_:
        scores = Term(mask).where(scores, -inf)
    elif mask is not None:
        scores = Term(mask).equal(-inf).where(-inf, scores + Term(mask))
    if settings.is_causal:
        rows, columns = (iota(count, int32, query.device) for count in scores.node.shape[-2:])
        scores = Term(columns).less_equal(Term(reshape(rows, (rows.size, 1)))).where(scores, -inf)
    powers = (scores - peak(scores, [-1])).exp()
    sums = total(powers, -1)
    return powers / sums.equal(0).where(1, sums)


def _times(a: Term, b: Node) -> Term:
    return Term(matmul(a.node, b, WEIGH))


def _turned(a: Term) -> Term:
    return Term(transpose(a.node))


def _seen_products(shares: Term, a: Node, b: Node) -> Term:
    """The products of the rows of `a` and `b`, and 0 for those that have no share."""
    products = Term(matmul(a, transpose(b), SCORE))
    return shares.equal(0).where(0, products)


def _centred(shares: Term, x: Term) -> Term:
    return x - total(shares * x, -1)


def _gradient(g: Node, node: Node) -> list[Node]:
    query, key, value, *mask = node.inputs
    windows = gradient_windows([query.shape, key.shape, value.shape])
    inputs, size = (query, key, value, node, g, *mask), query.size + key.size + value.size
    found = Node(ATTEND_BACKWARD, inputs, (size,), node.dtype, node.device).with_params(node.params)
    gradients = [gather(found, each) for each in windows]
    if mask and mask[0].dtype is not bool_:  # It is as large as the scores, and is computed only if it is asked for.
        shares = shares_of(query, key, mask[0], node.params)
        gradients.append((shares * _centred(shares, _seen_products(shares, g, value))).node)
    return gradients


def _second_gradient(flat: Node, node: Node) -> list[Node | None]:
    """The forward result counts as a function of the other operands, so it gets none."""
    query, key, value, _, g, *mask = node.inputs
    of_query, of_key, of_value = (
        gather(flat, each) for each in gradient_windows([query.shape, key.shape, value.shape])
    )
    shares, scale = shares_of(query, key, mask[0] if mask else None, node.params), node.params.scale
    slopes = _centred(shares, raw_slopes := _seen_products(shares, g, value))
    pulls = (_seen_products(shares, of_query, key) + _seen_products(shares, query, of_key)) * scale
    mean_pull = total(shares * pulls, -1)
    for_slopes = shares * (pulls - mean_pull)
    for_shares = _seen_products(shares, g, of_value) + pulls * slopes - mean_pull * raw_slopes
    for_scores, first = shares * _centred(shares, for_shares), shares * slopes
    return [
        ((_times(first, of_key) + _times(for_scores, key)) * scale).node,
        ((_times(_turned(first), of_query) + _times(_turned(for_scores), query)) * scale).node,
        _times(_turned(for_slopes), g).node,
        None,
        (_times(shares, of_value) + _times(for_slopes, value)).node,
        for_scores.node,
    ]


# Inputs: queries, keys, values and perhaps a mask of the scores' shape, all with one stack. Params: `Attending`.
# A planner may leave the keys and values in a narrower type.
ATTEND = Primitive("attention", _attend, _gradient)
# Inputs: the queries, keys and values, the result, its gradient, and perhaps the mask. The result is flat.
ATTEND_BACKWARD = Primitive("attention_backward", _attend_backward, _second_gradient)


def attend(query: Node, key: Node, value: Node, mask: Node | None, settings: Attending) -> Node:
    """Attention of checked operands of one type, none of them empty."""
    stack = broadcast([each.shape[:-2] for each in (query, key, value)]) or ()
    inputs = [convert(each, each.dtype, (*stack, *each.shape[-2:])) for each in (query, key, value)]
    if mask is not None:
        inputs.append(convert(mask, mask.dtype, (*stack, query.shape[-2], key.shape[-2])))
    shape = *stack, query.shape[-2], value.shape[-1]
    return Node(ATTEND, tuple(inputs), shape, query.dtype, query.device).with_params(settings)
