"""What a model cannot do is refused with its cause, in the same words on both devices."""

import numpy as np
import pytest
from models.importer.running import called, normal, one_node, opened, parsed, tensors

rows = normal(3, 4)
BAD_RUNS = [
    ("Gather", [rows, [0, 3]], IndexError, "expected indices from -3 to 2, got 3"),
    ("Gather", [rows, [2**40]], IndexError, f"expected indices from -3 to 2, got {2**40}"),
    ("GatherElements", [rows, [[0, -4, 0, 0]]], IndexError, "expected indices from -3 to 2, got -4"),
    ("GatherND", [rows, [[1, 4]]], IndexError, "expected indices from -4 to 3, got 4"),
    ("ScatterND", [rows, [[5]], normal(1, 4)], IndexError, "expected indices from -3 to 2, got 5"),
    ("Reshape", [rows, [5, -1]], ValueError, r"expected a shape with the 12 elements.*in Reshape 'out0'"),
    ("Add", [rows, normal(3)], ValueError, r"broadcast.*in Add 'out0'"),
    ("MatMul", [rows, rows], ValueError, r"equal inner dimensions.*in MatMul 'out0'"),
    ("Conv", [normal(1, 2, 4, 4), normal(1, 3, 1, 1)], ValueError, "expected 3 channels"),
    ("Expand", [rows, [2**40, 2**40, 1, 1]], ValueError, "expected at most"),
]


@pytest.mark.parametrize(("op", "inputs", "error", "words"), BAD_RUNS)
def test_the_call_itself_raises(device, op, inputs, error, words):
    model, feed = one_node(op, inputs)
    with pytest.raises(error, match=words):
        opened(model, device)(tensors(feed, device))


@pytest.mark.parametrize("length", [-1, 4, 7])
@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4), ("ReverseSequence", 0)])
def test_a_length_outside_its_sequence_is_refused(device, op, gates, length):
    layer = [normal(1, gates, 1), normal(1, gates, 1), None, np.int32([3, length])]
    model, feed = one_node(op, [normal(3, 2, 1), *(layer if gates else [np.int64([3, length])])])
    with pytest.raises(IndexError, match=f"expected sequence lengths from 0 to 3, got {length}$"):
        opened(model, device)(tensors(feed, device))


def test_a_model_runs_on_after_a_bad_index(device):
    model = opened(parsed("g (int64[1] at) => (y) { t = Gather(w, at) y = ReduceSum(t) }", w=rows), device)
    with pytest.raises(IndexError):
        called(model, {"at": [7]})
    np.testing.assert_allclose(called(model, {"at": [-1]})[0].item(), rows[-1].sum(), 1e-5)


def test_the_least_integer_over_minus_one_wraps(device):
    least = np.iinfo(np.int32).min
    model, feed = one_node("Div", [np.int32([least, -7]), np.int32([-1, 2])])
    assert called(opened(model, device), feed)[0].tolist() == [least, -3]


def test_no_weight_is_read_of_a_model_that_cannot_run():
    model = parsed("g (float[2] x) => (y) { a = Unheard(x) y = Add(a, w) }", w=rows)
    with pytest.raises(ValueError, match="got Unheard"):
        opened(model, "cpu", read=lambda tensor: pytest.fail(f"{tensor.name} was read"))


def test_all_that_is_missing_is_named_unless_no_output_needs_it():
    text = "g (float[2] x) => (y, z) { a = Relu(x) b = Unheard(a) y = Relu<slope = 2.0>(b) z = Cast<to = 8>(a) }"
    model = parsed(text.replace("Relu<", "Tanh<"))
    with pytest.raises(ValueError, match=r"got Cast to string, Cast with to=8, Tanh with the attribute slope, Unheard"):
        opened(model, "cpu")
    assert called(opened(model, "cpu", outputs=["a"]), {"x": np.float32([-1, 2])})[0].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Add(x, nowhere)", "names that the model defines, got .'nowhere'."),
        ("a = Add(x, y) y = Relu(a)", "without circles"),
        ("y = Relu(x) y = Neg(x)", "one node that gives 'y'"),
    ],
)
def test_a_damaged_graph_is_refused_at_load(body, words):
    with pytest.raises(ValueError, match=words):
        opened(parsed(f"g (float[2] x) => (y) {{ {body} }}"), "cpu")


def test_causal_attention_to_more_new_keys_than_queries_is_refused():
    operands = [np.ones((1, steps, 8), "f") for steps in (3, 5, 5)]
    model, feed = one_node("com.microsoft.MultiHeadAttention", operands, num_heads=2, unidirectional=1)
    with pytest.raises(ValueError, match="no more new keys than queries"):
        called(opened(model, "cpu"), feed)
