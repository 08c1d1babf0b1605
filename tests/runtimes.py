"""What the tests of the runtime jars share."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from mstensor._base.version import __version__
from tools.runtime import jars
from tools.runtime.platforms import PLATFORMS, host

ROOT = Path(__file__).parents[1]
PROGRAMS = ROOT / "tests" / "java" / "programs"
LENET = ROOT / "tests" / "models" / "lite" / "samples" / "lenet"
API_JAR = jars.API_JAR
CLASSIFY = ROOT / "examples" / "maven" / "src" / "main" / "java" / "Classify.java"
EVERY_EXTRA = ROOT / "tests" / "packaging" / "every_extra.py"
# MiniLM's download needs huggingface_hub and ssl, which no runtime has.
_TESTS = "--exclude-methodname", ".*#miniLm.*", "--scan-classpath"
JUNIT = "org.junit.platform.console.ConsoleLauncher", "execute", "--disable-ansi-colors", *_TESTS
JAVA = Path(shutil.which("java")).resolve()
# The tests publish here and not in ~/.m2. It is kept, so that Maven fetches its plug-ins once.
REPOSITORY = f"-Dmaven.repo.local={ROOT / '.tools' / 'repository'}"


def runtime_jar(artifact, platform=None):
    return jars.path_of(artifact, PLATFORMS[platform] if platform else host())


def class_path(*entries):
    return os.pathsep.join(map(str, entries))


def run(*command, check=True, timeout=900, **options):
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=timeout, check=False, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def build(*arguments):
    run(sys.executable, "-m", "tools.runtime", *arguments, cwd=ROOT, timeout=3600)


def maven(folder, *arguments):
    ours = f"-Dmstensor.version={__version__}", f"-Dmstensor.platform={host().name}"
    run(ROOT / "scripts" / "maven", "--batch-mode", "--quiet", REPOSITORY, *ours, *arguments, cwd=folder)


def fetch_jar(coordinates, folder):
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
    maven(ROOT, goal, f"-Dartifact={coordinates}", f"-DoutputDirectory={folder}")
    return folder / "{1}-{2}.jar".format(*coordinates.split(":"))


def package_example(name, folder):
    """Build a copy of an example's Maven project, outside the checkout."""
    project = shutil.copytree(ROOT / "examples" / name, folder / name, ignore=shutil.ignore_patterns("target"))
    maven(project, "package")
    return project


def lenet_case():
    """An input, and what MindSpore Lite made of it."""
    with np.load(LENET / "io.npz") as case:
        return case["in:image"], case["out:prob"][0]


def assert_lenet_runs(classify, folder):
    """`classify` runs the example of that name on a model and an input."""
    image, expected = lenet_case()
    np.save(folder / "image.npy", image)
    answer = classify(LENET / "model.ms", folder / "image.npy").stdout.splitlines()[0]
    np.testing.assert_allclose(json.loads(answer), expected, rtol=1e-4, atol=1e-6)
