"""The forms of a product: narrow weights read as they lie, a card's tiles and teams, and convolutions as products."""

import numpy as np
import pytest
import torch
from support import assert_same_bits, counting, random_bits, small_numbers

import mstensor as mst
from mstensor._backends.gpu.device import Gpu
from mstensor._backends.gpu.kernels import tilings

both_forms = pytest.mark.parametrize("any_form", ["gpu", "hardware forms"], indirect=True)


@both_forms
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


@both_forms
@pytest.mark.parametrize("shape", [(1, 260, 40), (41, 131, 2)])
def test_a_thin_product_has_the_same_bits_through_any_window(shape, any_form):
    (m, k, n), source = shape, np.random.default_rng(0)
    a, b = source.normal(size=(m, k)).astype("f"), source.normal(size=(k, n)).astype("f")
    plain = (mst.tensor(a, device=any_form) @ mst.tensor(b, device=any_form)).numpy()
    np.testing.assert_allclose(plain, a.astype(float) @ b, 0, 1e-4)
    assert_same_bits(mst.tensor(a.T, device=any_form).T @ mst.tensor(b.T, device=any_form).T, plain)


@pytest.mark.parametrize("tiling", tilings._STAGED, ids=lambda each: f"{each.height}x{each.width}x{each.depth}")
def test_each_staged_tiling_reads_every_layout_and_ragged_edges(tiling, monkeypatch):
    monkeypatch.setattr(tilings, "choose", lambda *_: (tiling, tilings.CHUNK))
    card = Gpu(cooperative=True)
    for (m, k, n), turned in [((132, 140, 36), False), ((36, 140, 132), True), ((35, 67, 33), True)]:
        a, b = small_numbers((m, k), seed=1), small_numbers((k, n), seed=2)
        x, y = (mst.tensor(each.T, device=card).T if turned else mst.tensor(each, device=card) for each in (a, b))
        with counting() as growth:
            assert_same_bits(mst.graph_mode()(lambda x, y: x @ y + 1)(x, y).evaluate(), a @ b + 1)
        assert growth.host_fallbacks == 0


@pytest.mark.parametrize("any_form", ["hardware forms", "paged hardware forms"], indirect=True)
@pytest.mark.parametrize(
    ("pictures", "weights", "options"),
    [
        ((5, 6, 25, 29), (20, 3, 3, 2), {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 3), "groups": 2}),
        ((1, 40, 2, 3), (9, 40, 3, 3), {"padding": 1}),
    ],
)
def test_a_card_convolves_as_a_product_with_no_stored_patches(pictures, weights, options, any_form):
    x, w = small_numbers(pictures, seed=1), small_numbers(weights, seed=2)
    x[0, -1, 0, 0] = np.inf  # It must not reach the outputs that read padding, or another picture.
    expected = torch.conv2d(torch.tensor(x).double(), torch.tensor(w).double(), **options).numpy()
    with counting() as growth:
        found = mst.nn.conv2d(mst.tensor(x, device=any_form), mst.tensor(w, device=any_form), **options)
    np.testing.assert_array_equal(found.numpy(), expected)
    assert growth.host_fallbacks == 0


@both_forms
def test_one_tap_with_a_result_of_another_size_than_its_pictures(any_form):
    """The gradient of a padded convolution with one tap reads only part of its operand."""
    x, w, g = small_numbers((2, 3, 4, 5)), small_numbers((8, 3, 1, 1), seed=1), small_numbers((2, 8, 6, 7), seed=2)
    pictures, weights, slopes = (mst.tensor(each, device=any_form) for each in (x, w, g))
    found = mst.grad(lambda x: mst.sum(mst.nn.conv2d(x, weights, padding=1) * slopes))(pictures)
    np.testing.assert_array_equal(found.numpy(), np.einsum("nohw,oi->nihw", g[..., 1:-1, 1:-1], w[..., 0, 0]))
