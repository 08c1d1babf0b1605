"""Slices picked by indices. A bad index is left to NumPy, which names it."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

from mstensor._backends.cpu.native import forms, jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import I64, Vector
from mstensor._backends.cpu.native.epilogues import STRETCH, Epilogue, epilogue_of
from mstensor._backends.cpu.native.integers import Index, coordinates, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher
from mstensor._backends.cpu.native.loops import as_bits
from mstensor._backends.cpu.native.products import operand
from mstensor._base.dtypes import float16, float32, int32, int64
from mstensor._base.shapes import around_axis
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Call

# In elements: a line that fills too little of a vector, and how far ahead memory is asked for.
SHORT, _AHEAD = 16, 512
_BATCH = 256


def checked(code: KernelCode, indices: Vector, length: Index, may_be_negative: bool = True) -> Vector:
    """Indices into an axis, counted from the front."""
    places, count = indices.to(I64), code.of_index(length)
    if indices.element.kind == "i" and may_be_negative:
        places = (places < 0).choose(places + count, places)
    code.give_up_if(places.reinterpreted("u") >= count.reinterpreted("u"))
    return places


def take(call: Call) -> Launch:
    """A unit of work is a stretch of the result's last long axis."""
    shape, axis, length = call.result.shape, call.params, call.reads[0].window.shape[call.params]
    if call.epilogue is None:
        shape, axis, table = around_axis(shape, axis), 1, call.reads[0]._replace(spec=as_bits(call.reads[0].spec))
        call = call._replace(reads=(table, call.reads[1]), result=spec_of(shape, table.spec.dtype, table.spec.device))
        if 1 < shape[2] < SHORT or shape[1] * shape[2] < SHORT:
            return _short_slices(call, length)
    code, lanes = KernelCode(), jit.processor().lanes
    along = max(at for at, dim in enumerate(shape) if dim > 1 or at == axis)
    x, indices, epilogue = operand(code, call, 0), operand(code, call, 1), Epilogue(code, epilogue_of(call), 2, along)
    dim, count, columns = code.size(length), code.size(shape[axis]), code.size(shape[along])
    stretches = -(-shape[along] // STRETCH)
    with code.loop(code.start, code.stop) as unit:
        number, stretch = coordinates(unit, [0, code.size(stretches, 1)])
        row, bounds = epilogue.row(number), (stretch * STRETCH, least((stretch + 1) * STRETCH, columns))
        if along == axis:
            _elements(code, x.after(number * dim), indices, dim, bounds, partial(epilogue.apply, row))
        else:
            middle = code.size(prod(shape[axis + 1 : along]), 1)
            outer, at, inner = (
                coordinates(number, [0, count, middle])
                if prod(shape[:axis]) > 1
                else (0, *coordinates(number, [0, middle]))
            )
            source, later = (
                x.after(((outer * dim + checked(code, indices.load(each), dim).as_index()) * middle + inner) * columns)
                for each in (at, least(at + code.size(-(-_AHEAD // shape[along])), count - 1))
            )
            for column in code.in_vectors(*bounds, lanes):
                later.prefetch(column)
                epilogue.apply(row, column, source.load(column, lanes))
    return launcher(code, prod(shape[:along]) * stretches, call.result.size * 4)


def _elements(
    code: KernelCode,
    line: Elements,
    indices: Elements,
    dim: Index,
    bounds: Sequence[Index],
    use: Callable[[Index, Vector], None],
) -> None:
    """Indices are checked and elements used in vectors. Between, a plain copy of each is quicker than a gather."""
    lanes, dtype = jit.processor().lanes, line.dtype if line.width >= 4 else float32 if line.dtype is float16 else int32
    places, found = (Elements(code, code.scratch(8 * _BATCH), each) for each in (int64, dtype))
    with code.loop(bounds[0], bounds[1], _BATCH) as first:
        count = least(bounds[1] - first, _BATCH)
        for at in code.in_vectors(0, count, lanes):
            indices.prefetch(first + at + _AHEAD)
            own = checked(code, indices.load(first + at, lanes), dim)
            with code.using(None):  # Lanes that are not in use hold 0.
                places.store(at, own)
        with code.loop(0, count, lanes) as at:
            for lane in range(lanes):
                found.store(at + lane, line.load(places.load(at + lane).as_index()))
        for at in code.in_vectors(0, count, lanes):
            use(first + at, found.load(at, lanes).to(forms.element_of(line.dtype)))


def _short_slices(call: Call, length: int) -> Launch:
    """Each slice moves as one small vector. A unit of work is a stretch of the second of the result's three axes."""
    code, (outer, count, inner) = KernelCode(), call.result.shape
    x, indices, out = (
        operand(code, call, 0),
        operand(code, call, 1),
        Elements(code, code.argument(2), call.result.dtype),
    )
    dim, indexed, stretches = code.size(length), code.size(count), -(-count // STRETCH)
    with code.loop(code.start, code.stop) as unit:
        layer, stretch = coordinates(unit, [0, code.size(stretches, 1)])
        source, target, first = x.after(layer * dim * inner), out.after(layer * indexed * inner), stretch * STRETCH
        with code.loop(first, least(first + STRETCH, indexed)) as at:
            target.store(at * inner, source.load(checked(code, indices.load(at), dim).as_index() * inner, inner))
    return launcher(code, outer * stretches, outer * count * SHORT)
