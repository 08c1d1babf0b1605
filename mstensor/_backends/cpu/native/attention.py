"""Attention and its gradient, a block of queries at a time, over only the run of keys that the block can see.

A result that is not finite is left to NumPy, which knows how to keep a hidden NaN out of it.
"""

from collections.abc import Sequence
from math import inf, prod
from typing import NamedTuple

import numpy as np

from mstensor._backends.cpu.native import elementary, tiles
from mstensor._backends.cpu.native.arrays import MOST_SKIPPED, Memory
from mstensor._backends.cpu.native.code import BOOL, F32, I32, Variable, Vector
from mstensor._backends.cpu.native.integers import Index, coordinates, dot, least, most
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher, threads_for
from mstensor._backends.cpu.native.multiplying import LONGEST_THIN_SUM, Multiplier, Strides, rounded_up, row_block
from mstensor._backends.cpu.native.products import operand, work_of
from mstensor._backends.cpu.native.tiles import MOST_ROWS, Types
from mstensor._backends.cpu.native.totals import across_lanes
from mstensor._base.dtypes import float32
from mstensor._ir.task import Call
from mstensor._ir.window import Window, merge_axes
from mstensor._ops.blocked_attention import gradient_windows
from mstensor._ops.packed import THIN

_TYPES = Types(float32, float32, float32)
# A block has about so many scores, which stay in the cache, unless it would then have too few queries.
_SCORES, _FEWEST_QUERIES, _MOST_QUERIES = 1 << 17, 72, 192
_MOST_KEYS = 1 << 21


class _Matrix(NamedTuple):
    """The strides are known as the code is written. `down` is the first of them as the kernel reads it."""

    memory: Memory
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
        self.code, self._call, self._has_mask = KernelCode(), call, len(call.reads) > operands
        (*self.stack, self.queries, self.depth), (self.keys, self.width) = (
            call.reads[0].window.shape,
            call.reads[2].window.shape[-2:],
        )
        self.lanes, self.heads = tiles.lanes_of(float32), prod(self.stack)
        self.work = self.heads * work_of(self.queries, self.depth + self.width + 32, self.keys)
        limit = min(max(_SCORES // self.keys, _FEWEST_QUERIES), _MOST_QUERIES)
        threads, tile = threads_for(self.work) if is_shared_by_blocks else 1, tiles.tile_for(self.keys, float32)
        is_thin = self.queries <= THIN and self.keys <= LONGEST_THIN_SUM
        self.height = self.queries if is_thin else row_block(self.queries, self.heads, threads, tile, limit, 10)
        bits = int(np.array(call.params.scale, np.float32).view(np.int32))
        self.scale = self.code.of_index(self.code.size(bits)).to(I32).reinterpreted("f")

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
        memory = Memory(self.code, self.code.scratch(4 * pitch * (rows + 2 * MOST_ROWS)), float32)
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
        Multiplier(self.code, _TYPES, tile, rows, depth, a.strides, b.strides)(
            a.memory, b.memory, out.memory, out.down, sizes, adds
        )

    def block(self, top: Index, mask: _Matrix) -> _Block:
        code, keys = self.code, self.code.size(self.keys)
        rows = least(code.size(self.queries) - top, code.size(self.height))
        stop = least(keys, top + rows) if self._call.params.is_causal else keys
        if not self._has_mask:
            return _Block(top, rows, 0, stop)
        low, high = (Variable(code.constant(each, I32, self.lanes)) for each in (_MOST_KEYS, 0))
        with code.loop(0, rows if mask.strides.down else 1) as row:
            own = mask.below(top + row)
            for key in code.in_vectors(0, stop, self.lanes):
                places, (is_seen, _) = code.counting(I32, self.lanes) + code.of_index(key).to(I32), self._mask(own, key)
                low.set(is_seen.choose(places.intrinsic("smin", low.get()), low.get()))
                high.set(is_seen.choose((places + 1).intrinsic("smax", high.get()), high.get()))
        stop = most(across_lanes(high.get(), lambda a, b: a.intrinsic("smax", b)).as_index(), 1)
        first = least(across_lanes(low.get(), lambda a, b: a.intrinsic("smin", b)).as_index(), stop - 1)
        return _Block(top, rows, first, stop - first)

    def _mask(self, row: _Matrix, key: Index) -> tuple[Vector, Vector | None]:
        """Which of the lanes in use it leaves visible, and what it adds."""
        across = self.code.size(row.strides.across, MOST_SKIPPED)
        found = row.memory.load(dot([key], [across]), 1 if across == 0 else self.lanes, across).spread(self.lanes)
        is_seen, bias = (found, None) if found.element == BOOL else (found.unequal(-inf), found)
        return is_seen if self.code.lanes_in_use is None else is_seen & self.code.lanes_in_use, bias

    def score(self, block: _Block, query: _Matrix, key: _Matrix, scores: _Matrix) -> None:
        sizes = block.rows, self.code.size(self.depth), block.keys
        largest = self.height, self.depth, self.keys
        self.multiply(query.below(block.top), key.below(block.first).turned, scores, largest, sizes)

    def exponentiate(self, block: _Block, row: Index, scores: Memory, mask: _Matrix) -> Vector:
        """Turn a row of scores into powers, with zeros up to a whole vector. Gives the factor that makes shares."""
        code, lanes = self.code, self.lanes
        own, peak, total = mask.below(block.top + row), *(Variable(code.constant(x, F32, lanes)) for x in (-inf, 0))
        seen = block.keys
        if self._call.params.is_causal:
            seen = most(least(seen, block.top + row + 1 - block.first), 0)
        for key in code.in_vectors(0, seen, lanes):
            is_seen, bias = self._mask(own, block.first + key) if self._has_mask else (code.lanes_in_use, None)
            with code.using(None):
                found = scores.load(key, lanes) * self.scale
                found = found if bias is None else found + bias
                found = found if is_seen is None else is_seen.choose(found, -inf)
                scores.store(key, found)
                peak.set(_larger(found, peak.get()))
        top = across_lanes(peak.get(), _larger)
        top = top.equal(-inf).choose(0, top)
        with code.loop(0, seen, lanes) as key:
            powers = elementary.decay(scores.load(key, lanes) - top)
            scores.store(key, powers)
            total.set(total.get() + powers)
        with code.loop((seen + lanes - 1) & -lanes, block.keys, lanes) as key:
            scores.store(key, code.constant(0, F32, lanes))
        found = across_lanes(total.get(), lambda a, b: a + b)
        return found.equal(0).choose(0, 1 / found)  # A query that may see no key gets zeros.

    def store(self, source: _Matrix, target: Memory, rows: Index, columns: int, factors: Memory | None = None) -> None:
        code, length = self.code, self.code.size(columns)
        with code.loop(0, rows) as row:
            own = source.below(row).memory
            for column in code.in_vectors(0, length, self.lanes):
                found = own.load(column, self.lanes)
                found = found if factors is None else found * factors.load(row)
                code.give_up_if(~(abs(found) < inf))
                target.store(row * length + column, found)


def _larger(first: Vector, second: Vector) -> Vector:
    return (first > second).choose(first, second)


def _can_run(call: Call) -> bool:
    fits = call.reads[1].window.shape[-2] <= _MOST_KEYS
    return fits and call.result.dtype is float32 and abs(call.params.scale) <= np.finfo(np.float32).max


def forward(call: Call) -> Launch | None:
    """A unit of work is a block of one head's queries."""
    if not _can_run(call):
        return None
    work = _Attention(call, 3, is_shared_by_blocks=True)
    code, blocks = work.code, -(-work.queries // work.height)
    scores, sums = work.scratch(work.height, work.keys), work.scratch(work.height, work.width)
    factors, out = Memory(code, code.scratch(4 * work.height), float32), code.argument(len(call.reads))
    with code.loop(code.start, code.stop) as unit:
        head, number = coordinates(unit, [0, code.size(blocks)])
        query, key, value, *_ = operands = work.operands(head)
        block = work.block(number * code.size(work.height), operands[-1])
        work.score(block, query, key, scores)
        with code.loop(0, block.rows) as row:
            factors.store(row, work.exponentiate(block, row, scores.below(row).memory, operands[-1]))
        sizes = block.rows, block.keys, code.size(work.width)
        work.multiply(scores, value.below(block.first), sums, (work.height, work.keys, work.width), sizes)
        target = Memory(code, out, float32).after((head * code.size(work.queries) + block.top) * sizes[2])
        work.store(sums, target, block.rows, work.width, factors)
    return launcher(code, work.heads * blocks, work.work)


def backward(call: Call) -> Launch | None:
    """A unit of work is a head, since all its queries add to the gradients of its keys and values."""
    if not _can_run(call):
        return None
    work = _Attention(call, 5, is_shared_by_blocks=False)
    code, lanes, (height, keys, depth, width) = work.code, work.lanes, (work.height, work.keys, work.depth, work.width)
    shares, slopes, for_query = work.scratch(height, keys), work.scratch(height, keys), work.scratch(height, depth)
    for_key, for_value = work.scratch(keys, depth), work.scratch(keys, width)
    windows = gradient_windows([each.window.shape for each in call.reads[:3]])
    flat, tall = Memory(code, code.argument(len(call.reads)), float32), max(keys + MOST_ROWS, THIN + 1)
    with code.loop(code.start, code.stop) as head:
        query, key, value, _, g, *_ = operands = work.operands(head)
        outs = [flat.after(code.size(each.offset) + head * code.size(prod(each.shape[-2:]))) for each in windows]
        for each in for_key, for_value:
            with code.loop(0, each.down * code.size(keys), lanes) as at:
                each.memory.store(at, code.constant(0, F32, lanes))
        with code.loop(0, code.size(work.queries), code.size(height)) as top:
            _, rows, first, seen = block = work.block(top, operands[-1])
            work.score(block, query, key, shares)
            work.multiply(
                g.below(top), value.below(first).turned, slopes, (height, width, keys), (rows, code.size(width), seen)
            )
            with code.loop(0, rows) as row:
                own = shares.below(row).memory
                factor = work.exponentiate(block, row, own, operands[-1])
                _differentiate(work, own, slopes.below(row).memory, seen, factor)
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


def _differentiate(work: _Attention, powers: Memory, slopes: Memory, keys: Index, factor: Vector) -> None:
    """Turn a row's powers into shares, and the gradient of those into that of the products."""
    code, lanes = work.code, work.lanes
    total = Variable(code.constant(0, F32, lanes))
    with code.loop(0, keys, lanes) as key:
        shares = powers.load(key, lanes) * factor
        powers.store(key, shares)
        total.set(total.get() + shares.equal(0).choose(0, shares * slopes.load(key, lanes)))
    mean = across_lanes(total.get(), lambda a, b: a + b)
    with code.loop(0, keys, lanes) as key:
        shares = powers.load(key, lanes)
        slopes.store(key, shares.equal(0).choose(0, (slopes.load(key, lanes) - mean) * shares * work.scale))
