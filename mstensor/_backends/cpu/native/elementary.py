"""exp, log and their kin without branches, since calls to the C library would leave vectors behind.

Each reduces its argument to a short range and sums a series there, to within a few units in the last place.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mstensor._backends.cpu.native.code import F32, F64, I32, Variable, Vector


class _Format(NamedTuple):
    fraction: int
    bias: int
    exp_terms: int
    log_terms: int
    ln2: tuple[float, float]  # The first part is short, so that its whole multiples are exact.


_FORMATS = {
    32: _Format(23, 127, 7, 5, (355 / 512, math.log(2) - 355 / 512)),
    64: _Format(52, 1023, 13, 11, (0.6931471803691238, 1.9082149292705877e-10)),
}
_PI = 3.1415926218032837, 3.178650954705639e-08  # In two parts, in the same way.
_LARGEST_ANGLE = 1e7
# Abramowitz and Stegun's formula 7.1.26.
_ERFC_SCALE, _ERFC = 0.3275911, (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """From the constant term up."""
    total = x.times_plus(coefficients[-1], coefficients[-2])
    for each in coefficients[-3::-1]:
        total = total.times_plus(x, each)
    return total


def _nearest(x: Vector, factor: float) -> tuple[Vector, Vector]:
    """The whole number nearest to `x * factor`, as a float and as an integer: a large term pushes the fraction out."""
    large = x.code.constant(1.5 * 2 ** _FORMATS[x.element.bits].fraction, x.element)
    pushed = x.times_plus(factor, large)
    return pushed - large, pushed.reinterpreted("i") - large.reinterpreted("i")


def _two_to(exponent: Vector) -> Vector:
    form = _FORMATS[exponent.element.bits]
    return ((exponent + form.bias) << form.fraction).reinterpreted("f")


def _reduced_exp(x: Vector) -> tuple[Vector, Vector]:
    """`k` and `p` with `exp(x) = 2**k * (1 + p)`."""
    form = _FORMATS[x.element.bits]
    count, exponent = _nearest(x, 1 / math.log(2))
    rest = count.times_plus(-form.ln2[1], count.times_plus(-form.ln2[0], x))
    series = _polynomial(rest, [1 / math.factorial(n) for n in range(2, form.exp_terms + 1)])
    return exponent, (rest * rest).times_plus(series, rest)


def _at_most(x: Vector, limit: float) -> Vector:
    return (x > limit).choose(limit, x)  # NaN stays.


def exp(x: Vector) -> Vector:
    form = _FORMATS[x.element.bits]
    # Lanes that end as 0 compute something else, as some processors are very slow to underflow.
    vanishes = x < -(form.bias + form.fraction + 1) * math.log(2)
    exponent, part = _reduced_exp(_at_most(vanishes.choose(0, x), (form.bias + 2) * math.log(2)))
    half = exponent >> 1  # Two factors reach subnormal numbers and infinity.
    scale = _two_to(half)
    return vanishes.choose(0, part.times_plus(scale, scale) * _two_to(exponent - half))


def decay(x: Vector) -> Vector:
    """`exp` of float32 that is at most 0, in fewer steps. What would be subnormal is 0."""
    vanishes = x < -87
    exponent, part = _reduced_exp(vanishes.choose(0, x))
    scale = _two_to(exponent)
    return vanishes.choose(0, part.times_plus(scale, scale))


def _moderate_expm1(x: Vector) -> Vector:
    exponent, part = _reduced_exp(x)
    scale = _two_to(exponent)
    return part.times_plus(scale, scale - 1)


def expm1(x: Vector) -> Vector:
    return (abs(x) < 1).choose(_moderate_expm1(x).intrinsic("copysign", x), exp(x) - 1)


def tanh(x: Vector) -> Vector:
    grown = _moderate_expm1(_at_most(abs(x), 20) * 2)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def sigmoid(x: Vector) -> Vector:
    small = exp(-abs(x))
    return (x >= 0).choose(1, small) / (small + 1)


def _exponent(x: Vector) -> tuple[Vector, Vector]:
    """`k` and `r` with `x = 2**k * (1 + r)`, and `1 + r` within a factor of √2 of 1. `x` is positive and normal."""
    form, bits = _FORMATS[x.element.bits], x.reinterpreted("i")
    exponent = (bits - x.code.constant(math.sqrt(0.5), x.element).reinterpreted("i")) >> form.fraction
    return exponent, (bits - (exponent << form.fraction)).reinterpreted("f") - 1


def _reduced_log(x: Vector) -> tuple[Vector, Vector]:
    """`k` and `p` with `log(x) = k * log(2) + p`."""
    form = _FORMATS[x.element.bits]
    is_subnormal = x < 2.0 ** (1 - form.bias)
    exponent, rest = _exponent(is_subnormal.choose(x * 2.0**form.fraction, x))
    return is_subnormal.choose(exponent - form.fraction, exponent).to(x.element), _small_log1p(rest)


def _small_log1p(x: Vector) -> Vector:
    ratio, terms = x / (x + 2), _FORMATS[x.element.bits].log_terms
    return ratio * _polynomial(ratio * ratio, [2 / (2 * n + 1) for n in range(terms)])


def _plus_doublings(count: Vector, part: Vector) -> Vector:
    high, low = _FORMATS[part.element.bits].ln2
    return count.times_plus(high, count.times_plus(low, part))


def _if_positive(x: Vector, found: Vector) -> Vector:
    """`found`, or the logarithm of what is not positive and finite."""
    others = x.equal(0).choose(-math.inf, (x < 0).choose(math.nan, x))
    return ((x > 0) & (x < math.inf)).choose(found, others)


def log(x: Vector) -> Vector:
    return _if_positive(x, _plus_doublings(*_reduced_log(x)))


def log2(x: Vector) -> Vector:
    count, part = _reduced_log(x)
    return _if_positive(x, part.times_plus(1 / math.log(2), count))


def log10(x: Vector) -> Vector:
    """Of float32. The last step is in float64, so that a power of ten gives its exponent."""
    count, part = (each.to(F64) for each in _reduced_log(x))
    return _if_positive(x, count.times_plus(math.log10(2), part * (1 / math.log(10))).to(F32))


def log1p(x: Vector) -> Vector:
    total, form = x + 1, _FORMATS[x.element.bits]
    exponent, rest = _exponent(total)
    # What the sum has rounded away is added again.
    rest = (x - (total - 1)).times_plus(_two_to(-exponent.intrinsic("smin", form.bias - 1)), rest)
    return _if_positive(total, total.equal(1).choose(x, _plus_doublings(exponent.to(x.element), _small_log1p(rest))))


def hypot(a: Vector, b: Vector) -> Vector:
    """Of float32, whose squares cannot overflow float64."""
    first, second = a.to(F64), b.to(F64)
    length = first.times_plus(first, second * second).intrinsic("sqrt").to(F32)
    return (abs(a).equal(math.inf) | abs(b).equal(math.inf)).choose(math.inf, length)


def power(x: Vector, y: Vector) -> Vector:
    """Of float32. One exponent for all lanes is usually a small whole number or a half, which needs no logarithm."""
    if y.lanes > 1 or x.lanes == 1:
        return _any_power(x, y)
    result, is_simple = Variable(x), (y * 2).intrinsic("floor").equal(y * 2) & (abs(y) < 8)
    with x.code.when(is_simple.any()):
        result.set(_simple_power(x, y))
    with x.code.when((~is_simple).any()):
        result.set(_any_power(x, y))
    return result.get()


def _simple_power(x: Vector, y: Vector) -> Vector:
    code, base, is_half = x.code, Variable(x), y.intrinsic("floor").unequal(y)
    with code.when(is_half.any()):
        base.set(x.equal(-math.inf).choose(math.inf, x + 0).intrinsic("sqrt"))
    with code.when((y < 0).any()):
        base.set(1 / base.get())
    count, result = abs(is_half.choose(y * 2, y)).to(I32), Variable(code.constant(1, F32, x.lanes))
    with code.loop(0, count.as_index()):
        result.set(result.get() * base.get())
    return result.get()


def _any_power(x: Vector, y: Vector) -> Vector:
    """Of float32, which float64 gives the spare digits that the exponent magnifies."""
    size = exp(y.to(F64) * log(abs(x).to(F64))).to(F32)
    is_whole = y.intrinsic("floor").equal(y)
    is_odd = is_whole & (y * 0.5).intrinsic("floor").unequal(y * 0.5)
    signed = is_odd.choose(size.intrinsic("copysign", x), size)
    is_one = y.equal(0) | x.equal(1) | (x.equal(-1) & abs(y).equal(math.inf))
    return is_one.choose(1, ((x < 0) & (x > -math.inf) & ~is_whole).choose(math.nan, signed))


def _sine(x: Vector, quarter_turns: int) -> Vector:
    """Of float32."""
    x.code.give_up_if((abs(x) > _LARGEST_ANGLE) & (abs(x) < math.inf))
    wide = x.to(F64)
    count, whole = _nearest(wide + math.pi / 2 if quarter_turns else wide, 1 / math.pi)
    count -= quarter_turns / 2
    rest = count.times_plus(-_PI[1], count.times_plus(-_PI[0], wide)).to(F32)
    series = rest * _polynomial(rest * rest, [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)])
    bounded = _at_most(abs(series), 1).intrinsic("copysign", series)
    return (whole & 1).equal(0).choose(bounded, -bounded)


def sin(x: Vector) -> Vector:
    return _sine(x, 0)


def cos(x: Vector) -> Vector:
    return _sine(x, 1)


def sinh(x: Vector) -> Vector:
    """Of float32."""
    grown = _moderate_expm1(_at_most(abs(x), 90).to(F64))
    return ((grown + grown / (grown + 1)) * 0.5).to(F32).intrinsic("copysign", x)


def cosh(x: Vector) -> Vector:
    """Of float32."""
    grown = exp(x.to(F64))
    return ((grown + 1 / grown) * 0.5).to(F32)


def logaddexp(a: Vector, b: Vector) -> Vector:
    # Equal infinities have no difference.
    return (a > b).choose(a, b) + log1p(exp(-abs(a.equal(b).choose(0, a - b))))


def erf(x: Vector) -> Vector:
    """Of float32."""
    terms = [2 / math.sqrt(math.pi) * (-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(10)]
    size = _at_most(abs(x), 5)
    step, square = 1 / size.times_plus(_ERFC_SCALE, 1), size * size
    far = 1 - step * _polynomial(step, _ERFC) * exp(-square)
    return (size < 1).choose(size * _polynomial(square, terms), far).intrinsic("copysign", x)
