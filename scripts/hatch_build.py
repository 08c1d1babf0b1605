"""Adds the jar and the JNI library to a wheel. Without a JDK or a C compiler, the wheel has what could be built."""

import os
import platform
import runpy
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def wheel_platform() -> str:
    """The tag of a library that this machine's compiler builds."""
    system, *details = sysconfig.get_platform().split("-")
    if system == "macosx":
        # A universal Python builds for one processor. Arm needs macOS 11, from which pip wants the minor version 0.
        major, _, minor = details[0].partition(".")
        major = max(major, "11") if platform.machine() == "arm64" else major
        details = [major, minor if major == "10" else "0", platform.machine()]
    return "_".join([system, *details]).replace(".", "_")


class JavaHook(BuildHookInterface[Any]):
    """Hatchling's entry point."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Build both parts; an editable install gets them in the checkout."""
        builder = runpy.run_path(str(Path(self.root, "scripts", "build_java.py")))
        self._scratch = tempfile.TemporaryDirectory()
        folder = Path(self._scratch.name)
        prebuilt = os.environ.get("MSTENSOR_JNI_LIBRARY")  # `make wheels` cross-compiles it, and names its platform.
        for step in "build_jar", "build_jni_library":
            is_library = step == "build_jni_library"
            try:
                built = Path(prebuilt) if is_library and prebuilt else builder[step](folder)
            except builder["BuildError"] as error:
                if prebuilt:
                    raise
                self.app.display_warning(f"mstensor: {step} was skipped, so Java support is limited: {error}")
                return
            if version == "editable":
                builder["install_in_place"](built, folder)
                continue
            build_data["force_include"][str(built)] = f"mstensor/java/{'_lib/' if is_library else ''}{built.name}"
            if is_library:
                # It is tied to the platform, but to no Python version.
                tag = os.environ["MSTENSOR_WHEEL_PLATFORM"] if prebuilt else wheel_platform()
                build_data.update(pure_python=False, tag=f"py3-none-{tag}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Remove the scratch folder."""
        self._scratch.cleanup()
