"""For `make installs`: the Windows runtime and wheel, under Wine. Needs Debian's wine and wine64, and micromamba."""

import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from runtimes import API_JAR, EVERY_EXTRA, JUNIT, LENET, ROOT, assert_lenet_runs, build, run, runtime_jar

from tools.runtime import inputs, pins, toolchain
from tools.runtime.__main__ import build_wheel
from tools.runtime.platforms import PLATFORMS

WINDOWS = PLATFORMS["windows-x86_64"]
RUNTIME = runtime_jar("mstensor-runtime-full", WINDOWS.name)


def path(*entries):
    return ";".join(f"Z:{entry}".replace("/", "\\") for entry in entries)


@pytest.fixture(scope="module")
def jdk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jdk") / "env"
    packages = "--no-deps", "--platform", WINDOWS.conda, "--channel", "conda-forge", "openjdk=17", "ucrt"
    run("micromamba", "create", "--yes", "--prefix", folder, *packages)
    return folder / "Library" / "lib" / "jvm"


@pytest.fixture(scope="module")
def wine(jdk, tmp_path_factory):
    """Runs a Windows program."""
    assert shutil.which("wine"), "Install Wine (on Debian: apt-get install wine wine64)."
    build("jars", "--platform", WINDOWS.name)
    prefix = tmp_path_factory.mktemp("wine")
    # Wine's own C runtime lacks functions that NumPy calls.
    env = {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=;winedbg.exe=",
    }
    env |= {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "JAVA_HOME": path(jdk), "MSTENSOR_DEVICE": "cpu"}
    run("wine", "wineboot", "--init", env=env)
    system = prefix / "drive_c" / "windows" / "system32"
    (system / "ucrtbase.dll").unlink()
    shutil.copy(jdk.parents[2] / "ucrtbase.dll", system)
    source = Path(__file__).with_name("wine_bcryptprimitives.c")
    toolchain.compile_c(source, system / "bcryptprimitives.dll", WINDOWS, "-ladvapi32")
    yield lambda *command, **options: run("wine", *command, env=env, input="", **options)
    run("wineserver", "--kill", env=env, check=False)


@pytest.fixture(scope="module")
def java(wine, jdk, tmp_path_factory):
    cache = f"-Dmstensor.cache={path(tmp_path_factory.mktemp('cache') / 'José Núñez')}"  # As a user's name may be.
    return lambda *arguments, **options: wine(jdk / "bin" / "java.exe", cache, *arguments, **options)


def test_a_lite_model_runs(java, programs, tmp_path):
    assert_lenet_runs(
        lambda *files: java("-cp", path(API_JAR, RUNTIME, programs), "Classify", *map(path, files)), tmp_path
    )


def test_the_file_of_an_open_model_can_be_deleted(java, programs, tmp_path):
    path_of_copy = shutil.copy(LENET / "model.ms", tmp_path)
    (tmp_path / "mine.py").write_text(f"""
import os, mstensor as mst
def answer():
    model = mst.Model(file := r"{path(path_of_copy)}")
    os.remove(file)
    model.resize(["image"], [(2, 28, 28, 1)])
    return mst.tensor(model.predict()[0].shape)
""")
    options = f"-Dmstensor.python.path={path(tmp_path)}", "-cp", path(API_JAR, RUNTIME, programs)
    assert java(*options, "Asker", "mine:answer").stdout == "[2, 10]\n"


def test_every_extra_works(java, programs):
    options = f"-Dmstensor.python.path={path(EVERY_EXTRA.parent)}", "-cp", path(API_JAR, RUNTIME, programs)
    assert java(*options, "Asker", "every_extra:check").stdout == "[4]\n"


def test_loaders_are_collected(java, programs):
    done = java("-cp", path(programs), "Loaders", path(programs), *[path(API_JAR, RUNTIME)] * 2)
    assert done.stdout.endswith("0 loaders are left\n0 tensors are left\n"), done.stderr


def test_the_java_tests_pass_but_for_those_that_need_an_adapter(java, junit, tmp_path):
    launcher, classes, modules = junit
    options = "-Dmstensor.device=cpu", f"-Dmstensor.python.path={path(*modules)}"
    arguments = *JUNIT, path(classes), "--reports-dir", path(tmp_path)
    java(*options, "-cp", path(API_JAR, RUNTIME, launcher, classes), *arguments, cwd=ROOT, check=False)
    cases = ElementTree.parse(tmp_path / "TEST-junit-jupiter.xml").findall("testcase")
    faults = {case.get("name"): fault.text for case in cases for fault in case if fault.tag in ("error", "failure")}
    assert len(cases) - len(faults) > 150
    assert {name: text for name, text in faults.items() if "adapter" not in text} == {}


def test_the_wheel_serves_both_hosts(wine, java, programs, tmp_path):
    files, home = pins.read(WINDOWS), tmp_path / "python"
    for _, source in inputs.unpacked(WINDOWS, files["python"]):
        shutil.copytree(source, home, dirs_exist_ok=True)
    shutil.copytree(home / "Library" / "bin", home, dirs_exist_ok=True)
    (home / "DLLs" / "_wmi.pyd").unlink()  # It crashes under Wine.
    build_wheel(WINDOWS, tmp_path)
    for wheel in *(inputs.fetch(WINDOWS, *pin) for pin in files["base"].items()), *tmp_path.glob("*.whl"):
        inputs.extract(wheel, home / WINDOWS.layout.packages)

    script = "import mstensor as mst; print(list(mst.java.to_java(mst.tensor([1.0, 2.0])).getFloatData()))"
    assert wine(home / "python.exe", "-c", script, cwd=tmp_path).stdout == "[1.0, 2.0]\n"
    assert wine(home / "python.exe", "-m", "mstensor", "java", "Hello", cwd=programs).stdout == "[1, 2, 3] cpu []\n"
    jar = home / WINDOWS.layout.packages / "mstensor" / "java" / "mstensor.jar"
    assert java("-cp", path(jar, programs), "Hello").stdout == "[1, 2, 3] cpu []\n"
