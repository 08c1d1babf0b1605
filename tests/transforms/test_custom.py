"""`custom_gradient`, against derivatives that are worked out by hand."""

import numpy as np
import pytest
from scipy import special

import mstensor as mst


@mst.custom_gradient
def rounded(x):
    """The straight-through estimator."""
    return mst.round(x), lambda g: g


@mst.custom_gradient
def scaled(x, by):
    """Each gradient is ten times the true one."""
    return x * by, lambda g: (10 * g * by, 10 * (g * x).sum())


def test_the_rule_replaces_the_gradient_in_every_mode(device):
    x, both = mst.tensor([0.4, 1.6], device=device), mst.value_and_grad(lambda x: (rounded(x) ** 2).sum() + x.sum())
    assert rounded(x).tolist() == [0, 2]
    for form in both, mst.compile(both):
        value, gradient = form(x)
        assert (value.item(), gradient.tolist()) == (6, [1, 5])


def test_the_rule_can_be_differentiated():
    x = mst.tensor(3.0)
    first = mst.grad(lambda x: scaled(x, x))
    assert (first(x).item(), mst.grad(first)(x).item()) == (60, 20)


def test_it_composes_with_vmap():
    x, by = mst.tensor([[1.0, 2.0], [3.0, 4.0]]), mst.tensor(2.0)
    inside = mst.vmap(mst.grad(lambda x, by: scaled(x, by).sum(), (0, 1)), (0, None))(x, by)
    outside = mst.grad(lambda x, by: mst.vmap(scaled, (0, None))(x, by).sum(), (0, 1))
    assert [each.tolist() for each in inside] == [[[20, 20], [20, 20]], [30, 70]]
    for form in outside, mst.compile(outside):
        assert [each.tolist() for each in form(x, by)] == [[[20, 20], [20, 20]], 100]


def test_another_library_may_compute_both_parts():
    @mst.custom_gradient
    def log_gamma(x):
        return mst.tensor(special.gammaln(x.numpy())), lambda g: g * special.digamma(x.numpy())

    x = np.array([0.5, 3.0])
    np.testing.assert_allclose(
        mst.grad(lambda x: log_gamma(x * 2).sum())(mst.tensor(x)).numpy(), 2 * special.digamma(2 * x)
    )


def test_trees_and_other_values():
    @mst.custom_gradient
    def f(pair, label, *, by):
        def rule(g):
            assert g["at"] is None
            return {"b": None, "a": g["both"][0] * by + g["both"][1]}, None

        return {"both": (pair["a"] + pair["b"], pair["a"].sum()), "at": pair["a"].argmax()}, rule

    def loss(pair):
        first, second = f(pair, "text", by=5)["both"]
        return first[0] + 100 * second

    gradients = mst.grad(loss)({"a": mst.ones(2), "b": mst.ones(2)})
    assert mst.tree_map(mst.Tensor.tolist, gradients) == {"a": [105, 100], "b": [0, 0]}


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda w: mst.custom_gradient(lambda x: (x * w, lambda g: g))(w).sum(), "reaches otherwise"),
        (lambda w: mst.custom_gradient(lambda x: x)(w).sum(), r"\(result, gradient function\)"),
        (lambda w: mst.custom_gradient(lambda x: (x.sum(), lambda g: g))(w), r"shape \(2,\).* argument 0"),
        (lambda w: mst.custom_gradient(lambda x, y: (x + y, lambda g: g))(w, w).sum(), "each of 2 arguments"),
    ],
)
def test_refusals(loss, message):
    with pytest.raises(mst.MSTensorError, match=message):
        mst.grad(loss)(mst.ones(2))
