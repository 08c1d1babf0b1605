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

_YOLO = {"crop_ratio": 1.0, "interpolation": "bilinear", "mean": 0, "std": 1}
_RECIPE_OPTIONS = ("fit", "crop_ratio", "interpolation", "mean", "std")
# Probabilities in float16 or in bytes sum to 1 only roughly, and bytes lose the small ones altogether.
_SUM_SLACK = 0.02
_FEWEST_TO_TELL = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pictures.add_arguments(parser, "a classifier")
    parser.add_argument("--top", type=int, default=5, metavar="N", help="how many classes to print (default: 5)")
    parser.add_argument(
        "--activation",
        choices=["softmax", "sigmoid", "none"],
        help="what turns the output into scores (default: a softmax, unless the model ends in one or in a sigmoid)",
    )
    recipe = parser.add_argument_group(
        "the model's recipe", "By default ImageNet's, or YOLO's for a model that says so."
    )
    recipe.add_argument("--fit", choices=["crop", "stretch", "letterbox", "shortest_edge"], help="(default: crop)")
    recipe.add_argument("--crop-ratio", type=float, metavar="R", help="timm's crop_pct (ImageNet: 0.875; YOLO: 1)")
    recipe.add_argument("--interpolation", choices=["bilinear", "bicubic"], help="(ImageNet: bicubic; YOLO: bilinear)")
    recipe.add_argument("--no-antialias", action="store_true", help="resize as OpenCV does, and not as Pillow")


def run(args: argparse.Namespace) -> int:
    if args.top < 1:
        raise InvalidValueError(f"expected --top to be 1 or more, got {args.top}")
    found = pictures.find(args.images)
    return pictures.report("classify", found, _Classifier(args).describe)


class _Classifier:
    """A model, with its recipe and its labels."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._top, self._labels_file, self._activation = args.top, args.labels, args.activation
        self._model = model = PictureModel(args)
        if (task := model.metadata.get("task")) in ("detect", "pose", "segment"):
            raise InvalidValueError(f"expected a classifier, got a model for the task {task!r}: use `mstensor detect`")
        self._labels: list[str] | None = None
        usual: dict[str, Any] = dict(_YOLO) if task == "classify" and model.names else {}
        if model.takes_bytes:  # Such a model normalises for itself.
            usual |= {"mean": None, "std": None}
        given = {name: value for name in _RECIPE_OPTIONS if (value := getattr(args, name)) is not None}
        self._changes = usual | given | {"antialias": not args.no_antialias}

    def describe(self, picture: Any, _: Path) -> dict[str, Any]:
        probabilities = _probabilities(
            self._model.predict(picture, "imagenet", **self._changes)[0][0], self._activation
        )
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


def _probabilities(output: mst.Tensor, activation: str | None) -> Array:
    """The first image's. With no `activation`, they come from logits unless the model gives probabilities."""
    if output.ndim < 2 or sum(length != 1 for length in output.shape[1:]) > 1:
        raise InvalidValueError(f"expected a classifier's output of shape (images, classes), got {output.shape}")
    step = output.quant_params[0].scale if output.quant_params else 0
    scores: Array = (mst.dequantize(output) if step else output).numpy()[0].astype(np.float64).reshape(-1)
    if not scores.size or not np.isfinite(scores).all():
        raise InvalidValueError(f"expected finite scores from the model, got {scores}")
    if activation == "sigmoid":
        probabilities: Array = (1 + np.tanh(scores / 2)) / 2
        return probabilities
    are_fractions = scores.min() >= 0 and scores.max() <= 1
    sum_to_one = abs(scores.sum() - 1) <= _SUM_SLACK + step * scores.size / 2
    if activation == "none" or (activation is None and are_fractions and sum_to_one):
        return scores
    if scores.size == 1:
        raise InvalidValueError(
            "expected a classifier with scores for two or more classes, got one score: pass --activation sigmoid for "
            "a logit, or --activation none for a probability"
        )
    if activation is None and are_fractions and scores.size >= _FEWEST_TO_TELL:
        return scores  # So many logits never all lie from 0 to 1: the model ends in a sigmoid for each class.
    powers: Array = np.exp(scores - scores.max())
    return powers / float(powers.sum())
