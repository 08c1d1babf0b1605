"""Slices picked by indices."""

from math import prod

from mstensor._backends.cpu.native import jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import I64
from mstensor._backends.cpu.native.epilogues import STRETCH, Epilogue, epilogue_of
from mstensor._backends.cpu.native.integers import coordinates, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher
from mstensor._backends.cpu.native.lookups import checked
from mstensor._backends.cpu.native.loops import as_bits
from mstensor._backends.cpu.native.products import operand, sizes
from mstensor._base.dtypes import WIDTHS, int64
from mstensor._base.shapes import around_axis
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Call

# In elements: a line that fills too little of a vector, and how far ahead memory is asked for.
SHORT, _AHEAD = 16, 512
_UNROLLED = 8


def can_fuse(call: Call) -> bool:
    """Over short lines, an epilogue is quicker as a loop of its own, whose vectors hold several of them."""
    return next((dim for dim in call.result.shape[: call.params : -1] if dim > 1), 1) >= SHORT


def take(call: Call) -> Launch:
    """A unit of work is a stretch of the result's last long axis."""
    shape, axis, length = call.result.shape, call.params, call.reads[0].window.shape[call.params]
    if call.epilogue is None:
        shape, axis, table = around_axis(shape, axis), 1, call.reads[0]._replace(spec=as_bits(call.reads[0].spec))
        call = call._replace(reads=(table, call.reads[1]), result=spec_of(shape, table.spec.dtype, table.spec.device))
        if max(length, shape[1]) * shape[2] * WIDTHS[call.result.dtype] <= 4 * jit.processor().lanes <= shape[0]:
            return _short_layers(call, length)
        if shape[2] < SHORT:
            return _short_slices(call, length)
    code, lanes = KernelCode(), jit.processor().lanes
    along = max(at for at, dim in enumerate(shape) if dim > 1)
    x, indices, epilogue = operand(code, call, 0), operand(code, call, 1), Epilogue(code, epilogue_of(call), 2, along)
    dim, count, columns = code.size(length), code.size(shape[axis]), code.size(shape[along])
    stretches, middle = -(-shape[along] // STRETCH), code.size(prod(shape[axis + 1 : along]), 1)
    with code.loop(code.start, code.stop) as unit:
        number, stretch = coordinates(unit, [0, code.size(stretches, 1)])
        outer, at, inner = (
            coordinates(number, [0, count, middle])
            if prod(shape[:axis]) > 1
            else (0, *coordinates(number, [0, middle]))
        )
        source, later = (
            x.after(((outer * dim + checked(code, indices.load(each), length).as_index()) * middle + inner) * columns)
            for each in (at, least(at + code.size(-(-_AHEAD // shape[along])), count - 1))
        )
        row = epilogue.row(number)
        for column in code.in_vectors(stretch * STRETCH, least((stretch + 1) * STRETCH, columns), lanes):
            later.prefetch(column)
            epilogue.apply(row, column, source.load(column, lanes))
    return launcher(code, prod(shape[:along]) * stretches, call.result.size * 4)


def _short_slices(call: Call, length: int) -> Launch:
    """Each slice moves as one small vector. A unit of work is a stretch of the indices, for one or more layers.

    The offsets of its slices wait in scratch memory. If they are those of all the indices, they serve every unit.
    """
    code, (outer, count, inner), lanes = KernelCode(), call.result.shape, jit.processor().lanes
    x, indices = operand(code, call, 0), operand(code, call, 1)
    out, stretches = Elements(code, code.argument(2), call.result.dtype), -(-count // STRETCH)
    height = min(max(_AHEAD // count, 1), outer)
    offsets = Elements(code, code.scratch(8 * (min(count * height, STRETCH) + lanes)), int64)
    layer, indexed, layers = code.size(length * inner), code.size(count), code.size(height)
    with code.loop(code.start, code.stop) as unit:
        block, stretch = coordinates(unit, [0, code.size(stretches, 1)])
        top, first = block * layers, stretch * STRETCH
        width = least(indexed - first, STRETCH)
        with code.when(stretches > 1 or unit <= code.start), code.loop(0, layers) as row:
            for at in code.in_vectors(0, width, lanes):
                places = checked(code, indices.load(first + at, lanes), length).to(I64)
                offsets.store(row * width + at, places * inner + code.of_index(row * layer))
        source, target = x.after(top * layer), out.after((top * indexed + first) * inner)
        size = least(code.size(outer) - top, layers) * width
        for start, stop, step in (0, size & -_UNROLLED, _UNROLLED), (size & -_UNROLLED, size, 1):
            with code.loop(start, stop, step) as at:
                target.prefetch(at * inner + _AHEAD)
                for each in range(step):
                    target.store((at + each) * inner, source.load(offsets.load(at + each).as_index(), inner))
    return launcher(code, -(-outer // height) * stretches, outer * count * (4 + inner))


def _short_layers(call: Call, length: int) -> Launch:
    """One shuffle picks from as many whole layers, such as pixels, as a register holds. A unit of work is a layer."""
    code, (outer, count, inner), dtype = KernelCode(), call.result.shape, call.result.dtype
    x, indices, out = operand(code, call, 0), operand(code, call, 1), Elements(code, code.argument(2), dtype)
    lanes = 4 * jit.processor().lanes // WIDTHS[dtype]
    given, taken, layers = sizes(code, (length * inner, count * inner, lanes // (max(length, count) * inner)))
    places = Elements(code, code.scratch(lanes * WIDTHS[dtype]), dtype)
    with code.loop(0, lanes) as lane:
        layer, at, within = coordinates(lane, [0, *sizes(code, (count, inner))])
        place = layer * given + checked(code, indices.load(at), length).as_index() * code.size(inner) + within
        places.store(lane, code.of_index(place & lanes - 1))
    picks = places.load(0, lanes)
    with code.loop(code.start, code.stop, layers) as layer:
        source, target, rest = x.after(layer * given), out.after(layer * taken), code.stop - layer
        source.prefetch(_AHEAD * lanes // SHORT)
        target.prefetch(_AHEAD * lanes // SHORT)
        with code.when(rest * least(given, taken) >= lanes):  # The next store covers the lanes that are too many.
            target.store(0, source.load(0, lanes).picked(picks))
        with code.when(rest * least(given, taken) < lanes):
            with code.using(code.first_lanes(least(rest, layers) * given, lanes)):
                found = source.load(0, lanes).picked(picks)
            with code.using(code.first_lanes(least(rest, layers) * taken, lanes)):
                target.store(0, found)
    return launcher(code, outer, outer * (length + count) * inner)
