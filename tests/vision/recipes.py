"""The usual OpenCV, Pillow and NumPy recipes, which give the tests their expected values."""

import cv2
import numpy as np
from PIL import Image

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def letterbox(rgb, height=640, width=640):
    """Levels from 0 to 255, of shape (height, width, 3)."""
    ratio = min(height / rgb.shape[0], width / rgb.shape[1])
    inner_height, inner_width = (max(1, round(side * ratio)) for side in rgb.shape[:2])
    scaled = cv2.resize(np.ascontiguousarray(rgb), (inner_width, inner_height))
    spare_y, spare_x = (height - inner_height) / 2, (width - inner_width) / 2
    margins = [round(spare + nudge) for spare in (spare_y, spare_x) for nudge in (-0.1, 0.1)]
    return cv2.copyMakeBorder(scaled, *margins, cv2.BORDER_CONSTANT, value=(114, 114, 114))


def resized(rgb, height, width, interpolation, antialias):
    if antialias:
        return np.asarray(Image.fromarray(rgb).resize((width, height), Image.Resampling[interpolation.upper()]))
    method = cv2.INTER_CUBIC if interpolation == "bicubic" else cv2.INTER_LINEAR
    return cv2.resize(rgb, (width, height), interpolation=method)


def centre_crop(rgb, side, crop_ratio, interpolation="bicubic", antialias=True):
    """timm's recipe for a square."""
    shorter = int(side / crop_ratio)
    height, width = (int(shorter * length / min(rgb.shape[:2])) for length in rgb.shape[:2])
    top, left = round((height - side) / 2), round((width - side) / 2)
    return resized(rgb, height, width, interpolation, antialias)[top : top + side, left : left + side]


def imagenet_input(rgb, side=224, crop_ratio=0.875):
    levels = (centre_crop(rgb, side, crop_ratio) / 255 - IMAGENET["mean"]) / IMAGENET["std"]
    return np.ascontiguousarray(levels.transpose(2, 0, 1)[None], np.float32)


def imagenet_input_of_bytes(data, height, width, side):
    """The same for Java."""
    return imagenet_input(data.view(np.uint8).reshape(height, width, 3), side)


def detections(output, head, confidence=0.25, iou=0.45, limit=300):
    """One image's rows of x1, y1, x2, y2, score and class, by OpenCV's NMS on each class."""
    table = output.astype(np.float32) if head == "v5" else output.T.astype(np.float32)
    by_class = table[:, 5:] * table[:, 4:5] if head == "v5" else table[:, 4:]
    scores, classes = by_class.max(axis=1), by_class.argmax(axis=1)
    boxes = np.hstack([table[:, :2] - table[:, 2:4] / 2, table[:, 2:4]]).astype(np.float64)
    kept = []
    for class_id in np.unique(classes):
        members = np.flatnonzero(classes == class_id)
        kept += [members[each] for each in cv2.dnn.NMSBoxes(boxes[members], scores[members], confidence, iou)]
    kept = sorted(kept, key=lambda each: (-scores[each], each))[:limit]
    rows = [[*boxes[each, :2], *boxes[each, :2] + boxes[each, 2:], scores[each], classes[each]] for each in kept]
    return np.reshape(rows, (-1, 6))
