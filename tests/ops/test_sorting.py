"""Sorting, top-k and scans, against NumPy."""

import numpy as np
import pytest
from support import DTYPES, assert_matches, assert_same_bits, on_the_adapter, small_numbers

import mstensor as mst


def awkward(shape, dtype, seed=0):
    """Many ties, with the type's extremes, both zeros and NaN among them."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    special = [limits.min, limits.max, 0]
    if dtype.kind == "f":
        special += [-0.0, np.nan, -np.nan, np.inf, -np.inf, limits.smallest_subnormal, -limits.smallest_subnormal]
    plain = random.uniform(0 if dtype.kind == "u" else -100, 100, shape).astype(dtype)
    return np.where(random.random(shape) < 0.3, random.choice(np.array(special, dtype), shape), plain)


def stable_order(array, axis, descending):
    if not descending:
        return np.argsort(array, axis, kind="stable")
    return array.shape[axis] - 1 - np.flip(np.argsort(np.flip(array, axis), axis, kind="stable"), axis)


def check_order(array, axis, device, counts, directions=(False, True)):
    x = mst.tensor(array, device=device)
    for descending in directions:
        order = stable_order(array, axis, descending)
        expected = np.take_along_axis(array, order, axis)
        assert_same_bits(mst.argsort(x, axis=axis, descending=descending), order)
        ordered = mst.sort(x, axis=axis, descending=descending).numpy()
        np.testing.assert_array_equal(ordered, expected, strict=True)
        assert ordered[expected == 0].tobytes() == expected[expected == 0].tobytes()
        for k in counts:
            values, indices = mst.top_k(x, k, axis=axis, largest=descending)
            assert_same_bits(indices, order.take(range(k), axis))
            assert_same_bits(values, expected.take(range(k), axis))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_sorts_stably(dtype, device):
    # Each case costs the adapter several shaders.
    directions = [False, True] if device == "cpu" else [DTYPES.index(dtype) % 2 == 0]
    with on_the_adapter(device):
        check_order(awkward((3, 70), dtype), -1, device, [2], directions)


@pytest.mark.parametrize(
    ("shape", "axis"), [((5, 4, 3), 0), ((5, 4, 3), 1), ((3, 1), 1), ((0, 3), 1), ((2, 0), 1), ((700, 100), 1)]
)
def test_any_axis_and_shape(shape, axis, device):
    check_order(awkward(shape, "float32"), axis, device, {0, min(shape[axis], 1), shape[axis]})


@pytest.mark.parametrize("kind", ["random", "awkward", "rising", "equal", "mostly NaN"])
def test_long_rows(kind, any_form):
    random = np.random.default_rng(1).standard_normal((7, 3001), np.float32)
    arrays = {
        "random": random,
        "awkward": awkward(random.shape, "float32"),
        "rising": np.sort(random),
        "equal": np.ones_like(random),
        "mostly NaN": np.where(random > 3, random, np.nan),
    }
    with on_the_adapter(any_form):
        check_order(arrays[kind], 1, any_form, [1, 10, 150])


def test_a_row_long_enough_for_several_threads():
    check_order(awkward((200_001,), "float32"), 0, "cpu", [10])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod"])
def test_every_type_scans(name, dtype, device):
    array = small_numbers((3, 5, 2), dtype)
    for axis, initial in (0, False), (1, True), (-1, False):
        result = getattr(mst, name)(mst.tensor(array, device=device), axis=axis, include_initial=initial)
        assert_matches(result, getattr(np, name)(array, axis=axis, include_initial=initial))


@pytest.mark.parametrize("shape", [(1, 50_000, 1), (3, 1024, 1), (4, 2050, 3), (9, 7, 300)])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_scans_of_any_shape(shape, dtype, any_form):
    array = small_numbers(shape, dtype)
    with on_the_adapter(any_form):
        result = mst.cumulative_sum(mst.tensor(array, device=any_form), axis=1, dtype=dtype)
    assert_matches(result, np.cumsum(array, 1, dtype))
    signs = np.where(array < 0, -1, 1).astype(dtype)
    result = mst.cumulative_prod(mst.tensor(signs, device=any_form), axis=1, dtype=dtype)
    assert_matches(result, np.cumprod(signs, 1, dtype))


def test_scans_with_nothing_to_combine(device):
    for shape in (), (0,), (1,):
        array = np.ones(shape, np.int8)
        result = mst.cumulative_prod(mst.tensor(array, device=device), include_initial=True)
        assert_matches(result, np.cumulative_prod(array, include_initial=True))


def test_a_long_running_sum_does_not_drift(device):
    array = np.full(1_500_001, 0.1, np.float32)
    result = mst.cumulative_sum(mst.tensor(array, device=device)).numpy()
    np.testing.assert_allclose(result, np.cumsum(array, dtype=float), 1e-4)
    assert (np.diff(result) >= 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mst.top_k(x, 4), "expected k from 0 to 3"),
        (lambda x: mst.top_k(x, -1), "expected k from 0 to 3"),
        (lambda x: mst.top_k(x, 1.0), "expected an integer k"),
        (lambda x: mst.sort(x, axis=2), "expected an axis from -2 to 1"),
        (mst.cumulative_sum, "expected an axis"),
        (lambda x: mst.cumulative_prod(x, axis=0, dtype=bool), "expected a numeric dtype"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mst.MSTensorError, match=message):
        call(mst.zeros((2, 3), device="cpu"))
