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


MOVES = [
    lambda xp, x, axis: x,
    lambda xp, x, axis: xp.concat([x, x], axis=axis),
    lambda xp, x, axis: xp.repeat(xp.repeat(x, 2, axis=axis), 3, axis=-1),
    lambda xp, x, axis: xp.reshape(x, (-1,)) + xp.reshape(xp.flip(x, axis=axis), (-1,)),
    lambda xp, x, axis: xp.reshape(xp.tile(x, (2,)), (x.shape[0], -1))[:, ::-2] + 1,
]


@pytest.mark.parametrize("seed", range(10 * ROUNDS))
def test_any_large_copy(seed, processor):
    rng = np.random.default_rng(seed)
    while not 5000 <= np.prod(shape := rng.choice(LENGTHS, rng.integers(2, 5)).tolist(), dtype=float) <= 300_000:
        pass
    (x, show), axis = random_view(rng, shape, rng.choice(["f4", "f2", "u1", "i8"])), int(rng.integers(len(shape)))
    move = MOVES[seed % len(MOVES)]
    found = mst.compile(lambda x: move(mst, show(mst, x), axis))(mst.tensor(x, device="cpu"))
    np.testing.assert_array_equal(found.numpy(), move(np, show(np, x), axis), strict=True)


@pytest.mark.parametrize("order", [(0, 2, 3, 1), (0, 3, 1, 2), (2, 0, 3, 1)])
@pytest.mark.parametrize("shape", [(2, 40, 9, 70), (3, 3, 33, 65), (2, 70, 31, 3)])
def test_a_transposition_writes_straight_into_its_result(shape, order, fences):
    x = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    found = mst.compile(lambda x: mst.permute_dims(x, order))(mst.tensor(x, device="cpu"))
    np.testing.assert_array_equal(found.numpy(), x.transpose(order), strict=True)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8"])
def test_division_by_one_number_is_exact(dtype):
    rng, (low, high) = np.random.default_rng(0), (np.iinfo(dtype).min, np.iinfo(dtype).max)
    f = mst.compile(lambda x, y: (x // y, x % y, x >> y))
    for y in np.array([0, 1, 3, 49, 127, -1, -7, -128]).astype(dtype), np.array([low, high, high // 3], dtype):
        for each in y:
            x = np.sort(rng.integers(low, high, 999, dtype) >> rng.integers(0, high.bit_length(), 999, dtype))
            with np.errstate(all="ignore"):
                x = np.concatenate([x, *(x // each * each - at for at in (0, 1)), np.array([low, high], dtype)])
                expected = x // each, x % each, x >> each
            for found, wanted in zip(
                f(mst.tensor(x, device="cpu"), mst.tensor(each, device="cpu")), expected, strict=True
            ):
                np.testing.assert_array_equal(found.numpy(), wanted, strict=True)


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
