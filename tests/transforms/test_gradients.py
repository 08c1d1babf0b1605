"""Gradients against central differences, taken in float64 on the host."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import on_the_adapter

import mstensor as mst
from mstensor._ir.op import TypeRule
from mstensor._ops.table import ELEMENTWISE


def is_real_valued(op):
    return "f" in op.kinds and op.rule is not TypeRule.TEST


UNARY = [name for name, op in ELEMENTWISE.items() if op.operands == "x" and is_real_valued(op)]
BINARY = [name for name, op in ELEMENTWISE.items() if op.operands == "x1 x2" and is_real_valued(op)]
DOMAINS = {
    **dict.fromkeys(["sqrt", "log", "log1p", "log2", "log10", "pow"], (0.3, 2)),
    **dict.fromkeys(["asin", "acos", "atanh", "tan"], (-0.9, 0.9)),
    "acosh": (1.1, 3),
}

CASES = {
    **{name: (getattr(mst, name), [(2, 3)]) for name in UNARY},
    **{name: (getattr(mst, name), [(2, 1, 3), (4, 1)]) for name in BINARY},
    **{
        f"{name} over {axis}": (lambda x, name=name, axis=axis: getattr(mst, name)(x, axis=axis), [(2, 3, 2)])
        for name in ("sum", "mean", "prod", "max", "min")
        for axis in (None, 1, (0, 2))
    },
    "scalars": (lambda x: 2**x + 3 / (x * x + 1) - x**3 + (1 - x) % 0.7, [(5,)]),
    "where": (lambda a, b: mst.where(a > b, a * a, b), [(2, 3), (3,)]),
    "clip": (lambda x, low: mst.clip(x, low, 0.9), [(3, 4), (4,)]),
    "softmax": (lambda x: mst.softmax(x, axis=0), [(3, 4)]),
    "matmul": (mst.matmul, [(2, 1, 3, 4), (3, 4, 2)]),
    "matmul of a stack and a matrix": (mst.matmul, [(2, 3, 4), (4, 2)]),
    "matmul of a matrix and a stack": (mst.matmul, [(3, 4), (2, 4, 2)]),
    "matmul of vectors": (lambda a, m, b: a @ m @ b, [(3,), (3, 4), (4,)]),
    "permute_dims": (lambda x: mst.permute_dims(x, (2, 0, 1)), [(2, 3, 4)]),
    "convert_layout": (lambda x: x.convert_layout("NHWC"), [(1, 3, 2, 2)]),
    "indexing": (lambda x: x[1, None, ::-2] * x[0, 1:3], [(2, 4)]),
    "concat": (lambda a, b: mst.concat([a, b, a], axis=1), [(2, 1), (2, 3)]),
    "stack": (lambda a, b: mst.stack([a, b], axis=1), [(3,), (3,)]),
    "take": (lambda x: mst.take(x, [[2, 0], [2, -1]], axis=1), [(2, 4, 2)]),
    "broadcast_to": (lambda x: mst.broadcast_to(x, (2, 3, 4)), [(3, 1)]),
    "views": (lambda x: mst.squeeze(mst.expand_dims(x.reshape(3, 2), axis=0)).flatten(), [(2, 3)]),
    "astype and to": (lambda x: x.astype("float64").to("cpu").to(x.device).astype(x.dtype), [(3,)]),
    "evaluate inside": (lambda x: (x * x).evaluate() * x, [(3,)]),
    "a gradient inside": (lambda x: mst.grad(lambda y: mst.sum(mst.take(y, [0, 0, 2]) ** 3) * mst.prod(y))(x), [(3,)]),
}


def differences(loss, arrays, at):
    result = np.zeros_like(arrays[at])
    for index in np.ndindex(result.shape):
        for sign in (1, -1):
            moved = [each.copy() for each in arrays]
            moved[at][index] += sign * 1e-6
            result[index] += sign * loss(*(mst.tensor(each, device="cpu") for each in moved)).item() / 2e-6
    return result


@pytest.mark.parametrize("lazy", [False, True], ids=["eager", "graph"])
@pytest.mark.parametrize("name", CASES)
def test_against_finite_differences(name, lazy, device):
    function, shapes = CASES[name]
    random = np.random.default_rng(0)
    arrays = [random.uniform(*DOMAINS.get(name, (-2, 2)), shape) for shape in shapes]

    def loss(*tensors):
        result = function(*tensors)
        weights = np.cos(np.arange(result.size)).reshape(result.shape)
        return mst.sum(result * mst.tensor(weights, result.dtype, device=result.device))

    tensors = [mst.tensor(each, "float32", device=device) for each in arrays]
    gradient = mst.grad(loss, range(len(arrays)))
    with on_the_adapter(device):
        gradients = mst.graph_mode()(gradient)(*tensors) if lazy else gradient(*tensors)
        for at, actual in enumerate(gradients):
            assert (actual.is_concrete, actual.dtype, actual.device) == (not lazy, mst.float32, tensors[at].device)
            np.testing.assert_allclose(actual.evaluate().numpy(), differences(loss, arrays, at), 1e-3, 1e-5)


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (mst.prod, [2, 0, 3], [0, 6, 0]),
        (mst.prod, [0, 0, 3], [0, 0, 0]),
        (mst.max, [5, 1, 5], [0.5, 0, 0.5]),
        (lambda x: mst.maximum(x, x), [1], [1]),
        (lambda x: x**0 + 0**x, [0], [0]),
        (lambda x: mst.sum(mst.relu(x) + abs(x)), [-1, 0, 1], [-1, 0, 2]),
        (lambda x: mst.sum(mst.clip(x, 0, 1)), [-1, 0, 1], [0, 1, 1]),
        (lambda x: x.astype("int32").astype("float32"), [1.5], [0]),
    ],
)
def test_kinks_and_zeros(function, point, expected, device):
    assert mst.grad(function)(mst.tensor(point, "float32", device=device)).tolist() == expected


def test_an_index_that_repeats_more_than_a_shader_may_loop(device):
    gradient = mst.grad(lambda x: mst.sum(mst.take(x, np.ones(300_000, int)) * 0.1))(mst.zeros(2, device=device))
    assert gradient.tolist() == pytest.approx([0, 30_000], 5e-4)


@pytest.mark.parametrize("count", [1, 17, 20_000])
def test_the_gradient_of_take_sums_runs_of_any_length(count, any_form):
    random = np.random.default_rng(count)
    indices, slices = random.geometric(0.2, count) % 50 - 25, random.integers(-9, 9, (2, count, 3)).astype("f")
    expected = np.zeros((2, 40, 3), "f")
    np.add.at(expected, (slice(None), indices), slices)
    gradient = mst.grad(lambda x: mst.sum(x[:, indices] * slices))(mst.zeros(expected.shape, device=any_form))
    np.testing.assert_array_equal(gradient.numpy(), expected)


def test_more_ties_than_half_precision_can_count(device):
    assert mst.grad(mst.max)(mst.ones(1 << 17, "float16", device=device)).numpy()[0] == 2.0**-17


def test_value_and_grad_keeps_the_form_of_its_arguments(device):
    x, unused = mst.tensor(3.0, device=device), mst.tensor([1.0, 2.0], "float16", device=device)
    value, gradient = mst.value_and_grad(lambda tree, scale: tree["a"][0] * x * scale)(
        {"a": [x], "b": (unused,)}, scale=2
    )
    assert (value.item(), gradient["a"][0].item()) == (18, 6)
    assert (gradient["b"][0].tolist(), gradient["b"][0].dtype) == ([0, 0], mst.float16)


def test_eager_functions_may_branch_on_values(device):
    gradient = mst.grad(lambda x: x * x if x > 0 else -x)
    assert [gradient(mst.tensor(each, device=device)).item() for each in (3.0, -3.0)] == [6, -1]


def test_parameters(device):
    plain = mst.tensor([1.0, 2.0], device=device)
    weight = mst.parameter(plain, "weight")
    assert (plain.name, plain.is_parameter, plain.requires_grad) == ("", False, False)
    assert (weight.name, weight.is_parameter, weight.requires_grad) == ("weight", True, True)
    gradient = mst.grad(lambda w: mst.sum(w * w))
    assert gradient(weight).tolist() == [2, 4]
    weight.requires_grad = False
    assert gradient(weight).tolist() == [0, 0]


def test_what_a_gradient_captured_may_change_or_be_freed(device):
    def loss(x):
        with mst.tensor([2.0, 3.0], device=device) as factor:
            exported = np.asarray(factor)
            product = mst.exp(x) * factor
            exported[:] = 0
            factor.set_data([9.0, 9.0])
        total = mst.sum(product * product)
        product[:] = 0
        return total

    np.testing.assert_allclose(mst.grad(loss)(mst.tensor([0.0, 0.0], device=device)).numpy(), [8, 18])


def test_a_long_chain_needs_no_recursion():
    def chain(x):
        for _ in range(5000):
            x = x + x * 1e-4
        return x

    assert mst.grad(chain)(mst.tensor(1.0, "float64", device="cpu")).item() == pytest.approx(1.0001**5000)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: mst.grad(lambda y: y)(x), ValueError, r"1 element, got shape \(2,\)"),
        (lambda x: mst.grad(lambda y: 1.0)(x), TypeError, "return a Tensor, got float"),
        (lambda x: mst.grad(mst.argmax)(x), TypeError, "float tensor, got int64"),
        (lambda x: mst.grad(mst.sum)(x.astype("int8")), TypeError, "float tensor to differentiate, got int8"),
        (lambda x: mst.grad(mst.sum, 1)(x), ValueError, "among the 1 positional"),
    ],
)
def test_refusals(call, error, message, device):
    with pytest.raises(error, match=message):
        call(mst.tensor([1.0, 2.0], device=device))


def test_stop_gradient_keeps_the_value_and_passes_nothing(device):
    x = mst.tensor([1.0, 2.0], device=device)
    f = mst.value_and_grad(lambda w: mst.sum(w * mst.stop_gradient(w * 3)))
    for value, gradient in f(x), mst.compile(f)(x), mst.evaluate(*mst.graph_mode()(f)(x)):
        assert (value.item(), gradient.tolist()) == (15, [3, 6])


def test_has_aux_hands_back_what_is_not_differentiated(device):
    def f(w):
        return mst.sum(w * w), {"doubled": w * 2}

    x = mst.tensor([1.0, 2.0], device=device)
    (value, aux), gradient = mst.value_and_grad(f, has_aux=True)(x)
    assert (value.item(), aux["doubled"].tolist(), gradient.tolist()) == (5, [2, 4], [2, 4])
    gradient, aux = mst.compile(mst.grad(f, has_aux=True))(x + 1)
    assert (gradient.tolist(), aux["doubled"].tolist()) == ([4, 6], [4, 6])
    with pytest.raises(TypeError, match=r"\(result, aux\)"):
        mst.grad(mst.sum, has_aux=True)(x)


@pytest.mark.parametrize(
    "call", [np.exp, np.sum, np.linalg.norm, lambda w: np.dot(w, w), lambda w: np.stack([w, w]), lambda w: np.add(1, w)]
)
def test_a_numpy_call_cannot_lose_a_gradient_in_silence(call, device):
    x = mst.tensor([1.0, 2.0], device=device)
    with pytest.raises(TypeError, match="stop_gradient"):
        mst.grad(lambda w: mst.sum(w * call(w * 1)))(x)
    expected = call(x.numpy())
    assert type(call(x)) is type(expected)
    for constant in (lambda w: call(mst.stop_gradient(w))), (lambda w: call(w.numpy())), (lambda w: call(x)):
        gradient = mst.grad(lambda w, constant=constant: mst.sum(w * constant(w)))(x)
        np.testing.assert_allclose(gradient.numpy(), (expected * np.ones(2)).reshape(-1, 2).sum(0), 1e-6)


def assigned(number):
    x = mst.zeros(2, device=number.device)
    x[:] = [number, 1.0]
    return x


@pytest.mark.parametrize(
    "read",
    [
        lambda a: a + [a, 1.0],  # noqa: RUF005
        lambda a: a[None] @ [(a, 1.0)],
        assigned,
        lambda a: mst.full(2, a, device=a.device),
        lambda a: mst.full_like(a, a),
        lambda a: mst.linspace(0, a, 2, device=a.device),
        lambda a: mst.arange(a, device=a.device),
        lambda a: mst.fft.fftfreq(2, a, device=a.device),
    ],
)
def test_a_tensor_taken_for_a_number_cannot_lose_a_gradient_in_silence(read, device):
    x = mst.tensor(2.0, device=device)
    with pytest.raises(TypeError, match="stop_gradient"):
        mst.grad(lambda w: mst.sum(w * read(w * 1)))(x)
    for constant in (lambda w: read(mst.stop_gradient(w))), (lambda w: read(x)):
        assert mst.grad(lambda w, constant=constant: mst.sum(w * constant(w)))(x).item() == read(x).sum().item()


def test_numpy_may_ask_questions_inside_a_gradient():
    def f(w):
        assert (np.shape(w), np.argmax(w), np.isnan(w.numpy()).any(), np.allclose(w, [1, 2])) == ((2,), 1, False, True)
        return mst.sum(w)

    assert mst.grad(f)(mst.tensor([1.0, 2.0], device="cpu")).tolist() == [1, 1]


def test_set_data_and_assignment_pass_the_gradient(device):
    def loss(w):
        whole, part = mst.zeros(2, device=device), mst.zeros(3, device=device)
        whole.set_data(w * 2)
        part[1:].set_data(w * w)
        return whole.sum() + part.sum()

    w = mst.tensor([1.0, 2.0], device=device)
    assert mst.grad(loss)(w).tolist() == mst.compile(mst.grad(loss))(w).tolist() == [4, 6]


@pytest.mark.parametrize(
    "leave",
    [
        lambda w: math.exp(w[0]),
        lambda w: complex(w[0]).real,
        lambda w: np.array(w),
        lambda w: np.ones(2, "f").dot(w),
        lambda w: np.from_dlpack(w),
        lambda w: mst.from_dlpack(w),
        lambda w: mst.share(w),
    ],
)
def test_no_conversion_drops_a_gradient_in_silence(leave):
    w = mst.tensor([1.0, 2.0], device="cpu")
    with pytest.raises(TypeError, match=r"stop_gradient.*item"):
        mst.grad(lambda w: (w * leave(w)).sum())(w)
    assert mst.grad(lambda w: w[1] * w[0].item() * w.numpy()[1] * w.tolist()[1] * bool(w[0]))(w).tolist() == [0, 4]


@pytest.mark.parametrize("op", [lambda w: w * w, lambda w: w[1:].sum(), mst.tanh, mst.compile(lambda w: w * 2)])
def test_an_op_on_another_thread_is_refused(op):
    w = mst.tensor([1.0, 2.0], device="cpu")
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(ValueError, match="another thread"):
            mst.grad(lambda x: pool.submit(op, x).result().sum())(w)
        assert mst.grad(lambda x: (x * pool.submit(abs, w).result()).sum())(w).tolist() == [1, 2]


@pytest.mark.parametrize("make", [mst.parameter, mst.Tensor.copy])
def test_any_tensor_can_be_frozen_and_stays_so(make):
    w, gradient = make(mst.ones(2, device="cpu")), mst.grad(lambda w: (w * w).sum())
    assert gradient(pickle.loads(pickle.dumps(w))).tolist() == [2, 2]
    w.requires_grad = False
    w -= 0.5
    assert [gradient(each).tolist() for each in (w, pickle.loads(pickle.dumps(w)))] == [[0, 0]] * 2


def test_parameters_that_the_function_reaches_only_past_its_argument_are_refused():
    w, other = (mst.parameter(mst.ones(2, device="cpu")) for _ in range(2))
    with pytest.raises(ValueError, match="parameters=w"):
        mst.grad(lambda _: (w * w).sum())(w)
    assert mst.grad(lambda _: (other * other).sum())(w).tolist() == [0, 0]
    assert mst.grad(lambda x: (x * w).sum())(w).tolist() == [1, 1]


def test_freezing_through_another_handle_freezes_the_tensor():
    w = mst.parameter(mst.ones(2, device="cpu"))
    first, second = (w._view(None)._labelled_like(w) for _ in range(2))
    second.requires_grad = False
    assert [mst.grad(mst.sum)(each).tolist() for each in (w, first)] == [[0, 0]] * 2
