"""The platforms that are built for, and what each tool calls them."""

import platform
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PYTHON = "3.14"
GLIBC, MACOS = "2.28", "14.0"  # The oldest systems for which the wheels are chosen.


class Layout(NamedTuple):
    """Where the parts of Python lie on one operating system."""

    standard_library: str
    extensions: str
    libraries: str
    libpython: str
    executable: str
    jni_library: str

    @property
    def packages(self) -> str:
        """The folder into which wheels go."""
        return f"{self.standard_library}/site-packages"


class Platform(NamedTuple):
    """Its name is the jars' classifier, which `Bundle.java` works out again."""

    name: str
    conda: str
    uv: str
    zig: str
    wheel_tag: str
    layout: Layout


def _unix(libpython: str, jni_library: str) -> Layout:
    library = f"lib/python{PYTHON}"
    return Layout(library, f"{library}/lib-dynload", "lib", f"lib/{libpython}", f"bin/python{PYTHON}", jni_library)


_LINUX = _unix(f"libpython{PYTHON}.so.1.0", "libmstensor_jni.so")
_MACOS = _unix(f"libpython{PYTHON}.dylib", "libmstensor_jni.dylib")
_WINDOWS = Layout("Lib", "DLLs", ".", f"python{PYTHON.replace('.', '')}.dll", "python.exe", "mstensor_jni.dll")


def _linux(cpu: str, conda: str) -> Platform:
    manylinux = f"{cpu}-manylinux_{GLIBC.replace('.', '_')}"
    return Platform(f"linux-{cpu}", conda, manylinux, f"{cpu}-linux-gnu.2.17", f"manylinux_2_17_{cpu}", _LINUX)


PLATFORMS = {
    each.name: each
    for each in (
        _linux("x86_64", "linux-64"),
        _linux("aarch64", "linux-aarch64"),
        Platform("windows-x86_64", "win-64", "x86_64-pc-windows-msvc", "x86_64-windows-gnu", "win_amd64", _WINDOWS),
        Platform(
            "macos-aarch64", "osx-arm64", "aarch64-apple-darwin", "aarch64-macos.11.0", "macosx_11_0_arm64", _MACOS
        ),
    )
}


def host() -> Platform:
    """The platform of this machine."""
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    cpu = platform.machine().lower()
    name = f"{system}-{ {'amd64': 'x86_64', 'arm64': 'aarch64'}.get(cpu, cpu) }"
    if name not in PLATFORMS:
        sys.exit(f"expected to build on one of {', '.join(PLATFORMS)}, got {name}")
    return PLATFORMS[name]
