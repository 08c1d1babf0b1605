"""Full-size `.ms` files, against the real MindSpore Lite and against ONNX Runtime on their source."""

import re
import subprocess
import sys
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import report
from benchmarks.measuring import Contest, MissingPeerError, Row, measure
from mstensor._models.providers import onnx_runtime

_ROOT = Path(__file__).resolve().parent.parent
_FOLDER = _ROOT / "build" / "bench" / "models"
_LITE = [_ROOT / ".tools" / "lite" / "bin" / "python", _ROOT / "benchmarks" / "lite_peer.py"]
_LARGE, _MOST_MEMORY = "ResNet-34", 4
_MEMORY = "Peak memory in opening it"
_PEAK = """
import re, sys, mstensor as mst
kibibytes = lambda name: int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
mst.Model(sys.argv[1], device="cpu").free()  # A small model, which loads the libraries.
before = kibibytes("VmRSS")
mst.Model(sys.argv[2], device="cpu", threads=2)
print(kibibytes("VmHWM") - before)
"""


def table(pattern: str) -> Iterator[tuple[str, ...]]:
    """The lines whose work matches `pattern`."""
    yield from (report.cells(measure(row)) for row in _rows() if re.search(pattern, row.work))
    if re.search(pattern, _MEMORY):
        yield _memory()


def _rows() -> list[Row]:
    peers = ("MindSpore Lite 2.0.0", 0.9, _lite), ("ONNX Runtime on its source", 1.05, _source)
    return [
        *(
            Row(f"{network} as `.ms`", against, target, partial(_predicting, network, peer))
            for network in ("MobileNetV2", "ResNet-18")
            for against, target, peer in peers
        ),
        Row("Opening a 90 MB `.ms`", "ONNX Runtime opening its source", 3, _opening),
    ]


def _memory() -> tuple[str, ...]:
    """The peak of a fresh process beyond its libraries, as a line of the same table."""
    labels, target = (_MEMORY, "the file"), str(_MOST_MEMORY)
    try:
        path = _converted(_LARGE)
    except MissingPeerError as error:
        return *labels, "", "", f"missing: {error}", target, ""
    small = _ROOT / "tests" / "models" / "lite" / "samples" / "lenet" / "model.ms"
    peak, size = 1024 * int(subprocess.check_output([sys.executable, "-c", _PEAK, small, path])), path.stat().st_size
    figures = f"{peak / 1e6:.0f} MB", f"{size / 1e6:.0f} MB", f"{peak / size:.2f}"
    return *labels, *figures, target, report.verdict(peak / size, _MOST_MEMORY)


def _converted(network: str) -> Path:
    """The `.ms` file, made by Lite's converter from the `.onnx` beside it."""
    from benchmarks.classifiers import NETWORKS

    if not _LITE[0].exists():
        raise MissingPeerError("mindspore-lite")
    path = _FOLDER / f"{network}.ms"
    if not path.exists():
        _FOLDER.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".onnx").write_bytes(NETWORKS[network]().SerializeToString())
        subprocess.run(
            [*_LITE, "convert", path.with_suffix(".onnx"), path.with_suffix("")], check=True, capture_output=True
        )
    return path


def _image() -> Any:
    from benchmarks.classifiers import SIDE

    return np.random.default_rng(1).standard_normal((1, SIDE, SIDE, 3), np.float32)


def _ours(path: Path) -> mst.Model:
    return mst.Model(path, device="cpu", threads=2)


def _session(path: Path) -> Any:
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 2
    # As in ours. Threads that spin on after a run would take a core from the other side.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return runtime.InferenceSession(path.with_suffix(".onnx"), options, ["CPUExecutionProvider"])


def _source(path: Path, image: Any) -> Callable[[], Any]:
    session, feed = _session(path), {"image": np.ascontiguousarray(image.transpose(0, 3, 1, 2))}
    return lambda: session.run(None, feed)[0]


def _lite(path: Path, image: Any) -> Callable[[], Any]:
    np.save(saved := path.with_suffix(".npy"), image)
    server: Any = subprocess.Popen(
        [*_LITE, "serve", path, saved], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )

    def predict() -> Any:
        print(file=server.stdin, flush=True)
        return np.frombuffer(bytes.fromhex(server.stdout.readline()), np.float32)[None]

    weakref.finalize(predict, server.communicate)
    return predict


def _agree(ours: Any, theirs: Any) -> None:
    np.testing.assert_allclose(ours, theirs, 0, 1e-3 * abs(theirs).max(), strict=True)


def _predicted(model: mst.Model, image: Any) -> Any:
    return model.predict(image)[0].numpy()


def _predicting(network: str, peer: Callable[[Path, Any], Callable[[], Any]]) -> Contest:
    path, image = _converted(network), _image()
    model = _ours(path)
    return Contest(partial(_predicted, model, image), peer(path, image), _agree)


def _opening() -> Contest:
    path, image = _converted(_LARGE), _image()

    def check(model: mst.Model, session: Any) -> None:
        _agree(_predicted(model, image), session.run(None, {"image": image.transpose(0, 3, 1, 2).copy()})[0])

    return Contest(partial(_ours, path), partial(_session, path), check)
