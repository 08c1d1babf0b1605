"""Vectors that hold several whole short rows, such as pixels with their channels, so that no lane is idle."""

from itertools import product
from math import prod

from mstensor._backends.cpu.native.arrays import Memory
from mstensor._backends.cpu.native.code import Vector
from mstensor._backends.cpu.native.integers import Index
from mstensor._backends.cpu.native.launching import KernelCode
from mstensor._backends.cpu.native.layout import Layout

_MOST_LANES = 112


class Weave:
    """A vector has `turn` rows of `points` points each."""

    def __init__(self, code: KernelCode, layout: Layout) -> None:
        self._code, self._layout = code, layout
        self.points = prod(each.length for each in layout.woven)
        most_rows = min(_MOST_LANES // self.points, layout.axes[-1].length, 16)
        self.turn = 1 << most_rows.bit_length() - 1

    def load(self, memory: Memory, place: int, position: Index, stride: Index) -> Vector:
        """A read's elements, from one stretch of memory if they are close, and else from one for each point."""
        code, woven, down = self._code, self._layout.woven, self._layout.axes[-1].strides[place]
        indices = product(*(range(each.length) for each in woven))
        row = [sum(at * axis.strides[place] for at, axis in zip(each, woven, strict=True)) for each in indices]
        offsets = [at * down + each for at in range(self.turn) for each in row]
        if not any(offsets):
            return memory.load(position)
        if max(offsets) - min(offsets) < 2 * len(offsets):
            return memory.pick(position, offsets)
        starts, mask = list(dict.fromkeys(row)), code.lanes_in_use
        with code.using(mask and mask.shuffled(range(0, mask.lanes, self.points))):
            lanes = self.turn if down else 1
            first, *others = (memory.load(position + code.size(each), lanes, stride) for each in starts)
        places = [starts.index(each) * lanes + at % lanes for at in range(self.turn) for each in row]
        return first.followed_by(others).shuffled(places)
