"""The table of elementwise ops. The back ends, gradients, and the Python and Java signatures all derive from it.

A row names the kinds that it takes: `b` for bool, `i` and `u` for integers, `f` for floats. Its NumPy form is called as
`numpy(*operands, out=out)`.

A WGSL form is an expression in the operands `a`, `b` and `c`. `T` is their WGSL type, so `add_T` becomes `add_f32`, a
function of the library in `_backends/gpu/wgsl`. Forms are keyed by the kinds that they serve, where a bool is a `u32`
of 0 or 1, `f` is float16 and float32, and `d` is float64. What has no form runs on the host.

A gradient takes the result's gradient `g`, the result `y` and the operands as terms, and gives one for each operand.
"""

from typing import Any, TypeAlias

import numpy as np

from mstensor._ir.op import Elementwise, Rule, flat
from mstensor._ops import numpy_forms

Term: TypeAlias = Any  # Its methods are this table's rows.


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
    Elementwise("add", _PAIR, "Add the elements.", _SAME, "biuf", np.add,
        {"b": "a | b", "iu": "a + b", "fd": "add_T(a, b)"},
        lambda g, y, a, b: (g, g)),
    Elementwise("subtract", _PAIR, "Subtract the elements.", _SAME, "iuf", np.subtract,
        {"iu": "a - b", "fd": "add_T(a, negative_T(b))"},
        lambda g, y, a, b: (g, -g)),
    Elementwise("multiply", _PAIR, "Multiply the elements.", _SAME, "biuf", np.multiply,
        {"biu": "a * b", "fd": "multiply_T(a, b)"},
        lambda g, y, a, b: (g * b, g * a)),
    Elementwise("divide", _PAIR, "Divide the elements. Integers give float32.", _FLOAT, "f", np.divide,
        {"fd": "divide_T(a, b)"},
        lambda g, y, a, b: (g / b, -g * y / b)),
    Elementwise("floor_divide", _PAIR, "Divide and round down. An integer divided by 0 gives 0.", _SAME, "iuf",
        np.floor_divide,
        {"iufd": "floor_divide_T(a, b)"},
        flat),
    Elementwise("remainder", _PAIR, "Take the remainder of floor division, which has the divisor's sign.", _SAME, "iuf",
        np.remainder,
        {"iufd": "remainder_T(a, b)"},
        lambda g, y, a, b: (g, -g * a.floor_divide(b))),
    Elementwise("pow", _PAIR, "Raise the elements to a power.", _SAME, "iuf", numpy_forms.power,
        {"iuf": "pow_T(a, b)"},
        _power_gradient),
    Elementwise("maximum", _PAIR, "Take the larger element, or NaN if either is NaN.", _SAME, "biuf", np.maximum,
        {"biu": "max(a, b)", "fd": "select(b, a, isnan_T(a) | less_T(b, a))"},
        lambda g, y, a, b: (_share(g, a.greater(b), a.equal(b)), _share(g, b.greater(a), a.equal(b)))),
    Elementwise("minimum", _PAIR, "Take the smaller element, or NaN if either is NaN.", _SAME, "biuf", np.minimum,
        {"biu": "min(a, b)", "fd": "select(b, a, isnan_T(a) | less_T(a, b))"},
        lambda g, y, a, b: (_share(g, a.less(b), a.equal(b)), _share(g, b.less(a), a.equal(b)))),

    Elementwise("negative", _X, "Negate each element.", _SAME, "iuf", np.negative,
        {"iu": "T(0) - a", "fd": "negative_T(a)"},
        lambda g, y, x: (-g,)),
    Elementwise("abs", _X, "Take each element's absolute value.", _SAME, "biuf", np.absolute,
        {"bu": "a", "i": "select(a, T(0) - a, a < T(0))", "fd": "abs_T(a)"},
        lambda g, y, x: (g * x.sign(),)),
    Elementwise("sign", _X, "Give -1, 0 or 1 by each element's sign, and NaN for NaN.", _SAME, "iuf", np.sign,
        {"iu": "T(a > T(0)) - T(a < T(0))", "fd": "sign_T(a)"},
        flat),
    Elementwise("square", _X, "Multiply each element by itself.", _SAME, "iuf", np.square,
        {"iu": "a * a", "fd": "multiply_T(a, a)"},
        lambda g, y, x: (g * x * 2,)),
    Elementwise("sqrt", _X, "Take each element's square root.", _FLOAT, "f", np.sqrt,
        {"fd": "sqrt_T(a)"},
        lambda g, y, x: (g / (y * 2),)),
    Elementwise("exp", _X, "Raise e to each element.", _FLOAT, "f", np.exp,
        {"f": "exp_T(a)"},
        lambda g, y, x: (g * y,)),
    Elementwise("log", _X, "Take each element's natural logarithm.", _FLOAT, "f", np.log,
        {"f": "log_T(a)"},
        lambda g, y, x: (g / x,)),
    Elementwise("log1p", _X, "Take the natural logarithm of 1 plus each element, precisely near 0.", _FLOAT, "f",
        np.log1p,
        {"f": "log1p_T(a)"},
        lambda g, y, x: (g / (x + 1),)),
    Elementwise("sin", _X, "Take the sine of each element, in radians.", _FLOAT, "f", np.sin,
        {"f": "sin_T(a)"},
        lambda g, y, x: (g * x.cos(),)),
    Elementwise("cos", _X, "Take the cosine of each element, in radians.", _FLOAT, "f", np.cos,
        {"f": "cos_T(a)"},
        lambda g, y, x: (-g * x.sin(),)),
    Elementwise("tanh", _X, "Take each element's hyperbolic tangent.", _FLOAT, "f", np.tanh,
        {"f": "tanh_T(a)"},
        lambda g, y, x: (g - g * y.square(),)),
    Elementwise("sigmoid", _X, "Take 1 / (1 + exp(-x)) of each element.", _FLOAT, "f", numpy_forms.sigmoid,
        {"f": "sigmoid_T(a)"},
        lambda g, y, x: (g * (y - y.square()),)),
    Elementwise("relu", _X, "Replace negative elements with 0.", _SAME, "iuf", numpy_forms.relu,
        {"iu": "max(a, T(0))", "fd": "select(a, T(0), less_T(a, T(0)))"},
        lambda g, y, x: (x.greater(0).where(g, 0),)),
    Elementwise("floor", _X, "Round each element down.", _SAME, "iuf", np.floor,
        {"iu": "a", "fd": "floor_T(a)"},
        flat),
    Elementwise("ceil", _X, "Round each element up.", _SAME, "iuf", np.ceil,
        {"iu": "a", "fd": "negative_T(floor_T(negative_T(a)))"},
        flat),
    Elementwise("round", _X, "Round each element to the nearest integer, and halves to the even one.", _SAME, "iuf",
        numpy_forms.round_to_even,
        {"iu": "a", "fd": "round_T(a)"},
        flat),

    Elementwise("equal", _PAIR, "Test the elements for equality.", _TEST, "biuf", np.equal,
        {"biu": "a == b", "fd": "equal_T(a, b)"},
        flat),
    Elementwise("not_equal", _PAIR, "Test the elements for inequality.", _TEST, "biuf", np.not_equal,
        {"biu": "a != b", "fd": "!equal_T(a, b)"},
        flat),
    Elementwise("less", _PAIR, "Test whether each element is less than the other.", _TEST, "biuf", np.less,
        {"biu": "a < b", "fd": "less_T(a, b)"},
        flat),
    Elementwise("less_equal", _PAIR, "Test whether each element is at most the other.", _TEST, "biuf", np.less_equal,
        {"biu": "a <= b", "fd": "less_T(a, b) | equal_T(a, b)"},
        flat),
    Elementwise("greater", _PAIR, "Test whether each element is greater than the other.", _TEST, "biuf", np.greater,
        {"biu": "a > b", "fd": "less_T(b, a)"},
        flat),
    Elementwise("greater_equal", _PAIR, "Test whether each element is at least the other.", _TEST, "biuf",
        np.greater_equal,
        {"biu": "a >= b", "fd": "less_T(b, a) | equal_T(a, b)"},
        flat),
    Elementwise("isnan", _X, "Test each element for NaN.", _TEST, "biuf", np.isnan,
        {"biu": "false", "fd": "isnan_T(a)"},
        flat),
    Elementwise("isinf", _X, "Test each element for infinity of either sign.", _TEST, "biuf", np.isinf,
        {"biu": "false", "fd": "isinf_T(a)"},
        flat),

    Elementwise("bitwise_and", _PAIR, "Take the bitwise AND of integers or bools.", _SAME, "biu", np.bitwise_and,
        {"biu": "a & b"},
        flat),
    Elementwise("bitwise_or", _PAIR, "Take the bitwise OR of integers or bools.", _SAME, "biu", np.bitwise_or,
        {"biu": "a | b"},
        flat),
    Elementwise("bitwise_xor", _PAIR, "Take the bitwise exclusive OR of integers or bools.", _SAME, "biu",
        np.bitwise_xor,
        {"biu": "a ^ b"},
        flat),
    Elementwise("bitwise_invert", _X, "Invert the bits of integers, or negate bools.", _SAME, "biu", np.invert,
        {"b": "a ^ 1u", "iu": "~a"},
        flat),

    Elementwise("where", "condition x1 x2", "Take the first value where the condition holds, else the second.",
        Rule.SELECT, "biuf", numpy_forms.where,
        {_ALL: "select(c, b, a != 0u)"},
        lambda g, y, condition, a, b: (None, condition.where(g, 0), condition.where(0, g))),
)
# fmt: on

ELEMENTWISE = {row.name: row for row in _ROWS}

# Gives its operand the node's type and shape: a cast, a broadcast, or (of a scalar) a fill.
CONVERT = Elementwise("convert", _X, "", _SAME, "biuf", numpy_forms.convert, {_ALL: "a"}, lambda g, y, x: (g,))
