"""Writes the product of two blocks into a kernel, as calls of the routines that all kernels share."""

from typing import NamedTuple

from mstensor._backends.cpu.native import forms
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import I64
from mstensor._backends.cpu.native.integers import Index, choose, least
from mstensor._backends.cpu.native.launching import KernelCode
from mstensor._backends.cpu.native.panels import Lying, packer, thin_product
from mstensor._backends.cpu.native.tiles import MOST_ROWS, Tile, Types, lanes_of, panel_product
from mstensor._base.dtypes import WIDTHS, int64
from mstensor._ops.packed import THIN

# So many terms are summed at a time. Their part of a panel stays in the cache, and no float32 sum grows long.
DEEPEST = 512
LONGEST_SUM, LONGEST_THIN_SUM = DEEPEST << 12, 1 << 16
_LINE = 64


class Strides(NamedTuple):
    down: int
    across: int


def rounded_up(count: int, unit: int) -> int:
    return count + -count % unit


def even_part(count: int, limit: int, unit: int = 1) -> int:
    """The size of the fewest equal parts of about `limit` at most, in whole units."""
    return rounded_up(-(-count // -(-count // limit)), unit)


def row_block(rows: int, others: int, threads: int, tile: Tile, limit: int, overhead: int) -> int:
    """The rows of a unit of work, if each also costs `overhead` rows and there are `others` for each block of rows."""

    def time(height: int) -> float:
        return (-(-others * -(-rows // height) // threads) + 0.2 * (threads > 1)) * (height + overhead)

    fewest = -(-rows // limit)
    return min((rounded_up(-(-rows // count), tile.rows) for count in range(fewest, fewest + 4 * threads)), key=time)


class RowTable:
    """Where the rows of a left operand start, for each of `taps`, and the product of a panel with them."""

    def __init__(self, code: KernelCode, types: Types, tile: Tile, rows: int, taps: int = 1) -> None:
        self._code, self._types, self._tile = code, types, tile
        pitch = rounded_up(rows, MOST_ROWS) + 2 * MOST_ROWS
        self.starts, self.pitch = Elements(code, code.scratch(8 * pitch * taps), int64), code.size(pitch)

    def fill(self, first: Elements, stride: Index, rows: Index, tap: Index = 0) -> None:
        """The last row stands in for those past it."""
        code = self._code
        with code.loop(0, rows + MOST_ROWS, MOST_ROWS) as top:
            numbers = (code.counting(I64, MOST_ROWS) + code.of_index(top)).intrinsic("smin", code.of_index(rows - 1))
            self.starts.store(
                tap * self.pitch + top, numbers * code.of_index(stride * first.width) + code.of_index(first.address)
            )

    def multiply(
        self,
        sizes: tuple[Index, Index, Index],
        left_step: Index,
        right: tuple[Index, Index, Index],
        out: tuple[Index, Index],
        adds: Index,
        ahead: tuple[Index, Index] | None = None,
    ) -> None:
        """Of so many rows, taps and terms. `right` is an address and its two steps, and `out` one and its pitch.

        Meanwhile the tiles share the work of fetching the bytes that `ahead` gives the address and the count of.
        """
        (rows, taps, depth), (coming, nbytes) = sizes, ahead or (right[0], 0)
        step = least(nbytes * self._tile.rows // (rows * taps * depth) + 1, _LINE) if ahead else 0
        routine = panel_product(self._types, self._tile)
        self._code.invoke(routine, self.starts.address, self.pitch, *sizes, left_step, *right, *out, adds, coming, step)

    def following(self, panel: Index, terms: Index) -> tuple[Index, Index]:
        """What to fetch ahead while so many terms of a packed operand are in use: as many again."""
        nbytes = terms * (self._tile.width * self._types.group * WIDTHS[self._types.right])
        return panel + nbytes, nbytes


class Multiplier:
    """For blocks of at most `rows` rows and `depth` terms, of matrices with these strides.

    The result's rows need room for whole tiles, and `MOST_ROWS` more of them.
    """

    def __init__(
        self, code: KernelCode, types: Types, tile: Tile, rows: int, depth: int, left: Strides, right: Strides
    ) -> None:
        self._code, self._types, self._tile, self._rows = code, types, tile, rows
        self._lying, self.is_thin = Lying.of(*right), rows <= THIN
        self._left, self._right = [code.size(each) for each in left], [code.size(each) for each in right]
        if self.is_thin:
            return
        step = even_part(depth, DEEPEST, tile.lanes)
        self._step, self._table = code.size(step), RowTable(code, types._replace(right=types.total), tile, rows)
        self._panel = code.scratch((step + tile.lanes) * tile.width * WIDTHS[types.total])
        # Rows that lie close together are as good as a panel.
        self._is_panel = right.across == 1 and types.right is types.total and 0 < right.down <= 2 * tile.width

    def __call__(
        self,
        left: Elements,
        right: Elements,
        out: Elements,
        pitch: Index,
        sizes: tuple[Index, Index, Index],
        adds: Index = 0,
    ) -> None:
        """Set `out`, or add to it, for so many rows, terms and columns. A thin block has all its rows."""
        code, types, tile, (rows, depth, columns) = self._code, self._types, self._tile, sizes
        if self.is_thin:
            lanes = lanes_of(types.total)
            with code.when(adds < 1), code.loop(0, self._rows) as row, code.loop(0, columns, lanes) as column:
                out.store(row * pitch + column, code.constant(0, forms.element_of(types.total), lanes))
            operands = left.address, *self._left, right.address, *self._right
            routine = thin_product(types, self._rows, lanes, self._lying)
            code.invoke(routine, *operands, depth, columns, out.address, pitch)
            return
        (left_down, left_across), (down, across) = self._left, self._right
        with code.loop(0, depth, self._step) as top:
            terms = least(depth - top, self._step)
            self._table.fill(left.after(top * left_across), left_down, rows)
            with code.loop(0, columns, tile.width) as first:
                source, remaining = right.after(top * down + first * across).address, columns - first
                must_pack = remaining < tile.width if self._is_panel else True
                with code.when(must_pack):
                    code.invoke(packer(types, tile, self._lying), source, down, across, terms, remaining, self._panel)
                panel = choose(must_pack, self._panel, source), choose(must_pack, tile.width, down), 0
                self._table.multiply(
                    (rows, 1, terms), left_across, panel, (out.after(first).address, pitch), adds + top
                )
