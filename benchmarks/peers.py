"""The other libraries. Each is an optional install."""

import importlib
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks.measuring import MissingPeerError
from mstensor._base.dtypes import Array

_ADD_ONE = """
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@compute @workgroup_size(16) fn main(@builtin(local_invocation_index) at: u32) { x[at] += 1.0; }
"""


class _Standard:
    """A library's functions under the array API standard's names for them and for their arguments."""

    def __init__(self, library: Any, axis: str, **functions: str) -> None:
        self._library = library
        self._functions = functions
        self._arguments = {"axis": axis, "keepdims": "keepdim"}

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(self._library, self._functions.get(name, name))

        def call(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **{self._arguments[key]: value for key, value in kwargs.items()})

        setattr(self, name, call)
        return call


def require(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise MissingPeerError(name) from None


def tinygrad(work: Callable[..., Any], arrays: list[Array]) -> Callable[[], Any]:
    """`work` under tinygrad's JIT, on its WebGPU back end."""
    libraries = Path(str(require("pydawn").__file__)).parent / "lib"
    suffix = "dylib" if sys.platform == "darwin" else "so"
    os.environ.setdefault("WEBGPU_PATH", str(libraries / f"libwebgpu_dawn_{platform.machine()}.{suffix}"))
    os.environ.setdefault("XDG_RUNTIME_DIR", tempfile.gettempdir())  # Mesa complains without it.
    os.environ["DEV"] = "WEBGPU"
    library = require("tinygrad")
    tensors = [library.Tensor(each).realize() for each in arrays]
    xp = _Standard(library.Tensor, "axis")
    compiled = library.TinyJit(lambda *inputs: work(xp, *inputs).realize())

    def run() -> Any:
        result = compiled(*tensors)
        library.Device["WEBGPU"].synchronize()
        return result

    return run


def torch(work: Callable[..., Any], arrays: list[Array]) -> Callable[[], Any]:
    """`work` in torch's eager mode on CUDA, with TF32 off."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    library = require("torch")
    if not library.cuda.is_available():
        raise MissingPeerError("torch with CUDA")
    library.set_float32_matmul_precision("highest")
    tensors, xp = [library.from_numpy(each).cuda() for each in arrays], _Standard(library, "dim", max="amax")

    def run() -> Any:
        result = work(xp, *tensors)
        library.cuda.synchronize()
        return result

    return run


def raw_submits(count: int) -> Callable[[], Array]:
    """`count` submits that each add 1 to 16 zeros through a ready pipeline and bind group, and then one read."""
    context = mst.GPUContext()
    device = context.device
    buffer = device.create_buffer(size=64, usage="STORAGE|COPY_SRC|COPY_DST")
    pipeline = device.create_compute_pipeline(
        layout="auto", compute={"module": device.create_shader_module(code=_ADD_ONE)}
    )
    entries = [{"binding": 0, "resource": {"buffer": buffer}}]
    bind_group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)

    def run() -> Array:
        device.queue.write_buffer(buffer, 0, bytes(64))
        for _ in range(count):
            encoder = device.create_command_encoder()
            compute = encoder.begin_compute_pass()
            compute.set_pipeline(pipeline)
            compute.set_bind_group(0, bind_group)
            compute.dispatch_workgroups(1)
            compute.end()
            device.queue.submit([encoder.finish()])
        return np.frombuffer(device.queue.read_buffer(buffer), np.float32)

    return run


def letterbox(rgb: Array) -> Array:
    """The usual recipe from a picture to a `[1, 3, 640, 640]` input."""
    cv2 = require("cv2")
    ratio = min(640 / rgb.shape[0], 640 / rgb.shape[1])
    height, width = (round(side * ratio) for side in rgb.shape[:2])
    top, left = (640 - height) // 2, (640 - width) // 2
    margins = top, 640 - height - top, left, 640 - width - left
    padded = cv2.copyMakeBorder(cv2.resize(rgb, (width, height)), *margins, cv2.BORDER_CONSTANT, value=(114,) * 3)
    planes = np.ascontiguousarray(padded.transpose(2, 0, 1)[None]).astype(np.float32)
    planes /= 255
    return planes


def detections(table: Array) -> list[tuple[float, int]]:
    """The usual recipe from one image's v5 rows to the score and class of each box that survives."""
    rows = table[table[:, 4] > 0.25]
    by_class = rows[:, 5:] * rows[:, 4:5]
    scores, classes = by_class.max(axis=1), by_class.argmax(axis=1)
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
    kept = require("cv2").dnn.NMSBoxesBatched(boxes, scores, classes, 0.25, 0.45)
    return [(float(scores[each]), int(classes[each])) for each in kept[:300]]
