"""Turns code into a kernel, which runs on the team of threads in `team.ll`. That file has the calling convention."""

import ctypes
import os
import platform
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from itertools import chain
from string import Template
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mstensor._backends.cpu.memory import allocator
from mstensor._backends.cpu.native import jit
from mstensor._backends.cpu.native.code import I32, Code, Vector
from mstensor._backends.cpu.native.integers import Index, Integer
from mstensor._base.dtypes import Array
from mstensor._base.threads import THREADS
from mstensor._base.workers import LIMIT_KEY
from mstensor._ir.spec import Spec
from mstensor._ir.task import Kernel

# Takes the kernel's arguments and then its results as contiguous arrays, and tells whether it gave up.
Launch: TypeAlias = Callable[..., bool]

# In steps on one element: what is worth letting go of the GIL for, and what is worth another thread.
_WORTH_THE_GIL, _WORTH_A_THREAD = 1 << 16, 1 << 17
_SHARES_PER_THREAD = 16
_LINE = 64
_FASTCALL = 0x80
_PAUSES = {
    "x86_64": "call void @llvm.x86.sse2.pause()",
    "amd64": "call void @llvm.x86.sse2.pause()",
    "aarch64": "call void @llvm.aarch64.isb(i32 15)",
    "arm64": "call void @llvm.aarch64.isb(i32 15)",
}


class KernelCode(Code):
    """The body of a kernel. Its sizes are read at run time, so that one text serves many shapes."""

    def __init__(self) -> None:
        super().__init__(5)
        self._arguments, self._sizes, self.start, self.stop, self._scratch = self.parameters
        self.sizes: list[int] = []
        self.routines: list[jit.Library] = []  # The kernel keeps them alive, since its sizes hold their addresses.
        self.scratch_bytes = 0

    def argument(self, place: int) -> Integer:
        """The address of an argument's elements."""
        return self._word(self._arguments, place)

    def size(self, number: int, fixed: int = -1) -> Index:
        """A number that the text does not hold, unless it is within `fixed` of 0."""
        if abs(number) <= fixed:
            return number
        self.sizes.append(number)
        return self._word(self._sizes, len(self.sizes) - 1)

    def table(self, numbers: Sequence[int]) -> Index:
        """The address of some int64 that the text does not hold."""
        self.sizes += numbers
        return self._sizes + 8 * (len(self.sizes) - len(numbers))

    def scratch(self, nbytes: int) -> Index:
        """The address of some memory that is this thread's own."""
        start, self.scratch_bytes = self.scratch_bytes, self.scratch_bytes + nbytes + -nbytes % _LINE
        return self._scratch + self.size(start)

    def invoke(self, routine: jit.Library, *arguments: Index) -> Vector:
        """Call what `routine_of` gave, or another kernel. Gives whether that gave up."""
        self.routines.append(routine)
        function = self.value(f"inttoptr i64 {self.size(routine.addresses['main'])} to ptr")
        outcome = self.value(f"call i32 {function}({', '.join(f'i64 {each}' for each in arguments)})")
        return self.vector(f"bitcast i32 {outcome} to <1 x i32>", I32, 1).unequal(0)

    def _word(self, table: Integer, place: int) -> Integer:
        name = f"%{self.name()}"
        self.variables += [
            f"{name}.table = inttoptr i64 {table} to ptr",
            f"{name}.at = getelementptr i64, ptr {name}.table, i64 {place}",
            f"{name} = load i64, ptr {name}.at",
        ]
        return Integer(self, name)


def routine_of(code: Code) -> jit.Library:
    """A function of integers and addresses that many kernels can share."""
    return jit.library(code.text())


class _Method(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _Team(NamedTuple):
    method: _Method
    library: jit.Library
    lines: Array


@cache
def _team() -> _Team:
    template = Template(files(__package__).joinpath("team.ll").read_text(encoding="utf-8"))
    text = template.substitute(head=object.__basicsize__, pause=_PAUSES.get(platform.machine().lower(), ""))
    imports = {
        name: ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0
        for name in re.findall(r"^declare \w+ @(Py\w+)", text, re.MULTILINE)
    }
    memory = np.zeros((THREADS + 1) * _LINE, np.uint8)
    lines = memory[-memory.ctypes.data % _LINE :][: THREADS * _LINE].view(np.int64).reshape(THREADS, -1)
    lines[0, 0] = THREADS - 1
    library = jit.linked(text, ("run", "launch"), {**imports, "mailboxes": lines.ctypes.data, "limit": LIMIT_KEY})
    team = _Team(_Method(b"launch", library.addresses["launch"], _FASTCALL), library, lines)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(team))  # The helpers outlive the interpreter.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: lines[1:].fill(0))
    return team


_built_in = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def threads_for(work: int) -> int:
    """How many threads so many steps on one element are worth."""
    return max(min(THREADS, work // _WORTH_A_THREAD), 1)


class _Job(NamedTuple):
    """The `__self__` of a launch."""

    row: Array
    work: int
    code: object  # All that the row has addresses in.


def launcher(code: KernelCode, count: int, work: int, grain: int = 1) -> Launch:
    """Runs `code` over `range(count)`, cut at multiples of `grain`."""
    library, threads = jit.library(code.text()), max(min(threads_for(work), count // grain), 1)
    shares = threads * max(min(_SHARES_PER_THREAD, work // (threads * _WORTH_THE_GIL)), 1)
    share = max(count // (shares * grain), 1) * grain
    return _launch(library, [count, share, threads, code.scratch_bytes], code.sizes, work, code.routines)


def launcher_of_jobs(loop: jit.Library, jobs: Sequence[tuple[Launch, Sequence[tuple[int, int]]]], work: int) -> Launch:
    """Runs other launches' jobs in turn, by the `loop` of `batches.ll`. Each has the places of its arguments."""
    sizes = [_team().library.addresses["run"], len(jobs), max(len(places) for _, places in jobs)]
    for launch, places in jobs:
        sizes += _job(launch).row.ctypes.data, len(places), *chain.from_iterable(places)
    return _launch(loop, [1, 1, 1, 0], sizes, work, [launch for launch, _ in jobs])


def work_of(launch: Launch) -> int:
    """In steps on one element."""
    return _job(launch).work


def _job(launch: Any) -> _Job:
    return launch.__self__  # type: ignore[no-any-return]


def _launch(library: jit.Library, cut: Sequence[int], sizes: Sequence[int], work: int, uses: object) -> Launch:
    row = np.array([library.addresses["main"], *cut, work >= _WORTH_THE_GIL, *sizes], "i8")
    launch: Launch = _built_in(ctypes.addressof(_team().method), _Job(row, work, (library, uses)), None)
    return launch


class Native(NamedTuple):
    """All that a kernel does, so that a batch can do it without Python."""

    # Each with the arguments that it takes, or None for all. Those are the operands, the results, and `extras`.
    launches: Sequence[tuple[Launch, Sequence[int] | None]]
    donors: Sequence[int | None] = ()  # As `Loop.donated`. With any, no launch may give up.
    extras: Sequence[Array] = ()


def described(kernel: Kernel, native: Native) -> Kernel:
    """`kernel`, with that as its attribute `native`."""
    vars(kernel)["native"] = native
    return kernel


def kernel_of(launch: Launch, results: Sequence[Spec], in_numpy: Callable[[], Kernel]) -> Kernel:
    """A kernel with fresh results. `in_numpy` prepares the one that takes over when it gives up."""
    fallback, allocators = cache(in_numpy), list(map(allocator, results))
    allocate = allocators[0]

    def run_one(*data: Array) -> object:
        return fallback()(*data) if launch(*data, out := allocate()) else out

    def run_several(*data: Array) -> object:
        return fallback()(*data) if launch(*data, *(outs := [each() for each in allocators])) else outs

    return described(run_one if len(results) == 1 else run_several, Native([(launch, None)]))
