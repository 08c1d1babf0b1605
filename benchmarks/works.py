"""The works that are compiled, written once for any module of the array API standard."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from benchmarks.workloads import chain
from mstensor._base.dtypes import Array

MEGA = 1 << 20


class Whole(NamedTuple):
    """An array of whole numbers from 0 up to `stop`."""

    shape: tuple[int, ...]
    stop: int
    dtype: str = "int32"


class Work(NamedTuple):
    """`function(xp, *arrays)`. A plain shape stands for float32 with values from `low` to 1."""

    name: str
    function: Callable[..., Any]
    shapes: Sequence[tuple[int, ...] | Whole]
    low: float = -1

    def arrays(self) -> list[Array]:
        source = np.random.default_rng(0)
        return [
            source.integers(each.stop, size=each.shape).astype(each.dtype)
            if isinstance(each, Whole)
            else source.uniform(self.low, 1, each).astype(np.float32)
            for each in self.shapes
        ]

    def expected(self) -> Any:
        """The result in float64."""
        return self.function(np, *(each.astype(float) if each.dtype.kind == "f" else each for each in self.arrays()))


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


def box_overlaps(xp: Any, a: Any, b: Any) -> Any:
    sides = xp.minimum(a[:, None, 2:] + 1, b[None, :, 2:] + 1) - xp.maximum(a[:, None, :2], b[None, :, :2])
    shared = xp.prod(xp.maximum(sides, 0.0), axis=-1)
    first, second = (xp.prod(each[:, 2:] + 1 - each[:, :2], axis=-1) for each in (a, b))
    return shared / (first[:, None] + second[None, :] - shared)


def to_bgr(xp: Any, picture: Any) -> Any:
    return picture[..., ::-1]


def normalised(xp: Any, picture: Any, mean: Any, deviation: Any) -> Any:
    return (xp.astype(picture, mean.dtype) / 255 - mean) / deviation


def under_a_mask(xp: Any, picture: Any, mask: Any, colour: Any) -> Any:
    return xp.where(mask[..., None], colour, picture)


def looked_up(xp: Any, table: Any, codes: Any) -> Any:
    return xp.take(table, codes, axis=0) * 2 + 1


def column_losses(xp: Any, x: Any, y: Any) -> Any:
    return xp.mean(xp.maximum(x, 0.0) - x * y + xp.log1p(xp.exp(-xp.abs(x))), axis=0)


def rotated(xp: Any, x: Any, cos: Any, sin: Any) -> Any:
    return x * cos + xp.concat([-x[..., 32:], x[..., :32]], axis=-1) * sin


def laplacian(xp: Any, x: Any) -> Any:
    return xp.roll(x, 1, axis=0) + xp.roll(x, -1, axis=0) + xp.roll(x, 1, axis=1) + xp.roll(x, -1, axis=1) - 4 * x


def padded_differences(xp: Any, x: Any) -> Any:
    wide = xp.pad(x, 1)
    return wide[2:, 1:-1] + wide[:-2, 1:-1] + wide[1:-1, 2:] + wide[1:-1, :-2] - 4 * x


def weighted_counts(xp: Any, labels: Any, weights: Any) -> Any:
    return xp.bincount(labels, weights, **{"minlength" if xp is np else "length": labels.size})


def assigned(xp: Any, x: Any, rows: Any, values: Any) -> Any:
    if hasattr(x, "at"):  # JAX's arrays do not change.
        return x.at[rows].set(values)
    y = x.copy()
    y[rows] = values
    return y


def largest_five(xp: Any, x: Any) -> Any:
    if xp is np:
        return np.sort(x)[:, :-6:-1]
    return (xp if hasattr(xp, "top_k") else import_module("jax.lax")).top_k(x, 5)[0]


def blended(xp: Any, a: Any, b: Any) -> Any:
    return xp.astype((xp.astype(a, xp.int32) * 77 + xp.astype(b, xp.int32) * 178) // 255, xp.uint8)


_PICTURE = Whole((1080, 1920, 3), 256, "uint8")
# Works whose shapes or ops are awkward for vectors.
AWKWARD = [
    Work("Overlaps of 2,000 boxes with 2,000", box_overlaps, [(2000, 4), (2000, 4)], low=0),
    Work("A 1080p picture from RGB to BGR", to_bgr, [_PICTURE]),
    Work("That picture, normalised", normalised, [_PICTURE, (3,), (3,)], low=0.2),
    Work(
        "That picture under a mask", under_a_mask, [_PICTURE, Whole((1080, 1920), 2, "bool"), Whole((3,), 256, "uint8")]
    ),
    Work("4M codes through a table of 256", looked_up, [(256,), Whole((4 * MEGA,), 256)]),
    Work("Column means of a logistic loss of 65,536×40", column_losses, [(65_536, 40)] * 2),
    Work("`x ** -1.5` of 4M floats", lambda xp, x: x**-1.5, [(4 * MEGA,)], low=0.01),
    Work("Rotary embedding of 32×1024×64, by `concat`", rotated, [(32, 1024, 64), (1024, 64), (1024, 64)]),
    Work("A Laplacian of 2048×2048, by `roll`", laplacian, [(2048, 2048)]),
    Work("A Laplacian of 2048×2048, by `pad`", padded_differences, [(2048, 2048)]),
    Work("A 2048×2048 matrix plus its transpose", lambda xp, x: x + x.T, [(2048, 2048)]),
    Work("1M weights summed into 1M bins", weighted_counts, [Whole((MEGA,), MEGA), (MEGA,)]),
    Work(
        "`x[i, j]` at 1M places of 1000×1000", lambda xp, x, i, j: x[i, j], [(1000, 1000), *[Whole((MEGA,), 1000)] * 2]
    ),
    Work("100,000 of 300,000 points replaced", assigned, [(300_000, 3), Whole((100_000,), 300_000), (3,)]),
    Work("The largest 5 in each row of 1024×1000", largest_five, [(1024, 1000)]),
    Work("Products of the rows of 16,384×128", lambda xp, x: xp.prod(x, axis=1), [(16_384, 128)], low=0.9),
    Work("Two 1080p pictures blended in int32", blended, [_PICTURE] * 2),
    Work(
        "32×256×256 doubled in size by `repeat`",
        lambda xp, x: xp.repeat(xp.repeat(x, 2, axis=1), 2, axis=2),
        [(32, 256, 256)],
    ),
]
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
