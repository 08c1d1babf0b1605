import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vision import recipes

import mstensor as mst
from mstensor._backends.gpu.transfers import Transfers
from mstensor.vision import Detection, Letterbox, decode

heads = pytest.mark.parametrize("head", ["v5", "v8"])


def random_output(seed, head, images, boxes, classes):
    """Boxes crowded enough to overlap often. About one in ten scores above 0.25."""
    rng = np.random.default_rng(seed)
    table = rng.random((images, boxes, 5 + classes), np.float32)
    table[..., :4] = table[..., :4] * (200, 200, 100, 100) + 40
    table[..., 4] **= 12
    return table if head == "v5" else as_v8(table)


def as_v8(table):
    return np.concatenate([table[..., :4], table[..., 5:] * table[..., 4:5]], axis=2).transpose(0, 2, 1).copy()


def written(head, device, *rows):
    """An output from rows of cx, cy, w, h and the score of each class."""
    table = np.insert(np.array([rows], np.float32), 4, 1, axis=2)
    return mst.tensor(table if head == "v5" else as_v8(table), device=device)


def assert_agrees(found, outputs, head, **options):
    assert len(found) == len(outputs)
    for detections, output in zip(found, outputs, strict=True):
        rows = np.reshape([[*box, score, class_id] for box, score, class_id in detections], (-1, 6))
        np.testing.assert_allclose(rows, recipes.detections(output, head, **options), rtol=1e-6, atol=1e-4)


@heads
@given(
    seed=st.integers(0, 999),
    sizes=st.tuples(st.integers(1, 3), st.integers(1, 1500), st.integers(1, 9)),
    confidence=st.sampled_from([0, 0.001, 0.25, 0.9]),
    iou=st.sampled_from([0, 0.2, 0.45, 0.7, 1]),
    limit=st.sampled_from([1, 20, 300, 5000]),
)
def test_agrees_with_opencv(device, head, seed, sizes, confidence, iou, limit):
    output = random_output(seed, head, *sizes)
    tensor = mst.tensor(output, device=device)
    found = decode(tensor, confidence=confidence, iou=iou, max_detections=limit, head=head)
    assert_agrees(found, output, head, confidence=confidence, iou=iou, limit=limit)


@pytest.mark.parametrize(("head", "boxes", "classes"), [("v5", 25200, 80), ("v8", 8400, 80), ("v8", 8400, 1)])
def test_the_gpu_scores_and_keeps_the_output(monkeypatch, head, boxes, classes):
    output = random_output(1, head, 1, boxes, classes)
    tensor, downloaded, download = mst.tensor(output, device="gpu"), [], Transfers.download
    monkeypatch.setattr(Transfers, "download", lambda *args: downloaded.append(args[2].size) or download(*args))
    before = mst.stats()
    assert_agrees(decode(tensor), output, head)
    assert mst.stats().gpu_dispatches > before.gpu_dispatches
    assert mst.stats().host_fallbacks == before.host_fallbacks
    assert 0 < sum(downloaded) < 2 * boxes + output.size / 4


@heads
def test_a_batch_larger_than_a_binding(paged_gpu, head):
    output = random_output(2, head, 3, 1000, 20)
    before = mst.stats().host_fallbacks
    assert_agrees(decode(mst.tensor(output, device=paged_gpu)), output, head)
    assert mst.stats().host_fallbacks == before


@heads
def test_the_last_of_very_many_classes(device, head):
    classes = 70_000
    before = mst.stats().host_fallbacks
    found = decode(written(head, device, [5, 5, 2, 2, *[0] * (classes - 1), 0.5]), head=head)
    assert found == [[Detection((4, 4, 6, 6), 0.5, classes - 1)]]
    assert mst.stats().host_fallbacks == before


@heads
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_floats_and_plain_arrays(device, head, dtype):
    output = random_output(3, head, 2, 300, 4).astype(dtype)
    assert_agrees(decode(mst.tensor(output, device=device)), output, head)
    assert_agrees(decode(np.asfortranarray(output)), output, head)


@heads
@pytest.mark.parametrize("per_field", [False, True])
def test_quantised(device, head, per_field):
    output = random_output(4, head, 1, 400, 4)
    axis = 2 if head == "v5" else 1
    if not per_field:  # One scale serves only a model that gives its boxes as fractions.
        output.swapaxes(axis, 0)[:4] /= 640
    quantised = mst.quantize(mst.tensor(output, device=device), axis=axis if per_field else None)
    zero_points, scales = np.float32([(each.zero_point, each.scale) for each in quantised.quant_params]).T
    real = ((quantised.numpy().swapaxes(axis, 2) - zero_points) * scales).swapaxes(axis, 2)
    with mst.graph_mode():
        found = decode(quantised, classes=4)
    assert found[0]
    assert_agrees(found, real, head)


@heads
def test_thresholds_and_classes(device, head):
    def classes_found(*rows, **options):
        return [each.class_id for each in decode(written(head, device, *rows), head=head, **options)[0]]

    assert classes_found([5, 5, 2, 2, 0.25, 0]) == []
    half_overlapping = [4, 4, 8, 8, 0.9, 0], [4, 2, 8, 4, 0.8, 0]
    assert classes_found(*half_overlapping, iou=0.5) == [0, 0]
    assert classes_found(*half_overlapping, iou=0.49) == [0]
    assert classes_found([4, 4, 8, 8, 0.8, 0], [4, 4, 8, 8, 0, 0.9]) == [1, 0]
    assert classes_found([4, 4, 8, 8, 0.8, 0.8]) == [0]


@heads
def test_boxes_that_are_not_numbers_are_left_out(device, head):
    rows = [np.nan, 5, 2, 2, 0.9, 0], [5, 5, np.inf, 2, 0.9, 0], [5, 5, 2, 2, 0.9, np.nan], [5, 5, 2, 2, 0.5, 0]
    assert decode(written(head, device, *rows), head=head) == [[Detection((4, 4, 6, 6), 0.5, 0)]]
    assert decode(written(head, device, *rows[:3]), head=head) == [[]]


def test_a_crowd_of_better_boxes_hides_no_object(device):
    rows = [[5, 5, 2, 2, 0.9]] * 29_999 + [[50, 50, 2, 2, 0.3], [90, 90, 2, 2, 0.5]]
    assert [each.box[0] for each in decode(written("v8", device, *rows), head="v8")[0]] == [4, 89, 49]


def test_boxes_go_back_to_their_pictures(device):
    output = mst.concat([written("v8", device, [320, 320, 100, 400, 0.5])] * 2)
    letterboxes = [Letterbox(1920, 1080, 1 / 3, 0, 140, 640, 360), Letterbox(160, 320, 2, 160, 0, 320, 640)]
    wide, tall = decode(output, letterboxes)
    assert wide[0].box == pytest.approx((810, 0, 1110, 1080))
    assert tall[0].box == pytest.approx((55, 60, 105, 260))
    assert decode(output, letterboxes[0]) == [wide, wide]


@pytest.mark.parametrize(("shape", "found"), [((2, 84, 8400), [[], []]), ((1, 0, 85), [[]]), ((0, 84, 8400), [])])
def test_no_detections(device, shape, found):
    assert decode(mst.zeros(shape, device=device)) == found


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        ((1, 84, 84), {}, r"head=.*\(1, 84, 84\)"),
        ((1, 84, 21), {}, "head="),
        ((1, 1207, 2100), {}, "head="),
        ((84, 8400), {}, r"got \(84, 8400\)"),
        ((1, 4, 5), {}, r"got \(1, 4, 5\)"),
        ((1, 4, 8400), {"head": "v8"}, r"4 \+ classes"),
        ((1, 6, 100), {"head": "v7"}, "'v7'"),
        ((1, 6, 100), {"confidence": 25}, "confidence from 0 to 1, got 25"),
        ((1, 6, 100), {"iou": float("nan")}, "iou from 0 to 1"),
        ((1, 6, 100), {"max_detections": 0}, "1 or more"),
        ((1, 6, 100), {"letterbox": []}, "each of 1 images, got 0"),
        ((1, 6, 100), {"letterbox": (640, 480)}, "Letterbox"),
    ],
)
def test_refusals(shape, options, words):
    with pytest.raises(mst.MSTensorError, match=words):
        decode(np.zeros(shape, np.float32), **options)


def test_outputs_of_the_wrong_type():
    with pytest.raises(TypeError, match="int8 without quant_params"):
        decode(np.zeros((1, 6, 100), np.int8))
    with pytest.raises(TypeError, match="got list"):
        decode(np.zeros((1, 6, 100)).tolist())
    with pytest.raises(ValueError, match="got nan"):
        decode(np.full((1, 84, 8400), np.nan))
