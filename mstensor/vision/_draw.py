"""Shows detections on their picture."""

import colorsys
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.extras import require
from mstensor.vision._images import ImageLike, as_picture, host_rgb
from mstensor.vision._masks import pixels_in
from mstensor.vision._results import Detection, Pose, Segment

Labels: TypeAlias = Sequence[str] | Mapping[int, str] | None

# Stepping round the hues by the golden ratio keeps any run of classes far apart.
_HUE_STEP = 0.618034
_MASK_OPACITY = 0.5
_FAINTEST_KEYPOINT = 0.25
# COCO's 17 keypoints are the nose, and then the left and right eye, ear, shoulder, elbow, wrist, hip, knee and ankle.
_COCO_KEYPOINTS = 17
_COCO_LINES = (5, 3, 1, 0, 2, 4, 6), (1, 2), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12)


def draw(
    image: ImageLike,
    detections: Iterable[Detection | Pose | Segment],
    labels: Labels = None,
    *,
    color: str = "rgb",
) -> Array:
    """A new array of shape (height, width, 3) that shows one image's detections, each with its label and score.

    A pose also shows its keypoints, and a segment its mask. `labels` names the classes, which otherwise show as
    numbers. `color` is the channel order of the result, and of `image` if that is an array.
    """
    cv2 = require("cv2", "vision")
    canvas = host_rgb(as_picture(image, color)).copy()
    height, width = canvas.shape[:2]
    thickness = max(1, round((width + height) / 700))
    font = cv2.FONT_HERSHEY_SIMPLEX, max(0.4, thickness / 3.5)
    weight = max(1, thickness // 2)
    captioned = [(each, _caption(each, labels)) for each in detections][::-1]  # The best goes on top.
    for detection, _ in captioned:
        if isinstance(detection, Segment):
            _tint(cv2, canvas, detection)
    for detection, text in captioned:
        if isinstance(detection, Pose):
            _draw_keypoints(cv2, canvas, detection, thickness)
        x1, y1, x2, y2 = (
            round(min(max(0, at), side - 1)) for at, side in zip(detection.box, (width, height) * 2, strict=True)
        )
        paint = _paint(detection.class_id)
        cv2.rectangle(canvas, (x1, y1), (x2, y2), paint, thickness)
        (text_width, ascent), descent = cv2.getTextSize(text, *font, weight)
        tag_width, tag_height = text_width + 2 * thickness, ascent + descent + thickness
        left, top = max(0, min(x1, width - tag_width)), max(0, y1 - tag_height)
        cv2.rectangle(canvas, (left, top), (left + tag_width, top + tag_height), paint, cv2.FILLED)
        cv2.putText(canvas, text, (left + thickness, top + thickness + ascent), *font, (0, 0, 0), weight, cv2.LINE_AA)
    return canvas if color == "rgb" else canvas[:, :, ::-1].copy()


def _label_of(class_id: int, labels: Labels) -> str:
    """The name of a class, or its number where there are no names."""
    if labels is None:
        return str(class_id)
    if class_id not in (labels if isinstance(labels, Mapping) else range(len(labels))):
        raise InvalidValueError(f"expected a label for class {class_id}, got only {len(labels)} labels")
    return labels[class_id]


def _paint(number: int) -> list[int]:
    return [round(255 * part) for part in colorsys.hsv_to_rgb((number + 1) * _HUE_STEP % 1, 0.6, 1)]


def _tint(cv2: Any, canvas: Array, segment: Segment) -> None:
    if np.shape(segment.mask) != canvas.shape[:2]:
        raise InvalidValueError(
            f"expected a mask of the picture's shape {canvas.shape[:2]}, got {np.shape(segment.mask)}: "
            "give decode_masks the letterbox"
        )
    inside = pixels_in(segment.box, canvas.shape[1], canvas.shape[0])
    if (part := canvas[inside]).size:
        blend = np.column_stack([np.eye(3) * (1 - _MASK_OPACITY), np.multiply(_paint(segment.class_id), _MASK_OPACITY)])
        np.copyto(part, cv2.transform(part, blend), where=np.asarray(segment.mask, bool)[inside][:, :, None])


def _draw_keypoints(cv2: Any, canvas: Array, pose: Pose, thickness: int) -> None:
    height, width = canvas.shape[:2]
    shown = {
        number: (round(x), round(y))
        for number, (x, y, score) in enumerate(pose.keypoints)
        if score > _FAINTEST_KEYPOINT and 0 <= x <= width and 0 <= y <= height
    }
    for line in _COCO_LINES if len(pose.keypoints) == _COCO_KEYPOINTS else ():
        for start, end in pairwise(line):
            if start in shown and end in shown:
                cv2.line(canvas, shown[start], shown[end], _paint(pose.class_id), thickness, cv2.LINE_AA)
    for number, point in shown.items():
        cv2.circle(canvas, point, 2 * thickness, _paint(number), cv2.FILLED, cv2.LINE_AA)


def _caption(detection: Detection | Pose | Segment, labels: Labels) -> str:
    if not isinstance(detection, Detection | Pose | Segment):
        raise InvalidTypeError(
            f"expected one image's detections, such as decode(...)[0], got a {type(detection).__name__} among them"
        )
    return f"{_label_of(detection.class_id, labels)} {detection.score:.2f}"
