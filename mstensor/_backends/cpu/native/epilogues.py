"""The elementwise steps that follow a primitive, applied to its results while they are in registers or in the cache."""

from collections.abc import Sequence

from mstensor._backends.cpu.native import forms
from mstensor._backends.cpu.native.arrays import MOST_SKIPPED, Elements
from mstensor._backends.cpu.native.code import Vector
from mstensor._backends.cpu.native.integers import Index, coordinates, dot
from mstensor._backends.cpu.native.launching import KernelCode
from mstensor._backends.cpu.native.lookups import look_up
from mstensor._ir.op import Elementwise, Lookup
from mstensor._ir.task import Call, Loop, Read, Write
from mstensor._ir.window import Window, merge_axes, whole

# The most elements of a row that one unit of work takes.
STRETCH = 1 << 12


def epilogue_of(call: Call) -> Loop:
    """A call's epilogue, or one without steps that stores its result."""
    shape = call.result.shape
    return call.epilogue or Loop(
        shape, (), (Read(call.result, whole(shape)),), (), (Write(call.result, 0),), call.exact
    )


def flat_epilogue(call: Call) -> Loop:
    """`epilogue_of`, over as few axes as its reads allow."""
    loop = epilogue_of(call)
    *windows, points = merge_axes([*(each.window for each in loop.reads), whole(loop.shape)])
    reads = tuple(read._replace(window=window) for read, window in zip(loop.reads, windows, strict=True))
    return loop._replace(shape=points.shape, reads=reads)


class Epilogue:
    """Sees the result as a matrix, whose columns are the axis `along` and whose rows are all the others.

    Any axis after `along` has length 1. The loop's other reads and its writes follow the kernel's `operands`.
    """

    def __init__(self, code: KernelCode, loop: Loop, operands: int, along: int = -1) -> None:
        self._code, self._loop, along = code, loop, along % len(loop.shape)
        specs = [each.spec for each in loop.reads[1:]] + [each.spec for each in loop.writes]
        windows = [*(each.window for each in loop.reads[1:]), *[whole(loop.shape)] * len(loop.writes)]
        outer = merge_axes([Window(loop.shape[:along], each.strides[:along]) for each in windows])
        self._shape = [code.size(each) for each in outer[0].shape]
        self._down = [[code.size(stride, 0) for stride in each.strides] for each in outer]
        self._across = [code.size(each.strides[along], MOST_SKIPPED) for each in windows]
        self._memories = [
            Elements(code, code.argument(place), spec.dtype).after(code.size(window.offset, 0))
            for place, (spec, window) in enumerate(zip(specs, windows, strict=True), operands)
        ]
        # What is the same at every point is computed once.
        self._fixed = {
            at: self._memories[at - 1].load(0)
            for at, each in enumerate(loop.reads)
            if at and not any(each.window.strides)
        }
        self._compute(self._fixed)

    def _compute(self, values: dict[int, Vector]) -> None:
        for at, (op, dtype, args) in enumerate(self._loop.program, len(self._loop.reads)):
            assert isinstance(op, Elementwise)
            if at in values or not all(each in values for each in args):
                continue
            if isinstance(op, Lookup):
                values[at] = look_up(self._code, op, values[args[-1]], [self._memories[x - 1] for x in args[:-1]])
            else:
                values[at] = forms.apply(op, [values[each] for each in args], dtype)

    def row(self, number: Index) -> list[Elements]:
        """Where a row starts in each read and write."""
        place = coordinates(number, self._shape)
        return [each.after(dot(place, strides)) for each, strides in zip(self._memories, self._down, strict=True)]

    def apply(self, row: Sequence[Elements], column: Index, result: Vector) -> None:
        """Finish one vector of a row."""
        count = len(self._loop.reads) - 1
        values = {0: result, **self._fixed}
        for at, (memory, stride) in enumerate(zip(row[:count], self._across, strict=False), 1):
            if at not in values:
                values[at] = memory.load(dot([column], [stride]), 1 if stride == 0 else result.lanes, stride)
        self._compute(values)
        for memory, write in zip(row[count:], self._loop.writes, strict=True):
            memory.store(column, values[write.value].spread(result.lanes))

    def block(
        self,
        results: Elements,
        pitch: Index,
        corner: Sequence[Index],
        size: Sequence[Index],
        lanes: int,
        is_ragged: bool,
    ) -> None:
        """Finish the rows and columns from `corner` on, which wait in `results`."""
        with self._code.loop(0, size[0]) as down:
            row, own = self.row(corner[0] + down), results.after(down * pitch)
            for across in self._code.in_vectors(0, size[1], lanes, is_ragged):
                self.apply(row, corner[1] + across, own.load(across, lanes))
