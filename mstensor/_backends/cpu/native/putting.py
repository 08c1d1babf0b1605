"""Assignment through indices, which were checked before. Of slices for one place, the last stays."""

from math import prod

from mstensor._backends.cpu.memory import allocator
from mstensor._backends.cpu.native import forms, jit, loops
from mstensor._backends.cpu.native.arrays import MOST_SKIPPED, Elements
from mstensor._backends.cpu.native.integers import Index, coordinates, dot, least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher
from mstensor._backends.cpu.native.products import operand, sizes
from mstensor._backends.cpu.native.taking import SHORT
from mstensor._backends.cpu.reads import viewer
from mstensor._base.copying import copy
from mstensor._base.dtypes import WIDTHS, Array
from mstensor._ir.task import Call, Kernel
from mstensor._ir.window import Window, merge_axes

_AHEAD = 512  # In elements.


def prepare(call: Call) -> Kernel | None:
    """None for a put without offsets, which is a plain copy."""
    if len(call.reads) < 4 or WIDTHS[call.result.dtype] not in forms.BITS:
        return None
    launch, shape, view, allocate = _launch(call), call.result.shape, viewer(call.reads[0]), allocator(call.result)

    def run(x: Array, *others: Array) -> Array:
        out = x.reshape(shape) if call.donated else allocate()
        if not call.donated:
            copy(view(x), out)
        launch(out, *others)
        return out

    return run


def _launch(call: Call) -> Launch:
    """A unit of work is a point on the axes before the indexed one."""
    code, lanes, (window, axis) = KernelCode(), jit.processor().lanes, call.params
    given, bits = call.reads[1].window, loops.as_bits(call.result).dtype
    before, after = (
        merge_axes([Window(window.shape[part], each.strides[part]) for each in (window, given)])
        for part in (slice(axis), slice(axis + 1, None))
    )
    out = Elements(code, code.argument(0), bits).after(operand(code, call, 3).load(0).as_index())
    values, offsets = Elements(code, code.argument(1), bits).after(code.size(given.offset)), operand(code, call, 2)
    (*lines, length), count = after[0].shape, code.size(window.shape[axis])
    steps = [code.size(each.strides[-1], MOST_SKIPPED) for each in after]

    def move(target: Elements, source: Elements, at: Index, width: int) -> None:
        found = source.load(at * steps[1], 1 if steps[1] == 0 else width, steps[1])
        target.store(at * steps[0], found.spread(width), steps[0])

    def moved(memories: list[Elements], windows: list[Window], place: list[Index]) -> list[Elements]:
        strides = (sizes(code, each.strides[: len(place)]) for each in windows)
        return [memory.after(dot(place, own)) for memory, own in zip(memories, strides, strict=True)]

    with code.loop(code.start, code.stop) as unit:
        layer = moved([out, values], before, coordinates(unit, sizes(code, before[0].shape)))
        with code.loop(0, count) as at, code.loop(0, code.size(prod(lines), 1)) as line:
            target, source = moved(layer, after, coordinates(line, sizes(code, lines)))
            later = target.after(
                offsets.load(least(at + code.size(-(-_AHEAD // max(length, SHORT))), count - 1)).as_index()
            )
            target, source = (
                target.after(offsets.load(at).as_index()),
                source.after(at * code.size(given.strides[axis])),
            )
            if length < SHORT:
                later.prefetch(0)
                for each in range(length):
                    move(target, source, each, 1)
            else:
                for first in code.in_vectors(0, code.size(length), lanes):
                    later.prefetch(first * steps[0])
                    move(target, source, first, lanes)
    return launcher(code, prod(before[0].shape), 4 * prod(window.shape))
