"""The quantised and fused layers that ONNX Runtime's quantiser and optimiser write."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mstensor._base.dtypes import float32, uint8
from mstensor._base.shapes import reshaped
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.ops.activations import CURVES, softmax_along
from mstensor._models.importer.ops.convolution import convolve
from mstensor._models.importer.ops.pooling import average_pool
from mstensor._models.importer.ops.products import gemm
from mstensor._models.importer.ops.quantization import (
    codes,
    dequantize,
    for_columns,
    matmul_integer,
    quantize,
    quantize_dynamically,
)
from mstensor._models.importer.ops.recurrent import activations_of
from mstensor._models.importer.rules import MICROSOFT, Floats, Limits, RuleContext, rule
from mstensor._ops.clipping import clip
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.indexing import along
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import concat, transpose
from mstensor._ops.rearranging import expand, move_axes
from mstensor._ops.reductions import mean
from mstensor._ops.term import Term


def _real(x: Node, scale: Node, zero: Node | None) -> Term:
    return Term(dequantize(x, scale, zero))


def _coded(x: Term | Node, scale: Node, zero: Node | None, like: Node) -> Node:
    return quantize(x.node if isinstance(x, Term) else x, scale, zero or filled(0, (), like.dtype, like.device))


def _plus(x: Term, bias: Node | None) -> Term:
    return x if bias is None else x + Term(bias)


def _of_two(combine: Callable[[Term, Term], Term]) -> Callable[..., Node]:
    def apply(
        a: Node,
        a_scale: Node,
        a_zero: Node | None,
        b: Node,
        b_scale: Node,
        b_zero: Node | None,
        y_scale: Node,
        y_zero: Node | None,
    ) -> Node:
        return _coded(combine(_real(a, a_scale, a_zero), _real(b, b_scale, b_zero)), y_scale, y_zero, a)

    return apply


def _of_one(op: str, function: Callable[..., Term | Node], attributes_of: Callable[..., Any] | None = None) -> None:
    @rule(op, domain=MICROSOFT, attributes_of=attributes_of or function)
    def apply(
        context: RuleContext,
        x: Node,
        x_scale: Node,
        x_zero: Node | None,
        y_scale: Node,
        y_zero: Node | None,
        *,
        channels_last: int = 0,
        **attributes: Any,
    ) -> Node:
        result = function(
            context, dequantize(move_axes(x, -1, 1) if channels_last else x, x_scale, x_zero), **attributes
        )
        coded = _coded(result, y_scale, y_zero, x)
        return move_axes(coded, 1, -1) if channels_last else coded


rule("QLinearAdd", domain=MICROSOFT)(_of_two(Term.__add__))
rule("QLinearMul", domain=MICROSOFT)(_of_two(Term.__mul__))
_of_one("QLinearSigmoid", lambda _, x: Term(x).sigmoid())
_of_one("QLinearLeakyRelu", lambda _, x, *, alpha=0.01: CURVES["LeakyRelu"](Term(x), alpha=alpha))
_of_one("QLinearGlobalAveragePool", lambda _, x: mean(x, range(2, len(x.shape)), keepdims=True))
_of_one("QLinearAveragePool", average_pool)
_of_one(
    "QLinearSoftmax", lambda context, x, *, opset, axis=-1: softmax_along(context._replace(opset=opset), x, axis=axis)
)


@rule("QLinearConcat", domain=MICROSOFT)
def _concat(*inputs: Node, axis: int) -> Node:
    scale, zero, *others = inputs
    parts = [dequantize(*others[at : at + 3]) for at in range(0, len(others), 3)]
    return _coded(concat(parts, axis), scale, zero, others[0])


@rule("MatMulIntegerToFloat", domain=MICROSOFT)
def _matmul_to_float(
    a: Node, b: Node, a_scale: Node, b_scale: Node, a_zero: Node | None, b_zero: Node | None, bias: Node | None
) -> Node:
    sums = Term(convert(matmul_integer(a, b, a_zero, b_zero), float32))
    return convert(_plus(sums * (Term(for_columns(a_scale)) * Term(for_columns(b_scale))), bias).node, a_scale.dtype)


@rule("DynamicQuantizeMatMul", domain=MICROSOFT)
def _quantize_and_matmul(a: Node, b: Node, b_scale: Node, b_zero: Node | None, bias: Node | None) -> Node:
    coded, scale, zero = quantize_dynamically(a)
    return _matmul_to_float(coded, b, scale, b_scale, zero, b_zero, bias)


@rule("QGemm", domain=MICROSOFT)
def _quantized_gemm(
    a: Node,
    a_scale: Node,
    a_zero: Node,
    b: Node,
    b_scale: Node,
    b_zero: Node,
    bias: Node | None,
    y_scale: Node | None,
    y_zero: Node | None,
    *,
    alpha: float = 1.0,
    transA: int = 0,  # noqa: N803
    transB: int = 0,  # noqa: N803
) -> Node:
    sums = _plus(
        Term(matmul_integer(transpose(a) if transA else a, transpose(b) if transB else b, a_zero, b_zero)), bias
    )
    real, factor = Term(convert(sums.node, float32)), Term(for_columns(a_scale)) * Term(for_columns(b_scale)) * alpha
    if y_scale is None:
        return (real * factor).node
    return codes(real * (factor / Term(for_columns(y_scale))), y_zero and for_columns(y_zero), (y_zero or a).dtype)


def _unpacked(packed: Node, bits: int) -> Node:
    """The fields of each byte, lowest first, along the last axis."""
    shifts = Term(iota(8 // bits, uint8, packed.device)) * bits
    fields = Term(expand(packed, -1)).bitwise_right_shift(shifts).bitwise_and((1 << bits) - 1).node
    return reshape(fields, (*packed.shape[:-1], packed.shape[-1] * 8 // bits))


@rule("MatMulNBits", domain=MICROSOFT, limits=Limits(without=[4], values={"bits": [2, 4, 8], "weight_prepacked": [0]}))
def _matmul_packed(
    a: Node,
    packed: Node,
    block_scale: Node,
    zeros: Node | None,
    groups: Node | None,
    bias: Node | None,
    *,
    K: int,  # noqa: N803
    N: int,  # noqa: N803
    block_size: int,
    accuracy_level: int = 0,
    bits: int = 4,
) -> Node:
    blocks = -(-K // block_size)

    def rows(x: Node, *dims: int) -> Node:
        return reshape(x, reshaped(x.shape, (N, *dims), x.dtype))

    if zeros is not None and zeros.dtype is uint8:
        zeros = along(_unpacked(rows(zeros, -1), bits), 1, 0, blocks)
    zero = float(1 << bits - 1) if zeros is None else Term(convert(rows(zeros, blocks, 1), float32))
    steps = Term(convert(rows(_unpacked(rows(packed, -1), bits), blocks, block_size), float32)) - zero
    weight = along(rows((steps * Term(convert(rows(block_scale, blocks, 1), float32))).node, -1), 1, 0, K)
    return convert(_plus(Term(matmul(a, transpose(weight))), bias).node, a.dtype)


def _activated(x: Node, name: str, settings: Floats) -> Node:
    if name == "Clip":
        return clip(x, *settings)
    return activations_of([name], settings[:1], settings[1:])[0](Term(x)).node if name else x


@rule("FusedConv", domain=MICROSOFT, attributes_of=convolve)
def _fused_convolution(
    x: Node,
    weight: Node,
    bias: Node | None,
    added: Node | None,
    *,
    activation: str = "",
    activation_params: Floats = (),
    **attributes: Any,
) -> Node:
    return _activated(_plus(Term(convolve(x, weight, bias, **attributes)), added).node, activation, activation_params)


@rule("FusedGemm", domain=MICROSOFT, attributes_of=gemm)
def _fused_gemm(
    a: Node,
    b: Node,
    c: Node | None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    **attributes: Any,
) -> Node:
    settings = tuple(each for each in (activation_alpha, activation_beta) if each is not None)
    return _activated(gemm(a, b, c, **attributes), activation, settings)
