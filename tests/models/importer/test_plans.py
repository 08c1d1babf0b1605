"""A model's plans are cached, and a new shape plans little."""

from concurrent.futures import ThreadPoolExecutor
from weakref import ref

import numpy as np
import pytest
from models.importer import transformer
from models.importer.running import assert_close, called, normal, opened, parsed, reference, tensors
from support import on_the_adapter

from mstensor._backends.cpu.native import jit
from mstensor._backends.gpu import pipelines
from mstensor._engine.constants import DerivedConstants
from mstensor._engine.programs import Program

DECODER = transformer.decoder()


def recording(monkeypatch, owner, name):
    """The list that gets an item at each call of a function."""
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


@pytest.fixture
def planned(monkeypatch):
    return recording(monkeypatch, Program, "__init__")


def test_decoding_with_a_cache_gives_onnx_runtimes_values(device):
    model = opened(DECODER, device)
    with on_the_adapter(device):
        for shape in (3, 0, 2), (1, 3, 2), (1, 4, 2), (3, 0, 2):
            feed = transformer.feed(*shape)
            assert_close(called(model, feed), reference(DECODER, feed))


def test_equal_layers_share_plans_and_a_longer_cache_plans_only_the_mask_and_one_attention(planned):
    model, counts = opened(DECODER, "cpu"), []
    for past in 5, 5, 6, 7, 5:
        called(model, transformer.feed(2, past))
        counts.append(len(planned) - sum(counts))
    assert counts == [5, 0, 2, 2, 0]


def test_layers_whose_attention_is_not_one_op_share_plans_too(planned):
    def plans_for(layers):
        layer = "t@ = Transpose(x@) p@ = MatMul(x@, t@) c@ = Tanh(p@) s@ = Softmax(c@) x# = MatMul(s@, x@)"
        body = " ".join(layer.replace("@", str(at)).replace("#", str(at + 1)) for at in range(layers))
        model, feed = parsed(f"g (float[3, 2] x0) => (float[3, 2] x{layers}) {{ {body} }}"), {"x0": normal(3, 2)}
        planned.clear()
        assert_close(called(opened(model, "cpu"), feed), reference(model, feed))
        return [len(roots) for _, roots, *_ in planned]

    assert plans_for(4) == plans_for(1) == [1, 1]


def test_a_growing_cache_compiles_nothing_after_its_first_tokens(device, monkeypatch):
    model = opened(DECODER, device)
    monkeypatch.setattr("mstensor._backends.gpu.context._WORTH_A_SHADER", 1)  # As for a large model.
    for past in range(76, 81):
        called(model, transformer.feed(1, past))
    compiled = recording(monkeypatch, *{"cpu": (jit, "linked"), "gpu": (pipelines, "assemble")}[device])
    for past in range(81, 89):
        called(model, transformer.feed(1, past))
    assert not compiled


def test_a_written_weight_counts_at_the_next_call_and_plans_nothing(planned):
    model, feed = opened(DECODER, "cpu"), transformer.feed(2, 3)
    called(model, feed)
    planned.clear()
    changed = transformer.decoder()
    for name in "words", "k_weight1":
        model.parameters[name] *= 2
        (stored,) = (each for each in changed.graph.initializer if each.name == name)
        stored.raw_data = (transformer.weights()[name] * 2).tobytes()
    assert_close(called(model, feed), reference(changed, feed))
    assert not planned


def test_shapes_that_keep_coming_run_as_one_program_with_the_same_bits(device, planned, monkeypatch):
    model, feed, runs = opened(DECODER, device), transformer.feed(2, 3), recording(monkeypatch, Program, "__call__")
    first = called(model, feed)
    assert len(runs) > transformer.LAYERS
    planned.clear()
    for _ in range(5):
        runs.clear()
        assert_close(called(model, feed), first, 0)
    assert (len(runs), planned) == (1, [])


def test_no_plan_keeps_what_came_from_a_weight_that_has_been_written(monkeypatch):
    model = opened(parsed("g (float[n, 3] x) => (float[n, 3] y) { t = Tanh(w) y = Mul(x, t) }", w=normal(3)), "cpu")
    feed, made = {"x": normal(2, 3)}, recording(monkeypatch, DerivedConstants, "__init__")
    for _ in range(4):
        called(model, feed)
    derived = [ref(node) for each, *_ in made for node in each.nodes]
    made.clear()
    model.parameters["w"] *= 2
    assert [each() for each in derived] == [None, None]
    assert_close(called(model, feed), [feed["x"] * np.tanh(2 * normal(3))])


def test_other_weights_count_for_one_call():
    model = opened(parsed("g (float[3] x) => (float[3] y) { t = Tanh(w) y = Mul(x, t) }", w=normal(3)), "cpu")
    x, other = normal(3, seed=1), normal(3, seed=2)
    for weights in {}, {"w": other}, {}:
        (y,) = model(tensors({"x": x}, "cpu"), tensors(weights, "cpu")).values()
        assert_close([y.numpy()], [x * np.tanh(weights.get("w", normal(3)))])


def test_a_given_input_replaces_its_default():
    model = opened(parsed("g (int64[2] x, int64[2] by) => (int64[2] y) { y = Mul(x, by) }", by=[2, 3]), "cpu")
    feeds = [{"x": [1, 2]}, {"x": [1, 2], "by": [5, 7]}, {"x": [1, 2]}]
    assert [called(model, each)[0].tolist() for each in feeds] == [[2, 6], [5, 14], [2, 6]]


def test_outputs_share_no_memory_with_inputs_weights_or_each_other():
    text = "g (float[3] x) => (float[3] a, float[3] b, float[3] c, float[3] d) {{ {} }}"
    model = opened(
        parsed(text.format("a = Identity(x) b = Identity(w) c = Neg(x) d = Identity(c)"), w=normal(3)), "cpu"
    )
    given = tensors({"x": normal(3, seed=1)}, "cpu")
    outputs = model(given)
    for name in "abc":
        np.from_dlpack(outputs[name])[:] = 0
    assert_close([given["x"].numpy(), outputs["d"].numpy()], [normal(3, seed=1), -normal(3, seed=1)])
    assert_close([model(given)["b"].numpy()], [normal(3)])


def test_threads_share_a_model(device):
    model, feeds = opened(DECODER, device), [transformer.feed(1, 3 + each % 3, 2) for each in range(12)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda each: called(model, each), feeds))
    for at in range(3):
        expected = reference(DECODER, feeds[at])
        for each in found[at::3]:
            assert_close(each, expected)
