"""Running sums and products, and whole products, along the second of three axes. Those of floats run in float64."""

from mstensor._backends.cpu.native import forms, jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import Variable, Vector
from mstensor._backends.cpu.native.integers import coordinates, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher
from mstensor._backends.cpu.native.products import operand
from mstensor._base.dtypes import KINDS, float32, float64
from mstensor._ir.task import Call
from mstensor._ops.scans import CUMULATIVE_SUM

# The most lines side by side that one unit of work takes, and how far ahead memory is asked for.
_WIDEST, _AHEAD = 512, 512
# No float32 takes a product from within these bounds out of float64's range. One that leaves them goes to NumPy.
_SMALLEST, _LARGEST = 1e-250, 1e250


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
    totals = Elements(code, code.scratch(8 * (_WIDEST + lanes) * (inner > lanes)), wide)

    def step(before: Vector, source: Elements, target: Elements) -> Vector:
        source.prefetch(_AHEAD if bands == 1 else columns)
        term = source.load(0, before.lanes).to(element)
        after = before + term if is_sum else before * term
        if is_float and not is_sum:
            code.give_up_if((abs(after) > _LARGEST) | ((abs(after) < _SMALLEST) & after.unequal(0)))
        if is_running:
            target.prefetch(_AHEAD if bands == 1 else columns)
            target.store(0, after)
        return after

    start = code.constant(-0.0 if is_sum else 1, element, min(inner, lanes))
    with code.loop(code.start, code.stop) as unit:
        layer, band = coordinates(unit, [0, code.size(bands, 1)])
        left = band * _WIDEST
        source = x.after(layer * rows * columns + left)
        target = out.after(layer * (rows if is_running else 1) * columns + left)
        if inner <= lanes:
            total = Variable(start)
            with code.loop(0, rows) as row:
                total.set(step(total.get(), source.after(row * inner), target.after(row * inner)))
            if not is_running:
                target.store(0, total.get())
        else:
            width = least(columns - left, _WIDEST)
            with code.loop(0, width, lanes) as at:
                totals.store(at, start)
            with code.loop(0, rows) as row:
                for at in code.in_vectors(0, width, lanes):
                    with code.using(None):
                        before = totals.load(at, lanes)
                    after = step(before, source.after(row * columns + at), target.after(row * columns + at))
                    with code.using(None):
                        totals.store(at, after)
            for at in () if is_running else code.in_vectors(0, width, lanes):
                target.store(at, totals.load(at, lanes))
    return launcher(code, outer * bands, call.reads[0].spec.size * (2 + lanes // inner))
