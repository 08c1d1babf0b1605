"""What a deployment pays: a restart, and the hooks for its observers."""

import compileall
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import mstensor as mst
from benchmarks import pretrained
from benchmarks.measuring import Contest, Row

_ROOT = Path(__file__).parent.parent
_FOLDER = _ROOT / "build" / "bench" / "serving"
_LENET = _ROOT / "tests" / "models" / "lite" / "samples" / "lenet" / "model.ms"
_SHAPES = {"minilm": (1, 32), "resnet18": (1, 3, 224, 224), "mobilenetv2": (1, 3, 224, 224)}
_FIRST_ANSWER = """
import os, sys, mstensor as mst
model = mst.Model(sys.argv[1], device="cpu", providers="mstensor")
shape = [int(each) for each in sys.argv[2:]]
inputs = [mst.ones(shape, each.dtype, device="cpu") for each in model.get_inputs()]
print(model.predict(inputs)[0].numpy().ravel()[:5].tolist(), flush=True)
os._exit(0)  # Shutting down comes after the answer.
"""


def rows() -> list[Row]:
    starts = [
        Row(f"A second start of {name}, to the first answer", "the first start", 0.5, partial(_restart, name))
        for name in _SHAPES
    ]
    return [*starts, Row("LeNet with nobody observing", "the same with no hooks", 1.01, _unobserved)]


def _restart(name: str) -> Contest:
    command = [sys.executable, "-c", _FIRST_ANSWER, str(pretrained.file(name)), *map(str, _SHAPES[name])]
    compileall.compile_dir(_ROOT / "mstensor", quiet=1)  # As an installation does.
    _FOLDER.mkdir(parents=True, exist_ok=True)

    def start(cache: str) -> str:
        return subprocess.check_output(command, env=os.environ | {"MSTENSOR_KERNEL_CACHE": cache}, text=True)

    def first_start() -> str:
        with tempfile.TemporaryDirectory(dir=_FOLDER) as empty:
            return start(empty)

    return Contest(partial(start, str(_FOLDER)), first_start, np.testing.assert_equal)


def _unobserved() -> Contest:
    session = mst.Model(_LENET, device="cpu", threads=1)._live()
    ports = session.ports.inputs
    inputs = [np.ones(port.shape_for({}), np.float32) for port in ports]
    hooked, bare = (partial(run, ports, inputs, None) for run in (session.run, session._run))
    return Contest(hooked, bare, np.testing.assert_equal)
