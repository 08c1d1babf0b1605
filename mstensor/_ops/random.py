"""Random numbers as a pure function of a state and a position, so that any device gives the same ones in any order.

The function is Threefry-2x32 with 20 rounds (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"). It
needs only 32-bit sums, shifts and XOR, which every adapter has, and so is composed and fuses with what uses it.

A state is four uint32 words: the seed's low and high half, and those of the number of draws so far.
"""

from math import inf, pi, prod
from typing import NamedTuple

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, Array, float16, float32, float64, int64, summed_in, uint32, uint64
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape, checked_axis
from mstensor._ir.node import Node, reshape
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import convert, describe
from mstensor._ops.indexing import along
from mstensor._ops.normalizing import checked_number, float_type_of, peak, widened
from mstensor._ops.reductions import ARGMAX, MAX, reduce
from mstensor._ops.sorting import ranking
from mstensor._ops.taking import positions, take
from mstensor._ops.term import Term

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = 0x1BD11BDA
_GOLDEN = 0x9E3779B9
_WORD = 1 << 32


class Draw(NamedTuple):
    """What one draw's numbers depend on."""

    state: Node
    example: Node | None = None  # Under `vmap`, the uint32 number of the example.
    examples: int = 1

    def words(self, shape: Shape) -> tuple[Term, Term]:
        """Two random uint32 for each element. An example's follow those of the one before it."""
        count = prod(shape)
        if count * self.examples > _WORD:
            raise InvalidValueError(f"expected at most {_WORD} random numbers in one draw, got {count * self.examples}")
        places = Term(reshape(iota(count, uint32, self.state.device), shape))
        if self.example is not None:
            places += Term(self.example) * (count % _WORD)
        low, high, draws, laps = (Term(reshape(along(self.state, 0, at, at + 1), ())) for at in range(4))
        return threefry((low, high + laps * _GOLDEN), (places, draws))


def first_state(seed: int) -> Array:
    """The state of a 64-bit seed before any draw."""
    return np.array([seed % _WORD, seed // _WORD % _WORD, 0, 0], np.uint32)


def advanced(state: Node) -> Node:
    """The state after one more draw."""
    places, wraps = Term(iota(4, uint32, state.device)), Term(along(state, 0, 2, 3)).equal(_WORD - 1)
    grows = places.equal(2).logical_or(places.equal(3).logical_and(wraps))
    return (Term(state) + Term(convert(grows.node, uint32))).node


def threefry(key: tuple[Term, Term], counter: tuple[Term, Term]) -> tuple[Term, Term]:
    """The block cipher, on uint32 operands that broadcast."""
    keys = *key, key[0].bitwise_xor(key[1]).bitwise_xor(_PARITY)
    a, b = counter[0] + keys[0], counter[1] + keys[1]
    for block in range(1, 6):
        for by in _ROTATIONS[1 - block % 2]:
            a += b
            b = b.bitwise_left_shift(by).bitwise_or(b.bitwise_right_shift(32 - by)).bitwise_xor(a)
        a, b = a + keys[block % 3], b + keys[(block + 1) % 3] + block
    return a, b


def _top(word: Term, bits: int, dtype: DataType) -> Term:
    return Term(convert(word.bitwise_right_shift(32 - bits).node, dtype))


def _unit(draw: Draw, shape: Shape, dtype: DataType) -> Term:
    """Evenly spaced numbers from 0 to below 1, each exact in `dtype`, in the type that it is summed in."""
    a, b = draw.words(shape)
    if dtype is float64:
        return (_top(a, 27, dtype) * 2.0**26 + _top(b, 26, dtype)) * 2.0**-53
    bits = 11 if dtype is float16 else 24
    return _top(a, bits, float32) * 2.0**-bits


def _open_unit(word: Term, dtype: DataType) -> Term:
    """Above 0 and at most 1, with all 32 bits near 0, where a logarithm makes the tail of them."""
    return (Term(convert(word.node, dtype)) + 0.5) * 2.0**-32


def uniform(draw: Draw, shape: Shape, dtype: DataType, low: float = 0.0, high: float = 1.0) -> Node:
    """Floats from `low` to below `high`."""
    number = _float_class("uniform", dtype)
    largest = float(np.finfo(number).max)
    low = checked_number("uniform", "low", low, -largest, largest)
    high = checked_number("uniform", "high", high, low, largest)
    unit = _unit(draw, shape, dtype)
    if (low, high) == (0, 1):
        return convert(unit.node, dtype)
    # In halves, which cannot overflow. The `maximum` keeps a device from fusing the product into the sum's rounding.
    half = (unit * (high / 2 - low / 2)).maximum(0)
    values = Term(convert((half + low + half).node, dtype))
    first, last = _rounded_up(low, number), -_rounded_up(np.nextafter(-high, inf), number)
    return values.minimum(last).maximum(first).node


def _rounded_up(value: float, number: type[np.floating]) -> float:
    with np.errstate(all="ignore"):
        rounded = number(value)
        return float(np.nextafter(rounded, number(inf)) if float(rounded) < value else rounded)


def normal(draw: Draw, shape: Shape, dtype: DataType, mean: float = 0.0, std: float = 1.0) -> Node:
    """Normal floats, by Box and Muller's transform."""
    _float_class("normal", dtype)
    mean, std = checked_number("normal", "mean", mean), checked_number("normal", "std", std, 0)
    a, b = (_open_unit(each, summed_in(dtype)) for each in draw.words(shape))
    radius = (a.log() * -2).maximum(0).sqrt()
    return convert((radius * ((b - 0.5) * (2 * pi)).cos() * std + mean).node, dtype)


def integers(draw: Draw, shape: Shape, dtype: DataType, low: int, high: int) -> Node:
    """Integers from `low` to below `high`."""
    if KINDS[dtype] not in "iu":
        raise InvalidTypeError(f"integers expected an integer dtype, got {dtype}")
    limits, span = np.iinfo(NUMPY_TYPES[dtype]), high - low
    if not limits.min <= low < high <= limits.max + 1:
        raise InvalidValueError(
            f"integers expected low below high, and a range that fits {dtype}, got {low} and {high}"
        )
    a, b = draw.words(shape)
    if span > _WORD:
        other = draw._replace(state=Term(draw.state).bitwise_invert().node)
        return convert((_scaled(_joined(a, b), _joined(*other.words(shape)), span) + low % _WORD**2).node, dtype)
    offsets = _scaled(a, b, span)
    if low >= 0 and high <= _WORD:  # Not every adapter computes in 64 bits.
        return convert((offsets + low).node, dtype)
    return convert((Term(convert(offsets.node, uint64 if dtype is uint64 else int64)) + low).node, dtype)


def _joined(high: Term, low: Term) -> Term:
    return Term(convert(high.node, uint64)).bitwise_left_shift(32) + Term(convert(low.node, uint64))


def _scaled(high: Term, low: Term, span: int) -> Term:
    """The whole part of `span` times a fraction of two words. The second word keeps large spans even."""
    if span > np.iinfo(NUMPY_TYPES[high.node.dtype]).max:
        return high
    middle = high * span
    carries = (middle + _high_product(low, span)).less(middle)
    return _high_product(high, span) + Term(convert(carries.node, high.node.dtype))


def _high_product(word: Term, factor: int) -> Term:
    """The upper half of a product of unsigned integers, from products of their halves."""
    half = NUMPY_TYPES[word.node.dtype].itemsize * 4
    mask = (1 << half) - 1
    upper, lower, (by_upper, by_lower) = (
        word.bitwise_right_shift(half),
        word.bitwise_and(mask),
        divmod(factor, mask + 1),
    )
    first = upper * by_lower + (lower * by_lower).bitwise_right_shift(half)
    second = lower * by_upper + first.bitwise_and(mask)
    return upper * by_upper + first.bitwise_right_shift(half) + second.bitwise_right_shift(half)


def permutation(draw: Draw, count: int) -> Node:
    """The int64 numbers below `count` in random order: sorted by one word, and then by another, for 64-bit keys."""
    a, b = draw.words((count,))
    order = ranking(a.node, 0)
    return convert(take(order, ranking(take(b.node, order, 0), 0), 0), int64)


def categorical(draw: Draw, logits: Node, axis: int) -> Node:
    """An int64 index along an axis, as likely as its softmax: where the logits plus Gumbel noise are largest."""
    scores = widened(logits, float_type_of("categorical", logits))
    if not logits.shape or not logits.shape[checked_axis(axis, len(logits.shape))]:
        raise InvalidValueError(f"categorical expected logits with classes on axis {axis}, got {describe([logits])}")
    unit = _open_unit(draw.words(logits.shape)[0], scores.node.dtype).minimum(1 - 2.0**-24)
    # Large logits would round the noise away.
    noisy = scores - peak(scores, [axis]) - (-(-unit).log1p()).log()
    drawn = Term(reduce(ARGMAX, noisy.node, axis, keepdims=False))
    # Such logits are no distribution, and would always give one class.
    is_possible = Term(reduce(MAX, scores.node, axis, keepdims=False)).greater(-inf)
    refusal = "categorical expected logits that have no NaN and are not all -inf, and so a class"
    return convert(positions(is_possible.where(drawn, -1).node, logits.shape[axis], refusal), int64)


def dropout(draw: Draw, x: Node, p: float) -> Node:
    """`x` with each element zeroed with probability `p`, and the others scaled to keep the mean."""
    dtype, p = float_type_of("dropout", x), checked_number("dropout", "p", p, 0, 1)
    keeps = draw.words(x.shape)[0].greater_equal(round(p * _WORD))
    return convert(keeps.where(widened(x, dtype) * (1 / (1 - p) if p < 1 else 0), 0).node, dtype)


def _float_class(name: str, dtype: DataType) -> type[np.floating]:
    if KINDS[dtype] != "f":
        raise InvalidTypeError(f"{name} expected a float dtype, got {dtype}")
    return NUMPY_TYPES[dtype].type
