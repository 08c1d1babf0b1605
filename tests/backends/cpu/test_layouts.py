"""Loops that are large enough to run in blocks, over random layouts, against NumPy."""

import os

import numpy as np
import pytest
from support import small_numbers

import mstensor as mst

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1")) ** 2
LENGTHS = [1, 2, 3, 4, 5, 7, 12, 16, 17, 33, 40, 64, 70, 129, 1031, 9001, 70_001]


def softmax(xp, x):
    powers = xp.exp(x)
    total = xp.sum(powers, axis=-1, keepdims=True, dtype=np.float64 if xp is np else None)
    return xp.astype(powers / total, xp.float32)


BODIES = [
    lambda xp, x, y, axis: x + y,
    lambda xp, x, y, axis: xp.concat([x * 2, x + y], axis=axis),
    lambda xp, x, y, axis: xp.roll(x, 1, axis=axis) - y,
    lambda xp, x, y, axis: xp.sum(x * y, axis=axis),
    lambda xp, x, y, axis: xp.max(x + y, axis=tuple(range(axis + 1))),
    lambda xp, x, y, axis: xp.argmin(x + y, axis=axis),
    lambda xp, x, y, axis: softmax(xp, xp.astype(x + y, xp.float32) / 64),
    lambda xp, x, y, axis: x - xp.max(x + y, axis=-1, keepdims=True),
    lambda xp, x, y, axis: xp.sum(x + y, axis=tuple(range(axis % 2, x.ndim, 2))),
]


def random_view(rng, shape, dtype):
    """An array to store, and what shows it in `shape`."""
    order = rng.permutation(len(shape)).tolist() if rng.integers(2) else list(range(len(shape)))
    steps = rng.choice([1] * 8 + [-1, -1, 2, -3], len(shape)).tolist()
    skips = rng.choice([0, 0, 0, 0, 1], len(shape)).tolist()
    dims = [dim * abs(step) + skip for dim, step, skip in zip(shape, steps, skips, strict=True)]
    stored = small_numbers([dims[order.index(at)] for at in range(len(shape))], dtype, rng.integers(99))
    inner, key = tuple(slice(skip, None) for skip in skips), tuple(slice(None, None, step) for step in steps)
    return stored, lambda xp, x: xp.permute_dims(x, tuple(order))[inner][key]


@pytest.mark.parametrize("seed", range(36 * ROUNDS))
def test_any_large_layout(seed, processor):
    rng = np.random.default_rng(seed)
    least = 1 << 11 if seed % 5 == 0 else 1 << 18
    while not least <= np.prod(shape := rng.choice(LENGTHS, rng.integers(2, 5)).tolist(), dtype=float) <= 2 * least:
        pass
    dtype, axis = rng.choice(["f4", "f4", "i2", "u1", "i8"]), int(rng.integers(len(shape)))
    x, show_x = random_view(rng, shape, dtype)
    y, show_y = random_view(rng, [dim if rng.integers(2) else 1 for dim in shape], dtype)

    def f(xp, x, y):
        return BODIES[seed % len(BODIES)](xp, show_x(xp, x), show_y(xp, y), axis)

    found = mst.compile(lambda x, y: f(mst, x, y))(*(mst.tensor(each, device="cpu") for each in (x, y))).numpy()
    np.testing.assert_allclose(found, f(np, x, y), 1e-4 if seed % len(BODIES) == 6 else 0, strict=True)


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_an_update_in_place_counts_each_element_once(seed, processor):
    rng = np.random.default_rng(seed)
    shape = rng.choice([3, 17, 70, 129], 3).tolist()
    start, (step, show) = small_numbers(shape), random_view(rng, shape, "f4")
    state = mst.tensor(start, device="cpu")

    @mst.compile
    def update(step):
        state[...] += show(mst, step)

    for _ in range(2):
        update(mst.tensor(step, device="cpu"))
    np.testing.assert_array_equal(state.numpy(), start + 2 * show(np, step))
