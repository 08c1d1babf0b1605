"""The arithmetic that every library is given, written once for any array module."""

from collections.abc import Callable
from typing import Any

import numpy as np

import mstensor as mst
from mstensor._base.dtypes import Array

Work = Callable[[Any, Any, Any], Any]


def add(xp: Any, a: Any, b: Any) -> Any:
    return a + b


def chain(xp: Any, a: Any, b: Any) -> Any:
    """Ten ops in one expression, which lets NumPy reuse its temporaries."""
    return xp.sqrt(xp.abs((a * b + 1.5) * a - b) + 2.0) * 0.5 * b + a


def total(xp: Any, a: Any, b: Any) -> Any:
    return xp.sum(a)


def product(xp: Any, a: Any, b: Any) -> Any:
    return a @ b


def operands(*shape: int) -> list[Array]:
    """Two float32 arrays. They are positive, so that no check is lost to cancellation."""
    return [np.random.default_rng(seed).random(shape, np.float32) for seed in (1, 2)]


def ours(work: Work, arrays: list[Array], device: str, *, graph: bool = False) -> Callable[[], mst.Tensor]:
    """A call that does `work` on tensors that are already on the device, and waits for it."""
    a, b = (mst.tensor(each, device=device) for each in arrays)
    if device == "cpu" and not graph:
        return lambda: work(mst, a, b)

    def run() -> mst.Tensor:
        result: mst.Tensor = mst.graph_mode()(work)(mst, a, b).evaluate() if graph else work(mst, a, b)
        result.device.synchronize()
        return result

    return run


def agree(*results: Any) -> None:
    """Raise unless the results of any of the libraries are the same to float32's accuracy."""
    first, *others = (each.numpy() if hasattr(each, "numpy") else each for each in results)
    for other in others:
        if first.shape != other.shape or not np.allclose(first, other, rtol=1e-3, atol=0):
            raise AssertionError(f"results differ: {first} and {other}")
