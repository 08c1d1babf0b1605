"""Lite's training graphs, against MindSpore's own steps and against the same arithmetic in float64."""

import re

import numpy as np
import pytest
from models.lite.running import HERE, assert_close, predicted
from models.lite.training_graphs import LABELS, RATE, WEIGHT, Reference, X, classifier
from models.lite.writing import one, stored

import mstensor as mst
from mstensor._backends.devices import resolve_device
from mstensor._base.errors import FreedError, InvalidValueError, ModelFileError
from mstensor._models.lite import flatbuffer, read_training
from mstensor._models.lite.ops import TRAINING_RULES
from mstensor._models.lite.schema import OPS
from mstensor._models.lite_training import Graph, TrainingModel

EXPORTS = sorted(path.parent.name for path in HERE.glob("training/*/steps.npz"))


def built(data, batch=(X, LABELS), *, device="cpu", loss_name=None, train=True):
    model = TrainingModel(read_training(data, None, loss_name), resolve_device(device))
    for tensor, array in zip(model.get_inputs(), batch, strict=False):
        tensor.set_data(array)
    model.set_train_mode(train)
    return model


def exported_by_mindspore(name, **options):
    """The model, filled with its batch, and what MindSpore recorded."""
    with np.load(HERE / "training" / name / "steps.npz") as arrays:
        steps = dict(arrays)
    batch = [each.transpose(0, 2, 3, 1) if each.ndim == 4 else each for each in (steps["x"], steps["labels"])]
    return built((HERE / "training" / name / "model.ms").read_bytes(), batch, **options), steps


def losses(model, count):
    return [model.predict()[0].item() for _ in range(count)]


def maps(model):
    return {each.name: each.numpy() for each in model.feature_maps()}


def test_no_export_is_missing():
    assert len(EXPORTS) == 7


@pytest.mark.parametrize(
    ("name", "device"), [*((name, "cpu") for name in EXPORTS if name != "dropout"), ("mobile", "gpu")]
)
def test_follows_mindspore_and_exports_what_it_learned(name, device, tmp_path):
    model, steps = exported_by_mindspore(name, device=device)
    for expected in steps["losses"]:
        np.testing.assert_allclose(model.predict()[0].numpy().ravel(), expected.ravel(), 1e-4, 1e-6)
    model.export(str(tmp_path / "trained"), 0, True, ())
    model.set_train_mode(False)
    prediction = model.predict()[0].numpy()
    # For images, Lite's running variance is the unbiased one and MindSpore's is not.
    assert_close([prediction], [steps["prediction"]], 1e-2 if name in ("mobile", "frozen") else 1e-4)
    feed = [each.numpy() for each in model.get_inputs()][: 1 + (name == "upsampling")]
    assert_close(predicted(tmp_path / "trained.ms", feed)[:1], [prediction], 1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "ApplyMomentum", "nesterov": True},
        {"optimizer": "SGD"},
        {"optimizer": "SGD", "nesterov": True},
        {"optimizer": "Adam"},
        {"optimizer": "Adam", "nesterov": True, "powers": False},
        {"optimizer": "AdamWeightDecay"},
    ],
    ids=str,
)
def test_an_optimizer_and_resuming_from_its_export(options, tmp_path):
    model, reference = built(classifier(**options)), Reference(**options)
    found = losses(model, 3)
    model.export(str(tmp_path / "half.ms"), 0, False, ())
    found += losses(built((tmp_path / "half.ms").read_bytes()), 3)
    np.testing.assert_allclose(found, [reference.step() for _ in found], 1e-5)


def test_the_modes_have_their_own_outputs_and_eval_changes_nothing():
    model = built(classifier("Adam"), [X], train=False)
    before, (logits,) = maps(model), model.get_outputs()
    assert model._unfilled_inputs() == []
    np.testing.assert_allclose(model.predict()[0].numpy(), X @ WEIGHT.T, 1e-5)
    np.testing.assert_equal(maps(model), before)
    model.set_train_mode(True)
    assert ([each.name for each in model.get_outputs()], model._unfilled_inputs()) == (["loss"], ["labels"])
    model.predict([X, LABELS])
    weight = maps(model)["weight"]
    model.get_inputs()[1].set_data(LABELS)
    model.predict()
    np.testing.assert_allclose(logits.numpy(), X @ weight.T, 1e-5)  # A step fills eval mode's outputs too.


def test_a_loss_of_another_name():
    data = classifier(loss="criterion")
    assert [each.name for each in built(data, loss_name="criterion", train=False).get_outputs()] == ["logits"]
    model = built(data, train=False)
    np.testing.assert_allclose(losses(model, 2), [Reference().step()] * 2, 1e-5)
    assert len(model.get_outputs()) == 2


def test_outputs_come_in_the_order_in_which_their_nodes_run():
    sketch = one("Abs", X)
    first = sketch.outputs[0]
    late = sketch.add("Neg", sketch.add("Neg", first).outputs[0], results=[{"dataType": 43, "name": "late"}]).outputs
    early = sketch.add("Neg", 0, results=[{"dataType": 43, "name": "early"}]).outputs
    sketch.outputs = [*late, *sketch.add("Assign", stored(X), first).outputs, *early]
    assert [each.name for each in built(sketch.bytes(), [X]).get_outputs()] == ["early", "late"]


def test_the_learning_rate():
    model, reference = built(classifier()), Reference()
    model.update_feature_maps([mst.tensor([9.0], name="learning_rate")])  # It was read at the build.
    for rate in (None, 0.5, 0.0, 0.02):
        if rate is not None:
            model.set_learning_rate(rate)
        assert losses(model, 1) == pytest.approx([reference.step(RATE if rate is None else rate)], 1e-5)
    np.testing.assert_allclose(maps(model)["weight"], reference.weight, 1e-4)
    with pytest.raises(InvalidValueError, match="0 or more"):
        model.set_learning_rate(-1)


def test_a_schedule_in_the_graph():
    rates, reference = [0.3, 0.01, 0.2, 0.1], Reference()
    np.testing.assert_allclose(losses(built(classifier(rates=rates)), 4), list(map(reference.step, rates)), 1e-5)


def test_virtual_batches():
    model, reference = built(classifier("Adam")), Reference("Adam")

    def run(count):
        """Gives the sum of the gradients."""
        total = 0
        for scale in range(1, count + 1):
            loss, gradient = reference.gradient(X * scale)
            assert model.predict([X * np.float32(scale), LABELS])[0].item() == pytest.approx(loss, 1e-4)
            total += gradient
        return total

    model.set_virtual_batch(3, -1, -1)
    reference.update(run(3), RATE / 3)
    total = run(2)
    model.set_train_mode(True)  # It restarts the count, and keeps the sum.
    reference.update(total + run(3), RATE / 3)
    reference.update(run(1), RATE / 3)
    model.set_train_mode(False)
    np.testing.assert_allclose(maps(model)["weight"], reference.weight, 1e-4)
    model.set_train_mode(True)
    model.set_virtual_batch(2, 0.5, -1)
    reference.update(run(2), 0.5)
    reference.update(run(1), 0.5)
    model.set_virtual_batch(1, 7, 7)
    reference.update(run(1), RATE)
    np.testing.assert_allclose(maps(model)["weight"], reference.weight, 1e-4)


def test_a_virtual_batch_sets_the_momentum_of_batch_norm():
    model, steps = exported_by_mindspore("normalized")
    weight, bias = list(maps(model).values())[:2]
    model.set_virtual_batch(2, 0.1, 1.0)
    model.predict()
    (mean,) = (each for name, each in maps(model).items() if "moving_mean" in name)
    np.testing.assert_allclose(mean, (steps["x"] @ weight.T + bias).mean(0), 1e-4)


def test_dropout(tmp_path):
    sketch = one("Dropout", np.ones((100, 100), np.float32), keep_prob=0.75, results=["float32"] * 2)
    y, mask = sketch.outputs
    sketch.add("Neg", y, name="_loss_fn")
    sketch.outputs = [y, *sketch.add("DropoutGrad", 0, mask, keep_prob=0.75).outputs]
    model = built(sketch.bytes(), sketch.feed.values())
    (first, gradient), (second, _) = ([each.numpy() for each in model.predict()] for _ in range(2))
    np.testing.assert_allclose(np.unique(first), [0, 1 / 0.75])
    np.testing.assert_array_equal(gradient, first)
    assert (first > 0).mean() == pytest.approx(0.75, abs=0.03)
    assert ((first > 0) & (second > 0)).mean() == pytest.approx(0.75**2, abs=0.03)
    model.set_train_mode(False)
    assert (model.predict()[0].numpy() == 1).all()

    model, steps = exported_by_mindspore("dropout", train=False)
    model.export(str(tmp_path / "m.ms"), 0, True, ())
    nodes = flatbuffer.read((tmp_path / "m.ms").read_bytes())["nodes"]
    assert "Dropout" not in {OPS[each["primitive"]["value_type"]] for each in nodes}
    assert_close(predicted(tmp_path / "m.ms", [steps["x"]]), [model.predict()[0].numpy()], 1e-5)


def test_a_reshaped_weight_is_called_a_weight():
    model = built(classifier("Adam"))
    weight = next(each for each in model.feature_maps() if each.ndim == 2)
    weight.set_shape((weight.size,))
    with pytest.raises(InvalidValueError, match=f"for the weight {weight.name!r}"):
        model.predict()


@pytest.mark.parametrize("label", [-1, 3])
def test_a_bad_label_fails_the_step_and_changes_nothing(label):
    model = built(classifier("Adam"), [X, np.int32([*LABELS[:-1], label])])
    before = maps(model)
    with pytest.raises(InvalidValueError, match=f"expected class labels from 0 to 2, got {label}$"):
        model.predict()
    np.testing.assert_equal(maps(model), before)


def test_feature_maps_are_live_and_can_be_replaced():
    model = built(classifier())
    weight = model.feature_maps()[0]
    assert list(maps(model))[:4] == ["weight", "learning_rate", "m", "v"]
    model.predict()
    assert not np.allclose(weight.numpy(), WEIGHT)
    zeros = mst.tensor(np.zeros(6), name="weight")  # Only the bytes count.
    with pytest.raises(InvalidValueError, match="'unknown'"):
        model.update_feature_maps([zeros, mst.tensor([0.0], name="unknown")])
    assert not weight.numpy().any()
    weight.free()
    assert losses(model, 1) == pytest.approx([np.log(3)])
    with pytest.raises(InvalidValueError, match="48 bytes for 'weight', got 4"):
        model.update_feature_maps([mst.tensor([0.0], name="weight")])
    model.free()
    with pytest.raises(FreedError):
        model.predict()


def test_exporting_chosen_outputs_and_8_bit_weights(tmp_path):
    model, steps = exported_by_mindspore("dropout", train=False)
    path, (weight, bias, *_) = str(tmp_path / "m.ms"), maps(model).values()
    inner = model._file.graph.nodes[1].outputs[0].name
    model.export(path, 1, True, ["unknown", inner])
    tensors = flatbuffer.read((tmp_path / "m.ms").read_bytes())["allTensors"]
    assert [each["dataType"] for each in tensors if each["data"]] == [32, 43]
    assert_close(predicted(path, [steps["x"]]), [steps["x"] @ weight.T + bias], 2e-2)
    model.export(path, 1, False, ())
    resumed = built((tmp_path / "m.ms").read_bytes(), [steps["x"], steps["labels"]])
    for quantizing, code in (2, 32), (0, 43):
        resumed.export(path, quantizing, True, ())
        assert flatbuffer.read((tmp_path / "m.ms").read_bytes())["allTensors"][1]["dataType"] == code


@pytest.mark.parametrize(
    ("path", "quantizing", "for_inference", "names", "cause"),
    [
        ("m.ms", 3, True, (), "0, 1 or 2"),
        ("m.ms", 0, True, ["loss"], "such as .'logits'"),
        ("m.ms", 0, False, ["logits"], "no names"),
        (".", 0, True, (), "path of a file"),
        ("absent/m.ms", 0, True, (), "existing folder"),
    ],
)
def test_a_bad_export_writes_nothing(path, quantizing, for_inference, names, cause, tmp_path):
    with pytest.raises(InvalidValueError, match=cause):
        built(classifier()).export(str(tmp_path / path), quantizing, for_inference, names)
    assert not list(tmp_path.iterdir())


def test_weights_for_micro(tmp_path):
    model, path = built(classifier()), tmp_path / "weights"
    model.export_for_micro(str(path), False, ["unknown"])
    assert path.read_bytes() == WEIGHT.tobytes()
    model.export_for_micro(str(path), True, ["weight"])
    assert path.read_bytes() == np.int32([3, 4]).tobytes() + WEIGHT.astype(np.float16).tobytes()


def test_resizing_works_only_if_the_graph_allows_it():
    model = built(classifier())
    with pytest.raises(InvalidValueError, match="SparseSoftmax"):
        model.resize(["x"], [(2, 4)])
    assert losses(model, 1) == pytest.approx([Reference().step()], 1e-5)
    model.resize(["x", "labels"], [(2, 4), (2,)])
    model.set_train_mode(False)
    assert model.predict()[0].shape == (2, 3)


def test_the_manual_lists_every_op():
    page = (HERE.parents[2] / "docs" / "guides" / "lite-training.md").read_text("utf-8")
    rows = re.findall(r"^\| [^|]+ \| (.*) \|$", page.partition("## Ops")[2].partition("## Where")[0], re.MULTILINE)
    assert {op for row in rows[1:] for op in row.split(", ")} == TRAINING_RULES.keys() & OPS.values()


def test_a_graph_decides_whether_it_trains(tmp_path):
    (tmp_path / "net.ms").write_bytes(classifier())
    assert Graph(str(tmp_path / "net")).for_training(None) is not None
    assert Graph(str(HERE / "samples" / "lenet" / "model.ms")).for_training(None) is None
    (tmp_path / "net.ms").write_bytes(one("LSTMGrad", X).add("Adam", 0).bytes())
    with pytest.raises(ModelFileError, match="unsupported LSTMGrad"):
        Graph(str(tmp_path / "net.ms"))
