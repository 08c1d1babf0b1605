"""The error function, which NumPy lacks."""

import math
from functools import cache

import numpy as np

from mstensor._base.dtypes import Array

# In float32, erf x = tanh(x P(x²)) within 2e-7 relative. P is a minimax fit up to 4, where erf has rounded to 1.
COEFFICIENTS = (
    *(1.12837923, 0.102769896, -1.95433517e-4, -6.14625169e-4),
    *(8.44618917e-5, -4.75465367e-6, 2.21600658e-8, 5.68933611e-9),
)
WGSL_COEFFICIENTS = f"vec4{COEFFICIENTS[:4]}, vec4{COEFFICIENTS[4:]}"
_STEPS = 256  # In each unit of float64's table.
_LAST = 6  # Where erf has rounded to 1 in float64.


def erf(x: Array, out: Array) -> None:
    if x.dtype == np.float64:
        np.copysign(_from_table(np.minimum(np.abs(x), _LAST)), x, out=out)
        return
    bounded = np.clip(x, -4, 4, dtype=np.float32)
    square, total = bounded * bounded, np.full(x.shape, COEFFICIENTS[-1], np.float32)
    for coefficient in COEFFICIENTS[-2::-1]:
        total *= square
        total += coefficient
    total *= bounded
    np.tanh(total, out=out)


def _from_table(x: Array) -> Array:
    """Five terms of Taylor's series around the nearest tabled point."""
    nearest = np.rint(np.nan_to_num(x) * _STEPS)
    value, *slopes = _table().take(nearest.astype(np.intp), axis=1)
    step, total = x - nearest / _STEPS, np.zeros(x.shape)
    for slope in reversed(slopes):
        total += slope
        total *= step
    total += value
    return total


@cache
def _table() -> Array:
    """For each point, erf and its series' coefficients, which are Hermite's polynomials times the first."""
    x = np.arange(_LAST * _STEPS + 1) / _STEPS
    slope = 2 / math.sqrt(math.pi) * np.exp(-x * x)
    hermite = np.polynomial.hermite.hermvander(-x, 4).T
    return np.array([list(map(math.erf, x)), *(slope * hermite[n] / math.factorial(n + 1) for n in range(5))])
