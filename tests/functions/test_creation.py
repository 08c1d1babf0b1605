"""Makers: tensors within data, and shapes that look like types."""

import numpy as np
import pytest
from support import assert_same_bits, counting

import mstensor as mst

MADE_OF_TENSORS = {
    "a list": (lambda w: mst.tensor([w[0] * 2, w[1] * 3]), [2.0, 6], [2, 3]),
    "a tensor": (mst.tensor, [1.0, 2], [1, 1]),
    "numbers first": (lambda w: mst.tensor([[5, 0.5], (w[1] * 4, 1)]), [[5, 0.5], [8, 1]], [0, 4]),
    "rows": (lambda w: mst.tensor([np.ones(2, "f"), w * w], shape=[-1]), [1.0, 1, 1, 4], [2, 4]),
    "another type": (lambda w: mst.tensor(w * 3, "float16").astype("float32"), [3.0, 6], [3, 3]),
    "another device": (lambda w: mst.tensor([w[0], w[0]], device="cpu"), [1.0, 1], [2, 0]),
}


@pytest.mark.parametrize("name", MADE_OF_TENSORS)
def test_tensors_within_data_pass_their_gradient_and_are_traced(name, device):
    (make, value, slope), w = MADE_OF_TENSORS[name], mst.tensor([1.0, 2], device=device)
    gradient, compiled = mst.grad(lambda w: make(w).sum()), mst.compile(make)
    compiled(w + 7)
    for form in make, compiled:
        assert_same_bits(form(w), np.float32(value))
    assert gradient(w).tolist() == mst.compile(gradient)(w).tolist() == slope


def test_a_tensor_of_tensors_is_a_copy_on_their_device(device):
    w = mst.tensor([1.0, 2], device=device)
    with counting() as growth, mst.graph_mode():
        copies = mst.tensor(w), mst.tensor([w])
    w[0] = 9
    assert [(each.tolist(), each.device) for each in copies] == [([1, 2], device), ([[1, 2]], device)]
    assert not growth.host_fallbacks


def test_a_type_that_would_lose_a_tensors_meaning_is_refused(device):
    floats, large = mst.tensor([1.5, 1e9], device=device), mst.tensor([1, 300], device=device)
    for form in (lambda x: mst.tensor([x], "int8")), mst.compile(lambda x: mst.tensor(x, "int8")):
        with pytest.raises(TypeError, match="astype"):
            form(floats)
        with pytest.raises(ValueError, match=r"got 300|astype"):
            form(large)
    with pytest.raises(ValueError, match="within"):
        mst.tensor(floats, "float16")


def test_a_list_that_holds_itself_is_refused():
    rows = []
    rows.append(rows)
    with pytest.raises(ValueError, match="rows of equal length"):
        mst.tensor(rows)


@pytest.mark.parametrize("make", [mst.zeros, mst.ones, mst.empty, lambda *both: mst.full(both[0], 1, both[1])])
def test_a_loose_size_is_not_taken_for_a_type(make):
    for size in 32, np.int64(43):
        with pytest.raises(TypeError, match="one tuple, and a type's code as dtype="):
            make(8, size)
    assert make((8,), 32).dtype == make(8, mst.int8).dtype == mst.zeros(8, dtype=32).dtype == mst.int8
