"""Extends a tensor at the ends of its axes."""

from typing import Any

import numpy as np

from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import checked_shape, contiguous_strides, with_dim
from mstensor._ir.node import Node
from mstensor._ir.window import Window
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.indexing import along
from mstensor._ops.movement import assemble, concat
from mstensor._ops.rearranging import tile

_MODES = "constant", "edge", "reflect", "symmetric", "wrap"
_MOST_SEPARATE_TURNS = 2


def pad(x: Node, pad_width: Any, mode: str, constant_values: Any) -> Node:
    """`x` with more elements before and after those of each axis."""
    if mode not in _MODES:
        raise InvalidValueError(f"pad expected one of the modes {', '.join(_MODES)}, got {mode!r}")
    widths, values = (
        _for_each_end(x, "pad_width", pad_width, "iu"),
        _for_each_end(x, "constant_values", constant_values, "biufc"),
    )
    if any(min(each) < 0 for each in widths):
        raise InvalidValueError(f"pad expected widths of 0 or more, got {pad_width}")
    shape = checked_shape([dim + sum(each) for dim, each in zip(x.shape, widths, strict=True)], x.dtype)
    x.device.check_size(shape, x.dtype)
    if mode == "constant" and x.size and not any(np.asarray(constant_values).tobytes()):
        strides = contiguous_strides(shape)
        offset = sum(before * stride for (before, _), stride in zip(widths, strides, strict=True))
        return assemble([x], [Window(x.shape, strides, offset)], shape)
    for axis, ((before, after), (first, last)) in enumerate(zip(widths, values, strict=True)):
        if not before and not after:
            continue
        if mode == "constant":
            x = concat([_constant(x, axis, before, first), x, _constant(x, axis, after, last)], axis)
        elif x.shape[axis]:
            x = _repeating(x, axis, before, after, mode)
        else:
            raise InvalidValueError(f"pad expected elements on axis {axis} for the mode {mode!r}, got {describe([x])}")
    return x


def _for_each_end(x: Node, what: str, given: Any, kinds: str) -> list[list[Any]]:
    try:
        pairs = np.broadcast_to(given, (len(x.shape), 2))
    except ValueError:
        raise InvalidValueError(
            f"pad expected as {what} one number, one pair, or a pair for each axis of {x.shape}, got {given!r}"
        ) from None
    if pairs.size and pairs.dtype.kind not in kinds:
        raise InvalidTypeError(f"pad expected {'numbers' if 'f' in kinds else 'integers'} as {what}, got {given!r}")
    return list(pairs.tolist())


def _constant(x: Node, axis: int, width: int, value: float) -> Node:
    try:
        return filled(value, with_dim(x.shape, axis, width), x.dtype, x.device)
    except (OverflowError, TypeError, ValueError):
        raise InvalidValueError(f"pad expected constant_values that fit {x.dtype}, got {value}") from None


def _repeating(x: Node, axis: int, before: int, after: int, mode: str) -> Node:
    length = x.shape[axis]
    if mode == "edge" or length == 1:
        first, last = (
            convert(edge, x.dtype, with_dim(x.shape, axis, width))
            for edge, width in ((along(x, axis, 0, 1), before), (along(x, axis, -1, None), after))
        )
        return concat([first, x, last], axis)
    # The result repeats these pieces in turn, without end in either direction.
    pieces = {"wrap": [x], "symmetric": [x, along(x, axis, None, None, -1)], "reflect": [x, along(x, axis, -2, 0, -1)]}[
        mode
    ]
    period = sum(each.shape[axis] for each in pieces)
    parts, at = [], -before + before % period - period
    while at < length + after:
        if at >= -before and (turns := (length + after - at) // period) > _MOST_SEPARATE_TURNS:
            parts.append(tile(concat(pieces, axis), with_dim((1,) * len(x.shape), axis, turns)))
            at += turns * period
        for piece in pieces:
            start, stop = max(-before - at, 0), min(length + after - at, piece.shape[axis])
            if start < stop:
                parts.append(along(piece, axis, start, stop))
            at += piece.shape[axis]
    return concat(parts, axis)
