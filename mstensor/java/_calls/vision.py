"""The calls behind `com.mindspore.vision`. Records cross as tuples of their fields."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from mstensor import vision
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._io.paths import as_path, file_errors
from mstensor._tensor.tensor import Tensor
from mstensor.vision._files import narrowed_grey, read_picture, read_size
from mstensor.vision._images import ImageLike, as_picture
from mstensor.vision._masks import pixels_in
from mstensor.vision._pixels import check_size

Fields = Sequence[Any]
Found = vision.Detection | vision.Pose | vision.Segment


def preprocess(pictures: Sequence[Fields], options: dict[str, Any]) -> tuple[Tensor, list[Fields]]:
    batch, letterboxes = vision.preprocess([_image(*each) for each in pictures], **options)
    return batch, list(map(_letterbox_fields, letterboxes))


def size(picture: Fields) -> tuple[int, int]:
    """The width and the height."""
    form, data, *details = picture
    if form == "file":
        with file_errors(data), as_path(data).open("rb") as file:
            return read_size(file, f"'{data}'")
    if form == "encoded":
        return read_size(io.BytesIO(data), *details)
    decoded = as_picture(_image(*picture))
    return decoded.width, decoded.height


def decode(outputs: list[Tensor], letterboxes: Sequence[Fields] | None, options: dict[str, Any]) -> list[Array]:
    """For each image, six numbers for each detection: its box, its score and its class."""
    return list(map(_numbers, vision.decode(outputs, _letterboxes(letterboxes), **options)))


def decode_poses(output: Tensor, letterboxes: Sequence[Fields] | None, options: dict[str, Any]) -> list[Fields]:
    """For each image, its detections' numbers, and then three numbers for each keypoint of each."""
    images = vision.decode_poses(output, _letterboxes(letterboxes), **options)
    return [[_numbers(found), *(np.array(each.keypoints) for each in found)] for found in images]


def decode_masks(
    output: Tensor, prototypes: Tensor, letterboxes: Sequence[Fields] | None, options: dict[str, Any]
) -> list[Fields]:
    """For each image, its detections' numbers, and then the place and the bytes of each mask's part in its box."""
    images = vision.decode_masks(output, prototypes, _letterboxes(letterboxes), **options)
    return [[_numbers(found), *map(_part_in_box, found)] for found in images]


def nms(boxes: Tensor | Array, scores: Tensor | Array, class_ids: Tensor | Array | None, iou: float) -> Array:
    """An array's boxes come flat."""
    corners = boxes.reshape(-1, 4) if isinstance(boxes, np.ndarray) else boxes
    return vision.nms(corners, scores, iou, class_ids=class_ids).astype(np.int32)


def draw(picture: Fields, detections: Sequence[Fields], labels: Sequence[str] | None) -> tuple[int, int, Array]:
    """The width, the height and the BGR bytes."""
    bgr = vision.draw(_image(*picture), [_found(*each) for each in detections], labels, color="bgr")
    return bgr.shape[1], bgr.shape[0], bgr


def _letterbox_fields(box: vision.Letterbox) -> Fields:
    place = box.left, box.top, box.scaled_width, box.scaled_height
    return box.width, box.height, box.scale_x, *place, box.scale_y, *(box.input_size or ()), box.recipe


def _letterboxes(fields: Sequence[Fields] | None) -> list[vision.Letterbox] | None:
    return None if fields is None else list(map(_letterbox, fields))


def _letterbox(fields: Fields) -> vision.Letterbox:
    width, height, across, left, top, scaled_width, scaled_height, down, input_height, input_width, recipe = fields
    place = left, top, scaled_width, scaled_height
    return vision.Letterbox(width, height, (across, down), *place, (input_height, input_width), recipe)


def _numbers(found: Sequence[Found]) -> Array:
    return np.array([(*each.box, each.score, each.class_id) for each in found], np.float64)


def _part_in_box(segment: vision.Segment) -> tuple[Array, Array]:
    height, width = segment.mask.shape
    rows, columns = pixels_in(segment.box, width, height)
    part = segment.mask[rows, columns].astype(np.uint8)
    return np.array([width, height, columns.start, rows.start, *part.shape[::-1]], np.int32), part


def _found(fields: Fields, *extras: Any) -> Found:
    """A pose has one extra and a segment two."""
    x1, y1, x2, y2, score, class_id = fields
    detection = vision.Detection((x1, y1, x2, y2), score, class_id)
    if len(extras) < 2:
        return vision.Pose(*detection, *extras) if extras else detection
    (width, height, left, top, columns, rows), part = extras
    mask = np.zeros((height, width), bool)
    mask[top : top + rows, left : left + columns] = part.reshape(rows, columns)
    return vision.Segment(*detection, mask)


def _image(form: str, data: Any, *details: Any) -> ImageLike:
    """`form` names a kind of data, or has a letter for each byte of a pixel. Java's ints lie in memory as "bgra"."""
    if form == "file":
        return data
    if form == "encoded":
        return vision.Picture(read_picture(io.BytesIO(data), *details))
    if form == "tensor":
        return _tensor_pixels(data, *details)
    if form == "nv12":
        *sizes, matrix, full_range = details
        return vision.Nv12Frame(data, *sizes, matrix=matrix, full_range=full_range)
    if form == "grey32":
        return narrowed_grey(data.reshape(details), 32)
    return _packed(form, data, *details)


def _tensor_pixels(tensor: Tensor, letters: str) -> ImageLike:
    pixels = as_picture(tensor, "bgr" if letters.startswith("bgr") else "rgb")
    if letters and len(letters) != (*tensor.shape, 1)[2]:
        raise InvalidValueError(f"expected {len(letters)} channels in the tensor, got the shape {tensor.shape}")
    return pixels


def _packed(form: str, data: Array, width: int, height: int, row_stride: int) -> vision.Picture:
    channels = len(form)
    check_size(width, height)
    if row_stride < width * channels:
        raise InvalidValueError(f"expected a row stride of at least {width * channels} bytes, got {row_stride}")
    if data.nbytes < (needed := row_stride * (height - 1) + width * channels):
        raise InvalidValueError(f"expected at least {needed} bytes for {width} by {height} pixels, got {data.nbytes}")
    array = np.ndarray((height, width, channels), np.uint8, data, 0, (row_stride, channels, 1))
    return vision.Picture(array, "bgr" if form.startswith("bgr") else "rgb")
