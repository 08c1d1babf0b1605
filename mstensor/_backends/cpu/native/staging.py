"""Runs a loop block by block. Each operand that does not lie along the vectors passes through scratch memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from math import gcd
from typing import NamedTuple

from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.integers import Index, choose, dot, least
from mstensor._backends.cpu.native.launching import KernelCode
from mstensor._backends.cpu.native.layout import LoopLayout
from mstensor._backends.cpu.native.shuffling import copier, pattern_of
from mstensor._ir.task import Loop

_MOST_LINES = 16


class Operands(NamedTuple):
    """Where the reads and writes lie, and for each axis their strides."""

    memories: list[Elements]
    strides: list[list[Index]]

    def position(self, place: int, indices: Mapping[int, Index]) -> Index:
        return dot(indices.values(), [self.strides[axis][place] for axis in indices])

    def at(self, indices: Mapping[int, Index]) -> "Operands":
        """From a point on, so that an inner loop adds only its own index."""
        memories = [each.after(self.position(place, indices)) for place, each in enumerate(self.memories)]
        return Operands(memories, [[0] * len(each) if at in indices else each for at, each in enumerate(self.strides)])


class Staging:
    """Within a block, the axis `along` and the woven ones are one, and the blocked axes count from its corner.

    If `is_direct`, the loop is a copy whose other operand stands in for the scratch memory, and a block needs no body.
    """

    def __init__(
        self, code: KernelCode, layout: LoopLayout, operands: Operands, loop: Loop, register_bytes: int
    ) -> None:
        self._code, self._layout, self._operands = code, layout, operands
        self._reads, self._register_bytes = len(loop.reads), register_bytes
        self._inner = [axis for axis in range(min(layout.blocks), len(layout.axes)) if axis != layout.along]
        self._staged = [place for place in range(len(operands.memories)) if layout.is_staged(place)]
        self._seen = Operands(list(operands.memories), [list(each) for each in operands.strides])
        self._longest = {axis: code.size(layout.longest(axis)) for axis in (*self._inner, layout.along)}
        self.is_direct = loop.is_copy and not loop.donated and self._can_be_direct()
        aside = [] if self.is_direct else self._staged
        for place in aside:
            self._set_aside(place)
        self._moved_by = {place: self._moving(place) for place in aside if place < self._reads}
        for place, axes in self._moved_by.items():
            if not axes:
                self._copy(place, {}, self._longest)

    @contextmanager
    def block(
        self, indices: Mapping[int, Index], bounds: Callable[[int], tuple[Index, Index]]
    ) -> Iterator[tuple[Operands, dict[int, Index]]]:
        """Repeats its body for each block within the open loops. Gives the operands there, and the blocked lengths.

        `bounds` gives those of an axis's loop, which for a blocked axis counts blocks.
        """
        code, layout, along, seen = self._code, self._layout, self._layout.along, self._seen
        counts = self._longest | {axis: bounds(axis)[1] for axis in range(layout.kept, len(layout.axes))}
        for place, axes in self._moved_by.items():
            if axes and axes.isdisjoint(layout.blocks):
                self._copy(place, indices, counts)
        corner = dict(indices)
        with ExitStack() as loops:
            for axis, step in sorted(layout.blocks.items(), reverse=True):
                number, size = loops.enter_context(code.loop(*bounds(axis))), code.size(step)
                corner[axis] = number * size
                rest = code.size(layout.axes[axis].length) - corner[axis]
                counts[axis] = choose(rest < size * 2, rest, size)
            for place, memory in enumerate(self._operands.memories):
                if place not in self._staged:
                    seen.memories[place] = memory.after(
                        self._operands.position(place, {axis: corner[axis] for axis in layout.blocks})
                    )
                    seen.strides[along][place] = layout.flat_stride(place) or 0
                elif not self._moved_by.get(place, set()).isdisjoint(layout.blocks):
                    self._copy(place, corner, counts)
            yield seen, {axis: counts[axis] * (layout.points if axis == along else 1) for axis in layout.blocks}
            for place in self._staged:
                if place >= self._reads or self.is_direct:
                    self._copy(place, corner, counts)

    def _can_be_direct(self) -> bool:
        """Whether a copy's one staged operand has tiles of whole vectors, and its other one lines without gaps."""
        layout = self._layout
        if len(self._staged) != 1 or layout.flat_stride(1 - (place := self._staged[0])) != 1:
            return False
        lanes = self._register_bytes // self._operands.memories[place].width
        return self._tile(place, layout.partner(place), lanes)[0] * layout.points % lanes == 0

    def _moving(self, place: int) -> set[int]:
        """The axes whose loops must copy a read again. None does if the outer loops repeat its one block."""
        layout = self._layout
        axes = {at for at in range(layout.kept) if layout.axes[at].strides[place]}
        is_repeated = min(layout.blocks) > 0 and all(at in layout.blocks and layout.turns(at) == 1 for at in axes)
        return set() if is_repeated else axes

    def _set_aside(self, place: int) -> None:
        """Give an operand scratch memory for its largest block."""
        code, layout, seen, memory = self._code, self._layout, self._seen, self._operands.memories[place]
        lanes, size = self._register_bytes // memory.width, layout.longest(layout.along) * layout.points
        size += lanes + -size % lanes
        for axis in reversed(range(len(layout.axes))):
            seen.strides[axis][place] = int(axis == layout.along)
            if axis in self._inner and layout.axes[axis].strides[place]:
                seen.strides[axis][place], size = code.size(size), size * layout.longest(axis)
        seen.memories[place] = Elements(code, code.scratch(size * memory.width), memory.dtype)

    def _copy(self, place: int, corner: Mapping[int, Index], counts: Mapping[int, Index]) -> None:
        """Copy an operand's block to its scratch memory, or a write's back."""
        code, layout, memory = self._code, self._layout, self._operands.memories[place]
        lanes, partner = self._register_bytes // memory.width, layout.partner(place)
        rows, lines = self._tile(place, partner, lanes)
        pattern, starts = pattern_of(lines, rows, memory.width, lanes)
        indices: dict[int, Index] = {}
        lying, other, start = (self._operands, 1 - place, corner) if self.is_direct else (self._seen, place, {})
        with ExitStack() as loops:
            for axis in self._inner:
                if layout.axes[axis].strides[place]:
                    step = len(lines) if axis == partner else 1
                    index = loops.enter_context(code.loop(0, counts[axis], step))
                    indices[axis] = least(index, counts[axis] - step) if step > 1 else index
            code.invoke(
                copier(pattern, place >= self._reads),
                memory.after(self._operands.position(place, corner) + self._operands.position(place, indices)).address,
                code.table(starts),
                self._operands.strides[layout.along][place],
                counts[layout.along],
                lying.memories[other].after(lying.position(other, start) + lying.position(other, indices)).address,
                0 if partner is None else lying.strides[partner][other],
                code.size(layout.ahead(place)),
            )

    def _tile(self, place: int, partner: int | None, lanes: int) -> tuple[int, Sequence[Sequence[int]]]:
        """How many rows a tile has, and its offsets: a line of those rows for each of a few steps along `partner`."""
        layout = self._layout
        # A tile fills whole vectors, both of its lines and of the memory that it comes from.
        gap = abs(layout.axes[layout.along].strides[place]) or lanes
        rows, count, step = max(lanes // gcd(layout.points, lanes), lanes >> gap.bit_length() - 1), 1, 0
        if partner is not None:
            step, rows = layout.axes[partner].strides[place], max(lanes >> (layout.points - 1).bit_length(), 1)
            count = min(layout.shortest(partner), -(-lanes // abs(step)), _MOST_LINES)
        rows = min(rows, layout.shortest(layout.along))
        axes = [(rows, layout.axes[layout.along].strides), *layout.woven]
        line = list(map(sum, product(*([at * strides[place] for at in range(dim)] for dim, strides in axes))))
        return rows, [[each + at * step for each in line] for at in range(count)]
