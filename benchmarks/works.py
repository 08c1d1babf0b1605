"""The works that are compiled, written once for any module of the array API standard."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.workloads import chain
from mstensor._base.dtypes import Array

MEGA = 1 << 20


class Work(NamedTuple):
    """`function(xp, *arrays)`, on float32 arrays of `shapes` with values from `low` to 1."""

    name: str
    function: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    low: float = -1

    def arrays(self) -> list[Array]:
        source = np.random.default_rng(0)
        return [source.uniform(self.low, 1, shape).astype(np.float32) for shape in self.shapes]

    def expected(self) -> Any:
        """The result in float64."""
        return self.function(np, *(each.astype(np.float64) for each in self.arrays()))


def softmax(xp: Any, x: Any) -> Any:
    powers = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return powers / xp.sum(powers, axis=-1, keepdims=True)


def layer_norm(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5) * weight + bias


def gelu(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def nearest_centre(xp: Any, points: Any, centres: Any) -> Any:
    gaps = points[:, None, :] - centres[None, :, :]
    return xp.argmin(xp.sum(gaps * gaps, axis=-1), axis=1)


def mean_pooling(xp: Any, tokens: Any, noise: Any) -> Any:
    mask = xp.where(noise > 0, 1.0, 0.0)[:, :, None]
    pooled = xp.sum(tokens * mask, axis=1) / xp.sum(mask, axis=1)
    return pooled / xp.sqrt(xp.sum(pooled * pooled, axis=-1, keepdims=True))


LARGE = [
    Work("Ten elementwise ops on 8M floats", chain, [(8 * MEGA,)] * 2, low=0),
    Work("Softmax of 4096×1024", softmax, [(4096, 1024)]),
    Work("Layer norm of 4096×1024", layer_norm, [(4096, 1024), (1024,), (1024,)]),
    Work("tanh gelu of 4M floats", gelu, [(4 * MEGA,)]),
    Work("Nearest of 16 centres for 20,000×32", nearest_centre, [(20_000, 32), (16, 32)]),
    Work("Masked mean pooling and L2 norm of 32×128×384", mean_pooling, [(32, 128, 384), (32, 128)]),
]
TINY = Work("Ten elementwise ops on 16 floats", chain, [(16,)] * 2, low=0)


def check(expected: Any, *results: Any) -> None:
    """Raise unless each library's result is the expected one. Of indices, a near tie in a thousand may differ."""
    for each in results:
        actual = np.asarray(each.numpy() if hasattr(each, "numpy") else each)
        wrong = actual.shape != expected.shape or np.mean(~np.isclose(actual, expected, 1e-3, 1e-5))
        if wrong > (1e-3 if expected.dtype.kind == "i" else 0):
            raise AssertionError(f"results differ: {expected} and {actual}")
