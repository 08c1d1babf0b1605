"""Say what pictures show with a classifier, and print a line of JSON with the likeliest classes of each."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import mstensor as mst
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._cli import pictures
from mstensor._cli.labels import read_labels
from mstensor._cli.picture_model import PictureModel

_IMAGENET = {
    "crop_ratio": 0.875,
    "interpolation": "bicubic",
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
}
_YOLO = {"crop_ratio": 1.0, "interpolation": "bilinear", "mean": None, "std": None}
# Probabilities in float16 or in bytes sum to 1 only roughly, and bytes lose the small ones altogether.
_SUM_SLACK = 0.02


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pictures.add_arguments(parser, "a classifier", 224)
    parser.add_argument("--top", type=int, default=5, metavar="N", help="how many classes to print (default: 5)")
    recipe = parser.add_argument_group(
        "the model's recipe", "By default ImageNet's, or YOLO's for a model that says so."
    )
    recipe.add_argument("--fit", choices=["crop", "stretch", "letterbox"], default="crop", help="(default: crop)")
    recipe.add_argument("--crop-ratio", type=float, metavar="R", help="timm's crop_pct (ImageNet: 0.875; YOLO: 1)")
    recipe.add_argument("--interpolation", choices=["bilinear", "bicubic"], help="(ImageNet: bicubic; YOLO: bilinear)")
    recipe.add_argument("--no-antialias", action="store_true", help="resize as OpenCV does, and not as Pillow")
    recipe.add_argument("--mean", type=float, nargs=3, metavar=("R", "G", "B"), help="of levels from 0 to 1 (YOLO: 0)")
    recipe.add_argument("--std", type=float, nargs=3, metavar=("R", "G", "B"), help="likewise (YOLO: 1)")


def run(args: argparse.Namespace) -> int:
    if args.top < 1:
        raise InvalidValueError(f"expected --top to be 1 or more, got {args.top}")
    found = pictures.find(args.images)
    return pictures.report("classify", found, _Classifier(args).describe)


class _Classifier:
    """A model, with its recipe and its labels."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._top, self._labels_file = args.top, args.labels
        self._model = model = PictureModel(args)
        if (task := model.metadata.get("task")) in ("detect", "pose", "segment"):
            raise InvalidValueError(f"expected a classifier, got a model for the task {task!r}: use `mstensor detect`")
        self._labels: list[str] | None = None
        usual = _YOLO if task == "classify" and model.names else _IMAGENET
        if model.takes_bytes:  # Such a model normalises for itself.
            usual = usual | {"mean": None, "std": None}
        if args.fit != "crop":
            usual = usual | {"crop_ratio": 1.0}
        given = {name: value for name in usual if (value := getattr(args, name)) is not None}
        self._recipe = usual | given | {"fit": args.fit, "antialias": not args.no_antialias}

    def describe(self, picture: Any, _: Path) -> dict[str, Any]:
        probabilities = _probabilities(self._model.predict(picture, **self._recipe)[0][0])
        if self._labels is None:  # Only now is the number of classes certain.
            self._labels = self._labels_for(len(probabilities))
        best = (-probabilities).argsort(kind="stable")[: self._top].tolist()
        top = [{"score": round(float(probabilities[at]), 4), "class_id": at, "label": self._labels[at]} for at in best]
        return {"classes": top}

    def _labels_for(self, count: int) -> list[str]:
        if self._labels_file:
            return read_labels(self._labels_file, count)
        labels = self._model.names or list(map(str, range(count)))
        if len(labels) != count:
            raise InvalidValueError(f"expected {count} names in the model's metadata, got {len(labels)}: pass --labels")
        return labels


def _probabilities(output: mst.Tensor) -> Array:
    """The first image's, from logits unless the model ends in a softmax of its own."""
    if output.ndim < 2 or sum(length != 1 for length in output.shape[1:]) > 1:
        raise InvalidValueError(f"expected a classifier's output of shape (images, classes), got {output.shape}")
    step = output.quant_params[0].scale if output.quant_params else 0
    scores: Array = (mst.dequantize(output) if step else output).numpy()[0].astype(np.float64).reshape(-1)
    if not scores.size or not np.isfinite(scores).all():
        raise InvalidValueError(f"expected finite scores from the model, got {scores}")
    if scores.min() >= 0 and scores.max() <= 1 and abs(scores.sum() - 1) <= _SUM_SLACK + step * scores.size / 2:
        return scores
    if scores.size == 1:
        raise InvalidValueError("expected a classifier with scores for two or more classes, got one score")
    powers: Array = np.exp(scores - scores.max())
    return powers / float(powers.sum())
