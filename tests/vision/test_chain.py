import cv2
import numpy as np
import pytest
from vision import shapes

import mstensor as mst
from mstensor.vision import Detection, Nv12Frame, decode, draw, preprocess


def street_as_nv12():
    planar = cv2.cvtColor(shapes.street(), cv2.COLOR_RGB2YUV_I420).reshape(6, -1)
    return Nv12Frame(planar[:4].tobytes() + planar[4:].T.tobytes(), 1700, 1080)


@pytest.mark.parametrize(("name", "shape"), [("detector.onnx", (1, 84, 8400)), ("detector-v5.onnx", (1, 25200, 85))])
def test_finds_the_shapes_where_they_were_drawn(samples, device, name, shape):
    model = mst.Model(samples / name, device=device, providers="CPUExecutionProvider")
    for image in (samples / "street.jpg", street_as_nv12()):
        before = mst.stats()
        tensor, letterbox = preprocess(image, device=device)
        (output,) = model.predict(tensor)
        assert output.shape == shape
        shapes.assert_finds_the_shapes([(each.class_id, each.box) for each in decode(output, letterbox)[0]])
        after = mst.stats()
        assert (after.gpu_dispatches > before.gpu_dispatches) == (device == "gpu")
        assert after.host_fallbacks == before.host_fallbacks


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
