"""Sequences and optionals within a graph. A sequence is a list while tracing, so its ops cost nothing in a plan."""

from __future__ import annotations

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidIndexError, InvalidValueError
from mstensor._base.shapes import checked_axis
from mstensor._ir.node import Node
from mstensor._models.importer.ops.control_flow import stacked
from mstensor._models.importer.ops.shapes import pieces
from mstensor._models.importer.rules import Body, RuleContext, rule
from mstensor._models.importer.values import Value
from mstensor._ops.movement import concat
from mstensor._ops.rearranging import unstack


def _checked(position: int, count: int, last: int) -> int:
    if not -count <= position <= last:
        raise InvalidIndexError(f"expected a position from {-count} to {last} in the sequence, got {position}")
    return position + count if position < 0 else position


@rule("SequenceEmpty")
def _empty(*, dtype: int = 1) -> list[Value]:
    return []


@rule("SequenceConstruct")
def _construct(*items: Value) -> list[Value]:
    return list(items)


@rule("SequenceLength")
def _length(items: list[Value]) -> Array:
    return np.array(len(items), np.int64)


@rule("SequenceAt")
def _item(items: list[Value], position: int) -> Value:
    return items[_checked(position, len(items), len(items) - 1)]


@rule("SequenceInsert")
def _insert(items: list[Value], item: Value, position: int | None = None) -> list[Value]:
    at = len(items) if position is None else _checked(position, len(items), len(items))
    return [*items[:at], item, *items[at:]]


@rule("SequenceErase")
def _erase(items: list[Value], position: int = -1) -> list[Value]:
    at = _checked(position, len(items), len(items) - 1)
    return [*items[:at], *items[at + 1 :]]


@rule("SequenceMap", folds=False)
def _map(*inputs: Value, body: Body) -> tuple[Value, ...]:
    if not isinstance(inputs[0], list):
        raise InvalidValueError("expected a sequence as the first input, got a tensor")
    columns = [each if isinstance(each, list) else [each] * len(inputs[0]) for each in inputs]
    results = [body.run(row) for row in zip(*columns, strict=True)]
    return tuple([row[at] for row in results] for at in range(len(body.declared)))


@rule("SplitToSequence")
def _split(x: Node, split: Array | None = None, *, axis: int = 0, keepdims: int = 1) -> list[Node]:
    if split is None and not keepdims:
        return unstack(x, axis)
    if split is not None and split.ndim:
        return pieces(x, tuple(split.tolist()), axis)
    length, each = x.shape[checked_axis(axis, len(x.shape))], 1 if split is None else int(split)
    return pieces(x, tuple(min(each, length - start) for start in range(0, length, each)), axis)


@rule("ConcatFromSequence")
def _join(context: RuleContext, items: list[Value], *, axis: int, new_axis: int = 0) -> Node:
    if not items:
        raise InvalidValueError("expected tensors to join, got an empty sequence")
    return stacked(context, items, axis) if new_axis else concat([context.node(each) for each in items], axis)


@rule("Optional")
def _optional(value: Value = None, *, type: object = None) -> Value:
    return value


@rule("OptionalHasElement")
def _has_element(value: Value = None) -> Array:
    return np.array(value is not None)


@rule("OptionalGetElement")
def _element(value: Value = None) -> Value:
    if value is None:
        raise InvalidValueError("expected an optional with an element, got an empty one")
    return value
