"""What the tests of the runtime jars share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from mstensor._base.version import __version__
from tools.runtime.platforms import host

ROOT = Path(__file__).parents[1]
PROGRAMS = ROOT / "tests" / "java" / "programs"
LENET = ROOT / "tests" / "models" / "lite" / "samples" / "lenet"
API_JAR = ROOT / "build" / "runtime" / f"mstensor-{__version__}.jar"
JAVA = Path(shutil.which("java")).resolve()
# The tests publish here and not in ~/.m2. It is kept, so that Maven fetches its plug-ins once.
REPOSITORY = f"-Dmaven.repo.local={ROOT / '.tools' / 'repository'}"


def runtime_jar(artifact, platform=None):
    return ROOT / "build" / "runtime-jars" / f"{artifact}-{__version__}-{platform or host().name}.jar"


def class_path(*entries):
    return os.pathsep.join(map(str, entries))


def run(*command, check=True, timeout=900, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def build(*arguments):
    run(sys.executable, "-m", "tools.runtime", *arguments, cwd=ROOT, timeout=3600)


def maven(folder, *arguments):
    ours = f"-Dmstensor.version={__version__}", f"-Dmstensor.platform={host().name}"
    run(ROOT / "scripts" / "maven", "--batch-mode", "--quiet", REPOSITORY, *ours, *arguments, cwd=folder)


def package_example(name, folder):
    """Build a copy of an example's Maven project, outside the checkout."""
    project = shutil.copytree(ROOT / "examples" / name, folder / name, ignore=shutil.ignore_patterns("target"))
    maven(project, "package")
    return project


def lenet_case():
    """An input, and what MindSpore Lite made of it."""
    with np.load(LENET / "io.npz") as case:
        return case["in:image"], case["out:prob"][0]
