"""Native takes, scattered sums, searches and scans, against NumPy."""

import os
from functools import partial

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


@pytest.mark.parametrize("seed", range(8 * ROUNDS))
def test_take_picks_a_few_columns_of_many_rows(seed, processor, numpy_calls):
    rng = np.random.default_rng(seed)
    shape = rng.integers(64, 900), rng.integers(1, 9), rng.choice([1, 1, 2, 3])
    x = rng.integers(99, size=shape).astype(["u1", "f4", "f2", "u1", "i8"][seed % 5])
    indices = random_indices(rng, shape[1], rng.integers(1, 7))
    assert_same_bits(mst.compile(lambda x, at: x[:, at])(on_cpu(x), on_cpu(indices)), x[:, indices])
    assert not numpy_calls


@pytest.mark.parametrize("seed", range(12 * ROUNDS))
def test_the_gradient_of_take_adds_each_slice_where_it_came_from(seed, processor, numpy_calls, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr(scattering, "_MOST_BYTES", 160)
    rng = np.random.default_rng(seed)
    count, *shape = random_shape(rng, rng.integers(2, 5))
    axis, expected = int(rng.integers(len(shape))), np.zeros(shape, rng.choice(["f4", "f8"]))
    indices = random_indices(rng, shape[axis], count)
    g = small_numbers(expected.take(indices.astype(int), axis).shape, expected.dtype)
    np.add.at(expected.swapaxes(0, axis), indices.astype(int), g.swapaxes(0, axis))
    y = small_numbers([dim if seed % 4 or rng.integers(2) else 1 for dim in shape], expected.dtype)
    gradient = mst.grad(lambda x, at, g: mst.sum(mst.take(x, at, axis=axis) * g))
    f = mst.compile(lambda y, *others: gradient(*others) if seed % 2 else gradient(*others) + y)
    assert_same_bits(f(*map(on_cpu, (y, expected, indices, g))), expected if seed % 2 else expected + y)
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


LOOKUPS = [
    lambda xp, table, at: table[at // 2] - table[at // 2 + 1],
    lambda xp, table, at: xp.max(table[at], axis=-1),
    lambda xp, table, at: table[at] - xp.min(table[at], axis=-1, keepdims=True),
    lambda xp, table, at: (table + table)[at.T] + (table + table)[0],
    lambda xp, table, at: xp.concat([table[at], table[at[::-1]]], axis=1),
    lambda xp, table, at: table[xp.roll(at, 1, axis=0) // 2 + 1],
    lambda xp, table, at: xp.sum(table[at], axis=0)[::2],
]


@pytest.mark.parametrize("seed", range(len(LOOKUPS) * ROUNDS))
def test_a_lookup_fuses_with_the_ops_around_it(seed, processor, numpy_calls):
    rng = np.random.default_rng(seed)
    table, f = small_numbers(rng.choice([3, 200]), rng.choice(["f4", "f8", "i1", "u2"]), seed), LOOKUPS[seed % 7]
    at = random_indices(rng, len(table), random_shape(rng, 2))
    assert_same_bits(mst.compile(partial(f, mst))(on_cpu(table), on_cpu(at)), f(np, table, at))
    assert not numpy_calls


@pytest.mark.parametrize("count", [5, 70_000])
def test_a_lookup_runs_in_a_loop_that_has_no_native_form(count):
    x, at = small_numbers((9, 7)), np.random.default_rng(0).integers(-7, 7, (2, count))
    found = mst.compile(lambda x, i, j: mst.atan(x[i, j]))(on_cpu(x), *map(on_cpu, at))
    np.testing.assert_allclose(found.numpy(), np.atan(x[at[0], at[1]]), 1e-6)


@pytest.mark.parametrize("use", [lambda x: x[:9] + 1, lambda x: mst.concat([x[:5], x[9:20]]), mst.sum])
def test_a_lookup_checks_the_indices_of_elements_that_are_not_used(use):
    f = mst.compile(lambda x, i, j: use(x[i, j]))
    with pytest.raises(IndexError, match="from -3 to 2, got 3"):
        f(mst.ones((9, 3), device="cpu"), *(on_cpu(np.array([0] * 40 + [each])) for each in (0, 3)))


def test_a_bad_index_leaves_what_would_be_overwritten_as_it_was():
    start, table = np.array([1] * 200_000 + [2]), on_cpu(np.array([5, 6]))
    state = on_cpu(start)

    @mst.compile
    def step():
        state[...] = table[state]

    with pytest.raises(IndexError, match="got 2"):
        step()
    assert_same_bits(state, start)


@pytest.mark.parametrize("seed", range(10 * ROUNDS))
def test_assignment_through_indices_keeps_the_last_slice(seed, processor, numpy_calls):
    rng = np.random.default_rng(seed)
    count, *shape = random_shape(rng, rng.integers(2, 6))
    axis, x = int(rng.integers(len(shape))), small_numbers(shape, rng.choice(["f4", "f2", "u1", "i8", "?"]), seed)
    key = [slice(int(dim > 2), None, int(rng.choice([1, 1, 1, -1, 2, 5]))) for dim in shape]
    key[axis] = indices = random_indices(rng, shape[axis], count)
    values = small_numbers([dim if rng.integers(4) else 1 for dim in x[tuple(key)].shape], x.dtype, seed + 1)

    @mst.compile
    def assign(x, at, values):
        y = x if seed % 2 else x.copy()
        y[(*key[:axis], at, *key[axis + 1 :])] = values
        return y

    found = assign(on_cpu(x), on_cpu(indices), on_cpu(values))
    for at, slices in zip(
        indices,
        np.broadcast_to(values, x[tuple(key)].shape).swapaxes(0, axis)[:, None].swapaxes(1, axis + 1),
        strict=True,
    ):
        x[(*key[:axis], [at], *key[axis + 1 :])] = slices
    assert_same_bits(found, x)
    assert set(numpy_calls) <= {"get"}


@pytest.mark.parametrize("seed", range(8 * ROUNDS))
def test_top_k_is_stable_and_puts_nan_above_all(seed, processor, numpy_calls):
    rng = np.random.default_rng(seed)
    dtype, shape = np.dtype(["f4", "u4", "f2", "i4", "i1", "?", "f4"][seed % 7]), (3, rng.choice(LENGTHS[2:]))
    x = rng.integers(0, 2 if dtype.kind == "b" else 256, (*shape, dtype.itemsize), "u1").view(dtype)[..., 0]
    if dtype.kind == "f":
        x = np.where(
            rng.integers(3, size=shape), x, rng.choice(np.array([np.nan, -np.nan, np.inf, 0, -0.0], dtype), shape)
        )
    k, ranks = int(rng.integers(1, min(shape[1], 32) + 1)), np.unique(x, return_inverse=True)[1].reshape(shape)
    found = mst.compile(lambda x: [mst.top_k(x, k, largest=each)[1] for each in (True, False)])(on_cpu(x))
    for each, keys in zip(found, (-ranks, ranks), strict=True):
        assert_same_bits(each, np.argsort(keys, kind="stable")[:, :k])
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


@pytest.mark.parametrize("lines", [1, 3, 20])
def test_a_product_returns_from_beyond_any_float(lines, numpy_calls):
    powers = np.random.default_rng(0).integers(90, 120, (150, lines)) * (-1) ** np.arange(lines)
    powers = np.concatenate([powers, np.ones((1, lines), int), -powers])
    whole, running = mst.compile(lambda x: (mst.prod(x, axis=0), mst.cumulative_prod(x, axis=0)))(
        on_cpu(np.ldexp(np.float32(1), powers))
    )
    with np.errstate(over="ignore"):
        assert_same_bits(running, np.ldexp(np.float32(1), powers.cumsum(0)))
    assert whole.tolist() == [2] * lines
    assert not numpy_calls


@pytest.mark.parametrize("length", [8, 10])
def test_a_short_product_of_extreme_factors(length):
    least, most = np.finfo("f").smallest_subnormal, np.finfo("f").max
    rows = [
        [most] * (length - 1) + [0],
        [least] * (length - 1) + [np.inf],
        [2**100] * 4 + [2**-100] * 4 + [1] * (length - 8),
    ]
    assert mst.compile(lambda x: mst.prod(x, axis=1))(on_cpu(np.array(rows, "f"))).tolist() == [0, np.inf, 1]


def test_a_long_running_sum_does_not_drift():
    sums = mst.compile(mst.cumulative_sum)(mst.full(1_000_000, 0.1, device="cpu"))
    np.testing.assert_allclose(sums.numpy(), np.arange(1, 1_000_001) * 0.1, 1e-6)
