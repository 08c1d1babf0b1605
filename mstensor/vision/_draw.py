"""Shows detections on their picture."""

import colorsys
from collections.abc import Iterable, Sequence

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.extras import require
from mstensor.vision._decode import Detection
from mstensor.vision._images import ImageLike, as_picture
from mstensor.vision._pixels import as_pixels

# Stepping round the hues by the golden ratio keeps any run of classes far apart.
_HUE_STEP = 0.618034


def draw(
    image: ImageLike, detections: Iterable[Detection], labels: Sequence[str] | None = None, *, color: str = "rgb"
) -> Array:
    """A new array of shape (height, width, 3) that shows one image's detections, each with its label and score.

    `labels` names the classes, which otherwise show as numbers. `color` is the channel order of the result, and of
    `image` if that is an array.
    """
    cv2 = require("cv2", "vision")
    canvas = as_pixels(as_picture(image, color)).rgb().copy()
    height, width = canvas.shape[:2]
    thickness = max(1, round((width + height) / 700))
    font = cv2.FONT_HERSHEY_SIMPLEX, max(0.4, thickness / 3.5)
    weight = max(1, thickness // 2)
    for detection in reversed(list(detections)):  # The best goes on top.
        text = _caption(detection, labels)
        x1, y1, x2, y2 = (
            round(min(max(0, at), side - 1)) for at, side in zip(detection.box, (width, height) * 2, strict=True)
        )
        paint = [round(255 * part) for part in colorsys.hsv_to_rgb((detection.class_id + 1) * _HUE_STEP % 1, 0.6, 1)]
        cv2.rectangle(canvas, (x1, y1), (x2, y2), paint, thickness)
        (text_width, ascent), descent = cv2.getTextSize(text, *font, weight)
        tag_width, tag_height = text_width + 2 * thickness, ascent + descent + thickness
        left, top = max(0, min(x1, width - tag_width)), max(0, y1 - tag_height)
        cv2.rectangle(canvas, (left, top), (left + tag_width, top + tag_height), paint, cv2.FILLED)
        cv2.putText(canvas, text, (left + thickness, top + thickness + ascent), *font, (0, 0, 0), weight, cv2.LINE_AA)
    return canvas if color == "rgb" else canvas[:, :, ::-1].copy()


def label_of(class_id: int, labels: Sequence[str] | None) -> str:
    """The name of a class, or its number where there are no names."""
    if labels is None:
        return str(class_id)
    if not 0 <= class_id < len(labels):
        raise InvalidValueError(f"expected a label for class {class_id}, got only {len(labels)} labels")
    return labels[class_id]


def _caption(detection: Detection, labels: Sequence[str] | None) -> str:
    if not isinstance(detection, Detection):
        raise InvalidTypeError(
            f"expected one image's detections, such as decode(...)[0], got a {type(detection).__name__} among them"
        )
    return f"{label_of(detection.class_id, labels)} {detection.score:.2f}"
