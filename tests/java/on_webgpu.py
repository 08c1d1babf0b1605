"""Models from plain `java` on the WebGPU plug-in, and on `gpu`. `make test` runs this file under Mesa 26."""

import json
from pathlib import Path

import numpy as np
import pytest
from models.recorded import arrays

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_threads_share_a_model(run_java, tmp_path, device):
    done = run_java("OnWebGpu", "resnet", tmp_path, device=device, env={"PYTHONPATH": str(ROOT)})
    assert done.returncode == 0, done.stderr
    *outputs, providers = done.stdout.splitlines()
    assert providers == "[WebGpuExecutionProvider]"
    np.testing.assert_allclose(list(map(json.loads, outputs)), arrays("resnet", "out")[0].repeat(5, 0), atol=1e-4)


def test_the_demo(run_java, tmp_path):
    done = run_java("Edges", ROOT / "examples" / "java" / "edges.ms", "gpu", tmp_path / "edges.png")
    assert (done.returncode, "on the CPU" in done.stderr) == (0, False), done.stderr
    assert "all 307200 values match" in done.stdout
