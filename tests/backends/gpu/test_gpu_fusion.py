"""What shares a `gpu` kernel, in every form of the kernels, and that sharing one changes no bit."""

import numpy as np
import pytest
from support import counting, on_the_adapter

import mstensor as mst
from benchmarks import works
from mstensor._backends.gpu.device import Gpu
from mstensor._backends.gpu.kernels import reduction, tilings
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Loop


def flipped(xp, x):
    return xp.permute_dims(x, (1, 0))


def linear(xp, x, w, b):
    return xp.maximum(x @ flipped(xp, w) + b, 0) if xp is np else mst.relu(x @ flipped(xp, w) + b)


def pointwise(xp, x, w):
    if xp is np:
        products = w.reshape(2, -1, w.shape[1]) @ x.reshape(len(x), 2, w.shape[1], -1)
        return products.reshape(len(x), -1, *x.shape[2:]) + 1
    return mst.nn.conv2d(x, w, groups=2) + 1


def distances(xp, points, centres):
    return xp.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=-1)


def extremes(xp, x):
    return [xp.max(x, axis=1, keepdims=True) - x, xp.sum(x * x, axis=1, keepdims=True) * x]


def chunked(xp, x, scale):
    total = xp.sum(xp.exp(x[::-1]), axis=0)
    return [total, xp.log(total) * scale]


# Each with the shapes of its inputs, and the most kernels that it may take.
WORKS = {
    "linear": (linear, [(70, 48), (68, 48), (68,)], 1),
    "ragged linear": (linear, [(37, 13), (35, 13), (35,)], 1),
    "linear in slices": (linear, [(3, 9000), (6, 9000), (6,)], 2),
    "stacks through windows": (lambda xp, a, b: a[::-1, 1:] @ b[:, ::2] * 2, [(3, 40, 20), (3, 40, 36)], 1),
    "distances": (distances, [(600, 32), (16, 32)], 1),
    "softmax": (works.softmax, [(40, 1024)], 1),
    "ragged softmax": (works.softmax, [(3, 7, 1001)], 1),
    "layer norm": (works.layer_norm, [(70, 384), (384,), (384,)], 1),
    "rows with two results": (extremes, [(50, 36)], 2),
    "two results": (lambda xp, x: [(y := xp.tanh(x)), y * y], [(31, 7)], 1),
    "columns": (lambda xp, x, w: xp.mean(flipped(xp, x) * w, axis=0) + 1, [(90, 14), (90,)], 1),
    "chunks": (chunked, [(5000, 6), (6,)], 2),
    "index of a sum": (lambda xp, a, b: xp.argmax(a + b), [(70_001,), (70_001,)], 2),
    "rotated halves": (lambda xp, x, s: xp.concat([x[:, 32:], x[:, :32]], axis=1) * s + x, [(300, 64), (64,)], 1),
    "pointwise convolution": (pointwise, [(2, 24, 5, 7), (10, 12, 1, 1)], 1),
    "pointwise convolution in slices": (pointwise, [(1, 16_400, 1, 2), (4, 8200, 1, 1)], 2),
    "a roll": (lambda xp, x: xp.roll(x, 3, axis=1) - x, [(300, 61)], 1),
    "padding": (lambda xp, x: xp.pad(x[::-1], ((1, 2), (3, 0))) * 2 + 1, [(31, 7)], 1),
    "a lookup": (lambda xp, x, b: xp.take(x, xp.asarray([3, -1, 0], device=x.device), axis=0) + b, [(9, 7), (7,)], 2),
}


def as_list(results):
    return results if isinstance(results, list) else [results]


def check(function, arrays, device):
    """Gives the most kernels that graph mode or `compile` took."""
    tensors = [mst.tensor(each, device=device) for each in arrays]
    expected = as_list(function(np, *(each.astype(float) if each.dtype.kind == "f" else each for each in arrays)))
    eager = as_list(function(mst, *tensors))
    with counting() as in_graph, mst.graph_mode():
        graph = as_list(function(mst, *tensors))
        graph = mst.evaluate(*graph, graph[0])[:-1]
    with counting() as in_compile:
        compiled = as_list(mst.compile(function)(mst, *tensors))
    assert [each.get_byte_data() for each in graph] == [each.get_byte_data() for each in eager]
    for actual, wanted in zip(eager + compiled, expected * 2, strict=True):
        np.testing.assert_allclose(actual.numpy(), wanted, 1e-4, 1e-4)
    return max(in_graph.gpu_dispatches, in_compile.gpu_dispatches)


def uniform(shapes, dtype="f"):
    return [np.random.default_rng(at).uniform(-1, 1, shape).astype(dtype) for at, shape in enumerate(shapes)]


@pytest.mark.parametrize("name", WORKS)
@pytest.mark.parametrize("any_form", ["gpu", "hardware forms", "paged hardware forms"], indirect=True)
def test_few_kernels_give_the_bits_of_many(name, any_form, request):
    function, shapes, most = WORKS[name]
    with on_the_adapter(any_form):
        kernels = check(function, uniform(shapes), any_form)
    assert kernels <= most or "paged" in request.node.name


def test_only_the_op_that_the_adapter_lacks_leaves_a_fused_kernel():
    def function(xp, x, y):
        wide = xp.exp(y - xp.max(y, axis=1, keepdims=True))
        return xp.tanh(x) + wide / xp.sum(wide, axis=1, keepdims=True)

    with on_the_adapter("gpu", host_fallbacks=3):  # The exponential, once in each mode.
        check(function, [*uniform([(5, 9)]), *uniform([(5, 9)], "d")], "gpu")


def test_ops_with_loops_of_their_own_do_not_exhaust_a_drivers():
    big, small = np.full((3, 4000), 3e38, "f"), np.full(4000, 7e-37, "f")
    tensors = mst.tensor(big, device="gpu"), mst.tensor(small, device="gpu")
    with on_the_adapter("gpu"):
        total = mst.compile(lambda a, b: mst.sum(a % b, axis=1))(*tensors)
    np.testing.assert_allclose(total.numpy(), (big % small).sum(1, float), 1e-4)


@pytest.mark.parametrize("shape", [(1, 2048, 4096), (512, 512, 512), (64, 8192, 64), (4096, 4096, 4096)])
def test_a_product_fills_a_card(shape):
    (m, k, n), card = shape, Gpu(cooperative=True)
    tiling, length = tilings.choose(card.traits, spec_of((m, n), mst.float32, card), k)
    assert tiling.groups(-(-k // length), m, n) >= 128


@pytest.mark.parametrize(("shape", "axis"), [((1 << 20,), 0), ((100_000, 32), 1), ((1 << 18, 8), 0), ((512, 2048), 0)])
def test_a_reduction_fills_a_card_and_neighbouring_threads_read_neighbouring_quads(shape, axis):
    layout = reduction.layout_of(Loop(shape, (axis,), (), (), (), exact=True), Gpu(cooperative=True).traits)
    assert layout.tasks / layout.per_group >= 64
    assert layout.team >= 8 if layout.is_along else layout.per_group >= min(layout.units, 8)
