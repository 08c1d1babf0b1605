"""Attention that `patterns` found written out. Only its operands can tell whether the ops really are one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf

import numpy as np

from mstensor._base.dtypes import KINDS, float32, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, broadcast
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.element_types import TYPES
from mstensor._models.importer.ops.shapes import reshape_to
from mstensor._models.importer.patterns import ATTENTION, FUSED_ATTENTION
from mstensor._models.importer.rules import OWN, SETTINGS, Body, Ints, RuleContext, rule
from mstensor._models.importer.values import Value, is_number
from mstensor._ops.attention import attention
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.movement import transpose
from mstensor._ops.reductions import ANY, reduce
from mstensor._ops.term import Term

# Adding a float32 as low as this to a score gives that very number, as putting it in the score's place does.
_DROWNING = -1e30


@rule(ATTENTION, domain=OWN)
def _attend(
    context: RuleContext, *inputs: Value, on_scores: Sequence[tuple[str, int]], axis: int, casts: Ints, written: Body
) -> Value:
    result = _fused(context, inputs, on_scores, axis, casts)
    return written.run(inputs)[0] if result is None else result


@rule(FUSED_ATTENTION, domain=OWN)
def _attend_or_refuse(
    context: RuleContext, *inputs: Value, on_scores: Sequence[tuple[str, int]], axis: int, casts: Ints
) -> Node:
    """Only as one op does it keep a hidden key from having any effect."""
    if (result := _fused(context, inputs, on_scores, axis, casts)) is None:
        raise InvalidValueError("expected ops that are an attention, got others")
    return result


def _fused(
    context: RuleContext, inputs: Sequence[Value], on_scores: Sequence[tuple[str, int]], axis: int, casts: Ints
) -> Node | None:
    operands = query, keys, value = [context.node(each) for each in inputs[:3]]
    stack = broadcast([query.shape[:-2], keys.shape[:-2]])
    is_attention = (
        stack is not None
        and all(len(each.shape) > 1 and each.size and each.dtype is value.dtype for each in operands)
        and KINDS[value.dtype] == "f"
        and (query.shape[-1], keys.shape[-1]) == (keys.shape[-2], value.shape[-2])
        and broadcast([stack, value.shape[:-2]]) == stack
        and axis in (-1, len(stack) + 1)
        and {TYPES.get(each) for each in casts} <= {value.dtype, summed_in(value.dtype)}
    )
    if stack is None or not is_attention:
        return None
    shape, others = (*stack, query.shape[-2], keys.shape[-1]), iter(inputs[3:])
    scores = _Scores(context, shape, value)
    if not all(scores.take(op, at, others) for op, at in on_scores) or scores.shape != shape:
        return None
    query, keys, value = (
        reshape(convert(each, each.dtype, (*stack, *each.shape[-2:])), (*scores.masked[:-2], *each.shape[-2:]))
        if scores.masked != shape
        else each
        for each in operands
    )
    result = scores.attended(query, transpose(keys), value)
    return reshape(result, (*stack, *result.shape[-2:]))


class _Scores:
    """The products of the queries and the keys, times `scale`, plus `mask`, which was added in the shape `masked`."""

    def __init__(self, context: RuleContext, shape: Shape, like: Node) -> None:
        self.shape = self.masked = shape
        self.scale = 1.0
        self.mask: Term | None = None
        self._is_filled = False
        self._context, self._dtype = context, summed_in(like.dtype)

    def take(self, op: str, at: int, operands: Iterator[Value]) -> bool:
        """Apply an op whose input `at` is the scores. False if the result has no such form."""
        if op in ("Cast", "Identity"):
            return True
        operand, zero = next(operands), filled(0, (), self._dtype, self._context.device)
        if op == "Reshape":
            if not isinstance(operand, np.ndarray):
                return False
            before, self.shape = (
                self.shape,
                reshape_to(convert(zero, zero.dtype, self.shape), SETTINGS["Ints"](operand)).shape,
            )
            return self.shape[-2:] == before[-2:]
        if op == "Add":
            added = Term(convert(self._context.node(operand), self._dtype))
            return self._masked_by(added if self.mask is None else self.mask + added)
        last = next(operands) if op == "Where" else operand
        if not is_number(last) or last.ndim > 2:
            return False
        number, mask = last.item(), self.mask or Term(zero)
        if op in ("Mul", "Div"):
            if self.mask is not None or not 0 < number < inf:
                return False
            self.scale = self.scale * number if op == "Mul" else self.scale / number
            return True
        if not number <= _DROWNING or self._dtype is not float32:
            return False
        if op == "Max":
            return self._masked_by(mask.maximum(number))
        condition, self._is_filled = Term(self._context.node(operand)), True
        return self._masked_by(condition.where(mask, number) if at == 1 else condition.where(number, mask))

    def attended(self, query: Node, key: Node, value: Node) -> Node:
        """Only -inf hides a score that is not finite, as `Where` does, so filled scores are given that.

        A query whose scores are all filled depends on no key. It gets its mean of the values from a second attention,
        in which all the other queries see nothing, and so cost next to nothing.
        """
        if (mask := self.mask) is None or not self._is_filled:
            return attention(query, key, value, None if mask is None else mask.node, False, self.scale, False)
        mask = Term(reshape(mask.node, mask.node.shape or (1,)))
        sees_a_key = Term(reduce(ANY, mask.less_equal(_DROWNING).logical_not().node, -1, True))
        seen = attention(query, key, value, mask.less_equal(_DROWNING).where(-inf, mask).node, False, self.scale, False)
        blank_query, blank_key = (filled(0, (*each.shape[:-1], 1), each.dtype, each.device) for each in (query, key))
        unseen = attention(blank_query, blank_key, value, sees_a_key.where(-inf, mask).node, False, 1.0, False)
        return (Term(seen) + Term(unseen)).node

    def _masked_by(self, mask: Term) -> bool:
        fits = (self.mask is None or self.masked == self.shape) and broadcast(
            [mask.node.shape, self.shape]
        ) == self.shape
        self.mask, self.masked = mask, self.shape
        return fits
