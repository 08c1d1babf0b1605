"""Installs conda-forge's programs in a folder: with micromamba, or on a machine without it, with py-rattler."""

import argparse
import asyncio
import shutil
import subprocess
from pathlib import Path


async def _install_with_rattler(folder: Path, specs: list[str], alone: bool) -> None:
    from rattler import MatchSpec, VirtualPackage, install, solve

    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    named = [record for record in records if any(MatchSpec(spec).matches(record) for spec in specs)]
    await install(named if alone else records, folder, show_progress=False)


def main() -> None:
    """Install the packages that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--no-deps", action="store_true")
    args = parser.parse_args()
    folder = args.folder.absolute()
    if micromamba := shutil.which("micromamba"):
        options = ["--quiet", "--yes", "--channel", "conda-forge", *["--no-deps"] * args.no_deps]
        subprocess.run([micromamba, "create", "--prefix", folder, *options, *args.specs], check=True)
    else:
        asyncio.run(_install_with_rattler(folder, args.specs, args.no_deps))


if __name__ == "__main__":
    main()
