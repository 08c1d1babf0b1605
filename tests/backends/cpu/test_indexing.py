"""Native takes, scattered sums, searches and scans, against NumPy."""

import os

import numpy as np
import pytest
from support import assert_same_bits, small_numbers

import mstensor as mst
from mstensor._backends.cpu.native import scattering

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1")) ** 2
LENGTHS = [1, 1, 2, 3, 7, 15, 16, 17, 40, 300, 4100]


def on_cpu(array):
    return mst.tensor(array, device="cpu")


def random_shape(rng, rank, most=1 << 18):
    while np.prod(shape := rng.choice(LENGTHS, rank)) > most:
        pass
    return shape.tolist()


def random_indices(rng, length, shape):
    dtype = rng.choice(["i2", "i4", "i8", "u2", "u8"])
    return rng.integers(-length if dtype[0] == "i" else 0, length, shape).astype(dtype)


@pytest.mark.parametrize("seed", range(16 * ROUNDS))
def test_take_picks_slices_of_any_size(seed, processor, numpy_calls):
    rng = np.random.default_rng(seed)
    count, *shape = random_shape(rng, rng.integers(2, 5))
    axis, x = int(rng.integers(len(shape))), small_numbers(shape, rng.choice(["f4", "f2", "u1", "i8", "?"]), seed)
    indices = random_indices(rng, shape[axis], count)
    expected = np.take(x, indices.astype(int), axis)
    y = small_numbers([dim if rng.integers(2) else 1 for dim in expected.shape], x.dtype)
    f = mst.compile(lambda x, at, y: mst.take(x, at, axis=axis) + y if seed % 2 else mst.take(x, at, axis=axis))
    assert_same_bits(f(on_cpu(x), on_cpu(indices), on_cpu(y)), expected + y if seed % 2 else expected)
    assert not numpy_calls


@pytest.mark.parametrize("seed", range(12 * ROUNDS))
def test_the_gradient_of_take_adds_each_slice_where_it_came_from(seed, processor, numpy_calls, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr(scattering, "_MOST_TOTALS", 20)
    rng = np.random.default_rng(seed)
    count, *shape = random_shape(rng, rng.integers(2, 5))
    axis, expected = int(rng.integers(len(shape))), np.zeros(shape, rng.choice(["f4", "f8"]))
    indices = random_indices(rng, shape[axis], count)
    g = small_numbers(expected.take(indices.astype(int), axis).shape, expected.dtype)
    np.add.at(expected.swapaxes(0, axis), indices.astype(int), g.swapaxes(0, axis))
    f = mst.compile(mst.grad(lambda x, at, g: mst.sum(mst.take(x, at, axis=axis) * g)))
    assert_same_bits(f(on_cpu(expected), on_cpu(indices), on_cpu(g)), expected)
    assert not numpy_calls


@pytest.mark.parametrize("seed", range(5 * ROUNDS))
def test_several_index_arrays_pick_elements(seed, processor, numpy_calls):
    rng = np.random.default_rng(seed)
    rows, columns, count = random_shape(rng, 3)
    x, down = small_numbers((rows, columns), seed=seed), random_indices(rng, rows, (rows, 1))
    across = random_indices(rng, columns, (rows, count))
    f = mst.compile(lambda x, down, across: (x[down, across], mst.take_along_axis(x, across, axis=1)))
    picked, along = f(on_cpu(x), on_cpu(down), on_cpu(across))
    assert_same_bits(picked, x[down.astype(int), across.astype(int)])
    assert_same_bits(along, np.take_along_axis(x, across.astype(int), 1))
    assert not numpy_calls


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("bad", "dtype"), [(20, "int32"), (-21, "int8"), (2**64 - 1, "uint64")])
def test_a_bad_index_is_named(bad, dtype, axis, fences):
    indices, x = on_cpu(np.array([0] * 40 + [bad], dtype)), mst.ones((20, 20), device="cpu")
    for f in mst.compile(mst.take), mst.compile(mst.grad(lambda x, at, axis: mst.sum(mst.take(x, at, axis=axis)))):
        with pytest.raises(IndexError, match=f"from -20 to 19, got {bad}"):
            f(x, indices, axis=axis)


@pytest.mark.parametrize("width", [1, 16])
def test_many_terms_for_one_slice_do_not_drift(width):
    f = mst.compile(mst.grad(lambda x, at: mst.sum(mst.take(x, at, axis=0)) * 0.1))
    found = f(mst.ones((2, width), device="cpu"), on_cpu(np.zeros(300_000, "u1")))
    np.testing.assert_allclose(found.numpy(), [[3e4] * width, [0] * width], 1e-6)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_a_search_puts_nan_last_and_ties_on_its_side(dtype, side, fences, numpy_calls):
    values = np.array([0, 1, 2, 3, 4, 200, *([np.nan, np.inf, -np.inf, -0.0] if dtype == "float32" else [])], dtype)
    f, wanted = mst.compile(lambda x, values: mst.searchsorted(x, values, side=side)), np.resize(values, (3, 15))
    for length in 1, 2, 3, 8, 9, 100:
        x = np.sort(np.random.default_rng(length).choice(values, length))
        assert_same_bits(f(on_cpu(x), on_cpu(wanted)), np.searchsorted(x, wanted, side))
    assert not numpy_calls


@pytest.mark.parametrize("seed", range(10 * ROUNDS))
def test_scans_run_along_any_axis(seed, processor, numpy_calls):
    rng = np.random.default_rng(seed)
    shape, dtype = random_shape(rng, 3), rng.choice(["f4", "f4", "i1", "u8"])
    x = rng.choice([1, 1, 1, -1, 0] if seed % 5 == 0 else [1, -1], shape).astype(dtype)
    names, kept = ["cumulative_sum", "cumulative_prod", "prod"], {"dtype": np.dtype(dtype).name} if seed % 2 else {}
    found = mst.compile(lambda x: [getattr(mst, name)(x, axis=1, **kept) for name in names])(on_cpu(x))
    for name, each in zip(names, found, strict=True):
        np.testing.assert_array_equal(each.numpy(), getattr(np, name)(x, axis=1, **kept), name, strict=True)
    assert not numpy_calls


@pytest.mark.parametrize("factor", [1e30, 1e-30])
def test_a_product_returns_from_beyond_any_float(factor):
    x = on_cpu(np.array([factor] * 20 + [1 / factor] * 20, "f"))
    whole, running = mst.compile(lambda x: (mst.prod(x), mst.cumulative_prod(x)))(x)
    np.testing.assert_allclose([whole.item(), running[-1].item(), running[-2].item() / factor], 1, 1e-5)


def test_a_long_running_sum_does_not_drift():
    sums = mst.compile(mst.cumulative_sum)(mst.full(1_000_000, 0.1, device="cpu"))
    np.testing.assert_allclose(sums.numpy(), np.arange(1, 1_000_001) * 0.1, 1e-6)
