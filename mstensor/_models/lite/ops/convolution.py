"""Convolution, deconvolution and pooling."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.quantization import as_integers
from mstensor._models.lite.ops.rules import chosen, from_channels_first, rule, to_channels_first
from mstensor._models.lite.values import Integer, LiteValue, apply, each, padded, reshape

_Pads = list[tuple[Integer, Integer]]  # Before and after, for the height and then the width.
_CROPS_ARE_LISTED = {"PAD": True, "SAME": False, "VALID": False}


def _pair(node: LiteNode, attribute: str) -> list[int]:
    """A height and a width. MindSpore pads them out with ones to a whole shape."""
    items = list(node[attribute]) or [1]
    if len(items) == 4:
        items = items[1:3] if items[1] != 1 or (not node.channels_first and items[3] == 1 != items[2]) else items[2:]
    if len(items) > 2 or not all(0 < item < 2**31 for item in items):
        raise InvalidValueError(f"expected a positive height and width as {attribute}, got {node[attribute]}")
    return [items[0], items[-1]]


def _listed_pads(node: LiteNode, attribute: str) -> _Pads:
    top, bottom, left, right = pads = node[attribute] or (0, 0, 0, 0)
    if not all(0 <= pad < 2**31 for pad in pads):
        raise InvalidValueError(f"expected padding of 0 or more, got {pads}")
    return [(top, bottom), (left, right)]


def window_pads(node: LiteNode, attribute: str, x: LiteValue, spans: Sequence[int], strides: Sequence[int]) -> _Pads:
    """The padding of a convolution or a pool. Lite applies the listed one under VALID too."""
    if not chosen(node, "pad_mode", {"PAD": False, "SAME": True, "VALID": False}):
        return _listed_pads(node, attribute)
    pads: _Pads = []
    for axis, span, stride in zip((2, 3), spans, strides, strict=True):
        total = _at_least(span - 1 - ((x.length(axis) - 1) % stride if min(span, stride) > 1 else 0), 0)
        pads.append((total // 2, total - total // 2))
    return pads


def _at_least(number: Integer, least: Integer) -> Integer:
    return max(number, least) if isinstance(number, int) and isinstance(least, int) else each("Max", number, least)


def _as_attribute(pads: _Pads) -> list[int] | None:
    """The pads in ONNX's order, if all are known yet."""
    known = [pad for side in zip(*pads, strict=True) for pad in side if isinstance(pad, int)]
    return known if len(known) == 4 else None


def _check_window(x: LiteValue, spans: Sequence[int], pads: _Pads) -> None:
    for length, span, sides in zip(x.shape[2:], spans, pads, strict=True):
        if isinstance(length, int) and isinstance(room := length + sum(sides), int) and room < span:
            raise InvalidValueError(f"expected an image that holds a window of {spans}, got {x.shape[2:]}")


def _operands(
    node: LiteNode, x: LiteValue, weight: LiteValue, bias: LiteValue | None
) -> tuple[LiteValue, LiteValue, LiteValue | None]:
    x, weight = (to_channels_first(node, each.real().of_rank(4)) for each in (x, weight))
    return x, weight, bias and reshape(bias.real(), [-1])


def _spans(weight: LiteValue, dilations: Sequence[int]) -> list[int]:
    sizes: Any = weight.shape[2:]
    return [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]


def _check_channels(what: str, expected: Any, actual: Any) -> None:
    if isinstance(actual, int) and actual != expected:
        raise InvalidValueError(f"expected {expected} channels in the {what}, got {actual}")


def _groups(node: LiteNode, weight: LiteValue) -> int:
    """Lite takes an unset count for a depthwise convolution."""
    outer: Any = weight.shape[0]
    return max(node["group"] or (outer if weight.shape[1] == 1 else 1), 1)


@rule("Conv2DFusion", image=True)
def _convolution(node: LiteNode, x: LiteValue, weight: LiteValue, bias: LiteValue | None = None) -> LiteValue:
    x, weight, bias = _operands(node, x, weight, bias)
    strides, dilations = _pair(node, "stride"), _pair(node, "dilation")
    group = 1 if not node["group"] and x.shape[1] == 1 else _groups(node, weight)
    _check_channels("input", weight.length(1) * group, x.shape[1])
    _check_channels("bias", weight.shape[0], bias and bias.shape[0])
    _check_groups(weight, group)
    spans = _spans(weight, dilations)
    pads = window_pads(node, "pad_list", x, spans, strides)
    _check_window(x, spans, pads)
    if (known := _as_attribute(pads)) is None:
        x = padded(x, [(0, 0), (0, 0), *pads])
    weight, bias = as_integers(node, x, weight, bias, axis=0)
    y = apply("Conv", x, weight, bias, strides=strides, dilations=dilations, group=group, pads=known)
    return from_channels_first(node, y)


def _check_groups(weight: LiteValue, group: int) -> None:
    if isinstance(count := weight.shape[0], int) and count % group:
        raise InvalidValueError(f"expected filters that divide into {group} groups, got {count}")


@rule("Conv2dTransposeFusion", image=True)
def _deconvolution(node: LiteNode, x: LiteValue, weight: LiteValue, bias: LiteValue | None = None) -> LiteValue:
    x, weight, bias = _operands(node, x, weight, bias)
    strides, dilations, group = _pair(node, "stride"), _pair(node, "dilation"), _groups(node, weight)
    _check_channels("input", weight.shape[0], x.shape[1])
    _check_channels("bias", weight.length(1) * group, bias and bias.shape[0])
    _check_groups(weight, group)
    crops: Any = _listed_pads(node, "pad_list") if chosen(node, "pad_mode", _CROPS_ARE_LISTED) else [(0, 0), (0, 0)]
    sizes: Any = weight.shape[2:]
    for axis, extra in enumerate(node["output_paddings"] or (0, 0)):
        (before, after), span = crops[axis], _spans(weight, dilations)[axis]
        if node["pad_mode"] == "SAME":  # A stride for each cell and then the extra ones, from about the middle.
            before = max(span - strides[axis] - extra, 0) // 2
            after = span - strides[axis] - before
        elif node["pad_mode"] == "VALID":  # Lite makes no room for the dilation.
            after = span - sizes[axis]
        crops[axis] = before, after - extra
    return from_channels_first(node, deconvolved(x, weight, bias, crops, strides, dilations, group))


def deconvolved(
    x: LiteValue,
    weight: LiteValue,
    bias: LiteValue | None,
    crops: Sequence[tuple[int, int]],
    strides: Sequence[int],
    dilations: Sequence[int],
    group: int,
) -> LiteValue:
    """ONNX's ConvTranspose, in which a negative crop adds cells that hold only the bias."""
    window = {"strides": strides, "dilations": dilations, "group": group}
    window["pads"] = [max(crop, 0) for side in zip(*crops, strict=True) for crop in side]
    added = [(max(-before, 0), max(-after, 0)) for before, after in crops]
    if all(not before and after < stride for (before, after), stride in zip(added, strides, strict=True)):
        y = apply("ConvTranspose", x, weight, bias, output_padding=[after for _, after in added], **window)
    else:
        y = padded(apply("ConvTranspose", x, weight, **window), [(0, 0), (0, 0), *added])
        y = y + reshape(bias, [-1, 1, 1]) if bias else y
    if 0 in y.shape[2:]:
        raise InvalidValueError(f"expected padding that leaves some cells, got {list(crops)}")
    return y


def _up_to_a_window(node: LiteNode, length: Integer, pad: tuple[Integer, Integer], size: int, stride: int) -> Integer:
    """The padding at the end that makes a pool's last window whole.

    ONNX's own rounding would drop a window that lies wholly in the padding, and one that is larger than the image.
    """
    before, after = pad
    if node["round_mode"] == "CEIL" and stride > 1:
        after = after + (size - before - after - length) % stride
    is_enough = isinstance(least := before + after, int) and least + 1 >= size
    return after if is_enough else _at_least(after, size - before - length)


@rule("MaxPoolFusion", "AvgPoolFusion", image=True)
def _pool(node: LiteNode, x: LiteValue) -> LiteValue:
    x, op = to_channels_first(node, x.real().of_rank(4)), "MaxPool" if node.op == "MaxPoolFusion" else "AveragePool"
    if node["global"]:
        return from_channels_first(node, apply(f"Global{op}", x))
    kernel, strides = _pair(node, "kernel_size"), _pair(node, "strides")
    pads = window_pads(node, "pad", x, kernel, strides)
    if node["pad_mode"] != "SAME":
        sides = zip((2, 3), pads, kernel, strides, strict=True)
        pads = [(pad[0], _up_to_a_window(node, x.length(axis), pad, size, by)) for axis, pad, size, by in sides]

    def pool(image: LiteValue, pads: list[int] | None = None) -> LiteValue:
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
