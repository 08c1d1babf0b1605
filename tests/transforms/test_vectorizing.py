"""`vmap` against a loop over the examples, and per-example gradients against torch."""

from itertools import product

import numpy as np
import pytest
import torch
from against_torch import normal
from support import on_the_adapter

import mstensor as mst
from mstensor import nn
from mstensor._ops.searching import SEARCH
from mstensor._transforms import vectorizing_rules

SIZE = 3


def assigned(x, key, values):
    x = x.copy()
    x[key] = values
    return x


def updated(x, v):
    x = x.copy()
    x[1:][:, ::2] *= v
    return x


def attention(query, key, value):
    return nn.scaled_dot_product_attention(query, key, value, is_causal=True)


# A function and the shapes of an example. One in a list is that of indices from -3 to 2.
CASES = {
    "elementwise": (lambda a, b: mst.where(a > 0, a * b, 2.0).astype("float32"), [(4,), (2, 1)]),
    "reductions": (lambda x: x.sum(0) + x.max() + x.argmax(0).astype("float32") + x.prod(0), [(3, 4)]),
    "movement": (lambda a, b: mst.concat([a.T[::-1, 1:], b.reshape(4, 1)], axis=1), [(3, 4), (2, 2)]),
    "matmul": (mst.matmul, [(2, 3, 4), (4, 2)]),
    "take": (lambda x, at: mst.take(x, at, axis=1), [(2, 3, 2), [4]]),
    "assignment": (lambda x, v: assigned(x, (slice(None), 1), v), [(2, 3), (2,)]),
    "in-place operator": (updated, [(3, 3), (2,)]),
    "assignment by index": (lambda x, at, v: assigned(x, (slice(None), at), v), [(2, 3), [4], (2, 4)]),
    "sorts and scans": (lambda x: mst.sort(x, 0).cumsum(1) + mst.top_k(x, 2).values.cumprod(1)[:, 1:], [(3, 4)]),
    "conv2d": (lambda x, w: nn.conv2d(x, w, stride=2, padding=1, groups=2), [(2, 4, 5, 5), (6, 2, 3, 3)]),
    "pooling": (lambda x: nn.avg_pool2d(nn.max_pool2d(x, 2, 1), 2), [(2, 5, 5)]),
    "attention": (attention, [(2, 3, 4), (2, 3, 4), (3, 2)]),
}
ON_THE_HOST = {
    "solve": (lambda a, b: mst.linalg.solve(a + 4 * mst.eye(3), b) * mst.linalg.svdvals(a), [(3, 3), (3,)]),
    "fft": (lambda x: mst.fft.irfft(mst.fft.rfft(x, axis=0) ** 2, axis=0), [(6, 2)]),
}


def batch_of(shapes, device):
    random = np.random.default_rng(0)
    arrays = [
        random.integers(-3, 3, (SIZE, *each)) if isinstance(each, list) else normal(SIZE, *each, seed=at)
        for at, each in enumerate(shapes)
    ]
    return [mst.tensor(each, device=device) for each in arrays]


def looped(f, axes):
    def each_example(*batch):
        results = [
            f(*(x if axis is None else x[at] for x, axis in zip(batch, axes, strict=True))) for at in range(SIZE)
        ]
        return mst.tree_map(lambda *parts: mst.stack(parts), *results)

    return each_example


def assert_close(actual, expected):
    mst.tree_map(
        lambda a, b: np.testing.assert_allclose(a.numpy(), b.numpy(), 1e-4, 1e-5, strict=True), actual, expected
    )


def with_gradients(f, shapes):
    floats = [at for at, each in enumerate(shapes) if isinstance(each, tuple)]
    return mst.value_and_grad(lambda *each: mst.sin(f(*each)).sum(), floats)


@pytest.fixture
def without_loops(monkeypatch):
    monkeypatch.setattr(vectorizing_rules, "_looped", lambda _, node: pytest.fail(f"{node.op} has no rule"))


@pytest.mark.usefixtures("without_loops")
@pytest.mark.parametrize("name", CASES | ON_THE_HOST)
def test_every_mix_of_mapped_and_shared_arguments(name):
    f, shapes = (CASES | ON_THE_HOST)[name]
    for axes in list(product([0, None], repeat=len(shapes)))[:-1]:
        batch = [x if axis == 0 else x[0] for x, axis in zip(batch_of(shapes, "cpu"), axes, strict=True)]
        inner = with_gradients(f, shapes)
        assert_close(mst.vmap(inner, axes)(*batch), looped(inner, axes)(*batch))
        assert_close(*(with_gradients(form(f, axes), shapes)(*batch) for form in (mst.vmap, looped)))


@pytest.mark.parametrize("name", CASES)
def test_compiled_on_the_adapter(name):
    f, shapes = CASES[name]
    inner = with_gradients(f, shapes)
    with on_the_adapter("gpu"):
        actual = mst.compile(mst.vmap(inner))(*batch_of(shapes, "gpu"))
    assert_close(actual, looped(inner, [0] * len(shapes))(*batch_of(shapes, "cpu")))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("has_rule", [True, False])
def test_searchsorted_by_its_rule_and_by_the_loop_of_ops_without_one(side, has_rule, monkeypatch):
    if not has_rule:
        monkeypatch.delitem(vectorizing_rules._RULES, SEARCH)
    rows, values = np.sort(normal(3, 5).round()), normal(3, 9).round()
    rows[0, 3:] = values[:, 0] = np.nan
    expected = [np.searchsorted(*each, side).tolist() for each in zip(rows, values, strict=True)]
    assert mst.vmap(mst.searchsorted)(rows, values, side=side).tolist() == expected


def test_per_example_gradients_are_torchs(device):
    weights, tokens, labels = (
        {"table": normal(7, 4), "dense": normal(3, 4)},
        np.array([[1, 1], [6, 0]]),
        np.array([2, 0]),
    )

    def loss_in(module):
        def loss(weights, tokens, label):
            hidden = module.gelu(module.embedding(tokens, weights["table"]).mean(0))
            return module.cross_entropy(module.linear(hidden, weights["dense"]), label)

        return loss

    arguments = weights, tokens, labels
    expected = torch.vmap(torch.func.grad(loss_in(torch.nn.functional)), (None, 0, 0))(
        *mst.tree_map(torch.tensor, arguments)
    )
    ours = mst.compile(mst.vmap(mst.grad(loss_in(nn)), (None, 0, 0)))
    assert_close(ours(*mst.tree_map(lambda each: mst.tensor(each, device=device), arguments)), expected)


def test_axes_trees_and_nesting():
    a, b = normal(2, 3), normal(4, 2)
    outer = mst.vmap(mst.vmap(mst.vecdot, (None, 0)), (1, None), out_axes=-1)
    np.testing.assert_allclose(outer(mst.tensor(a), mst.tensor(b)).numpy(), b @ a, 1e-5, 1e-6)
    f = mst.vmap(lambda d, by: (d["x"] * by, d["w"] + 1, d["w"], "text"), ({"w": None, "x": -1},), (0, None, 1, None))
    x, w, repeated, text = f({"x": mst.tensor(a), "w": mst.zeros(1)}, by=2)
    assert (x.tolist(), w.tolist(), repeated.tolist(), text) == ((a.T * 2).tolist(), [1], [[0, 0, 0]], "text")
    assert mst.vmap(lambda x: mst.sort(x) @ x)(mst.zeros((0, 3))).shape == (0,)


def test_each_example_draws_its_own_numbers(device):
    x, generator = mst.ones((2, 3, 50), device=device), mst.random.Generator(0, device=device)
    actual = mst.vmap(mst.vmap(lambda row: nn.dropout(row, generator=generator)))(x)
    assert actual.tolist() == nn.dropout(x, generator=mst.random.Generator(0)).tolist()
    assert generator.state.tolist() == [0, 0, 1, 0]
    # As in a loop, a generator that each example makes for itself starts afresh for each.
    first, second = mst.vmap(lambda _: mst.random.Generator(0).uniform(4))(x).tolist()
    assert first == second


def test_a_write_to_an_example_reaches_the_batch():
    x = mst.zeros((2, 3))
    mst.vmap(lambda column, value: column.__setitem__(0, value), (1, 0))(x, mst.tensor([1.0, 2.0, 3.0]))
    assert x.tolist() == [[1, 2, 3], [0, 0, 0]]


@pytest.mark.parametrize("wrap", [lambda f: f, mst.compile])
def test_a_function_may_fill_its_own_tensors_but_not_shared_ones(wrap):
    def filled(x):
        out = mst.zeros(2)
        out[1] = x
        return out

    x, shared = mst.tensor([1.0, 2.0]), mst.zeros(2)
    assert wrap(mst.vmap(filled))(x).tolist() == [[0, 1], [0, 2]]
    with pytest.raises(ValueError, match="all examples share"):
        wrap(mst.vmap(lambda each: shared[:1].__iadd__(each)))(x)
    assert shared.tolist() == [0, 0]


def test_a_bad_index_does_not_reach_another_example(device):
    with pytest.raises(IndexError):
        mst.vmap(mst.take)(mst.zeros((2, 3), device=device), mst.tensor([[3], [0]], device=device)).numpy()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mst.vmap(mst.add)(mst.zeros(2), mst.zeros(3)), r"one number of examples to map over, got \[2, 3\]"),
        (lambda: mst.vmap(mst.add)(mst.zeros(2), 1.0), "got float: give it None"),
        (lambda: mst.vmap(mst.add, (0,))(mst.zeros(2), mst.zeros(2)), r"cannot use the axes \(0,\)"),
        (lambda: mst.vmap(mst.exp, 0, None)(mst.zeros(2)), "differs by example"),
        (lambda: mst.vmap(lambda x: x if x > 0 else -x)(mst.zeros(2)), "value"),
        (lambda: mst.vmap(mst.nonzero)(mst.zeros((2, 2))), "value"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mst.MSTensorError, match=message):
        call()
