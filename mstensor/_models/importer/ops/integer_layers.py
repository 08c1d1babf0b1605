"""Convolutions of codes, and the float layers on dequantised operands that are quicker when computed on the codes."""

from __future__ import annotations

from typing import Any

import numpy as np

from mstensor._base.dtypes import WIDTHS, float32, int8, int32, uint8
from mstensor._base.errors import InvalidValueError
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.ops.convolution import check_kernels, convolve, with_bias
from mstensor._models.importer.ops.products import scaled_sum
from mstensor._models.importer.ops.quantization import along_axis, centred_codes, codes, dequantize, for_columns
from mstensor._models.importer.ops.shapes import padded, padded_with
from mstensor._models.importer.ops.windows import placed
from mstensor._models.importer.patterns import DEQUANTIZED
from mstensor._models.importer.rules import OWN, Ints, RuleContext, rule
from mstensor._models.importer.values import Value, is_number
from mstensor._ops.elementwise import convert, describe
from mstensor._ops.matmul import MATMUL, integer_matmul, matmul
from mstensor._ops.movement import transpose
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.term import Term

_TERMS_AT_ONCE = 4  # In the instruction that multiplies bytes.
_LONGEST_SUM = 1 << 15  # Of products of centred codes, that int32 is sure to hold.


def _unless_zero(context: RuleContext, zero: Value) -> Node | None:
    return None if zero is None or (isinstance(zero, np.ndarray) and not zero.any()) else context.node(zero)


def _real(x: Node) -> Term:
    return Term(convert(x, float32))


@rule("ConvInteger", attributes_of=convolve)
def _convolve_integers(
    context: RuleContext, x: Node, weight: Node, x_zero: Value = None, weight_zero: Value = None, **attributes: Any
) -> Node:
    """Where the weights have no zero point, that of `x` is taken out of the sum, which leaves a product of bytes."""
    if x.dtype is int8 and is_number(x_zero) and x_zero.item() == -128:  # As after a ReLU.
        x, x_zero = convert((Term(convert(x, int32)) + 128).node, uint8), None
    zero, other = (_unless_zero(context, each) for each in (x_zero, weight_zero))
    if zero is None or zero.size > 1 or other is not None:
        kernels = centred_codes(weight, other and along_axis(other, weight, 0))
        return convolve(centred_codes(x, zero and along_axis(zero, x, 1)), kernels, **attributes)
    group, get, zero = attributes.get("group", 1), attributes.get, reshape(zero, ())
    check_kernels(x, weight, weight.shape[1] * group, group, get("kernel_shape"))
    slides, _, after = placed(
        x.shape[2:], weight.shape[2:], get("strides"), get("dilations"), get("pads"), get("auto_pad", "NOTSET")
    )
    widths = [(0, 0), (0, 0), *((slide.padding, end) for slide, end in zip(slides, after, strict=True))]
    if any(map(any, widths)):
        x = padded(x, widths, value=x_zero.item()) if is_number(x_zero) else padded_with(x, widths, zero)
    attributes["auto_pad"] = "VALID"
    sums = convolve(convert(x, int32), convert(weight, int32), **attributes)
    totals = reduce(SUM, weight, range(1, len(weight.shape)), False, int32)
    return with_bias(sums, (-Term(totals) * Term(convert(zero, int32))).node)


@rule("QLinearConv", attributes_of=convolve)
def _quantized_convolution(
    context: RuleContext,
    x: Node,
    x_scale: Node,
    x_zero: Value,
    weight: Node,
    weight_scale: Node,
    weight_zero: Value,
    y_scale: Node,
    y_zero: Node,
    bias: Node | None = None,
    **attributes: Any,
) -> Node:
    sums = with_bias(_convolve_integers(context, x, weight, x_zero, weight_zero, **attributes), bias)
    factor = _real(for_columns(x_scale)) * _real(along_axis(weight_scale, sums, 1)) / _real(for_columns(y_scale))
    return codes(_real(sums) * factor, for_columns(y_zero), y_zero.dtype)


def _packs_bytes(x: Node) -> bool:
    """Whether the device is a processor that multiplies bytes quickly."""
    packing = x.device.fusing.packing()
    return packing is not None and packing.has_byte_dots


def _suit_bytes(x: Node, x_scale: Node, weight: Node, weight_scale: Node, axis: int, outputs: int) -> bool:
    """Whether the codes are bytes, and the scales are the same along each sum."""
    rank = len(weight.shape)
    return (
        WIDTHS[x.dtype] == WIDTHS[weight.dtype] == x_scale.size == 1
        and x_scale.dtype is weight_scale.dtype is float32
        and min(len(x.shape), rank) > 1
        and 0 < weight.size <= _LONGEST_SUM * weight.shape[outputs]
        and (weight_scale.size == 1 or axis in (outputs, outputs - rank))
        and weight_scale.shape in ((), (1,), weight.shape[outputs : outputs + 1])
    )


def _dequantized(context: RuleContext, x: Node, scale: Node, zero: Value, axis: int) -> Node:
    return dequantize(x, scale, _unless_zero(context, zero), axis=axis)


@rule(DEQUANTIZED["Conv"], domain=OWN, attributes_of=convolve)
def _convolve_codes(
    context: RuleContext,
    x: Node,
    x_scale: Node,
    x_zero: Value,
    weight: Node,
    weight_scale: Node,
    weight_zero: Value,
    bias: Node | None = None,
    *,
    axes: Ints,
    **attributes: Any,
) -> Node:
    if (
        _packs_bytes(x)
        and _suit_bytes(x, x_scale, weight, weight_scale, axes[1], 0)
        and not weight.shape[1] % _TERMS_AT_ONCE
        and _unless_zero(context, weight_zero) is None
    ):
        sums = _convolve_integers(context, x, weight, x_zero, **attributes)
        factor = Term(for_columns(x_scale)) * Term(along_axis(weight_scale, sums, 1))
        return with_bias((_real(sums) * factor).node, bias)
    kernels = _dequantized(context, weight, weight_scale, weight_zero, axes[1])
    return convolve(_dequantized(context, x, x_scale, x_zero, axes[0]), kernels, bias, **attributes)


@rule(DEQUANTIZED["MatMul"], domain=OWN)
def _multiply_codes(
    context: RuleContext,
    a: Node,
    a_scale: Node,
    a_zero: Node | None,
    b: Node,
    b_scale: Node,
    b_zero: Value,
    *,
    axes: Ints,
) -> Node:
    is_quick = MATMUL in a.device.fusing.tiled or _packs_bytes(a)
    if len(b.shape) != 2 or not is_quick or not _suit_bytes(a, a_scale, b, b_scale, axes[1], 1):
        return matmul(dequantize(a, a_scale, a_zero, axis=axes[0]), _dequantized(context, b, b_scale, b_zero, axes[1]))
    zero = _unless_zero(context, b_zero)
    sums = integer_matmul(a, b, a_zero and along_axis(a_zero, a, axes[0]), zero and along_axis(zero, b, 1))
    return (_real(sums) * (Term(for_columns(a_scale)) * Term(for_columns(b_scale)))).node


@rule(DEQUANTIZED["Gemm"], domain=OWN)
def _gemm_of_codes(
    context: RuleContext,
    a: Node,
    a_scale: Node,
    a_zero: Node | None,
    b: Node,
    b_scale: Node,
    b_zero: Value,
    c: Node | None = None,
    *,
    axes: Ints,
    transA: int = 0,  # noqa: N803
    transB: int = 0,  # noqa: N803
    alpha: float = 1.0,
    beta: float = 1.0,
    broadcast: int = 0,
) -> Node:
    if len(a.shape) != 2 or len(b.shape) != 2:
        raise InvalidValueError(f"expected two matrices, got {describe([a, b])}")
    # Transposing counts a matrix's axes from the other end.
    a, first = (transpose(a), ~axes[0]) if transA else (a, axes[0])
    b, second = (transpose(b), ~axes[1]) if transB else (b, axes[1])
    product = _multiply_codes(context, a, a_scale, a_zero, b, b_scale, b_zero, axes=(first, second))
    return convert(scaled_sum(product, c, alpha, beta), product.dtype)
