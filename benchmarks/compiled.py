"""Compiled functions and small eager ops on `cpu`, beside JAX and NumPy."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import peers, sweep, training, works
from benchmarks.measuring import Contest, Result, Row, measure, with_mean
from benchmarks.workloads import agree
from benchmarks.works import Work
from mstensor._base.caches import clear_caches
from mstensor._base.trees import map_leaves

JIT = "`jax.jit`"
_SMALL_OPS: dict[str, tuple[float, Callable[..., Any], Callable[..., Any] | None]] = {
    "add": (4, lambda xp, a, square, whole: (a + a, a + a, a + a, a + a), None),
    "sum": (7, lambda xp, a, square, whole: (xp.sum(a), xp.sum(a), xp.sum(a), xp.sum(a)), None),
    "4×4 matmul": (7, lambda xp, a, m, whole: (m @ m, m @ m, m @ m, m @ m), None),
    "add of int32 and float32": (7, lambda xp, a, square, n: (a + n, a + n, a + n, a + n), None),
    "slice": (
        7,
        lambda xp, a, square, whole: (a[2:9], a[2:9], a[2:9], a[2:9]),
        lambda xp, a, square, whole: (a[2:9].copy(), a[2:9].copy(), a[2:9].copy(), a[2:9].copy()),
    ),
}


def against_jax() -> list[Row]:
    """These also have a target for their geometric mean."""
    rows = [Row(work.name, JIT, 1.1, partial(_compiled, work)) for work in [*works.LARGE, works.TINY, *works.AWKWARD]]
    return [
        *rows,
        Row("Gradient of an embedding of 30,000×256, for 8,192 tokens", JIT, 1.1, _embedding),
        Row("SGD step of a 20-64-10 net, batch 64", JIT, 1.1, _sgd),
    ]


def swept(pattern: str) -> Iterator[Result]:
    """The worst of the generated works, and their geometric mean."""
    rows = [Row(each.name, JIT, 1.1, partial(_compiled, each)) for each in sweep.works()]
    if not re.search(pattern, "Generated works"):
        return
    *results, mean = with_mean((measure(row, seconds=0.5) for row in rows), 0.6)
    if mean.absence:
        yield replace(mean, work="Generated works")
        return
    worst = max(results, key=lambda each: each.ours / each.theirs)
    yield replace(worst, work=f"The worst of {len(rows)} generated works: {worst.work}")
    yield mean


def others() -> list[Row]:
    return [
        Row("Adam step of that net", "NumPy by hand", 1.2, _adam),
        Row("First call of a new layer norm", f"{JIT}'s", 1, _first_norm),
        Row("First call of a new SGD step", f"{JIT}'s", 1, _first_sgd),
        *(
            Row(f"100 times an eager {name}, on 16 floats", "NumPy", target, partial(_small, ours, theirs or ours))
            for name, (target, ours, theirs) in _SMALL_OPS.items()
        ),
    ]


def _jax() -> Any:
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    return peers.require("jax")


def _tensors(tree: Any) -> Any:
    return map_leaves(lambda each: mst.tensor(each, device="cpu"), tree)


def _compiled(work: Work) -> Contest:
    jax = _jax()
    tensors, arrays = _tensors(work.arrays()), jax.device_put(work.arrays())
    ours, theirs = mst.compile(partial(work.function, mst)), jax.jit(partial(work.function, jax.numpy))
    check = partial(works.check, work.expected())
    return Contest(lambda: ours(*tensors), lambda: theirs(*arrays).block_until_ready(), check)


def _embedding() -> Contest:
    jax, work = _jax(), Work("", np.take, [(30_000, 256), works.Whole((8192,), 30_000), (8192, 256)])
    (table, tokens, weights), tensors, arrays = work.arrays(), _tensors(work.arrays()), jax.device_put(work.arrays())

    def loss(xp: Any, table: Any, tokens: Any, weights: Any) -> Any:
        return xp.sum(xp.take(table, tokens, axis=0) * weights)

    ours, theirs = mst.compile(mst.grad(partial(loss, mst))), jax.jit(jax.grad(partial(loss, jax.numpy)))
    np.add.at(expected := np.zeros(table.shape), tokens, weights)
    return Contest(lambda: ours(*tensors), lambda: theirs(*arrays).block_until_ready(), partial(works.check, expected))


def _step(library: Any, xp: Any) -> Callable[..., Any]:
    return partial(training.sgd, library.grad(partial(training.loss, xp)))


def _check_each(expected: list[Any], *results: Any) -> None:
    for each in zip(expected, *results, strict=True):
        works.check(*each)


def _sgd() -> Contest:
    jax, start = _jax(), training.start()
    tensors, arrays = _tensors(start), jax.device_put(start)
    ours, theirs = mst.compile(_step(mst, mst)), jax.jit(_step(jax, jax.numpy))
    check = partial(_check_each, training.sgd(training.gradients_by_hand, *start))
    return Contest(lambda: ours(*tensors), lambda: jax.block_until_ready(theirs(*arrays)), check)


def _adam() -> Contest:
    params, x, labels = training.start()
    moments = [np.full_like(each, 1e-3) for each in params]
    arrays = [params, moments, moments, np.array(3, "f")], x, labels
    tensors, ours = _tensors(arrays), mst.compile(partial(training.adam, mst, mst.grad(partial(training.loss, mst))))
    theirs = partial(training.adam, np, training.gradients_by_hand, *arrays)
    return Contest(lambda: ours(*tensors), theirs, lambda our, their: _check_each(their[0], our[0]))


def _first_calls(
    function: Callable[[Any, Any], Any], arrays: Callable[[int], Any], expect: Callable[..., Any]
) -> Contest:
    """Each call is of a new function on a new shape, so that nothing that either side has compiled can serve."""
    jax = _jax()

    def side(run: Callable[[Any], Any]) -> Callable[[], Any]:
        sizes = itertools.count(65)

        def call() -> Any:
            clear_caches()
            inputs = arrays(next(sizes))
            return inputs, run(inputs)

        return call

    def check(*results: Any) -> None:
        for inputs, result in results:
            _check_each(expect(*inputs), result)

    return Contest(
        side(lambda inputs: mst.compile(function(mst, mst))(*_tensors(inputs))),
        side(lambda inputs: jax.block_until_ready(jax.jit(function(jax, jax.numpy))(*inputs))),
        check,
    )


def _first_norm() -> Contest:
    def function(_: Any, xp: Any) -> Any:
        return lambda *inputs: [works.layer_norm(xp, *inputs)]

    def arrays(size: int) -> Any:
        return Work("", works.layer_norm, [(256, 512 + size), (512 + size,), (512 + size,)]).arrays()

    return _first_calls(function, arrays, function(np, np))


def _first_sgd() -> Contest:
    params, x, labels = training.start()
    by_hand = partial(training.sgd, training.gradients_by_hand)
    return _first_calls(_step, lambda size: (params, np.resize(x, (size, 20)), np.resize(labels, (size, 10))), by_hand)


def _small(ours: Callable[..., Any], theirs: Callable[..., Any]) -> Contest:
    def hundred(four: Callable[..., Any], *operands: Any) -> Any:
        # One call of a timed function would cost a tenth of NumPy's add.
        for _ in range(25):
            results = four(*operands)
        return results[0]

    floats = np.linspace(1, 2, 16, dtype="f")
    arrays = floats, floats.reshape(4, 4), np.arange(16, dtype=np.int32)
    return Contest(partial(hundred, ours, mst, *_tensors(arrays)), partial(hundred, theirs, np, *arrays), agree)
