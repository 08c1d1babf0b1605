"""Ops that read or write at indices held in a tensor."""

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.activations import clip
from mstensor._models.lite.ops.arithmetic import select
from mstensor._models.lite.ops.creation import filled
from mstensor._models.lite.ops.reductions import reduced
from mstensor._models.lite.ops.rules import rule
from mstensor._models.lite.values import (
    LiteValue,
    apply,
    concat,
    counting,
    each,
    reshape,
    scalar,
    unsqueeze,
    vector,
    where,
)


def _gathered(x: LiteValue, indices: LiteValue, axis: int) -> LiteValue:
    """As ONNX's, but with zeros for an index out of range."""
    length = x.length(axis)
    if indices.is_constant and isinstance(length, int) and all(-length <= at < length for at in indices.numbers()):
        return apply("Gather", x, indices.cast(np.int64), axis=axis)
    indices, bound = indices.cast(np.int64), scalar(vector(x, [length]))
    safe = each("Clip", indices, -bound, bound - 1)
    is_inside = unsqueeze(each("Equal", safe, indices), range(x.axis(axis) + 1 - x.rank, 0))
    return where(is_inside, apply("Gather", x, safe, axis=axis), 0)


@rule("Gather")
def _gather(node: LiteNode, x: LiteValue, indices: LiteValue, axis: LiteValue | None = None) -> LiteValue:
    return _gathered(x, indices, axis.number() if axis else 0)


@rule("EmbeddingLookupFusion")
def _embedding_lookup(node: LiteNode, *operands: LiteValue) -> LiteValue:
    rows = _gathered(concat(operands[:-1], 0), operands[-1], 0)
    if not node["max_norm"]:
        return rows
    norms = reduced("ReduceL2", rows, range(operands[-1].rank, rows.rank))
    return rows / clip(norms / node["max_norm"], 1, np.inf)


@rule("GatherD")
def _gather_elements(node: LiteNode, x: LiteValue, axis: LiteValue, indices: LiteValue) -> LiteValue:
    _check_within(x, indices, axis.number())
    return apply("GatherElements", x, indices, axis=axis.number())


def _check_within(x: LiteValue, indices: LiteValue, axis: int) -> None:
    """Off the axis, each index stands at the place of an element. ONNX checks that only when it runs."""
    if x.wire.shape is None:
        return
    for at, (length, count) in enumerate(zip(x.shape, indices.of_rank(x.rank).shape, strict=True)):
        if at != x.axis(axis) and isinstance(length, int) and isinstance(count, int) and count > length:
            raise InvalidValueError(f"expected indices within the shape {x.shape}, got the shape {indices.shape}")


@rule("GatherNd")
def _gather_nd(node: LiteNode, x: LiteValue, indices: LiteValue) -> LiteValue:
    return apply("GatherND", x, indices.cast(np.int64))


@rule("ScatterNdUpdate", "TensorScatterAdd")
def _scatter_into(node: LiteNode, x: LiteValue, indices: LiteValue, updates: LiteValue) -> LiteValue:
    reduction = "none" if node.op == "ScatterNdUpdate" else "add"
    return apply("ScatterND", x, indices.cast(np.int64), updates.cast(x.dtype), reduction=reduction)


@rule("ScatterNd")
def _scatter_nd(node: LiteNode, indices: LiteValue, updates: LiteValue, shape: LiteValue) -> LiteValue:
    return _scatter_into(node, filled(updates.constant(0), shape), indices, updates)


@rule("ScatterElements")
def _scatter_elements(node: LiteNode, x: LiteValue, indices: LiteValue, updates: LiteValue) -> LiteValue:
    _check_within(x, indices, node["axis"])
    return apply("ScatterElements", x, indices, updates.cast(x.dtype), axis=node["axis"])


@rule("SparseToDense")
def _sparse_to_dense(
    node: LiteNode, indices: LiteValue, shape: LiteValue, values: LiteValue, default: LiteValue
) -> LiteValue:
    indices = (indices if indices.rank == 2 else reshape(indices, [-1, 1])).cast(np.int64)
    return apply(
        "ScatterND", filled(default.cast(values.dtype), shape), indices, apply("Expand", values, [indices.length(0)])
    )


@rule("UnsortedSegmentSum")
def _segment_sum(node: LiteNode, x: LiteValue, segments: LiteValue, count: LiteValue) -> LiteValue:
    (total,), rest = count.integers(), x.lengths()[segments.rank :]
    ids = reshape(segments, [-1, 1]).cast(np.int64)
    # A negative id drops its row, which goes to a spare one here.
    ids, sums = where(each("Less", ids, 0), total, ids), apply("Expand", x.constant(0), [total + 1, *rest])
    return apply("Slice", apply("ScatterND", sums, ids, reshape(x, [-1, *rest]), reduction="add"), [0], [total])


@rule("InvertPermutation")
def _invert_permutation(node: LiteNode, x: LiteValue) -> LiteValue:
    return apply("ScatterElements", x, x, counting(x, x.length(0)).cast(x.dtype))


@rule("OneHot")
def _one_hot(
    node: LiteNode, indices: LiteValue, depth: LiteValue, first: LiteValue, second: LiteValue | None = None
) -> LiteValue:
    # ONNX's has off and on in one tensor. TensorFlow's has on and then off, and no index from the end.
    (count,), indices = depth.integers(), indices.cast(np.int64)
    if second is None:
        off, on = (apply("Gather", first, first.constant(index, np.int64)) for index in (0, 1))
        indices = where(each("Less", indices, 0), indices + scalar(vector(first, [count])), indices)
    else:
        on, off = scalar(first), scalar(second)
    column = unsqueeze(indices, [node["axis"]])
    classes = unsqueeze(counting(first, count), range(1, column.rank - column.axis(node["axis"])))
    return where(each("Equal", column, classes), on, off)


@rule("Where", "NonZero")
def _where(node: LiteNode, condition: LiteValue, *choices: LiteValue) -> LiteValue:
    if choices:
        return select(node, condition, *choices)
    found = apply("NonZero", condition.cast(np.bool_)).cast(np.int32).of_rank(2)
    return found if node.op == "NonZero" else found.transposed(1, 0)
