"""Convolution without copying out patches.

The pictures are padded, and split by the remainder of each coordinate over its stride. Then every tap reads a run of
neighbours for a run of outputs, even from one row into the next, at the price of a few idle columns in each row.
"""

from collections.abc import Callable, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from mstensor._backends.cpu.memory import allocator
from mstensor._backends.cpu.native import jit, tiles
from mstensor._backends.cpu.native.arrays import Argument
from mstensor._backends.cpu.native.code import Code, Index, Vector
from mstensor._base.dtypes import Array, float32, int64
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Call, Kernel, Read
from mstensor._ir.window import Window
from mstensor._ops.sliding import Slide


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


def can_run(call: Call) -> bool:
    return call.result.dtype is float32 and prod(call.reads[1].window.shape[1:]) <= tiles.LONGEST_SUM


def prepare(call: Call) -> tuple[Kernel, Read]:
    """A kernel, and where the result lies in what it gives."""
    (batch, inputs, *size), (channels, each_inputs, *_) = (each.window.shape for each in call.reads)
    down, across = map(_split, call.params, size, call.result.shape[2:])
    height, width = call.result.shape[2:]
    groups, pitch, lanes = inputs // each_inputs, across.length, jit.processor().lanes
    pixels = (height - 1) * pitch + width
    tile = tiles.best_tile(channels // groups, pixels + -pixels % lanes)
    plane = pixels + -pixels % tile.width

    parts_shape = batch, inputs, len(down.parts), len(across.parts), down.length, pitch
    places = product(range(each_inputs), down.taps, across.taps)
    starts = np.array(
        [np.ravel_multi_index((c, i, j, row, column), parts_shape[1:]) for c, (i, row), (j, column) in places]
    )
    split = _splitter(call, parts_shape, down, across, slack=tile.width)
    code, units = _code((batch, groups, channels // groups, plane), len(starts), prod(parts_shape[1:]) // groups, tile)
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


def _code(shape: tuple[int, int, int, int], depth: int, group_size: int, tile: tiles.Tile) -> tuple[Code, int]:
    """The kernel that gives `shape` from `group_size` elements for each group, and how many tiles it has."""
    code, (batch, groups, channels, plane) = Code(), shape
    parts, weights, starts, out = (Argument(code, *each) for each in enumerate([float32, float32, int64, float32]))
    runs, blocks = plane // tile.width, -(-channels // tile.rows)
    with code.loop("%start", "%stop") as unit:
        # The larger operand is read once, and the smaller one again and again from the cache.
        if channels * depth < group_size:
            picture, group, run, block = code.coordinates(unit, (batch, groups, runs, blocks))
        else:
            picture, group, block, run = code.coordinates(unit, (batch, groups, blocks, runs))
        # The last block overlaps the one before.
        first = code.index((group, channels), (code.least(code.index((block, tile.rows)), channels - tile.rows), 1))
        origin = code.index((picture, groups * group_size), (group, group_size), (run, tile.width))

        def factors(term: Index) -> tuple[Sequence[Vector], Sequence[Vector]]:
            start = code.index((origin, 1), (code.value(f"extractelement {starts.load(term)}, i64 0"), 1))
            pixels = [parts.load(code.index((start, 1), (at, tile.lanes)), tile.lanes) for at in range(tile.vectors)]
            return [weights.load(code.index((first, depth), (term, 1), (at, depth))) for at in range(tile.rows)], pixels

        corner = code.index((picture, groups * channels * plane), (first, plane), (run, tile.width))
        tiles.multiply(code, tile, depth, factors, out, corner, plane)
    return code, batch * groups * runs * blocks
