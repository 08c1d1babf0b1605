"""Products of stacks of small matrices, as in attention. BLAS would take them one by one, and pack each."""

from collections.abc import Callable, Sequence
from math import prod

from mstensor._backends.cpu.memory import allocator
from mstensor._backends.cpu.native import jit, tiles
from mstensor._backends.cpu.native.arrays import Argument
from mstensor._backends.cpu.native.code import Code, Index, Vector
from mstensor._base.dtypes import Array, float32
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.task import Call, Kernel, Loop, Read, Step, Write
from mstensor._ir.window import whole
from mstensor._ops.table import CONVERT

_FEWEST_MATRICES = 4
# The right-hand matrix is read again for each few rows, so it must stay in the cache.
_LARGEST_MATRIX = 1 << 16


def copying(read: Read, result: Spec) -> Loop:
    """A loop that stores what a window shows."""
    return Loop(read.window.shape, (), (read,), (Step(CONVERT, result.dtype, (0,)),), (Write(result, 1),), False)


def can_run(call: Call) -> bool:
    *stack, depth, columns = call.reads[1].window.shape
    fits = depth <= tiles.LONGEST_SUM and depth * columns <= _LARGEST_MATRIX and columns >= jit.processor().lanes
    return fits and call.result.dtype is float32 and prod(stack) >= _FEWEST_MATRICES


def prepare(call: Call, prepare_loop: Callable[[Loop], Kernel]) -> Kernel:
    left, right = call.reads
    if right.window.strides[-1] != 1:
        stored = spec_of(right.window.shape, float32, call.result.device)
        store = prepare_loop(copying(right, stored))
        multiply = prepare(call._replace(reads=(left, Read(stored, whole(stored.shape)))), prepare_loop)
        return lambda a, b: multiply(a, store(b))

    (*stack, rows, columns), depth = call.result.shape, left.window.shape[-1]
    code, tile = Code(), tiles.best_tile(rows, columns)
    a, b, out = (Argument(code, place, float32) for place in range(3))
    counts = *stack, -(-columns // tile.width), -(-rows // tile.rows)
    with code.loop("%start", "%stop") as unit:
        *layer, across, down = code.coordinates(unit, counts)
        # The last tile of each axis overlaps the one before.
        top = code.least(code.index((down, tile.rows)), rows - tile.rows)
        first = code.least(code.index((across, tile.width)), columns - tile.width)

        def position(read: Read, row: Index, column: Index) -> Index:
            return code.index((read.window.offset, 1), *zip((*layer, row, column), read.window.strides, strict=True))

        def factors(term: Index) -> tuple[Sequence[Vector], Sequence[Vector]]:
            in_a, in_b = position(left, top, term), position(right, term, first)
            numbers = [a.load(code.index((in_a, 1), (at, left.window.strides[-2]))) for at in range(tile.rows)]
            return numbers, [b.load(code.index((in_b, 1), (at, tile.lanes)), tile.lanes) for at in range(tile.vectors)]

        corner = position(Read(call.result, whole(call.result.shape)), top, first)
        tiles.multiply(code, tile, depth, factors, out, corner, columns)
    launch, allocate = jit.launcher(code, prod(counts), 1, call.result.size * depth // 4), allocator(call.result)

    def run(a: Array, b: Array) -> Array:
        launch((a, b, result := allocate()))
        return result

    return run
