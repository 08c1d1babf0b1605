"""For `make installs`: the wheel on every Python, JDK and driver at hand. Needs a network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "examples" / "java" / "Demo.java"
HELLO = ROOT / "tests" / "java" / "programs" / "Hello.java"
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHON", "MSTENSOR_")) and name != "VIRTUAL_ENV"
} | {"LC_ALL": "C.UTF-8"}
PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
PYTHONS = {
    f"pyenv-{path.parents[1].name}": path
    for pattern in ("3.1[1-9]*", "3.[2-9][0-9]*")
    for path in sorted(PYENV.glob(f"versions/{pattern}/bin/python"))
} | {"system": Path("/usr/bin/python3"), "conda-forge": None}
JDKS = sorted({javac.resolve().parents[1] for javac in Path("/usr/lib/jvm").glob("*/bin/javac")})
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>app</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency><groupId>com.mindspore</groupId><artifactId>mstensor</artifactId><version>{}</version></dependency>
  </dependencies>
</project>"""


def run(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=CLEAN | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def from_conda_forge(prefix, *packages):
    run(sys.executable, ROOT / "scripts" / "conda_forge.py", prefix, *packages, cwd=ROOT)
    return prefix


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    """The variables that choose each driver."""
    mesa = from_conda_forge(tmp_path_factory.mktemp("mesa") / "env", "mesa-lavapipe", "libvulkan-loader")
    manifest = next(mesa.glob("share/vulkan/icd.d/lvp_icd*.json"))
    return {
        "system": {},
        "conda-forge": {"VK_ICD_FILENAMES": str(manifest), "LD_LIBRARY_PATH": str(mesa / "lib")},
        "none": {"VK_ICD_FILENAMES": str(mesa / "none.json")},
    }


@pytest.fixture(scope="module", params=PYTHONS)
def commands(request, wheel, tmp_path_factory):
    """The `bin` of a fresh environment, which also holds the compiled programs and a picture."""
    folder = tmp_path_factory.mktemp("install")
    python = PYTHONS[request.param] or from_conda_forge(folder / "conda", "python=3.14", "libpython") / "bin/python"
    commands = folder / "张量 envé" / "bin"
    run(python, "-m", "venv", commands.parent, cwd=folder)
    run(commands / "python", "-m", "pip", "install", wheel, cwd=folder)
    run("javac", "--release", "11", "-cp", jar_of(commands), "-d", commands, DEMO, HELLO, cwd=folder)
    Image.effect_noise((32, 24), 50).convert("RGB").save(commands / "picture.png")
    return commands


def jar_of(commands):
    return next(commands.parent.glob("lib/*/site-packages/mstensor/java/mstensor.jar"))


@pytest.fixture(params=JDKS, ids=lambda jdk: jdk.name)
def java(request, commands):
    return request.param / "bin" / "java", "-cp", f"{jar_of(commands)}:."


@pytest.mark.parametrize("driver", ["system", "conda-forge"])
def test_the_demo_runs_under_plain_java(commands, java, drivers, driver):
    output = run(*java, "Demo", "picture.png", cwd=commands, **drivers[driver])
    assert "device: gpu" in output
    assert "values match" in output


def test_with_no_driver_the_default_is_cpu(commands, java, drivers):
    assert "[1, 2, 3] cpu []" in run(*java, "Hello", cwd=commands, **drivers["none"])


def test_the_demo_runs_under_mstensor_java(commands):
    command = commands / "mstensor", "java", "-cp", commands, "Demo", "picture.png"
    assert "values match" in run(*command, cwd=commands, JAVA_HOME=str(JDKS[-1]))


def test_a_maven_project_depends_on_the_jar(wheel, tmp_path):
    repository = f"-Dmaven.repo.local={tmp_path / 'repository'}"
    run(ROOT / "scripts/gradle", repository, "publishToMavenLocal", cwd=ROOT, MSTENSOR_PYTHON=sys.executable)
    (tmp_path / "pom.xml").write_text(POM.format(wheel.name.split("-")[1]))
    (tmp_path / "src/main/java").mkdir(parents=True)
    shutil.copy(DEMO, tmp_path / "src/main/java")
    goals = "compile", "org.codehaus.mojo:exec-maven-plugin:3.5.0:java", "-Dexec.mainClass=Demo"
    python = {"MSTENSOR_PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    output = run(ROOT / "scripts/maven", "--batch-mode", repository, *goals, cwd=tmp_path, **python)
    assert "values match" in output
    assert "will linger" not in output
