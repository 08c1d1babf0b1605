"""For `make installs`: the lowest release that `pyproject.toml` allows of each dependency passes our tests."""

import json
import os
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from runtimes import ROOT, run

EXTRAS = "vision", "model", "native", "text"
# Between them they reach every dependency, and need no peer such as torch.
TESTS = [
    "tests/backends/cpu/test_native.py",
    "tests/backends/gpu/test_gpu_device.py",
    "tests/tensor/test_tensor.py",
    "tests/io/test_weights.py",
    "tests/io/test_profiles.py",
    "tests/java/test_interop.py",
    "tests/java/test_observability.py",
    "tests/models/lite/test_samples.py",
    "tests/models/test_engine.py",
    "tests/models/test_files.py",
    "tests/models/test_model.py",
    "tests/models/test_resize.py",
    "tests/models/test_runtime_faults.py",
    "tests/text/test_tokenizer.py",
    "tests/vision/test_files.py",
    "tests/vision/test_preprocess.py",
]
# The first compares with transformers, and the second needs a newer Pillow to write its sample.
LEFT_OUT = "test_ids_masks_types_and_texts", "(stays_dark and PPM)"


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments, cwd=ROOT).stdout


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("floors")
    uv("venv", "--python", sys.executable, folder)
    install = "pip", "install", "--python", folder / "bin" / "python", "--only-binary", ":all:"
    uv(*install, "--resolution", "lowest-direct", "-r", "pyproject.toml", *(f"--extra={each}" for each in EXTRAS))
    uv(*install, "pytest", "hypothesis")
    return folder / "bin" / "python"


def test_each_floor_can_be_installed_beside_the_others(python):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    stated = [*project["dependencies"], *(each for extra in EXTRAS for each in project["optional-dependencies"][extra])]
    listing = json.loads(uv("pip", "list", "--python", python, "--format", "json"))
    installed = {each["name"].lower(): Version(each["version"]).release for each in listing}
    wanted = [each for each in map(Requirement, stated) if each.marker is None or each.marker.evaluate()]
    floors = {
        each.name.lower(): Version(bound.version).release
        for each in wanted
        for bound in each.specifier
        if bound.operator == ">="
    }
    assert len(floors) == len(wanted)
    assert {name: installed[name][: len(floor)] for name, floor in floors.items()} == floors


@pytest.mark.parametrize("tests", TESTS)
def test_the_floors_pass(python, tests):
    command = python, "-m", "pytest", "-p", "no:cacheprovider", "-k", f"not ({' or '.join(LEFT_OUT)})", tests
    run(*command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(ROOT)})
