"""Runs a fused loop as one kernel for each step, where the adapter cannot run it whole."""

from collections.abc import Callable
from math import prod
from typing import Any

from mstensor._ir.op import Reduction
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Kernel, Loop, Read, Write
from mstensor._ir.window import folded, repeated


def step_by_step(loop: Loop, prepare: Callable[[Loop], Kernel]) -> Kernel:
    """A kernel with the loop's results. A step's values are stored only once along the axes where they repeat."""
    reads, written = list(loop.reads), {value: spec for spec, value in loop.writes}
    device, rows = loop.writes[0].spec.device, folded(loop.shape, loop.axes)
    kernels = []
    for at, step in enumerate(loop.program, len(reads)):
        operands = [reads[each] for each in step.args]
        if isinstance(step.op, Reduction):
            shape, axes, kept = loop.shape, loop.axes, rows
        else:
            same = [axis for axis in range(len(rows)) if not any(each.window.strides[axis] for each in operands)]
            shape, axes = folded(loop.shape, same), ()
            if at in written:
                shape = rows if written[at].size == prod(rows) else loop.shape
            kept = shape
        spec = spec_of(kept, step.dtype, device)
        seen = tuple(Read(each.spec, each.window._replace(shape=shape)) for each in operands)
        alone = step._replace(args=tuple(range(len(seen))))
        kernels.append(prepare(Loop(shape, axes, seen, (alone,), (Write(spec, len(seen)),), loop.exact)))
        reads.append(Read(spec, repeated(kept, loop.shape)))
    last_use = {each: at for at, step in enumerate(loop.program) for each in step.args if each not in written}

    def run(*data: Any) -> Any:
        values = list(data)
        for at, (kernel, step) in enumerate(zip(kernels, loop.program, strict=True)):
            values.append(kernel(*[values[each] for each in step.args]))
            for each in step.args:
                if last_use.get(each) == at:
                    values[each] = None
        results = [values[each.value] for each in loop.writes]
        return results if len(results) > 1 else results[0]

    return run
