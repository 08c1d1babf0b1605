"""Quantised tensors, and the standard's matrix products of them."""

from __future__ import annotations

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, WIDTHS, float32, int32, summed_in, uint8
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import checked_axis, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.element_types import TYPES
from mstensor._models.importer.rules import MICROSOFT, rule
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.indexing import along
from mstensor._ops.matmul import integer_matmul
from mstensor._ops.rearranging import repeat
from mstensor._ops.reductions import MAX, MIN, reduce
from mstensor._ops.term import Term


def along_axis(values: Node, x: Node, axis: int, block_size: int = 0) -> Node:
    """Scales or zero points for a whole tensor, an axis, or blocks along one, in a shape that broadcasts to it."""
    if values.size == 1:
        return reshape(values, ())
    axis = checked_axis(axis, len(x.shape))
    length = x.shape[axis]
    wanted = with_dim(x.shape, axis, -(-length // block_size)) if block_size else (length,)
    if values.shape != wanted:
        raise InvalidValueError(f"expected one scale or {wanted} of them for {describe([x])}, got {values.shape}")
    if block_size:
        return along(repeat(values, min(block_size, length), axis), axis, 0, length)
    return reshape(values, (length, *[1] * (len(x.shape) - axis - 1)))


def codes(ratios: Term, zero: Node | None, dtype: DataType) -> Node:
    """Real values over their scale, rounded to the nearest code that the type has."""
    shifted = Term(convert(ratios.round().node, summed_in(ratios.node.dtype)))
    shifted = shifted if zero is None else shifted + Term(convert(zero, shifted.node.dtype))
    known = np.iinfo(NUMPY_TYPES[dtype])
    # NaN has no code. It gets the least, on both devices.
    bounded = shifted.greater(float(known.min)).where(shifted, float(known.min))
    return convert(bounded.minimum(float(known.max if known.bits < 32 else known.max - 255)).node, dtype)


def centred_codes(x: Node, zero: Node | None) -> Node:
    """Codes less their zero point."""
    wide = x.dtype if KINDS[x.dtype] == "f" or WIDTHS[x.dtype] >= 4 else int32
    return convert(x, wide) if zero is None else (Term(convert(x, wide)) - Term(convert(zero, wide))).node


@rule("QuantizeLinear")
@rule("QuantizeLinear", domain=MICROSOFT)
def quantize(
    x: Node,
    y_scale: Node,
    zero: Node | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Node:
    """The nearest codes."""
    dtype = zero.dtype if zero is not None else TYPES[output_dtype] if output_dtype else uint8
    divided_in = TYPES[precision] if precision else y_scale.dtype if KINDS[y_scale.dtype] == "f" else float32
    ratios = Term(convert(x, divided_in)) / Term(convert(along_axis(y_scale, x, axis, block_size), divided_in))
    return codes(ratios, zero and along_axis(zero, x, axis, block_size), dtype)


@rule("DequantizeLinear")
@rule("DequantizeLinear", domain=MICROSOFT)
def dequantize(
    x: Node, x_scale: Node, zero: Node | None = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Node:
    """The real values."""
    dtype = TYPES[output_dtype] if output_dtype else x_scale.dtype
    steps = convert(centred_codes(x, zero and along_axis(zero, x, axis, block_size)), float32)
    return convert((Term(steps) * Term(convert(along_axis(x_scale, x, axis, block_size), float32))).node, dtype)


@rule("DynamicQuantizeLinear")
def quantize_dynamically(x: Node) -> tuple[Node, Node, Node]:
    """Bytes that span the tensor's range and 0, with their scale and zero point."""
    if x.size:
        low, high = Term(reduce(MIN, x, None, False)).minimum(0), Term(reduce(MAX, x, None, False)).maximum(0)
    else:
        low = high = Term(filled(0, (), x.dtype, x.device))
    scale = high.equal(low).where(1, (high - low) / 255)
    zero = codes(-low / scale, None, uint8)
    return codes(Term(x) / scale, zero, uint8), scale.node, zero


def for_rows(values: Node) -> Node:
    """A product's first operand's scales or zero points, of which a vector has one for each row."""
    return reshape(values, () if values.size == 1 else (values.size, 1) if len(values.shape) == 1 else values.shape)


def for_columns(values: Node) -> Node:
    """A product's second operand's scales or zero points."""
    return reshape(values, ()) if values.size == 1 else values


@rule("MatMulInteger")
def matmul_integer(a: Node, b: Node, a_zero: Node | None = None, b_zero: Node | None = None) -> Node:
    """The product of centred codes, in int32."""
    return integer_matmul(a, b, a_zero and for_rows(a_zero), b_zero and for_columns(b_zero))


@rule("QLinearMatMul")
def _quantized_matmul(
    a: Node, a_scale: Node, a_zero: Node, b: Node, b_scale: Node, b_zero: Node, y_scale: Node, y_zero: Node
) -> Node:
    factor = _real(for_rows(a_scale)) * _real(for_columns(b_scale)) / _real(for_rows(y_scale))
    return codes(_real(matmul_integer(a, b, a_zero, b_zero)) * factor, for_rows(y_zero), y_zero.dtype)


def _real(x: Node) -> Term:
    return Term(convert(x, float32))
