"""Check Python, Java and the GPU adapters, and give the remedy for what is missing."""

import argparse
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable

from mstensor._backends.devices import adapter_summaries, default_summary, resolve_device
from mstensor._base.errors import MissingDependencyError, MSTensorError
from mstensor._base.version import __version__
from mstensor._models import diagnosis
from mstensor.java import _installation
from mstensor.java._interop import jar, jvm_library


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--verify", action="store_true", help="also run every op on the gpu, and compare it with NumPy")


def run(args: argparse.Namespace) -> int:
    """Print one line for each check. The status is 1 if any failed."""
    checks: dict[str, Callable[[], str]] = {
        "mstensor": lambda: __version__,
        "Python": lambda: f"{platform.python_version()} at {sys.executable}",
        "libpython": _libpython,
        "jar": jar,
        "JNI library": _jni_library,
        "java": _java,
        "JVM library": jvm_library,
        "adapters": _adapters,
        "default device": default_summary,
        "models": diagnosis.summary,
    }
    failed = False
    for name, check in checks.items():
        try:
            mark, finding = "ok", check()
        except MSTensorError as error:
            mark, finding, failed = "MISSING", str(error), True
        _report(mark, name, finding)
    return int((args.verify and not _verify()) or failed)


def _verify() -> bool:
    from mstensor._cli import cases, verify

    device, count, wrong = resolve_device("gpu"), 0, set()
    for case in cases.cases(seed=0):
        count += 1
        for line in verify.disagreements(case, device):
            wrong.add(case.op)
            _report("WRONG", "verify", line)
    if wrong:
        _report("WRONG", "verify", f"{device} disagrees with NumPy on {', '.join(sorted(wrong))}")
    else:
        _report("ok", "verify", f"{device} agrees with NumPy on {count} cases, in eager mode, graph mode and compile")
    return not wrong


def _report(mark: str, name: str, finding: str) -> None:
    print(f"{mark:8}{name:16}{finding}", flush=True)


def _libpython() -> str:
    path = _installation.libpython()
    if path is None:
        raise MissingDependencyError(_installation.NO_LIBPYTHON)
    return path


def _jni_library() -> str:
    if not _installation.JNI_LIBRARY.exists():
        raise MissingDependencyError(_installation.NO_JNI_LIBRARY)
    return str(_installation.JNI_LIBRARY)


def _java() -> str:
    java = shutil.which("java")
    if java is None:
        raise MissingDependencyError("there is no `java` on PATH. Install JDK 11 or later")
    # Java 8 and earlier do not know this spelling.
    answer = subprocess.run([java, "--version"], capture_output=True, text=True, check=False)
    if answer.returncode != 0:
        raise MissingDependencyError(f"{java} is older than Java 11, or does not run. Install JDK 11 or later")
    return f"{answer.stdout.splitlines()[0]} at {java}"


def _adapters() -> str:
    adapters = adapter_summaries()
    if not adapters:
        raise MissingDependencyError(
            "wgpu found none, so only 'cpu' works. Install your GPU's driver, or a software one "
            "(on Debian, the packages mesa-vulkan-drivers and libvulkan1)"
        )
    return ("\n" + " " * 24).join(adapters)
