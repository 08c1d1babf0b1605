"""Matrix products. A unit of work is a block of results, which goes through the epilogue before it leaves the cache."""

from collections.abc import Iterable
from math import prod

from mstensor._backends.cpu.native import tiles
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.epilogues import Epilogue, epilogue_of
from mstensor._backends.cpu.native.integers import Index, coordinates, dot, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher, threads_for
from mstensor._backends.cpu.native.multiplying import (
    DEEPEST,
    LONGEST_SUM,
    LONGEST_THIN_SUM,
    Multiplier,
    RowTable,
    Strides,
    even_part,
    row_block,
)
from mstensor._backends.cpu.native.tiles import MOST_ROWS, Tile, Types
from mstensor._base.dtypes import WIDTHS
from mstensor._ir.task import Call, Loop, Read, Step, Write
from mstensor._ir.window import Window, merge_axes
from mstensor._ops.packed import SUMMED, THIN
from mstensor._ops.reductions import SUM
from mstensor._ops.table import ELEMENTWISE

# A block that packs its own panel is taller, to repay that.
_TALLEST, _TALLEST_UNPACKED, _WIDEST_THIN = 144, 528, 4096
# In terms: of one sum, of a row of sums, of a matrix of them, and of all.
_SHALLOW, _NARROW, _TINY, _MANY = 16, 16, 128, 1 << 18


def work_of(rows: int, depth: int, columns: int) -> int:
    """In steps on one element. Few rows wait for memory."""
    return max(rows, 16) * depth * columns // 8 + 4 * rows * columns


class ResultBlock:
    """The scratch for some rows of results, and the epilogue that takes them from there."""

    def __init__(self, code: KernelCode, call: Call, height: int, width: int, along: int = -1) -> None:
        dtype = call.result.dtype
        self.height, self.width = code.size(height), code.size(width)
        self.sums = Elements(code, code.scratch((height + MOST_ROWS) * width * WIDTHS[dtype]), dtype)
        self._epilogue = Epilogue(code, epilogue_of(call), len(call.reads), along)

    def share_of_next(self, top: Index, columns: Index, panel: Index, panels: Index) -> tuple[Index, Index]:
        """The address and the length of one panel's share of the bytes that the next block of rows writes."""
        target = self._epilogue.row(top + self.height)[-1]
        nbytes = self.height * columns * target.width // panels
        return target.address + panel * nbytes, nbytes

    def finish(self, corner: tuple[Index, Index], size: tuple[Index, Index], columns: int) -> None:
        """`columns` are those of the whole matrix."""
        lanes = tiles.lanes_of(self.sums.dtype)
        self._epilogue.block(self.sums, self.width, corner, size, lanes, is_ragged=columns % lanes > 0)


def _turned(read: Read) -> Read:
    (*stack, rows, columns), (*steps, down, across), offset = read.window
    return Read(read.spec, Window((*stack, columns, rows), (*steps, across, down), offset))


def operand(code: KernelCode, call: Call, place: int) -> Elements:
    read = call.reads[place]
    return Elements(code, code.argument(place), read.spec.dtype).after(code.size(read.window.offset))


def sizes(code: KernelCode, numbers: Iterable[int]) -> list[Index]:
    return [code.size(each) for each in numbers]


def matmul(call: Call) -> Launch | None:
    """Of operands as they lie."""
    code, (left, right), (*stack, rows, columns) = KernelCode(), call.reads, call.result.shape
    a, b = operand(code, call, 0), operand(code, call, 1)
    # A matrix times a vector is that vector times the transposed matrix, so that the results fill the lanes.
    is_turned = columns == 1 and rows > 1 and right.spec.dtype is call.result.dtype
    if is_turned:
        left, right, a, b, rows, columns = _turned(right), _turned(left), b, a, columns, rows
    types, depth, count = Types(a.dtype, b.dtype, call.result.dtype), left.window.shape[-1], prod(stack)
    longest = LONGEST_THIN_SUM if rows <= THIN else LONGEST_SUM
    if types.total not in SUMMED or types.group > 1 or depth > longest or rows * columns == 1:
        return None
    tile, work = tiles.tile_for(columns, types.total), count * work_of(rows, depth, columns)
    threads = threads_for(work)
    if rows <= THIN:
        parts = -(-threads * (4 if right.window.strides[-2] == 1 else 1) // count) if threads > 1 else 1
        height, width = rows, even_part(columns, min(-(-columns // parts), _WIDEST_THIN // rows), tile.width)
    else:
        width = tile.width
        height = row_block(rows, count * -(-columns // width), threads, tile, _TALLEST_UNPACKED, overhead=10)
    strides = [Strides(*each.window.strides[-2:]) for each in (left, right)]
    multiply = Multiplier(code, types, tile, height, depth, *strides)
    block = ResultBlock(code, call, height, width, -2 if is_turned else -1)
    layers = merge_axes([Window(tuple(stack), each.window.strides[:-2]) for each in (left, right)])
    counts = *layers[0].shape, -(-rows // height), -(-columns // width)
    with code.loop(code.start, code.stop) as unit:
        *layer, down, across = coordinates(unit, [code.size(each) for each in counts])
        top, first = down * block.height, across * block.width
        size = least(code.size(rows) - top, block.height), least(code.size(columns) - first, block.width)
        own_a = a.after(dot([*layer, top], map(code.size, (*layers[0].strides, strides[0].down))))
        own_b = b.after(dot([*layer, first], map(code.size, (*layers[1].strides, strides[1].across))))
        multiply(own_a, own_b, block.sums, block.width, (size[0], code.size(depth), size[1]))
        block.finish((unit // code.size(prod(counts[-2:])) * code.size(rows) + top, first), size, columns)
    return launcher(code, prod(counts), work)


def as_loop(call: Call) -> Loop | None:
    """Very many products that are too small for a tile, as a loop whose vectors run from one to the next."""
    (left, right), (*stack, rows, columns), dtype = call.reads, call.result.shape, call.result.dtype
    depth = left.window.shape[-1]
    is_tiny = 1 < depth <= _SHALLOW and (rows * columns * depth <= _TINY or columns * depth <= _NARROW)
    is_plain = dtype in SUMMED and left.spec.dtype is right.spec.dtype is dtype
    if call.exact or not (is_tiny and is_plain and call.result.size * depth >= _MANY):
        return None
    shape = *stack, rows, columns, depth
    (*steps, down, across), (*others, deeper, along) = left.window.strides, right.window.strides
    reads = (
        Read(left.spec, Window(shape, (*steps, down, 0, across), left.window.offset)),
        Read(right.spec, Window(shape, (*others, 0, along, deeper), right.window.offset)),
    )
    program = Step(ELEMENTWISE["multiply"], dtype, (0, 1)), Step(SUM, dtype, (2,))
    return Loop(shape, (len(shape) - 1,), reads, program, (Write(call.result, 3),), call.exact)


def packed_tile(call: Call) -> tuple[Types, Tile]:
    """Of a call whose second operand is packed."""
    types = Types(*(each.spec.dtype for each in call.reads), call.result.dtype)  # type: ignore[call-arg]
    return types, tiles.tile_of(call.reads[1].window.shape[-2], types.total)


def packed_matmul(call: Call) -> Launch | None:
    """Of a matrix and panels."""
    code, (types, tile), (rows, columns) = KernelCode(), packed_tile(call), call.result.shape
    (panels, depth, *_), (down, across) = call.reads[1].window.shape, call.reads[0].window.strides
    if depth > LONGEST_SUM:
        return None
    work = work_of(rows, depth, columns)
    height = row_block(rows, panels, threads_for(work), tile, _TALLEST, overhead=4)
    a, b, block = operand(code, call, 0), operand(code, call, 1), ResultBlock(code, call, height, tile.width)
    table, step, terms = RowTable(code, types, tile, height), code.size(even_part(depth, DEEPEST)), code.size(depth)
    with code.loop(code.start, code.stop) as unit:
        number, panel = coordinates(unit, [0, code.size(panels)])
        top, first = number * block.height, panel * tile.width
        size = least(code.size(rows) - top, block.height), least(code.size(columns) - first, tile.width)
        with code.loop(0, terms, step) as term:
            table.fill(
                a.after(top * code.size(down) + term * code.size(across * types.group)), code.size(down), size[0]
            )
            right = b.after((panel * terms + term) * (tile.width * types.group)).address, tile.width, 0
            counts = size[0], 1, least(terms - term, step)
            table.multiply(
                counts,
                code.size(across),
                right,
                (block.sums.address, tile.width),
                term,
                table.following(right[0], counts[2]),
            )
        block.finish((top, first), size, columns)
    return launcher(code, -(-rows // height) * panels, work)
