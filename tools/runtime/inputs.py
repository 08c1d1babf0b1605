"""Fetches pinned files once, and hands out only those that match their checksums."""

import hashlib
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
from collections.abc import Iterator
from pathlib import Path

from tools.runtime.pins import Files
from tools.runtime.platforms import PYTHON, ROOT, Platform

CACHE = ROOT / ".tools" / "runtime"


def unpacked(platform: Platform, files: Files) -> Iterator[tuple[str, Path]]:
    """Each package's name, and a folder of its files that lasts until the next one is asked for."""
    for name, digest in files.items():
        with tempfile.TemporaryDirectory() as scratch:
            yield extract(fetch(platform, name, digest), Path(scratch)), Path(scratch)


def extract(archive: Path, folder: Path) -> str:
    """Unpack a wheel or a conda package, and return the package's name."""
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            wheel.extractall(folder)
        return archive.name.split("-")[0]

    from rattler.package_streaming import extract as extract_conda

    extract_conda(archive, folder)
    return archive.name.rsplit("-", 2)[0]


def fetch(platform: Platform, name: str, digest: str) -> Path:
    """The path of one pinned file."""
    path = CACHE / "downloads" / platform.name / name
    if path.exists() and sha256(path) == digest:
        return path
    print(f"Fetching {name}", file=sys.stderr)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, name)
        if path.suffix == ".whl":
            _download_wheel(draft, digest)
        else:
            _download_conda_package(draft, platform)
        if (found := sha256(draft)) != digest:
            sys.exit(f"expected {name} to have the SHA-256 {digest}, got {found}")
        return draft.replace(path)


def sha256(path: Path) -> str:
    """A file's checksum."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download_wheel(path: Path, digest: str) -> None:
    package, version, *_, tags = path.stem.split("-")
    requirement = path.with_name("requirement.txt")
    requirement.write_text(f"{package}=={version} --hash=sha256:{digest}")
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    command += ["--python-version", PYTHON, "--platform", tags.split(".")[0], "--requirement", str(requirement)]
    subprocess.run([*command, "--dest", path.parent], check=True)


def _download_conda_package(path: Path, platform: Platform) -> None:
    from rattler import Channel

    urllib.request.urlretrieve(f"{Channel('conda-forge').base_url}{platform.conda}/{path.name}", path)
