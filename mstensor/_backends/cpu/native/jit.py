"""Compiles a function's text for this processor, and runs it on the engine's threads."""

import ctypes
import itertools
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import llvmlite.binding as llvm

from mstensor._backends.cpu.native.code import Code
from mstensor._base.caches import Cache, shared_cache
from mstensor._base.dtypes import Array
from mstensor._base.threads import THREADS
from mstensor._base.workers import together

# Takes the arrays, and tells whether it gave up.
Launch: TypeAlias = Callable[[tuple[Array, ...]], int]

_MOST_FUNCTIONS = 512
# In steps on one element: what is worth letting go of the GIL for, and what is worth another thread.
_WORTH_THE_GIL, _WORTH_A_THREAD = 1 << 17, 1 << 20
_SHARES_PER_THREAD = 8
_SIGNATURE = ctypes.c_int, ctypes.py_object, ctypes.c_int64, ctypes.c_int64
# Threads draw shares from a counter, so that none needs the GIL until the work is done.
_DRAW = """
define i32 @main(ptr %function, ptr %arrays, ptr %counter, i64 %count, i64 %share) {
  br label %next
next:
  %start = atomicrmw add ptr %counter, i64 %share monotonic
  %has_work = icmp slt i64 %start, %count
  br i1 %has_work, label %work, label %done
work:
  %end = add i64 %start, %share
  %stop = call i64 @llvm.smin.i64(i64 %end, i64 %count)
  %gave_up = call i32 %function(ptr %arrays, i64 %start, i64 %stop)
  %is_fine = icmp eq i32 %gave_up, 0
  br i1 %is_fine, label %next, label %done
done:
  %result = phi i32 [0, %next], [1, %work]
  ret i32 %result
}
declare i64 @llvm.smin.i64(i64, i64)"""


class Processor(NamedTuple):
    lanes: int  # How many float32 a register holds.
    registers: int
    has_half: bool


class _Library(NamedTuple):
    address: int
    owner: object  # The code lives as long as this.


_libraries: Cache[str, _Library] = shared_cache(_MOST_FUNCTIONS)
_numbers = itertools.count()


@cache
def _compiler() -> tuple[Any, Any, Processor]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features, target = llvm.get_host_cpu_features(), llvm.Target.from_triple(llvm.get_process_triple())
    options = {"cpu": llvm.get_host_cpu_name(), "features": features.flatten(), "opt": 2, "jit": True}
    is_arm, is_wide = bool(features.get("neon")), bool(features.get("avx512f"))
    lanes = 16 if is_wide else 8 if features.get("avx") else 4
    found = Processor(lanes, 32 if is_wide or is_arm else 16, is_arm or bool(features.get("f16c")))
    return target.create_target_machine(**options), llvm.create_lljit_compiler(), found


def processor() -> Processor:
    return _compiler()[2]


def _library(text: str) -> _Library:
    if (known := _libraries.get(text)) is not None:
        return known
    machine, linker, _ = _compiler()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        # The code comes vectorised and hoisted, so LLVM's whole pipeline would only cost time.
        with llvm.create_new_module_pass_manager() as passes, llvm.create_pipeline_tuning_options() as tuning:
            passes.add_sroa_pass()
            passes.add_instruction_combine_pass()
            passes.add_loop_rotate_pass()
            with llvm.create_pass_builder(machine, tuning) as builder:
                passes.run(module, builder)
        image = machine.emit_object(module)
    parts = llvm.JITLibraryBuilder().add_object_img(image).add_current_process().export_symbol("main")
    owner = parts.link(linker, f"kernel{next(_numbers)}")
    return _libraries.put(text, _Library(owner["main"], (owner, linker)))


@cache
def _drawer() -> tuple[Any, _Library]:
    library, pointer, number = _library(_DRAW), ctypes.c_void_p, ctypes.c_int64
    return ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.py_object, pointer, number, number)(library.address), library


def launcher(code: Code, count: int, grain: int, work: int) -> Launch:
    """Runs `code`, which sees `%arrays`, `%start` and `%stop`, over `range(count)`, cut at multiples of `grain`."""
    head = 'define i32 @main(ptr %arrays, i64 %start, i64 %stop) nounwind "min-legal-vector-width"="512" {'
    ending = "ret i32 0", "failure:", "ret i32 1", "}"
    library = _library("\n".join([head, *code.variables, *code.lines, *ending, *code.declarations]))
    threads = min(THREADS, work // _WORTH_A_THREAD, count // grain)
    if threads < 2:
        function = (ctypes.PYFUNCTYPE if work < _WORTH_THE_GIL else ctypes.CFUNCTYPE)(*_SIGNATURE)(library.address)
        function.library = library  # type: ignore[attr-defined]
        start, stop = ctypes.c_int64(0), ctypes.c_int64(count)
        return lambda arrays: function(arrays, start, stop)
    draw, share = _drawer()[0], -(-count // (threads * _SHARES_PER_THREAD * grain)) * grain

    def launch(arrays: tuple[Array, ...]) -> int:
        counter, outcomes = ctypes.byref(ctypes.c_int64()), []
        together(lambda: outcomes.append(draw(library.address, arrays, counter, count, share)), threads)
        return any(outcomes)

    return launch
