"""Convolution without copying out patches.

The pictures are padded, and split by the remainder of each coordinate over its stride. Then every tap reads a run of
neighbours for a run of outputs, even from one row into the next, at the price of a few idle columns in each row. A
tile of some vectors of outputs for some channels stays in registers throughout its sum.
"""

from collections.abc import Callable
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from mstensor._backends.cpu.memory import allocator
from mstensor._backends.cpu.native import jit
from mstensor._backends.cpu.native.arrays import Argument
from mstensor._backends.cpu.native.code import F32, Code, Index, Variable
from mstensor._base.dtypes import Array, float32, int64
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Call, Kernel, Read
from mstensor._ir.window import Window
from mstensor._ops.sliding import Slide

_LONGEST_SUM = 8192


class _Split(NamedTuple):
    """One axis of the pictures, split by remainder."""

    length: int  # Of each part.
    parts: list[tuple[slice, slice]]  # Where each part holds elements, and which.
    taps: list[tuple[int, int]]  # The part that each tap reads, and how far ahead of its output.


def _split(slide: Slide, length: int, outputs: int) -> _Split:
    shifts = [divmod(tap * slide.dilation, slide.stride) for tap in range(slide.taps)]
    remainders, size = sorted({remainder for _, remainder in shifts}), outputs + shifts[-1][0]
    nothing = 0, slice(0), slice(0)
    parts = [
        next(Slide(1, slide.stride, slide.padding - each, 1).overlaps(length, size), nothing) for each in remainders
    ]
    return _Split(size, [each[1:] for each in parts], [(remainders.index(each), ahead) for ahead, each in shifts])


def _tile(vectors: int, channels: int, registers: int) -> tuple[int, int]:
    """The tile with the least time in all, where a turn waits for its products, for its loads or for their latency."""

    def time(tile: tuple[int, int]) -> int:
        wide, deep = tile
        return -(-vectors // wide) * -(-channels // deep) * max(wide * deep + 2, 2 * wide + deep + 2, 8)

    fitting = [(wide, deep) for wide in range(1, 9) for deep in range(1, 9) if wide * (deep + 1) < registers - 1]
    return min((each for each in fitting if each[1] <= channels), key=time)


def can_run(call: Call) -> bool:
    return call.result.dtype is float32 and prod(call.reads[1].window.shape[1:]) <= _LONGEST_SUM


def prepare(call: Call) -> tuple[Kernel, Read]:
    """A kernel, and where the result lies in what it gives."""
    (batch, inputs, *size), (channels, each_inputs, *_) = (each.window.shape for each in call.reads)
    down, across = map(_split, call.params, size, call.result.shape[2:])
    height, width = call.result.shape[2:]
    groups, pitch, lanes = inputs // each_inputs, across.length, jit.processor().lanes
    vectors = -(-((height - 1) * pitch + width) // lanes)
    wide, deep = _tile(vectors, channels // groups, jit.processor().registers)
    plane = -(-vectors // wide) * wide * lanes

    parts_shape = batch, inputs, len(down.parts), len(across.parts), down.length, pitch
    places = product(range(each_inputs), down.taps, across.taps)
    starts = np.array(
        [np.ravel_multi_index((c, i, j, row, column), parts_shape[1:]) for c, (i, row), (j, column) in places]
    )
    split = _splitter(call, parts_shape, down, across, slack=wide * lanes)
    code, units = _code(
        batch, groups, channels // groups, len(starts), prod(parts_shape[1:]) // groups, plane, wide, deep
    )
    launch = jit.launcher(code, units, 1, batch * channels * plane * len(starts) // 4)
    spec = spec_of((batch, channels, plane), float32, call.result.device)
    allocate = allocator(spec)

    def run(x: Array, weight: Array) -> Array:
        launch((split(x), weight, starts, out := allocate()))
        return out

    return run, Read(spec, Window(call.result.shape, (channels * plane, plane, pitch, 1)))


def _splitter(call: Call, shape: tuple[int, ...], down: _Split, across: _Split, slack: int) -> Callable[[Array], Array]:
    """The last tile reads on past the end, by at most `slack`."""
    size, pictures = prod(shape), call.reads[0].window.shape
    allocate = allocator(spec_of((size + slack,), float32, call.result.device))
    moves = [
        ((..., i, j, rows, columns), (..., from_rows, from_columns))
        for (i, (rows, from_rows)), (j, (columns, from_columns)) in product(
            enumerate(down.parts), enumerate(across.parts)
        )
    ]

    def split(x: Array) -> Array:
        memory = allocate()
        memory.fill(0)
        parts, x = memory[:size].reshape(shape), x.reshape(pictures)
        for target, source in moves:
            parts[target] = x[source]
        return memory

    return split


def _code(
    batch: int, groups: int, channels: int, depth: int, group_size: int, plane: int, wide: int, deep: int
) -> tuple[Code, int]:
    """The kernel for `channels` outputs in each group, and how many tiles it has."""
    code, lanes = Code(), jit.processor().lanes
    parts, weights, starts, out = (Argument(code, *each) for each in enumerate([float32, float32, int64, float32]))
    runs, blocks = plane // (wide * lanes), -(-channels // deep)

    def divided(index: Index, count: int) -> tuple[str, str]:
        return code.value(f"udiv i64 {index}, {count}"), code.value(f"urem i64 {index}, {count}")

    with code.loop("%start", "%stop") as unit:
        group, tile = divided(unit, runs * blocks)
        # The larger operand is read once, and the smaller one again and again from the cache.
        run, block = divided(tile, blocks) if channels * depth < group_size else divided(tile, runs)[::-1]
        first = code.least(code.index((block, deep)), channels - deep)  # The last block overlaps the one before.
        kernels = code.index((divided(group, groups)[1], channels * depth), (first, depth))
        picture = code.index((group, group_size), (run, wide * lanes))
        totals = [[Variable(code.constant(0, F32, lanes)) for _ in range(wide)] for _ in range(deep)]
        with code.loop(0, depth) as term:
            start = code.index((picture, 1), (code.value(f"extractelement {starts.load(term)}, i64 0"), 1))
            pixels = [parts.load(code.index((start, 1), (at, lanes)), lanes) for at in range(wide)]
            for channel, row in enumerate(totals):
                weight = weights.load(code.index((kernels, 1), (term, 1), (channel, depth))).spread(lanes)
                for total, each in zip(row, pixels, strict=True):
                    total.set(each.times_plus(weight, total.get()))
        corner = code.index((group, channels * plane), (first, plane), (run, wide * lanes))
        for channel, at in product(range(deep), range(wide)):
            out.store(code.index((corner, 1), (channel, plane), (at, lanes)), totals[channel][at].get())
    return code, batch * groups * runs * blocks
