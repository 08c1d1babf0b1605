"""Products and convolutions of bytes, which are exact, and constant operands that are arranged once."""

import os
from itertools import product

import numpy as np
import pytest
import torch
from models.importer.running import outputs_of, parsed
from support import assert_same_bits, counting, on_the_adapter, random_bits, small_numbers

import mstensor as mst
from mstensor._backends.gpu import pipelines
from mstensor._backends.gpu.device import Gpu
from mstensor._backends.gpu.kernels import tilings

# `make soak` asks for more.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "0"))
SIGNS = list(product(["int8", "uint8"], repeat=2))
both_forms = pytest.mark.parametrize("any_form", ["gpu", "hardware forms"], indirect=True)


def wide(x, w):
    return x.astype("int32") @ w.astype("int32")


def exactly(a, b):
    return (a.astype(np.int64) @ b.astype(np.int64)).astype(np.int32)


def drawn_window(source, shape, dtype, device):
    """A tensor that is a slice, and perhaps a transpose, of other bytes; and its elements."""
    is_turned, step = source.random() < 0.5, int(source.choice([1, 1, 1, -1]))
    *stack, rows, columns = (*shape[:-2], *shape[:-3:-1]) if is_turned else shape
    start, alignment = int(source.choice([0, 0, 1, 4, 16])), int(source.choice([1, 4, 16]))
    whole = random_bits((*stack, rows, start + columns + -(start + columns) % alignment), dtype, source.integers(99))
    parts = [each[..., start : start + columns][..., ::step] for each in (mst.tensor(whole, device=device), whole)]
    return [each.mT for each in parts] if is_turned else parts


@pytest.mark.parametrize("seed", range(4 + 8 * ROUNDS))
@pytest.mark.parametrize("any_form", ["paged", "paged hardware forms"], indirect=True)
def test_any_signs_lengths_and_windows(seed, any_form):
    source = np.random.default_rng(seed)
    m, n = (int(source.choice([1, 3, 9, 37, 70][: 5 if seed > 3 else 4])) for _ in "mn")
    k, stack = int(source.choice([1, 6, 20, 64, 131, 1030])), [(), (2,)][source.integers(2)]
    (x, a), (w, b) = (
        drawn_window(source, (*stack, *shape), dtype, any_form)
        for shape, dtype in zip([(m, k), (k, n)], SIGNS[seed % 4], strict=True)
    )
    with on_the_adapter(any_form):
        assert_same_bits(mst.graph_mode()(wide)(x, w).evaluate(), exactly(a, b))
        if ROUNDS:
            assert_same_bits(mst.compile(lambda x: wide(x, w) + 1)(x), exactly(a, b) + 1)


@pytest.mark.parametrize("tiling", tilings._STAGED[: None if ROUNDS else 1], ids=str)
def test_each_staged_tiling_in_slices(tiling, monkeypatch):
    monkeypatch.setattr(tilings, "choose", lambda *_: (tiling, tilings.CHUNK))
    card, a, b = Gpu(cooperative=True), random_bits((132, 561), "uint8"), random_bits((561, 36), "int8", 1)
    with on_the_adapter(card):
        found = mst.graph_mode()(wide)(mst.tensor(a, device=card), mst.tensor(b, device=card)).evaluate()
    assert_same_bits(found, exactly(a, b))


@both_forms
@pytest.mark.parametrize(("left", "right"), [(np.uint8(255), np.int8(-128)), (np.int8(-128), np.uint8(255))])
def test_the_largest_terms_wrap_round_as_int32_does(left, right, any_form):
    a, b = np.full((1, 70_004), left), np.full((2, 70_004), right)
    x, w = (mst.tensor(each, device=any_form) for each in (a, b))
    assert_same_bits(mst.graph_mode()(wide)(x, w.T).evaluate(), exactly(a, b.T))


@both_forms
@pytest.mark.parametrize(
    ("types", "sums", "shape"),
    [
        (("uint8", "int8"), "int32", (5, 37, 9)),
        (("float32", "float32"), "float32", (2, 37, 9)),
        (("float16", "float16"), "float32", (40, 36, 1)),
        (("uint8", "int8"), "float32", (3, 8, 4)),
    ],
)
def test_a_compiled_layer_is_one_kernel_and_sees_a_write_to_its_weights(types, sums, shape, any_form):
    m, k, n = shape
    a, b = small_numbers((m, k), types[0]), small_numbers((k, n), types[1], seed=1)
    x, w = mst.tensor(a, device=any_form), mst.tensor(b, device=any_form)
    layer = mst.compile(lambda x: mst.relu(x.astype(sums) @ w.astype(sums) + 1))
    for _ in range(2):
        layer(x)
        with counting() as growth:
            assert_same_bits(layer(x), np.maximum(a.astype(sums) @ b.astype(sums) + 1, 0))
        assert (growth.gpu_dispatches, growth.host_fallbacks) == (1, 0)
        w[0] = b[0] = 3


@both_forms
@pytest.mark.parametrize(
    ("weights", "options"),
    [((9, 6, 3, 3), {"padding": 1, "stride": 2}), ((5, 6, 1, 1), {}), ((6, 1, 2, 3), {"padding": 1, "groups": 6})],
)
def test_a_convolution_reads_bytes_as_they_lie(weights, options, any_form):
    a, b = random_bits((2, 6, 5, 7), "uint8"), random_bits(weights, "int8", 1)
    expected = torch.conv2d(torch.tensor(a).double(), torch.tensor(b).double(), **options).numpy()
    x, w = mst.tensor(a, device=any_form), mst.tensor(b, device=any_form)
    with counting() as growth:
        assert_same_bits(mst.nn.conv2d(x, w, **options), expected.astype(np.int32))
    assert (growth.gpu_dispatches, growth.host_fallbacks) == (1, 0)


@pytest.mark.parametrize(
    "layer",
    [
        "sums = MatMulInteger(x, w, zero, zeros) y = Cast<to = 1>(sums)",
        "a = DequantizeLinear(x, one, zero) b = DequantizeLinear<axis = 1>(w, ones, zeros) y = MatMul(a, b)",
    ],
    ids=["integers", "dequantised"],
)
def test_a_models_layer_with_zero_points_multiplies_bytes(layer, monkeypatch):
    a, b, zeros = random_bits((3, 36), "uint8"), random_bits((36, 6), "int8", 1), random_bits((6,), "int8", 2)
    numbers = {"w": b, "zero": np.uint8(200), "zeros": zeros, "one": np.float32(1), "ones": np.ones(6, "f")}
    model, shaders, assemble = parsed(f"g (uint8[3, 36] x) => (y) {{ {layer} }}", **numbers), [], pipelines.assemble
    monkeypatch.setattr(pipelines, "assemble", lambda *args: shaders.append(assemble(*args)) or shaders[-1])
    (found,) = outputs_of(model, {"x": a}, Gpu())
    np.testing.assert_array_equal(found, (a.astype(np.int64) - 200) @ (b.astype(np.int64) - zeros))
    assert any("dot4U8Packed" in each for each in shaders)


def test_the_host_sums_in_int32_where_the_kernel_does_not_compile(monkeypatch):
    a, b, device = random_bits((3, 4, 5, 20), "uint8"), random_bits((2, 4, 2, 20), "int8", 1), Gpu()
    x, w = mst.tensor(a, device=device), mst.tensor(b, device=device)
    monkeypatch.setattr(pipelines, "assemble", lambda *_: "no shader")
    with pytest.warns(UserWarning, match="could not compile"), on_the_adapter(device, host_fallbacks=2):
        found = mst.graph_mode()(wide)(x[0, 0], w[0, 0].T).evaluate(), mst.nn.conv2d(x, w)
    assert_same_bits(found[0], exactly(a[0, 0], b[0, 0].T))
    assert_same_bits(found[1], torch.conv2d(torch.tensor(a).double(), torch.tensor(b).double()).int().numpy())
