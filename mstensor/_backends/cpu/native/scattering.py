"""Slices added to the places that indices name. Each sum takes its terms in the indices' order, on any threads."""

from mstensor._backends.cpu.native import forms, jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import I32, Variable
from mstensor._backends.cpu.native.epilogues import Epilogue, flat_epilogue
from mstensor._backends.cpu.native.integers import Index, Integer, coordinates, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher, threads_for
from mstensor._backends.cpu.native.lookups import checked
from mstensor._backends.cpu.native.products import operand
from mstensor._backends.cpu.native.taking import SHORT
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS, float32, float64, int32
from mstensor._base.shapes import around_axis
from mstensor._ir.task import Call
from mstensor._ops.packed import SUMMED
from mstensor._ops.reductions import LONGEST_SERIAL_SUM

# In elements: the indices that are compared together and used together, and how far ahead memory is asked for.
_SCANNED, _BATCH, _AHEAD = 64, 256, 1024
# Of a thread's totals: what stays in the cache, and the most.
_CACHED_BYTES, _MOST_BYTES = 512 << 10, 16 << 20


def can_fuse(call: Call) -> bool:
    """Whether the kernel applies the call's epilogue."""
    return around_axis(call.result.shape, call.params)[2] < SHORT and len(flat_epilogue(call).shape) == 1


def untake(call: Call) -> Launch | None:
    (outer, length, inner), count = around_axis(call.result.shape, call.params), call.reads[1].spec.size
    if call.result.dtype not in SUMMED or max(length, count) >= 1 << 31:
        return None
    wide = float64 if call.result.dtype is float32 and count > LONGEST_SERIAL_SUM else call.result.dtype
    return (_into_totals if inner < SHORT else _by_sorting)(call, outer, length, inner, wide)


def _into_totals(call: Call, outer: int, length: int, inner: int, wide: DataType) -> Launch:
    """Each short slice is added to its total. A unit of work is a run of totals, which scans all the indices."""
    code, lanes, element = KernelCode(), jit.processor().lanes, forms.element_of(wide)
    slices, indices, epilogue = operand(code, call, 0), operand(code, call, 1), Epilogue(code, flat_epilogue(call), 2)
    height, count, dim = (
        _run_height(length, inner * WIDTHS[wide], call.reads[1].spec.size),
        _count(code, call),
        code.size(length),
    )
    totals = Elements(code, code.scratch((height * inner + lanes) * WIDTHS[wide]), wide)
    runs, rows = -(-length // height), code.size(height)
    found = Elements(code, code.scratch(4 * _BATCH), int32)

    def add(terms: Elements, at: Index) -> None:
        place = found.load(at).as_index() * inner
        totals.store(place, totals.load(place, inner) + terms.load(at * inner, inner).to(element))

    with code.loop(code.start, code.stop) as unit:
        layer, run = coordinates(unit, [0, code.size(runs, 1)])
        top, source = run * rows, slices.after(layer * count * inner)
        size = least(dim - top, rows)
        with code.loop(0, size * inner, lanes) as at:
            totals.store(at, code.constant(0, element, lanes))
        with code.loop(0, count, _BATCH) as first:
            batch = least(count - first, _BATCH)
            for at in code.in_vectors(0, batch, _SCANNED):
                own = checked(code, indices.load(first + at, _SCANNED), length).to(I32) - code.of_index(top).to(I32)
                found.store(at, own)
                if runs > 1:
                    with code.each_lane(own.reinterpreted("u") < code.of_index(size).to(I32)) as lane:
                        add(source.after(first * inner), at + lane)
            if runs == 1:
                with code.loop(0, batch) as at:
                    add(source.after(first * inner), at)
        row, start = epilogue.row(0), (layer * dim + top) * inner
        for at in code.in_vectors(0, size * inner, lanes):
            epilogue.apply(row, start + at, forms.cast(totals.load(at, lanes), call.result.dtype))
    return launcher(code, outer * runs, _work(call))


def _run_height(length: int, row_bytes: int, count: int) -> int:
    """Runs stay in the cache if the indices are few enough to scan for each. Otherwise they are as long as can be."""
    runs = -(-length * row_bytes // _CACHED_BYTES)
    return -(-length // (runs if runs * count <= length * row_bytes // 4 else -(-length * row_bytes // _MOST_BYTES)))


def _by_sorting(call: Call, outer: int, length: int, inner: int, wide: DataType) -> Launch:
    """Each long slice of the result is summed in registers and stored once. Each thread sorts, and has one unit."""
    code, lanes, element = KernelCode(), jit.processor().lanes, forms.element_of(wide)
    slices, out, threads = operand(code, call, 0), _result(code, call), threads_for(_work(call))
    dim, count, columns = code.size(length), _count(code, call), code.size(inner)
    starts, order = _sorted(code, call, length)
    rows, share, lead = code.size(outer * length), code.size(-(-outer * length // threads)), -(-_AHEAD // inner)
    with code.loop(code.start * share, least(code.stop * share, rows)) as number:
        layer, row = coordinates(number, [0, dim]) if outer > 1 else (0, number)
        source, target = slices.after(layer * count * columns), out.after(number * columns)
        first, stop = (starts.load(each).as_index() for each in (row, row + 1))
        for column in code.in_vectors(0, columns, lanes, is_ragged=inner % lanes > 0):
            total = Variable(code.constant(0, element, lanes))
            with code.loop(first, stop) as at:
                source.prefetch(order.load(least(at + code.size(lead), count - 1)).as_index() * columns + column)
                total.set(total.get() + source.load(order.load(at).as_index() * columns + column, lanes).to(element))
            target.prefetch(column + _AHEAD)
            target.store(column, total.get())
    return launcher(code, threads, _work(call))


def _sorted(code: KernelCode, call: Call, length: int) -> tuple[Elements, Elements]:
    """A counting sort. Gives where each row's run begins, then the end, and the indices' own places in those runs."""
    indices, dim, count = operand(code, call, 1), code.size(length), _count(code, call)
    starts = Elements(code, code.scratch(4 * (length + 2)), int32)
    order, zero = Elements(code, code.scratch(4 * call.reads[1].spec.size), int32), code.constant(0, I32)

    def row_of(at: Index) -> Integer:
        return checked(code, indices.load(at), length).as_index()

    with code.loop(0, dim + 2) as row:
        starts.store(row, zero)
    with code.loop(0, count) as at:
        starts.store(after := row_of(at) + 2, starts.load(after) + 1)
    total = Variable(zero)
    with code.loop(2, dim + 2) as row:
        total.set(total.get() + starts.load(row))
        starts.store(row, total.get())
    # Each row's start stands one place late, and moves on to the next row's as its run fills.
    with code.loop(0, count) as at:
        place = starts.load(after := row_of(at) + 1)
        order.store(place.as_index(), code.of_index(at))
        starts.store(after, place + 1)
    return starts, order


def _count(code: KernelCode, call: Call) -> Index:
    return code.size(call.reads[1].spec.size)


def _result(code: KernelCode, call: Call) -> Elements:
    return Elements(code, code.argument(2), call.result.dtype)


def _work(call: Call) -> int:
    return 4 * call.reads[0].spec.size + call.result.size
