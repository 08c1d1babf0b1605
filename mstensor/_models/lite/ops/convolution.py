"""Convolution, deconvolution and pooling."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import Node
from mstensor._models.lite.ops.rules import chosen, from_channels_first, rule, to_channels_first
from mstensor._models.lite.values import Integer, Value, apply, each, padded, reshape

_Pads = list[tuple[Integer, Integer]]  # Before and after, for the height and then the width.


def _pair(node: Node, attribute: str) -> list[int]:
    """A height and a width. MindSpore pads them out with ones to a whole shape."""
    items = list(node[attribute]) or [1]
    if len(items) == 4:
        items = items[1:3] if items[1] != 1 or (not node.channels_first and items[3] == 1 != items[2]) else items[2:]
    if len(items) > 2 or not all(0 < item < 2**31 for item in items):
        raise InvalidValueError(f"expected a positive height and width as {attribute}, got {node[attribute]}")
    return [items[0], items[-1]]


def _listed_pads(node: Node, attribute: str) -> _Pads:
    is_listed = chosen(node, "pad_mode", {"PAD": True, "SAME": False, "VALID": False})
    top, bottom, left, right = pads = (is_listed and node[attribute]) or (0, 0, 0, 0)
    if not all(0 <= pad < 2**31 for pad in pads):
        raise InvalidValueError(f"expected padding of 0 or more, got {pads}")
    return [(top, bottom), (left, right)]


def _same_pads(x: Value, spans: Sequence[int], strides: Sequence[int]) -> _Pads:
    pads: _Pads = []
    for axis, span, stride in zip((2, 3), spans, strides, strict=True):
        total = span - 1 - ((x.length(axis) - 1) % stride if min(span, stride) > 1 else 0)
        total = max(total, 0) if isinstance(total, int) else each("Max", total, 0)
        pads.append((total // 2, total - total // 2))
    return pads


def _as_attribute(pads: _Pads) -> list[int] | None:
    """The pads in ONNX's order, if all are known yet."""
    known = [pad for side in zip(*pads, strict=True) for pad in side if isinstance(pad, int)]
    return known if len(known) == 4 else None


def _check_window(x: Value, spans: Sequence[int], pads: _Pads) -> None:
    for length, span, sides in zip(x.shape[2:], spans, pads, strict=True):
        if isinstance(length, int) and isinstance(room := length + sum(sides), int) and room < span:
            raise InvalidValueError(f"expected an image that holds a window of {spans}, got {x.shape[2:]}")


def _operands(node: Node, x: Value, weight: Value, bias: Value | None) -> tuple[Value, Value, Value | None]:
    x, weight = (to_channels_first(node, each.real().of_rank(4)) for each in (x, weight))
    return x, weight, bias and reshape(bias.real(), [-1])


def _spans(weight: Value, dilations: Sequence[int]) -> list[int]:
    sizes: Any = weight.shape[2:]
    return [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]


def _check_channels(what: str, expected: Any, actual: Any) -> None:
    if isinstance(actual, int) and actual != expected:
        raise InvalidValueError(f"expected {expected} channels in the {what}, got {actual}")


@rule("Conv2DFusion", image=True)
def _convolution(node: Node, x: Value, weight: Value, bias: Value | None = None) -> Value:
    x, weight, bias = _operands(node, x, weight, bias)
    strides, dilations, group = _pair(node, "stride"), _pair(node, "dilation"), max(node["group"], 1)
    _check_channels("input", weight.length(1) * group, x.shape[1])
    _check_channels("bias", weight.shape[0], bias and bias.shape[0])
    spans = _spans(weight, dilations)
    pads = _same_pads(x, spans, strides) if node["pad_mode"] == "SAME" else _listed_pads(node, "pad_list")
    _check_window(x, spans, pads)
    if (known := _as_attribute(pads)) is None:
        x = padded(x, [(0, 0), (0, 0), *pads])
    y = apply("Conv", x, weight, bias, strides=strides, dilations=dilations, group=group, pads=known)
    return from_channels_first(node, y)


@rule("Conv2dTransposeFusion", image=True)
def _deconvolution(node: Node, x: Value, weight: Value, bias: Value | None = None) -> Value:
    x, weight, bias = _operands(node, x, weight, bias)
    strides, dilations, group = _pair(node, "stride"), _pair(node, "dilation"), max(node["group"], 1)
    _check_channels("input", weight.shape[0], x.shape[1])
    _check_channels("bias", weight.length(1) * group, bias and bias.shape[0])
    crops, extra = _listed_pads(node, "pad_list"), list(node["output_paddings"] or (0, 0))
    if node["pad_mode"] == "SAME":
        overlaps = [span - stride for span, stride in zip(_spans(weight, dilations), strides, strict=True)]
        crops = [(max(overlap, 0) // 2, (max(overlap, 0) + 1) // 2) for overlap in overlaps]
        extra = [max(-overlap, 0) for overlap in overlaps]
    window = {"strides": strides, "dilations": dilations, "pads": _as_attribute(crops), "output_padding": extra}
    return from_channels_first(node, apply("ConvTranspose", x, weight, bias, group=group, **window))


@rule("MaxPoolFusion", "AvgPoolFusion", image=True)
def _pool(node: Node, x: Value) -> Value:
    x, op = to_channels_first(node, x.real().of_rank(4)), "MaxPool" if node.op == "MaxPoolFusion" else "AveragePool"
    if node["global"]:
        return from_channels_first(node, apply(f"Global{op}", x))
    kernel, strides = _pair(node, "kernel_size"), _pair(node, "strides")
    pads = _same_pads(x, kernel, strides) if node["pad_mode"] == "SAME" else _listed_pads(node, "pad")
    if node["round_mode"] == "CEIL" and node["pad_mode"] != "SAME":
        # Padding up to a whole last window. ONNX's own rounding would drop one that lies wholly in the padding.
        pads = [
            (before, after + ((size - before - after - x.length(axis)) % stride if stride > 1 else 0))
            for axis, (before, after), size, stride in zip((2, 3), pads, kernel, strides, strict=True)
        ]
    _check_window(x, kernel, pads)

    def pool(image: Value, pads: list[int] | None = None) -> Value:
        return apply(op, image, kernel_shape=kernel, strides=strides, pads=pads)

    known, around = _as_attribute(pads), [(0, 0), (0, 0), *pads]
    if known and all(pad < size for pad, size in zip(known, kernel * 2, strict=True)):
        y = pool(x, known)
    elif op == "MaxPool":
        y = pool(padded(x, around, x.constant(np.finfo(x.dtype).min)))
    else:
        inside = apply("Expand", x.constant(1), [1, 1, x.length(2), x.length(3)]).of_rank(4)
        y = pool(padded(x, around)) / each("Max", pool(padded(inside, around)), float(np.finfo(np.float32).tiny))
    return from_channels_first(node, y)
