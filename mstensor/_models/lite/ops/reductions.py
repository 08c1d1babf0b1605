"""Reductions, scans and searches along an axis."""

from collections.abc import Iterable

import numpy as np

from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.rules import chosen, rule
from mstensor._models.lite.values import Integer, LiteValue, apply, apply_many, scalar, squeeze

_MODES = {
    **{op: op for op in ("ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare")},
    "ReduceASum": "ReduceL1",
    "ReduceL2": "ReduceL2",
    "ReduceAll": "ReduceMin",
}


def reduced(op: str, x: LiteValue, axes: Iterable[int]) -> LiteValue:
    """An ONNX reduction that keeps its axes."""
    if not (stored := sorted({x.stored_axis(axis) for axis in axes})):
        return x
    if x.dtype == np.bool_:
        return reduced(op, x.stored.cast(np.int32), stored).cast(np.bool_).like(x)
    if op == "ReduceMean" and stored == [2, 3] and x.rank == 4 and x.dtype == np.float32:
        return apply("GlobalAveragePool", x.stored).like(x)  # Which keeps ONNX Runtime in its blocked layout.
    return (apply(op, x.stored, stored) if op == "ReduceSum" else apply(op, x.stored, axes=stored)).like(x)


@rule("ReduceFusion", "All")
def _reduce(node: LiteNode, x: LiteValue, axes: LiteValue | None = None) -> LiteValue:
    listed = (axes.numbers() if axes else []) or range(x.rank)
    to_end = node.attributes.get("reduce_to_end")
    listed = range(x.axis(listed[0]), x.rank) if to_end else listed
    y = reduced("ReduceMin" if node.op == "All" else chosen(node, "mode", _MODES), x, listed)
    y = y * node["coeff"] if to_end and node["coeff"] not in (0, 1) else y
    return y if node["keep_dims"] else squeeze(y, listed)


def _top(x: LiteValue, count: Integer, axis: int, *, largest: bool) -> tuple[LiteValue, LiteValue]:
    values, indices = apply_many("TopK", 2, x, [count], axis=axis, largest=int(largest))
    return values, indices.cast(np.int32)


@rule("ArgMaxFusion", "ArgMinFusion")
def _arg_extreme(node: LiteNode, x: LiteValue) -> list[LiteValue]:
    axis, extreme = node["axis"], node.op[3:6]
    wants_values = node["out_max_value"] or len(node.outputs) > 1
    if node["top_k"] > 1:
        values, indices = _top(x, node["top_k"], axis, largest=extreme == "Max")
    else:
        indices = apply(f"Arg{extreme}", x.stored, axis=x.stored_axis(axis)).cast(np.int32).like(x)
        values = reduced(f"Reduce{extreme}", x, [axis]) if wants_values else indices
    results = [indices, values] if len(node.outputs) > 1 else [values if wants_values else indices]
    return results if node["keep_dims"] or node["top_k"] > 1 else [squeeze(result, [axis]) for result in results]


@rule("TopKFusion")
def _top_k(node: LiteNode, x: LiteValue, k: LiteValue) -> tuple[LiteValue, LiteValue]:
    (count,) = k.integers()
    axis = node["axis"]
    values, indices = _top(x, count, axis, largest=True)  # Lite ignores `largest`, which is 0 in an ordinary top-k.
    if node["sorted"]:
        return values, indices
    indices, places = _top(indices, count, axis, largest=False)  # Lite leaves them in the order that they had.
    return apply("GatherElements", values, places, axis=axis), indices


@rule("CumSum")
def _cumulative_sum(node: LiteNode, x: LiteValue, axis: LiteValue) -> LiteValue:
    axis = axis.constant(x.axis(axis.number())) if axis.is_constant and x.wire.shape is not None else axis
    return apply("CumSum", x, scalar(axis), exclusive=int(node["exclusive"]), reverse=int(node["reverse"]))


@rule("Unique")
def _unique(node: LiteNode, x: LiteValue) -> list[LiteValue]:
    values, _, places = apply_many("Unique", 3, x if x.dtype.kind == "f" else x.cast(np.int64), sorted=0)
    return [values.cast(x.dtype), places.cast(np.int32)]
