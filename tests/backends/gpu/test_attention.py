"""Blocked attention in every form of the kernels, against torch in float64."""

import os

import numpy as np
import pytest
from ops.test_attention import by_torch, check, normal, random_case, sdpa
from support import on_the_adapter

import mstensor as mst
from mstensor._backends.gpu.device import Gpu
from mstensor._backends.gpu.memory import Memory

# `make soak` asks for more.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "0"))
BOTH_FORMS = pytest.mark.parametrize("any_form", ["gpu", "hardware forms"], indirect=True)


@pytest.mark.parametrize("seed", range(1 + 2 * ROUNDS))
@pytest.mark.parametrize("any_form", ["paged", "gpu", "hardware forms"][: 3 if ROUNDS else 1], indirect=True)
def test_random_cases(seed, any_form):
    arrays, mask, settings = random_case(seed, 700 if seed % 2 else 40)
    with on_the_adapter(any_form):
        check(arrays, mask, by_torch(arrays, mask, **settings), any_form, **settings)


@BOTH_FORMS
def test_hidden_chunks_of_several_blocks(any_form):
    arrays = [normal(2, 2, 256, 8), normal(2, 1, 512, 8, seed=1), normal(2, 1, 512, 8, seed=2)]
    distance = np.arange(256)[:, None] - np.arange(512)
    mask = np.stack([distance < 20, (distance > 130) | (distance == 0)])[:, None]
    expected = by_torch(arrays, mask, is_causal=True)
    arrays[1][..., 256:, :] = arrays[2][..., 256:, :] = np.nan
    with on_the_adapter(any_form):
        check(arrays, mask, expected, any_form, is_causal=True)


@BOTH_FORMS
@pytest.mark.parametrize(("queries", "depth", "types"), [(1, 16, "eb"), (40, 7, "Be")])
def test_narrow_keys_and_values_are_read_where_they_lie(queries, depth, types, any_form):
    query, mask = normal(2, queries, depth) / 9, np.arange(600) < 333
    key, value = (abs(9 * normal(2, 600, depth, seed=at)).astype(each) for at, each in enumerate(types))
    step = mst.compile(lambda q, k, v, m: sdpa(q, k.astype(q.dtype), v.astype(q.dtype), m))
    tensors = [mst.tensor(each, device=any_form) for each in (query, key, value, mask)]
    with on_the_adapter(any_form):
        found = step(*tensors)
    expected = by_torch([query, key[:, :333].astype("f"), value[:, :333].astype("f")], None)[0]
    np.testing.assert_allclose(found.numpy(), expected, 1e-4, 1e-4)
    with mst.profile() as profile:
        step(*tensors)
    assert len(profile.kernels) == 1


@BOTH_FORMS
def test_one_query_over_a_long_cache(any_form):
    query, key, value = normal(3, 1, 8), normal(1, 70_001, 8, seed=1), normal(1, 70_001, 8, seed=2)
    step, tensors = mst.compile(sdpa), [mst.tensor(each, device=any_form) for each in (query, key, value)]
    for length in 1, 129, 70_001:
        with on_the_adapter(any_form):
            found = step(*tensors, mst.tensor(np.arange(70_001) < length, device=any_form))
        np.testing.assert_allclose(
            found.numpy(), by_torch([query, key[:, :length], value[:, :length]], None)[0], 0, 1e-5
        )


@pytest.mark.parametrize("cooperative", [False, True])
def test_memory_is_linear_in_the_length(cooperative, monkeypatch):
    sizes, allocator = [], Memory.allocator
    monkeypatch.setattr(
        Memory, "allocator", lambda self, count, dtype: sizes.append(count) or allocator(self, count, dtype)
    )
    x = mst.empty((2, 8192, 64), device=Gpu(cooperative=cooperative))
    monkeypatch.setattr(x.device.queue, "dispatch", lambda *_: None)
    mst.grad(lambda x: sdpa(x, x, x, is_causal=True).sum())(x)
    assert x.size < max(sizes) <= 4 * x.size
