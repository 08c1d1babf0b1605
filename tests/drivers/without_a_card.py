"""What can be known of real cards with none at hand. `make test-drivers` runs it, with `naga` and Mesa's RADV."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from drivers.loosest_division import loosened

import mstensor as mst
from mstensor._backends.gpu import kernels, pipelines
from mstensor._backends.gpu.device import Gpu

HERE = Path(__file__).parent
# A kernel with more values than registers.
GREEDY = f"""
@group(0) @binding(1) var<storage, read_write> x: array<vec4<f32>>;
@compute @workgroup_size(256) fn main(@builtin(local_invocation_index) lane: u32) {{
    {" ".join(f"var v{at} = x[lane + {at}u];" for at in range(80))}
    for (var i = 0u; i < lane; i++) {{ {" ".join(f"v{at} *= v{(at + 1) % 80};" for at in range(80))} }}
    {" ".join(f"x[lane + {at}u] = v{at};" for at in range(80))}
}}"""
BY_INDEX = """
@group(0) @binding(1) var<storage, read_write> x: vec4<f32>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) lane: u32) { var v = x; v[lane] = 1.0; x = v; }"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)
    assert done.returncode == 0, f"{command[:3]}: {done.stdout}{done.stderr}"
    return done.stdout


def translated(shader, suffix, *options):
    run("naga", *options, shader, target := shader.with_suffix(suffix))
    return target


def spilling(shaders):
    """Those that keep values in memory for want of registers."""
    lines = run(sys.executable, HERE / "amd.py", *(translated(each, ".spv") for each in shaders)).splitlines()
    found = zip(shaders, map(json.loads, lines), strict=True)
    return {shader.name: each for shader, each in found if each["Spilled VGPRs"] or each["Scratch size"]}


def components_written_by_index(shader):
    """Direct3D's older compiler, which wgpu uses, refuses them."""
    text = translated(shader, ".hlsl", "--shader-model", "60").read_text(encoding="utf-8")
    return [
        name
        for function in text.split("\n}\n")
        for name in re.findall(r"\b(?:float|double|u?int(?:64_t)?|bool)[234] (\w+) =", function)
        if re.search(rf"\b{name}\[(?!\d+u?\]).*\] = ", function)
    ]


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaders")
    said = run(sys.executable, HERE / "catalogue.py", folder, env=os.environ | {"PYTHONPATH": str(HERE.parent.parent)})
    return sorted(folder.glob("*.wgsl")), set(json.loads(said))


def test_the_catalogue_has_every_kind_of_kernel(catalogue):
    """A new kernel needs a case in `_cli/cases.py`, which also puts it in the fuzz and in `doctor --verify`."""
    makers = {
        f"{path.name}:{number}"
        for path in Path(kernels.__file__).parent.rglob("*.py")
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if re.match(r" .*\bShader\(", line)
    }
    assert len(makers) > 10
    assert sorted(makers - catalogue[1]) == []


def test_no_kernel_spills_on_an_amd_card(catalogue):
    assert not spilling(catalogue[0])


def test_every_kernel_translates_to_metal(catalogue):
    for shader in catalogue[0]:
        if "f64" not in shader.read_text(encoding="utf-8"):  # Metal has none, so the host does that work.
            assert "kernel void" in translated(shader, ".metal", "--metal-version", "2.3").read_text(encoding="utf-8")


def test_every_kernel_translates_to_hlsl_and_writes_no_component_by_index(catalogue):
    assert not {each.name: names for each in catalogue[0] if (names := components_written_by_index(each))}


def test_these_checks_find_a_bad_kernel(tmp_path):
    greedy, by_index = tmp_path / "greedy.wgsl", tmp_path / "by_index.wgsl"
    greedy.write_text(GREEDY)
    by_index.write_text(BY_INDEX)
    assert list(spilling([greedy, by_index])) == ["greedy.wgsl"]
    assert components_written_by_index(by_index) == ["v"]


@pytest.mark.parametrize("trusts_the_adapter", [True, False])
def test_the_loosest_division_is_wrong_unless_it_is_mended(trusts_the_adapter, monkeypatch):
    monkeypatch.setattr(pipelines, "assemble", lambda *args, own=pipelines.assemble: loosened(own(*args)))
    x = mst.tensor(np.arange(1, 100, dtype="f"), device=Gpu(rounds_correctly=trusts_the_adapter))
    assert mst.floor(x / x).tolist() == [0 if trusts_the_adapter else 1] * 99
