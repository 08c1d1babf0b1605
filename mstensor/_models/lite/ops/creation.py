"""Ops that make a tensor from a few numbers."""

import numpy as np

from mstensor._models.lite.graph import LiteNode, element_type
from mstensor._models.lite.ops.arithmetic import computed_in
from mstensor._models.lite.ops.rules import rule
from mstensor._models.lite.values import LiteValue, apply, counting, each, promoted, reshape, scalar, vector


def filled(value: LiteValue, shape: LiteValue) -> LiteValue:
    return apply("Expand", scalar(value), reshape(shape, [-1]).cast(np.int64))


@rule("ConstantOfShape")
def _constant_of_shape(node: LiteNode, shape: LiteValue) -> LiteValue:
    (value,) = node["value"] or [0]
    return filled(shape.constant(value, np.float64).cast(computed_in(element_type(node["data_type"]))), shape)


@rule("Fill")
def _fill(node: LiteNode, value: LiteValue, shape: LiteValue) -> LiteValue:
    return filled(value, shape)


@rule("FillV2")
def _fill_v2(node: LiteNode, shape: LiteValue, value: LiteValue) -> LiteValue:
    return filled(value, shape)


@rule("ZerosLike", "OnesLike")
def _constant_like(node: LiteNode, x: LiteValue) -> LiteValue:
    return filled(x.constant(node.op == "OnesLike"), vector(x, x.stored.lengths())).of_rank(x.rank).like(x)


@rule("Range")
def _range(node: LiteNode, first: LiteValue, *others: LiteValue) -> LiteValue:
    bounds = (
        [first, *others] if others else [first.constant(node[name], np.int32) for name in ("start", "limit", "delta")]
    )
    return apply("Range", *map(scalar, promoted(bounds)))


@rule("LinSpace")
def _linspace(node: LiteNode, start: LiteValue, stop: LiteValue, count: LiteValue) -> LiteValue:
    (total,), start = count.integers(), scalar(start.real())
    return counting(start, total) * ((scalar(stop) - start) / each("Max", scalar(count) - 1, 1)) + start
