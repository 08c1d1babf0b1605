"""The list of every file that a runtime is built from, with its checksum. `make pins` writes it anew."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.runtime.platforms import GLIBC, MACOS, PLATFORMS, PYTHON, ROOT, Platform

FILE = Path(__file__).with_name("pins.json")
Files = dict[str, str]  # Each file's name, and its SHA-256.

_COMPILER = "ziglang>=0.17,<0.18"
_EXTRAS_OF_THE_FULL_RUNTIME = {"model", "native", "text", "vision"}
# Python, and the libraries of the modules that a runtime keeps.
_CONDA_PACKAGES = {
    *("python", "libpython", "vc14_runtime"),
    *("bzip2", "libexpat", "libffi", "liblzma", "libmpdec", "libzlib", "zstd"),
}


def wanted() -> dict[str, list[str]]:
    """The requirements that the pins must answer today."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = {
        requirement
        for name, requirements in project["optional-dependencies"].items()
        if name in _EXTRAS_OF_THE_FULL_RUNTIME
        for requirement in requirements
        if not requirement.startswith("mstensor[")
    }
    return {
        "python": [f"python={PYTHON}"],
        "base": sorted(project["dependencies"]),
        "extras": sorted(extras),
        "compiler": [_COMPILER],
    }


def read(platform: Platform) -> dict[str, Files]:
    """The platform's files, in the groups of `wanted`."""
    pins = json.loads(FILE.read_text("utf-8"))
    if pins["requirements"] != wanted():
        sys.exit(f"{FILE.name} was made for other requirements than pyproject.toml's. Run `make pins`.")
    groups: dict[str, Files] = pins[platform.name]
    return groups


def refresh() -> None:
    """Pin the newest files that meet the requirements."""
    requirements = wanted()
    with ThreadPoolExecutor(len(PLATFORMS)) as pool:
        files = pool.map(lambda platform: _resolve(platform, requirements), PLATFORMS.values())
    pins = {"requirements": requirements, **dict(zip(PLATFORMS, files, strict=True))}
    FILE.write_text(json.dumps(pins, indent=1) + "\n", "utf-8")


def _resolve(platform: Platform, requirements: dict[str, list[str]]) -> dict[str, Files]:
    everything = _wheels(platform, requirements["base"] + requirements["extras"])
    versions = ["==".join(name.split("-")[:2]) for name in everything]
    base = _wheels(platform, requirements["base"], constraints=versions)
    return {
        "python": _conda_packages(platform, requirements["python"]),
        "base": base,
        "extras": {name: digest for name, digest in everything.items() if name not in base},
        "compiler": _wheels(platform, requirements["compiler"]),
    }


def _conda_packages(platform: Platform, specs: list[str]) -> Files:
    from rattler import GenericVirtualPackage, PackageName, Version, solve
    from rattler.package.build_string import BuildString

    system = {"__glibc": GLIBC, "__linux": "4.18", "__osx": MACOS, "__unix": "0", "__win": "10"}
    virtual = [GenericVirtualPackage(PackageName(name), Version(at), BuildString("0")) for name, at in system.items()]
    records = asyncio.run(solve(["conda-forge"], specs, platforms=[platform.conda, "noarch"], virtual_packages=virtual))  # type: ignore[list-item]
    kept = (each for each in records if each.name.normalized in _CONDA_PACKAGES)
    return dict(sorted((each.file_name, each.sha256.hex()) for each in kept if each.sha256))


def _wheels(platform: Platform, requirements: list[str], constraints: list[str] | None = None) -> Files:
    """It asks uv, since pip would apply this machine's markers to another platform's packages."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "requirements.in").write_text("\n".join(requirements))
        Path(scratch, "constraints.txt").write_text("\n".join(constraints or []))
        command = [sys.executable, "-m", "uv", "pip", "compile", "requirements.in", "--constraints", "constraints.txt"]
        command += ["--python-version", PYTHON, "--python-platform", platform.uv, "--only-binary", ":all:"]
        # tokenizers imports it only to download, which a runtime cannot do without TLS.
        Path(scratch, "excluded.txt").write_text("huggingface-hub")
        command += ["--excludes", "excluded.txt", "--quiet", "--output-file", "pylock.toml"]
        subprocess.run(command, cwd=scratch, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": MACOS}, check=True)
        packages = tomllib.loads(Path(scratch, "pylock.toml").read_text("utf-8"))["packages"]
    files = {}
    for package in packages:
        choices = {wheel["url"].rpartition("/")[2]: wheel["hashes"]["sha256"] for wheel in package["wheels"]}
        # All of them fit. The last by name is for the newest system, and the most particular to this Python.
        name = max(choices, key=lambda name: (not name.endswith("-any.whl"), name))
        files[name] = choices[name]
    return files
