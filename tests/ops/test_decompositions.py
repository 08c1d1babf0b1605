"""Gradients of decompositions where values repeat."""

import numpy as np
import pytest

import mstensor as mst

TIED = np.diag([1, 1, 3]).astype("f")


def exponential(x):
    values, vectors = mst.linalg.eigh(x)
    return ((vectors * mst.exp(values)) @ vectors.T)[0, 1]


def rotation(x):
    u, _, vh = mst.linalg.svd(x)
    return (u @ vh)[0, 1]


@pytest.mark.parametrize("function", [exponential, rotation])
def test_a_gradient_through_vectors_of_equal_values_is_refused(function, device):
    with pytest.raises(np.linalg.LinAlgError, match="expected distinct values"):
        mst.grad(function)(mst.tensor(TIED, device=device))


def test_the_values_and_the_other_vectors_keep_their_gradient(device):
    def function(x):
        values, vectors = mst.linalg.eigh(x)
        return values.sum() + vectors[0, 2] * vectors[2, 2] + mst.linalg.svd(x).S.sum()

    assert mst.grad(function)(mst.tensor(TIED, device=device)).tolist() == [[2, 0, 0.25], [0, 2, 0], [0.25, 0, 2]]


def rebuilt_by_svd(x, kept=None):
    u, values, vh = mst.linalg.svd(x, full_matrices=False)
    return (u[:, :kept] * values[:kept]) @ vh[:kept]


def rebuilt_by_eigh(x, function=mst.positive):
    values, vectors = mst.linalg.eigh(x)
    return (vectors * function(values)) @ vectors.T


@pytest.mark.parametrize(
    ("rebuilt", "matrix"),
    [
        (rebuilt_by_svd, np.diag([2, 0, 0])),
        (rebuilt_by_svd, [[2, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 0]]),
        (rebuilt_by_svd, [[2, 0, 0], [0, 0, 0]]),
        (rebuilt_by_eigh, np.diag([2, 0, 0])),
        (lambda x: rebuilt_by_eigh(x, mst.log), np.diag([2, 1, 1])),
    ],
)
def test_tied_vectors_count_though_their_weights_are_zero(rebuilt, matrix, device):
    gradient = mst.grad(lambda x: rebuilt(x)[-1, 1:].sum())
    for form in gradient, mst.compile(gradient):
        with pytest.raises(np.linalg.LinAlgError, match="expected distinct values"):
            form(mst.tensor(matrix, "float32", device=device)).numpy()


@pytest.mark.parametrize(
    ("rebuilt", "values", "expected"),
    [
        (rebuilt_by_svd, [2, 1, 0], np.ones((3, 3))),
        (rebuilt_by_svd, [3e-25, 2e-25, 1e-25], np.ones((3, 3))),
        (lambda x: rebuilt_by_svd(x, 1), [2, 0, 0], [[1, 1, 1], [1, 0, 0], [1, 0, 0]]),
        (lambda x: rebuilt_by_eigh(x, lambda s: mst.where(s > 1, s, 0)), [2, 0, 0], [[1, 1, 1], [1, 0, 0], [1, 0, 0]]),
    ],
)
def test_a_low_rank_matrix_is_rebuilt_from_its_distinct_vectors(rebuilt, values, expected, device):
    gradient = mst.grad(lambda x: rebuilt(x).sum())
    for form in gradient, mst.compile(gradient):
        np.testing.assert_allclose(form(mst.tensor(np.diag(values), "float32", device=device)), expected, atol=1e-6)
