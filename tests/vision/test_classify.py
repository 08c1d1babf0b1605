"""`mstensor classify`, its label files, and the whole chain on trained weights."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from vision import recipes, resnet, shapes
from vision.test_detect import LITE_SAMPLES

import mstensor as mst
from mstensor._cli.main import main

# With ImageNet's classes for what they plainly show: cats, coffee or its cup, and motorcycles.
PHOTOGRAPHS = {
    "chelsea.png": range(281, 286),
    "coffee.png": (967, 968),
    "motorcycle_left.png": (665, 670),
    "astronaut.png": range(1000),
    "rocket.jpg": range(1000),
    "camera.png": range(1000),
}


def softmax(logits):
    powers = np.exp(np.float64(logits) - np.max(logits))
    return powers / powers.sum()


@pytest.fixture
def classify(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with `green.png`, and gives its status, its lines and its standard error."""
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (50, 30), (51, 204, 102)).save("green.png")

    def run(model, *arguments):
        if isinstance(model, bytes):
            (tmp_path / "model.onnx").write_bytes(model)
        status = main(["classify", "model.onnx" if isinstance(model, bytes) else str(model), *map(str, arguments)])
        out, err = capsys.readouterr()
        return status, list(map(json.loads, out.splitlines())), err

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The model's file, and each photograph's probabilities by Pillow's recipe and ONNX Runtime alone."""
    (path := tmp_path_factory.mktemp("resnet") / "resnet18.onnx").write_bytes(resnet.model())
    session, ratio = onnxruntime.InferenceSession(path), resnet.recipe()["crop_pct"]
    pictures = {name: np.asarray(Image.open(resnet.photograph(name)).convert("RGB")) for name in PHOTOGRAPHS}
    inputs = {name: {"images": recipes.imagenet_input(rgb, 224, ratio)} for name, rgb in pictures.items()}
    return path, {name: softmax(session.run(None, each)[0][0]) for name, each in inputs.items()}


def test_the_chain_on_trained_weights_agrees_with_pillows_recipe(trained, device):
    (path, expected), recipe = trained, resnet.recipe()
    batch, _ = mst.vision.preprocess(
        [resnet.photograph(name).read_bytes() for name in PHOTOGRAPHS],
        224,
        fit="crop",
        crop_ratio=recipe["crop_pct"],
        antialias=True,
        device=device,
        **{name: recipe[name] for name in ("interpolation", "mean", "std")},
    )
    (logits,) = mst.Model(path, device=device, providers="CPUExecutionProvider").predict(batch)
    for name, found in zip(PHOTOGRAPHS, mst.softmax(logits).numpy(), strict=True):
        assert found.argsort()[-5:].tolist() == expected[name].argsort()[-5:].tolist()
        np.testing.assert_allclose(found, expected[name], atol=0.02)
        assert found.argmax() in PHOTOGRAPHS[name]


def test_the_command_on_trained_weights(classify, trained):
    path, expected = trained
    status, lines, _ = classify(path, *map(resnet.photograph, PHOTOGRAPHS), "--crop-ratio", 0.95)
    assert status == 0
    for name, line in zip(PHOTOGRAPHS, lines, strict=True):
        best = expected[name].argsort()[::-1][:5]
        assert [each["class_id"] for each in line["classes"]] == best.tolist()
        np.testing.assert_allclose([each["score"] for each in line["classes"]], expected[name][best], atol=0.02)


def channel_means(layout="NCHW", dtype="float32", last="Identity", **metadata):
    """A model whose three classes are the means of its input's channels."""
    op = shapes.Graph()
    levels = op("Div", op("Cast", "images", to=onnx.TensorProto.FLOAT), 255.0 if dtype == "uint8" else 1.0)
    op(last, op("ReduceMean", levels, axes=[layout.index(axis) for axis in "HW"], keepdims=0), name="scores")
    shape = [{"N": 2, "C": 3}.get(axis, axis) for axis in layout]
    return op.model([("images", dtype, shape)], [("scores", "float32", [2, 3])], **metadata)


GREEN = np.array([0.2, 0.8, 0.4])
NORMALISED = (GREEN - recipes.IMAGENET["mean"]) / recipes.IMAGENET["std"]


@pytest.mark.parametrize(
    ("model", "arguments", "logits"),
    [
        (channel_means(), [], NORMALISED),
        (channel_means("NHWC"), ["--fit", "stretch", "--no-antialias", "--size", "9"], NORMALISED),
        (channel_means(last="Softmax"), [], NORMALISED),
        (channel_means(dtype="uint8"), [], GREEN),
        (channel_means(task="classify", names="{0: 'r', 1: 'g', 2: 'b'}"), [], GREEN),
        (channel_means(), ["--mean", 0.5, 0.5, 0.5, "--std", 0.25, 0.25, 0.25], GREEN * 4),
    ],
    ids=["imagenet", "nhwc", "own softmax", "bytes", "yolo", "given"],
)
def test_the_recipe_follows_the_model_and_the_arguments(classify, device, model, arguments, logits):
    (line,) = classify(model, "green.png", "--device", device, *arguments)[1]
    assert (line["image"], line["width"], line["height"]) == ("green.png", 50, 30)
    assert [each["class_id"] for each in line["classes"]] == [1, 2, 0]
    np.testing.assert_allclose([each["score"] for each in line["classes"]], softmax(logits)[[1, 2, 0]], atol=1e-4)


@pytest.mark.parametrize("name", ["mobilenetv2/model.ms", "mindir_lite_resnet/model.mindir", "tfl_int8_io/model.ms"])
def test_lite_models(classify, name):
    model = mst.Model(LITE_SAMPLES / name, device="cpu")
    (port,) = model.get_inputs()
    levels = np.broadcast_to(NORMALISED if port.layout == "NHWC" else NORMALISED[:, None, None], port.shape)
    for params in port.quant_params:
        levels = (levels / params.scale).round() + params.zero_point
    (output,) = model.predict(levels.astype(str(port.dtype)))
    expected = softmax((mst.dequantize(output) if output.quant_params else output).numpy()[0])
    found = classify(LITE_SAMPLES / name, "green.png", "--top", 10)[1][0]["classes"]
    assert len(found) == 10
    assert {each["class_id"]: each["score"] for each in found} == pytest.approx(dict(enumerate(expected)), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bom.txt", "\ufeffno\r\n绿 é\r\n007"),
        ("leading.txt", "\nno\n绿 é\n007\n\n"),
        ("doubled.txt", "no\r\r\n绿 é\r\r\n007\r\r\n"),
        ("spaced.names", " no \r \r绿 é\t\r007\r"),
        ("data.yaml", "\ufeffpath: x\r\ntrain: a\r\nnames:\r\n  2: 007\r\n  0: no  # comment\r\n  1: 绿 é\r\n"),
        ("data.yml", "nc: 3\nnames: [no, '绿 é',\n  007]\n"),
        ("data.yaml.txt", "path: x\nnames:\n- no\n- 绿 é\n- 007\n"),
        ("list.json", '["no", "绿 é", "007"]'),
        ("config.json", '{"id2label": {"0": "no", "1": "绿 é", "2": "007"}, "x": null}'),
        ("keras.json", '{"0": ["n1", "no"], "1": ["n2", "绿 é"], "2": ["n3", "007"]}'),
        ("literal.txt", "{0: 'no',\n 1: '绿 é',\n 2: '007'}"),
    ],
)
def test_labels_as_people_save_them(classify, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    found = classify(channel_means(), "green.png", "--labels", name)[1][0]["classes"]
    assert [each["label"] for each in found] == ["绿 é", "007", "no"]


def test_a_blank_line_may_hold_a_place(classify, tmp_path):
    (tmp_path / "labels.txt").write_text("red\n\nblue\n")
    found = classify(channel_means(), "green.png", "--labels", "labels.txt")[1][0]["classes"]
    assert [each["label"] for each in found] == ["", "blue", "red"]


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("short.txt", b"\na\nb\n", "model's 3 classes, got 2"),
        ("long.txt", b"background\na\nb\nc", "model's 3 classes, got 4"),
        ("empty.txt", b"", "found none"),
        ("data.yaml", b"path: x\ntrain: y\nval: z", "found none"),
        ("from 1.yaml", b"names: {1: a, 2: b, 3: c}", "from 0 upwards"),
        ("broken.yaml", b"names: [a, b", "expected YAML"),
        ("broken.json", b'["a",\n"b",\n"c"', "found none"),
        ("latin.txt", b"a\ncaf\xe9\nc", "UTF-8"),
    ],
)
def test_labels_that_do_not_fit_are_refused(classify, tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    status, lines, err = classify(channel_means(), "green.png", "--labels", name)
    assert (status, lines) == (1, [])
    assert words in err
    assert name in err


def test_it_goes_on_past_a_bad_picture(classify, tmp_path):
    (tmp_path / "broken.png").write_text("no picture")
    status, lines, err = classify(channel_means(), ".", "--top", 1)
    assert (status, "error" in lines[0], len(lines[1]["classes"])) == (1, True, 1)
    assert "mstensor classify: " in err


@pytest.mark.parametrize(
    ("model", "arguments", "words"),
    [
        (channel_means(task="detect"), [], "mstensor detect"),
        (channel_means(names="['a']"), [], "3 names in the model's metadata, got 1"),
        (channel_means(last="Log"), [], "finite scores"),
        (channel_means(), ["--top", 0], "1 or more"),
        (channel_means(), ["--mean", 124, 116, 104], "by 255"),
        (LITE_SAMPLES / "yolov5" / "model.ms", [], "(images, classes), got (1, 180, 8)"),
        (LITE_SAMPLES / "lenet" / "model.ms", [], "RGB pictures"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(classify, model, arguments, words):
    status, lines, err = classify(model, "green.png", *arguments)
    assert (status, lines) == (1, [])
    assert words in err
