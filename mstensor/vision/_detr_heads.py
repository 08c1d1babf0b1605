"""Reads DETR and RT-DETR, which give one box for each of a few hundred queries and need no NMS."""

from collections.abc import Sequence

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor.vision._head_checks import are_fractions
from mstensor.vision._letterbox import input_sides
from mstensor.vision._request import Candidates, Request
from mstensor.vision._suppression import corners_of
from mstensor.vision._yolo_heads import SCORE_SLACK

DETR_HEADS = ("detr", "rtdetr")


def detr_candidates(outputs: Sequence[Array], request: Request) -> Candidates | None:
    """The boxes above the confidence, from logits and boxes, or from the one table of an Ultralytics RT-DETR."""
    if len(outputs) == 1:
        boxes, scores, class_ids = _from_table(outputs[0], request)
    else:
        logits, boxes = logits_and_boxes(outputs)
        scores, class_ids = (_by_softmax if request.head == "detr" else _by_sigmoid)(logits, request)
    if not scores.size:
        return None
    if np.isnan(scores).all():
        raise InvalidValueError("expected numbers as the model's scores, got only NaN")
    images, queries, places = (scores > request.confidence).nonzero()
    corners = corners_of(boxes[images, queries])
    if request.letterboxes and are_fractions(boxes):
        corners = corners * np.array([input_sides(each) * 2 for each in request.letterboxes])[images].T
    chosen = images, queries, places
    return Candidates(images, corners, scores[chosen], class_ids[chosen], np.empty((len(images), 0)), needs_nms=False)


def logits_and_boxes(outputs: Sequence[Array]) -> tuple[Array, Array]:
    """The two in this order. Where both have four fields, the boxes are the ones that lie from 0 to 1."""
    shapes = [each.shape for each in outputs]
    if list(map(len, shapes)) == [3, 3] and shapes[0][:2] == shapes[1][:2]:
        first, second = outputs
        for logits, boxes in ((first, second), (second, first)):
            if boxes.shape[2] == 4 and logits.shape[2] and (logits.shape[2] != 4 or _are_from_0_to_1(boxes)):
                return logits, boxes
    raise InvalidValueError(
        f"expected logits of shape (images, queries, classes) and boxes of shape (images, queries, 4), got {shapes}"
    )


def has_no_object_class(logits: Array) -> bool:
    """Whether the last logit is DETR's "no object": the best of most queries, and as a sigmoid an object in each."""
    return bool(logits.size and np.mean((logits.argmax(axis=2) == logits.shape[2] - 1) & (logits[:, :, -1] > 0)) > 0.5)


def _by_softmax(logits: Array, request: Request) -> tuple[Array, Array]:
    """The best class of each query. The last logit stands for no object."""
    _check_classes(logits.shape[2] - 1, request)
    if (
        logits.size
        and np.median(logits.max(axis=2)) < 0
        and np.mean(logits.argmax(axis=2) == logits.shape[2] - 1) < 0.9
    ):
        raise InvalidValueError(
            "expected the last logit to stand for no object, as head='detr' has it, got logits that are all low in "
            "most queries: pass head='rtdetr' for a model with a sigmoid for each class"
        )
    if not _are_from_0_to_1(logits):
        powers = np.exp(logits - logits.max(axis=2, keepdims=True))
        logits = powers / powers.sum(axis=2, keepdims=True)
    return _best_class(logits[:, :, :-1])


def _by_sigmoid(logits: Array, request: Request) -> tuple[Array, Array]:
    """Every class of each query. As in RT-DETR's own code, an image keeps as many as it has queries."""
    if logits.shape[1] > 1 and has_no_object_class(logits) and not _are_from_0_to_1(logits):
        raise InvalidValueError(
            "expected a sigmoid for each class, as head='rtdetr' has it, got a last class that most queries have: "
            "pass head='detr' for a model whose last logit stands for no object"
        )
    _check_classes(logits.shape[2], request)
    scores = logits.copy() if _are_from_0_to_1(logits) else 1 / (1 + np.exp(-logits))
    for image in scores:
        if np.count_nonzero(image > request.confidence) > len(image):
            image.flat[(-image).argsort(axis=None, kind="stable")[len(image) :]] = 0
    return scores, np.broadcast_to(np.arange(scores.shape[2]), scores.shape)


def _from_table(table: Array, request: Request) -> tuple[Array, Array, Array]:
    """A box is followed by each class's score or, in newer exports, by one score and its class."""
    if request.head == "detr" or table.ndim != 3 or table.shape[2] < 5:
        one = ", or one output of shape (images, queries, 4 + classes)" if request.head == "rtdetr" else ""
        raise InvalidValueError(
            f"expected a list of logits and boxes for head={request.head!r}{one}, got one of shape {table.shape}"
        )
    boxes, scores = table[:, :, :4], table[:, :, 4:]
    has_class_ids = scores.shape[2] == 2 and (scores[:, :, 1] == scores[:, :, 1].round()).all()
    if has_class_ids:
        scores, class_ids = scores[:, :, :1], scores[:, :, 1:].astype(np.intp)
        if request.classes is not None and class_ids.max(initial=0) >= request.classes:
            raise InvalidValueError(f"expected classes from 0 to {request.classes - 1}, got {class_ids.max()}")
    else:
        _check_classes(scores.shape[2], request)
        scores, class_ids = _best_class(scores)
    if not _are_from_0_to_1(table[:, :, 4 : 5 if has_class_ids else None]):
        raise InvalidValueError(
            f"expected scores from 0 to 1 in the output {table.shape} as head='rtdetr', got others: "
            "pass logits and boxes as a list of two"
        )
    return boxes, scores, class_ids


def _best_class(scores: Array) -> tuple[Array, Array]:
    return scores.max(axis=2, keepdims=True), scores.argmax(axis=2, keepdims=True)


def _check_classes(count: int, request: Request) -> None:
    if count < 1 or request.classes not in (None, count):
        raise InvalidValueError(
            f"expected {request.classes or 'one or more'} classes in the output as head={request.head!r}, got {count}"
        )


def _are_from_0_to_1(values: Array) -> bool:
    """No trained model's logits all lie from 0 to 1, so such scores have been through their softmax or sigmoid."""
    return not (np.abs(values - 0.5) > 0.5 + SCORE_SLACK).any()
