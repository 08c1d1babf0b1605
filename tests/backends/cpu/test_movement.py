"""Native joins, and small loops over awkward layouts, against NumPy."""

import os

import numpy as np
import pytest
from support import assert_same_bits, random_bits, small_numbers

import mstensor as mst
from mstensor._backends.cpu.device import Cpu

# `make soak` asks for more.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1")) ** 2
LENGTHS = [1, 2, 3, 4, 5, 7, 12, 17, 33, 70]
JOINS = [
    lambda xp, x, y, axis: x + y,
    lambda xp, x, y, axis: xp.where(x > y, x, y),
    lambda xp, x, y, axis: xp.roll(x, 2, axis=axis) - y,
    lambda xp, x, y, axis: xp.concat([x * 2, x, x + y], axis=axis) + 1,
    lambda xp, x, y, axis: xp.roll(x * y, (1, -2), axis=(axis, -1)),
    lambda xp, x, y, axis: xp.concat([(z := x + y)[1:], z[:1], z[:axis]]),
    lambda xp, x, y, axis: xp.stack([x + y, x], axis=-1),
    lambda xp, x, y, axis: xp.pad(x * y, [(axis, 1)] * x.ndim) + 1,
    lambda xp, x, y, axis: xp.take(x, xp.asarray([0, -1, 0], device="cpu"), axis=axis) * 2,
]


def on_cpu(array):
    return mst.tensor(array, device="cpu")


def check_random_layout(seed):
    rng = np.random.default_rng(seed)
    shape, dtype = rng.choice(LENGTHS, rng.integers(1, 5)).tolist(), rng.choice(["f4", "f4", "f2", "u1", "i8"])
    order, steps = rng.permutation(len(shape)).tolist(), rng.choice([1, 1, 1, -1, 2, -3, 5], len(shape)).tolist()
    order = order if rng.integers(2) else sorted(order)
    x = small_numbers([shape[order.index(at)] * abs(steps[order.index(at)]) for at in range(len(shape))], dtype, seed)
    y, axis = small_numbers([dim if rng.integers(2) else 1 for dim in shape], dtype), int(rng.integers(len(shape)))

    def f(xp, x, y):
        seen = xp.permute_dims(x, tuple(order))[tuple(slice(None, None, step) for step in steps)]
        return JOINS[seed % len(JOINS)](xp, seen, y, axis)

    assert_same_bits(mst.compile(lambda x, y: f(mst, x, y))(on_cpu(x), on_cpu(y)), f(np, x, y))


@pytest.mark.parametrize("seed", range(36 * ROUNDS))
def test_any_layout(seed, processor, numpy_calls):
    check_random_layout(seed)
    assert not numpy_calls


def test_what_a_roll_moves_is_not_stored(monkeypatch):
    tasks, prepare, x = [], Cpu.prepare, small_numbers((37, 51))
    monkeypatch.setattr(Cpu, "prepare", lambda self, task: tasks.append(task) or prepare(self, task))
    assert_same_bits(mst.compile(lambda x: mst.roll(x * x, 2, axis=1))(on_cpu(x)), np.roll(x * x, 2, 1))
    assert len(tasks) == 1


@pytest.mark.parametrize("dtype", ["bool", "float16", "float64"])
def test_elements_that_only_move_keep_their_bits(dtype):
    x, rows = random_bits((70, 90), dtype), np.arange(69, -70, -3)
    found = mst.compile(lambda x, at: (mst.reshape(x.T, (-1,)), mst.concat([x, x]), mst.take(x, at, axis=1)))
    for ours, expected in zip(
        found(on_cpu(x), on_cpu(rows)), (x.T.ravel(), np.concat([x, x]), x[:, rows]), strict=True
    ):
        assert_same_bits(ours, expected)


@pytest.mark.parametrize("exponent", [0, 1, -1, 3, -2, 0.5, -0.5, -1.5, 7.5, 0.3, 8])
def test_one_exponent_for_all_agrees_with_numpy(exponent):
    sizes = np.array([0, 1e-44, 1e-30, 1e-6, 0.3, 1, 7, 1e13, 1e26, 3e38, np.inf, np.nan], "f")
    x = np.concat([sizes, -sizes])
    with np.errstate(all="ignore"):
        expected = np.power(x.astype(float), np.full(x.shape, np.float32(exponent), float)).astype("f")
    actual = mst.compile(mst.pow)(on_cpu(x), on_cpu(np.float32(exponent))).numpy()
    np.testing.assert_allclose(actual, expected, 1e-5, 2e-45)
    np.testing.assert_array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", "1")) * 24))
def test_results_are_written_through_any_window(seed, processor):
    """The gradient of a slice is a join whose one part may be reversed, strided or transposed."""
    random = np.random.default_rng(seed)
    shape = tuple(random.choice([1, 2, 3, 4, 5, 9, 40], random.integers(1, 5)).tolist())
    key = tuple(slice(None, None, random.choice([1, 1, -1, -1, 2, -3]).item()) for _ in shape)
    order = random.permutation(len(shape)).tolist() if seed % 2 else list(range(len(shape)))
    x = random.integers(-9, 9, shape).astype("f")
    weights, expected = random.integers(-9, 9, x[key].transpose(order).shape).astype("f"), np.zeros_like(x)
    expected[key].transpose(order)[...] = 3 * weights
    gradient = mst.grad(lambda x, weights: (x[key].transpose(order) * 3 * weights).sum())
    found = mst.compile(lambda *tensors: gradient(*tensors) + seed % 3 if seed % 3 else gradient(*tensors))(
        *(mst.tensor(each, device="cpu") for each in (x, weights))
    )
    np.testing.assert_array_equal(found.numpy(), expected + seed % 3)
