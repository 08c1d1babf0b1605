"""Packs a runtime into a jar, in the form that `Bundle.java` reads."""

import hashlib
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from mstensor._base.version import __version__
from tools.runtime import contents, inputs, pins, toolchain
from tools.runtime.platforms import ROOT, Platform

# Each artifact, and the groups of pins that it carries beside the mstensor package.
ARTIFACTS = {"mstensor-runtime": ("python", "base"), "mstensor-runtime-full": ("python", "base", "extras")}
API_JAR = ROOT / "build" / "runtime" / f"mstensor-{__version__}.jar"


def path_of(artifact: str, platform: Platform) -> Path:
    """Where a runtime jar is built, and `build.gradle` looks for it."""
    return ROOT / "build" / "runtime-jars" / f"{artifact}-{__version__}-{platform.name}.jar"


def build(platform: Platform) -> dict[str, Path]:
    """Write the platform's jar of each artifact."""
    with tempfile.TemporaryDirectory() as scratch:
        library = toolchain.build_jni_library(Path(scratch), platform)
        package = Path(scratch, "mstensor.zip")
        _pack(package, lambda tree: contents.add_mstensor(tree, platform, library))
        jars = {artifact: path_of(artifact, platform) for artifact in ARTIFACTS}
        for artifact, jar in jars.items():
            parts = {group: _pinned_part(platform, group) for group in ARTIFACTS[artifact]} | {"mstensor": package}
            jar.parent.mkdir(parents=True, exist_ok=True)
            _write_jar(draft := jar.with_suffix(".draft"), platform, artifact, parts)
            draft.replace(jar)
        return jars


def _pinned_part(platform: Platform, group: str) -> Path:
    """Kept between builds, for as long as its pins and the tools that shape it stay the same."""
    files = pins.read(platform)[group]
    tools = (Path(__file__).with_name(f"{name}.py") for name in ("contents", "elf", "jars", "platforms", "toolchain"))
    recipe = [str(files).encode(), *map(Path.read_bytes, tools)]
    folder = inputs.CACHE / "parts" / platform.name / group
    part = folder / f"{hashlib.sha256(b''.join(recipe)).hexdigest()[:16]}.zip"
    if not part.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        add = contents.add_python if group == "python" else contents.add_wheels
        _pack(folder / "draft", lambda tree: add(tree, platform, files))
        (folder / "draft").rename(part)
    return part


def _pack(part: Path, fill: Callable[[Path], None]) -> None:
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(part, "w") as archive:
        fill(Path(scratch))
        toolchain.compile_python(Path(scratch))
        for name, path in contents.files_in(Path(scratch)):
            _add(archive, name, path.read_bytes())


def _write_jar(path: Path, platform: Platform, artifact: str, parts: dict[str, Path]) -> None:
    home = f"META-INF/mstensor/{platform.name}/{artifact}"
    layout = platform.layout
    digest = hashlib.sha256("".join(map(inputs.sha256, parts.values())).encode()).hexdigest()
    facts = {
        "version": __version__,
        "folder": f"{artifact}-{__version__}-{digest[:16]}",
        "parts": " ".join(f"{name}.zip" for name in parts),
        "executable": layout.executable,
        "libpython": layout.libpython,
        "jni_library": f"{layout.packages}/mstensor/java/_lib/{layout.jni_library}",
        "jpype_jar": f"{layout.packages}/org.jpype.jar",
    }
    module = f"com.mindspore.{artifact.removeprefix('mstensor-')}.{platform.name}".replace("-", ".")
    sizes = []
    with zipfile.ZipFile(path, "w") as jar:
        _add(jar, "META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\r\nAutomatic-Module-Name: {module}\r\n\r\n".encode())
        for name, part in parts.items():
            _add(jar, f"{home}/{name}.zip", part.read_bytes(), zipfile.ZIP_STORED)
            with zipfile.ZipFile(part) as archive:
                for entry in archive.infolist():
                    sizes.append(f"{entry.file_size} {entry.filename}\n")
                    if entry.filename.startswith(f"{contents.LICENCES}/"):
                        _add(jar, f"{home}/{entry.filename}", archive.read(entry))
        _add(jar, f"{home}/files.txt", "".join(sizes).encode())
        _add(jar, f"{home}/runtime.properties", "".join(f"{key}={value}\n" for key, value in facts.items()).encode())


def _add(archive: zipfile.ZipFile, name: str, content: bytes, method: int = zipfile.ZIP_DEFLATED) -> None:
    archive.writestr(zipfile.ZipInfo(name), content, method)  # Undated, so that builds are reproducible.
