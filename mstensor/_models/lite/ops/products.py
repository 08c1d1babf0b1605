"""Matrix products."""

import math

from mstensor._models.lite.graph import Node
from mstensor._models.lite.ops.rules import rule
from mstensor._models.lite.values import Value, apply, promoted, reshape


def _swapped(x: Value) -> Value:
    return x.transposed(*range(x.rank - 2), -1, -2)


def _product(a: Value, b: Value, bias: Value | None) -> Value:
    a, b = promoted([a, b])
    if a.dtype.kind == "f" and a.wire.shape and b.wire.shape and a.rank == b.rank == 2 and not (bias and bias.rank > 2):
        # Gemm reads a transposed matrix as it lies, which spares a copy of the weights.
        flags = {"transA": int(bool(a.order)), "transB": int(bool(b.order))}
        inner = a.shape[1], b.shape[0]
        if inner[0] == inner[1] or not all(isinstance(length, int) for length in inner):
            return apply("Gemm", a.stored, b.stored, bias and bias.cast(a.dtype), **flags)
    product = apply("MatMul", a, b)
    return product + bias if bias else product


@rule("MatMulFusion")
def _matmul(node: Node, a: Value, b: Value, bias: Value | None = None) -> Value:
    return _product(_swapped(a) if node["transpose_a"] else a, _swapped(b) if node["transpose_b"] else b, bias)


@rule("FullConnection")
def _full_connection(node: Node, x: Value, weight: Value, bias: Value | None = None) -> Value:
    weight = reshape(weight.real(), [0, -1])
    if not node["use_axis"]:
        return _product(reshape(x, [-1, weight.length(1)]), _swapped(weight), bias)
    lengths, axis = x.lengths(), x.axis(node["axis"])
    rows = reshape(x, [-1, math.prod(lengths[axis:])])
    return reshape(_product(rows, _swapped(weight), bias), [*lengths[:axis], weight.length(0)])
