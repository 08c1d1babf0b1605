"""A `.ms` model's ports, and the shapes that they can take."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from models.recorded import arrays, assert_recorded, model_file

import mstensor as mst


def opened(sample):
    return mst.Model(model_file(sample), device="cpu", threads=1)


def predict_in_place(model, inputs):
    for handle, array in zip(model.get_inputs(), inputs, strict=True):
        handle.set_data(array)
    model.predict()
    return model.get_outputs()


@pytest.mark.parametrize("sample", ["bert_dynseq", "op_dynshape", "resnet_dynbatch"])
def test_a_dynamic_model_learns_its_outputs_shapes(sample):
    model = opened(sample)
    for case in ("io", "io2", "io"):
        inputs = arrays(sample, "in", case)
        model.resize(model.get_inputs(), [each.shape for each in inputs])
        assert [each.shape for each in model.get_outputs()] == [each.shape for each in arrays(sample, "out", case)]
        assert_recorded(sample, predict_in_place(model, inputs), case)


@pytest.mark.parametrize("sample", ["lenet", "mobilenetv2", "superres", "mindir_lite_resnet"])
def test_a_static_model_takes_another_batch(sample):
    model, (image,) = opened(sample), arrays(sample, "in")
    declared = model.input_shapes
    with pytest.raises(ValueError, match="expected the shape"):
        model.predict(np.concatenate([image] * 3))
    for batch in (3, 2, 1):
        model.resize(model.get_inputs(), [(batch, *image.shape[1:])])
        outputs = predict_in_place(model, [np.concatenate([image] * batch)])
        assert_recorded(sample, [each[batch - 1 :] for each in outputs])
    assert model.input_shapes == declared


def test_a_static_model_takes_another_height_and_width():
    model, (image,) = opened("superres"), arrays("superres", "in")
    model.resize(["lr"], [(1, 20, 12, 3)])
    assert [each.shape for each in model.get_outputs()] == [(1, 3, 40, 24), (1, 2, 60, 36)]
    taller = predict_in_place(model, [np.concatenate([image, image], axis=1)])
    # The first rows see nothing of the added half.
    for output, expected in zip(taller, arrays("superres", "out"), strict=True):
        np.testing.assert_allclose(output.numpy()[:, :, :6], expected[:, :, :6], atol=1e-4)


@pytest.mark.parametrize(
    "shape", [(1, 28, 28, 3), (1, 40, 40, 1), (1, 2, 2, 1), (28, 28, 1), (0, 28, 28, 1), (-1,) * 4]
)
def test_an_impossible_resize_changes_nothing(shape):
    model = opened("lenet")
    (image,) = model.get_inputs()
    image.set_data(arrays("lenet", "in")[0])
    with pytest.raises(ValueError, match="expected"):
        model.resize([image], [shape])
    assert (image.shape, model.get_outputs()[0].shape) == ((1, 28, 28, 1), (1, 10))
    assert_recorded("lenet", model.predict())


def test_a_fixed_reshape_allows_no_other_batch():
    with pytest.raises(ValueError, match=r"got \[\(2, 24, 16, 3\)\].*Reshape"):
        opened("tfl_int8").resize(["image"], [(2, 24, 16, 3)])


def test_the_model_is_opened_again_only_for_a_new_axis():
    model, sessions = opened("resnet"), []
    for batch, height in [(1, 40), (2, 40), (5, 40), (1, 40), (1, 48), (3, 56)]:
        model.resize(["image"], [(batch, height, 32, 3)])
        sessions.append(model._session)
    assert [sessions.index(each) for each in sessions] == [0, 1, 1, 1, 4, 4]


def test_resize_needs_no_file_and_never_takes_another(tmp_path):
    path = Path(shutil.copy(model_file("lenet"), tmp_path))
    deleted, (image,) = mst.Model(path, device="cpu"), arrays("lenet", "in")
    path.unlink()
    overwritten = mst.Model(shutil.copy(model_file("lenet"), path), device="cpu")
    shutil.copy(model_file("lenet_wq4"), path)
    for model in (deleted, mst.Model(Path(model_file("lenet")).read_bytes(), device="cpu")):
        model.resize(["image"], [(2, 28, 28, 1)])
        assert_recorded("lenet", [model.predict(np.concatenate([image, image]))[0][1:]])
    with pytest.raises(ValueError, match="written since"):
        overwritten.resize(["image"], [(2, 28, 28, 1)])
    assert_recorded("lenet", overwritten.predict(image))


def test_free_lets_go_of_the_file():
    opened("lenet").free()
    before, model = len(os.listdir("/dev/fd")), opened("lenet")  # noqa: PTH208
    model.free()
    assert len(os.listdir("/dev/fd")) == before  # noqa: PTH208


def test_ports_carry_their_format_and_quantisation():
    assert [opened(sample).get_inputs()[0].layout for sample in ("resnet", "resnet_nchw")] == ["NHWC", "NCHW"]
    model, (image,) = opened("tfl_int8_io"), arrays("tfl_int8_io", "in")
    (handle,), (result,) = model.get_inputs(), model.predict(image)
    assert (handle.layout, len(handle.quant_params)) == ("NHWC", 1)
    assert result.quant_params == model.get_outputs()[0].quant_params == model.predict()[0].quant_params
    # The float model is the same network, so it knows what the integers stand for.
    handle.set_data(image)
    (real,) = opened("tfl_int8").predict(mst.dequantize(handle))
    np.testing.assert_allclose(mst.dequantize(result).numpy(), real.numpy(), atol=2 * result.quant_params[0].scale)


@pytest.mark.parametrize("provider", ["CPUExecutionProvider", "mstensor"])
def test_codes_of_another_scale_are_refused(provider):
    model = mst.Model(model_file("tfl_int8_io"), device="cpu", providers=provider)
    (handle,), (image,) = model.get_inputs(), arrays("tfl_int8_io", "in")
    handle.set_data(image)
    real = mst.dequantize(handle)
    assert_recorded("tfl_int8_io", model.predict(mst.quantize(real, handle.quant_params[0])))
    with pytest.raises(ValueError, match="the input's quant_params"):
        model.predict(mst.quantize(real, mst.QuantParam(8, 0, 0.5)))


def test_on_our_engine_a_resize_runs_nothing():
    model, (image,) = mst.Model(model_file("lenet"), device="gpu"), arrays("lenet", "in")
    before = mst.stats().gpu_dispatches
    model.resize(["image"], [(2, 28, 28, 1)])
    with pytest.raises(ValueError, match="can run on"):
        model.resize(["image"], [(2, 28, 28, 3)])
    assert (model.get_outputs()[0].shape, mst.stats().gpu_dispatches) == ((2, 10), before)
    assert_recorded("lenet", [predict_in_place(model, [np.concatenate([image, image])])[0][1:]])
