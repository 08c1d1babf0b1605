"""Attention and its gradients against torch in float64."""

import numpy as np
import pytest
import torch

import mstensor as mst

sdpa = mst.nn.scaled_dot_product_attention


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def by_torch(arrays, mask, is_causal=False, **settings):
    """The result, and the gradients of the sum of its sines. A query that sees no key gives zeros."""
    operands = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in arrays]
    added = np.zeros((arrays[0].shape[-2], arrays[1].shape[-2]))
    added = np.triu(added - np.inf, 1) if is_causal else added
    if mask is not None:
        added = added + (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask)
    result = torch.nn.functional.scaled_dot_product_attention(*operands, torch.tensor(added), **settings)
    result.sin().sum().backward()
    return [result.detach().numpy(), *(each.grad.numpy() for each in operands)]


def check(arrays, mask, expected, device, **settings):
    def both(*operands):
        def loss(each):
            return mst.sum(mst.sin(sdpa(*each, *operands[3:], **settings)))

        return [sdpa(*operands, **settings), *mst.grad(loss)(operands[:3])]

    tensors = [mst.tensor(each, device=device) for each in (*arrays, mask) if each is not None]
    for form in both, mst.compile(both):
        for actual, wanted in zip(form(*tensors), expected, strict=True):
            np.testing.assert_allclose(actual.numpy(), wanted, 1e-4, 1e-4, equal_nan=False)


def random_case(seed, longest):
    rng = np.random.default_rng(seed)
    batch, groups, each = rng.integers(1, [3, 3, 4])
    queries, keys = rng.choice([1, 1, 3, *rng.integers(2, longest, 3)]), rng.integers(1, longest)
    width, value_width = rng.choice([1, 5, 16, 32, 40, 64, 80], 2)
    shapes = (batch, groups * each, queries, width), (batch, groups, keys, width), (1, groups, keys, value_width)
    shape = [rng.choice([1, dim]) for dim in shapes[0][:3]] + [keys]
    run = np.arange(keys) - rng.integers(keys, size=shape[:3])[..., None]
    masks = [None, None, rng.random(shape) < 0.7, (run > 0) & (run < 200), np.where(run < 0, normal(*shape), -np.inf)]
    settings = {"is_causal": bool(rng.integers(2)), "scale": [None, 0.3][seed % 2], "enable_gqa": True}
    return [normal(*shape, seed=at) for at, shape in enumerate(shapes)], masks[rng.integers(5)], settings


@pytest.mark.parametrize("seed", range(24))
def test_random_cases(seed):
    arrays, mask, settings = random_case(seed, 40 if seed % 3 else 1200)
    check(arrays, mask, by_torch(arrays, mask, **settings), "cpu", **settings)


@pytest.mark.parametrize("kind", ["padding", "bools", "floats", "causal"])
def test_what_the_mask_hides_has_no_effect(kind, device):
    arrays = [normal(2, 4, 8), normal(2, 7, 8, seed=1), normal(2, 7, 8, seed=2)]
    hidden = [4, 6] if kind == "causal" else [2, 6]
    mask = np.random.default_rng(0).random((4, 7)) < (2 if kind == "padding" else 0.8)
    mask[:, hidden] = False
    mask = {"padding": mask[0], "bools": mask, "floats": np.where(mask, 0, -np.inf).astype("f")}.get(kind)
    expected = by_torch(arrays, mask, kind == "causal")
    for each in arrays[1:]:
        each[:, hidden] = [[np.nan], [np.inf]]
    check(arrays, mask, expected, device, is_causal=kind == "causal")


def test_a_value_that_is_not_finite_reaches_only_the_queries_that_see_it(device):
    query, key, value = normal(5, 4), normal(5, 4, seed=1), normal(5, 3)
    expected = by_torch([query, key, value], None, is_causal=True)[0]
    value[2, 0], value[3, 0], value[4, 1] = np.inf, -np.inf, np.nan
    expected[2, 0], expected[3:, 0], expected[4, 1] = np.inf, np.nan, np.nan
    for form in sdpa, mst.compile(sdpa):
        actual = form(*(mst.tensor(each, device=device) for each in (query, key, value)), is_causal=True)
        np.testing.assert_allclose(actual.numpy(), expected, 1e-5)


def test_second_derivatives(device):
    arrays = [normal(2, 3, 4), normal(2, 5, 4, seed=1), normal(2, 5, 2), normal(3, 5)]

    def first(operands):
        return mst.sum(mst.sin(sdpa(*operands)))

    def second(operands):
        return sum(mst.sum(mst.sin(each)) for each in mst.grad(first)(operands))

    operands = q, k, v, added = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in arrays]
    slopes = torch.autograd.grad(((q @ k.mT / 2 + added).softmax(-1) @ v).sin().sum(), operands, create_graph=True)
    expected = torch.autograd.grad(sum(each.sin().sum() for each in slopes), operands)
    actual = mst.grad(second)([mst.tensor(each, device=device) for each in arrays])
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), 1e-3, 1e-5)
