"""The gradients of a convolution's weights and of a pool's input, for pictures whose channels lie last."""

from math import prod

from mstensor._backends.cpu.native import forms, tiles
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import BOOL, F64, Variable
from mstensor._backends.cpu.native.integers import coordinates, dot, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher, threads_for
from mstensor._backends.cpu.native.multiplying import DEEPEST, RowTable, even_part, row_block
from mstensor._backends.cpu.native.products import operand, packed_tile, sizes, work_of
from mstensor._backends.cpu.native.stencils import Axis
from mstensor._backends.cpu.native.tiles import MOST_ROWS
from mstensor._base.data_type import DataType
from mstensor._ir.task import Call

_TALLEST, _MOST_LINES = 144, 32
# One running float32 sum of more terms loses too much.
_MOST_TERMS = 8192


def of_weights(call: Call) -> Launch | None:
    """For each tap, a product that sums over pixels. A unit of work is some input channels, for one row of taps."""
    code, (types, tile), (depth, taps_down, taps_across, channels) = KernelCode(), packed_tile(call), call.result.shape
    (groups, panels, batch, height, width, *_), (_, *area, _) = call.reads[1].window.shape, call.reads[0].window.shape
    some_columns, some_lines = even_part(width, DEEPEST), even_part(height, min(max(DEEPEST // width, 1), _MOST_LINES))
    if batch * -(-height // some_lines) * -(-width // some_columns) > _MOST_TERMS:
        return None
    work = groups * work_of(depth * taps_down * taps_across, batch * height * width, channels // groups)
    block = row_block(depth, groups * panels * taps_down, threads_for(work), tile, _TALLEST, overhead=4)
    x, g, out = operand(code, call, 0), operand(code, call, 1), Elements(code, code.argument(2), types.total)
    down, across = (Axis(code, *each) for each in zip(call.params, area, strict=True))
    table, room = RowTable(code, types, tile, block, some_lines), (block + MOST_ROWS) * tile.width
    sums, counts = (
        Elements(code, code.scratch(taps_across * room * out.width), types.total),
        (groups, panels, taps_down, -(-depth // block)),
    )
    steps, (inputs, outputs, pictures, lines, columns) = (
        sizes(code, call.reads[0].window.strides[:3]),
        sizes(code, (depth, channels // groups, batch, height, width)),
    )
    block_rows, per_tap, lines_at_once, columns_at_once = sizes(code, (block, room, some_lines, some_columns))
    with code.loop(code.start, code.stop) as unit:
        group, panel, i, number = coordinates(unit, sizes(code, counts))
        top, (first_line, stop_line) = number * block_rows, down.outputs_inside(i, lines)
        rows = least(inputs - top, block_rows)
        with code.loop(0, across.taps * per_tap, tile.lanes) as at:
            sums.store(at, code.constant(0, forms.element_of(types.total), tile.lanes))
        with (
            code.loop(0, pictures) as picture,
            code.loop(first_line, stop_line, lines_at_once) as line,
            code.loop(0, across.taps) as j,
        ):
            count, (first, stop) = least(stop_line - line, lines_at_once), across.outputs_inside(j, columns)
            with code.loop(first, stop, columns_at_once) as column:
                with code.loop(0, count) as at:
                    pixel = (
                        picture,
                        down.origin(line + at) + i * down.dilation,
                        across.origin(column) + j * across.dilation,
                    )
                    table.fill(x.after(dot(pixel, steps) + group * inputs + top), 1, rows, at)
                start = (((group * code.size(panels) + panel) * pictures + picture) * lines + line) * columns + column
                right, own = (
                    (g.after(start * tile.width).address, tile.width, columns * tile.width),
                    sums.after(j * per_tap),
                )
                terms = rows, count, least(stop - column, columns_at_once)
                ahead = table.following(right[0], count * columns)
                table.multiply(terms, steps[2] * across.stride, right, (own.address, tile.width), 1, ahead)
        with code.loop(0, rows) as row, code.loop(0, across.taps) as j:
            source, place = sums.after(j * per_tap + row * tile.width), ((top + row) * down.taps + i) * across.taps + j
            target = out.after(place * code.size(channels) + group * outputs + panel * tile.width)
            for at in code.in_vectors(0, least(outputs - panel * tile.width, tile.width), tile.lanes):
                target.store(at, source.load(at, tile.lanes))
    return launcher(code, prod(counts), work)


def _lanes(dtype: DataType, channels: int) -> int:
    """Several registers, so that each pixel gives whole cache lines."""
    return tiles.lanes_of(dtype) * (4 if channels > 2 * tiles.lanes_of(dtype) else 2)


def of_depthwise_weights(call: Call) -> Launch | None:
    """A unit of work is one tap of some channels. The sums of the lines are added in float64."""
    code, (batch, height, width, channels), dtype = KernelCode(), call.reads[1].window.shape, call.result.dtype
    if width > _MOST_TERMS:
        return None
    x, g, out = operand(code, call, 0), operand(code, call, 1), Elements(code, code.argument(2), dtype)
    down, across = (Axis(code, *each) for each in zip(call.params, call.reads[0].window.shape[1:3], strict=True))
    in_x, in_g = (sizes(code, each.window.strides[:3]) for each in call.reads)
    lanes = _lanes(dtype, channels)
    counts, depth = (-(-channels // lanes), *call.result.shape[1:3]), code.size(channels)
    with code.loop(code.start, code.stop) as unit:
        number, i, j = coordinates(unit, sizes(code, counts))
        total, first = Variable(code.constant(0, F64, lanes)), number * lanes
        lines, columns = down.outputs_inside(i, code.size(height)), across.outputs_inside(j, code.size(width))
        with code.using(code.first_lanes(depth - first, lanes) if channels % lanes else None):
            with code.loop(0, code.size(batch)) as picture, code.loop(*lines) as line:
                own = Variable(code.constant(0, forms.element_of(dtype), lanes))
                with code.loop(*columns) as column:
                    pixel = picture, down.origin(line) + i * down.dilation, across.origin(column) + j * across.dilation
                    slope = g.load(dot([picture, line, column], in_g) + first, lanes)
                    own.set(x.load(dot(pixel, in_x) + first, lanes).times_plus(slope, own.get()))
                total.set(total.get() + own.get().to(F64))
            out.store((i * across.taps + j) * depth + first, total.get())
    return launcher(code, prod(counts), call.reads[1].spec.size * prod(counts[1:]))


def of_max_pool(call: Call) -> Launch:
    """The first largest element of a patch gets its gradient. A unit of work is some channels of a picture."""
    code, (batch, *area, channels), dtype = KernelCode(), call.result.shape, call.result.dtype
    x, largest, g = (operand(code, call, place) for place in range(3))
    out, lanes, depth = Elements(code, code.argument(3), dtype), _lanes(dtype, channels), code.size(channels)
    down, across = (Axis(code, *each) for each in zip(call.params, area, strict=True))
    in_x, in_largest, in_g = (sizes(code, each.window.strides[:3]) for each in call.reads)
    (lines, columns), blocks = sizes(code, call.reads[2].window.shape[1:3]), -(-channels // lanes)
    with code.loop(code.start, code.stop) as unit:
        picture, number = coordinates(unit, [0, code.size(blocks)])
        first, pixels = number * lanes, down.length * across.length
        own = out.after(picture * pixels * depth + first)
        with code.using(code.first_lanes(depth - first, lanes) if channels % lanes else None):
            with code.loop(0, pixels) as pixel:
                own.store(pixel * depth, code.constant(0, forms.element_of(dtype), lanes))
            with code.loop(0, lines) as line, code.loop(0, columns) as column:
                top, left, is_open = down.origin(line), across.origin(column), Variable(code.constant(1, BOOL, lanes))
                best = largest.load(dot([picture, line, column], in_largest) + first, lanes)
                slope, taps_across = g.load(dot([picture, line, column], in_g) + first, lanes), across.inside(left)
                with code.loop(*down.inside(top)) as i, code.loop(*taps_across) as j:
                    y, at = top + i * down.dilation, left + j * across.dilation
                    seen, place = x.load(dot([picture, y, at], in_x) + first, lanes), (y * across.length + at) * depth
                    wins = (seen.equal(best) | seen.is_nan()) & is_open.get()
                    is_open.set(is_open.get() ^ wins)
                    own.store(place, own.load(place, lanes) + wins.choose(slope, 0))
    return launcher(code, batch * blocks, call.reads[2].spec.size * 4 * prod(each.taps for each in call.params))
