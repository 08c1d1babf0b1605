"""Attention over a cache that is cut to a changing length needs no trace for each length. Other uses stay right."""

import numpy as np
import pytest
import torch
from transforms.counting import Plain, counted

import mstensor as mst

ROOM = 12
attend = mst.nn.scaled_dot_product_attention


def torchs(*operands, **options):
    return torch.nn.functional.scaled_dot_product_attention(*operands, **options)


# Each takes the attention, queries, keys, values, a mask and the length.
CUTS = {
    "plain": lambda f, q, k, v, m, t: f(q, k[:, :, :t], v[..., :t, :], enable_gqa=True),
    "from a start": lambda f, q, k, v, m, t: f(q[:, :2], k[:, :, 1 : t + 1], v[:, :, 1 : 1 + t], is_causal=True),
    "by layer": lambda f, q, k, v, m, t: f(q[0, 0], k[t % 2, 1, :t], v[t % 2][0, :t]),
    "permuted": lambda f, q, k, v, m, t: f(
        q[:, :2], k.swapaxes(1, 2)[:, :t].swapaxes(1, 2), v.mT[..., :t].mT, scale=0.5
    ),
    "masked": lambda f, q, k, v, m, t: f(q[:, :2], k[:, :, :t], v[:, :, :t], (m > -1)[:, :t]),
    "biased": lambda f, q, k, v, m, t: f(q[:, :2], k[:, :, :t], v[:, :, :t], m[:, :t]),
}
FIXING = {
    "measured": lambda f, q, k, v, m, t: f(q[:, :2], (cut := k[:, :, :t]), v[:, :, :t]) * cut.shape[2],
    "sliced again": lambda f, q, k, v, m, t: f(q[0, :2], k[:, :, :t][0], v[0, :, :t]),
    "scaled": lambda f, q, k, v, m, t: f(q[:, :2], k[:, :, :t] * 2, v[:, :, :t]),
    "in unequal rooms": lambda f, q, k, v, m, t: f(q[:, :2], k[:, :, :t], v[:, :, 1 : t + 1]),
    "from the end": lambda f, q, k, v, m, t: f(q[:, :2], k[:, :, : t - ROOM], v[:, :, : t - ROOM]),
    "on the width": lambda f, q, k, v, m, t: f(q[:, :2, :, :t], k[:, :, :2, :t], v[:, :, :2, :t]),
    "returned": lambda f, q, k, v, m, t: k[:, :, :t].mT,
}


def operands(filled=ROOM):
    rng = np.random.default_rng(0)
    q, k, v, m = (rng.standard_normal(each, "f") for each in [(2, 4, 3, 8), *[(2, 2, ROOM, 8)] * 2, (3, ROOM)])
    k[:, :, filled:] = v[:, :, filled:] = np.nan
    m[:, 0] = 0
    return q, k, v, m


@pytest.mark.parametrize("name", [*CUTS, *FIXING])
def test_each_length_gives_torchs_result(name, device):
    cut = (CUTS | FIXING)[name]
    f, runs = counted(lambda *arguments: cut(attend, *arguments))
    for t in (1, 2, 3, 11, 4) if name in CUTS else (1, 2, 3):
        arrays = operands(filled=t + 1)
        found = f(*(mst.tensor(each, device=device) for each in arrays), t)
        expected = cut(torchs, *(torch.tensor(each).double() for each in arrays), t)
        np.testing.assert_allclose(found.numpy(), expected.float().numpy(), atol=1e-5, strict=True)
    assert len(runs) == (2 if name in CUTS else 3)


@pytest.mark.parametrize("is_cast", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_a_narrow_cache_is_traced_for_every_length_at_once(dtype, is_cast):
    q, k, v, m = operands()
    narrow = [(each * 3).astype(dtype) for each in (k, v)]
    caches = [mst.tensor(each, device="cpu") for each in narrow]
    f, runs = counted(
        lambda q, t: CUTS["plain"](attend, q, *(each.astype(q.dtype) if is_cast else each for each in caches), m, t)
    )
    for t in 2, 3, 11, 4:
        expected = CUTS["plain"](torchs, *(torch.tensor(each).float() for each in (q, *narrow)), m, t)
        np.testing.assert_allclose(f(mst.tensor(q, device="cpu"), t).numpy(), expected.numpy(), atol=1e-4)
    assert len(runs) == 2


def test_a_method_decodes_with_its_own_cache(device):
    class Decoder:
        def __init__(self):
            self.keys, self.length = mst.full((ROOM, 1, 2, 8), np.nan, device=device), 0

        def step(self, x):
            self.keys[self.length] = x
            self.length += 1
            seen = mst.permute_dims(self.keys[: self.length], (1, 2, 0, 3))
            return attend(x[:, :, None], seen, seen)

    decoder, (step, runs), tokens = Decoder(), counted(Decoder.step), torch.tensor(operands()[1][:1])
    for t in range(ROOM):
        found = step(decoder, mst.tensor(tokens[:, :, t].numpy(), device=device))
        expected = torchs(tokens[:, :, t : t + 1], *[tokens[:, :, : t + 1]] * 2)
        np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-5)
    assert len(runs) == 2


def test_the_gradient_is_zero_past_the_length(device):
    f, runs = counted(mst.grad(lambda kvm, q, t: (CUTS["biased"](attend, q, *kvm, t) ** 2).sum()))
    for t in 2, 3, 7:
        q, *arrays = operands(filled=t)
        found = f([mst.tensor(each, device=device) for each in arrays], mst.tensor(q, device=device), np.int64(t))
        theirs = [torch.tensor(each, requires_grad=True) for each in arrays]
        (CUTS["biased"](torchs, torch.tensor(q), *theirs, t) ** 2).sum().backward()
        for ours, each in zip(found, theirs, strict=True):
            np.testing.assert_allclose(ours.numpy(), each.grad.numpy(), atol=1e-4)
    assert len(runs) == 2


def test_lengths_past_the_ends_and_writes_follow_numpy():
    x, expected = mst.zeros(4, device="cpu"), np.zeros(4, "f")

    @mst.compile
    def add(t):
        x[:t] += 1
        return x[:t]

    for t in 1, 2, 3, 0, 9, -1, 2:
        expected[:t] += 1
        assert (add(t).tolist(), x.tolist()) == (expected[:t].tolist(), expected.tolist())


def test_a_slice_that_is_kept_has_each_calls_length():
    x, holder = mst.arange(6, device="cpu"), Plain(mst.arange(1, device="cpu"))

    @mst.compile
    def keep(t):
        holder.value = x[:t]

    for t in 1, 2, 3, 2, 4:
        keep(t)
        assert holder.value.tolist() == list(range(t))


def test_keys_and_values_of_unequal_lengths_are_refused():
    q, k, v, _ = (mst.tensor(each[0], device="cpu") for each in operands())
    f = mst.compile(lambda keys, values: attend(q[:2], k[:, :keys], v[:, :values]))
    f(2, 2), f(3, 3)
    with pytest.raises(ValueError, match=r"\(2, 4, 8\).*\(2, 5, 8\)"):
        f(4, 5)
