"""The primitives that have a native form."""

from collections.abc import Callable

from mstensor._backends.cpu.native import convolution, pooling
from mstensor._ir.task import Call, Kernel, Loop, Step, Write, then_epilogue
from mstensor._ops.convolution import CONVOLVE
from mstensor._ops.pooling import MAX_POOL, SUM_POOL
from mstensor._ops.table import CONVERT


def prepare(call: Call, prepare_loop: Callable[[Loop], Kernel]) -> Kernel | None:
    """The kernel of a call and its epilogue, if there is a native one."""
    if call.op in (MAX_POOL, SUM_POOL) and pooling.can_run(call):
        return pooling.prepare(call, prepare_loop)
    if call.op is not CONVOLVE or not convolution.can_run(call):
        return None
    # The epilogue, or else a copy, leaves the idle columns behind.
    core, result = convolution.prepare(call)
    copy = Loop(call.result.shape, (), (), (Step(CONVERT, call.result.dtype, (0,)),), (Write(call.result, 1),), False)
    loop = call.epilogue or copy
    return then_epilogue(call, core, prepare_loop(loop._replace(reads=(result, *loop.reads[1:]))))
