"""Chooses between NumPy and native code for each task."""

import os
from functools import cache
from importlib.util import find_spec
from math import prod

from mstensor._backends.cpu import calls, loops
from mstensor._ir.device import Fusing, Packing
from mstensor._ir.task import Call, Kernel, Loop, after_prologues, in_place, split_at_fold, then_epilogue
from mstensor._ir.window import merge_axes
from mstensor._ops.blocked_attention import ATTEND, ATTEND_BACKWARD
from mstensor._ops.convolution import CONVOLVE, CORRELATE
from mstensor._ops.matmul import MATMUL
from mstensor._ops.movement import ASSEMBLE
from mstensor._ops.packed import ARRANGED
from mstensor._ops.pooling import MAX_POOL, SUM_POOL, UNPOOL
from mstensor._ops.putting import PUT
from mstensor._ops.taking import TAKE, UNTAKE

# In steps on one element: about what NumPy does in the time that LLVM takes to start and to compile.
_WORTH_COMPILING = 1 << 29
# An exact call with fewer weights or scores than this is left to BLAS, so as not to start LLVM.
_LARGE_MATRIX = 1 << 16


@cache
def has_native() -> bool:
    """Whether the extra is installed, and `MSTENSOR_NATIVE` is not 0."""
    return os.environ.get("MSTENSOR_NATIVE") != "0" and find_spec("llvmlite") is not None


def _packing() -> Packing | None:
    if not has_native():
        return None
    from mstensor._backends.cpu.native import jit, tiles

    return Packing(lambda columns, dtype: tiles.tile_for(columns, dtype).width, jit.processor().has_byte_dots)


FUSING = Fusing(
    tensors=64,
    writes=8,
    broadcasts=False,
    longest_row=loops.BLOCK,
    windowed={MATMUL, ASSEMBLE, PUT, ATTEND, ATTEND_BACKWARD},
    epilogues={MATMUL, CONVOLVE, MAX_POOL, SUM_POOL, ASSEMBLE, TAKE, UNTAKE, *ARRANGED},
    backward={CORRELATE, UNPOOL},
    prologues={ASSEMBLE},
    narrow={MATMUL, ATTEND} if has_native() else (),
    packing=_packing,
)


def prepare_call(call: Call) -> Kernel:
    """Native code sums in another order than NumPy, so an exact call is native by its shapes alone, or never."""
    if (not call.exact or _is_large(call)) and has_native():
        from mstensor._backends.cpu.native import calls as native

        if (kernel := native.prepare(call, _call_in_numpy, prepare_loop)) is not None:
            return kernel
    return _call_in_numpy(call)


def _is_large(call: Call) -> bool:
    """Our own products give the same bits however their operands lie, where BLAS would need a copy for that."""
    if call.op in (ATTEND, ATTEND_BACKWARD):
        return prod(call.reads[0].window.shape[:-1]) * call.reads[1].window.shape[-2] >= _LARGE_MATRIX
    return call.op is MATMUL and prod(call.reads[1].window.shape[-2:]) >= _LARGE_MATRIX


def _call_in_numpy(call: Call) -> Kernel:
    if call.prologues:
        return after_prologues(call, _call_in_numpy(call._replace(prologues=())), prepare_loop)
    core = calls.prepare(call)
    return core if call.epilogue is None else then_epilogue(call, core, prepare_loop(in_place(call.epilogue)))


def prepare_loop(loop: Loop) -> Kernel:
    """A compiled function's loop is native from its first call, so that every call rounds alike."""
    if not loop.exact:
        return _native(loop) or _in_numpy(loop)
    is_transposing = loop.is_copy and merge_axes([loop.reads[0].window])[0].strides[-1] not in (0, 1)
    may_pay = loop.size > loops.BLOCK and (len(loop.program) > 1 or is_transposing)
    return _native_once_hot(loop) if may_pay else _in_numpy(loop)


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
