"""Writes a loop as nested loops over vectors. Each value is computed in the outermost one that it can be."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import zip_longest
from math import prod
from typing import NamedTuple

from mstensor._backends.cpu.native import forms
from mstensor._backends.cpu.native.arrays import MOST_SKIPPED, Elements
from mstensor._backends.cpu.native.code import I64, Vector
from mstensor._backends.cpu.native.integers import Index, least
from mstensor._backends.cpu.native.launching import KernelCode
from mstensor._backends.cpu.native.layout import LoopLayout, specs_of
from mstensor._backends.cpu.native.lookups import look_up
from mstensor._backends.cpu.native.staging import Operands, Staging
from mstensor._backends.cpu.native.totals import Total
from mstensor._base.dtypes import WIDTHS
from mstensor._ir.op import Elementwise, Lookup, Reduction
from mstensor._ir.task import Loop, Step

_MOST_UNROLLED, _FEW_STEPS, _WORTH_UNROLLING = 4, 8, 1 << 14
_LONGEST_GATHERED, _CACHED, _LINE = 1 << 14, 1 << 20, 64


class _Point(NamedTuple):
    """Where the open loops stand, and the values known there."""

    indices: dict[int, Index]
    known: dict[int, Vector]
    lanes: int = 1

    def entering(self, axis: int, index: Index, lanes: int) -> "_Point":
        return _Point({**self.indices, axis: index}, dict(self.known), lanes)


class Nest:
    """`code` does the part of `loop` that has the shared axis from its `start` to its `stop`.

    The writes begin so many elements into their results as the `start` given here.
    """

    def __init__(self, loop: Loop, layout: LoopLayout, register_lanes: int, start: int = 0) -> None:
        self.code = code = KernelCode()
        self._loop, self._layout, self._register_lanes = loop, layout, register_lanes
        self._count = len(loop.reads)
        self._dtypes = [*(each.spec.dtype for each in loop.reads), *(step.dtype for step in loop.program)]
        specs = specs_of(loop)
        offsets = [*(each.window.offset for each in loop.reads), *(start for _ in loop.writes)]
        offsets = list(map(sum, zip_longest(offsets, layout.offsets, fillvalue=0)))
        memories = [
            Elements(code, code.argument(place), spec.dtype).after(code.size(offset, 0))
            for place, (spec, offset) in enumerate(zip(specs, offsets, strict=True))
        ]
        strides = [[code.size(each, MOST_SKIPPED) for each in axis.strides] for axis in layout.axes]
        self._operands = Operands(memories, strides)
        self._lengths = [
            code.size(layout.turns(at), -1 if at in layout.blocks else MOST_SKIPPED) for at in range(len(layout.axes))
        ]
        self._aheads = {
            place: code.size(layout.ahead(place))
            for place, spec in enumerate(specs)
            if spec.nbytes > _CACHED and not layout.is_staged(place) and layout.ahead(place)
        }
        self._shared: int | None = layout.shared
        for place in filter(self._is_worth_gathering, range(self._count)):
            self._gather(place)
        self._kept, self._folded = range(layout.kept), range(layout.kept, len(layout.axes))
        self._fits_one_vector = (
            loop.is_rowwise and layout.along == layout.kept and layout.axes[-1].length <= 2 * register_lanes
        )
        self._passes = range(0) if self._fits_one_vector else self._folded  # The loops of each pass over a row.
        self._varies = [
            {at for at, axis in enumerate(layout.axes) if axis.strides[read]}
            | ({layout.along} if layout.is_staged(read) else set())
            for read in range(self._count)
        ]
        self._rounds = [0] * self._count  # How many rounds of folds a value waits for.
        for op, _, args in loop.program:
            is_fold = isinstance(op, Reduction)
            self._varies.append(set(self._kept) if is_fold else set().union(*(self._varies[arg] for arg in args)))
            self._rounds.append(max(self._rounds[arg] for arg in args) + is_fold)
        # Costly values that wait in a result's memory for a later round, with that result's place among the arguments.
        self._parked: dict[int, int] = {}
        self.lanes = self._lanes_for(range(len(self._dtypes))) if layout.along in self._kept else 1
        self._written = [each.value for each in loop.writes]
        body: Callable[[_Point], None] = self._row
        if layout.blocks:
            body = partial(self._blocks, Staging(code, layout, self._operands, loop, 4 * register_lanes))
        outer = range(min(layout.blocks, default=layout.kept))
        self._nest(outer, _Point({}, {}), self._written, self.lanes, body)

    def _blocks(self, staging: Staging, point: _Point) -> None:
        """The loops over the blocked axes, which are the last kept ones."""
        with staging.block(point.indices, lambda axis: self._bounds(axis, point)) as (self._operands, lengths):
            self._lengths, self._shared = [lengths.get(*each) for each in enumerate(self._lengths)], None
            if not staging.is_direct:
                self._nest(self._kept[-len(lengths) :], point, self._written, self.lanes, self._row)

    def _is_worth_gathering(self, place: int) -> bool:
        """Whether a read is one short line with gaps, which every row of the loop would pick apart again."""
        line = self._layout.axes[self._layout.along]
        others = [each for each in self._layout.axes if each is not line]
        if (
            self._layout.blocks
            or self._layout.piece
            or line.strides[place] in (0, 1)
            or line.length > _LONGEST_GATHERED
        ):
            return False
        return not any(each.strides[place] for each in others) and prod(each.length for each in others) >= 256

    def _gather(self, place: int) -> None:
        code, along, source, lanes = self.code, self._layout.along, self._operands.memories[place], self._register_lanes
        line, stride = (
            Elements(code, code.scratch(self._layout.axes[along].length * source.width), source.dtype),
            self._operands.strides[along][place],
        )
        for at in code.in_vectors(0, self._lengths[along], lanes):
            line.store(at, source.load(at * stride, lanes, stride))
        self._operands.memories[place], self._operands.strides[along][place] = line, 1

    def _step(self, value: int) -> Step:
        return self._loop.program[value - self._count]

    def _row(self, point: _Point) -> None:
        length = self._layout.axes[-1].length
        if self._fits_one_vector:
            # The row stays in registers from one round to the next, so its one turn is entered only once.
            point = point.entering(self._layout.along, 0, 1 << (length - 1).bit_length())
            self.code.lanes_in_use = (
                None if length == point.lanes else self.code.first_lanes(self._lengths[-1], point.lanes)
            )
        for nth in range(1, max(self._rounds) + 1):
            self._fold([each for each in self._loop.folds if self._rounds[each] == nth], point)
        places = list(enumerate(self._loop.writes, self._count))
        wide = [(place, each.value) for place, each in places if self._folded and each.spec.size == self._loop.size]
        self._write([(place, each.value) for place, each in places if (place, each.value) not in wide], point)
        if wide:
            lanes = min(self._lanes_for([]), self._register_lanes)
            self._nest(self._passes, point, [value for _, value in wide], lanes, lambda at: self._write(wide, at))
        if self._fits_one_vector:
            self.code.lanes_in_use = None
        self._parked = {}

    def _write(self, writes: Sequence[tuple[int, int]], point: _Point) -> None:
        self._compute([value for _, value in writes], point)
        for place, value in writes:
            stride = self._operands.strides[self._layout.along][place]
            vector = point.known[value].spread(1 if stride == 0 else point.lanes)
            self._reached(place, point, vector.lanes).store(0, vector, stride)

    def _fold(self, folds: Sequence[int], point: _Point) -> None:
        """One pass over a row. Its results join what `point` knows."""
        terms = [self._step(each).args[0] for each in folds]
        needed = self._loop.behind(terms, [*point.known, *self._parked])
        is_across = self._layout.along in self._kept
        lanes, parking = (
            point.lanes if is_across or not self._passes else self._lanes_for(needed),
            self._parking(needed) if self._passes else {},
        )
        *outer, last = (self._layout.axes[axis].length for axis in self._folded)
        turns = prod(outer) * (last if is_across else -(-last // lanes))
        totals = []
        for fold, term in zip(folds, terms, strict=True):
            op = self._step(fold).op
            assert isinstance(op, Reduction)
            totals.append(Total(self.code, op, self._dtypes[term if op.gives_index else fold], lanes, turns))

        def add(at: _Point) -> None:
            places = self.code.of_index(at.indices[self._folded[-1]])
            places = places if is_across else places + self.code.counting(I64, lanes)
            for total, term in zip(totals, terms, strict=True):
                total.add(at.known[term], places, None if is_across else self.code.lanes_in_use)
            self._write([(place, value) for value, place in parking.items()], at)

        self._nest(self._passes, point, [*terms, *parking], lanes, add)
        self._parked |= parking
        for fold, total in zip(folds, totals, strict=True):
            point.known[fold] = total.of_each_lane() if is_across else total.of_all_lanes()

    def _parking(self, computed: Iterable[int]) -> dict[int, int]:
        """A costly value of this round that the last needs again, and a result that has room for it until then."""
        wide = [
            (at, each) for at, each in enumerate(self._loop.writes, self._count) if each.spec.size == self._loop.size
        ]
        again = self._loop.behind([each.value for _, each in wide], [*self._loop.folds, *self._parked])
        for value in sorted(set(again).intersection(computed), reverse=True):
            if (
                value >= self._count
                and forms.is_costly(self._step(value).op)
                and self._layout.along in self._varies[value]
            ):
                for place, write in wide:
                    if write.spec.dtype is self._dtypes[value] and place not in self._parked.values():
                        return {value: place}
        return {}

    def _lanes_for(self, values: Iterable[int]) -> int:
        length = self._layout.run
        steps = [self._step(each) for each in values if each >= self._count]
        lanes, is_costly = self._register_lanes, any(forms.is_costly(each.op) for each in steps)
        # Several vectors at a time hide the wait for each step of a costly function, or of a running total.
        is_waiting = is_costly or (self._folded and len(steps) <= _FEW_STEPS)
        # Along a fold, the last turn of every row is partial.
        turns, left = divmod(length, _MOST_UNROLLED * lanes)
        fits = turns >= (_MOST_UNROLLED if left and self._layout.along not in self._kept else 1)
        if is_waiting and fits and self._loop.size > _WORTH_UNROLLING:
            return _MOST_UNROLLED * lanes
        if not self._folded:  # Narrow types fill a register too, and so do narrow operands of a few wider steps.
            is_worth = len(steps) <= 2 * _FEW_STEPS and self._loop.size > _WORTH_UNROLLING and not is_costly
            dtypes = [x.dtype for x in specs_of(self._loop) if x.size > 1] if is_worth else self._dtypes
            lanes *= max(4 // max(map(WIDTHS.__getitem__, dtypes)), 1)
        return min(lanes, 1 << (length - 1).bit_length())

    def _nest(
        self, axes: range, point: _Point, wanted: Sequence[int], lanes: int, body: Callable[[_Point], None]
    ) -> None:
        self._compute(wanted, point)
        if not axes:
            body(point)
            return
        axis, code = axes[0], self.code
        start, stop = self._bounds(axis, point)
        if axis != self._layout.along or lanes == 1:
            with code.loop(start, stop) as index:
                self._nest(axes[1:], point.entering(axis, index, point.lanes), wanted, lanes, body)
            return

        def vector(index: Index) -> None:
            self._nest(axes[1:], point.entering(axis, index, lanes), wanted, lanes, body)

        operands, self._operands = self._operands, self._operands.at(point.indices)
        self._in_vectors(axis, (start, stop), lanes, vector)
        self._operands = operands

    def _in_vectors(self, axis: int, bounds: tuple[Index, Index], lanes: int, body: Callable[[Index], None]) -> None:
        code, (start, stop) = self.code, bounds
        length, is_cut = self._layout.run, self._layout.piece is not None and axis == self._folded[0]
        if length > lanes and length % lanes and not self._folded and not self._loop.donated:
            # The last vector overlaps the one before, which is quicker than a mask and stores the same values.
            end = self._lengths[axis] - lanes
            with code.loop(start, stop, lanes) as index:
                body(least(index, end))
            return
        last = stop & -lanes
        if length >= lanes:
            with code.loop(start, last, lanes) as index:
                body(index)
        if length % lanes or is_cut:
            with code.when(last < stop), code.using(code.first_lanes(stop - last, lanes)):
                body(last)

    def _bounds(self, axis: int, point: _Point) -> tuple[Index, Index]:
        layout, length = self._layout, self._lengths[axis]
        if axis == self._shared:
            return self.code.start, self.code.stop
        if layout.piece is not None and axis == self._folded[0]:
            return 0, least(self.code.size(layout.piece.total) - point.indices[layout.piece.axis] * length, length)
        return 0, length

    def _compute(self, wanted: Iterable[int], point: _Point) -> None:
        """Add to what `point` knows as much of the way to `wanted` as its loops allow."""
        known = point.known
        needed = self._loop.behind(wanted, known, leaves=self._parked)
        for value in needed:
            varies = set(range(len(self._layout.axes))) if value in self._parked else self._varies[value]
            if not varies <= point.indices.keys():
                continue
            if value < self._count or value in self._parked:
                known[value] = self._load(self._parked.get(value, value), point)
                continue
            op, dtype, args = self._step(value)
            if isinstance(op, Lookup) and args[-1] in known:
                tables = [self._operands.memories[each] for each in args[:-1]]
                known[value] = look_up(self.code, op, known[args[-1]], tables)
            elif isinstance(op, Elementwise) and all(arg in known for arg in args):
                known[value] = forms.apply(op, [known[arg] for arg in args], dtype)

    def _load(self, place: int, point: _Point) -> Vector:
        stride = self._operands.strides[self._layout.along][place]
        lanes = 1 if stride == 0 else point.lanes
        return self._reached(place, point, lanes).load(0, lanes, stride)

    def _reached(self, place: int, point: _Point, lanes: int) -> Elements:
        """An operand from a point on. A processor does not foresee short runs, so later ones are asked for."""
        memory = self._operands.memories[place].after(self._operands.position(place, point.indices))
        stride = self._operands.strides[self._layout.along][place]
        if place in self._aheads and lanes > 1 and isinstance(stride, int):
            for at in range(0, lanes * abs(stride), _LINE // memory.width):
                memory.prefetch(self._aheads[place] + at, level=1)
        return memory
