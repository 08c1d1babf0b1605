"""Random works over ranks, lengths, layouts and types, beside JAX. They look for the shapes that nobody thought of."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from benchmarks.works import Whole, Work

COUNT = 36
_SHORT, _LONG = (2, 3, 4, 5, 7, 12, 17), (33, 64, 100, 256, 1000, 4099)
_FEWEST, _MOST = 1 << 19, 1 << 22
# Each takes the module, two operands of one shape, and an axis.
_BODIES: dict[str, Callable[..., Any]] = {
    "multiply-add": lambda xp, x, y, axis: x * y + 1,
    "select": lambda xp, x, y, axis: xp.where(x > y, x, 0.5 * y),
    "tanh": lambda xp, x, y, axis: xp.tanh(x / 9) * y,
    "sum": lambda xp, x, y, axis: xp.sum(xp.abs(x * y), axis=axis),
    "max": lambda xp, x, y, axis: xp.max(x + y, axis=axis),
    "centre": lambda xp, x, y, axis: x - xp.mean(x, axis=axis, keepdims=True) + y + 20,
    "roll": lambda xp, x, y, axis: xp.roll(x, 1, axis=axis) - y,
    "concat": lambda xp, x, y, axis: xp.concat([x * 2, x + y], axis=axis),
}


def works(seed: int = 0) -> list[Work]:
    source = np.random.default_rng(seed)
    return [_work(source) for _ in range(COUNT)]


def _work(source: np.random.Generator) -> Work:
    shape = _shape(source)
    name, dtype = str(source.choice(list(_BODIES))), str(source.choice(["float32"] * 3 + ["float16", "uint8", "int32"]))
    axis = int(source.integers(len(shape)))
    layout, stored, seen = _layout(source, shape)
    repeated = tuple(dim if source.random() < 0.6 else 1 for dim in shape)

    def function(xp: Any, x: Any, y: Any) -> Any:
        return _BODIES[name](xp, xp.astype(seen(xp, x), y.dtype), y, axis)

    first = stored if dtype == "float32" else Whole(stored, 9, dtype)
    title = f"{name} on axis {axis} of {dtype} {_spelt(shape)}, {layout}, with {_spelt(repeated)}"
    return Work(title, function, [first, repeated])


def _shape(source: np.random.Generator) -> tuple[int, ...]:
    while True:
        shape = tuple(
            int(source.choice(_SHORT if source.random() < 0.4 else _LONG)) for _ in range(source.integers(2, 6))
        )
        if _FEWEST <= prod(shape) <= _MOST:
            return shape


def _layout(source: np.random.Generator, shape: tuple[int, ...]) -> tuple[str, tuple[int, ...], Callable[..., Any]]:
    """A name, the shape to store, and what shows that in `shape`."""
    kind, axis = source.integers(4), int(source.integers(len(shape)))
    if kind == 0:
        return "in order", shape, lambda xp, x: x
    if kind == 1:
        order = tuple(source.permutation(len(shape)).tolist())
        stored = tuple(shape[order.index(each)] for each in range(len(shape)))
        return f"permuted by {order}", stored, lambda xp, x: xp.permute_dims(x, order)
    step = -1 if kind == 2 else 2
    stored = tuple(dim * abs(step) if each == axis else dim for each, dim in enumerate(shape))
    key = (*[slice(None)] * axis, slice(None, None, step))
    return f"with step {step} on axis {axis}", stored, lambda xp, x: x[key]


def _spelt(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
