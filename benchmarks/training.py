"""One training step of a 20-64-10 network on a batch of 64, for any library with `grad`, and in NumPy by hand."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mstensor._base.dtypes import Array

_RATE, _DECAY, _SQUARE_DECAY = 0.01, 0.9, 0.999

Gradients = Callable[[Sequence[Any], Any, Any], Sequence[Any]]


def start() -> tuple[list[Array], Array, Array]:
    """The parameters, a batch, and its one-hot labels."""
    source = np.random.default_rng(0)
    shapes: list[tuple[int, ...]] = [(20, 64), (64,), (64, 10), (10,), (64, 20)]
    *params, batch = (source.normal(0, 0.3, each).astype("f") for each in shapes)
    return params, batch, np.eye(10, dtype="f")[source.integers(0, 10, 64)]


def loss(xp: Any, params: Sequence[Any], x: Any, labels: Any) -> Any:
    w1, b1, w2, b2 = params
    logits = xp.maximum(x @ w1 + b1, 0.0) @ w2 + b2
    shifted = logits - xp.max(logits, axis=1, keepdims=True)
    return xp.mean(xp.log(xp.sum(xp.exp(shifted), axis=1)) - xp.sum(shifted * labels, axis=1))


def gradients_by_hand(params: Sequence[Array], x: Array, labels: Array) -> list[Array]:
    w1, b1, w2, b2 = params
    hidden = np.maximum(x @ w1 + b1, 0)
    logits = hidden @ w2 + b2
    powers = np.exp(logits - logits.max(1, keepdims=True))
    error = (powers / powers.sum(1, keepdims=True) - labels) / len(x)
    inner = error @ w2.T * (hidden > 0)
    return [x.T @ inner, inner.sum(0), hidden.T @ error, error.sum(0)]


def sgd(gradients: Gradients, params: Sequence[Any], x: Any, labels: Any) -> list[Any]:
    return [each - _RATE * g for each, g in zip(params, gradients(params, x, labels), strict=True)]


def adam(xp: Any, gradients: Gradients, state: Sequence[Any], x: Any, labels: Any) -> list[Any]:
    """The state is the parameters, the two moments of each, and the number of steps so far."""
    params, means, squares, count = state
    count, found = count + 1, gradients(params, x, labels)
    means = [_DECAY * m + (1 - _DECAY) * g for m, g in zip(means, found, strict=True)]
    squares = [_SQUARE_DECAY * v + (1 - _SQUARE_DECAY) * g * g for v, g in zip(squares, found, strict=True)]
    rate = _RATE * xp.sqrt(1 - _SQUARE_DECAY**count) / (1 - _DECAY**count)
    params = [p - rate * m / (xp.sqrt(v) + 1e-8) for p, m, v in zip(params, means, squares, strict=True)]
    return [params, means, squares, count]
