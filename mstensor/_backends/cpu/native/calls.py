"""The primitives that have a native form."""

from collections.abc import Callable

from mstensor._backends.cpu.native import convolution, pooling, stacks
from mstensor._ir.task import Call, Kernel, in_place, then_epilogue
from mstensor._ops.convolution import CONVOLVE
from mstensor._ops.matmul import MATMUL
from mstensor._ops.pooling import MAX_POOL, SUM_POOL


def prepare(call: Call, prepare_loop: Callable[..., Kernel]) -> Kernel | None:
    """The kernel of a call and its epilogue, if there is a native one."""
    if call.op in (MAX_POOL, SUM_POOL) and pooling.can_run(call):
        return pooling.prepare(call, prepare_loop)
    if call.op is MATMUL and stacks.can_run(call):
        core = stacks.prepare(call, prepare_loop)
        return core if call.epilogue is None else then_epilogue(call, core, prepare_loop(in_place(call.epilogue)))
    if call.op is CONVOLVE and convolution.can_run(call):
        # The epilogue, or else a copy, leaves the idle columns behind.
        core, result = convolution.prepare(call)
        loop = call.epilogue or stacks.copying(result, call.result)
        return then_epilogue(call, core, prepare_loop(loop._replace(reads=(result, *loop.reads[1:]))))
    return None
