"""The op table. Both back ends, the fuser, gradients, and the Python and Java signatures all derive from it.

A WGSL form is an expression in the operands `a`, `b` and `c`. `T` is their WGSL type, so `add_T` becomes `add_f32`, a
function of the library in `_backends/gpu/wgsl`. Forms are keyed by the kinds that they serve: `b` for bool (a `u32` of
0 or 1), `i` and `u` for integers, `f` for float16 and float32, and `d` for float64. The keys say which kinds the op
takes, except that an op without `d` runs float64 on the host.

A gradient takes the result's gradient `g`, the result `y` and the operands, and gives one term for each operand.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np

from mstensor._ir.node import Op
from mstensor._ops import numpy_forms

if TYPE_CHECKING:
    from mstensor._ops.term import Term

    Gradient = Callable[..., tuple[Term | None, ...]]


class Rule(Enum):
    """How the operands' common type gives the type that an op computes in, and its result's."""

    SAME = "both are the common type"
    FLOAT = "integers and bools become float32"
    TEST = "the result is bool"
    SELECT = "the first operand is bool and takes no part in the common type"


@dataclass(eq=False, repr=False)
class Elementwise(Op):
    """An op on each element of its broadcast operands."""

    operands: str
    summary: str
    rule: Rule
    numpy: Callable[..., Any]
    wgsl: Mapping[str, str]
    gradient: Gradient | None = None


@dataclass(eq=False, repr=False)
class Reduction(Op):
    """An op that folds axes with `combine`, or finds where the fold's result first stands."""

    combine: Elementwise
    numpy: Callable[..., Any]
    empty: int | None = None  # The result over no elements, if there is one.
    gives_index: bool = False


def _share(g: Term, wins: Term, ties: Term) -> Term:
    return ties.where(g * 0.5, wins.where(g, 0))


def _power_gradient(g: Term, y: Term, a: Term, b: Term) -> tuple[Term, Term]:
    # The masks give the limits where the formulas would give 0 * inf.
    return b.equal(0).where(0, g * b * a.pow(b - 1)), (a.equal(0) * b.greater_equal(0)).where(0, g * y * a.log())


_ALL = "biufd"
_X, _PAIR = "x", "x1 x2"
_SAME, _FLOAT, _TEST = Rule.SAME, Rule.FLOAT, Rule.TEST

# fmt: off
_ROWS = (
    Elementwise("add", _PAIR, "Add the elements.", _SAME, np.add,
        {"b": "a | b", "iu": "a + b", "fd": "add_T(a, b)"},
        lambda g, y, a, b: (g, g)),
    Elementwise("subtract", _PAIR, "Subtract the elements.", _SAME, np.subtract,
        {"iu": "a - b", "fd": "add_T(a, negative_T(b))"},
        lambda g, y, a, b: (g, -g)),
    Elementwise("multiply", _PAIR, "Multiply the elements.", _SAME, np.multiply,
        {"biu": "a * b", "fd": "multiply_T(a, b)"},
        lambda g, y, a, b: (g * b, g * a)),
    Elementwise("divide", _PAIR, "Divide the elements. Integers give float32.", _FLOAT, np.divide,
        {"fd": "divide_T(a, b)"},
        lambda g, y, a, b: (g / b, -g * y / b)),
    Elementwise("floor_divide", _PAIR, "Divide and round down. An integer divided by 0 gives 0.", _SAME,
        np.floor_divide,
        {"iufd": "floor_divide_T(a, b)"}),
    Elementwise("remainder", _PAIR, "Take the remainder of floor division, which has the divisor's sign.", _SAME,
        np.remainder,
        {"iufd": "remainder_T(a, b)"},
        lambda g, y, a, b: (g, -g * a.floor_divide(b))),
    Elementwise("pow", _PAIR, "Raise the elements to a power.", _SAME, numpy_forms.power,
        {"iuf": "pow_T(a, b)"},
        _power_gradient),
    Elementwise("maximum", _PAIR, "Take the larger element, or NaN if either is NaN.", _SAME, np.maximum,
        {"biu": "max(a, b)", "fd": "select(b, a, isnan_T(a) | less_T(b, a))"},
        lambda g, y, a, b: (_share(g, a.greater(b), a.equal(b)), _share(g, b.greater(a), a.equal(b)))),
    Elementwise("minimum", _PAIR, "Take the smaller element, or NaN if either is NaN.", _SAME, np.minimum,
        {"biu": "min(a, b)", "fd": "select(b, a, isnan_T(a) | less_T(a, b))"},
        lambda g, y, a, b: (_share(g, a.less(b), a.equal(b)), _share(g, b.less(a), a.equal(b)))),

    Elementwise("negative", _X, "Negate each element.", _SAME, np.negative,
        {"iu": "T(0) - a", "fd": "negative_T(a)"},
        lambda g, y, x: (-g,)),
    Elementwise("abs", _X, "Take each element's absolute value.", _SAME, np.absolute,
        {"bu": "a", "i": "select(a, T(0) - a, a < T(0))", "fd": "abs_T(a)"},
        lambda g, y, x: (g * x.sign(),)),
    Elementwise("sign", _X, "Give -1, 0 or 1 by each element's sign, and NaN for NaN.", _SAME, np.sign,
        {"iu": "T(a > T(0)) - T(a < T(0))", "fd": "sign_T(a)"}),
    Elementwise("square", _X, "Multiply each element by itself.", _SAME, np.square,
        {"iu": "a * a", "fd": "multiply_T(a, a)"},
        lambda g, y, x: (g * x * 2,)),
    Elementwise("sqrt", _X, "Take each element's square root.", _FLOAT, np.sqrt,
        {"fd": "sqrt_T(a)"},
        lambda g, y, x: (g / (y * 2),)),
    Elementwise("exp", _X, "Raise e to each element.", _FLOAT, np.exp,
        {"f": "exp_T(a)"},
        lambda g, y, x: (g * y,)),
    Elementwise("log", _X, "Take each element's natural logarithm.", _FLOAT, np.log,
        {"f": "log_T(a)"},
        lambda g, y, x: (g / x,)),
    Elementwise("log1p", _X, "Take the natural logarithm of 1 plus each element, precisely near 0.", _FLOAT, np.log1p,
        {"f": "log1p_T(a)"},
        lambda g, y, x: (g / (x + 1),)),
    Elementwise("sin", _X, "Take the sine of each element, in radians.", _FLOAT, np.sin,
        {"f": "sin_T(a)"},
        lambda g, y, x: (g * x.cos(),)),
    Elementwise("cos", _X, "Take the cosine of each element, in radians.", _FLOAT, np.cos,
        {"f": "cos_T(a)"},
        lambda g, y, x: (-g * x.sin(),)),
    Elementwise("tanh", _X, "Take each element's hyperbolic tangent.", _FLOAT, np.tanh,
        {"f": "tanh_T(a)"},
        lambda g, y, x: (g - g * y.square(),)),
    Elementwise("sigmoid", _X, "Take 1 / (1 + exp(-x)) of each element.", _FLOAT, numpy_forms.sigmoid,
        {"f": "sigmoid_T(a)"},
        lambda g, y, x: (g * (y - y.square()),)),
    Elementwise("relu", _X, "Replace negative elements with 0.", _SAME, numpy_forms.relu,
        {"iu": "max(a, T(0))", "fd": "select(a, T(0), less_T(a, T(0)))"},
        lambda g, y, x: (x.greater(0).where(g, 0),)),
    Elementwise("floor", _X, "Round each element down.", _SAME, np.floor,
        {"iu": "a", "fd": "floor_T(a)"}),
    Elementwise("ceil", _X, "Round each element up.", _SAME, np.ceil,
        {"iu": "a", "fd": "negative_T(floor_T(negative_T(a)))"}),
    Elementwise("round", _X, "Round each element to the nearest integer, and halves to the even one.", _SAME,
        numpy_forms.round_to_even,
        {"iu": "a", "fd": "round_T(a)"}),

    Elementwise("equal", _PAIR, "Test the elements for equality.", _TEST, np.equal,
        {"biu": "a == b", "fd": "equal_T(a, b)"}),
    Elementwise("not_equal", _PAIR, "Test the elements for inequality.", _TEST, np.not_equal,
        {"biu": "a != b", "fd": "!equal_T(a, b)"}),
    Elementwise("less", _PAIR, "Test whether each element is less than the other.", _TEST, np.less,
        {"biu": "a < b", "fd": "less_T(a, b)"}),
    Elementwise("less_equal", _PAIR, "Test whether each element is at most the other.", _TEST, np.less_equal,
        {"biu": "a <= b", "fd": "less_T(a, b) | equal_T(a, b)"}),
    Elementwise("greater", _PAIR, "Test whether each element is greater than the other.", _TEST, np.greater,
        {"biu": "a > b", "fd": "less_T(b, a)"}),
    Elementwise("greater_equal", _PAIR, "Test whether each element is at least the other.", _TEST, np.greater_equal,
        {"biu": "a >= b", "fd": "less_T(b, a) | equal_T(a, b)"}),
    Elementwise("isnan", _X, "Test each element for NaN.", _TEST, np.isnan,
        {"biu": "false", "fd": "isnan_T(a)"}),
    Elementwise("isinf", _X, "Test each element for infinity of either sign.", _TEST, np.isinf,
        {"biu": "false", "fd": "isinf_T(a)"}),

    Elementwise("bitwise_and", _PAIR, "Take the bitwise AND of integers or bools.", _SAME, np.bitwise_and,
        {"biu": "a & b"}),
    Elementwise("bitwise_or", _PAIR, "Take the bitwise OR of integers or bools.", _SAME, np.bitwise_or,
        {"biu": "a | b"}),
    Elementwise("bitwise_xor", _PAIR, "Take the bitwise exclusive OR of integers or bools.", _SAME, np.bitwise_xor,
        {"biu": "a ^ b"}),
    Elementwise("bitwise_invert", _X, "Invert the bits of integers, or negate bools.", _SAME, np.invert,
        {"b": "a ^ 1u", "iu": "~a"}),

    Elementwise("where", "condition x1 x2", "Take the first value where the condition holds, else the second.",
        Rule.SELECT, numpy_forms.where,
        {_ALL: "select(c, b, a != 0u)"},
        lambda g, y, condition, a, b: (None, condition.where(g, 0), condition.where(0, g))),
)
# fmt: on

ELEMENTWISE = {row.name: row for row in _ROWS}

# Gives its operand the node's type and shape: a cast, a broadcast, or (of a scalar) a fill.
CONVERT = Elementwise("convert", _X, "", _SAME, numpy_forms.convert, {_ALL: "a"}, lambda g, y, x: (g,))

SUM = Reduction("sum", ELEMENTWISE["add"], np.add.reduce, empty=0)
PROD = Reduction("prod", ELEMENTWISE["multiply"], np.multiply.reduce, empty=1)
MAX = Reduction("max", ELEMENTWISE["maximum"], np.maximum.reduce)
MIN = Reduction("min", ELEMENTWISE["minimum"], np.minimum.reduce)
ANY = Reduction("any", ELEMENTWISE["maximum"], np.logical_or.reduce, empty=0)
ALL = Reduction("all", ELEMENTWISE["minimum"], np.logical_and.reduce, empty=1)
ARGMAX = Reduction("argmax", ELEMENTWISE["maximum"], np.argmax, gives_index=True)
ARGMIN = Reduction("argmin", ELEMENTWISE["minimum"], np.argmin, gives_index=True)
