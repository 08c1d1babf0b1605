"""Whole Java programs, under plain `java` and under `mstensor java`."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from mstensor.java._interop import jar


def test_a_program_runs_and_gets_its_arguments(run_java, host, device):
    done = run_java("Hello", "-h", "--", "two words", host=host, device=device)
    assert (done.returncode, done.stdout) == (0, f"[1, 2, 3] {device} [-h, --, two words]\n"), done.stderr


def test_the_demo_checks_a_picture_of_the_users(run_java, tmp_path):
    Image.effect_mandelbrot((37, 21), (-2, -1, 1, 1), 50).convert("RGB").save(tmp_path / "a b.jpg")
    done = run_java("Demo", tmp_path / "a b.jpg", device="gpu")
    assert done.returncode == 0, done.stderr
    assert "device: gpu" in done.stdout
    assert "[1, 3, 21, 37] became [1, 21, 37, 3]" in done.stdout
    assert f"all {3 * 21 * 37} values match" in done.stdout


def test_a_named_python_that_is_missing_is_the_only_one_tried(run_java, tmp_path):
    done = run_java(f"-Dmstensor.python={tmp_path}/none", "Hello")
    assert done.returncode == 1
    assert f"{tmp_path}/none (from -Dmstensor.python)" in done.stderr
    assert "(from MSTENSOR_PYTHON)" not in done.stderr
    assert "mstensor doctor" in done.stderr


def test_every_python_that_was_tried_is_named(run_java, classes, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    (tmp_path / "java").symlink_to(Path(shutil.which("java")).resolve())
    env = {"MSTENSOR_PYTHON": None, "PYTHONPATH": None, "VIRTUAL_ENV": str(tmp_path / "bare"), "PATH": str(tmp_path)}
    done = run_java("Hello", classpath=[shutil.copy(jar(), tmp_path), classes], env=env)
    assert "bare/bin/python (from VIRTUAL_ENV): it has no mstensor package" in done.stderr
    assert "python3 (from PATH)" in done.stderr


def test_a_jar_of_another_version_is_refused(run_java, classes, tmp_path):
    version = tmp_path / "com" / "mindspore" / "internal" / "version.txt"
    version.parent.mkdir(parents=True)
    version.write_text("99.0")
    done = run_java("Hello", classpath=[tmp_path, jar(), classes])
    assert done.returncode == 1
    assert "expected the mstensor package 99.0" in done.stderr


def test_a_python_that_fails_to_start_gives_its_traceback(run_java, tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('broken on purpose')")
    done = run_java("Hello", env={"PYTHONPATH": f"{tmp_path}:{Path(jar()).parents[2]}"})
    assert done.returncode == 1
    assert "MSTensorException: could not start" in done.stderr
    assert "ImportError: broken on purpose" in done.stderr


def test_an_unknown_device_is_thrown(run_java):
    done = run_java("Hello", device="abacus")
    assert "TensorArgumentException: expected the device" in done.stderr
    assert "abacus" in done.stderr


def test_mstensor_java_runs_a_jar(run_java, classes, tmp_path):
    with zipfile.ZipFile(tmp_path / "app.jar", "w") as app:
        app.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\r\nMain-Class: Hel\r\n lo\r\n\r\n")
        app.write(classes / "Hello.class", "Hello.class")
    assert run_java("-jar", tmp_path / "app.jar", "x", host="mstensor java").stdout == "[1, 2, 3] cpu [x]\n"


@pytest.mark.parametrize(("arguments", "cause"), [((), "main class"), (("Absent",), "Absent"), (("-jar", "no"), "no")])
def test_mstensor_java_explains_a_bad_command(run_java, arguments, cause):
    done = run_java(*arguments, host="mstensor java")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("mstensor java: expected")
    assert cause in done.stderr


@pytest.mark.parametrize("variable", ["PYTHONHOME", "PYTHONIOENCODING", "PYTHONMALLOC"])
def test_an_interpreter_that_cannot_start_leaves_the_jvm_running(run_java, tmp_path, variable):
    # Through this script, the Python looks well when it is probed, and fails only inside the JVM.
    script = tmp_path / "python"
    script.write_text(f'#!/bin/sh\nunset {variable}\nexec "{sys.executable}" "$@"\n')
    script.chmod(0o755)
    done = run_java("Hello", env={"MSTENSOR_PYTHON": str(script), variable: "nonsense"})
    assert "MSTensorException: could not start" in done.stderr
    assert "at Hello.main" in done.stderr
