"""Ops that make a tensor from a few numbers."""

import numpy as np

from mstensor._models.lite.graph import Node, element_type
from mstensor._models.lite.ops.arithmetic import computed_in
from mstensor._models.lite.ops.rules import rule
from mstensor._models.lite.values import Value, apply, counting, each, promoted, reshape, scalar, vector


def filled(value: Value, shape: Value) -> Value:
    return apply("Expand", scalar(value), reshape(shape, [-1]).cast(np.int64))


@rule("ConstantOfShape")
def _constant_of_shape(node: Node, shape: Value) -> Value:
    (value,) = node["value"] or [0]
    return filled(shape.constant(value, np.float64).cast(computed_in(element_type(node["data_type"]))), shape)


@rule("Fill")
def _fill(node: Node, value: Value, shape: Value) -> Value:
    return filled(value, shape)


@rule("FillV2")
def _fill_v2(node: Node, shape: Value, value: Value) -> Value:
    return filled(value, shape)


@rule("ZerosLike", "OnesLike")
def _constant_like(node: Node, x: Value) -> Value:
    return filled(x.constant(node.op == "OnesLike"), vector(x, x.stored.lengths())).of_rank(x.rank).like(x)


@rule("Range")
def _range(node: Node, first: Value, *others: Value) -> Value:
    bounds = (
        [first, *others] if others else [first.constant(node[name], np.int32) for name in ("start", "limit", "delta")]
    )
    return apply("Range", *map(scalar, promoted(bounds)))


@rule("LinSpace")
def _linspace(node: Node, start: Value, stop: Value, count: Value) -> Value:
    (total,), start = count.integers(), scalar(start.real())
    return counting(start, total) * ((scalar(stop) - start) / each("Max", scalar(count) - 1, 1)) + start
