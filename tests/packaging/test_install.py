"""Installs into fresh environments outside the checkout. They borrow this one's dependencies, to need no network."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

from scripts.hatch_build import wheel_platform
from tools.runtime.__main__ import build_wheel
from tools.runtime.platforms import host

ROOT = Path(__file__).parents[2]
HELLO = ROOT / "tests" / "java" / "programs" / "Hello.java"
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "MSTENSOR_PYTHON", "VIRTUAL_ENV") and not name.startswith("GIT_")
} | {"MSTENSOR_DEVICE": "cpu", "LC_ALL": "C.UTF-8"}


def run(*command, cwd, env=CLEAN, check=True):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def install(source, folder, env=CLEAN):
    """Returns the new environment's folder of commands."""
    home = folder / "envé with spaces"
    run(sys.executable, "-m", "venv", "--without-pip", home, cwd=folder)
    next(home.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--ignore-installed"
    run(home / "bin" / "python", "-m", "pip", "install", *offline, source, cwd=folder, env=env)
    return home / "bin"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """An sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    return folder


def git_url(dist, folder):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        sdist.extractall(folder, filter="data")
    repository = next(folder.glob("mstensor-*"))
    run("git", "init", cwd=repository)
    run("git", "add", ".", cwd=repository)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Test", cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_plain_java_finds_the_environment_that_the_jar_lies_in(dist, tmp_path, kind):
    commands = install(next(dist.glob("*.whl")) if kind == "wheel" else git_url(dist, tmp_path), tmp_path)
    jar = run(commands / "mstensor", "classpath", cwd=tmp_path).stdout.strip()
    assert Path(jar).is_relative_to(commands.parent)
    assert run("java", "-cp", jar, HELLO, cwd=tmp_path).stdout == "[1, 2, 3] cpu []\n"
    assert "MISSING" not in run(commands / "mstensor", "doctor", cwd=tmp_path).stdout


def test_the_wheel_has_every_file_of_the_package_and_a_platform_tag(dist, tmp_path):
    wheel = next(dist.glob("*.whl"))
    assert "-py3-none-" in wheel.name
    assert not wheel.name.endswith("-any.whl")
    shutil.unpack_archive(wheel, tmp_path, "zip")

    def files(root):
        return {path.relative_to(root) for path in root.glob("mstensor/**/*.*") if path.suffix != ".pyc"}

    assert files(tmp_path) == files(ROOT)


def test_without_a_jdk_python_works_and_java_says_what_is_missing(dist, tmp_path):
    no_tools = CLEAN | {"PATH": str(tmp_path), "JAVA_HOME": ""}
    commands = install(next(dist.glob("*.tar.gz")), tmp_path, no_tools)
    script = "import mstensor as mst; print(mst.tensor([4]).tolist()); mst.java.start()"
    done = run(commands / "python", "-c", script, cwd=tmp_path, check=False)
    assert done.stdout == "[4]\n"
    assert "built without a JDK" in done.stderr
    for command in "classpath", "doctor":
        done = run(commands / "mstensor", command, cwd=tmp_path, check=False)
        assert done.returncode == 1
        assert "Install JDK 11" in done.stdout + done.stderr


def test_without_a_c_compiler_mstensor_java_works_and_plain_java_says_so(dist, tmp_path):
    commands = install(next(dist.glob("*.tar.gz")), tmp_path, CLEAN | {"CC": str(tmp_path / "no-compiler")})
    jar = run(commands / "mstensor", "classpath", cwd=tmp_path).stdout.strip()
    run("javac", "-cp", jar, "-d", tmp_path, HELLO, cwd=tmp_path)
    assert run(commands / "mstensor", "java", "Hello", cwd=tmp_path).stdout == "[1, 2, 3] cpu []\n"
    refused = run(
        "java", f"-Dmstensor.python={commands / 'python'}", "-cp", f"{jar}:.", "Hello", cwd=tmp_path, check=False
    )
    assert "C compiler" in refused.stderr


def test_importing_starts_neither_a_jvm_nor_an_adapter():
    script = "import sys, mstensor; mstensor.java; print({'jpype', 'wgpu'} & set(sys.modules))"
    assert run(sys.executable, "-c", script, cwd=ROOT).stdout == "set()\n"


@pytest.mark.parametrize(
    ("system", "tag"),
    [
        ("macosx-14.5-arm64", "macosx_14_0_arm64"),
        ("macosx-15-arm64", "macosx_15_0_arm64"),
        ("macosx-11.0-universal2", "macosx_11_0_arm64"),
        ("macosx-10.13-universal2", "macosx_11_0_arm64"),
        ("linux-x86_64", "linux_x86_64"),
        ("win-amd64", "win_amd64"),
    ],
)
def test_a_wheels_tag_is_one_that_pip_accepts(monkeypatch, system, tag):
    monkeypatch.setattr(sysconfig, "get_platform", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    assert wheel_platform() == tag


def test_a_wheel_with_the_prebuilt_library_runs_under_plain_java(tmp_path):
    build_wheel(host(), tmp_path)
    wheel = next(tmp_path.glob(f"*-py3-none-{host().wheel_tag}.whl"))
    commands = install(wheel, tmp_path, CLEAN | {"PATH": str(tmp_path), "JAVA_HOME": ""})
    jar = run(commands / "mstensor", "classpath", cwd=tmp_path).stdout.strip()
    assert run("java", "-cp", jar, HELLO, cwd=tmp_path).stdout == "[1, 2, 3] cpu []\n"
