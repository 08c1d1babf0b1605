import copy
import weakref
from collections import OrderedDict, defaultdict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue

import numpy as np
import pytest
from support import assert_matches, assert_same_bits, small_numbers

import mstensor as mst

Pair = namedtuple("Pair", "left right")


def counted(function):
    """`function` compiled, and a list with an item for each time that it really ran."""
    runs = []
    return mst.compile(lambda *args, **kwargs: runs.append(1) or function(*args, **kwargs)), runs


def test_the_function_runs_once_for_each_kind_of_arguments(device):
    f, runs = counted(lambda x, scale=2: x * scale + 1)
    for seed in range(3):
        array = small_numbers((3, 4), seed=seed)
        assert_same_bits(f(mst.tensor(array, name=f"frame {seed}", device=device)), array * 2 + 1)
    assert len(runs) == 1
    x = mst.tensor([1, 2], "int32", device=device)
    assert [f(x, scale).dtype for scale in (1, 1.0, True, 1)] == [mst.int32, mst.float32, mst.int32, mst.int32]
    assert f(x, scale=3).tolist() == [4, 7]
    assert len(runs) == 5


def test_the_sign_of_a_zero_argument_counts():
    f, x = mst.compile(lambda x, zero: x / zero), mst.tensor(1.0, device="cpu")
    assert [f(x, 0.0).item(), f(x, -0.0).item()] == [np.inf, -np.inf]


def test_trees_go_in_and_out(device):
    @mst.compile
    def f(tree, *, shift):
        return {"sum": tree["a"] + tree["b"].left, "rest": [Pair(tree["b"].right[0] + shift, None), "text", 3]}

    for number in 1, 5:
        a, b, c, d = (mst.tensor([number * each], device=device) for each in range(1, 5))
        result = f({"a": a, "b": Pair(b, [c])}, shift=d)
        assert (result["sum"].item(), result["rest"][0].left.item()) == (3 * number, 7 * number)
        assert (result["rest"][0].right, *result["rest"][1:]) == (None, "text", 3)
    assert mst.compile(lambda x: None)(a) is None


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"slots": True}], ids=str)
def test_dataclasses_are_trees(options):
    @dataclass(**options)
    class Layer:
        weight: mst.Tensor
        bias: mst.Tensor | None = None

        def __post_init__(self):
            made.append(1)

    made = []
    step, runs = counted(mst.grad(lambda layer: mst.sum(layer.weight**2)))
    for number in 1.0, 4.0:
        gradient = step(Layer(mst.tensor([number], device="cpu")))
        assert (type(gradient), gradient.weight.item(), gradient.bias) == (Layer, 2 * number, None)
    assert (len(runs), len(made)) == (1, 2)


def test_the_standard_dicts_keep_their_classes():
    f, x = mst.compile(lambda tree: tree), mst.tensor(1.0, device="cpu")
    results = [f(each) for each in ({"a": x}, OrderedDict(a=x), defaultdict(list, a=x))]
    assert [(type(each), each["a"].item()) for each in results] == [(dict, 1), (OrderedDict, 1), (defaultdict, 1)]
    assert results[2]["missing"] == []


def test_one_tensor_twice_is_not_taken_for_always_the_same(device):
    f, (a, b) = mst.compile(lambda x, y: x - y), (mst.tensor(each, device=device) for each in (5, 3))
    assert [f(a, a).item(), f(a, b).item()] == [0, 2]


def test_arrays_and_unevaluated_tensors_are_arguments_too(device):
    f, runs = counted(lambda x, y: x + y)
    x = mst.tensor([1.0], device=device)
    with mst.graph_mode():
        lazy = x * 10
    assert [f(x, np.float32([2])).item(), f(x, np.float32([3])).item(), f(x, lazy).item()] == [3, 4, 11]
    assert len(runs) == 1


def test_methods_compile(device):
    class Layer:
        def __init__(self, weight):
            self.weight = mst.tensor(weight, device=device)

        @mst.compile
        def __call__(self, x):
            return x * self.weight

    x = mst.tensor(2, device=device)
    assert [Layer(3)(x).item(), Layer(4)(x).item()] == [6, 8]
    layer = Layer(5)
    assert [layer(x).item(), layer(x).item()] == [10, 10]
    weight = weakref.ref(layer.weight)
    del layer
    assert weight() is None


def test_captured_tensors_are_read_at_each_call(device):
    w, x = mst.tensor([1.0, 2.0], device=device), mst.tensor([[1.0, 1.0]], device=device)
    f, runs = counted(lambda x: mst.sum(x @ w.reshape(-1, 1)) + mst.sum(copy.copy(w)))
    assert f(x).item() == 6
    w.set_data([10.0, 20.0])
    assert (f(x).item(), len(runs)) == (60, 1)
    w.set_shape((2, 1))
    assert (f(x).item(), len(runs)) == (60, 2)
    w.free()
    with pytest.raises(ValueError, match="freed"):
        f(x)


def test_a_captured_tensor_may_have_no_value_yet(device):
    x = mst.tensor([1.0, 2.0], device=device)
    with mst.graph_mode():
        w = x * 2
    f, runs = counted(lambda x: x * w)
    assert f(x).tolist() == [2, 8]
    w.set_data(x)
    assert f(x).tolist() == [1, 4]
    with mst.graph_mode():
        w[0] = 5
    assert (f(x).tolist(), len(runs)) == ([5, 4], 1)
    for change in (lambda x: w.set_shape((2, 1)), lambda x: x.set_shape((2, 1))):
        with pytest.raises(ValueError, match="compile expected work that it can replay"):
            mst.compile(change)(x)
    assert w.evaluate().tolist() == [5, 2]


def test_a_captured_view_may_change_its_shape():
    view = mst.tensor([1, 2, 3, 4], device="cpu").reshape(2, 2)
    f, runs = counted(lambda: mst.sum(view, axis=0))
    assert (f().tolist(), f().tolist(), len(runs)) == ([4, 6], [4, 6], 1)
    view.set_shape((4, 1))
    assert f().tolist() == [10]


def test_a_weight_that_the_first_call_makes_is_captured_too():
    weights, x = [], mst.tensor([1.0, 2.0], device="cpu")

    def layer(x):
        if not weights:
            weights.append(mst.parameter(mst.ones(2, device="cpu") * 3))
        return x * weights[0]

    f, runs = counted(layer)
    assert (f(x).tolist(), f(x).tolist(), len(runs)) == ([3, 6], [3, 6], 2)
    weights[0].set_data(x)
    assert f(x).tolist() == [1, 4]


def test_a_mask_that_is_no_tensor_is_a_constant(device):
    def f(x):
        y = x.copy()
        y[[True, False, True]] = x[np.array([False, True, True])]
        return y

    assert mst.compile(f)(mst.tensor([1, 2, 3], device=device)).tolist() == [2, 2, 3]


def test_tensors_that_the_function_makes_are_constants(device):
    @mst.compile
    def f(x):
        with mst.tensor([1.0, 2.0], device=device) as own:
            return x + own + mst.ones(2, device=device) + np.float32([10, 10])

    assert [f(mst.full(2, each, device=device)).tolist() for each in (0.0, 1.0)] == [[12, 13], [13, 14]]


def test_results_are_independent():
    w = mst.tensor([1.0, 2.0], device="cpu")
    f = mst.compile(lambda x: (x, w, x + 1, x + 1, mst.zeros(2, device="cpu")))
    x = mst.tensor([3.0, 4.0], device="cpu")
    exported = np.asarray(x)
    for _ in range(2):
        results = f(x)
        for at, expected in enumerate([[3, 4], [1, 2], [4, 5], [4, 5], [0, 0]]):
            assert results[at].tolist() == expected
            np.asarray(results[at])[:] = -1
    assert (x.tolist(), exported.tolist(), w.tolist()) == ([3, 4], [3, 4], [1, 2])


def test_labels_that_change_results_are_part_of_the_kind(device):
    array = small_numbers((1, 2, 3, 4))
    f = mst.compile(lambda x: x.convert_layout("NHWC") + 1)
    results = [f(mst.tensor(array, layout=each, device=device)) for each in ("NCHW", "NHWC")]
    assert [(each.shape, each.layout) for each in results] == [((1, 3, 4, 2), "NHWC"), ((1, 2, 3, 4), "NHWC")]
    real, x = mst.compile(mst.dequantize), mst.tensor([4.0], device=device)
    assert [real(mst.quantize(x, mst.QuantParam(8, 0, scale))).item() for scale in (1, 2)] == [4, 4]
    step, w = mst.compile(mst.grad(lambda w: mst.sum(w * w))), mst.parameter(x)
    assert step(w).item() == 8
    w.requires_grad = False
    assert step(w).item() == 0


def test_it_composes_with_grad_graph_mode_and_itself(device):
    array = np.linspace(-1, 1, 6, dtype="f").reshape(2, 3)
    x, expected = mst.tensor(array, device=device), (2 * np.tanh(array) / np.cosh(array) ** 2)
    loss = mst.compile(lambda x: mst.sum(mst.tanh(x) ** 2))
    for f in mst.grad(loss), mst.compile(mst.grad(loss)), mst.compile(mst.compile(mst.grad(loss))):
        assert_matches(f(x), expected)
        assert_matches(f(x * -1), -expected)
    with mst.graph_mode():
        assert not loss(x).is_concrete


def test_many_threads_share_one_function(device):
    f = mst.compile(lambda x, w: mst.sum(mst.relu(x @ w + 1), axis=1))

    def work(seed):
        a, w = small_numbers((4 + seed % 3, 8), seed=seed), small_numbers((8, 8), seed=seed + 1)
        assert_same_bits(f(mst.tensor(a, device=device), mst.tensor(w, device=device)), np.maximum(a @ w + 1, 0).sum(1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(60)))


@pytest.mark.parametrize(
    ("named", "body"),
    [
        ("random values without a seed", lambda x, w: x + mst.random_normal(2, device="cpu")),
        ("a read of a tensor's value", lambda x, w: x if mst.sum(x) > 0 else -x),
        ("a read of a tensor's value", lambda x, w: x * w.tolist()[0]),
        ("a read of a tensor's value", lambda x, w: np.exp(w)),
        ("evaluate", lambda x, w: (w + 1).evaluate()),
        ("needs a tensor's value", lambda x, w: mst.quantize(x)),
        ("indexing by a mask", lambda x, w: x[w > 1]),
        ("indexing by a mask", lambda x, w: x[mst.tensor([True, False], device="cpu")]),
        ("set_shape", lambda x, w: w.set_shape(1)),
        ("print", lambda x, w: mst.print(x)),
        ("print", lambda x, w: mst.print(w)),
        ("got object", lambda x, w: object()),
    ],
)
def test_what_cannot_be_replayed_is_refused_by_name(named, body):
    x, w = (mst.tensor([1.0, 2.0], device="cpu") for _ in range(2))
    with pytest.raises(mst.MSTensorError, match=f"compile expected.*{named}"):
        mst.compile(lambda x: body(x, w))(x)
    assert (w + x).tolist() == [2, 4]


def test_other_mistakes_are_named():
    x = mst.tensor([1.0], device="cpu")
    with pytest.raises(TypeError, match="got set"):
        mst.compile(lambda x, options: x)(x, {1})
    circle = [x]
    circle.append(circle)
    with pytest.raises(ValueError, match="holds itself"):
        mst.compile(len)(circle)
    kept = SimpleQueue()
    mst.compile(lambda x: kept.put(x + 1))(x)
    with pytest.raises(ValueError, match="that a compiled function kept"):
        kept.get() + 1


def test_indices_are_checked_at_each_call(device):
    f, x = mst.compile(lambda x, at: mst.take(x, at)), mst.tensor([1, 2], device=device)
    assert f(x, mst.tensor([1], device=device)).item() == 2
    with pytest.raises(IndexError):
        f(x, mst.tensor([2], device=device)).item()
