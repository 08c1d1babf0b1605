"""The primitives that have a native form."""

from collections.abc import Callable

from mstensor._backends.cpu.native import (
    attention,
    convolution,
    gradients,
    joining,
    loops,
    positions,
    products,
    putting,
    ranking,
    scans,
    scattering,
    stencils,
    taking,
)
from mstensor._backends.cpu.native.launching import Launch, kernel_of
from mstensor._ir.op import Op
from mstensor._ir.task import Call, Kernel, Loop, in_place, then_epilogue
from mstensor._ops import packed
from mstensor._ops.blocked_attention import ATTEND, ATTEND_BACKWARD
from mstensor._ops.convolution import CONVOLVE
from mstensor._ops.counting import IOTA
from mstensor._ops.matmul import MATMUL
from mstensor._ops.movement import ASSEMBLE
from mstensor._ops.pooling import MAX_POOL, SUM_POOL
from mstensor._ops.products import PRODUCT
from mstensor._ops.putting import PUT
from mstensor._ops.scans import CUMULATIVE_PROD, CUMULATIVE_SUM
from mstensor._ops.searching import SEARCH
from mstensor._ops.sorting import ARGSORT
from mstensor._ops.taking import TAKE, UNTAKE

# Each gives None for a call that it cannot run.
_LAUNCHERS: dict[Op, Callable[[Call], Launch | None]] = {
    MATMUL: products.matmul,
    ATTEND: attention.forward,
    ATTEND_BACKWARD: attention.backward,
    TAKE: taking.take,
    UNTAKE: scattering.untake,
    IOTA: positions.count,
    SEARCH: positions.search,
    CUMULATIVE_SUM: scans.scan,
    CUMULATIVE_PROD: scans.scan,
    PRODUCT: scans.scan,
    ARGSORT: ranking.first_places,
    CONVOLVE: stencils.channels_first,
    MAX_POOL: stencils.channels_first,
    SUM_POOL: stencils.channels_first,
    packed.PACKED_MATMUL: products.packed_matmul,
    packed.PACKED_CONVOLVE: convolution.prepare,
    packed.PACKED_CORRELATE: gradients.of_weights,
    packed.DEPTHWISE_CORRELATE: gradients.of_depthwise_weights,
    packed.LAST_UNPOOL: gradients.of_max_pool,
    packed.DEPTHWISE: stencils.channels_last,
    packed.LAST_MAX_POOL: stencils.channels_last,
    packed.LAST_SUM_POOL: stencils.channels_last,
}
# For those that apply only some epilogues.
_CAN_FUSE: dict[Op, Callable[[Call], bool]] = {TAKE: taking.can_fuse, UNTAKE: scattering.can_fuse}


def prepare(call: Call, in_numpy: Callable[[Call], Kernel], prepare_loop: Callable[[Loop], Kernel]) -> Kernel | None:
    """The kernel of a call and its epilogue, if there is a native one."""
    if call.op is ASSEMBLE:
        return joining.prepare(call, lambda: in_numpy(call))
    if not all(each.spec.size for each in call.reads):
        return None
    if call.op is PUT:
        return putting.prepare(call)
    if call.op not in _LAUNCHERS or not loops.can_hold([call.result.dtype, *(each.spec.dtype for each in call.reads)]):
        return None
    if call.op is MATMUL and (loop := products.as_loop(call)) is not None:
        sums = prepare_loop(loop)
        return sums if call.epilogue is None else then_epilogue(call, sums, prepare_loop(in_place(call.epilogue)))
    can_fuse = _CAN_FUSE.get(call.op)
    if call.epilogue is not None and (not loops.can_run(call.epilogue) or (can_fuse and not can_fuse(call))):
        core = prepare(call._replace(epilogue=None), in_numpy, prepare_loop)
        return core and then_epilogue(call, core, prepare_loop(in_place(call.epilogue)))
    if (launch := _LAUNCHERS[call.op](call)) is None:
        return None
    results = [call.result] if call.epilogue is None else [each.spec for each in call.epilogue.writes]
    return kernel_of(launch, results, lambda: in_numpy(call))
