"""The routines of attention that work on rows of scores. Each row has room for whole vectors."""

from functools import cache
from math import inf
from typing import NamedTuple

from mstensor._backends.cpu.native import elementary, jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import BOOL, F32, I32, Code, Variable, Vector
from mstensor._backends.cpu.native.integers import Index, dot, least, most
from mstensor._backends.cpu.native.launching import routine_of
from mstensor._backends.cpu.native.totals import across_lanes
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import float32, int64

MOST_KEYS = 1 << 21


class Mask(NamedTuple):
    """A mask's type, and its stride along the keys if that is 0 or 1."""

    dtype: DataType
    across: int | None

    def load(self, code: Code, row: Elements, key: Index, across: Index, lanes: int) -> tuple[Vector, Vector | None]:
        """Which of the lanes in use it leaves visible, and what it adds."""
        stride = across if self.across is None else self.across
        found = row.load(dot([key], [stride]), 1 if stride == 0 else lanes, stride).spread(lanes)
        is_seen, bias = (found, None) if found.element == BOOL else (found.unequal(-inf), found)
        return is_seen if code.lanes_in_use is None else is_seen & code.lanes_in_use, bias


@cache
def visible_keys(mask: Mask, lanes: int) -> jit.Library:
    """Writes the first key that some rows leave visible, and how many there are up to the last. That is at least 1."""
    code = Code(6)
    source, down, across, rows, keys, out = code.parameters
    low, high = (Variable(code.constant(each, I32, lanes)) for each in (MOST_KEYS, 0))
    with code.loop(0, rows) as row:
        own = Elements(code, source, mask.dtype).after(row * down)
        for key in code.in_vectors(0, keys, lanes):
            places = code.counting(I32, lanes) + code.of_index(key).to(I32)
            is_seen, _ = mask.load(code, own, key, across, lanes)
            low.set(is_seen.choose(places.intrinsic("smin", low.get()), low.get()))
            high.set(is_seen.choose((places + 1).intrinsic("smax", high.get()), high.get()))
    stop = most(across_lanes(high.get(), lambda a, b: a.intrinsic("smax", b)).as_index(), 1)
    first = least(across_lanes(low.get(), lambda a, b: a.intrinsic("smin", b)).as_index(), stop - 1)
    for place, number in enumerate((first, stop - first)):
        Elements(code, out, int64).store(place, code.of_index(number))
    return routine_of(code)


@cache
def exponentials(mask: Mask | None, lanes: int) -> jit.Library:
    """Turns products into the powers of a softmax, with zeros up to a whole vector, and writes each row's factor.

    The first row sees at most `reach` keys, and each later row one more.
    """
    code = Code(10)
    products, pitch, rows, keys, reach, scale_bits, factors, source, down, across = code.parameters
    scale = code.of_index(scale_bits).to(I32).reinterpreted("f")
    with code.loop(0, rows) as row:
        scores, seen = Elements(code, products, float32).after(row * pitch), most(least(keys, reach + row), 0)
        peak, total = (Variable(code.constant(each, F32, lanes)) for each in (-inf, 0))
        for key in code.in_vectors(0, seen, lanes):
            is_seen, bias = code.lanes_in_use, None
            if mask is not None:
                is_seen, bias = mask.load(
                    code, Elements(code, source, mask.dtype).after(row * down), key, across, lanes
                )
            with code.using(None):
                found = scores.load(key, lanes) * scale
                found = found if bias is None else found + bias
                found = found if is_seen is None else is_seen.choose(found, -inf)
                scores.store(key, found)
                peak.set(_larger(found, peak.get()))
        top = across_lanes(peak.get(), _larger)
        top = top.equal(-inf).choose(0, top)
        with code.loop(0, seen, lanes) as key:
            powers = elementary.decay(scores.load(key, lanes) - top)
            scores.store(key, powers)
            total.set(total.get() + powers)
        with code.loop((seen + lanes - 1) & -lanes, keys, lanes) as key:
            scores.store(key, code.constant(0, F32, lanes))
        found = across_lanes(total.get(), Vector.__add__)
        # A query that may see no key gets zeros.
        Elements(code, factors, float32).store(row, found.equal(0).choose(0, 1 / found))
    return routine_of(code)


def _larger(first: Vector, second: Vector) -> Vector:
    return (first > second).choose(first, second)


@cache
def derivatives(lanes: int) -> jit.Library:
    """Turns powers into shares, and the gradient of those into that of the products."""
    code = Code(7)
    all_powers, pitch, rows, keys, scale_bits, factors, all_slopes = code.parameters
    scale = code.of_index(scale_bits).to(I32).reinterpreted("f")
    with code.loop(0, rows) as row:
        powers, slopes = (Elements(code, each, float32).after(row * pitch) for each in (all_powers, all_slopes))
        factor, total = Elements(code, factors, float32).load(row), Variable(code.constant(0, F32, lanes))
        with code.loop(0, keys, lanes) as key:
            shares = powers.load(key, lanes) * factor
            powers.store(key, shares)
            total.set(total.get() + shares.equal(0).choose(0, shares * slopes.load(key, lanes)))
        mean = across_lanes(total.get(), Vector.__add__)
        with code.loop(0, keys, lanes) as key:
            shares = powers.load(key, lanes)
            slopes.store(key, shares.equal(0).choose(0, (slopes.load(key, lanes) - mean) * shares * scale))
    return routine_of(code)
