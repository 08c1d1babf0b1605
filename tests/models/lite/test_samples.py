"""Files from the real converter and from MindSpore give the recorded outputs, through the same ports."""

import csv

import numpy as np
import onnx
import pytest
from models.lite.running import HERE, assert_close, model_file, opened, predicted, recorded

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import translate
from mstensor._models.providers import onnx_runtime

with (HERE / "samples" / "index.tsv").open(encoding="utf-8") as _index:
    INTEGER_TOLERANCES = {
        row["name"]: 2 * float(row["tolerance"])
        for row in csv.DictReader(_index, delimiter="\t")
        if row["note"].startswith("integer arithmetic")
    }
NAMES = sorted(path.parent.name for path in HERE.glob("*/*/io.npz"))


def translated(name, **options):
    return translate(model_file(name).read_bytes(), **options)


def test_no_sample_is_missing():
    assert len(NAMES) == 75


@pytest.mark.parametrize("name", NAMES)
def test_gives_the_recorded_outputs(name):
    feed, expected = recorded(name)
    with opened(model_file(name)) as model:
        assert [each.name for each in model.get_inputs()] == list(feed)
        if "0" not in expected:
            assert [each.name for each in model.get_outputs()] == list(expected)
        outputs = [each.numpy() for each in model.predict(feed)]
    assert [each.dtype for each in outputs] == [each.dtype for each in expected.values()]
    assert_close(outputs, expected.values(), INTEGER_TOLERANCES.get(name, 1e-3))


@pytest.mark.parametrize("name", NAMES)
def test_is_valid_onnx_that_gives_the_same_with_every_axis_free(name):
    feed, expected = recorded(name)
    translation = translated(name, shapes={key: [None] * array.ndim for key, array in feed.items()})
    onnx.checker.check_model(translation.onnx)
    outputs = onnx_runtime().InferenceSession(translation.onnx).run(None, feed)
    assert_close(outputs, expected.values(), INTEGER_TOLERANCES.get(name, 1e-3))


@pytest.mark.parametrize(
    ("name", "twin", "rounding"), [("deconv_wq8", "op_deconv", 1e-2), ("mindir_lite_bert_wq8", "bert", 2e-2)]
)
def test_quantised_weights_lie_near_their_float_twin(name, twin, rounding):
    feed, expected = recorded(twin)
    assert_close(predicted(model_file(name), feed), expected.values(), rounding)


@pytest.mark.parametrize("name", ["embed_wq4", "embed_wq8", "embed_wq_mixed"])
def test_packed_weights_decode_bit_for_bit(name):
    feed, expected = recorded(name)
    assert_close(predicted(model_file(name), feed), expected.values(), 0)


@pytest.mark.parametrize("name", sorted(path.parent.name for path in HERE.glob("*/*/io2.npz")))
def test_a_dynamic_model_takes_another_shape(name):
    feed, expected = recorded(name, "io2.npz")
    assert_close(predicted(model_file(name), feed), expected.values())


def test_a_static_model_takes_another_batch():
    feed, expected = ({key: each.repeat(3, 0) for key, each in side.items()} for side in recorded("resnet"))
    translation = translated("resnet", shapes={"image": feed["image"].shape})
    assert translation.outputs[0].shape == expected["logits"].shape
    assert_close(onnx_runtime().InferenceSession(translation.onnx).run(None, feed), expected.values())


@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [
        ("resnet", (1, 40, 32, 4), "expected 3 channels"),
        ("resnet", (40, 32, 3), "positive lengths like"),
        ("resnet", (0, 40, 32, 3), "positive lengths like"),
        ("lenet", (1, 4, 4, 1), "holds a window"),
        ("lenet", (1, 40, 40, 1), "MatMulFusion"),
        ("tfl_int8", (2, 24, 16, 3), "Reshape"),
    ],
)
def test_an_impossible_shape_is_refused(name, shape, cause):
    with pytest.raises(InvalidValueError, match=cause):
        translated(name, shapes={"image": shape})


@pytest.mark.parametrize(
    ("name", "count"), [("mobilenetv2", 1), ("resnet", 1), ("resnet_nofusion", 1), ("resnet_nchw", 0), ("superres", 1)]
)
def test_only_an_nhwc_input_is_transposed(name, count):
    nodes = onnx.load_from_string(translated(name).onnx).graph.node
    assert sum(node.op_type == "Transpose" for node in nodes) == count


@pytest.mark.parametrize(
    ("name", "formats"),
    [
        ("lenet", "NHWC NONE"),
        ("resnet_nchw", "NCHW NONE"),
        ("superres", "NHWC NCHW NCHW"),
        ("yolov5", "NHWC NONE"),
        ("tfl_int8", "NHWC NONE"),
        ("mindir20_mobile", "NCHW NONE NCHW"),
    ],
)
def test_ports_have_their_true_format(name, formats):
    translation = translated(name)
    assert [port.format.name for port in (*translation.inputs, *translation.outputs)] == formats.split()


def test_an_int8_port_has_its_quantisation():
    translation = translated("tfl_int8_io")
    (given,), (made,) = (port.quantization.params for port in (*translation.inputs, *translation.outputs))
    assert (given.num_bits, given.zero_point, made.zero_point) == (8, 2, 36)
    np.testing.assert_allclose([given.scale, made.scale], [0.0303, 0.0155], 1e-3)
    assert translated("tfl_int8").inputs[0].quantization is None


def test_an_output_knows_its_node_and_the_model_its_origin():
    translation = translated("mindir20_lenet")
    assert translation.outputs[0].node == "Default/f-SequentialCell/10-Softmax/Softmax-op56"
    assert translation.metadata["version"] == "MindSpore 2.0.0"
    assert translation.ops["Conv2D"] == 2


def test_mindir_may_return_a_number():
    x = np.float32([[-1, 0, 2], [3, -4, 5]])
    assert_close(predicted(model_file("returns_a_number"), [x]), [x.clip(0), np.array(3)], 0)


def test_a_fully_quantised_model_runs_on_integer_kernels(tmp_path):
    options = onnx_runtime().SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimised.onnx"), 3
    onnx_runtime().InferenceSession(translated("tfl_int8").onnx, options)
    ops = {node.op_type for node in onnx.load(tmp_path / "optimised.onnx").graph.node}
    assert "QLinearConv" in ops
    assert ops.isdisjoint({"Conv", "FusedConv", "Gemm", "MatMul"})
