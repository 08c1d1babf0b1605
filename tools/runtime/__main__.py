"""The commands behind `make runtime`, `make runtimes`, `make wheels` and `make pins`."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import build_java
from tools.runtime import jars, pins, toolchain
from tools.runtime.platforms import PLATFORMS, ROOT, Platform, host


def build_jars(platform: Platform) -> None:
    """Both runtime jars. This machine's full one also goes beside the API's jar, to make a class path."""
    built = jars.build(platform)
    for jar in built.values():
        print(f"{jar.relative_to(ROOT)}: {jar.stat().st_size / 1e6:.1f} MB")
    if platform == host():
        class_path = jars.API_JAR.parent
        shutil.rmtree(class_path, ignore_errors=True)
        class_path.mkdir()
        build_java.build_jar(class_path).rename(jars.API_JAR)
        shutil.copy(built["mstensor-runtime-full"], class_path)


def build_wheel(platform: Platform, folder: Path = ROOT / "dist") -> None:
    """A wheel that installs without a compiler. `scripts/hatch_build.py` reads the two variables."""
    with tempfile.TemporaryDirectory() as scratch:
        library = toolchain.build_jni_library(Path(scratch), platform)
        prebuilt = {"MSTENSOR_JNI_LIBRARY": str(library), "MSTENSOR_WHEEL_PLATFORM": platform.wheel_tag}
        command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", str(folder)]
        subprocess.run(command, cwd=ROOT, env=os.environ | prebuilt, check=True)


def main() -> None:
    """Run one command."""
    parser = argparse.ArgumentParser(prog="python -m tools.runtime", description=__doc__)
    parser.add_argument("what", choices=["jars", "wheels", "pins"])
    parser.add_argument("--platform", choices=[*PLATFORMS, "all"], help="this machine's, if left out")
    args = parser.parse_args()
    if args.what == "pins":
        pins.refresh()
        return
    for name in PLATFORMS if args.platform == "all" else [args.platform or host().name]:
        (build_jars if args.what == "jars" else build_wheel)(PLATFORMS[name])


if __name__ == "__main__":
    main()
