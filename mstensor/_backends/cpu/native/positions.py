"""Primitives that give a position for each element: counted, or found by a search."""

from collections.abc import Callable

from mstensor._backends.cpu.native import jit
from mstensor._backends.cpu.native.code import I64, Variable, Vector
from mstensor._backends.cpu.native.epilogues import STRETCH, Epilogue, flat_epilogue
from mstensor._backends.cpu.native.integers import Index, coordinates, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher
from mstensor._backends.cpu.native.products import operand
from mstensor._ir.task import Call

# A search waits for each load, so it follows several vectors at once.
_SEARCHED = 32


def count(call: Call) -> Launch:
    code, lanes = KernelCode(), jit.processor().lanes
    return _for_each(code, call, lanes, 1, lambda at: code.of_index(at) + code.counting(I64, lanes))


def search(call: Call) -> Launch:
    """By halving, in as many steps for any value. As in sorting, NaN is larger than any number."""
    code, length = KernelCode(), call.reads[0].spec.size
    x, values = operand(code, call, 0), operand(code, call, 1)

    def found(at: Index) -> Vector:
        wanted = values.load(at, _SEARCHED)

        def is_before(places: Vector) -> Vector:
            met = x.gather(places)
            return _is_less(met, wanted) if call.params == "left" else ~_is_less(wanted, met)

        low, rest = Variable(code.constant(0, I64, _SEARCHED)), Variable(code.of_index(code.size(length)))
        with code.loop(0, code.size((length - 1).bit_length())):
            middle = low.get() + (half := rest.get() >> 1)
            low.set(is_before(middle).choose(middle, low.get()))
            rest.set(rest.get() - half)
        return low.get() + is_before(low.get()).to(I64)

    return _for_each(code, call, _SEARCHED, 8 * length.bit_length(), found)


def _is_less(a: Vector, b: Vector) -> Vector:
    return (a < b) | (b.is_nan() & ~a.is_nan())


def _for_each(code: KernelCode, call: Call, lanes: int, steps: int, result_at: Callable[[Index], Vector]) -> Launch:
    """A unit of work is a stretch of a row, which is as long as the epilogue's reads allow."""
    loop = flat_epilogue(call)
    epilogue = Epilogue(code, loop, len(call.reads))
    columns, stretches = code.size(loop.shape[-1]), -(-loop.shape[-1] // STRETCH)
    with code.loop(code.start, code.stop) as unit:
        number, stretch = coordinates(unit, [0, code.size(stretches, 1)])
        row, first = epilogue.row(number), stretch * STRETCH
        for column in code.in_vectors(first, least(first + STRETCH, columns), lanes):
            epilogue.apply(row, column, result_at(number * columns + column))
    return launcher(code, loop.size // loop.shape[-1] * stretches, loop.size * (steps + len(loop.program)))
