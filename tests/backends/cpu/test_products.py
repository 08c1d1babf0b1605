"""The native matrix products, on whole numbers whose sums are exact in any order."""

import os

import numpy as np
import pytest
from support import assert_same_bits, small_numbers

import mstensor as mst

# `make soak` asks for more.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1")) ** 2
LENGTHS = [1, 2, 3, 4, 5, 7, 16, 17, 33, 48, 64, 65, 130, 200]
LAYOUTS = {
    "by rows": (lambda shape: shape, lambda x: x),
    "by columns": (lambda shape: (*shape[:-2], shape[-1], shape[-2]), lambda x: x.mT),
    "cut": (lambda shape: (*shape[:-2], shape[-2] + 2, shape[-1] + 3), lambda x: x[..., 1:-1, 3:]),
    "scattered": (lambda shape: (*shape[:-2], shape[-2], 2 * shape[-1]), lambda x: x[..., ::-1, ::2]),
}


def on_cpu(array):
    return mst.tensor(array, device="cpu")


def check_random_product(seed):
    rng = np.random.default_rng(seed)
    (m, n), k = rng.choice(LENGTHS, 2).tolist(), int(rng.choice([*LENGTHS, 600, 1100]))
    stacks = [((), ()), ((), ()), ((3,), (3,)), ((2, 1), (3,))][rng.integers(4)]
    total, narrow = [("f4", "f4"), ("f4", "f4"), ("f4", "f2"), ("f4", "i1"), ("f8", "f8"), ("i4", "u1")][seed % 6]
    (left_shape, left), (right_shape, right) = (LAYOUTS[each] for each in rng.choice(list(LAYOUTS), 2))
    a = small_numbers(left_shape((*stacks[0], m, k)), total, seed)
    b = small_numbers(right_shape((*stacks[1], k, n)), narrow, seed + 1)
    bias, others = small_numbers((n,), total), small_numbers((n, m), total)

    def f(xp, a, b, bias, others):
        product = left(a) @ xp.astype(right(b), a.dtype)
        return xp.maximum(product + bias, others.T) if seed % 3 else product

    tensors, expected = list(map(on_cpu, (a, b, bias, others))), f(np, a, b, bias, others)
    assert_same_bits(mst.compile(lambda *each: f(mst, *each))(*tensors), expected)
    assert_same_bits(mst.compile(lambda a: f(mst, a, *tensors[1:]))(tensors[0]), expected)
    return m * n


@pytest.mark.parametrize("seed", range(12 * ROUNDS))
def test_any_shape_layout_and_type(seed, processor, numpy_calls):
    assert check_random_product(seed) == 1 or "matmul" not in numpy_calls


@pytest.mark.parametrize(("left", "right"), [("u1", "i1"), ("i1", "u1"), ("i1", "i1"), ("u1", "u1")])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 64, 64), (19, 2301, 70)])
def test_bytes_sum_in_32_bits(left, right, m, k, n):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(0, 256, shape, "u1").view(dtype) for shape, dtype in (((m, k), left), ((n, k), right)))
    weights = on_cpu(b)
    actual = mst.compile(lambda x: x.astype("int32") @ weights.astype("int32").T + 1)(on_cpu(a))
    assert_same_bits(actual, a.astype("i4") @ b.astype("i4").T + 1)


@pytest.mark.parametrize("rows", [1, 3, 40])
def test_an_eager_product_has_the_same_bits_however_its_operands_lie(rows, numpy_calls):
    x, w = (np.random.default_rng(0).normal(size=shape).astype("f") for shape in ((rows, 579), (333, 579)))
    found = (on_cpu(x) @ on_cpu(w).T).numpy()
    np.testing.assert_allclose(found, x.astype(float) @ w.T, atol=1e-3)
    assert_same_bits(on_cpu(x) @ on_cpu(w.T.copy()), found)
    assert_same_bits(on_cpu(x.T.copy()).T @ on_cpu(np.repeat(w, 2, 1))[:, ::2].T, found)
    assert not numpy_calls


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("order", ["C", "F"])
def test_infinities_stay_in_their_own_rows_and_columns(rows, order):
    a, b = np.ones((rows, 21), "f"), np.ones((21, 19), "f")
    a[-1, -1], b[-1, -1] = np.inf, -np.inf
    stored = on_cpu(b if order == "C" else b.T.copy())
    assert_same_bits(
        mst.compile(lambda a, b: a @ (b if order == "C" else b.T))(on_cpu(a), stored), (a[..., None] * b).sum(1)
    )


@pytest.mark.parametrize(("rows", "depth"), [(2, 30_000), (2, 300_000), (6, 300_000)])
def test_long_products_do_not_drift(rows, depth):
    a, b = mst.full((rows, depth), 0.1, device="cpu"), mst.ones((depth, 3), device="cpu")
    np.testing.assert_allclose(mst.compile(mst.matmul)(a, b).numpy(), 0.1 * depth, 1e-4)


@pytest.mark.parametrize(
    ("left", "right"), [((9001, 4, 4), (9001, 4, 4)), ((40_001, 3), (3, 3)), ((70, 1, 3, 9), (150, 9, 1))]
)
def test_very_many_tiny_products(left, right, fences, numpy_calls):
    a, b = small_numbers(left), small_numbers(right, seed=1)
    found = mst.compile(lambda a, b: a[::-1] @ b + 1)(*(mst.tensor(each, device="cpu") for each in (a, b)))
    assert_same_bits(found, a[::-1] @ b + 1)
    assert not numpy_calls


def test_an_epilogue_that_gives_up_leaves_packed_weights_to_numpy(numpy_calls):
    a, b = small_numbers((9, 5)) * np.float32(2**30), small_numbers((5, 70))
    weights = on_cpu(b)
    actual = mst.compile(lambda x: mst.sin(x @ weights))(on_cpu(a))
    np.testing.assert_allclose(actual.numpy(), np.sin(a @ b), atol=1e-6)
    assert "packed_matmul" in numpy_calls


def test_weights_are_packed_again_after_a_write():
    x, weights = mst.ones((8, 4), device="cpu"), mst.ones((4, 20), device="cpu")
    f = mst.compile(lambda x: x @ weights)
    assert f(x).numpy()[0, 0] == 4
    weights[0] = 3
    assert f(x).numpy()[0, 0] == 6
