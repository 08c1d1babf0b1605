"""Matrix products."""

import math

from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.quantization import as_integers, on_steps
from mstensor._models.lite.ops.rules import check_broadcasts, rule
from mstensor._models.lite.values import Integer, LiteValue, apply, promoted, reshape


def _swapped(x: LiteValue) -> LiteValue:
    return x.transposed(*range(x.rank - 2), -1, -2)


def _product(node: LiteNode, a: LiteValue, b: LiteValue, bias: LiteValue | None) -> LiteValue:
    a, b = promoted([a, b])
    if b.wire.shape and b.rank == 2 and a.wire.shape and (a.rank == 2 or not bias):
        b, bias = as_integers(node, a, b, bias, axis=1)
    if a.dtype.kind == "f" and a.wire.shape and b.wire.shape and a.rank == b.rank == 2 and not (bias and bias.rank > 2):
        # Gemm reads a transposed matrix as it lies, which spares a copy of the weights.
        flags = {"transA": int(bool(a.order)), "transB": int(bool(b.order))}
        inner = a.shape[1], b.shape[0]
        if inner[0] == inner[1] or not all(isinstance(length, int) for length in inner):
            if bias:
                check_broadcasts("bias", bias, (a.shape[0], b.shape[1]))
            return apply("Gemm", a.stored, b.stored, bias and bias.cast(a.dtype), **flags)
    product = apply("MatMul", a, b)
    return product + bias if bias else product


@rule("MatMulFusion")
def _matmul(node: LiteNode, a: LiteValue, b: LiteValue, bias: LiteValue | None = None) -> LiteValue:
    return _product(node, _swapped(a) if node["transpose_a"] else a, _swapped(b) if node["transpose_b"] else b, bias)


def _rows(node: LiteNode, x: LiteValue, length: Integer) -> LiteValue:
    rows = reshape(x, [-1, length])
    return rows if rows.wire.step else on_steps(rows, node.inputs[0])  # An integer product must see the steps.


@rule("FullConnection")
def _full_connection(node: LiteNode, x: LiteValue, weight: LiteValue, bias: LiteValue | None = None) -> LiteValue:
    weight = reshape(weight.real(), [0, -1])
    if not node["use_axis"]:
        return _product(node, _rows(node, x, weight.length(1)), _swapped(weight), bias)
    lengths, axis = x.lengths(), x.axis(node["axis"])
    rows = _rows(node, x, math.prod(lengths[axis:]))
    return reshape(_product(node, rows, _swapped(weight), bias), [*lengths[:axis], weight.length(0)])
