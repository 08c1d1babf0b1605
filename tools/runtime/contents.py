"""Chooses what a runtime keeps of Python, of the wheels and of mstensor, and lays it out in a folder."""

import re
import shutil
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from tools.runtime import elf, inputs
from tools.runtime.pins import Files
from tools.runtime.platforms import ROOT, Platform

LICENCES = "licenses"

_LICENCE = re.compile(r"licen[cs]e|notice|copying|copyright", re.IGNORECASE)
_UNUSED_STANDARD_LIBRARY = (
    *("test/*", "idlelib/*", "tkinter/*", "turtle*", "ensurepip/*", "venv/*", "pydoc_data/*", "curses/*"),
    *("sqlite3/*", "ssl.py", "dbm/*", "site-packages/*", "config-*", "lib-dynload/*", "*.orig", "*_conda_*"),
)
_UNUSED_EXTENSIONS = (
    *("*test*", "xx*", "_tkinter*", "_curses*", "readline*", "_sqlite3*", "_ssl*", "_hashlib*", "_uuid*", "_dbm*"),
    *("_wmi*", "_remote_debugging*", "*.ico", "*/*"),
)
_UNUSED_IN_WHEELS = (
    *("*/tests/*", "*/test/*", "*.data/*", "*.dist-info/RECORD", "*/_pyinstaller/*", "*/__pyinstaller/*"),
    *("*.pyi", "*.pxd", "*.pyx", "*.c", "*.cc", "*.cpp", "numpy/*.h", "onnx/*.h", "*.a", "*.lib", "*.pdb"),
    *("numpy/random/_examples/*", "cv2/data/*.xml", "cv2/*_ffmpeg*.dll", "*/_imagingtk*"),
    *("onnx/reference/*", "onnx/backend/*"),
    *(f"onnxruntime/{folder}/*" for folder in ("datasets", "quantization", "tools", "transformers")),
    # The Python module has all of ONNX Runtime linked in. These are a second copy, for C programs.
    *("onnxruntime/capi/libonnxruntime.*", "onnxruntime/capi/onnxruntime.dll"),
)
# What wheels expect Windows to have. Python's own needs are read from its files.
_WINDOWS_LIBRARIES = ("python3.dll", "vcruntime140_1.dll", "msvcp140.dll", "msvcp140_1.dll")


def add_python(folder: Path, platform: Platform, packages: Files) -> None:
    """The interpreter's library, the standard library, and the shared libraries that those name."""
    layout = platform.layout
    libraries: dict[str, bytes] = {}
    for package, source in inputs.unpacked(platform, packages):
        _add_licences(folder, package, source / "info" / "licenses")
        for part, unused in (
            (layout.standard_library, _UNUSED_STANDARD_LIBRARY),
            (layout.extensions, _UNUSED_EXTENSIONS),
        ):
            _copy(source / part, folder / part, unused)
        for path in *(source / layout.libraries).glob("*"), *source.glob("Library/bin/*"):
            if path.is_file() and re.search(r"\.(so|dylib|dll)\b", path.name):
                libraries[path.name] = path.read_bytes()

    libpython = Path(layout.libpython).name
    users = [libraries[libpython], *(path.read_bytes() for path in (folder / layout.extensions).iterdir())]
    named = b"".join(users).lower()
    for name, library in libraries.items():
        if name in (libpython, *_WINDOWS_LIBRARIES) or f"{name}\0".lower().encode() in named:
            _write(folder / layout.libraries / name, library)
    if libpython.endswith(".dll"):
        # Windows looks for an extension's libraries beside the process's executable, which is Java's.
        _write(folder / layout.packages / "libraries.pth", b"import os, sys; os.add_dll_directory(sys.prefix)\n")


def add_wheels(folder: Path, platform: Platform, wheels: Files) -> None:
    """Install wheels, without their tests, headers and tools."""
    for package, source in inputs.unpacked(platform, wheels):
        _add_licences(folder, package, source)
        _copy(source, folder / platform.layout.packages, _UNUSED_IN_WHEELS)


def add_mstensor(folder: Path, platform: Platform, jni_library: Path) -> None:
    """The package, with this platform's JNI library and without the jar."""
    package = folder / platform.layout.packages / "mstensor"
    _copy(ROOT / "mstensor", package, ("java/_lib/*", "java/*.jar*"))
    _write(package / "java" / "_lib" / jni_library.name, jni_library.read_bytes())


def files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """Every file under `folder` with its relative name, in an order that does not depend on the machine."""
    return iter(sorted((path.relative_to(folder).as_posix(), path) for path in folder.rglob("*") if path.is_file()))


def _add_licences(folder: Path, package: str, source: Path) -> None:
    """A wheel that has no text of its licence at least names it in its metadata."""
    texts = [(name, path) for name, path in files_in(source) if _LICENCE.search(name) and path.suffix != ".py"]
    for name, path in texts or [(path.name, path) for path in source.glob("*.dist-info/METADATA")]:
        target = folder / LICENCES / package / name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)


def _copy(source: Path, target: Path, unused: tuple[str, ...]) -> None:
    for name, path in files_in(source):
        if "__pycache__" not in name and not any(fnmatchcase(name, pattern) for pattern in unused):
            _write(target / name, path.read_bytes())


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(elf.stripped(content))
