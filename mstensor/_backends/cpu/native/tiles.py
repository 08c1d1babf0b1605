"""The heart of a product: a tile of results that stays in registers throughout its sum.

The left operand's rows come as a table of addresses, and their elements are broadcast. So any strides will do, and so
will a convolution's patches. The right operand is a panel, which is one tile wide and lies along the vectors.
"""

from functools import cache
from typing import NamedTuple

from mstensor._backends.cpu.native import forms, jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import Code, Variable, Vector
from mstensor._backends.cpu.native.integers import Index
from mstensor._backends.cpu.native.launching import routine_of
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS, int32, int64, uint8

MOST_ROWS = 8


class Types(NamedTuple):
    """Of a product. The right operand may be narrower than the sums. If the left one is, both are bytes in fours."""

    left: DataType
    right: DataType
    total: DataType

    @property
    def group(self) -> int:
        """How many terms one instruction adds to a sum."""
        return WIDTHS[self.total] // WIDTHS[self.left]


class Tile(NamedTuple):
    """`rows` rows of `vectors` vectors."""

    rows: int
    vectors: int
    lanes: int

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def fewer_rows(self) -> int:
        """The rows that are left over go so many at a time, which just hides the wait for each sum."""
        return 2 if self.vectors > 2 or self.rows < MOST_ROWS else 4


def lanes_of(dtype: DataType) -> int:
    return jit.processor().lanes * 4 // WIDTHS[dtype]


def tile_for(columns: int, dtype: DataType) -> Tile:
    """The quickest for so many columns. The rows play no part, so that a packed weight serves any number of them."""
    lanes, registers = lanes_of(dtype), jit.processor().registers

    def time(vectors: int) -> tuple[float, int]:
        return -(-columns // (vectors * lanes)) * (vectors + 0.1 + 0.6 * (vectors == 1)), -vectors

    return tile_of(min(range(1, registers // 8 + 1), key=time) * lanes, dtype)


def tile_of(width: int, dtype: DataType) -> Tile:
    vectors = width // lanes_of(dtype)
    return Tile(min((jit.processor().registers - 2) // vectors - 1, MOST_ROWS), vectors, lanes_of(dtype))


def times_plus(a: Vector, b: Vector, total: Vector) -> Vector:
    return a.times_plus(b, total) if total.element.kind == "f" else a * b + total


@cache
def panel_product(types: Types, tile: Tile) -> jit.Library:
    """Sets or adds to `rows` rows of `out` the sum over `taps` runs of `depth` terms.

    `table` has for each tap, `pitch` apart, where its run starts in each row. It and `out` have room for
    `MOST_ROWS` more rows. Steps count elements, or fours of bytes. Meanwhile the memory from `ahead` on is fetched, by
    `ahead_step` bytes with each term.
    """
    code = Code(14)
    table, pitch, rows, taps, depth, left_step, right, right_step, right_tap, *rest = code.parameters
    out, out_pitch, adds, ahead, ahead_step = rest
    left_type, right_type = (int32, int32) if types.group > 1 else types[:2]
    starts, element = Elements(code, table, int64), forms.element_of(types.total)

    firsts = [code.constant(0, element, tile.lanes)] * tile.vectors
    # The instruction wants one signed and one unsigned operand. Flipping the left one's top bits moves it by 128, so
    # the sums start from minus what that adds.
    is_flipped = types.group > 1 and types.left is types.right
    if is_flipped:
        flip, excess = code.constant(0x80808080, element, tile.lanes), [Variable(each) for each in firsts]
        with code.loop(0, taps) as tap, code.loop(0, depth) as term:
            panel = Elements(code, right, right_type).after(tap * right_tap + term * right_step)
            for at, each in enumerate(excess):
                each.set(_add_terms(types, flip, panel.load(at * tile.lanes, tile.lanes), each.get()))
        firsts = [-each.get() for each in excess]

    def multiply(top: Index, height: int, number: Index) -> None:
        totals = [[Variable(each) for each in firsts] for _ in range(height)]
        with code.loop(0, taps) as tap:
            lefts = [Elements(code, starts.load(tap * pitch + top + at).as_index(), left_type) for at in range(height)]
            panel = Elements(code, right, right_type).after(tap * right_tap)
            coming = Elements(code, ahead + (number * taps + tap) * depth * ahead_step, uint8)
            with code.loop(0, depth) as term:
                coming.prefetch(term * ahead_step)
                first, place = term * right_step, term * left_step
                vectors = [panel.load(first + at, tile.lanes).to(element) for at in range(0, tile.width, tile.lanes)]
                for left, row in zip(lefts, totals, strict=True):
                    factor = left.load(place).spread(tile.lanes)
                    factor = factor ^ flip if is_flipped else factor
                    for vector, total in zip(vectors, row, strict=True):
                        total.set(_add_terms(types, factor, vector, total.get()))
        corner = Elements(code, out, types.total).after(top * out_pitch)
        places = [
            (out_pitch * down + across * tile.lanes, total)
            for down, row in enumerate(totals)
            for across, total in enumerate(row)
        ]
        with code.when(adds > 0):
            for place, total in places:
                total.set(total.get() + corner.load(place, tile.lanes))
        for place, total in places:
            corner.store(place, total.get())

    # Rows that would take as long in short tiles get one more whole tile.
    whole = (rows + tile.fewer_rows - 1) // tile.rows
    with code.loop(0, whole) as number:
        multiply(number * tile.rows, tile.rows, number)
    with code.loop(whole * tile.rows, rows, tile.fewer_rows) as top:
        multiply(top, tile.fewer_rows, (top + tile.rows - 1) // tile.rows)
    return routine_of(code)


def _add_terms(types: Types, left: Vector, right: Vector, total: Vector) -> Vector:
    if types.group == 1:
        return times_plus(left, right, total)
    unsigned, signed = (right, left) if types.right is uint8 else (left, right)
    name = f"llvm.x86.avx512.vpdpbusd.{32 * total.lanes}"
    return Vector(
        total.code,
        total.code.call(name, total.type, f"{total}", f"{unsigned}", f"{signed}"),
        total.element,
        total.lanes,
    )
