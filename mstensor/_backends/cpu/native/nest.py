"""Writes a loop as nested loops over vectors. Each value is computed in the outermost one that it can be."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import NamedTuple

from mstensor._backends.cpu.native import forms
from mstensor._backends.cpu.native.arrays import Argument
from mstensor._backends.cpu.native.code import I32, I64, Code, Index, Vector
from mstensor._backends.cpu.native.layout import Layout
from mstensor._backends.cpu.native.totals import Total
from mstensor._ir.op import Elementwise, Reduction
from mstensor._ir.task import Loop, Step

# Several running totals hide the wait for each addition, unless other work does.
_MOST_UNROLLED, _FEW_STEPS = 4, 8
_WORTH_KEEPING = {"exp", "expm1", "log", "log1p", "tanh", "sigmoid", "erf", "pow", "sin", "cos"}


class _Point(NamedTuple):
    """Where the open loops stand, and the values known there."""

    indices: dict[int, Index]
    known: dict[int, Vector]
    lanes: int = 1

    def entering(self, axis: int, index: Index, lanes: int) -> "_Point":
        return _Point({**self.indices, axis: index}, dict(self.known), lanes)


class Nest:
    """`code` does the part of `loop` that has the shared axis from `%start` to `%stop`."""

    def __init__(self, loop: Loop, layout: Layout, register_lanes: int) -> None:
        self.code = Code()
        self._loop, self._layout, self._register_lanes = loop, layout, register_lanes
        self._count = len(loop.reads)
        self._dtypes = [*(each.spec.dtype for each in loop.reads), *(step.dtype for step in loop.program)]
        dtypes = [*self._dtypes[: self._count], *(each.spec.dtype for each in loop.writes)]
        self._arguments = [Argument(self.code, place, dtype) for place, dtype in enumerate(dtypes)]
        self._kept, self._folded = range(layout.kept), range(layout.kept, len(layout.axes))
        self._fits_one_vector = (
            loop.is_rowwise and layout.along == layout.kept and layout.axes[-1].length <= 2 * register_lanes
        )
        self._passes = range(0) if self._fits_one_vector else self._folded  # The loops of each pass over a row.
        self._varies = [
            {at for at, axis in enumerate(layout.axes) if axis.strides[read]} for read in range(self._count)
        ]
        self._rounds = [0] * self._count  # How many rounds of folds a value waits for.
        for op, _, args in loop.program:
            is_fold = isinstance(op, Reduction)
            self._varies.append(set(self._kept) if is_fold else set().union(*(self._varies[arg] for arg in args)))
            self._rounds.append(max(self._rounds[arg] for arg in args) + is_fold)
        # Costly values that wait in a result's memory for a later round, with that result's place among the arguments.
        self._parked: dict[int, int] = {}
        self.lanes = self._lanes_for(range(len(self._dtypes))) if layout.along in self._kept else 1
        self._nest(self._kept, _Point({}, {}), [each.value for each in loop.writes], self.lanes, self._row)

    def _step(self, value: int) -> Step:
        return self._loop.program[value - self._count]

    def _row(self, point: _Point) -> None:
        length = self._layout.axes[-1].length
        if self._fits_one_vector:
            # The row stays in registers from one round to the next, so its one turn is entered only once.
            point = point.entering(self._layout.along, 0, 1 << (length - 1).bit_length())
            self.code.lanes_in_use = None if length == point.lanes else self.code.counting(I32, point.lanes) < length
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

    def _write(self, writes: Sequence[tuple[int, int]], point: _Point) -> None:
        self._compute([value for _, value in writes], point)
        for place, value in writes:
            stride = self._layout.axes[self._layout.along].strides[place]
            self._arguments[place].store(
                self._position(place, point), point.known[value].spread(point.lanes if stride else 1), stride
            )

    def _fold(self, folds: Sequence[int], point: _Point) -> None:
        """One pass over a row. Its results join what `point` knows."""
        terms = [self._step(each).args[0] for each in folds]
        needed = self._loop.behind(terms, [*point.known, *self._parked])
        is_across = self._layout.along in self._kept
        lanes, parking = (
            point.lanes if is_across or not self._passes else self._lanes_for(needed),
            self._parking(needed) if self._passes and not is_across else {},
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
                total.add(at.known[term], places)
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
                and self._step(value).op.name in _WORTH_KEEPING
                and self._layout.along in self._varies[value]
            ):
                for place, write in wide:
                    if write.spec.dtype is self._dtypes[value] and place not in self._parked.values():
                        return {value: place}
        return {}

    def _lanes_for(self, values: Iterable[int]) -> int:
        length = self._layout.axes[self._layout.along].length
        steps = [self._step(each) for each in values if each >= self._count]
        is_light = len(steps) <= _FEW_STEPS and not any(each.op.name in _WORTH_KEEPING for each in steps)
        lanes = self._register_lanes
        if self._folded and is_light and length >= _MOST_UNROLLED * lanes and self._loop.size > 1 << 14:
            return _MOST_UNROLLED * lanes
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
        length, is_cut = self._layout.axes[axis].length, self._layout.piece is not None and axis == self._folded[0]
        last: Index = stop - stop % lanes if isinstance(stop, int) else code.value(f"and i64 {stop}, {-lanes}")
        if length >= lanes:
            with code.loop(start, last, lanes) as index:
                self._nest(axes[1:], point.entering(axis, index, lanes), wanted, lanes, body)
        if length % lanes or is_cut:
            with code.when(code.value(f"icmp slt i64 {last}, {stop}")):
                code.lanes_in_use = code.counting(I32, lanes) < code.of_index(code.index((stop, 1), (last, -1))).to(I32)
                self._nest(axes[1:], point.entering(axis, last, lanes), wanted, lanes, body)
                code.lanes_in_use = None

    def _bounds(self, axis: int, point: _Point) -> tuple[Index, Index]:
        layout, length = self._layout, self._layout.axes[axis].length
        if axis == layout.shared:
            return "%start", "%stop"
        if layout.piece is not None and axis == self._folded[0]:
            left = self.code.index((layout.piece.total, 1), (point.indices[layout.piece.axis], -length))
            return 0, self.code.least(left, length)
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
            if isinstance(op, Elementwise) and all(arg in known for arg in args):
                known[value] = forms.apply(op, [known[arg] for arg in args], dtype)

    def _load(self, place: int, point: _Point) -> Vector:
        stride = self._layout.axes[self._layout.along].strides[place]
        return self._arguments[place].load(self._position(place, point), point.lanes if stride else 1, stride)

    def _position(self, place: int, point: _Point) -> Index:
        offset = self._loop.reads[place].window.offset if place < self._count else 0
        terms = [(index, self._layout.axes[axis].strides[place]) for axis, index in point.indices.items()]
        return self.code.index((offset, 1), *terms)
