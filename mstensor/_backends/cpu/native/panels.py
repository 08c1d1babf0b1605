"""Routines for a right operand that lies as its owner left it: packing a panel of it, and thin products without one."""

from collections.abc import Sequence
from enum import Enum
from functools import cache

from mstensor._backends.cpu.native import forms, jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import Code, Variable, Vector
from mstensor._backends.cpu.native.integers import Index, least
from mstensor._backends.cpu.native.launching import routine_of
from mstensor._backends.cpu.native.tiles import Tile, Types, times_plus

# A thin product adds so many terms together before they join the sum, whichever way its operand lies.
_RUN = 8
_LINE, _AHEAD = 64, 64  # In bytes, and in elements.


class Lying(Enum):
    """Along which axis a matrix's elements are neighbours."""

    BY_ROWS = "across"
    BY_COLUMNS = "down"
    SCATTERED = "neither"

    @staticmethod
    def of(down: int, across: int) -> "Lying":
        return Lying.BY_ROWS if across == 1 else Lying.BY_COLUMNS if down == 1 else Lying.SCATTERED


def transposed(vectors: Sequence[Vector]) -> list[Vector]:
    """The columns of a square of vectors. Each round swaps a bit of the row's number with that of the lane's."""
    square, lanes, bit = list(vectors), len(vectors), 1
    while bit < lanes:
        low = [at - bit + lanes if at & bit else at for at in range(lanes)]
        high = [at + lanes if at & bit else at + bit for at in range(lanes)]
        for row in range(lanes):
            if not row & bit:
                first, second = square[row], square[row + bit]
                square[row], square[row + bit] = first.shuffled(low, second), first.shuffled(high, second)
        bit *= 2
    return square


def _columns_from(matrix: Elements, first: Index, columns: Index, across: Index, lanes: int) -> list[Elements]:
    """The last column stands in for those past it."""
    return [matrix.after(least(first + at, columns - 1) * across) for at in range(lanes)]


def _rows_at(columns: Sequence[Elements], top: Index, types: Types) -> list[Vector]:
    return transposed([each.load(top, len(columns)).to(forms.element_of(types.total)) for each in columns])


@cache
def packer(types: Types, tile: Tile, lying: Lying) -> jit.Library:
    """Copies `depth` rows of some columns into a panel of the sums' type, with room for a vector's worth more rows."""
    code, lanes, element = Code(6), tile.lanes, forms.element_of(types.total)
    source, down, across, depth, columns, target = code.parameters
    matrix, panel = Elements(code, source, types.right), Elements(code, target, types.total)
    if lying is Lying.BY_COLUMNS:
        with code.loop(0, tile.width, lanes) as first:
            each_column = _columns_from(matrix, first, columns, across, lanes)
            with code.loop(0, depth, lanes) as top, code.using(code.first_lanes(least(depth - top, lanes), lanes)):
                for each in each_column:
                    each.prefetch(top + _AHEAD)
                rows = _rows_at(each_column, top, types)
                with code.using(None):
                    for at, row in enumerate(rows):
                        panel.store((top + at) * tile.width + first, row)
        return routine_of(code)
    stride = 1 if lying is Lying.BY_ROWS else across

    def copy(masks: Sequence[Vector | None]) -> None:
        with code.loop(0, depth) as row:
            for at, mask in zip(range(0, tile.width, lanes), masks, strict=True):
                matrix.prefetch((row + 2 * _RUN) * down + at * stride)
                with code.using(mask):
                    vector = matrix.load(row * down + at * stride, lanes, stride)
                panel.store(row * tile.width + at, vector.to(element))

    with code.when(columns >= tile.width):
        copy([None] * tile.vectors)
    with code.when(columns < tile.width):
        copy([code.first_lanes(columns - at, lanes) for at in range(0, tile.width, lanes)])
    return routine_of(code)


@cache
def thin_product(types: Types, rows: int, lanes: int, lying: Lying) -> jit.Library:
    """Adds a product of a few rows to `out`, whose rows have room for whole vectors.

    It reads the right operand once and in order, at the speed of memory. The bits do not depend on how that lies.
    """
    code, run, element = Code(10), min(_RUN, lanes), forms.element_of(types.total)
    left, left_down, left_across, right, down, across, depth, columns, out, pitch = code.parameters
    matrix, zero = Elements(code, right, types.right), code.constant(0, element, lanes)
    lefts = [Elements(code, left, types.left).after(left_down * row) for row in range(rows)]
    outs = [Elements(code, out, types.total).after(pitch * row) for row in range(rows)]

    def factors(top: Index, count: int, is_ragged: bool) -> list[list[Vector]]:
        if not is_ragged:
            return [[each.load((top + at) * left_across) for at in range(count)] for each in lefts]
        places = [(least(top + at, depth - 1), code.of_index(top + at) < code.of_index(depth)) for at in range(count)]
        return [[exists.choose(each.load(at * left_across), 0) for at, exists in places] for each in lefts]

    def added(total: Vector, numbers: Sequence[Vector], vectors: Sequence[Vector]) -> Vector:
        for first in range(0, len(vectors), run):
            part = vectors[first] * numbers[first]
            for at in range(first + 1, first + run):
                part = times_plus(vectors[at], numbers[at], part)
            total += part
        return total

    if lying is Lying.BY_COLUMNS:
        with code.loop(0, columns, lanes) as first:
            each_column = _columns_from(matrix, first, columns, across, lanes)
            totals = [Variable(each.load(first, lanes)) for each in outs]
            for top in code.in_vectors(0, depth, lanes):
                # The next columns usually follow these in memory, which is quickest when it is fetched in order.
                for at in range(0, lanes * lanes, max(_LINE // matrix.width, 1)):
                    matrix.prefetch((first + lanes) * across + top * lanes + at)
                vectors = _rows_at(each_column, top, types)
                for total, numbers in zip(totals, factors(top, lanes, code.lanes_in_use is not None), strict=True):
                    total.set(added(total.get(), numbers, vectors))
            for each, total in zip(outs, totals, strict=True):
                each.store(first, total.get())
        return routine_of(code)
    stride = 1 if lying is Lying.BY_ROWS else across

    def add_run(top: Index, is_ragged: bool) -> None:
        numbers, places = factors(top, run, is_ragged), [top + at for at in range(run)]
        each_row = [matrix.after((least(at, depth - 1) if is_ragged else at) * down) for at in places]
        for first in code.in_vectors(0, columns, lanes):
            vectors = [each.load(first * stride, lanes, stride).to(element) for each in each_row]
            if is_ragged:
                exists = [code.of_index(at) < code.of_index(depth) for at in places]
                vectors = [truth.choose(each, zero) for truth, each in zip(exists, vectors, strict=True)]
            for each in each_row:
                each.prefetch(first * stride + down * run)
            with code.using(None):
                for each, own in zip(outs, numbers, strict=True):
                    each.store(first, added(each.load(first, lanes), own, vectors))

    last = depth & -run
    with code.loop(0, last, run) as top:
        add_run(top, is_ragged=False)
    with code.when(last < depth):
        add_run(last, is_ragged=True)
    return routine_of(code)
