import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image
from vision import shapes

import mstensor as mst
from mstensor._cli import detect as command
from mstensor._cli.main import main
from mstensor.vision import Detection, Nv12Frame, decode, draw, preprocess


def street_as_nv12():
    planar = cv2.cvtColor(shapes.street(), cv2.COLOR_RGB2YUV_I420).reshape(6, -1)
    return Nv12Frame(planar[:4].tobytes() + planar[4:].T.tobytes(), 1700, 1080)


@pytest.mark.parametrize(("name", "shape"), [("detector.onnx", (1, 84, 8400)), ("detector-v5.onnx", (1, 25200, 85))])
def test_finds_the_shapes_where_they_were_drawn(samples, device, name, shape):
    model = mst.Model(samples / name, device=device)
    for image in (samples / "street.jpg", street_as_nv12()):
        before = mst.stats().gpu_dispatches
        tensor, letterbox = preprocess(image, device=device)
        (output,) = model.predict(tensor)
        assert output.shape == shape
        shapes.assert_finds_the_shapes([(each.class_id, each.box) for each in decode(output, letterbox)[0]])
        assert mst.stats().gpu_dispatches - before == (3 if device == "gpu" else 0)


def test_draw_outlines_and_labels_a_copy():
    picture, found = np.full((200, 300, 3), (10, 20, 30), np.uint8), [Detection((50, 60, 250, 160), 0.9, 1)]
    drawn = draw(picture, found)
    changed = (drawn != picture).any(axis=2)
    assert changed[[60, 160], 50:251].all()
    assert changed[60:161, [50, 250]].all()
    assert changed[50:60, 50:80].all()
    assert not changed[62:159, 52:249].any()
    assert not np.array_equal(draw(picture, found, ["cat", "狗"]), drawn)
    np.testing.assert_array_equal(draw(picture[:, :, ::-1], found, color="bgr"), drawn[:, :, ::-1])
    np.testing.assert_array_equal(draw(picture, []), picture)


def test_draw_keeps_a_label_in_the_picture():
    drawn = draw(np.zeros((100, 100), np.uint8), [Detection((95, -1e30, 1e30, 5), 0.9, 0)])
    assert drawn[:10, 70:95].any()


def test_draw_refusals():
    picture, found = np.zeros((9, 9), np.uint8), [Detection((1, 1, 5, 5), 0.9, 2)]
    with pytest.raises(mst.MSTensorError, match="class 2, got only 2 labels"):
        draw(picture, found, ["a", "b"])
    with pytest.raises(mst.MSTensorError, match="one image's detections"):
        draw(picture, [found])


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
    (tmp_path / "labels.txt").write_text("红\r\nvert\r\nblau\r\n\r\n", encoding)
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
