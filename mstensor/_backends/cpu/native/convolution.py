"""Convolution of pictures whose channels lie last, as a product whose left operand is never copied out.

Each output pixel is a row, and for each tap the table of rows has the address of the pixel that the tap reads. For
padding it has that of some zeros.
"""

from math import prod

from mstensor._backends.cpu.native import forms
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import I64, Vector
from mstensor._backends.cpu.native.integers import Index, choose, coordinates, dot, least, most
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher, threads_for
from mstensor._backends.cpu.native.multiplying import DEEPEST, RowTable, even_part, row_block
from mstensor._backends.cpu.native.products import ResultBlock, operand, packed_tile, work_of
from mstensor._backends.cpu.native.tiles import MOST_ROWS
from mstensor._base.dtypes import WIDTHS
from mstensor._ir.task import Call

_TALLEST, _MOST_TAPS = 144, 32
# Weights of more bytes than this are not read again for each block of pixels.
_CACHED_BYTES = 512 << 10


class _Patches:
    """Fills a table with where the taps of some output pixels read."""

    def __init__(self, code: KernelCode, call: Call, table: RowTable, zeros: Elements) -> None:
        self._code, self._table, self._zeros = code, table, code.of_index(zeros.address)
        (_, *area, _), (*strides, _), _ = call.reads[0].window
        self._area, self._strides = [code.size(each) for each in area], [code.size(each) for each in strides]
        self._outputs = [code.size(each) for each in call.result.shape[1:3]]
        self._down, self._across = ([code.size(each) for each in slide] for slide in call.params)

    def taps_inside(self, top: Index, rows: Index) -> tuple[Index, Index]:
        """The taps of those rows of the kernel that read more than padding for some of the pixels, or else of one."""
        (height, width), (taps_down, stride, above, dilation) = self._outputs, self._down
        first_line, last_line = top // width, (top + rows - 1) // width
        highest = first_line % height
        lowest = highest + last_line - first_line
        highest, lowest = choose(lowest < height, highest, 0), least(lowest, height - 1)
        first, stop = (
            (most(end + above - line * stride, 0) + dilation - 1) // dilation
            for end, line in ((0, lowest), (self._area[0], highest))
        )
        first = least(first, taps_down - 1)
        return first * self._across[0], most(least(stop, taps_down), first + 1) * self._across[0]

    def fill(self, x: Elements, top: Index, rows: Index, first_tap: Index, taps: Index) -> None:
        code, table, (height, width) = self._code, self._table, self._outputs
        (_, down, above, down_dilation), (taps_across, across, before, across_dilation) = self._down, self._across
        first_line, last_line = top // width, (top + rows - 1) // width
        with code.loop(0, taps) as tap:
            i, j = coordinates(first_tap + tap, [0, taps_across])
            starts = table.starts.after(tap * table.pitch)
            with code.loop(first_line, last_line + 1) as line:
                picture, output_row = coordinates(line, [0, height])
                y, begins = output_row * down + i * down_dilation - above, line * width - top
                origin = code.of_index(x.after(dot([picture, y], self._strides[:2])).address)
                # Each line's last vector runs into the next line's entries, which are written later.
                with code.loop(most(begins, 0), least(begins + width, rows), MOST_ROWS) as row:
                    columns = (code.counting(I64, MOST_ROWS) + code.of_index(row - begins)) * code.of_index(across)
                    columns += code.of_index(j * across_dilation - before)
                    is_inside = _is_below(columns, self._area[1]) & _is_below(code.of_index(y), self._area[0])
                    addresses = columns * code.of_index(self._strides[2] * x.width) + origin
                    starts.store(row, is_inside.choose(addresses, self._zeros))
            starts.store(rows, self._zeros.spread(MOST_ROWS))


def _is_below(positions: Vector, length: Index) -> Vector:
    return positions.reinterpreted("u") < positions.code.of_index(length).reinterpreted("u")


def prepare(call: Call) -> Launch:
    code, (types, tile), (*pixels, channels) = KernelCode(), packed_tile(call), call.result.shape
    groups, panels, *kernel, depth, _, _ = call.reads[1].window.shape
    rows, columns, taps = prod(pixels), channels // groups, prod(kernel)
    work = groups * work_of(rows, taps * depth, columns)
    height = row_block(rows, groups * panels, threads_for(work), tile, _TALLEST, overhead=4)
    step = even_part(depth, DEEPEST)
    some_taps = even_part(taps, min(max(DEEPEST // depth, 1), _MOST_TAPS))
    x, weights, block = operand(code, call, 0), operand(code, call, 1), ResultBlock(code, call, height, tile.width)
    table, zeros = (
        RowTable(code, types, tile, height, some_taps),
        Elements(code, code.scratch(WIDTHS[types.total] * (step + tile.lanes)), types.total),
    )
    with code.loop(0, code.size(step), tile.lanes) as at:
        zeros.store(at, code.constant(0, forms.element_of(types.total), tile.lanes))
    patches, blocks = _Patches(code, call, table, zeros), -(-rows // height)
    has_large_weights = call.reads[1].spec.nbytes > max(_CACHED_BYTES, call.reads[0].spec.nbytes)
    all_taps, all_terms, taps_at_once, terms_at_once = map(code.size, (taps, depth, some_taps, step))
    with code.loop(code.start, code.stop) as unit:
        number = unit // code.size(1 if has_large_weights else groups * panels) % code.size(blocks)
        panel = unit // code.size(blocks if has_large_weights else 1) % code.size(groups * panels)
        group, own = coordinates(panel, [0, code.size(panels)])
        top, first = number * block.height, own * tile.width
        size = least(code.size(rows) - top, block.height), least(code.size(columns) - first, tile.width)
        # Runs of taps end at the same places in any block, so that no rounding depends on the number of threads.
        low, high = patches.taps_inside(top, size[0])
        runs = low - low % taps_at_once, high, taps_at_once
        with code.loop(*runs) as run, code.loop(0, all_terms, terms_at_once) as term:
            tap = most(run, low)
            sizes = size[0], least(run + taps_at_once, high) - tap, least(all_terms - term, terms_at_once)
            patches.fill(x.after((group * all_terms + term) * types.group), top, size[0], tap, sizes[1])
            start = weights.after(((panel * all_taps + tap) * all_terms + term) * (tile.width * types.group)).address
            right, out = (start, tile.width, all_terms * tile.width), (block.sums.address, tile.width)
            if call.reads[1].spec.nbytes <= _CACHED_BYTES // 4:  # Then it is the results' memory that is far away.
                ahead = block.share_of_next(top, code.size(channels), panel, code.size(groups * panels))
            else:
                ahead = table.following(start, sizes[1] * sizes[2])
            table.multiply(sizes, 1, right, out, tap - low + term, ahead)
        block.finish((top, group * code.size(columns) + first), size, columns)
    return launcher(code, blocks * groups * panels, work)
