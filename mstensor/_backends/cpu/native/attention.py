"""Attention and its gradient, a block of queries at a time, over only the run of keys that the block can see.

A result that is not finite is left to NumPy, which knows how to keep a hidden NaN out of it.
"""

from collections.abc import Sequence
from math import inf, prod
from typing import NamedTuple

import numpy as np

from mstensor._backends.cpu.native import scores, tiles
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import F32
from mstensor._backends.cpu.native.integers import Index, coordinates, dot, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher, threads_for
from mstensor._backends.cpu.native.multiplying import LONGEST_THIN_SUM, Multiplier, Strides, rounded_up, row_block
from mstensor._backends.cpu.native.products import operand, work_of
from mstensor._backends.cpu.native.tiles import MOST_ROWS, Types
from mstensor._base.dtypes import float32, int64
from mstensor._ir.task import Call
from mstensor._ir.window import Window, merge_axes
from mstensor._ops.blocked_attention import gradient_windows
from mstensor._ops.packed import THIN

# A block has about so many scores, which stay in the cache, unless it would then have too few queries.
_SCORES, _FEWEST_QUERIES, _MOST_QUERIES = 1 << 17, 72, 192


class _Matrix(NamedTuple):
    """The strides are known as the code is written. `down` is the first of them as the kernel reads it."""

    memory: Elements
    strides: Strides
    down: Index

    def below(self, rows: Index) -> "_Matrix":
        return self._replace(memory=self.memory.after(rows * self.down))

    @property
    def turned(self) -> "_Matrix":
        return self._replace(strides=Strides(*self.strides[::-1]))


class _Block(NamedTuple):
    """Some queries, and the keys that any of them sees."""

    top: Index
    rows: Index
    first: Index
    keys: Index


class _Attention:
    """What the two kernels share. A read past the call's first `operands` is the mask."""

    def __init__(self, call: Call, operands: int, is_shared_by_blocks: bool) -> None:
        self.code, self._call = KernelCode(), call
        (*self.stack, self.queries, self.depth), (self.keys, self.width) = (
            call.reads[0].window.shape,
            call.reads[2].window.shape[-2:],
        )
        self.lanes, self.heads = tiles.lanes_of(float32), prod(self.stack)
        # The columns of the scores. In whole tiles of the widest kind, all but the shortest lengths share their code.
        self.span = self.keys if self.keys <= 2 * self.lanes else rounded_up(self.keys, 4 * self.lanes)
        self.work = self.heads * work_of(self.queries, self.depth + self.width + 32, self.keys)
        limit = min(max(_SCORES // self.keys, _FEWEST_QUERIES), _MOST_QUERIES)
        threads, tile = threads_for(self.work) if is_shared_by_blocks else 1, tiles.tile_for(self.span, float32)
        is_thin = self.queries <= THIN and self.keys <= LONGEST_THIN_SUM
        self.height = self.queries if is_thin else row_block(self.queries, self.heads, threads, tile, limit, 10)
        self.scale = self.code.size(int(np.array(call.params.scale, np.float32).view(np.int32)))  # Its bits.
        self.factors = Elements(self.code, self.code.scratch(4 * self.height), float32)
        spec, (_, (*_, across), _) = call.reads[-1]
        self._mask = scores.Mask(spec.dtype, across if across in (0, 1) else None) if call.reads[operands:] else None

    def operands(self, head: Index) -> list[_Matrix]:
        code, reads = self.code, self._call.reads
        layers = merge_axes([Window(tuple(self.stack), each.window.strides[:-2]) for each in reads])
        place, found = coordinates(head, [code.size(each) for each in layers[0].shape]), []
        for at, (read, layer) in enumerate(zip(reads, layers, strict=True)):
            memory = operand(code, self._call, at).after(dot(place, map(code.size, layer.strides)))
            found.append(_Matrix(memory, Strides(*read.window.strides[-2:]), code.size(read.window.strides[-2])))
        return found

    def scratch(self, rows: int, columns: int) -> _Matrix:
        """With room for whole tiles. The odd pitch spreads the rows over the cache's sets."""
        pitch = rounded_up(columns, tiles.tile_for(columns, float32).width) + self.lanes
        memory = Elements(self.code, self.code.scratch(4 * pitch * (rows + 2 * MOST_ROWS)), float32)
        return _Matrix(memory, Strides(pitch, 1), self.code.size(pitch))

    def multiply(
        self,
        a: _Matrix,
        b: _Matrix,
        out: _Matrix,
        largest: Sequence[int],
        sizes: tuple[Index, Index, Index],
        adds: int = 0,
    ) -> None:
        rows, depth, columns = largest
        tile = tiles.tile_for(columns, float32)
        Multiplier(self.code, Types(float32, b.memory.dtype, float32), tile, rows, depth, a.strides, b.strides)(
            a.memory, b.memory, out.memory, out.down, sizes, adds
        )

    def block(self, top: Index, mask: _Matrix) -> _Block:
        code, keys = self.code, self.code.size(self.keys)
        rows = least(code.size(self.queries) - top, code.size(self.height))
        stop = least(keys, top + rows) if self._call.params.is_causal else keys
        if self._mask is None:
            return _Block(top, rows, 0, stop)
        found, across = Elements(code, code.scratch(16), int64), code.size(mask.strides.across)
        own = mask.below(top).memory.address, mask.down, across, rows if mask.strides.down else 1
        code.invoke(scores.visible_keys(self._mask, self.lanes), *own, stop, found.address)
        return _Block(top, rows, found.load(0).as_index(), found.load(1).as_index())

    def score(self, block: _Block, query: _Matrix, key: _Matrix, mask: _Matrix, out: _Matrix) -> None:
        """Set `out` to the powers of the softmax, and `factors` to what makes shares of each row."""
        code, (top, rows, first, keys) = self.code, block
        largest = self.height, self.depth, self.span
        self.multiply(query.below(top), key.below(first).turned, out, largest, (rows, code.size(self.depth), keys))
        reach, across = top + 1 - first if self._call.params.is_causal else keys, code.size(mask.strides.across)
        hiding = mask.below(top).memory.after(first * across).address, mask.down, across
        own = out.memory.address, out.down, rows, keys, reach, self.scale, self.factors.address
        code.invoke(scores.exponentials(self._mask, self.lanes), *own, *hiding)

    def store(
        self, source: _Matrix, target: Elements, rows: Index, columns: int, factors: Elements | None = None
    ) -> None:
        code, length = self.code, self.code.size(columns)
        with code.loop(0, rows) as row:
            own = source.below(row).memory
            for column in code.in_vectors(0, length, self.lanes, is_ragged=columns % self.lanes > 0):
                found = own.load(column, self.lanes)
                found = found if factors is None else found * factors.load(row)
                code.give_up_if(~(abs(found) < inf))
                target.store(row * length + column, found)


def _can_run(call: Call) -> bool:
    fits = call.reads[1].window.shape[-2] <= scores.MOST_KEYS
    return fits and call.result.dtype is float32 and abs(call.params.scale) <= np.finfo(np.float32).max


def forward(call: Call) -> Launch | None:
    """A unit of work is a block of one head's queries."""
    if not _can_run(call):
        return None
    work = _Attention(call, 3, is_shared_by_blocks=True)
    code, blocks = work.code, -(-work.queries // work.height)
    powers, sums = work.scratch(work.height, work.span), work.scratch(work.height, work.width)
    out = code.argument(len(call.reads))
    with code.loop(code.start, code.stop) as unit:
        head, number = coordinates(unit, [0, code.size(blocks)])
        query, key, value, *_ = operands = work.operands(head)
        block = work.block(number * code.size(work.height), operands[-1])
        work.score(block, query, key, operands[-1], powers)
        sizes = block.rows, block.keys, code.size(work.width)
        work.multiply(powers, value.below(block.first), sums, (work.height, work.keys, work.width), sizes)
        target = Elements(code, out, float32).after((head * code.size(work.queries) + block.top) * sizes[2])
        work.store(sums, target, block.rows, work.width, work.factors)
    return launcher(code, work.heads * blocks, work.work)


def backward(call: Call) -> Launch | None:
    """A unit of work is a head, since all its queries add to the gradients of its keys and values."""
    if not _can_run(call):
        return None
    work = _Attention(call, 5, is_shared_by_blocks=False)
    code, lanes, (height, keys, depth, width) = work.code, work.lanes, (work.height, work.keys, work.depth, work.width)
    shares, slopes, for_query = (work.scratch(height, each) for each in (work.span, work.span, depth))
    for_key, for_value = work.scratch(keys, depth), work.scratch(keys, width)
    windows = gradient_windows([each.window.shape for each in call.reads[:3]])
    flat, tall = Elements(code, code.argument(len(call.reads)), float32), max(keys + MOST_ROWS, THIN + 1)
    with code.loop(code.start, code.stop) as head:
        query, key, value, _, g, *_ = operands = work.operands(head)
        outs = [flat.after(code.size(each.offset) + head * code.size(prod(each.shape[-2:]))) for each in windows]
        for each in for_key, for_value:
            with code.loop(0, each.down * code.size(keys), lanes) as at:
                each.memory.store(at, code.constant(0, F32, lanes))
        with code.loop(0, code.size(work.queries), code.size(height)) as top:
            _, rows, first, seen = block = work.block(top, operands[-1])
            work.score(block, query, key, operands[-1], shares)
            work.multiply(
                g.below(top),
                value.below(first).turned,
                slopes,
                (height, width, work.span),
                (rows, code.size(width), seen),
            )
            own = shares.memory.address, shares.down, rows, seen, work.scale, work.factors.address
            code.invoke(scores.derivatives(lanes), *own, slopes.memory.address)
            work.multiply(slopes, key.below(first), for_query, (height, keys, depth), (rows, seen, code.size(depth)))
            work.store(for_query, outs[0].after(top * code.size(depth)), rows, depth)
            # Whole short tiles, so that none runs over into other keys' rows. The shares there are zeros.
            padded = (seen + 3) & -4
            for a, b, out, columns in (slopes, query, for_key, depth), (shares, g, for_value, width):
                sizes = padded, rows, code.size(columns)
                work.multiply(a.turned, b.below(top), out.below(first), (tall, height, columns), sizes, adds=1)
        work.store(for_key, outs[1], code.size(keys), depth)
        work.store(for_value, outs[2], code.size(keys), width)
    return launcher(code, work.heads, work.work * 5 // 2)
