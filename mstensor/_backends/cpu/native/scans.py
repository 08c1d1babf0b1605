"""Running sums and products, and whole products, along the second of three axes. Those of floats run in float64."""

from collections.abc import Iterator
from functools import reduce
from operator import add, mul

from mstensor._backends.cpu.native import forms, jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import I32, I64, Variable, Vector
from mstensor._backends.cpu.native.integers import Index, coordinates, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher
from mstensor._backends.cpu.native.products import operand
from mstensor._base.dtypes import KINDS, float32, float64, int64
from mstensor._ir.task import Call
from mstensor._ops.scans import CUMULATIVE_SUM

# The most lines side by side that one unit of work takes, and how far ahead memory is asked for.
_WIDEST, _AHEAD = 512, 512
# A float64 within this power of 2 stays in range when it is multiplied by another, or by so many float32.
_STEP, _UNCHECKED = 400, 4


class _Total:
    """A running sum or product. A product of floats is `value` times 2 to the power of `_STEP * level`."""

    def __init__(self, call: Call, value: Vector, level: Vector | None = None) -> None:
        self._combine = add if call.op is CUMULATIVE_SUM else mul
        self.value, self.level = Variable(value), Variable(level) if level else None
        self._scale = Variable(_scale(level)) if level else None

    def take_in(self, *terms: Vector) -> None:
        before = self.value.get()
        after = self._combine(before, reduce(self._combine, (each.to(before.element) for each in terms)))
        self.value.set(after)
        if self.level and self._scale:
            with after.code.when(((abs(after) > 2.0**_STEP) | (abs(after) < 2.0**-_STEP) & after.unequal(0)).any()):
                steps = ((abs(after).reinterpreted("i") >> 52) - 1023).to(I32) / _STEP
                self.value.set(after * _scale(-steps.to(I64)))
                self.level.set(self.level.get() + steps.to(I64))
                self._scale.set(_scale(self.level.get()))

    def result(self) -> Vector:
        return self.value.get() * self._scale.get() if self._scale else self.value.get()


def _scale(level: Vector) -> Vector:
    """Two levels are beyond any float32."""
    return (level.intrinsic("smax", -2).intrinsic("smin", 2) * _STEP + 1023 << 52).reinterpreted("f")


def _halves(vector: Vector) -> list[Vector]:
    return [vector.shuffled(range(at, at + vector.lanes // 2)) for at in (0, vector.lanes // 2)]


def scan(call: Call) -> Launch | None:
    """A unit of work is a band of lines. Their totals wait in registers if they are few, and else in scratch memory."""
    (outer, length, inner), dtype, is_sum = call.reads[0].window.shape, call.result.dtype, call.op is CUMULATIVE_SUM
    is_float = KINDS[dtype] == "f"
    if is_float and not is_sum and dtype is not float32:
        return None
    code, wide, is_running = KernelCode(), float64 if is_float else dtype, call.result.shape[1] == length
    lanes, element = jit.processor().lanes, forms.element_of(wide)
    x, out = operand(code, call, 0), Elements(code, code.argument(1), dtype)
    rows, columns, bands = code.size(length), code.size(inner, lanes), -(-inner // _WIDEST)
    # A whole product of few lines takes several rows at a time, each into a total of its own.
    together = 1 if is_running else 1 << max(min(lanes // inner, length // 4), 1).bit_length() - 1
    start = [code.constant(-0.0 if is_sum else 1, element, min(inner * together, lanes))]
    start += [code.constant(0, I64, start[0].lanes)] * (is_float and not is_sum)

    def turns() -> Iterator[tuple[Index, int]]:
        """Each turn's first row, and how many times `together` rows it takes."""
        first: Index = 0
        for count in (1,) if is_running else (_UNCHECKED, 1):
            with code.loop(first, first := rows & -count * together, count * together) as row:
                yield row, count

    def step(total: _Total, source: Elements, target: Elements, count: int) -> None:
        terms = []
        for each in range(count):
            source.prefetch(columns * (together * each) + (_AHEAD if bands == 1 else columns * count))
            term = source.load(columns * (together * each), start[0].lanes)
            terms.append(term if code.lanes_in_use is None else code.lanes_in_use.choose(term, 1))
        total.take_in(*terms)
        if is_running:
            target.prefetch(_AHEAD if bands == 1 else columns)
            target.store(0, total.result())

    def in_registers(source: Elements, target: Elements) -> None:
        total, whole = _Total(call, *start), rows & -together
        for row, count in turns():
            step(total, source.after(row * inner), target.after(row * inner), count)
        if length % together:
            with code.using(code.first_lanes((rows - whole) * inner, start[0].lanes)):
                step(total, source.after(whole * inner), target, 1)
        for _ in range(together.bit_length() - 1):
            low, high = _halves(total.value.get())
            total = _Total(call, low, add(*_halves(total.level.get())) if total.level else None)
            total.take_in(high)
        if not is_running:
            target.store(0, total.result())

    def in_scratch(source: Elements, target: Elements, width: Index) -> None:
        parts = [Elements(code, code.scratch(8 * (_WIDEST + lanes)), each) for each in (wide, int64)[: len(start)]]

        def keep(at: Index, total: _Total) -> None:
            with code.using(None):
                for part, variable in zip(parts, filter(None, (total.value, total.level)), strict=True):
                    part.store(at, variable.get())

        def kept(at: Index) -> _Total:
            with code.using(None):
                return _Total(call, *(part.load(at, lanes) for part in parts))

        with code.loop(0, width, lanes) as at:
            keep(at, _Total(call, *start))
        for row, count in turns():
            for at in code.in_vectors(0, width, lanes):
                step(total := kept(at), source.after(row * columns + at), target.after(row * columns + at), count)
                keep(at, total)
        for at in () if is_running else code.in_vectors(0, width, lanes):
            target.store(at, kept(at).result())

    with code.loop(code.start, code.stop) as unit:
        layer, band = coordinates(unit, [0, code.size(bands, 1)])
        left = band * _WIDEST
        source = x.after(layer * rows * columns + left)
        target = out.after(layer * (rows if is_running else 1) * columns + left)
        if inner <= lanes:
            in_registers(source, target)
        else:
            in_scratch(source, target, least(columns - left, _WIDEST))
    return launcher(code, outer * bands, call.reads[0].spec.size * (2 + lanes // (inner * together)))
