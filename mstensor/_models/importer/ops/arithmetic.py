"""Arithmetic, comparisons, logic and casts."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from mstensor._base.dtypes import KINDS, WIDTHS, Array, float32, float64, summed_in
from mstensor._base.errors import InvalidTypeError
from mstensor._ir.node import RESHAPE, Node, reshape
from mstensor._ir.op import Primitive, zero_gradient
from mstensor._ir.spec import Spec
from mstensor._models.importer.element_types import TYPES
from mstensor._models.importer.rules import Limits, RuleContext, rule
from mstensor._models.importer.values import Value, is_number
from mstensor._ops.clipping import clip
from mstensor._ops.elementwise import cast, convert, elementwise
from mstensor._ops.normalizing import logsumexp
from mstensor._ops.reductions import SUM
from mstensor._ops.table import CONVERT, ELEMENTWISE
from mstensor._ops.taking import unless
from mstensor._ops.term import Term

# fmt: off
_SAME_NAME = (
    "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf", "Exp", "Expm1", "Floor",
    "IsNaN", "Log1p", "Reciprocal", "Relu", "Round", "Sigmoid", "Sign", "Sin", "Sinh", "Sqrt", "Tan", "Tanh",
)
_UNARY = {"Neg": "negative", "Not": "logical_not", "BitwiseNot": "bitwise_invert"}
_BINARY = {
    "Add": "add", "Sub": "subtract", "Mul": "multiply",
    "Equal": "equal", "Less": "less", "LessOrEqual": "less_equal", "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "And": "logical_and", "Or": "logical_or", "Xor": "logical_xor",
    "BitwiseAnd": "bitwise_and", "BitwiseOr": "bitwise_or", "BitwiseXor": "bitwise_xor",
}
_VARIADIC = {"Sum": "add", "Max": "maximum", "Min": "minimum"}
# fmt: on


def _unary(name: str) -> Callable[..., Node]:
    def apply(x: Node) -> Node:
        result = elementwise(ELEMENTWISE[name], x)
        return result if name == "isnan" else convert(result, x.dtype)

    return apply


def _binary(name: str) -> Callable[..., Node]:
    def apply(a: Node, b: Node, *, axis: int | None = None, broadcast: int = 0) -> Node:
        return elementwise(ELEMENTWISE[name], a, _aligned(b, a, axis))

    return apply


def _variadic(name: str) -> Callable[..., Node]:
    def apply(*operands: Node) -> Node:
        return reduce(lambda a, b: elementwise(ELEMENTWISE[name], a, b), operands)

    return apply


for _make, _names in (
    (_unary, {each: each.lower() for each in _SAME_NAME} | _UNARY),
    (_binary, _BINARY),
    (_variadic, _VARIADIC),
):
    for _op, _name in _names.items():
        rule(_op)(_make(_name))


def _aligned(b: Node, a: Node, axis: int | None) -> Node:
    """Before opset 7, `axis` says where the second operand's axes lie among the first's."""
    return b if axis is None else reshape(b, b.shape + (1,) * (len(a.shape) - axis % len(a.shape) - len(b.shape)))


@rule("Log")
def _logarithm(x: Node) -> Node:
    """That of a sum of exponentials, as log-softmax is often written, keeps the small terms that the sum would lose."""
    total = _unchanged(x)
    if total.op is SUM and (powers := _unchanged(total.inputs[0])).op is ELEMENTWISE["exp"]:
        exponents = reshape(powers.inputs[0], total.inputs[0].shape)
        return convert(reshape(logsumexp(exponents, total.params, keepdims=True), x.shape), x.dtype)
    return Term(x).log().node


def _unchanged(x: Node) -> Node:
    """The node that `x` only reshapes, or holds in another float type."""
    while x.op is RESHAPE or (x.op is CONVERT and x.inputs[0].shape == x.shape and KINDS[x.dtype] == "f"):
        x = x.inputs[0]
    return x


@rule("Div")
def _divide(a: Node, b: Node, *, axis: int | None = None, broadcast: int = 0) -> Node:
    left, right = Term(a), _divisor(_aligned(b, a, axis), a)
    return (_truncated(left, right) if KINDS[a.dtype] in "iu" else left / right).node


def _divisor(b: Node, a: Node) -> Term:
    if KINDS[b.dtype] not in "iu" or not a.size:
        return Term(b)
    return Term(unless(Term(b).equal(0).node, "expected integer divisors other than 0, got a division by zero", b))


def _truncated(a: Term, b: Term) -> Term:
    """The quotient of integers, rounded towards 0."""
    floor = a.floor_divide(b)
    if KINDS[a.node.dtype] == "u":
        return floor
    return a.remainder(b).not_equal(0).logical_and(a.less(0).logical_xor(b.less(0))).where(floor + 1, floor)


@rule("Mod")
def _remainder(a: Node, b: Node, *, fmod: int = 0) -> Node:
    left, right = Term(a), _divisor(b, a)
    if not fmod:
        return left.remainder(right).node
    if KINDS[a.dtype] == "f":
        return left.abs().remainder(right.abs()).copysign(left).node
    return (left - _truncated(left, right) * right).node


@rule("Pow")
def _power(context: RuleContext, x: Node, exponent: Value, *, axis: int | None = None, broadcast: int = 0) -> Node:
    power = _aligned(context.node(exponent), x, axis)
    if KINDS[x.dtype] == "f":
        known = exponent.item() if is_number(exponent) and exponent.ndim <= len(x.shape) else power
        return convert(elementwise(ELEMENTWISE["pow"], x, known), x.dtype)
    if KINDS[power.dtype] == "f":
        # The result is cut to an integer, so a power that is one must not come out just below it.
        whole = elementwise(ELEMENTWISE["pow"], x, convert(power, x.dtype))
        wide = float64 if context.device.kind == "cpu" else float32
        other = convert(elementwise(ELEMENTWISE["pow"], convert(x, wide), convert(power, wide)), x.dtype)
        is_whole = Term(power).floor().equal(Term(power)).logical_and(Term(power).greater_equal(0))
        return is_whole.where(Term(whole), Term(other)).node
    return elementwise(ELEMENTWISE["pow"], x, convert(power, x.dtype))


@rule("Mean")
def _mean(*operands: Node) -> Node:
    wide = [Term(convert(each, summed_in(each.dtype))) for each in operands]
    return convert((sum(wide[1:], wide[0]) / len(operands)).node, operands[0].dtype)


@rule("BitShift")
def _shift(x: Node, count: Node, *, direction: str) -> Node:
    return elementwise(ELEMENTWISE[{"LEFT": "bitwise_left_shift", "RIGHT": "bitwise_right_shift"}[direction]], x, count)


@rule("IsInf")
def _is_infinite(x: Node, *, detect_negative: int = 1, detect_positive: int = 1) -> Node:
    is_wanted = Term(x).less(0).where(bool(detect_negative), bool(detect_positive))
    return Term(x).isinf().logical_and(is_wanted).node


@rule("Where")
def _where(condition: Node, a: Node, b: Node) -> Node:
    return elementwise(ELEMENTWISE["where"], condition, a, b)


@rule("Clip")
def _clip(
    context: RuleContext,
    x: Node,
    low: Value = None,
    high: Value = None,
    *,
    min: float | None = None,
    max: float | None = None,
) -> Node:
    def bound(given: Value, attribute: float | None) -> Node | float | None:
        if given is None or is_number(given):  # A number needs no test for NaN at each element.
            return attribute if given is None else given.item()
        node = context.node(given)
        return reshape(node, ()) if node.size == 1 else node

    return clip(x, bound(low, min), bound(high, max))


@rule("Cast", limits=Limits(values={"to": TYPES}))
def _cast(x: Node, *, to: int, saturate: int = 1, round_mode: str = "up") -> Node:
    return cast(x, TYPES[to])


@rule("CastLike")
def _cast_like(x: Node, like: Spec, *, saturate: int = 1, round_mode: str = "up") -> Node:
    return cast(x, like.dtype)


def _copy_bits(_: None, out: Array, x: Array) -> None:
    np.copyto(out, x.view(out.dtype))


_BIT_CAST = Primitive("bit_cast", _copy_bits, zero_gradient)


@rule("BitCast")
def _reinterpret(x: Node, *, to: int) -> Node:
    dtype = TYPES[to]
    if WIDTHS[dtype] != WIDTHS[x.dtype]:
        raise InvalidTypeError(f"expected a type as wide as {x.dtype}, got {dtype}")
    if dtype is x.dtype or {KINDS[dtype], KINDS[x.dtype]} <= set("iu"):
        return convert(x, dtype)
    return Node(_BIT_CAST, (x,), x.shape, dtype, x.device)
