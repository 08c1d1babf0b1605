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
