"""Slices picked by indices, and added back to where they came from. A bad index is left to NumPy, which names it."""

from math import prod

from mstensor._backends.cpu.native import forms, jit
from mstensor._backends.cpu.native.arrays import Memory
from mstensor._backends.cpu.native.code import I64, Element, Variable, Vector
from mstensor._backends.cpu.native.epilogues import Epilogue, epilogue_of
from mstensor._backends.cpu.native.integers import Index, coordinates, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher, threads_for
from mstensor._backends.cpu.native.loops import as_bits
from mstensor._backends.cpu.native.products import operand
from mstensor._base.dtypes import WIDTHS, float32, float64
from mstensor._ir.task import Call
from mstensor._ops.packed import SUMMED
from mstensor._ops.reductions import LONGEST_SERIAL_SUM

# In elements: the most of a line that one unit of work takes, and the totals that stay in the cache.
_STRETCH, _CACHED = 1 << 12, 1 << 15


def _positions(code: KernelCode, indices: Vector, length: Index) -> Vector:
    """Checked, and counted from the front."""
    places, count = indices.to(I64), code.of_index(length)
    if indices.element.kind == "i":
        places = (places < 0).choose(places + count, places)
    code.give_up_if(places.reinterpreted("u") >= count.reinterpreted("u"))
    return places


def take(call: Call) -> Launch:
    """A unit of work is a stretch of the result's last long axis."""
    if call.epilogue is None:
        table = call.reads[0]._replace(spec=as_bits(call.reads[0].spec))
        call = call._replace(reads=(table, call.reads[1]), result=as_bits(call.result))
    code, shape, axis, lanes = KernelCode(), call.result.shape, call.params, jit.processor().lanes
    along = max(at for at, dim in enumerate(shape) if dim > 1 or at == axis)
    x, indices, epilogue = operand(code, call, 0), operand(code, call, 1), Epilogue(code, epilogue_of(call), 2, along)
    length, columns, stretches = (
        code.size(call.reads[0].window.shape[axis]),
        code.size(shape[along]),
        -(-shape[along] // _STRETCH),
    )
    with code.loop(code.start, code.stop) as unit:
        number, stretch = coordinates(unit, [0, code.size(stretches, 1)])
        row, first = epilogue.row(number), stretch * _STRETCH
        if along == axis:
            source = x.after(number * length)
        else:
            middle = code.size(prod(shape[axis + 1 : along]), 1)
            outer, at, inner = (
                coordinates(number, [0, code.size(shape[axis]), middle])
                if prod(shape[:axis]) > 1
                else (0, *coordinates(number, [0, middle]))
            )
            source = x.after(
                ((outer * length + _positions(code, indices.load(at), length).as_index()) * middle + inner) * columns
            )
        for column in code.in_vectors(first, least(first + _STRETCH, columns), lanes):
            found = (
                source.gather(_positions(code, indices.load(column, lanes), length))
                if along == axis
                else source.load(column, lanes)
            )
            epilogue.apply(row, column, found)
    return launcher(code, prod(shape[:along]) * stretches, call.result.size * 4)


def untake(call: Call) -> Launch | None:
    """A unit of work is a run of the result's slices, which finds its own among the indices. So sums keep one order."""
    code, (shape, dtype), axis, lanes = (
        KernelCode(),
        (call.result.shape, call.result.dtype),
        call.params,
        jit.processor().lanes,
    )
    if dtype not in SUMMED:
        return None
    count, outer, inner = call.reads[1].window.shape[0], prod(shape[:axis]), prod(shape[axis + 1 :])
    work = 4 * call.reads[0].spec.size + call.result.size
    # Each run looks at every index, which costs about as much as adding a few elements of each slice.
    runs = min(max(-(-shape[axis] * inner // _CACHED), -(-threads_for(work) // outer)), 2 * inner, shape[axis])
    height, wide = -(-shape[axis] // runs), float64 if dtype is float32 and count > LONGEST_SERIAL_SUM else dtype
    runs, element, width = -(-shape[axis] // height), forms.element_of(wide), min(lanes, 1 << (inner - 1).bit_length())
    slices, indices, out = operand(code, call, 0), operand(code, call, 1), Memory(code, code.argument(2), dtype)
    totals = Memory(code, code.scratch((height * inner + lanes) * WIDTHS[wide]), wide)
    length, columns, rows, indexed = code.size(shape[axis]), code.size(inner, 1), code.size(height), code.size(count)
    found = Memory(code, code.scratch(8 * lanes), forms.BITS[8])
    with code.loop(code.start, code.stop) as unit:
        layer, run = coordinates(unit, [0, code.size(runs)])
        top = run * rows
        size = least(length - top, rows) * columns
        with code.loop(0, size, lanes) as at:
            totals.store(at, code.constant(0, element, lanes))
        for first in code.in_vectors(0, indexed, lanes):
            places = _positions(code, indices.load(first, lanes), length) - code.of_index(top)
            is_own = places.reinterpreted("u") < code.of_index(rows).reinterpreted("u")
            bits = Variable((is_own & (code.lanes_in_use or 1)).regrouped(Element("u", lanes)).to(I64))
            with code.using(None):
                found.store(0, places)
                with code.loop(0, bits.get().intrinsic("ctpop").as_index()):
                    lane = ((bits.get() - 1) & ~bits.get()).intrinsic("ctpop").as_index()
                    bits.set(bits.get() & (bits.get() - 1))
                    source = slices.after((layer * indexed + first + lane) * columns)
                    target = totals.after(found.load(lane).as_index() * columns)
                    for column in code.in_vectors(0, columns, width, is_ragged=inner % width > 0):
                        target.store(column, target.load(column, width) + source.load(column, width).to(element))
        target = out.after((layer * length + top) * columns)
        for at in code.in_vectors(0, size, lanes):
            target.store(at, totals.load(at, lanes))
    return launcher(code, outer * runs, work)
