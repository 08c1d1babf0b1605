"""Chooses between NumPy and native code for each loop."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from mstensor._backends.cpu import loops
from mstensor._ir.task import Kernel, Loop, split_at_fold

# In steps on one element: about what NumPy does in the time that LLVM takes to start and to compile.
_WORTH_COMPILING = 1 << 29


@cache
def native() -> ModuleType | None:
    """The native back end, if its extra is installed and `MSTENSOR_NATIVE` is not 0."""
    if os.environ.get("MSTENSOR_NATIVE") == "0" or find_spec("llvmlite") is None:
        return None
    return import_module("mstensor._backends.cpu.native.loops")


def prepare(loop: Loop, reuses_first: bool = False) -> Kernel:
    """A compiled function's loop is native from its first call, so that every call rounds alike."""
    if len(loop.program) == 1 and (loop.exact or loop.is_copy):
        return _in_numpy(loop)
    if loop.exact:
        return _in_numpy(loop) if loop.size <= loops.BLOCK else _native_once_hot(loop, reuses_first)
    return _native(loop, reuses_first) or _in_numpy(loop)


def _in_numpy(loop: Loop) -> Kernel:
    return split_at_fold(loop, _in_numpy) if loop.goes_on_from_fold else loops.prepare(loop)


def _native(loop: Loop, reuses_first: bool) -> Kernel | None:
    module = native()
    return module.prepare(loop, _in_numpy, reuses_first) if module and module.can_run(loop) else None


def _native_once_hot(loop: Loop, reuses_first: bool) -> Kernel:
    """An exact loop has the same bits either way, so it can wait until compiling pays."""
    kernel, calls_left = _in_numpy(loop), _WORTH_COMPILING // (loop.size * len(loop.program)) + 1

    def run(*data: object) -> object:
        nonlocal kernel, calls_left
        calls_left -= 1
        if calls_left == 0:
            kernel = _native(loop, reuses_first) or kernel
        return kernel(*data)

    return run
