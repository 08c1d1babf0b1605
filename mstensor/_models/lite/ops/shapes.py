"""Ops that rearrange, join or repeat elements."""

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.rules import chosen, rule
from mstensor._models.lite.values import (
    END,
    LiteValue,
    apply,
    concat,
    each,
    padded,
    reshape,
    scalar,
    sliced,
    squeeze,
    unsqueeze,
    vector,
    where,
)


@rule("Shape")
def _shape(node: LiteNode, x: LiteValue) -> LiteValue:
    return (apply("Shape", x) if x.wire.shape is None else vector(x, x.lengths())).cast(np.int32)


@rule("Rank")
def _rank(node: LiteNode, x: LiteValue) -> LiteValue:
    return x.constant([x.rank], np.int32)


@rule("Size")
def _size(node: LiteNode, x: LiteValue) -> LiteValue:
    return apply("Size", x.stored).cast(np.int32)


@rule("Reshape")
def _reshape(node: LiteNode, x: LiteValue, shape: LiteValue) -> LiteValue:
    if shape.is_constant:
        return reshape(x, shape.integers())
    return _ranked_by(shape, apply("Reshape", x, reshape(shape, [-1]).cast(np.int64)))


def _ranked_by(shape: LiteValue, result: LiteValue) -> LiteValue:
    count = shape.wire.shape[0] if shape.wire.shape else None
    return result.of_rank(count) if isinstance(count, int) and result.wire.shape is None else result


@rule("Flatten")
def _flatten(node: LiteNode, x: LiteValue) -> LiteValue:
    return apply("Flatten", x, axis=node["axis"])


@rule("Squeeze")
def _squeeze(node: LiteNode, x: LiteValue, axes: LiteValue | None = None) -> LiteValue:
    listed = (axes.numbers() if axes else []) or node["axis"]
    return squeeze(x, listed) if listed else apply("Squeeze", x)


@rule("Unsqueeze", "ExpandDims")
def _unsqueeze(node: LiteNode, x: LiteValue, axes: LiteValue | None = None) -> LiteValue:
    return unsqueeze(x, axes.numbers() if axes else node["axis"] or [x.rank])


@rule("Transpose")
def _transpose(node: LiteNode, x: LiteValue, order: LiteValue) -> LiteValue:
    axes = order.numbers()
    if len(axes) == 4 and x.wire.shape is not None and x.rank < 4:
        # The converter changes the layout of what it takes for an image, where it cannot tell the rank.
        return x.transposed(0, 2, 1) if x.rank == 3 else x
    return x.transposed(*(axes or reversed(range(x.rank))))


@rule("FormatTranspose")
def _format_transpose(node: LiteNode, x: LiteValue) -> LiteValue:
    source, target = (chosen(node, end, {"NCHW": "NCHW", "NHWC": "NHWC"}) for end in ("src_format", "dst_format"))
    return x.transposed(*map(source.index, target))


@rule("Concat")
def _concat(node: LiteNode, *parts: LiteValue) -> LiteValue:
    return concat([part for part in parts if part.wire.shape != (0,)] or parts, node["axis"])


@rule("Stack")
def _stack(node: LiteNode, *parts: LiteValue) -> LiteValue:
    return concat([unsqueeze(part, [node["axis"]]) for part in parts], node["axis"])


@rule("TileFusion")
def _tile(node: LiteNode, x: LiteValue, multiples: LiteValue) -> LiteValue:
    counts = multiples.integers()
    x = unsqueeze(x, range(len(counts) - x.rank))
    # Fewer counts than axes are for the first axes, but in MindSpore's own op for the last.
    axes = range(-len(counts), 0) if node.attributes.get("from_last") else node["dims"] or range(len(counts))
    by_axis = dict(zip(map(x.axis, axes), counts, strict=True))
    return apply("Tile", x, [by_axis.get(axis, 1) for axis in range(x.rank)]).of_rank(x.rank)


@rule("BroadcastTo")
def _broadcast_to(node: LiteNode, x: LiteValue, shape: LiteValue | None = None) -> LiteValue:
    if shape and not shape.is_constant:
        lengths = reshape(shape, [-1]).cast(np.int64)
        return apply("Expand", x, where(each("Equal", lengths, -1), 1, lengths))
    return apply(
        "Expand", x, [1 if length == -1 else length for length in (shape.numbers() if shape else node["shape"])]
    )


@rule("PadFusion")
def _pad(node: LiteNode, x: LiteValue, paddings: LiteValue | None = None, fill: LiteValue | None = None) -> LiteValue:
    flat = paddings.integers() if paddings else [pad for pair in node["paddings"] for pad in pair]
    pads = list(zip(flat[::2], flat[1::2], strict=True))
    pads = [*[(0, 0)] * (x.rank - len(pads)), *pads]
    mode = chosen(node, "padding_mode", {"CONSTANT": "constant", "REFLECT": "reflect", "SYMMETRIC": "symmetric"})
    for known, pair in zip(x.shape, pads if mode != "constant" else (), strict=False):
        most = known - (mode == "reflect") if isinstance(known, int) else END
        if any(isinstance(pad, int) and pad and not 0 < pad <= most for pad in pair):
            raise InvalidValueError(f"expected {mode} padding within the shape {x.shape}, got {pads}")
    if mode != "symmetric":
        return padded(x, pads, scalar(fill).cast(x.dtype) if fill else x.constant(node["constant_value"]), mode)
    for axis, (before, after) in enumerate(pads):
        if before or after:
            mirrored, length = sliced(x, {axis: (-1, -END, -1)}), x.length(axis)
            head, tail = sliced(mirrored, {axis: (length - before, END, 1)}), sliced(mirrored, {axis: (0, after, 1)})
            x = concat([head, x, tail], axis)
    return x
