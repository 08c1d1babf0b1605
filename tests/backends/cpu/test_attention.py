"""The native attention and its gradient against torch's in float64."""

import os

import numpy as np
import pytest
import torch

import mstensor as mst

# `make soak` asks for more.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1")) ** 2


def random_mask(rng, kind, queries, keys):
    if kind == 0:
        return None
    if kind == 1:  # A run of keys, as in a cache that is partly filled.
        first, last = np.sort(rng.integers(keys, size=2))
        return (np.arange(keys) >= first) & (np.arange(keys) <= last)
    if kind == 2:  # A sliding window.
        return abs(np.arange(queries)[:, None] - np.arange(keys)) < 20
    return np.where(rng.random((2, 1, queries, keys)) < 0.3, -np.inf, rng.normal(size=keys)).astype("f")


def check_random_attention(seed):
    rng = np.random.default_rng(seed)
    queries, keys = rng.choice([1, 3, 9, 70, 230]), rng.choice([1, 5, 64, 83, 610])
    depth, width = rng.choice([3, 16, 40, 64], 2)
    shapes = (2, queries, 4, depth), (2, keys, 2, depth), (2, keys, 2, width), (2, 4, queries, width)
    *arrays, g = (rng.normal(size=shape).astype("f") for shape in shapes)
    mask, is_causal = random_mask(rng, rng.integers(4), queries, keys), bool(rng.integers(2))

    def loss(*operands):
        heads = [mst.permute_dims(each, (0, 2, 1, 3)) for each in operands]
        given = None if mask is None else mst.tensor(mask, device="cpu")
        out = mst.nn.scaled_dot_product_attention(*heads, attn_mask=given, is_causal=is_causal, enable_gqa=True)
        return mst.sum(out * mst.tensor(g, device="cpu")), out

    both = mst.compile(lambda *each: (loss(*each)[1], *mst.grad(lambda x: loss(*x)[0])(list(each))))
    leaves = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in arrays]
    bias = np.zeros((queries, keys)) + (
        0 if mask is None else np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
    )
    bias = np.where(np.tri(queries, keys, dtype=bool) | (not is_causal), bias, -np.inf)
    heads = [each.transpose(1, 2) for each in leaves]
    out = torch.nn.functional.scaled_dot_product_attention(*heads, torch.from_numpy(bias), enable_gqa=True)
    expected = out.detach(), *torch.autograd.grad(out, leaves, torch.from_numpy(g).double())
    for ours, theirs in zip(both(*(mst.tensor(each, device="cpu") for each in arrays)), expected, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(6 * ROUNDS))
def test_any_lengths_and_mask(seed, processor, numpy_calls):
    check_random_attention(seed)
    assert not {"attention", "attention_backward"}.intersection(numpy_calls)


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_narrow_keys_and_values_are_read_where_they_lie(seed, processor, numpy_calls):
    rng = np.random.default_rng(seed)
    queries, keys, depth = (1, 9, 3, 70)[seed % 4], rng.choice([5, 83, 610]), rng.choice([3, 40, 64])
    query, mask = rng.normal(size=(2, queries, depth)).astype("f") / 9, random_mask(rng, 1, queries, keys)
    cached = [rng.uniform(0, 9, (2, keys, depth)).astype(rng.choice(["e", "b", "B"])) for _ in "kv"]
    attend = mst.compile(
        lambda q, k, v, m: mst.nn.scaled_dot_product_attention(q, k.astype(q.dtype), v.astype(q.dtype), m)
    )
    tensors = [mst.tensor(each, device="cpu") for each in (query, *cached, mask)]
    wide = [torch.tensor(each).double() for each in (query, *cached)]
    expected = torch.nn.functional.scaled_dot_product_attention(*wide, torch.tensor(mask)[None])
    np.testing.assert_allclose(attend(*tensors).numpy(), expected.numpy(), rtol=1e-4, atol=1e-4)
    with mst.profile() as profile:
        attend(*tensors)
    assert len(profile.kernels) == 1
    assert "attention" not in numpy_calls


@pytest.mark.parametrize(("hidden", "is_native"), [(slice(30, None), True), (slice(10, 12), False)])
def test_nan_behind_the_mask_has_no_effect(hidden, is_native, numpy_calls):
    query, key, value = np.random.default_rng(0).normal(size=(3, 2, 50, 8)).astype("f")
    mask = np.ones(50, bool)
    mask[hidden] = False
    expected = torch.nn.functional.scaled_dot_product_attention(
        *map(torch.tensor, (query, key[:, mask], value[:, mask]))
    )
    key[:, hidden] = value[:, hidden] = np.nan
    tensors = [mst.tensor(each, device="cpu") for each in (query, key, value, mask)]
    np.testing.assert_allclose(mst.compile(mst.nn.scaled_dot_product_attention)(*tensors).numpy(), expected, atol=1e-5)
    assert ("attention" not in numpy_calls) == is_native
