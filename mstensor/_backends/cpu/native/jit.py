"""Compiles LLVM's text for this processor, and links it into the process."""

import itertools
import sys
from collections.abc import Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from mstensor._base.caches import Cache, shared_cache
from mstensor._base.disk_cache import cached

_MOST_FUNCTIONS = 512


class Processor(NamedTuple):
    lanes: int  # How many float32 a register holds.
    registers: int
    has_half: bool
    has_byte_dots: bool  # Whether one instruction adds four products of unsigned and signed bytes to each int32.


class Library(NamedTuple):
    """Compiled code, which lives as long as this does."""

    addresses: Any  # By the names of its functions.
    linker: object


class _Compiler(NamedTuple):
    machine: Any
    linker: Any
    processor: Processor
    key: str  # All that decides the machine code of a text.


_libraries: Cache[str, Library] = shared_cache(_MOST_FUNCTIONS)
_numbers = itertools.count()


@cache
def _compiler() -> _Compiler:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features, triple = llvm.get_host_cpu_features(), llvm.get_process_triple()
    options = {"cpu": llvm.get_host_cpu_name(), "features": features.flatten(), "opt": 2, "jit": True}
    is_arm, is_wide = bool(features.get("neon")), bool(features.get("avx512f"))
    found = Processor(
        lanes=16 if is_wide else 8 if features.get("avx") else 4,
        registers=32 if is_wide or is_arm else 16,
        has_half=is_arm or bool(features.get("f16c")),
        has_byte_dots=bool(features.get("avx512vnni" if is_wide else "avxvnni")),
    )
    # The older linker can place sections farther apart than ARM's code reaches, and then aborts. Windows has no other.
    uses_jit_link = sys.platform != "win32"
    if uses_jit_link:
        options |= {"reloc": "pic", "codemodel": "small"}
    machine = llvm.Target.from_triple(triple).create_target_machine(**options)
    key = repr((llvmlite.__version__, llvm.llvm_version_info, triple, options))
    return _Compiler(machine, llvm.create_lljit_compiler(use_jit_link=uses_jit_link), found, key)


def processor() -> Processor:
    return _compiler().processor


def library(text: str) -> Library:
    """The code of a text that defines `main`."""
    return _libraries.get(text) or _libraries.put(text, linked(text, ("main",), {}))


def linked(text: str, exports: tuple[str, ...], imports: Mapping[str, int]) -> Library:
    """A fresh copy of a text's code. The text holds no address, so that it serves the next process too."""
    compiler = _compiler()
    image = cached(f"{compiler.key}\n{text}", partial(_image, text))
    parts = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
    for name in exports:
        parts.export_symbol(name)
    for name, address in imports.items():
        parts.import_symbol(name, address)
    return Library(parts.link(compiler.linker, f"kernel{next(_numbers)}"), compiler.linker)


def _image(text: str) -> bytes:
    machine = _compiler().machine
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        # The code comes vectorised and hoisted, so LLVM's whole pipeline would only cost time.
        with llvm.create_new_module_pass_manager() as passes, llvm.create_pipeline_tuning_options() as tuning:
            passes.add_always_inliner_pass()
            passes.add_sroa_pass()
            passes.add_instruction_combine_pass()
            passes.add_loop_rotate_pass()
            with llvm.create_pass_builder(machine, tuning) as builder:
                passes.run(module, builder)
        return bytes(machine.emit_object(module))
