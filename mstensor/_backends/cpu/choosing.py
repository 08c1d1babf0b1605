"""Chooses between NumPy and native code for each task."""

import os
from functools import cache
from importlib.util import find_spec

from mstensor._backends.cpu import calls, loops
from mstensor._ir.device import Fusing
from mstensor._ir.task import Call, Kernel, Loop, in_place, split_at_fold, then_epilogue
from mstensor._ops.blocked_attention import ATTEND, ATTEND_BACKWARD
from mstensor._ops.convolution import CONVOLVE
from mstensor._ops.matmul import MATMUL
from mstensor._ops.movement import ASSEMBLE
from mstensor._ops.putting import PUT

# In steps on one element: about what NumPy does in the time that LLVM takes to start and to compile.
_WORTH_COMPILING = 1 << 29

FUSING = Fusing(
    tensors=64,
    writes=8,
    broadcasts=False,
    longest_row=loops.BLOCK,
    windowed={MATMUL, ASSEMBLE, PUT, ATTEND, ATTEND_BACKWARD},
    epilogues={MATMUL, CONVOLVE},
)


@cache
def has_native() -> bool:
    """Whether the extra is installed, and `MSTENSOR_NATIVE` is not 0."""
    return os.environ.get("MSTENSOR_NATIVE") != "0" and find_spec("llvmlite") is not None


def prepare_call(call: Call) -> Kernel:
    """Only a compiled function's call may be native, since that sums in another order."""
    if not call.exact and has_native():
        from mstensor._backends.cpu.native import calls as native

        if (kernel := native.prepare(call, prepare_loop)) is not None:
            return kernel
    core = calls.prepare(call)
    return core if call.epilogue is None else then_epilogue(call, core, prepare_loop(in_place(call.epilogue)))


def prepare_loop(loop: Loop) -> Kernel:
    """A compiled function's loop is native from its first call, so that every call rounds alike."""
    is_plain_copy = loop.is_copy and (loop.size <= loops.BLOCK or loop.reads[0].window.strides[-1] in (0, 1))
    if is_plain_copy or (loop.exact and len(loop.program) == 1 and not loop.is_copy):
        return _in_numpy(loop)
    if loop.exact:
        return _in_numpy(loop) if loop.size <= loops.BLOCK else _native_once_hot(loop)
    return _native(loop) or _in_numpy(loop)


def _in_numpy(loop: Loop) -> Kernel:
    return split_at_fold(loop, _in_numpy) if loop.goes_on_from_fold else loops.prepare(loop)


def _native(loop: Loop) -> Kernel | None:
    if not has_native():
        return None
    from mstensor._backends.cpu.native import loops as native

    return native.prepare(loop, _in_numpy) if native.can_run(loop) else None


def _native_once_hot(loop: Loop) -> Kernel:
    """An exact loop has the same bits either way, so it can wait until compiling pays."""
    kernel, calls_left = _in_numpy(loop), _WORTH_COMPILING // (loop.size * len(loop.program)) + 1

    def run(*data: object) -> object:
        nonlocal kernel, calls_left
        calls_left -= 1
        if calls_left == 0:
            kernel = _native(loop) or kernel
        return kernel(*data)

    return run
