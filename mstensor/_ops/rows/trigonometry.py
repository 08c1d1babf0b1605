"""Circular and hyperbolic functions."""

import numpy as np

from mstensor._ir.op import Elementwise
from mstensor._ops.rows.notation import FLOAT, PAIR, Term, X


def _one_less_square(x: Term) -> Term:
    return (1 - x) * (x + 1)


def _angle_gradient(g: Term, y: Term, a: Term, b: Term) -> tuple[Term, Term]:
    radius = a.hypot(b)
    # The angle has no slope at the origin or at infinity, where the formula would give NaN.
    is_flat = radius.equal(0).bitwise_or(radius.isinf())
    radius = is_flat.where(1, radius)
    return g * (is_flat.where(0, b) / radius / radius), -g * (is_flat.where(0, a) / radius / radius)


def _tanh_slope(y: Term, x: Term) -> Term:
    # 1 - y² would have no digits left where y nears 1.
    return 1 - y.square() if x.is_complex else (x * 2).sigmoid() * 4 * (x * -2).sigmoid()


# fmt: off
ROWS = (
    Elementwise("sin", X, "Take the sine of each element, in radians.", FLOAT, "fc", np.sin,
        {"f": "sin_T(a)"},
        lambda g, y, x: (g * x.cos(),)),
    Elementwise("cos", X, "Take the cosine of each element, in radians.", FLOAT, "fc", np.cos,
        {"f": "cos_T(a)"},
        lambda g, y, x: (-g * x.sin(),)),
    Elementwise("tan", X, "Take the tangent of each element, in radians.", FLOAT, "fc", np.tan,
        {"f": "tan_T(a)"},
        lambda g, y, x: (g + g * y.square(),)),
    Elementwise("asin", X, "Take each element's inverse sine, in radians.", FLOAT, "fc", np.arcsin,
        {"f": "asin_T(a)"},
        lambda g, y, x: (g / _one_less_square(x).sqrt(),)),
    Elementwise("acos", X, "Take each element's inverse cosine, in radians.", FLOAT, "fc", np.arccos,
        {"f": "acos_T(a)"},
        lambda g, y, x: (-g / _one_less_square(x).sqrt(),)),
    Elementwise("atan", X, "Take each element's inverse tangent, in radians.", FLOAT, "fc", np.arctan,
        {"f": "atan_T(a)"},
        lambda g, y, x: (g / (x.square() + 1),)),
    Elementwise("atan2", PAIR, "Take the angle of the point whose y is the first and whose x is the second.",
        FLOAT, "f", np.arctan2,
        {"f": "atan2_T(a, b)"},
        _angle_gradient),

    Elementwise("sinh", X, "Take each element's hyperbolic sine.", FLOAT, "fc", np.sinh,
        {"f": "sinh_T(a)"},
        lambda g, y, x: (g * x.cosh(),)),
    Elementwise("cosh", X, "Take each element's hyperbolic cosine.", FLOAT, "fc", np.cosh,
        {"f": "cosh_T(a)"},
        lambda g, y, x: (g * x.sinh(),)),
    Elementwise("tanh", X, "Take each element's hyperbolic tangent.", FLOAT, "fc", np.tanh,
        {"f": "tanh_T(a)"},
        lambda g, y, x: (g * _tanh_slope(y, x),)),
    Elementwise("asinh", X, "Take each element's inverse hyperbolic sine.", FLOAT, "fc", np.arcsinh,
        {"f": "asinh_T(a)"},
        lambda g, y, x: (g / (y.cosh() if x.is_complex else x.hypot(1)),)),
    Elementwise("acosh", X, "Take each element's inverse hyperbolic cosine.", FLOAT, "fc", np.arccosh,
        {"f": "acosh_T(a)"},
        lambda g, y, x: (g / ((x - 1).sqrt() * (x + 1).sqrt()),)),
    Elementwise("atanh", X, "Take each element's inverse hyperbolic tangent.", FLOAT, "fc", np.arctanh,
        {"f": "atanh_T(a)"},
        lambda g, y, x: (g / _one_less_square(x),)),
)
# fmt: on
