"""A trainable translation keeps the file's weights as they are stored, and a file takes new values for them."""

import numpy as np
import onnx
import pytest
from models.lite.op_cases import X
from models.lite.running import assert_close, model_file, predicted, recorded
from models.lite.writing import one, stored
from onnx import numpy_helper

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import flatbuffer, flatbuffer_writer, translate, with_weights

NAMES = "bert", "keras_gru_loop", "lenet_fp16", "mindir20_lstm", "mindir27_mobile", "mindir_lite_resnet", "op_deconv"


def weights_of(data):
    translation = translate(data, trainable=True)
    arrays = {
        each.name: numpy_helper.to_array(each) for each in onnx.load_from_string(translation.onnx).graph.initializer
    }
    return {name: arrays[name] for name in translation.parameters}


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_file_computes_what_the_changed_translation_does(name):
    data, (feed, expected) = model_file(name).read_bytes(), recorded(name)
    graph = translate(data, trainable=True).onnx
    assert_close(predicted(graph, feed), expected.values())
    halved = {key: array / 2 for key, array in weights_of(data).items()}
    model = onnx.load_from_string(graph)
    for each in model.graph.initializer:
        if each.name in halved:
            each.CopyFrom(numpy_helper.from_array(halved[each.name], each.name))
    outputs = predicted(with_weights(data, None, halved), feed)
    assert_close(outputs, predicted(model.SerializeToString(), feed))
    assert not np.allclose(outputs[0], next(iter(expected.values())), atol=1e-4)


def test_weights_have_the_names_and_shapes_of_the_file():
    data = model_file("lenet").read_bytes()
    tensors = flatbuffer.read(data)["allTensors"]
    floats = {each["name"]: tuple(each["dims"]) for each in tensors if each["data"] and each["dataType"] == 43}
    assert {name: array.shape for name, array in weights_of(data).items()} == floats


def test_settings_single_numbers_and_quantised_weights_are_no_parameters():
    sketch = one("MulFusion", X[None], stored([0.125])).add("Resize", 2, stored([2.0, 2.0]), method="LINEAR")
    sketch.add("AddFusion", 4, stored(np.int8([1] * 5), quantParams=[{"scale": 0.5}]))
    sketch.add("MatMulFusion", 6, stored([[1.0]] * 5, name="w"), stored([1.0], name="w"))
    assert list(weights_of(sketch.bytes())) == ["w", "w_8"]


@pytest.mark.parametrize("name", ["bert_wq8", "keras_gru_loop", "tfl_ops"])
def test_a_rewritten_file_keeps_every_member(name):
    root = flatbuffer.read(model_file(name).read_bytes())
    assert flatbuffer.read(flatbuffer_writer.write(root)) == root


def test_a_saved_file_holds_the_weights_that_lay_beside_it(tmp_path):
    (tmp_path / "weights.bin").write_bytes(X.tobytes())
    outside = {"dataType": 43, "dims": X.shape, "externalData": [{"location": "weights.bin"}]}
    sketch = one("AddFusion", X, outside)
    assert_close(predicted(with_weights(sketch.bytes(), tmp_path / "model.ms", {}), sketch.feed), [X + X], 0)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [({"v": X}, "got 'v'"), ({"w": X[0]}, r"shape \(3, 4, 5\) for the weight 'w'"), ({"w": X * 1e9}, "fit float16")],
)
def test_weights_that_do_not_fit_are_refused(weights, cause):
    with pytest.raises(InvalidValueError, match=cause):
        with_weights(one("AddFusion", X, stored(X.astype(np.float16), name="w")).bytes(), None, weights)


def test_an_inner_tensor_can_be_an_output():
    sketch = one("Abs", X).add("Neg", 1)
    assert_close(predicted(translate(sketch.bytes(), outputs=["t2", "t1"]).onnx, sketch.feed), [-abs(X), abs(X)], 0)
    with pytest.raises(InvalidValueError, match=r"got \['other'\]"):
        translate(sketch.bytes(), outputs=["other"])
