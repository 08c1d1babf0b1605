"""A whole Java program's time with a runtime jar's Python, once that is unpacked, against this environment's."""

import os
import subprocess
import sys
from functools import partial

from benchmarks.measuring import Contest, Row
from tools.runtime import jars
from tools.runtime.platforms import ROOT, host

_FOLDER = ROOT / "build" / "bench" / "starting"


def rows() -> list[Row]:
    return [
        Row(f"A later start with `{artifact}`", "an installed Python", 1, partial(_prepare, artifact))
        for artifact in jars.ARTIFACTS
    ]


def _prepare(artifact: str) -> Contest:
    subprocess.run([sys.executable, "-m", "tools.runtime", "jars"], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    api, runtime = jars.API_JAR, jars.path_of(artifact, host())
    subprocess.run(["javac", "-cp", api, "-d", _FOLDER, ROOT / "tests/java/programs/Hello.java"], check=True)
    path = os.pathsep.join(map(str, [api, runtime, _FOLDER]))

    def start(option: str) -> str:
        command = ["java", option, "-Dmstensor.device=cpu", "-cp", path, "Hello"]
        return subprocess.check_output(command, env=os.environ | {"MSTENSOR_PYTHON": ""}, text=True)

    def check(ours: str, theirs: str) -> None:
        assert ours == theirs == "[1, 2, 3] cpu []\n", (ours, theirs)

    bundled, installed = f"-Dmstensor.cache={_FOLDER / 'cache'}", f"-Dmstensor.python={sys.executable}"
    return Contest(partial(start, bundled), partial(start, installed), check)
