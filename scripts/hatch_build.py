"""Adds the jar and the JNI library to a wheel. Without a JDK or a C compiler, the wheel has what could be built."""

import runpy
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class JavaHook(BuildHookInterface[Any]):
    """Hatchling's entry point."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Build both parts; an editable install gets them in the checkout."""
        builder = runpy.run_path(str(Path(self.root, "scripts", "build_java.py")))
        self._scratch = tempfile.TemporaryDirectory()
        folder = Path(self._scratch.name)
        for step in "build_jar", "build_jni_library":
            try:
                built = builder[step](folder)
            except builder["BuildError"] as error:
                self.app.display_warning(f"mstensor: {step} was skipped, so Java support is limited: {error}")
                return
            if version == "editable":
                builder["install_in_place"](built, folder)
                continue
            build_data["force_include"][str(built)] = f"mstensor/java/{built.relative_to(folder).as_posix()}"
            if step == "build_jni_library":
                # It is tied to the platform, but to no Python version.
                platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
                build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Remove the scratch folder."""
        self._scratch.cleanup()
