"""The heads that need a recipe of their own, and the outputs that resemble another head."""

import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image
from support import on_the_adapter
from vision import shapes
from vision.test_heads import BOX, WIDE, export

import mstensor as mst
from mstensor._cli.main import main
from mstensor.vision import Detection, Picture, decode, preprocess
from mstensor.vision._files import read_size

NOISE = np.random.default_rng(0).integers(256, size=(150, 208, 3), dtype=np.uint8)
CELLS = 52 * 52 + 26 * 26 + 13 * 13
# In column 5 and row 3 of the grid with the stride 16: the centre is (88, 52), and the sides are 64 and 32.
CELL, OFFSETS, CORNERS = 52 * 52 + 3 * 26 + 5, (0.5, 0.25, np.log(4), np.log(2)), np.array([56, 36, 120, 68])


def yolox_output(crowded=0.0):
    """With the spread that a trained YOLOX-nano has. In the `crowded` share of boxes, the objectness is not faint."""
    rng = np.random.default_rng(1)
    table = np.hstack([rng.uniform(-1, 3, (CELLS, 4)), 10 ** rng.normal(-3, 0.8, (CELLS, 81)).clip(max=-0.4)])
    table[:, 4] = np.where(rng.random(CELLS) < crowded, rng.uniform(0.01, 0.2, CELLS), 1e-6)
    table[:, 5] = rng.uniform(0.02, 0.2, CELLS)
    table[CELL, :5], table[CELL, 5 + 17] = (*OFFSETS, 0.875), 1
    return table[None].astype(np.float32)


def assert_finds(found, box, score, class_id):
    (detection,) = found
    np.testing.assert_allclose([*detection.box, detection.score], [*box, score], rtol=1e-4)
    assert detection.class_id == class_id


def test_yoloxs_recipe_is_bgr_bytes_in_the_top_left_corner(device):
    expected = np.full((416, 416, 3), 114.0)
    expected[:300] = cv2.resize(NOISE[:, :, ::-1], (416, 300))
    with on_the_adapter(device):
        tensor, _ = preprocess(NOISE, 416, recipe="yolox", layout="NHWC", device=device)
    np.testing.assert_allclose(tensor.numpy()[0], expected, atol=1.5)


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
def test_yoloxs_offsets_become_pixels(device, axes):
    _, letterbox = preprocess(NOISE, 416, recipe="yolox", device="cpu")
    output = mst.tensor(yolox_output().transpose(axes), device=device)
    assert_finds(decode(output, letterbox)[0], CORNERS / 2, 0.875, 17)
    with pytest.raises(ValueError, match="recipe='yolox'"):
        decode(output, preprocess(NOISE, 416, device="cpu")[1])


def test_detect_finds_yoloxs_recipe_unasked(tmp_path, capsys):
    """Like the trained model, this one sees nothing in levels from 0 to 1."""
    op = shapes.Graph()
    sees = op("Clip", op("Sub", op("ReduceMean", "images", keepdims=0), 2.0), 0.0, 1.0)
    is_objectness = np.eye(85)[4]
    op("Mul", yolox_output(), op("Add", op("Mul", sees, is_objectness), 1 - is_objectness), name="output")
    ports = [("images", "float32", [1, 3, 416, 416])], [("output", "float32", [1, CELLS, 85])]
    (model := tmp_path / "yolox.onnx").write_bytes(op.model(*ports))
    Image.fromarray(NOISE).save(picture := tmp_path / "noise.png")
    assert main(["detect", str(model), str(picture), "--device", "cpu"]) == 0
    (found,) = json.loads(capsys.readouterr().out)["detections"]
    assert (found["box"], found["class_id"]) == ((CORNERS / 2).tolist(), 17)


@pytest.mark.parametrize("crowded", [0, 0.1, 0.25])
def test_a_transposed_yolox_in_pixels_is_never_taken_for_v8(crowded):
    output = yolox_output(crowded).transpose(0, 2, 1)
    output[0, :4] = 50
    with pytest.raises(ValueError, match="head='yolox'"):
        decode(output)
    assert decode(output, head="yolox") == [[Detection((25, 25, 75, 75), 0.875, 17)]]


@pytest.mark.parametrize("extras", [1, 2, 5])
@pytest.mark.parametrize(("head", "boxes"), [("v8", 8400), ("v5", 25200)])
def test_an_angle_or_other_fields_from_0_to_1_are_not_taken_for_classes(head, boxes, extras):
    output = export(head, boxes, 15, [(BOX, 0.5, 3, [0.9] * extras)], extras)
    with pytest.raises(ValueError, match="classes="):
        decode(output)


def queries(classes, background):
    logits = np.random.default_rng(2).normal(background, 0.3, (1, 300, classes))
    boxes = np.random.default_rng(3).uniform(0.1, 0.4, (1, 300, 4))
    boxes[0, 7] = 0.5, 0.25, 0.25, 0.2
    return logits.astype(np.float32), boxes.astype(np.float32)


QUERY_CORNERS = np.array([0.375, 0.15, 0.625, 0.35]) * [208, 150, 208, 150]


@pytest.mark.parametrize("classes", [1, 3, 91])
def test_detr_has_a_softmax_and_a_last_class_for_no_object(classes):
    logits, boxes = queries(classes + 1, -20)
    logits[0, :, -1], logits[0, 7, classes - 1] = 5, 5 + np.log(3)
    _, letterbox = preprocess(NOISE, 64, recipe="detr", device="cpu")
    for outputs in [logits, boxes], [boxes, logits], {"pred_boxes": boxes, "states": boxes * 9, "logits": logits}:
        assert_finds(decode(outputs, letterbox)[0], QUERY_CORNERS, 0.75, classes - 1)
    with pytest.raises(ValueError, match="pass head='detr'"):
        decode([logits, boxes], letterbox, head="rtdetr")


@pytest.mark.parametrize("classes", [2, 4, 80])
def test_rtdetr_has_a_sigmoid_for_each_class(classes):
    logits, boxes = queries(classes, -4)
    logits[0, 7, classes - 1] = np.log(3)
    table = np.concatenate([boxes, 1 / (1 + np.exp(-logits))], axis=2)  # As Ultralytics exports it.
    _, letterbox = preprocess(NOISE, 64, recipe="rtdetr", device="cpu")
    for output in [logits, boxes], table:
        assert_finds(decode(output, letterbox)[0], QUERY_CORNERS, 0.75, classes - 1)
    with pytest.raises(ValueError, match="pass head='rtdetr'"):
        decode([logits, boxes], letterbox, head="detr")
    for unrelated in None, WIDE:
        with pytest.raises(ValueError, match="head='rtdetr'"):
            decode(table, unrelated)


@pytest.mark.parametrize(
    ("sides", "expected"), [((480, 640), (800, 1066)), ((640, 425), (1204, 800)), ((300, 1000), (400, 1333))]
)
def test_the_shortest_edge_is_scaled_unless_the_longest_would_pass_its_limit(sides, expected):
    tensor, letterbox = preprocess(np.zeros(sides, np.uint8), recipe="detr", device="cpu")
    assert tensor.shape[2:] == letterbox.input_size == expected
    assert (letterbox.scale_y, letterbox.scale_x) == tuple(np.divide(expected, sides))


def test_the_shortest_edge_resizes_as_pillow_does(device):
    options = {"fit": "shortest_edge", "antialias": True, "layout": "NHWC", "dtype": mst.uint8, "device": device}
    expected = Image.fromarray(NOISE).resize((104, 75), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(preprocess(NOISE, 75, **options)[0].numpy()[0].astype(int), expected, atol=2)
    with pytest.raises(ValueError, match="one at a time"):
        preprocess([NOISE, NOISE[:100]], 75, **options)


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
@pytest.mark.parametrize(("orientation", "size"), [(1, (208, 150)), (3, (208, 150)), (6, (150, 208))])
def test_a_picture_knows_its_upright_size(form, orientation, size):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(NOISE).save(file, form, exif=exif)
    picture = Picture(file.getvalue())
    assert (picture.width, picture.height) == read_size(io.BytesIO(file.getvalue()), "a file") == size
