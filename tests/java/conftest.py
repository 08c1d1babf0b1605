import os
import subprocess
import sys
from pathlib import Path

import pytest

from mstensor.java._interop import jar

PROGRAMS = Path(__file__).parent / "programs"
EXAMPLES = Path(__file__).parents[2] / "examples" / "java"
HOSTS = {"java": ["java"], "mstensor java": [sys.executable, "-m", "mstensor", "java"]}


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    """The folder of the compiled test programs and examples."""
    folder = tmp_path_factory.mktemp("classes")
    sources = [*PROGRAMS.glob("*.java"), *EXAMPLES.glob("*.java")]
    subprocess.run(["javac", "-encoding", "UTF-8", "-cp", jar(), "-d", folder, *sources], check=True)
    return folder


@pytest.fixture(params=HOSTS)
def host(request):
    return request.param


@pytest.fixture
def run_java(classes):
    """Runs a program to its end, on cpu unless told otherwise. An `env` value of None unsets the variable."""

    def run(*arguments, host="java", device="cpu", classpath=None, env=None, timeout=120):
        environment = os.environ | {"MSTENSOR_PYTHON": sys.executable} | (env or {})
        path = os.pathsep.join(map(str, classpath or [jar(), classes]))
        return subprocess.run(
            [*HOSTS[host], f"-Dmstensor.device={device}", "-cp", path, *map(str, arguments)],
            env={name: value for name, value in environment.items() if value is not None},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )

    return run
