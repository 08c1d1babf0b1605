import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import FLOATS, INTEGERS, assert_matches, on_the_adapter, random_bits, small_numbers

import mstensor as mst


def check(a, b, device):
    with on_the_adapter(device if (a @ b).size else "cpu"):
        product = mst.tensor(a, device=device) @ mst.tensor(b, device=device)
    assert_matches(product, a @ b)


@given(
    shapes=hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=5),
    seed=st.integers(0, 9),
)
def test_vectors_stacks_and_empty_matrices(shapes, seed, device):
    check(*(small_numbers(shape, seed=seed + at) for at, shape in enumerate(shapes.input_shapes)), device)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_every_dtype(dtype, device):
    make = small_numbers if dtype in FLOATS else random_bits
    check(make((2, 5, 7), dtype, 1), make((2, 7, 3), dtype, 2), device)


@pytest.mark.parametrize(
    "shapes",
    [
        ((132, 200), (200, 260)),
        ((2, 131, 67), (2, 67, 129)),
        ((70, 36), (3, 36, 68)),
        ((3000, 3, 3), (3000, 3, 3)),
        ((40_001,), (40_001,)),
        ((5, 9001), (9001, 6)),
        ((3, 2, 8200), (3, 8200, 4)),
    ],
)
def test_tiles_and_slices_in_every_form(shapes, any_form):
    check(*(small_numbers(shape, seed=seed) for seed, shape in enumerate(shapes)), any_form)


def test_infinity_stays_in_its_own_row_and_column(any_form):
    a, b = np.ones((65, 67), "f"), np.ones((67, 65), "f")
    a[1, 0] = b[0, 1] = np.inf
    check(a, b, any_form)


@pytest.mark.parametrize(("dtype", "bound"), [("float16", 6e-4), ("float32", 2e-6), ("float64", 1e-14)])
@pytest.mark.parametrize("shape", [(1, 70, 9), (7, 33, 5), (132, 50, 136)])
def test_fractions_keep_the_precision_of_their_type(shape, dtype, bound, any_form):
    (m, k, n), source = shape, np.random.default_rng(0)
    a, b = source.uniform(0.1, 1, (m, k)).astype(dtype), source.uniform(0.1, 1, (k, n)).astype(dtype)
    with on_the_adapter(any_form):
        product = mst.tensor(a, device=any_form) @ mst.tensor(b, device=any_form)
    np.testing.assert_allclose(product.numpy().astype(float), a.astype(np.longdouble) @ b.astype(np.longdouble), bound)


def test_the_stated_bound(device):
    a, b = np.full((1, 2_000_000), 0.1, "f"), np.full((2_000_000, 2), 0.7, "f")
    product = (mst.tensor(a, device=device) @ mst.tensor(b, device=device)).numpy()
    np.testing.assert_allclose(product, a.astype(float) @ b, 5e-4)


def test_arrays_on_either_side(device):
    a, b = small_numbers((2, 3)), small_numbers((3, 2))
    assert_matches(mst.tensor(a, device=device) @ b, a @ b)
    assert_matches(mst.matmul(a, mst.tensor(b, device=device)), a @ b)
    assert_matches(a @ mst.tensor(b, device=device), a @ b)


def test_scalars_and_bools_are_refused(device):
    with pytest.raises(ValueError, match="1 or more dimensions"):
        mst.matmul(mst.tensor(1.0, device=device), mst.tensor([1.0], device=device))
    with pytest.raises(TypeError, match="integer or float"):
        mst.matmul(*[mst.tensor([True], device=device)] * 2)
