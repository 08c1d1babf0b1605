"""The pinned programs that run on this machine: Zig as a C compiler for every platform, and the runtime's Python."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from scripts import build_java
from tools.runtime import inputs, pins
from tools.runtime.platforms import ROOT, Platform, host


def build_jni_library(folder: Path, platform: Platform) -> Path:
    """Compile the JNI library for any platform."""
    library = folder / platform.layout.jni_library
    native = ROOT / "java" / "native"
    headers = f"-I{native / 'cross'}", f"-I{build_java.java_home() / 'include'}"
    link = ["-ldl"] if platform.name.startswith("linux") else []
    compile_c(native / "mstensor_jni.c", library, platform, *headers, *link)
    return library


def compile_c(source: Path, library: Path, platform: Platform, *options: str) -> None:
    """Compile one file into a shared library."""
    zig = next(_install("compiler").glob("ziglang/zig*"))
    zig.chmod(0o755)
    command = [str(zig), "cc", "-target", platform.zig, "-O2", "-s", "-shared", "-Wall", "-Werror"]
    subprocess.run([*command, source, "-o", library, *options], check=True)


def compile_python(folder: Path) -> None:
    """Write the bytecode of every module. It is not checked against its source, since unpacking loses the dates."""
    python = _install("python") / host().layout.executable
    options = ["-q", "-j", "0", "--invalidation-mode", "unchecked-hash", "-s", str(folder)]
    subprocess.run([python, "-I", "-W", "ignore", "-m", "compileall", *options, folder], check=True)


def _install(group: str) -> Path:
    files = pins.read(host())[group]
    home = inputs.CACHE / f"{group}-{hashlib.sha256(str(files).encode()).hexdigest()[:16]}"
    if not home.exists():
        draft = home.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        for _, source in inputs.unpacked(host(), files):
            shutil.copytree(source, draft, symlinks=True, dirs_exist_ok=True, copy_function=shutil.move)
        draft.rename(home)
    return home
