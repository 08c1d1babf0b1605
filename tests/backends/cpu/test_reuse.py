"""What the native kernels do not spend: compilations on a new shape, and memory on scores and padding."""

import tracemalloc

import mstensor as mst
from mstensor._backends.cpu.memory import pool
from mstensor._backends.cpu.native import jit


def ones(*shape):
    return mst.ones(shape, device="cpu")


def test_new_lengths_reuse_the_compiled_code(monkeypatch):
    weight, kernels = ones(64, 64), ones(5, 2, 3, 3)

    @mst.compile
    def f(x):
        heads = mst.permute_dims(mst.tanh(x @ weight.T).reshape((-1, 2, 32)), (1, 0, 2))
        keys = mst.concat([heads, heads * 2], axis=1)
        mixed = mst.nn.scaled_dot_product_attention(heads, keys, keys, is_causal=True)
        return mst.softmax(mst.nn.conv2d(mixed, kernels, padding=1))

    f(ones(35, 64))
    texts, link = [], jit.linked
    monkeypatch.setattr(jit, "linked", lambda text, *rest: texts.append(text) or link(text, *rest))
    for length in 37, 54, 101:
        assert f(ones(length, 64)).shape == (5, length, 32)
    assert not texts


def test_attention_and_its_gradient_store_no_square_of_scores():
    x = ones(3000, 16)
    f = mst.compile(mst.grad(lambda x: mst.sum(mst.nn.scaled_dot_product_attention(x, x, x, is_causal=True))))
    f(x)
    pool.clear()
    tracemalloc.start()
    try:
        f(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert x.nbytes < peak < 3000 * 3000 * 4 // 4
