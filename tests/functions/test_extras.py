"""The functions beside the standard, against NumPy and torch."""

from dataclasses import dataclass
from math import inf, nan

import numpy as np
import pytest
import torch
from against_torch import check_with_gradients, normal
from support import assert_matches, on_the_adapter, small_numbers

import mstensor as mst

INDICES = np.array([2, 0, 2, 2])


@pytest.mark.parametrize(
    ("ours", "theirs", "arrays"),
    [
        (mst.rsqrt, torch.rsqrt, [np.abs(normal(5)) + 0.1]),
        (lambda x: mst.median(x, 1), lambda x: x.quantile(0.5, 1), [normal(3, 6)]),
        (mst.median, torch.median, [normal(3, 5)]),
        (lambda x: mst.split(x, [1, 4], axis=1)[1], lambda x: x[:, 1:4], [normal(2, 6)]),
        (
            lambda x, at, values: mst.index_add(x, at, values, axis=1),
            lambda x, at, values: x.index_add(1, at, values),
            [normal(2, 3), INDICES, normal(2, 4)],
        ),
        (
            lambda at, weights: mst.bincount(at, weights, length=4),
            lambda at, weights: torch.zeros(4).double().index_add(0, at, weights),
            [INDICES, normal(4)],
        ),
    ],
)
def test_values_and_gradients(ours, theirs, arrays, device):
    check_with_gradients(ours, theirs, arrays, device)


def test_median(device):
    x = np.float32([[[1, nan], [3, 2]], [[3e38, -inf], [3e38, -inf]], [[4, 1], [5, 9]]])
    for axis in None, 0, 1, (2, 1):
        expected = np.median(x.astype(float), axis, keepdims=True).astype(np.float32)
        assert_matches(mst.median(mst.tensor(x, device=device), axis, keepdims=True), expected)
    assert mst.median(mst.tensor([1700000001, 1700000004], device=device)).item() == 1700000002.5
    assert np.isnan(mst.median(mst.zeros((0,), device=device)).item())


def test_split():
    x = np.arange(12).reshape(2, 6)
    for cuts in 1, 3, [], [4, 2], [-1], [2, 9], np.array([1, 3]):
        assert [each.tolist() for each in mst.split(mst.tensor(x), cuts, -1)] == [
            each.tolist() for each in np.split(x, cuts, -1)
        ]


def test_allclose(device):
    numbers = np.float32([0, 1e-9, 1, 1.000001, 1.001, inf, -inf, nan])
    for a in numbers:
        for b in numbers:
            for settings in {}, {"rtol": 0.01, "equal_nan": True}:
                actual = mst.allclose(mst.tensor([a], device=device), mst.tensor(b, device=device), **settings)
                assert actual is np.allclose(a, b, **settings)
    assert not mst.allclose(mst.tensor([2**30], device=device), 2**30 + 1, rtol=0)


def test_bincount_and_index_add_of_integers(device):
    x = small_numbers((3000,), "uint8")
    with on_the_adapter(device):
        assert_matches(mst.bincount(mst.tensor(x, device=device)), np.bincount(x))
        assert_matches(mst.bincount(mst.tensor(x, device=device), minlength=9), np.bincount(x, minlength=9))
    assert mst.bincount(mst.zeros((0,), dtype=mst.int32, device=device)).tolist() == []
    assert mst.index_add(mst.tensor([5, 5, 5], device=device), [[0, -1], [2, 2]], 1).tolist() == [6, 5, 8]
    large = mst.index_add(mst.tensor([0], device=device), np.zeros(2000, int), 2**50 + 1)
    assert large.tolist() == [2000 * (2**50 + 1)]


@dataclass
class Layer:
    weight: object
    bias: object = None


def test_tree_map_matches_dicts_by_key():
    first, second = {"a": [Layer(1), 2], "b": (3,)}, {"b": (30,), "a": [Layer(10), 20]}
    assert mst.tree_map(lambda x, y: x + y, first, second) == {"a": [Layer(11), 22], "b": (33,)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mst.split(mst.zeros(5), 2), "divides the length 5, got 2"),
        (lambda: mst.bincount(mst.tensor([1, -1])), "from 0 to 1, got -1"),
        (lambda: mst.bincount(mst.tensor([1, 7]), length=3), "from 0 to 2, got 7"),
        (lambda: mst.bincount(mst.zeros(3)), "integer"),
        (lambda: mst.compile(mst.bincount)(mst.tensor([1])), "give length"),
        (lambda: mst.index_add(mst.zeros(3), [3], 1.0), "from -3 to 2, got 3"),
        (lambda: mst.index_add(mst.tensor([1]), [0], 0.5), "values of their kind"),
        (lambda: mst.tree_map(max, {"a": {"b": 1}}, {"a": {"c": 1}}), r"at a, got a dict without \['b'\]"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mst.MSTensorError, match=message):
        call()
