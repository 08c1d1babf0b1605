"""`mstensor detect`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from vision import recipes, shapes
from vision.test_heads import BOX, POINTS, export

import mstensor as mst
from mstensor._cli import pictures as command
from mstensor._cli.main import main

LITE_SAMPLES = Path(__file__).parents[1] / "models" / "lite" / "samples"


@pytest.fixture
def detect(samples, tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with `street.jpg`, and gives its status, its lines and its standard error."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(samples / "street.jpg", tmp_path)

    def run(*arguments, model=samples / "detector.onnx"):
        status = main(["detect", str(model), *arguments])
        out, err = capsys.readouterr()
        return status, list(map(json.loads, out.splitlines())), err

    return run


def assert_describes_the_street(line):
    assert (line["width"], line["height"]) == (1700, 1080)
    shapes.assert_finds_the_shapes([(each["class_id"], each["box"]) for each in line["detections"]])


def test_detect_prints_and_annotates(detect, device):
    status, (line,), _ = detect("street.jpg", "--out", "out", "--device", device)
    assert (status, line["image"], line["annotated"]) == (0, "street.jpg", "out/street.jpg")
    assert_describes_the_street(line)
    assert {each["label"] for each in line["detections"]} == {"red", "green", "blue"}
    tag = np.asarray(Image.open("out/street.jpg"))[500:515, 130:200]
    assert np.ptp(tag.mean(axis=(0, 1))) > 50  # The ground there is grey.


def test_detect_follows_the_models_input(detect, tmp_path):
    (model := tmp_path / "bytes.onnx").write_bytes(shapes.detector("v5", "NHWC", "uint8"))
    assert_describes_the_street(detect("street.jpg", model=model)[1][0])


def test_detect_goes_on_past_a_bad_picture(detect, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "_SECONDS_BETWEEN_REPORTS", 0)
    (tmp_path / "deep").mkdir()
    shutil.copy("street.jpg", "deep/街道.JPG")
    for name in ("broken.png", "._street.jpg", "notes.txt"):
        (tmp_path / name).write_text("no picture")
    status, lines, err = detect(".", "absent.jpg")
    assert status == 1
    assert [(line["image"], "error" in line) for line in lines] == [
        ("broken.png", True),
        ("deep/街道.JPG", False),
        ("street.jpg", False),
        ("absent.jpg", True),
    ]
    assert "broken.png" in err
    assert "4 of 4 pictures" in err


def test_detect_ends_quietly_when_its_reader_does(samples):
    arguments = [sys.executable, "-m", "mstensor", "detect", samples / "detector.onnx", samples, "--device", "cpu"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_detect_replaces_no_file(detect, tmp_path):
    original = (tmp_path / "street.jpg").read_bytes()
    (tmp_path / "other").mkdir()
    shutil.copy("street.jpg", "other")
    _, lines, _ = detect("street.jpg", "other/street.jpg", "--out", ".")
    assert [line["annotated"] for line in lines] == ["street-2.jpg", "street-3.jpg"]
    assert (tmp_path / "street.jpg").read_bytes() == original


def test_detect_leaves_out_its_earlier_results(detect):
    assert [len(detect(".", "--out", "out")[1]) for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_detect_reads_labels_as_windows_saves_them(detect, tmp_path, encoding):
    (tmp_path / "labels.txt").write_text("红\r\nvert\r\nblau\r\n" + "-\r\n" * 77 + "\r\n", encoding)
    found = detect("street.jpg", "--labels", "labels.txt")[1][0]["detections"]
    assert {each["label"] for each in found} == {"红", "vert", "blau"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["street.jpg", "--confidence", "50"], "from 0 to 1, got 50"),
        (["street.jpg", "--out", "street.jpg"], "exists: 'street.jpg'"),
        (["street.jpg", "--labels", "absent.txt"], "absent.txt"),
        (["empty"], "found none"),
    ],
)
def test_detect_refusals(detect, tmp_path, arguments, words):
    (tmp_path / "empty").mkdir()
    status, lines, err = detect(*arguments)
    assert (status, lines) == (1, [])
    assert words in err


@pytest.fixture
def exported(tmp_path):
    """Writes a model that gives these outputs for any picture, with metadata as Ultralytics stores it."""

    def write(*outputs, **metadata):
        op = shapes.Graph()
        ports = [(op("Identity", each, name=f"output{at}"), "float32", each.shape) for at, each in enumerate(outputs)]
        stored = {key: str(value) for key, value in metadata.items()}
        (path := tmp_path / "exported.onnx").write_bytes(
            op.model([("images", "float32", [1, 3, 640, 640])], ports, **stored)
        )
        return path

    return write


NAMES = {0: "cat", 1: "dog"}
STREET_BOX = pytest.approx([265.6, 10.6, 531.2, 435.6], abs=0.11)  # BOX, less 116 of padding and times 1700 / 640.


@pytest.mark.parametrize("metadata", [{"end2end": True}, {"end2end": False, "args": {"batch": 1, "nms": True}}])
def test_detect_knows_an_end_to_end_export_by_its_metadata(detect, exported, metadata):
    output = export("end2end", 300, 2, [(BOX, 0.875, 1)], background=False)
    (found,) = detect("street.jpg", model=exported(output, task="detect", names=NAMES, **metadata))[1][0]["detections"]
    assert found == {"box": STREET_BOX, "score": 0.875, "class_id": 1, "label": "dog"}
    status, _, err = detect("street.jpg", model=exported(output))
    assert status == 1
    assert "head='end2end'" in err
    assert "--head" in err
    assert detect("street.jpg", "--head", "end2end", model=exported(output))[1][0]["detections"][0]["box"] == STREET_BOX


@pytest.mark.parametrize(
    ("metadata", "arguments"), [({"task": "pose", "kpt_shape": [5, 3], "names": NAMES}, []), ({}, ["--keypoints", "5"])]
)
def test_detect_finds_poses(detect, exported, device, metadata, arguments):
    model = exported(export("v8", 8400, 2, [(BOX, 0.875, 1, POINTS[:5])], 15), **metadata)
    (found,) = detect("street.jpg", "--out", "out", "--device", device, *arguments, model=model)[1][0]["detections"]
    assert (found["box"], found["class_id"]) == (STREET_BOX, 1)
    np.testing.assert_allclose(found["keypoints"], (POINTS[:5] - (0, 116, 0)) * (1700 / 640, 1700 / 640, 1), atol=0.06)


@pytest.mark.parametrize("metadata", [{"task": "segment", "names": NAMES}, {}])
def test_detect_finds_masks(detect, exported, metadata):
    prototypes = np.full((1, 32, 160, 160), -1, np.float32)
    prototypes[..., 40:60, 30:40] = 1
    model = exported(prototypes, export("v8", 8400, 2, [(BOX, 0.875, 1, [3] * 32)], 32), **metadata)
    (found,) = detect("street.jpg", "--out", "out", model=model)[1][0]["detections"]
    (outline,) = found["outlines"]
    assert cv2.boundingRect(np.int32(outline)) == pytest.approx((319, 117, 106, 212), abs=1)
    assert found["area"] == pytest.approx(106 * 212, rel=0.01)


def test_detect_takes_no_map_of_features_for_prototypes(detect, exported):
    model = exported(export("v8", 8400, 80, [(BOX, 0.875, 70)]), np.ones((1, 64, 20, 20), np.float32))
    (found,) = detect("street.jpg", model=model)[1][0]["detections"]
    assert found == {"box": STREET_BOX, "score": 0.875, "class_id": 70, "label": "70"}


@pytest.mark.parametrize(("task", "words"), [("classify", "mstensor classify"), ("obb", "got 'obb'")])
def test_detect_refuses_other_tasks(detect, exported, task, words):
    status, _, err = detect("street.jpg", model=exported(np.zeros((1, 20, 100)), task=task))
    assert (status, words in err) == (1, True)


@pytest.mark.parametrize("count", [79, 81])
@pytest.mark.parametrize(
    ("head", "boxes", "transposed"), [("v8", 8400, False), ("v8", 8400, True), ("v5", 25200, False)]
)
def test_detect_refuses_a_count_of_labels_that_is_not_the_models(
    detect, exported, tmp_path, count, head, boxes, transposed
):
    (tmp_path / "labels.txt").write_text("thing\n" * count)
    model = exported(export(head, boxes, 80, [(BOX, 0.875, 1)], transposed=transposed))
    status, lines, err = detect("street.jpg", "--labels", "labels.txt", model=model)
    assert (status, lines) == (1, [])
    assert f"the {count} labels in 'labels.txt'" in err


def test_detect_takes_a_lite_model_with_an_nhwc_input(detect):
    model = LITE_SAMPLES / "yolov5" / "model.ms"
    levels = recipes.letterbox(np.asarray(Image.open("street.jpg")), 64, 48)
    output = mst.Model(model, device="cpu").predict(levels[None].astype(np.float32) / 255)[0].numpy()[0]
    expected = recipes.detections(output, "v5", confidence=0.1)
    found = detect("street.jpg", "--confidence", "0.1", model=model)[1][0]["detections"]
    assert len(expected) > 3
    np.testing.assert_allclose([each["score"] for each in found], expected[:, 4], atol=1e-4)
