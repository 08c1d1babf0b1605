"""Products that read narrow weights as they lie, and thin ones whose sums a card's threads share."""

import numpy as np
import pytest
from support import assert_same_bits, counting, random_bits, small_numbers

import mstensor as mst

pytestmark = pytest.mark.parametrize("any_form", ["gpu", "hardware forms"], indirect=True)


@pytest.mark.parametrize(
    ("wide", "narrow", "shape"),
    [("float32", "float16", (1, 132, 37)), ("float32", "int8", (33, 20, 36)), ("int32", "uint8", (5, 131, 8))],
)
def test_narrow_weights_are_not_widened_in_memory(wide, narrow, shape, any_form):
    m, k, n = shape
    x, w = small_numbers((m, k), wide), (small_numbers if narrow == "float16" else random_bits)((n, k), narrow)
    tensors = [mst.tensor(each, device=any_form) for each in (x, w)]
    with counting() as growth:
        assert_same_bits(tensors[0] @ tensors[1].T, x @ w.T.astype(wide))
    assert (growth.gpu_dispatches, growth.host_fallbacks) == (1, 0)


@pytest.mark.parametrize("shape", [(1, 260, 40), (41, 131, 2)])
def test_a_thin_product_has_the_same_bits_through_any_window(shape, any_form):
    (m, k, n), source = shape, np.random.default_rng(0)
    a, b = source.normal(size=(m, k)).astype("f"), source.normal(size=(k, n)).astype("f")
    plain = (mst.tensor(a, device=any_form) @ mst.tensor(b, device=any_form)).numpy()
    np.testing.assert_allclose(plain, a.astype(float) @ b, 0, 1e-4)
    assert_same_bits(mst.tensor(a.T, device=any_form).T @ mst.tensor(b.T, device=any_form).T, plain)
