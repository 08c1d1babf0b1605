"""The jar as a module."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mstensor.java._interop import jar

SOURCES = Path(__file__).parents[2] / "java" / "src"
MAIN = """package app;
public class Main {
    public static void main(String[] arguments) {
        com.mindspore.MSTensor pixels = com.mindspore.Tensors.of(new byte[2][2][3], 37);
        System.out.println(com.mindspore.vision.Picture.of(pixels) != null);
    }
}"""
JAVAS = sorted({path.resolve() for path in Path("/usr/lib/jvm").glob("*-2[4-9]-*/bin/java")})


def test_every_public_package_is_exported():
    packages = {".".join(path.parent.relative_to(SOURCES).parts) for path in SOURCES.glob("com/**/*.java")}
    exported = re.findall(r"exports ([\w.]+);", (SOURCES / "module-info.java").read_text("utf-8"))
    assert set(exported) == {name for name in packages if ".internal" not in name}


@pytest.mark.parametrize("java", ["java", *JAVAS[-1:]], ids=["default", *["recent" for _ in JAVAS[-1:]]])
def test_a_modular_application_needs_one_requirement_and_runs_silently(java, tmp_path):
    (tmp_path / "module-info.java").write_text("module app { requires com.mindspore; }")
    (tmp_path / "Main.java").write_text(MAIN)
    build = ["javac", "--release", "11", "-p", jar(), "-d", "out", "module-info.java", "Main.java"]
    subprocess.run(build, cwd=tmp_path, check=True)
    options = [f"-Dmstensor.python={sys.executable}", "-Dmstensor.device=cpu", "--enable-native-access=com.mindspore"]
    command = [java, *options, "--limit-modules=app", "-p", f"{jar()}{os.pathsep}out", "-m", "app/app.Main"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert (done.stdout, done.stderr) == ("true\n", "")
