"""Assembling: many small parts share a launch, and a few share one kernel with what follows."""

import numpy as np
import pytest
from support import assert_same_bits, counting, on_the_adapter, random_bits, small_numbers

import mstensor as mst


@pytest.mark.parametrize(("dtype", "shape", "axis"), [("float32", (4,), 0), ("int8", (3,), 1), ("complex64", (), 0)])
def test_many_small_parts_share_launches(dtype, shape, axis):
    array = random_bits((203, *shape), dtype)
    parts = [mst.tensor(each, device="gpu") for each in array]
    with counting() as growth, on_the_adapter("gpu"):
        assert_same_bits(mst.stack(parts, axis), np.stack(array, axis))
    assert growth.gpu_dispatches <= len(parts) / 6


def test_many_parts_of_any_length(any_form):
    arrays = [random_bits((at * 7 % 23, 3), "float16", at) for at in range(60)]
    with on_the_adapter(any_form):
        assert_same_bits(mst.concat([mst.tensor(each, device=any_form) for each in arrays]), np.concat(arrays))


@pytest.mark.parametrize(
    "key", [np.s_[1:, ::-2], np.s_[::-1, 3, 1::3], np.s_[2, 4, 5], np.s_[:, 1:3, 4:], np.s_[::2, None, ::-1, ::-1]]
)
def test_a_slices_gradient_is_found_from_the_result(key):
    array = small_numbers((5, 6, 8))
    expected = np.ones_like(array)
    expected[key] += 2 * array[key]
    gradient = mst.grad(lambda x: (x[key].transpose() ** 2).sum() + x.sum())
    with on_the_adapter("gpu"):
        for form in gradient, mst.compile(gradient):
            assert_same_bits(form(mst.tensor(array, device="gpu")), expected)


@pytest.mark.parametrize(("width", "any_form"), [(8, "paged"), (5, "gpu")], indirect=["any_form"])
def test_scattered_rows_add_up_and_go_on_into_an_epilogue(width, any_form):
    table, rows = small_numbers((40, width)), small_numbers((300, width), seed=1)
    places = np.random.default_rng(0).integers(-40, 40, 300)
    places[:100] = 3
    expected = table.copy()
    np.add.at(expected, places, rows)
    step = mst.compile(lambda t, at, g: t + mst.grad(lambda t: (t[at] * g).sum())(t))
    with on_the_adapter(any_form):
        assert_same_bits(step(*[mst.tensor(each, device=any_form) for each in (table, places, rows)]), expected)
