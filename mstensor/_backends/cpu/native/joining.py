"""Joins, rolls and pads as one loop for each part, which computes the part and the epilogue, and writes in place."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import prod

import numpy as np

from mstensor._backends.cpu.memory import allocator
from mstensor._backends.cpu.native import loops
from mstensor._backends.cpu.native.epilogues import epilogue_of
from mstensor._backends.cpu.native.interleaving import interleaved
from mstensor._backends.cpu.native.launching import Native, described, launcher
from mstensor._backends.cpu.native.layout import layouts_of
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.shapes import Shape, contiguous_strides
from mstensor._ir.spec import spec_of
from mstensor._ir.task import MOST_PROLOGUES, Call, Kernel, Loop, Read, Step, Write, picker
from mstensor._ir.window import Window, compose, repeated, whole
from mstensor._ops.table import CONVERT

_STRETCH, _FEWEST_STRETCHES = 64 << 10, 16


def prepare(call: Call, in_numpy: Callable[[], Kernel]) -> Kernel | None:
    prologues, epilogue = call.prologues or [None] * len(call.reads), epilogue_of(call)
    parts = [each or _copying(read) for each, read in zip(prologues, call.reads, strict=True)]
    if len(parts) > MOST_PROLOGUES or not all(map(loops.can_run, [*parts, *filter(None, [call.epilogue])])):
        return None
    pieces, first = [], 0
    for part, place in zip(parts, call.params, strict=True):
        pieces.append((part, place, range(first, first := first + len(part.reads))))
    # The kernel's arguments are the parts' and the epilogue's, and then its results and a zero.
    shared, specs = (
        range(first, last := first + len(epilogue.reads) + len(epilogue.writes) - 1),
        [x.spec for x in epilogue.writes],
    )
    zero, blank = np.zeros((), NUMPY_TYPES[call.result.dtype]), spec_of((), call.result.dtype, call.result.device)
    is_cleared = False
    if sum(each.size for each in parts) < call.result.size:
        gaps = _around(call.params[0], call.result.shape) if len(parts) == 1 else []
        gaps, is_cleared = gaps or [whole(call.result.shape)], not gaps
        pieces[:0] = [(_copying(Read(blank, repeated((), each.shape))), each, range(last, last + 1)) for each in gaps]
    written = []
    for part, place, own in pieces:
        if not part.size:
            continue
        if (loop := _joined(part, place, epilogue)) is None:
            return None
        written += [(loops.part_of(loop, each, place.offset), [*own, *shared]) for each in layouts_of(loop, place)]
    # Each stretch of the result is finished while it is in the cache, unless all of it must be cleared first.
    stretches = sum(each.nbytes for each in specs) // _STRETCH
    if len(written) > 1 and stretches >= _FEWEST_STRETCHES and not is_cleared:
        launches = [(interleaved(written, stretches), list(range(last + 1)))]
    else:
        launches = [(launcher(*each), places) for each, places in written]
    allocators, fallback = list(map(allocator, specs)), cache(in_numpy)
    picking = [(launch, picker(places)) for launch, places in launches]

    def run(*data: Array) -> object:
        outs = [each() for each in allocators]
        arrays = *data, *outs, zero
        for launch, pick in picking:
            if launch(*pick(arrays)):
                return fallback()(*data)
        return outs if len(outs) > 1 else outs[0]

    return described(run, Native(launches, extras=[zero]))


def _copying(read: Read) -> Loop:
    shape, dtype = read.window.shape, read.spec.dtype
    write = Write(spec_of(shape, dtype, read.spec.device), 1)
    return Loop(shape, (), (read,), (Step(CONVERT, dtype, (0,)),), (write,), False)


def _joined(part: Loop, place: Window, epilogue: Loop) -> Loop | None:
    """The epilogue's steps after the part's, over the part's points. None if no windows show its reads there."""
    others = [Read(spec, seen) for spec, window in epilogue.reads[1:] if (seen := compose(place, window))]
    if len(others) < len(epilogue.reads) - 1:
        return None
    own, reads = len(part.reads), len(part.reads) + len(others)
    early = [*range(own), *range(reads, reads + len(part.program))]
    late = [
        early[part.writes[0].value],
        *range(own, reads),
        *range(early[-1] + 1, early[-1] + 1 + len(epilogue.program)),
    ]

    def renumbered(program: Sequence[Step], numbers: Sequence[int]) -> Iterator[Step]:
        return (step._replace(args=tuple(numbers[each] for each in step.args)) for step in program)

    program = *renumbered(part.program, early), *renumbered(epilogue.program, late)
    writes = tuple(Write(spec_of(part.shape, spec.dtype, spec.device), late[value]) for spec, value in epilogue.writes)
    return Loop(part.shape, (), (*part.reads, *others), program, writes, False)


def _around(place: Window, shape: Shape) -> list[Window]:
    """Windows that cover the rest of a tensor if `place` is a box in it, and else none."""
    strides = contiguous_strides(shape)
    if len(place.shape) != len(shape) or not prod(place.shape):
        return []
    corner, gaps, offset = [place.offset // stride % dim for stride, dim in zip(strides, shape, strict=True)], [], 0
    for axis, (start, length, step) in enumerate(zip(corner, place.shape, place.strides, strict=True)):
        if (length > 1 and step != strides[axis]) or start + length > shape[axis]:
            return []
        for first, count in (0, start), (start + length, shape[axis] - start - length):
            gaps.append(
                Window((*place.shape[:axis], count, *shape[axis + 1 :]), strides, offset + first * strides[axis])
            )
        offset += start * strides[axis]
    return gaps
