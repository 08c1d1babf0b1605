"""Writes, and compiled functions that read outside values, on `cpu`."""

import itertools
import os
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import peers
from benchmarks.measuring import Contest, Result, Row, peak_bytes
from benchmarks.workloads import agree, operands
from mstensor._engine import plans

_HEADS, _WIDTH = 8, 64
_SCALE = 1.5


def rows() -> list[Row]:
    return [
        Row("`cache[:, :, t] = k` in 64 MiB, eager", "the same in 1 MiB", 1.3, partial(_caches, lambda f: f)),
        Row("`cache[:, :, t] = k` in 64 MiB, compiled", "the same in 1 MiB", 1.3, partial(_caches, mst.compile)),
        Row("`p -= 0.1 * g` on 4M floats", "NumPy in place", 1, _update),
        *(
            Row(f"`grad` of a loop that {name} 2,000 rows", "200 rows", 12, partial(_loops, loss))
            for name, loss in _LOOPS.items()
        ),
        Row("A compiled function of 16 floats that reads five outside values", "`jax.jit`", 1, _outside_values),
    ]


def memory() -> list[Result]:
    return [
        Result(f"The loop that {name}, peak memory", "200 rows", 12, peak_bytes(ours), peak_bytes(theirs))
        for name, (ours, theirs, _) in zip(_LOOPS, map(_loops, _LOOPS.values()), strict=True)
    ]


def _caches(wrap: Callable[..., Any]) -> Contest:
    k = mst.tensor(operands(1, _HEADS, _WIDTH)[0], device="cpu")

    def side(mebibytes: int) -> Callable[[], Any]:
        length = (mebibytes << 20) // k.nbytes
        cache, positions = mst.ones((1, _HEADS, length, _WIDTH), device="cpu"), itertools.cycle(range(length))

        @wrap
        def write(k: mst.Tensor, t: int) -> None:
            cache[:, :, t] = k

        def run() -> Any:
            write(k, t := next(positions))
            return cache, t

        return run

    counts = []

    def check(*results: Any) -> None:
        for cache, t in results:
            np.testing.assert_array_equal(cache[:, :, t].numpy(), k.numpy())
        counts.append(len(plans._plans))
        assert len(set(counts[2:])) <= 1, "a new position made a new plan"

    return Contest(side(64), side(1), check)


def _update() -> Contest:
    start, gradient = operands(4 << 20)
    p, g, theirs = mst.tensor(start, device="cpu"), mst.tensor(gradient, device="cpu"), start.copy()
    address = p._host().ctypes.data

    def check(*_: Any) -> None:
        assert p._host().ctypes.data == address, "the update made a second copy"
        before = p.numpy()
        agree(p.__isub__(0.1 * g).numpy(), before - 0.1 * gradient)

    return Contest(lambda: p.__isub__(0.1 * g), lambda: theirs.__isub__(0.1 * gradient), check)


def _writing(x: mst.Tensor) -> mst.Tensor:
    out = mst.zeros(x.shape, device="cpu")
    for at in range(len(x)):
        out[at] = x[at] * 2
    return (out * out).sum() / 4


def _reading(x: mst.Tensor) -> Any:
    return sum((row * row).sum() for row in x)


_LOOPS: dict[str, Callable[[mst.Tensor], Any]] = {"writes": _writing, "reads": _reading}


def _loops(loss: Callable[..., Any]) -> Contest:
    arrays = [operands(count, 256)[0] for count in (2000, 200)]

    def check(*gradients: Any) -> None:
        for gradient, array in zip(gradients, arrays, strict=True):
            agree(gradient.numpy(), 2 * array)

    ours, theirs = (partial(mst.grad(loss), mst.tensor(each, device="cpu")) for each in arrays)
    return Contest(ours, theirs, check)


def _outside_values() -> Contest:
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    jax = peers.require("jax")
    x, weights = operands(16)

    def function(xp: Any, w: Any) -> Callable[[Any], Any]:
        layer, options, shift = SimpleNamespace(w=w, bias=0.5), {"limit": 2.0}, 0.25
        return lambda x: xp.minimum(x * layer.w * _SCALE + layer.bias, options["limit"]) - shift

    ours = partial(mst.compile(function(mst, mst.tensor(weights, device="cpu"))), mst.tensor(x, device="cpu"))
    theirs, placed = jax.jit(function(jax.numpy, jax.device_put(weights))), jax.device_put(x)
    return Contest(ours, lambda: theirs(placed).block_until_ready(), agree)
