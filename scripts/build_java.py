"""Builds the jar and the JNI library with only a JDK and a C compiler. Run as a script, it builds them in place."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "mstensor" / "java"


class BuildError(Exception):
    """A tool is missing, or failed."""


def build_jar(folder: Path) -> Path:
    """Compile the Java sources into a jar in `folder`."""
    version = runpy.run_path(str(ROOT / "mstensor" / "_base" / "version.py"))["__version__"]
    sources = sorted(str(path.relative_to(ROOT)) for path in (ROOT / "java" / "src").rglob("*.java"))
    jar = folder / "mstensor.jar"
    with tempfile.TemporaryDirectory() as classes:
        # Plain string concatenation spares the JVM from generating code at first use, which shows in start-up time.
        _run(
            [_javac(), "--release", "11", "-encoding", "UTF-8", "-g", "-XDstringConcat=inline", "-d", classes, *sources]
        )
        entries = {
            "META-INF/MANIFEST.MF": b"Manifest-Version: 1.0\r\n\r\n",
            "com/mindspore/internal/version.txt": version.encode(),
        }
        for path in sorted(Path(classes).rglob("*.class")):
            entries[path.relative_to(classes).as_posix()] = path.read_bytes()
    with zipfile.ZipFile(jar, "w") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # Undated, so that builds are reproducible.
    return jar


def build_jni_library(folder: Path) -> Path:
    """Compile the JNI library into `folder/_lib`."""
    name = runpy.run_path(str(PACKAGE / "_installation.py"))["JNI_LIBRARY"].name
    library: Path = folder / "_lib" / name
    library.parent.mkdir(exist_ok=True)
    include = java_home() / "include"
    headers = [f"-I{path}" for path in (include, *(header.parent for header in include.glob("*/jni_md.h")))]
    source = str(ROOT / "java" / "native" / "mstensor_jni.c")
    if sys.platform == "win32":
        _run(["cl", "/nologo", "/O2", "/LD", *headers, source, f"/Fe{library}", f"/Fo{folder}\\"])
    else:
        compiler = shlex.split(os.environ.get("CC") or "cc")
        link = ["-ldl"] if sys.platform == "linux" else []
        _run([*compiler, "-O2", "-Wall", "-shared", "-fPIC", "-pthread", *headers, source, "-o", str(library), *link])
    return library


def install_in_place(built: Path, folder: Path) -> None:
    """Move a file from `folder` into the checkout's package, without disturbing a JVM that has the old one open."""
    target = PACKAGE / built.relative_to(folder)
    target.parent.mkdir(exist_ok=True)
    Path(shutil.copy(built, f"{target}.{os.getpid()}")).replace(target)


def _javac() -> str:
    home = os.environ.get("JAVA_HOME")
    javac = (home and shutil.which("javac", path=Path(home, "bin"))) or shutil.which("javac")
    if not javac:
        raise BuildError("there is no javac in JAVA_HOME or on PATH")
    return javac


def java_home() -> Path:
    """Asked of the JDK itself, since the javac on PATH may be a shim."""
    for line in _run([_javac(), "-J-XshowSettings:properties", "-version"]).splitlines():
        key, _, value = line.strip().partition(" = ")
        if key == "java.home":
            return Path(value)
    raise BuildError("javac did not name its JDK")


def _run(command: list[str]) -> str:
    try:
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise BuildError(f"could not run {command[0]}: {error.strerror}") from None
    if done.returncode != 0:
        raise BuildError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def main() -> None:
    """Build both into the checkout."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for build in build_jar, build_jni_library:
                install_in_place(build(Path(scratch)), Path(scratch))
        except BuildError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
