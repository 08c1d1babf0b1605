"""Every kind of export is read right or refused, and never misread."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import on_the_adapter

import mstensor as mst
from mstensor.vision import Detection, Letterbox, Pose, Segment, decode, decode_masks, decode_poses, draw, nms

BOX = (100, 120, 200, 280)
WIDE = Letterbox(1920, 1080, 1 / 3, 0, 140, 640, 360)


def export(head, boxes, classes, found=(), extras=0, background=True, transposed=False):
    """An output with the statistics of a trained model's. Each of `found` is a box, a score, a class and extras.

    No loss teaches v5 the classes of the background, so its class scores are loud there, where v8's are faint.
    """
    rng = np.random.default_rng(boxes)
    corners = np.sort(rng.uniform(0, 640, (boxes, 2, 2)), axis=1).reshape(-1, 4) * background
    faint = 10 ** rng.uniform(-7, -3, (boxes, classes + 1)) * background
    scores = {
        "v5": np.column_stack([faint[:, 0], rng.dirichlet(np.ones(classes), boxes) * background]),
        "v8": faint[:, 1:],
        "end2end": np.column_stack([faint[:, 0], rng.integers(classes, size=boxes) * background]),
    }[head]
    tail = rng.uniform(0, 1, (boxes, extras)) * background
    for row, (box, score, class_id, *its_extras) in enumerate(found):
        corners[row], tail[row] = box, np.ravel(its_extras)
        one_hot = np.eye(classes)[class_id]
        scores[row] = {"v5": [score, *one_hot], "v8": score * one_hot, "end2end": [score, class_id]}[head]
    if head != "end2end":
        corners = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    table = np.hstack([corners, scores, tail]).astype(np.float32)
    return (table.T if (head == "v8") != transposed else table)[None].copy()


@pytest.mark.parametrize("background", [True, False])
@pytest.mark.parametrize(
    ("head", "boxes", "classes", "class_id", "transposed"),
    [
        ("end2end", 300, 80, 17, False),
        ("end2end", 300, 1, 0, False),
        ("end2end", 100, 80, 0, False),
        ("v8", 8400, 1, 0, True),
        ("v8", 5040, 80, 0, False),
        ("v8", 6300, 2, 1, False),
        ("v5", 25200, 79, 5, False),
        ("v5", 25200, 1, 0, False),
        ("v5", 8400, 80, 3, False),  # As YOLOX has it.
    ],
)
def test_the_head_is_told_unasked(device, head, boxes, classes, class_id, transposed, background):
    for found in ([Detection(BOX, 0.875, class_id)], []):
        output = mst.tensor(export(head, boxes, classes, found, 0, background, transposed), device=device)
        for options in ({}, {"classes": classes}, {"head": head}, {"confidence": 0.8}, {"confidence": 0.01}):
            with on_the_adapter(device):
                assert decode(output, **options) == [found]


@pytest.mark.parametrize("background", [True, False])
@pytest.mark.parametrize(
    ("boxes", "classes", "class_id"),
    [(8400, 80, 17), (8400, 80, 0), (8400, 2, 0), (8400, 2, 1), (6300, 3, 2), (500, 3, 1)],
)
def test_a_transposed_v8_is_read_by_its_head_or_classes_and_never_guessed(device, boxes, classes, class_id, background):
    for score, confidence in [(0.875, 0.25), (0.125, 0.05)]:
        found = [Detection(BOX, score, class_id)]
        output = mst.tensor(export("v8", boxes, classes, found, 0, background, transposed=True), device=device)
        with on_the_adapter(device):
            assert decode(output, confidence=confidence, head="v8") == [found]
            assert decode(output, confidence=confidence, classes=classes) == [found]
        with pytest.raises(ValueError, match="head='v8'"):
            decode(output, confidence=confidence)


def plain_v5(seed):
    """A table of boxes on one of the backgrounds that models and test programs have, and whether that is a model's."""
    rng = np.random.default_rng(seed)
    boxes, classes = rng.choice([100, 300, 1000, 1575, 2100]), rng.choice([1, 2, 20])
    objectness, others = [(1e-3, 1), (0.05, 1), (0.2, 1), (0, 0), (0.01, 0), (0.1, 0.1)][seed % 6]
    table = rng.random((boxes, 5 + classes), np.float32) * np.float32(
        [640, 640, 90, 90, objectness, *[others] * classes]
    )
    for row in rng.choice(boxes, rng.integers(4)):
        table[row, :5] = *rng.uniform(100, 600, 2), *rng.uniform(9, 90, 2), rng.random()
        table[row, 5 + rng.integers(classes)] = rng.choice([1, rng.random()])
    return table, others == 1


def test_the_usual_layouts_are_never_read_as_another_head():
    """A v5 asks only if it could be a transposed v8, oriented boxes or RT-DETR as well."""
    asked = 0
    for seed in range(300):
        table, is_trained = plain_v5(seed)
        columns = np.hstack([table[:, :4], table[:, 5:] * table[:, 4:5]]).T[None]
        assert decode(columns) == decode(columns, head="v8")
        try:
            assert decode(table[None]) == decode(table[None], head="v5", classes=table.shape[1] - 5)
        except mst.MSTensorError:
            assert not (is_trained and table.shape == (1575, 25))
            asked += 1
    assert asked < 110


@pytest.mark.parametrize("head", ["v5", "v8"])
def test_a_named_head_with_more_classes_than_boxes(head):
    found = [Detection(BOX, 0.875, 150)]
    assert decode(export(head, 10, 200, found, background=False), head=head) == [found]


def test_an_objectness_that_is_always_one():
    """As YOLOv6 exports it."""
    output = np.insert(export("v8", 8400, 80, [(BOX, 0.875, 3)], transposed=True), 4, 1, axis=2)
    assert decode(output) == [[Detection(BOX, 0.875, 3)]]


@pytest.mark.parametrize("boxes", [5040, 6300])
def test_two_labels_for_one_object_are_no_objectness(boxes):
    output = export("v8", boxes, 80, [(BOX, 0.875, 0)])
    output[0, 10, 0] = 0.75
    assert decode(output) == [[Detection(BOX, 0.875, 0)]]


@pytest.mark.parametrize("background", [True, False])
@pytest.mark.parametrize(
    ("head", "boxes", "classes", "transposed"),
    [("v5", 25200, 80, True), ("end2end", 20, 80, False)],
)
def test_what_could_be_two_heads_asks_which(device, head, boxes, classes, transposed, background):
    found = [Detection(BOX, 0.875, 17)]
    output = mst.tensor(export(head, boxes, classes, found, 0, background, transposed), device=device)
    with pytest.raises(ValueError, match=f"head='{head}'"):
        decode(output)
    assert decode(output, head=head) == [found]


def test_class_1_of_two_is_never_taken_for_a_score():
    assert decode(export("end2end", 300, 2), classes=2) == [[]]
    with pytest.raises(ValueError, match="head='end2end'"):
        decode(export("end2end", 20, 2, [(BOX, 0.875, 1)], background=False), classes=2)


@pytest.mark.parametrize("classes", [1, 3, 80])
def test_a_transposed_yolox_asks(classes):
    found = [Detection(BOX, 0.875, 0)]
    output = export("v5", 8400, classes, found, transposed=True)
    with pytest.raises(ValueError, match="head='v5'"):
        decode(output)
    assert decode(output, head="v5") == [found]


@pytest.mark.parametrize("power", [1, 4, 8, 20, 40, 100, 1000])
def test_noise_in_columns_is_v8(power):
    output = export("v8", 8400, 80)
    output[0, 4:] = np.random.default_rng(power).random((80, 8400)) ** power
    assert decode(output) == decode(output, head="v8")


@pytest.mark.parametrize("head", [None, "v5"])
def test_boxes_that_were_never_decoded_are_refused(head):
    output = export("v5", 3549, 80, [(BOX, 0.875, 3)])
    output[0, :, :4] = np.random.default_rng(0).uniform(-1, 4, (3549, 4))
    with pytest.raises(ValueError, match="recipe='yolox' to preprocess, and head='yolox'"):
        decode(output, WIDE, head=head)


def test_a_low_objectness_could_be_a_second_class():
    output = export("v5", 8400, 80, [(BOX, 0.125, 3)], background=False)
    with pytest.raises(ValueError, match="head='v5' if its fifth field is an objectness"):
        decode(output)
    assert decode(output, head="v5") == [[]]
    assert decode(output, classes=81) == [[Detection(BOX, 1, 4)]]


def test_class_1_alone_could_be_a_score():
    output = export("end2end", 300, 2, [(BOX, 0.875, 1)], background=False)
    with pytest.raises(ValueError, match="head='end2end', head='v5' for one class"):
        decode(output)
    assert decode(output, classes=80) == decode(output, head="end2end") == [[Detection(BOX, 0.875, 1)]]


def test_end_to_end_boxes_are_sorted_and_limited_but_not_suppressed(device):
    found = [(BOX, 0.5, 7), (BOX, 0.75, 7), (BOX, 0.625, 7), (BOX, 0.25, 7)]
    output = export("end2end", 300, 80, found, background=False)
    output[0, 4:] = -1
    (boxes,) = decode(mst.tensor(output, device=device), WIDE, max_detections=2)
    assert [each.score for each in boxes] == [0.75, 0.625]
    assert boxes[0].box == pytest.approx((300, 0, 600, 420))


COEFFICIENTS = np.linspace(-2.5, 2.5, 32)
POINTS = np.column_stack([np.arange(17) * 5 + 110, np.arange(17) * 8 + 130, np.arange(17) / 16])


@pytest.mark.parametrize(
    ("output", "options", "words"),
    [
        (export("v8", 8400, 80, [(BOX, 0.9, 1, COEFFICIENTS)], 32), {}, "0 to 1 .* got -2.5.*decode_masks"),
        (export("v5", 25200, 80, [(BOX, 0.9, 1, COEFFICIENTS)], 32), {}, "decode_masks"),
        (export("end2end", 300, 80, [(BOX, 0.9, 1, COEFFICIENTS)], 32), {}, "decode_masks"),
        (export("v8", 8400, 1, [(BOX, 0.9, 0, POINTS)], 51), {}, "decode_poses"),
        (export("v8", 8400, 80, extras=32), {"classes": 80}, "with 80 classes, got .*decode_masks"),
        (export("v8", 8400, 80) - 9, {}, "scores from 0 to 1"),
        (export("end2end", 300, 80, [(BOX, 0.9, 17)]), {"head": "v5"}, "scores from 0 to 1.*'end2end'"),
        (export("end2end", 300, 80, [(BOX, 0.9, 17)]), {"classes": 17}, "classes from 0 to 16 .* got 17"),
        (export("end2end", 300, 80, [((300, 300, 20, 20), 0.9, 17)]), {}, "corners"),
        (export("v8", 8400, 2, [(BOX, 0.9, 0)], transposed=True), {"head": "end2end", "confidence": 0}, "whole"),
        (export("v8", 8400, 80), {"head": "end2end"}, r"\(images, boxes, 6\)"),
        (export("v8", 8400, 80), {"classes": 79}, "with 79 classes"),
        (export("v8", 8400, 80, [(BOX, 0.9, 1)], transposed=True), {"classes": 79}, r"classes \(not 79\)"),
        (export("v5", 25200, 80, [(BOX, 0.9, 1)]), {"classes": 81}, r"classes \(not 81\)"),
        (export("v8", 8400, 80, [(np.divide(BOX, 640), 0.9, 1)]), {"letterbox": WIDE}, "fractions"),
        (export("v8", 8400, 80), {"classes": 0}, "1 or more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_does_not_fit_says_what_to_pass(device, output, options, words):
    with pytest.raises(mst.MSTensorError, match=words):
        decode(mst.tensor(output, device=device), **options)


@pytest.mark.parametrize("fit", ["letterbox", "stretch", "crop"])
def test_boxes_go_back_through_every_fit(fit):
    picture = np.zeros((600, 1000), np.uint8)
    picture[200:350, 400:700] = 255
    tensor, letterbox = mst.vision.preprocess(picture, (320, 256), fit=fit, pad_value=0, device="cpu")
    x, y, width, height = cv2.boundingRect((tensor.numpy()[0, 0] > 0.5).astype(np.uint8))
    (found,) = decode(export("v8", 1680, 3, [((x, y, x + width, y + height), 0.9, 1)]), letterbox)[0]
    assert found.box == pytest.approx((400, 200, 700, 350), abs=3)


FORMS = pytest.mark.parametrize(
    ("head", "boxes", "transposed"),
    [("v8", 8400, False), ("v8", 8400, True), ("v5", 25200, False), ("end2end", 300, False)],
)


@FORMS
def test_poses(device, head, boxes, transposed):
    output = export(head, boxes, 1, [(BOX, 0.875, 0, POINTS)], 51, transposed=transposed)
    batch = mst.tensor(np.concatenate([export(head, boxes, 1, [], 51, transposed=transposed), output]), device=device)
    with on_the_adapter(device):
        nobody, (pose,) = decode_poses(batch, WIDE)
    assert (nobody, pose.score, pose.class_id) == ([], 0.875, 0)
    assert pose.box == pytest.approx((300, 0, 600, 420))
    np.testing.assert_allclose(pose.keypoints, ((POINTS - (0, 140, 0)) * (3, 3, 1)).clip(0), atol=1e-4)


def test_poses_of_other_keypoints_and_classes():
    points = np.arange(60).reshape(30, 2) + 100
    output = export("v8", 8400, 4, [(BOX, 0.875, 2, points)], 60)
    assert decode_poses(output, keypoints=(30, 2)) == [[Pose(BOX, 0.875, 2, tuple((*each, 1) for each in points))]]
    for wrong in (17, 20, 40, (30, 4), 0):
        with pytest.raises(ValueError, match="keypoints"):
            decode_poses(output, keypoints=wrong)


def smooth_prototypes(height, width):
    coarse = np.random.default_rng(0).normal(size=(32, 9, 9)).astype(np.float32)
    return np.stack([cv2.resize(each, (width, height), interpolation=cv2.INTER_CUBIC) for each in coarse])[None]


@FORMS
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_masks_match_opencvs_enlargement(device, head, boxes, transposed, layout):
    found = [((100, 150, 400, 480), 0.875, 5, COEFFICIENTS), ((500, 100, 700, 300), 0.5, 0, -COEFFICIENTS)]
    output, prototypes = export(head, boxes, 80, found, 32, transposed=transposed), smooth_prototypes(160, 160)
    given = prototypes.transpose(0, 2, 3, 1) if layout == "NHWC" else prototypes
    (segments,) = decode_masks(
        mst.tensor(output, device=device), mst.tensor(given, device=device), WIDE, classes=80 if transposed else None
    )
    assert [each[1:3] for each in segments] == [each[1:3] for each in found]
    for segment, (*_, coefficients) in zip(segments, found, strict=True):
        sums = cv2.resize(np.tensordot(coefficients, prototypes[0], 1), (1920, 1920))[420:1500]
        x1, y1, x2, y2 = segment.box
        ys, xs = np.ogrid[:1080, :1920]
        expected = (sums > 0) & (xs >= x1) & (xs < x2) & (ys >= y1) & (ys < y2)
        assert expected.sum() > 50_000
        assert segment.mask.dtype == bool
        assert not ((segment.mask != expected) & (np.abs(sums) > 1e-3)).any()


@pytest.mark.parametrize("fit", ["letterbox", "stretch", "crop", None])
def test_a_mask_lands_on_its_object_through_every_fit(fit):
    disc = np.zeros((320, 256) if fit is None else (601, 997), np.uint8)
    cv2.circle(disc, (disc.shape[1] // 2 + 20, disc.shape[0] // 2), 100, 255, cv2.FILLED)
    tensor, letterbox = mst.vision.preprocess(disc, (320, 256), fit=fit or "stretch", pad_value=0, device="cpu")
    prototypes = cv2.resize(tensor.numpy()[0, 0], (64, 80), interpolation=cv2.INTER_AREA)[None, None] - 0.5
    output = export("v8", 1680, 3, [((0, 0, 256, 320), 0.9, 1, [1])], 1)
    (segment,) = decode_masks(output, prototypes, fit and letterbox)[0]
    assert (segment.mask != (disc > 0)).sum() < 0.03 * (disc > 0).sum()


def test_mask_refusals():
    output, prototypes = export("v8", 8400, 80, extras=32), smooth_prototypes(160, 160)
    for arguments, words in [
        ((prototypes, output), "prototypes of 4"),
        ((output, prototypes.repeat(2, 0)), "as many images"),
        ((output, prototypes[:, :, :96], WIDE), "cover the input"),
        ((output, None), "as the prototypes, got NoneType"),
    ]:
        with pytest.raises(mst.MSTensorError, match=words):
            decode_masks(*arguments)


def test_draw_tints_a_mask():
    picture, mask = np.full((200, 300, 3), 10, np.uint8), np.zeros((200, 300), bool)
    mask[100:120, 100:200] = True
    plain = draw(picture, [Detection((50, 60, 250, 160), 0.9, 1)])
    tinted = draw(picture, [Segment((50, 60, 250, 160), 0.9, 1, mask)])
    np.testing.assert_array_equal((tinted != plain).any(axis=2), mask)
    with pytest.raises(ValueError, match="give decode_masks the letterbox"):
        draw(picture[1:], [Segment((50, 60, 250, 160), 0.9, 1, mask)])


def test_draw_takes_labels_by_number():
    picture, found = np.zeros((200, 300), np.uint8), [Detection((50, 60, 250, 160), 0.9, 2)]
    np.testing.assert_array_equal(draw(picture, found, {2: "cat"}), draw(picture, found, ["", "", "cat"]))
    with pytest.raises(ValueError, match="a label for class 2"):
        draw(picture, found, dict.fromkeys([0, 1, 3], "cat"))


def test_draw_joins_the_keypoints_that_are_seen():
    points = [(20.0, 190.0, 0.0)] * 17
    points[5], points[7], points[16], points[0] = (100, 80, 0.9), (200, 80, 0.9), (200, 140, 0.9), (np.nan, 1, 1)
    changed = draw(np.zeros((200, 300), np.uint8), [Pose((50, 60, 250, 160), 0.9, 0, tuple(points))]).any(axis=2)
    assert changed[80, 100:200].all()  # From the left shoulder to its elbow.
    assert changed[140, 200]
    assert not changed[90:130, 60:240].any()
    assert not changed[180:].any()


@given(
    seed=st.integers(0, 999), count=st.integers(0, 1200), iou=st.sampled_from([0, 0.3, 0.7]), classes=st.integers(1, 3)
)
def test_nms_agrees_with_opencv(seed, count, iou, classes):
    rng = np.random.default_rng(seed)
    starts, sides = rng.integers(0, 600, (count, 2)), rng.integers(1, 60, (count, 2))
    scores, class_ids = (rng.permutation(count) + 1) / 2048, rng.integers(classes, size=count)
    expected = cv2.dnn.NMSBoxesBatched(np.hstack([starts, sides]).astype(float), scores, class_ids, 0, iou + 1e-6)
    boxes = np.hstack([starts, starts + sides])
    assert nms(boxes, scores, iou + 1e-6, class_ids=class_ids if classes > 1 else None).tolist() == list(expected)


def test_nms_takes_tensors_and_lists(device):
    boxes, scores = [[0, 0, 8, 8], [0, 0, 8, 7], [20, 20, 30, 30], [0, 0, np.inf, 1]], [-3.0, -1.0, -2.0, 5.0]
    assert nms(mst.tensor(boxes, device=device), mst.tensor(scores, device=device)).tolist() == [1, 2]
    assert nms(boxes, scores, class_ids=[2**40, 2**40 + 1, 0, 0]).tolist() == [1, 2, 0]
    assert nms(boxes, scores, max_detections=1).tolist() == [1]
    assert nms([], []).tolist() == []
    assert nms(np.add(boxes, 1e9), scores).tolist() == [1, 2]  # A map's coordinates need all their digits.


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([[0, 0, 1, 1]], [1, 2]), r"got \(1, 4\), \(2,\)"),
        (([[0, 0, 1, 1]], ["high"]), "numbers as scores"),
        (([[100, 100, 8, 8]], [1]), "a width and a height"),
        (([[0, 0, 1, 1]], [1], 45), "iou from 0 to 1"),
        ((np.zeros((100_001, 4)), np.zeros(100_001)), "at most 100,000"),
    ],
)
def test_nms_refusals(arguments, words):
    with pytest.raises(mst.MSTensorError, match=words):
        nms(*arguments)
