"""The native forms of the op table's rows. A loop with a row or a type that has none runs in NumPy."""

import math
import operator
import platform
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mstensor._backends.cpu.native import elementary
from mstensor._backends.cpu.native.code import BOOL, F32, F64, Element, Variable, Vector
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS, bool_, float16, float64, int8, int16, int32, int64
from mstensor._ir.op import Elementwise, Lookup, Op
from mstensor._ops.table import CONVERT

_HALF = Element("f", 16)
# By their width, the types that move any other's bits unchanged.
BITS = {1: int8, 2: int16, 4: int32, 8: int64}


class _Form(NamedTuple):
    function: Callable[..., Vector]
    kinds: str = "biufd"  # As in the op table, `d` is float64.
    is_exact: bool = True  # Whether it gives NumPy's very bits.
    is_costly: bool = False


def stored_element(dtype: DataType) -> Element:
    """How memory holds a type."""
    return Element("u" if dtype is bool_ else KINDS[dtype], 8 * WIDTHS[dtype])


def element_of(dtype: DataType) -> Element:
    """How registers hold a type. As in NumPy, float16 is computed in float32 and rounded after each op."""
    return BOOL if dtype is bool_ else F32 if dtype is float16 else stored_element(dtype)


def cast(value: Vector, dtype: DataType) -> Vector:
    result = value.to(element_of(dtype))
    return result.to(_HALF).to(F32) if dtype is float16 else result


def has_cast(source: DataType, target: DataType, exact: bool) -> bool:
    # Two roundings are not one, and floats outside an integer type give whatever the instruction gives.
    is_unspecified = KINDS[source] == "f" and KINDS[target] in "iu"
    return (source, target) != (float64, float16) and not (exact and is_unspecified)


def has_form(op: Elementwise, operands: DataType, result: DataType, exact: bool) -> bool:
    if op is CONVERT:
        return has_cast(operands, result, exact)
    if isinstance(op, Lookup):
        return True
    form = _FORMS.get(op.name)
    if form is None or ("d" if operands is float64 else KINDS[operands]) not in form.kinds:
        return False
    return not exact or (form.is_exact and operands is not float16)


def is_costly(op: Op) -> bool:
    """Whether an op is one of the functions that take a long chain of instructions."""
    return op.name in _FORMS and _FORMS[op.name].is_costly


def apply(op: Elementwise, arguments: Sequence[Vector], result: DataType) -> Vector:
    return cast(arguments[0] if op is CONVERT else _FORMS[op.name].function(*arguments), result)


def _on_floats(function: Callable[[Vector], Vector], otherwise: Callable[[Vector], Vector] = lambda x: x) -> _Form:
    return _Form(lambda x: function(x) if x.element.kind == "f" else otherwise(x))


def _rounding(name: str) -> _Form:
    return _on_floats(lambda x: x.intrinsic(name))


def _inexact(function: Callable[..., Vector], kinds: str = "fd") -> _Form:
    return _Form(function, kinds, is_exact=False, is_costly=True)


def _extreme(wins: Callable[[Vector, Vector], Vector]) -> _Form:
    # Of two zeros, NumPy gives the second only on x86.
    return _Form(
        lambda a, b: (wins(a, b) | a.is_nan()).choose(a, b), is_exact=platform.machine() in ("x86_64", "AMD64")
    )


def _floor_quotient(a: Vector, b: Vector) -> Vector:
    """By a divisor other than 0 and -1. Vectors divide only floats, so it uses the narrowest that has bits to spare."""

    def in_floats(floats: Element) -> Vector:
        x, y = a.to(floats), b.to(floats)
        # Half a step keeps the quotient clear of whole numbers, so that a loop can invert one divisor once for all.
        return ((x + a.code.constant(0.5, floats).intrinsic("copysign", y)) * (1 / y)).intrinsic("floor").to(a.element)

    if a.element.bits < 32:
        return in_floats(F32)
    size, result = (abs(a) if a.element.kind == "i" else a).reinterpreted("u"), Variable(in_floats(F32))
    with a.code.when((size >= 1 << 21).any()):
        result.set(in_floats(F64))
        with a.code.when(a.element.bits == 64 and (size >= 1 << 49).any()):
            rest = a - (quotient := a / b) * b
            result.set(quotient - (rest.unequal(0) & ((rest ^ b) < 0)).to(a.element))
    return result.get()


def _divided(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """Floor division and its remainder. The divisors that would trap never reach the instruction."""
    is_minus_one = b.equal(-1) if b.element.kind == "i" else _is(b, False)
    safe = (b.equal(0) | is_minus_one).choose(1, b)
    quotient = _floor_quotient(a, safe)
    return quotient * is_minus_one.choose(b, b.unequal(0).to(b.element)), a - quotient * safe


def _sign(x: Vector) -> Vector:
    return x.is_nan().choose(x, (x > 0).to(x.element) - (x < 0).to(x.element))


def _left_shift(a: Vector, b: Vector) -> Vector:
    return (b.reinterpreted("u") < a.element.bits).choose(a << (b & a.element.bits - 1), 0)


def _right_shift(a: Vector, b: Vector) -> Vector:
    last = a.element.bits - 1
    shifted = a >> b.intrinsic("umin", last)
    return shifted if a.element.kind == "i" else (b <= last).choose(shifted, 0)


def _is(x: Vector, answer: bool) -> Vector:
    return x.code.constant(answer, BOOL)


_MAXIMUM = _extreme(operator.gt)
_FORMS = {
    "add": _Form(lambda a, b: a | b if a.element == BOOL else a + b),
    "subtract": _Form(operator.sub),
    "multiply": _Form(operator.mul),
    "divide": _Form(operator.truediv),
    "floor_divide": _Form(lambda a, b: _divided(a, b)[0], "iu"),
    "remainder": _Form(lambda a, b: _divided(a, b)[1], "iu"),
    "pow": _inexact(elementary.power, "f"),
    "maximum": _MAXIMUM,
    "minimum": _extreme(operator.lt),
    "relu": _MAXIMUM._replace(function=lambda x: _MAXIMUM.function(x, 0)),
    "negative": _Form(operator.neg),
    "positive": _Form(lambda x: x),
    "reciprocal": _Form(lambda x: 1 / x),
    "abs": _Form(abs),
    "sign": _Form(_sign),
    "square": _Form(lambda x: x * x),
    "sqrt": _Form(lambda x: x.intrinsic("sqrt")),
    "exp": _inexact(elementary.exp),
    "expm1": _inexact(elementary.expm1),
    "log": _inexact(elementary.log),
    "log2": _inexact(elementary.log2),
    "log10": _inexact(elementary.log10, "f"),
    "log1p": _inexact(elementary.log1p),
    "sin": _inexact(elementary.sin, "f"),
    "cos": _inexact(elementary.cos, "f"),
    "tanh": _inexact(elementary.tanh),
    "sigmoid": _inexact(elementary.sigmoid),
    "erf": _inexact(elementary.erf, "f"),
    "tan": _inexact(lambda x: elementary.sin(x) / elementary.cos(x), "f"),
    "sinh": _inexact(elementary.sinh, "f"),
    "cosh": _inexact(elementary.cosh, "f"),
    "hypot": _inexact(elementary.hypot, "f"),
    "logaddexp": _inexact(elementary.logaddexp),
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "round": _rounding("roundeven"),
    "trunc": _rounding("trunc"),
    "copysign": _Form(lambda a, b: a.intrinsic("copysign", b), "fd"),
    "equal": _Form(Vector.equal),
    "not_equal": _Form(Vector.unequal),
    "less": _Form(operator.lt),
    "less_equal": _Form(operator.le),
    "greater": _Form(operator.gt),
    "greater_equal": _Form(operator.ge),
    "isnan": _Form(Vector.is_nan),
    "isinf": _on_floats(lambda x: abs(x).equal(math.inf), lambda x: _is(x, False)),
    "isfinite": _on_floats(lambda x: abs(x) < math.inf, lambda x: _is(x, True)),
    "bitwise_and": _Form(operator.and_),
    "bitwise_or": _Form(operator.or_),
    "bitwise_xor": _Form(operator.xor),
    "bitwise_invert": _Form(operator.invert),
    "bitwise_left_shift": _Form(_left_shift, "iu"),
    "bitwise_right_shift": _Form(_right_shift, "iu"),
    "logical_and": _Form(operator.and_),
    "logical_or": _Form(operator.or_),
    "logical_xor": _Form(operator.xor),
    "logical_not": _Form(operator.invert),
    "signbit": _Form(lambda x: x.reinterpreted("i") < 0, "ifd"),
    "where": _Form(Vector.choose),
}
