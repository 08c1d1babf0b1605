"""The Python side of the Java benchmarks."""

from pathlib import Path

import jpype
import numpy as np

import mstensor as mst
from mstensor._base.dtypes import Array
from mstensor._models import lite
from mstensor.java._holds import Held


def offer_empty_call() -> None:
    """Give Java a JPype proxy that does nothing."""
    jpype.JClass("bench.SmallCalls").emptyCall = jpype.JProxy("java.lang.Runnable", {"run": lambda: None})


def numpy_round_trip(count: int) -> Held:
    """A function that copies `count` floats twice with NumPy, for Java to hold."""
    source, middle, target = (np.full(count, value, np.float32) for value in (1, 2, 3))

    def copy_twice() -> None:
        np.copyto(middle, source)
        np.copyto(target, middle)

    return Held(copy_twice)


def is_on_gpu(tensor: mst.Tensor) -> bool:
    """Whether the value lies in a device buffer."""
    return bool(tensor.buffer.size >= tensor.nbytes)


def as_onnx(path: str) -> Array:
    """The bytes of a `.ms` file's translation."""
    return np.frombuffer(lite.translate(Path(path).read_bytes()).onnx, np.uint8)


def numpy_search(index: mst.Tensor, query: Array, count: int) -> Held:
    """A function that gives the rows with the largest products, best first, for Java to hold."""
    rows = np.array(index.numpy())

    def search() -> Array:
        scores = rows @ query
        best = np.argpartition(scores, -count)[-count:]
        return best[np.argsort(-scores[best])]

    return Held(search)
