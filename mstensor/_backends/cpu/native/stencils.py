"""Depthwise convolution and pooling, in which each channel keeps to itself. Padding is never stored."""

from collections import defaultdict
from itertools import product
from math import prod

from mstensor._backends.cpu.native import forms, jit, tiles
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import I32, Variable, Vector
from mstensor._backends.cpu.native.epilogues import Epilogue, epilogue_of
from mstensor._backends.cpu.native.integers import Index, choose, coordinates, dot, is_within, least, most
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher
from mstensor._backends.cpu.native.products import operand, sizes
from mstensor._backends.cpu.native.totals import neutral
from mstensor._base.dtypes import WIDTHS
from mstensor._ir.task import Call
from mstensor._ops.convolution import CONVOLVE
from mstensor._ops.packed import LAST_MAX_POOL
from mstensor._ops.pooling import MAX_POOL
from mstensor._ops.sliding import Slide
from mstensor._ops.table import ELEMENTWISE

# One running float32 sum of more terms loses too much. Positions in a line are worked out in 32 bits.
_MOST_TERMS, _LONGEST_LINE = 8192, 1 << 29
_MOST_UNROLLED = 7  # Of outputs and of taps, which both stay in registers.


class Axis:
    """A `Slide` over a length, in a kernel."""

    def __init__(self, code: KernelCode, slide: Slide, length: int) -> None:
        self.taps, self.padding, self.length = map(code.size, (slide.taps, slide.padding, length))
        self.stride, self.dilation = code.size(slide.stride, 2), code.size(slide.dilation, 1)

    def origin(self, output: Index) -> Index:
        """The position of an output's first tap."""
        return output * self.stride - self.padding

    def inside(self, origin: Index) -> tuple[Index, Index]:
        """The range of taps that read no padding."""
        first, stop = ((most(end - origin, 0) + self.dilation - 1) // self.dilation for end in (0, self.length))
        return first, least(stop, self.taps)

    def outputs_inside(self, tap: Index, outputs: Index) -> tuple[Index, Index]:
        """The range of outputs for which a tap reads no padding."""
        shift = tap * self.dilation - self.padding
        first, stop = ((most(end - shift, 0) + self.stride - 1) // self.stride for end in (0, self.length))
        return first, least(stop, outputs)


class _Total:
    """The running result over the taps."""

    def __init__(self, code: KernelCode, call: Call, lanes: int) -> None:
        self._dtype, self._op = call.result.dtype, "maximum" if call.op in (MAX_POOL, LAST_MAX_POOL) else "add"
        element = forms.element_of(self._dtype)
        self.neutral = code.constant(neutral(self._op, element), element, lanes)
        self.value = Variable(self.neutral)

    def add(self, term: Vector, weight: Vector | None = None) -> None:
        before = self.value.get()
        if weight is None:
            self.value.set(forms.apply(ELEMENTWISE[self._op], [term, before], self._dtype))
        else:
            self.value.set(tiles.times_plus(term, weight, before))


def _lanes(call: Call, length: int, most: int = 4) -> int:
    """Several registers at a time, which share the cost of the loops over taps."""
    register = tiles.lanes_of(call.result.dtype) * WIDTHS[call.result.dtype] // max(WIDTHS[call.result.dtype], 4)
    return min(
        (register * each for each in (4, 2, 1) if each <= most),
        key=lambda lanes: -(-length // lanes) * (lanes + register),
    )


def _terms(call: Call) -> int:
    """How many each output takes in."""
    summed = call.reads[1].window.shape[1] if call.op is CONVOLVE else 1
    return summed * prod(each.taps for each in call.params)


def channels_last(call: Call) -> Launch | None:
    """Vectors lie along the channels. A unit of work is a line of outputs, of which a few are in registers together."""
    if _terms(call) > _MOST_TERMS:
        return None
    code, (batch, height, width, channels), dtype = KernelCode(), call.result.shape, call.result.dtype
    (_, *area, _), (*strides, _), _ = call.reads[0].window
    down, across = (Axis(code, *each) for each in zip(call.params, area, strict=True))
    x, weights = operand(code, call, 0), operand(code, call, 1) if call.reads[1:] else None
    epilogue = Epilogue(code, epilogue_of(call), len(call.reads))
    lanes, together = _lanes(call, channels, jit.processor().registers // 16), min(width, _MOST_UNROLLED)
    steps, (rows, columns, depth, pitch) = (
        sizes(code, strides),
        sizes(code, (height, width, channels, channels + lanes)),
    )
    padding, results = (
        Elements(code, code.scratch(each * WIDTHS[dtype]), dtype) for each in (lanes, together * (channels + lanes))
    )
    padding.store(0, _Total(code, call, lanes).neutral)
    unrolled, pixels = _pixels_read(call.params[1], across, together)

    def add_taps(totals: list[_Total], line: Elements, left: Index, own: Elements | None) -> None:
        factors = [own.load(depth * tap, lanes) if own else None for tap in range(unrolled)]
        first = line.after(left * steps[2])
        for offset, uses in pixels.items():
            address = choose(
                is_within(left + offset, across.length), first.after(steps[2] * offset).address, padding.address
            )
            term = Elements(code, address, dtype).load(0, lanes)
            for output, tap in uses:
                totals[output].add(term, factors[tap])

    with code.loop(code.start, code.stop) as line:
        picture, output_row = coordinates(line, [0, rows])
        top = down.origin(output_row)
        taps_down = down.inside(top)
        with code.loop(0, columns, together) as column:
            left, last = across.origin(column), across.origin(column + together - 1)
            taps_across = (0, 1) if unrolled > 1 else (across.inside(last)[0], across.inside(left)[1])
            for channel in code.in_vectors(0, depth, lanes, is_ragged=channels % lanes > 0):
                totals = [_Total(code, call, lanes) for _ in range(together)]
                with code.loop(*taps_down) as i, code.loop(*taps_across) as j:
                    source = x.after(dot([picture, top + i * down.dilation], steps[:2]) + channel)
                    own = weights and weights.after((i * across.taps + j) * depth + channel)
                    add_taps(totals, source, left + j * across.dilation, own)
                with code.using(None):
                    for number, total in enumerate(totals):
                        results.store(pitch * number + channel, total.value.get())
            size = least(columns - column, together), depth
            epilogue.block(results, pitch, (line * columns + column, 0), size, lanes, is_ragged=channels % lanes > 0)
    return launcher(code, batch * height, call.result.size * (2 + _terms(call)))


def _pixels_read(slide: Slide, axis: Axis, outputs: int) -> tuple[int, dict[Index, list[tuple[int, int]]]]:
    """How many taps to unroll, and the offset of each pixel that they read, with the outputs and taps that share it."""
    is_fixed = isinstance(axis.stride, int) and isinstance(axis.dilation, int)
    taps, pixels = slide.taps if is_fixed and slide.taps <= _MOST_UNROLLED else 1, defaultdict(list)
    for output, tap in product(range(outputs), range(taps)):
        pixels[axis.stride * output + tap].append((output, tap))
    return taps, pixels


def channels_first(call: Call) -> Launch | None:
    """Vectors lie along a line of outputs, which is the unit of work. A convolution here may sum over some channels."""
    if _terms(call) > _MOST_TERMS or call.params[1].reach(call.result.shape[3]) > _LONGEST_LINE:
        return None
    code, (batch, channels, height, width) = KernelCode(), call.result.shape
    _, inputs, *area = call.reads[0].window.shape
    down, across = (Axis(code, *each) for each in zip(call.params, area, strict=True))
    x, weights = operand(code, call, 0), operand(code, call, 1) if call.reads[1:] else None
    summed = call.reads[1].window.shape[1] if weights else 1
    epilogue, lanes = Epilogue(code, epilogue_of(call), len(call.reads)), _lanes(call, width)
    depth, in_group, planes, columns = sizes(code, (summed, channels * summed // inputs, inputs, width))
    with code.loop(code.start, code.stop) as line:
        picture, channel, output_row = coordinates(line, sizes(code, (batch, channels, height)))
        top, row = down.origin(output_row), epilogue.row(line)
        first_plane, taps_down = picture * planes + channel // in_group * depth, down.inside(top)
        with code.loop(0, columns, lanes) as column:
            total, left = _Total(code, call, lanes), across.origin(column)
            in_line = code.first_lanes(least(columns - column, lanes), lanes)
            last_read = left + (lanes - 1) * across.stride + (across.taps - 1) * across.dilation
            is_inside = least(left, across.length - 1 - last_read)
            for is_at_edge in False, True:
                with code.when(is_inside < 0 if is_at_edge else is_inside >= 0), code.loop(0, depth) as plane:
                    own = weights and weights.after((channel * depth + plane) * down.taps * across.taps)
                    with code.loop(*taps_down) as i, code.loop(0, across.taps) as j:
                        source = x.after(
                            ((first_plane + plane) * down.length + top + i * down.dilation) * across.length
                        )
                        start = left + j * across.dilation
                        term = _taps(source, start, across, total.neutral, is_at_edge)
                        total.add(term, own.load(i * across.taps + j) if own else None)
            with code.using(in_line):
                epilogue.apply(row, column, total.value.get())
    return launcher(code, batch * channels * height, call.result.size * (2 + _terms(call)))


def _taps(line: Elements, start: Index, axis: Axis, padding: Vector, is_at_edge: bool) -> Vector:
    code, lanes = padding.code, padding.lanes
    if not is_at_edge:
        return line.load(start, lanes, axis.stride)
    positions = code.counting(I32, lanes) * code.of_index(axis.stride).to(I32) + code.of_index(start).to(I32)
    is_inside = positions.reinterpreted("u") < code.of_index(axis.length).to(I32).reinterpreted("u")
    with code.using(is_inside):
        return is_inside.choose(line.load(start, lanes, axis.stride), padding)
