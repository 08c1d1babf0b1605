"""Exponentials, logarithms, and the curves that are made from them."""

from math import log, pi, sqrt

import numpy as np

from mstensor._ir.op import Elementwise
from mstensor._ops.rows import error_function, numpy_forms
from mstensor._ops.rows.notation import FLOAT, PAIR, Term, X


def _weight(a: Term, b: Term) -> Term:
    # Equal infinities have no difference.
    return a.equal(b).bitwise_and(a.isinf()).where(0, a - b).sigmoid()


# fmt: off
ROWS = (
    Elementwise("exp", X, "Raise e to each element.", FLOAT, "fc", np.exp,
        {"f": "exp_T(a)"},
        lambda g, y, x: (g * y,)),
    Elementwise("expm1", X, "Raise e to each element and subtract 1, precisely near 0.", FLOAT, "fc", numpy_forms.expm1,
        {"f": "expm1_T(a)"},
        lambda g, y, x: (g * x.exp(),)),
    Elementwise("log", X, "Take each element's natural logarithm.", FLOAT, "fc", np.log,
        {"f": "log_T(a)"},
        lambda g, y, x: (g / x,)),
    Elementwise("log1p", X, "Take the natural logarithm of 1 plus each element, precisely near 0.", FLOAT, "fc",
        np.log1p,
        {"f": "log1p_T(a)"},
        lambda g, y, x: (g / (x + 1),)),
    Elementwise("log2", X, "Take each element's logarithm to base 2.", FLOAT, "fc", np.log2,
        {"f": "log2_T(a)"},
        lambda g, y, x: (g / (x * log(2)),)),
    Elementwise("log10", X, "Take each element's logarithm to base 10.", FLOAT, "fc", np.log10,
        {"f": "log10_T(a)"},
        lambda g, y, x: (g / (x * log(10)),)),
    Elementwise("logaddexp", PAIR, "Take log(exp(x1) + exp(x2)), with no overflow on the way.",
        FLOAT, "f", np.logaddexp,
        {"f": "logaddexp_T(a, b)"},
        lambda g, y, a, b: (g * _weight(a, b), g * _weight(b, a))),
    Elementwise("sigmoid", X, "Take 1 / (1 + exp(-x)) of each element.", FLOAT, "f", numpy_forms.sigmoid,
        {"f": "sigmoid_T(a)"},
        lambda g, y, x: (g * (y * (-x).sigmoid()),)),
    Elementwise("erf", X, "Take each element's error function.", FLOAT, "f", error_function.erf,
        {"f": f"erf_T(a, {error_function.WGSL_COEFFICIENTS})"},
        lambda g, y, x: (g * (-x.square()).exp() * (2 / sqrt(pi)),)),
)
# fmt: on
