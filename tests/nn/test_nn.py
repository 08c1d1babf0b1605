"""The network ops against ONNX Runtime, SciPy, and their formulas in float64."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from scipy import special
from support import assert_matches, counting, small_numbers

import mstensor as mst
from mstensor import nn


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def by_onnx(op, *arrays, **attributes):
    names = [f"x{at}" for at in range(len(arrays))]
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in (*names, "y")]
    graph = helper.make_graph([helper.make_node(op, names, ["y"], **attributes)], op, ports[:-1], ports[-1:])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 22)])
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, dict(zip(names, arrays, strict=True)))[0]


def check(function, arrays, expected, device, tolerance=2e-5):
    """Both eager and compiled."""
    tensors = [mst.tensor(each, device=device) for each in arrays]
    for form in function, mst.compile(function):
        with counting() as growth:
            result = form(*tensors).numpy()
        assert growth.host_fallbacks == 0
        assert (result.shape, result.dtype) == (np.shape(expected), arrays[0].dtype)
        np.testing.assert_allclose(result, expected, tolerance, tolerance)


@pytest.mark.parametrize(
    ("pictures", "weights", "stride", "padding", "dilation", "groups"),
    [
        ((2, 3, 9, 11), (5, 3, 3, 3), (1, 1), (1, 1), (1, 1), 1),
        ((1, 3, 20, 17), (18, 3, 7, 7), (2, 2), (3, 3), (1, 1), 1),
        ((3, 8, 5, 5), (16, 8, 1, 1), (1, 1), (0, 0), (1, 1), 1),
        ((1, 4, 10, 12), (6, 2, 2, 3), (3, 1), (0, 4), (1, 2), 2),
        ((2, 6, 7, 7), (12, 1, 3, 3), (2, 2), (1, 1), (2, 1), 6),
        ((1, 2, 5, 30), (3, 2, 2, 9), (1, 2), (1, 3), (1, 1), 1),
        ((2, 4000, 3, 4), (2, 4000, 3, 3), (1, 1), (0, 0), (1, 1), 1),
        ((1, 2, 1, 1), (3, 2, 3, 3), (1, 1), (1, 1), (1, 1), 1),
        ((2, 30, 33, 70), (64, 30, 3, 3), (1, 1), (1, 1), (1, 1), 1),
    ],
)
def test_conv2d(pictures, weights, stride, padding, dilation, groups, any_form):
    arrays = small_numbers(pictures), small_numbers(weights, seed=1), normal(weights[0])
    expected = by_onnx("Conv", *arrays, strides=stride, pads=padding * 2, dilations=dilation, group=groups)
    check(
        lambda x, w, b: mst.relu(nn.conv2d(x, w, b, stride, padding, dilation, groups)),
        arrays,
        np.maximum(expected, 0),
        any_form,
    )


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32", "int8", "int64"])
def test_conv2d_and_pooling_of_other_types_without_a_batch(dtype, device):
    x, w = small_numbers((2, 6, 5)), small_numbers((3, 2, 2, 4), seed=1)
    tensors = [mst.tensor(each.astype(dtype), device=device) for each in (x, w)]
    expected = by_onnx("Conv", x[None], w, auto_pad="SAME_UPPER")[0]
    assert_matches(nn.conv2d(*tensors, padding="same"), expected.astype("int32" if dtype == "int8" else dtype))
    expected = by_onnx("MaxPool", x[None] - 5, kernel_shape=(3, 3), pads=[1] * 4)[0]
    assert_matches(nn.max_pool2d(tensors[0] - 5, 3, 1, 1), expected.astype(dtype))


def test_padding_is_zeros_even_for_infinite_pixels(any_form):
    x = np.ones((1, 1, 3, 3), np.float32)
    x[0, 0, 0, 0] = np.inf
    result = nn.conv2d(mst.tensor(x, device=any_form), mst.ones((1, 1, 3, 3), device=any_form), padding=1)
    assert result.numpy()[0, 0].tolist() == [[np.inf, np.inf, 4], [np.inf, np.inf, 6], [4, 6, 4]]


@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [((2, 2), (2, 2), (0, 0)), ((3, 3), (2, 2), (1, 1)), ((2, 4), (2, 3), (1, 2)), ((9, 10), (1, 1), (0, 0))],
)
def test_pooling(kernel, stride, padding, ceil_mode, device):
    x = normal(2, 3, 9, 10)
    settings = {"kernel_shape": kernel, "strides": stride, "pads": padding * 2, "ceil_mode": ceil_mode}
    expected = by_onnx("MaxPool", x, **settings)
    check(lambda t: nn.max_pool2d(t, kernel, stride, padding, ceil_mode=ceil_mode), [x], expected, device, 0)
    for included in False, True:
        expected = by_onnx("AveragePool", x, count_include_pad=included, **settings)
        check(lambda t, i=included: nn.avg_pool2d(t, kernel, stride, padding, ceil_mode, i), [x], expected, device)


def test_pooling_in_every_form(any_form):
    x = normal(3, 5, 41, 43)
    expected = by_onnx("MaxPool", x, kernel_shape=(3, 2), strides=(3, 2), dilations=(2, 3))
    check(lambda t: nn.max_pool2d(t, (3, 2), dilation=(2, 3)), [x], expected, any_form, 0)
    expected = by_onnx("AveragePool", x, kernel_shape=(2, 2)) * 4 / 3
    check(lambda t: nn.avg_pool2d(t, 2, 1, divisor_override=3), [x], expected, any_form)
    expected = by_onnx("AveragePool", x, kernel_shape=(35, 36), strides=(2, 3), pads=[1] * 4)
    check(lambda t: nn.avg_pool2d(t, (35, 36), (2, 3), 1, count_include_pad=False), [x], expected, any_form)
    with_nan = mst.tensor([[[1, np.nan, 3, 4, -np.inf, -np.inf]]], device=any_form)
    assert_matches(nn.max_pool2d(with_nan, (1, 2)), np.float32([[[np.nan, 4, -np.inf]]]))


def test_where_the_maxima_stand(device):
    x = small_numbers((2, 3, 7, 6)) - 5
    largest, indices = nn.max_pool2d(mst.tensor(x, device=device), 3, 2, 1, return_indices=True)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=-np.inf)
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2].reshape(2, 3, 4, 3, 9)
    down, across = np.divmod(patches.argmax(-1), 3)
    assert_matches(largest, patches.max(-1))
    assert_matches(indices, (down + np.arange(-1, 7, 2)[:, None]) * 6 + across + np.arange(-1, 5, 2))


def test_norms(device):
    x, (scale, bias, mean, variance) = normal(2, 4, 3, 5), np.abs(normal(4, 4))
    expected = by_onnx("BatchNormalization", x, scale, bias, mean, variance, epsilon=0.01)
    check(lambda *each: nn.batch_norm(*each, eps=0.01), [x, mean, variance, scale, bias], expected, device)
    check(nn.batch_norm, [x[..., 0, 0], mean, variance], (x[..., 0, 0] - mean) / np.sqrt(variance + 1e-5), device)
    scale, bias = normal(2, 3, 5)
    expected = by_onnx("LayerNormalization", x, scale, bias, axis=-2)
    check(lambda t, *each: nn.layer_norm(t, (3, 5), *each), [x, scale, bias], expected, device)


def test_layer_norm_survives_a_large_mean_and_half_precision(device):
    for x, tolerance in (normal(3, 64) + 1e4, 3e-3), ((normal(3, 64) * 500).astype("float16"), 2e-3):
        wide = x.astype(float)
        expected = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
        check(lambda t: nn.layer_norm(t, 64), [x], expected, device, tolerance)


@pytest.mark.parametrize("run", [lambda f: f, mst.compile], ids=["eager", "compiled"])
def test_a_spread_is_not_the_rounding_of_a_large_mean(run, device):
    x = np.stack([np.full(4096, 100.1), np.full(4096, 1000.1), np.arange(4096) % 2 + 1e6]).astype("f")
    wide, tensor = x.astype(float), mst.tensor(x, device=device)
    expected = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(run(lambda t: nn.layer_norm(t, 4096))(tensor).numpy(), expected, 1e-4, 1e-4)
    np.testing.assert_allclose(run(lambda t: mst.var(t, axis=1))(tensor).numpy(), wide.var(1), 1e-4, 1e-12)
    for dtype in "int32", "uint32", "int64":
        times = np.array([[0, 0, 0], [1, 2, 6]], dtype) + 1_700_000_000
        actual = run(lambda t: mst.std(t, axis=1))(mst.tensor(times, device=device))
        assert actual.dtype == mst.float32
        np.testing.assert_allclose(actual.numpy(), times.std(1), 1e-6)


def test_activations(device):
    x = np.linspace(-12, 12, 97, dtype=np.float32)
    check(nn.gelu, [x], x * special.ndtr(x.astype(float)), device, 2e-6)
    check(lambda t: nn.gelu(t, approximate="tanh"), [x], by_onnx("Gelu", x, approximate="tanh"), device)
    check(nn.silu, [x], x * special.expit(x.astype(float)), device)


def test_logarithms_of_exponentials_are_stable(device):
    x = np.float32([[0, 200, -1000], [-np.inf, 1, 2], [1e30, 1e30, 0]])
    check(nn.log_softmax, [x], special.log_softmax(x.astype(float), 1), device)
    x = np.float32([*x, [-np.inf] * 3, [np.inf, 100, 0], [np.nan, 0, 0]])
    for axis in 0, 1, None:
        expected = special.logsumexp(x.astype(float), axis, keepdims=axis == 1)
        check(lambda t, a=axis: mst.logsumexp(t, axis=a, keepdims=a == 1), [x], expected, device)
    assert mst.logsumexp(mst.zeros((2, 0), device=device), axis=1).numpy().tolist() == [-np.inf] * 2


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("weighted", [False, True])
def test_cross_entropy(reduction, smoothing, weighted, device):
    logits, labels = normal(3, 4, 2) * 5, np.array([[0, 3], [-100, 1], [2, 2]])
    weight = np.float32([1, 2, 0, 0.5] if weighted else [1] * 4)
    surprise = -special.log_softmax(logits.astype(float), 1) * weight[:, None]

    def loss(x, target, w):
        return nn.cross_entropy(x, target, w if weighted else None, reduction=reduction, label_smoothing=smoothing)

    def expected(shares, counted, count):
        each = (surprise * (shares * (1 - smoothing) + smoothing / 4)).sum(1) * counted
        return {"none": each, "sum": each.sum(), "mean": each.sum() / count}[reduction]

    certain = labels[:, None] == np.arange(4)[:, None]
    check(loss, [logits, labels, weight], expected(certain, labels >= 0, weight[labels[labels >= 0]].sum()), device)
    shares = special.softmax(normal(3, 4, 2, seed=1), 1)
    check(loss, [logits, shares, weight], expected(shares, 1, 6), device)


def test_cross_entropy_of_extreme_logits(device):
    loss, gradient = mst.value_and_grad(lambda x: nn.cross_entropy(x, mst.tensor(0, device=device)))(
        mst.tensor([0, 200, -np.inf], device=device)
    )
    assert (loss.item(), gradient.numpy().tolist()) == (200, [-1, 1, 0])


def test_one_hot(device):
    labels = np.array([[0, 3], [1, 1]], np.uint8)
    assert_matches(nn.one_hot(mst.tensor(labels, device=device)), np.eye(4, dtype=np.int64)[labels])
    assert_matches(mst.compile(nn.one_hot)(mst.tensor(labels, device=device), 6), np.eye(6, dtype=np.int64)[labels])


@pytest.mark.parametrize("label", [-1, 3])
@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_a_label_without_a_class_is_refused(label, reduction, device):
    logits, labels = mst.zeros((2, 3), device=device), mst.tensor([0, label], device=device)
    for call in lambda y: nn.cross_entropy(logits, y, reduction=reduction), lambda y: nn.one_hot(y, 3):
        with pytest.raises(IndexError, match=f"expected labels from 0 to 2, got {label}"):
            call(labels)
        with pytest.raises(IndexError):
            mst.compile(call)(labels).numpy()


@pytest.mark.parametrize("kind", ["plain", "causal", "bools", "floats", "grouped"])
def test_attention(kind, device):
    heads = 2 if kind == "grouped" else 4
    q, k, v = normal(2, 4, 3, 8), normal(2, heads, 5, 8), normal(2, heads, 5, 6)
    added = {"causal": np.triu(np.full((3, 5), -np.inf), 1), "floats": normal(3, 5)}.get(kind, np.zeros((3, 5)))
    masks = [added] if kind == "floats" else []
    if kind == "bools":
        masks = [np.arange(5) < np.array([[2], [0], [5]])]
        added = np.where(masks[0], 0, -np.inf)
    scale = 0.5 if kind == "floats" else None
    scores = q.astype(float) @ k.repeat(4 // heads, 1).mT * (scale or 8**-0.5) + added
    with np.errstate(invalid="ignore"):
        expected = np.nan_to_num(special.softmax(scores, -1)) @ v.repeat(4 // heads, 1)
    settings = {"is_causal": kind == "causal", "scale": scale, "enable_gqa": kind == "grouped"}
    check(lambda *each: nn.scaled_dot_product_attention(*each, **settings), [q, k, v, *masks], expected, device)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk->ik", [(2, 3), (3, 4)]),
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 2, 5)]),
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        ("bA", [(2, 3)]),
        ("i,j", [(2,), (3,)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...,i->...i", [(2, 3, 4), (2,)]),
        ("ij,ij->i", [(1, 3), (4, 1)]),
        ("ab,cd,bc,d->a", [(2, 3), (4, 5), (3, 4), (5,)]),
        (",i->", [(), (3,)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        ("ij,j->i", [(2, 0), (1,)]),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "int32", "bool"])
def test_einsum(subscripts, shapes, dtype, device):
    arrays = [small_numbers(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    check(lambda *each: mst.einsum(subscripts, *each), arrays, np.einsum(subscripts, *arrays), device, 0)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("widths", [0, 1, (2, 0), [(0, 1), (7, 9), (3, 2)]])
def test_pad(mode, widths, device):
    x = normal(2, 3, 1)
    check(lambda t: mst.pad(t, widths, mode), [x], np.pad(x, widths, mode), device, 0)


def test_pad_with_values(device):
    for x, values in (normal(2, 3), -np.inf), (normal(2, 3), [(1, 2), (3, 4)]), (normal(0, 2), 0), (np.int8([1]), -7):
        expected = np.pad(x, (1, 2), constant_values=values)
        assert_matches(mst.pad(mst.tensor(x, device=device), (1, 2), constant_values=values), expected)


def zeros(*shape, dtype=None):
    return mst.zeros(shape, dtype=dtype, device="cpu")


PICTURES, WEIGHTS = (1, 3, 4, 4), (2, 3, 3, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.conv2d(zeros(1, 4, 4, 3), zeros(*WEIGHTS)), "expected 3 channels"),
        (lambda: nn.conv2d(zeros(1, 3, 3, 3).convert_layout("NHWC"), zeros(*WEIGHTS)), "expected the layout NCHW"),
        (lambda: nn.conv2d(zeros(3, 2, 4), zeros(*WEIGHTS)), "hold a kernel spanning .3, 3."),
        (lambda: nn.conv2d(zeros(4, 4), zeros(*WEIGHTS)), "expected pictures of shape"),
        (lambda: nn.conv2d(zeros(*PICTURES), zeros(*WEIGHTS), zeros(3)), r"expected a bias of shape \(2,\)"),
        (lambda: nn.conv2d(zeros(*PICTURES), zeros(*WEIGHTS), stride=0), "from 1 to 16777216 as stride"),
        (lambda: nn.conv2d(zeros(*PICTURES), zeros(*WEIGHTS), stride=2, padding="same"), "a stride of 1"),
        (lambda: nn.conv2d(zeros(*PICTURES), zeros(*WEIGHTS), padding="full"), "'valid' or 'same'"),
        (lambda: nn.conv2d(zeros(*PICTURES), zeros(2, 1, 3, 3), groups=3), "that groups=3 divides"),
        (lambda: nn.conv2d(zeros(*PICTURES), None), "expected a Tensor"),
        (lambda: nn.max_pool2d(zeros(*PICTURES), 2, padding=2), "at most half the kernel"),
        (lambda: nn.avg_pool2d(zeros(*PICTURES), 2, divisor_override=0), "other than 0"),
        (lambda: nn.batch_norm(zeros(*PICTURES), zeros(3), zeros(4)), r"running_var of shape \(3,\)"),
        (lambda: nn.layer_norm(zeros(2, 3), 2), r"ends in \(2,\)"),
        (lambda: nn.gelu(zeros(2), "fast"), "'none' or 'tanh'"),
        (lambda: nn.cross_entropy(zeros(2, 3), zeros(2)), r"integer labels of shape \(2,\)"),
        (lambda: nn.cross_entropy(zeros(2, 3), zeros(2, 3), reduction="avg"), "'mean', 'sum' or 'none'"),
        (lambda: nn.cross_entropy(zeros(2, 3), zeros(2, dtype=int), ignore_index=None), "integers for the ignore"),
        (lambda: nn.one_hot(zeros(2, dtype=int), 0), "a positive integer as num_classes"),
        (lambda: nn.one_hot(zeros(2), 3), "expected integer labels"),
        (lambda: mst.compile(nn.one_hot)(zeros(2, dtype=int)), "give num_classes"),
        (lambda: nn.scaled_dot_product_attention(zeros(2, 3), zeros(2, 4), zeros(2, 3)), "expected shapes"),
        (lambda: nn.scaled_dot_product_attention(*[zeros(2, 3)] * 3, zeros(2, 2, dtype=int)), "a mask of bools"),
        (lambda: mst.einsum("ij,jk", zeros(2, 3), zeros(2, 3)), "one length for 'j'"),
        (lambda: mst.einsum("ij,jk", zeros(2, 3)), "expected 2 operands"),
        (lambda: mst.einsum("ij->ii", zeros(2, 3)), "once each"),
        (lambda: mst.einsum("i", zeros(2, 3)), "one axis for each letter"),
        (lambda: mst.einsum("i1", zeros(2, 3)), "expected letters"),
        (lambda: mst.pad(zeros(2, 3), -1), "0 or more"),
        (lambda: mst.pad(zeros(2, 3), (1, 1, 1, 1)), "a pair for each axis"),
        (lambda: mst.pad(zeros(0), 1, "edge"), "expected elements"),
        (lambda: mst.pad(zeros(2, dtype="uint8"), 1, constant_values=-1), "fit uint8"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mst.MSTensorError, match=message):
        call()
