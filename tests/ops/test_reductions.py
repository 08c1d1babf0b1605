import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import DTYPES, FLOATS, assert_matches, on_the_adapter, random_bits, small_numbers

import mstensor as mst

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = ["sum", "prod", "mean", "max", "min", "argmax", "argmin", "any", "all"]


def numpy_answer(name, array, **options):
    if name == "mean":
        dtype = array.dtype if array.dtype.kind == "f" else "d" if array.itemsize >= 4 else "f"
        return np.mean(array, dtype=float, **options).astype(dtype)
    return getattr(np, name)(array, **options)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NAMES)
@given(data=st.data())
def test_any_axes(name, dtype, device, data):
    shape = data.draw(hnp.array_shapes(min_dims=0, max_dims=4, max_side=3 if name == "prod" else 5))
    one_axis = st.integers(-len(shape), len(shape) - 1) if shape else st.none()
    axis = data.draw(st.none() | (one_axis if name.startswith("arg") else hnp.valid_tuple_axes(len(shape))))
    options = {"axis": axis, "keepdims": data.draw(st.booleans())}
    is_rounded = name == "mean" or (name in ("sum", "prod") and dtype in FLOATS)
    array = (small_numbers if is_rounded else random_bits)(shape, dtype, data.draw(st.integers(0, 99)))
    if name == "prod" and dtype == "float16":
        array = np.asarray(np.sign(array))
    # Folding one element into each result is no work.
    has_work = np.sum(array, axis=axis).size < array.size
    with on_the_adapter(device if has_work else "cpu"):
        result = getattr(mst, name)(mst.tensor(array, device=device), **options)
    assert_matches(result, numpy_answer(name, array, **options))


@pytest.mark.parametrize("name", ["sum", "max", "argmin"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((200_003,), 0),
        ((7, 20_000), 1),
        ((7, 20_001), 1),
        ((20_001, 7), 0),
        ((3, 40_001), 0),
        ((5, 700, 33), 1),
    ],
)
def test_several_passes_in_every_form(name, shape, axis, any_form):
    array = np.random.default_rng(0).integers(-40, 40, shape).astype("f")
    with on_the_adapter(any_form):
        result = getattr(mst, name)(mst.tensor(array, device=any_form), axis=axis)
    np.testing.assert_array_equal(result.numpy(), getattr(np, name)(array, axis=axis))


# Not in paged hardware forms: one workgroup would reach more of those tiny pages than can be bound.
@pytest.mark.parametrize("any_form", ["gpu", "hardware forms", "paged"], indirect=True)
@pytest.mark.parametrize("name", ["sum", "max", "argmin"])
def test_columns_of_an_array_past_the_caches(name, any_form):
    test_several_passes_in_every_form(name, (1101, 999), 0, any_form)


@pytest.mark.parametrize("axis", [None, 0, 1, 2, (0, 2)])
def test_threads_on_the_host_agree_with_numpy(axis):
    array = small_numbers((3, 1001, 501), "int16")
    assert_matches(mst.sum(mst.tensor(array, device="cpu"), axis=axis), array.sum(axis))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", NAMES)
def test_nan_and_infinity(name, dtype, any_form):
    array = np.ones((4, 600), dtype)
    array[0, [300, 500]], array[1, 7], array[2, [1, 599]], array[3] = np.nan, np.inf, [np.inf, -np.inf], -np.inf
    assert_matches(getattr(mst, name)(mst.tensor(array, device=any_form), axis=1), numpy_answer(name, array, axis=1))


@pytest.mark.parametrize("shape", [(3_000_000,), (300_000, 3)])
def test_sums_hold_their_stated_bound(shape, device):
    array = np.full(shape, 0.1, np.float32)
    total = mst.sum(mst.tensor(array, device=device), axis=0).numpy()
    assert np.all(np.abs(total - array.sum(0, float)) <= 1e-4 * np.abs(array).sum(0, float))


def test_products_hold_their_stated_bound(device):
    array = np.random.default_rng(0).uniform(0.99, 1.01, 5000).astype("f")
    assert mst.prod(mst.tensor(array, device=device)).item() == pytest.approx(array.prod(dtype=float), 5000 * 2.0**-24)


def test_half_precision_sums_go_past_2048(device):
    assert mst.sum(mst.tensor(np.ones((5000, 2), "e"), device=device), axis=0).tolist() == [5000, 5000]


def test_a_sum_in_a_given_dtype(device):
    tensor = mst.tensor([200, 100], "uint8", device=device)
    assert [mst.sum(tensor, dtype=each).item() for each in (None, "uint8", "float32", "bool")] == [300, 44, 300, True]


def test_argmax_over_several_axes_counts_in_row_major_order(device):
    array = random_bits((3, 4, 5), "int32")
    expected = array.transpose(1, 0, 2).reshape(4, 15).argmax(1)
    assert_matches(mst.argmax(mst.tensor(array, device=device), axis=(2, 0)), expected)


@pytest.mark.parametrize("name", NAMES)
def test_no_elements(name, device):
    array = np.empty((0, 3), np.float32)
    function, tensor = getattr(mst, name), mst.tensor(array, device=device)
    assert_matches(function(tensor, axis=1), numpy_answer(name, array, axis=1))
    if "max" in name or "min" in name:
        with pytest.raises(ValueError, match=r"expected elements along axes \(0,\)"):
            function(tensor, axis=0)
    else:
        assert_matches(function(tensor, axis=0), numpy_answer(name, array, axis=0))


@pytest.mark.parametrize("axis", [2, -3, (0, 0), (1, -1)])
def test_bad_axes(axis, device):
    with pytest.raises(ValueError, match="axis"):
        mst.sum(mst.empty((2, 3), device=device), axis=axis)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int32"])
@pytest.mark.parametrize("axis", [0, -1])
def test_softmax_does_not_overflow(axis, dtype, device):
    array = np.array([[1000, 1001, 990], [-5, 0, 3]], dtype)
    expected = np.exp(array - np.logaddexp.reduce(array.astype(float), axis, keepdims=True))
    with on_the_adapter(device):
        result = mst.softmax(mst.tensor(array, device=device), axis=axis)
    assert_matches(result, expected.astype(dtype if dtype in FLOATS else "f"))


def test_subnormal_numbers_add_up(any_form):
    array = np.full(5000, 1e-43, np.float32)
    assert mst.sum(mst.tensor(array, device=any_form)).item() == array.sum()
