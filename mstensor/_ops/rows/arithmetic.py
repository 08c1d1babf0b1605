"""Arithmetic, signs and rounding."""

import numpy as np

from mstensor._ir.op import Elementwise, zero_gradient
from mstensor._ops.rows import numpy_forms
from mstensor._ops.rows.notation import FLOAT, PAIR, PART, SAME, Term, X


def _share(g: Term, loses: Term, ties: Term) -> Term:
    # Nothing loses to NaN, so a NaN never hides behind a gradient of zeros.
    return loses.where(0, ties.where(g * 0.5, g))


def _power_gradient(g: Term, y: Term, a: Term, b: Term) -> tuple[Term, Term]:
    # Where the formulas would give 0 * inf, other operands give their limits, and leave second derivatives right.
    is_constant = b.equal(0).bitwise_and(a.reciprocal().isfinite().logical_not())
    vanishes = y.equal(0).bitwise_or(a.equal(0).bitwise_and(b.equal(0)))
    return g * (b * is_constant.where(1, a).pow(b - 1)), g * (y * vanishes.where(1, a).log())


def _hypot_gradient(g: Term, y: Term, a: Term, b: Term) -> tuple[Term, ...]:
    return tuple(g * (each / y.equal(0).where(1, y)) for each in (a, b))


def _conjugate(z: Term) -> Term:
    return z.conj() if z.is_complex else z


def _sign_gradient(g: Term, y: Term, x: Term) -> tuple[Term | None]:
    return (x.equal(0).where(0, (g * y).imag() * 1j / x) if x.is_complex else None,)


# fmt: off
ROWS = (
    Elementwise("add", PAIR, "Add the elements.", SAME, "biufc", np.add,
        {"b": "a | b", "iu": "a + b", "fd": "add_T(a, b)"},
        lambda g, y, a, b: (g, g)),
    Elementwise("subtract", PAIR, "Subtract the elements.", SAME, "iufc", np.subtract,
        {"iu": "a - b", "fd": "add_T(a, negative_T(b))"},
        lambda g, y, a, b: (g, -g)),
    Elementwise("multiply", PAIR, "Multiply the elements.", SAME, "biufc", np.multiply,
        {"biu": "a * b", "fd": "multiply_T(a, b)"},
        lambda g, y, a, b: (g * b, g * a)),
    Elementwise("divide", PAIR, "Divide the elements. Integers give float32.", FLOAT, "fc", np.divide,
        {"fd": "divide_T(a, b)"},
        lambda g, y, a, b: (g / b, -g * (y / b))),
    Elementwise("floor_divide", PAIR, "Divide and round down. An integer divided by 0 gives 0.", SAME, "iuf",
        np.floor_divide,
        {"iufd": "floor_divide_T(a, b)"},
        zero_gradient),
    Elementwise("remainder", PAIR, "Take the remainder of floor division, which has the divisor's sign.", SAME, "iuf",
        np.remainder,
        {"iufd": "remainder_T(a, b)"},
        lambda g, y, a, b: (g, -g * a.floor_divide(b))),
    Elementwise("pow", PAIR, "Raise the elements to a power.", SAME, "iufc", numpy_forms.power,
        {"iuf": "pow_T(a, b)"},
        _power_gradient),
    Elementwise("maximum", PAIR, "Take the larger element, or NaN if either is NaN.", SAME, "biuf", np.maximum,
        {"biu": "max(a, b)", "fd": "select(b, a, isnan_T(a) | less_T(b, a))"},
        lambda g, y, a, b: (_share(g, a.less(b), a.equal(b)), _share(g, b.less(a), a.equal(b)))),
    Elementwise("minimum", PAIR, "Take the smaller element, or NaN if either is NaN.", SAME, "biuf", np.minimum,
        {"biu": "min(a, b)", "fd": "select(b, a, isnan_T(a) | less_T(a, b))"},
        lambda g, y, a, b: (_share(g, a.greater(b), a.equal(b)), _share(g, b.greater(a), a.equal(b)))),
    Elementwise("hypot", PAIR, "Take sqrt(x1 * x1 + x2 * x2), with no overflow on the way.", FLOAT, "f", np.hypot,
        {"fd": "hypot_T(a, b)"},
        _hypot_gradient),

    Elementwise("negative", X, "Negate each element.", SAME, "iufc", np.negative,
        {"iu": "T(0) - a", "fd": "negative_T(a)"},
        lambda g, y, x: (-g,)),
    Elementwise("positive", X, "Give each element as it is.", SAME, "iufc", np.positive,
        {"iufd": "a"},
        lambda g, y, x: (g,)),
    Elementwise("reciprocal", X, "Divide 1 by each element.", FLOAT, "fc", np.reciprocal,
        {"fd": "divide_T(T(1), a)"},
        lambda g, y, x: (-g * y.square(),)),
    Elementwise("square", X, "Multiply each element by itself.", SAME, "iufc", np.square,
        {"iu": "a * a", "fd": "multiply_T(a, a)"},
        lambda g, y, x: (g * x * 2,)),
    Elementwise("sqrt", X, "Take each element's square root.", FLOAT, "fc", np.sqrt,
        {"fd": "sqrt_T(a)"},
        lambda g, y, x: (g / (y * 2),)),
    Elementwise("relu", X, "Replace negative elements with 0.", SAME, "iuf", numpy_forms.relu,
        {"iu": "max(a, T(0))", "fd": "select(a, T(0), is_negative_T(a) & !isnan_T(a))"},
        lambda g, y, x: (x.less_equal(0).where(0, g),)),

    Elementwise("abs", X, "Take each element's absolute value.", PART, "biufc", np.absolute,
        {"bu": "a", "i": "select(a, T(0) - a, a < T(0))", "fd": "abs_T(a)"},
        lambda g, y, x: (g * _conjugate(x.sign()),)),
    Elementwise("sign", X, "Give -1, 0 or 1 by each element's sign, and NaN for NaN.", SAME, "iufc", np.sign,
        {"iu": "T(a > T(0)) - T(a < T(0))", "fd": "sign_T(a)"},
        _sign_gradient),
    Elementwise("copysign", PAIR, "Give the first's magnitude the second's sign.", FLOAT, "f", np.copysign,
        {"fd": "signed_T(magnitude_T(a), b)"},
        lambda g, y, a, b: (g * a.sign() * y.sign(), None)),
    Elementwise("real", X, "Take each element's real part.", PART, "biufc", numpy_forms.real,
        {"biufd": "a"},
        lambda g, y, x: (g,)),
    Elementwise("imag", X, "Take each element's imaginary part, which for a real number is 0.",
        PART, "biufc", numpy_forms.imaginary,
        {"biufd": "T(0)"},
        lambda g, y, x: (g * -1j if x.is_complex else None,)),
    Elementwise("conj", X, "Take each element's complex conjugate.", SAME, "iufc", np.conjugate,
        {"iufd": "a"},
        lambda g, y, x: (_conjugate(g),)),

    Elementwise("floor", X, "Round each element down.", SAME, "iuf", np.floor,
        {"iu": "a", "fd": "floor_T(a)"},
        zero_gradient),
    Elementwise("ceil", X, "Round each element up.", SAME, "iuf", np.ceil,
        {"iu": "a", "fd": "negative_T(floor_T(negative_T(a)))"},
        zero_gradient),
    Elementwise("trunc", X, "Round each element towards 0.", SAME, "iuf", np.trunc,
        {"iu": "a", "fd": "signed_T(magnitude_T(floor_T(abs_T(a))), a)"},
        zero_gradient),
    Elementwise("round", X, "Round each element to the nearest integer, and halves to the even one.", SAME, "iufc",
        numpy_forms.round_to_even,
        {"iu": "a", "fd": "round_T(a)"},
        zero_gradient),
    Elementwise("nextafter", PAIR, "Take the next float after the first, towards the second.", FLOAT, "f", np.nextafter,
        {"h": "next_half(a, b)", "fd": "nextafter_T(a, b)"},
        lambda g, y, a, b: (g, None)),
)
# fmt: on
