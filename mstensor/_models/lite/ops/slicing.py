"""Ops that cut or reverse a tensor."""

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.rules import rule
from mstensor._models.lite.values import (
    END,
    Integer,
    LiteValue,
    apply,
    apply_many,
    counting,
    each,
    sliced,
    squeeze,
    unsqueeze,
    where,
)


@rule("StridedSlice")
def _strided_slice(node: LiteNode, x: LiteValue, begin: LiteValue, end: LiteValue, *others: LiteValue) -> LiteValue:
    starts, ends = begin.integers(), end.integers()
    steps = others[-1].integers() if others else [1] * len(starts)
    bounds = list(zip(starts, ends, steps, strict=True))
    if len(others) == 2:  # ONNX's Slice, with axes before the steps.
        return sliced(x, dict(zip(others[0].numbers(), bounds, strict=True)))
    return _masked_slice(node, x, bounds)


def _masked_slice(node: LiteNode, x: LiteValue, entries: list[tuple[Integer, Integer, Integer]]) -> LiteValue:
    """TensorFlow's slice: bit i of each mask speaks of entry i."""

    def has(mask: str, index: int) -> bool:
        return bool(node[f"{mask}_mask"] >> index & 1)

    dropped: list[int] = []
    added: list[int] = []
    bounds, axis = {}, 0
    for index, entry in enumerate(entries):
        start, end, step = entry
        if has("ellipsis", index):
            axis = x.rank - sum(not has("new_axis", later) for later in range(index + 1, len(entries)))
            continue
        if has("new_axis", index):
            added.append(axis - len(dropped) + len(added))
            continue
        if has("shrink_axis", index):
            start = start if isinstance(start, int) else start % x.length(axis)
            end, step = END if start == -1 else start + 1, 1
            dropped.append(axis)
        else:
            forwards = step > 0 if isinstance(step, int) else each("Greater", step, 0).cast(np.int64)
            far = (forwards * 2 - 1) * END
            start, end = -far if has("begin", index) else start, far if has("end", index) else end
        if (start, end, step) != (-END, END, 1):
            bounds[axis] = start, end, step
        axis += 1
    return unsqueeze(squeeze(sliced(x, bounds), dropped), added)


@rule("SliceFusion")
def _slice(node: LiteNode, x: LiteValue, begin: LiteValue, size: LiteValue) -> LiteValue:
    def end(axis: int, start: Integer, count: Integer) -> Integer:
        if isinstance(count, LiteValue):
            return where(each("Less", count, 0), END, count + start)
        if isinstance(length := x.shape[axis], int) and isinstance(start, int) and start + count > length:
            raise InvalidValueError(f"expected a slice within {length} cells, got {count} from {start}")
        return END if count < 0 else start + count

    starts = begin.integers()
    entries = zip(node["axes"] or range(len(starts)), starts, size.integers(), strict=True)
    return sliced(x, {axis: (start, end(axis, start, count), 1) for axis, start, count in entries})


@rule("Crop")
def _crop(node: LiteNode, x: LiteValue, model: LiteValue) -> LiteValue:
    axes, offsets = range(x.axis(node["axis"]), x.rank), list(node["offsets"] or [0])
    starts = offsets * len(axes) if len(offsets) == 1 else offsets
    return sliced(x, {axis: (at, at + model.length(axis), 1) for axis, at in zip(axes, starts, strict=True)})


@rule("Split")
def _split(node: LiteNode, x: LiteValue, sizes: LiteValue | None = None) -> list[LiteValue]:
    axis, count = node["axis"], len(node.outputs)
    lengths: list[Integer] = (sizes.integers() if sizes else []) or list(node["size_splits"])
    if -1 in lengths:
        lengths[lengths.index(-1)] = x.length(axis) - sum(lengths) - 1
    if not any(lengths):
        total = x.length(axis)
        if isinstance(total, LiteValue) or total % count == 0:
            return [part.like(x) for part in apply_many("Split", count, x.stored, axis=x.stored_axis(axis))]
        lengths = [-(-total // count)] * (count - 1)
        lengths.append(total - sum(lengths))
    parts = apply_many("Split", count, x.stored, lengths, axis=x.stored_axis(axis))
    return [part.of_rank(x.rank).like(x) for part in parts]


@rule("Unstack")
def _unstack(node: LiteNode, x: LiteValue) -> list[LiteValue]:
    count, axis = len(node.outputs), node["axis"]
    parts = apply_many("Split", count, x.stored, [1] * count, axis=x.stored_axis(axis))
    return [squeeze(part.like(x), [axis]) for part in parts]


@rule("ReverseV2")
def _reverse(node: LiteNode, x: LiteValue, axes: LiteValue | None = None) -> LiteValue:
    return sliced(x, dict.fromkeys(axes.numbers() if axes else node["axis"], (-1, -END, -1)))


@rule("ReverseSequence")
def _reverse_sequence(node: LiteNode, x: LiteValue, lengths: LiteValue) -> LiteValue:
    leading = [x.axis(node["batch_dim"]), x.axis(node["seq_dim"])]
    order = [*leading, *(axis for axis in range(x.rank) if axis not in leading)]
    y = apply("ReverseSequence", x.transposed(*order), lengths.cast(np.int64), batch_axis=0, time_axis=1)
    return y.transposed(*map(order.index, range(x.rank)))


@rule("Triu", "Tril")
def _triangle(node: LiteNode, x: LiteValue, diagonal: LiteValue | None = None) -> LiteValue:
    (offset,) = diagonal.integers() if diagonal else [0]
    distances = counting(x, x.length(-1)) - unsqueeze(counting(x, x.length(-2)), [1])
    return where(each("GreaterOrEqual" if node.op == "Triu" else "LessOrEqual", distances, offset), x, 0)
