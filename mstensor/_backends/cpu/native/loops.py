"""Prepares a loop as native code."""

from collections.abc import Callable, Sequence
from functools import cache

from mstensor._backends.cpu.memory import allocator, results_of
from mstensor._backends.cpu.native import forms, jit
from mstensor._backends.cpu.native.interleaving import InterleavedPart
from mstensor._backends.cpu.native.launching import Native, described, kernel_of, launcher
from mstensor._backends.cpu.native.layout import LoopLayout, layouts_of
from mstensor._backends.cpu.native.nest import Nest
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS, Array, float16
from mstensor._ir.op import Elementwise
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.task import Kernel, Loop, Read, Step, Write, split_at_fold
from mstensor._ir.window import whole


def can_hold(dtypes: Sequence[DataType]) -> bool:
    """Whether the processor's vectors take these types."""
    return all(KINDS[each] in "biuf" for each in dtypes) and (float16 not in dtypes or jit.processor().has_half)


def can_run(loop: Loop) -> bool:
    """Whether each step has a native form that is good enough for the loop."""
    dtypes = [*(each.spec.dtype for each in loop.reads), *(step.dtype for step in loop.program)]
    if not can_hold(dtypes):
        return False

    def has_form(step: Step) -> bool:
        op, dtype, args = step
        operands = dtypes[args[-1]]
        if isinstance(op, Elementwise):
            return forms.has_form(op, operands, dtype, loop.exact)
        # Another order changes a float sum, and which of two zeros is the largest.
        return not loop.exact or op.gives_index or "f" not in (KINDS[dtype], KINDS[operands])

    return all(map(has_form, loop.program))


def as_bits(spec: Spec) -> Spec:
    """For elements that only move. Widening float16 would change a signalling NaN."""
    return spec_of(spec.shape, forms.BITS[WIDTHS[spec.dtype]], spec.device, is_scalar=spec.is_scalar)


def part_of(loop: Loop, layout: LoopLayout, start: int = 0) -> InterleavedPart:
    """The writes begin `start` elements into their results."""
    if loop.is_copy:
        (read,), writes = loop.reads, tuple(each._replace(spec=as_bits(each.spec)) for each in loop.writes)
        step = loop.program[0]._replace(dtype=writes[0].spec.dtype)
        loop = loop._replace(reads=(read._replace(spec=as_bits(read.spec)),), program=(step,), writes=writes)
    nest = Nest(loop, layout, jit.processor().lanes, start)
    grain = nest.lanes if layout.shared == layout.along and not layout.blocks else 1
    work = loop.size * (len(loop.program) + sum(not each.spec.is_scalar for each in loop.reads))
    return InterleavedPart(nest.code, layout.turns(layout.shared), work, grain)


def prepare(loop: Loop, in_numpy: Callable[[Loop], Kernel]) -> Kernel:
    layouts, fallback = layouts_of(loop), cache(lambda: in_numpy(loop))
    if layouts[0].piece is not None:
        if loop.goes_on_from_fold:
            return split_at_fold(loop, lambda each: prepare(each, in_numpy))
        return _in_two_steps(loop, layouts, in_numpy)
    launch = launcher(*(part := part_of(loop, layouts[0])))

    # NumPy must find the operands as they were, if it has to take over.
    if loop.donated and not part.code.may_give_up:
        results = results_of(loop)

        def run(*data: Array) -> object:
            outs = results(data)
            return fallback()(*data) if launch(*data, *outs) else outs if len(outs) > 1 else outs[0]

        return described(run, Native([(launch, None)], loop.donated))

    return kernel_of(launch, [each.spec for each in loop.writes], fallback)


def _in_two_steps(loop: Loop, layouts: Sequence[LoopLayout], in_numpy: Callable[[Loop], Kernel]) -> Kernel:
    """Folds pieces of each row, and then their results."""
    spec, launches = loop.writes[0].spec, [launcher(*part_of(loop, each)) for each in layouts]
    shape = sum(each.results for each in layouts) // spec.size, spec.size
    partials, step = spec_of(shape, spec.dtype, spec.device), loop.program[-1]._replace(args=(0,))
    rest = Loop(shape, (0,), (Read(partials, whole(shape)),), (step,), (Write(spec, 1),), loop.exact)
    allocate, fallback = allocator(partials), cache(lambda: in_numpy(loop))
    finish = in_numpy(rest) if spec.size == 1 else prepare(rest, in_numpy)

    def run(*data: Array) -> object:
        out = allocate()
        return fallback()(*data) if any(launch(*data, out) for launch in launches) else finish(out)

    return run
