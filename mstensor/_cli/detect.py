"""Find objects in pictures with a YOLO or DETR model, and print a line of JSON for each picture."""

import argparse
from pathlib import Path
from typing import Any

import mstensor as mst
from mstensor._base.errors import InvalidValueError
from mstensor._base.extras import require
from mstensor._cli import pictures
from mstensor._cli.labels import read_labels
from mstensor._cli.picture_model import PictureModel

_TASKS = ("detect", "pose", "segment")
_RECIPES = ("yolo", "yolox", "detr", "rtdetr")
_HEADS = ("v5", "v8", "v11", "end2end", *_RECIPES[1:])
_PROTOTYPES = 32  # As every YOLO has by default. A detector may have a map of features as its second output.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pictures.add_arguments(parser, "a detector, or a YOLO pose or segmentation model")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="write annotated pictures here; replaces no file")
    parser.add_argument("--confidence", type=float, default=0.25, help="the score to exceed (default: 0.25)")
    parser.add_argument("--iou", type=float, default=0.45, help="the overlap that removes a box (default: 0.45)")
    parser.add_argument("--max-detections", type=int, default=300, metavar="N", help="for each picture (default: 300)")
    parser.add_argument("--head", choices=_HEADS, help="needed only where nothing else tells")
    parser.add_argument(
        "--recipe", choices=_RECIPES, help="how to prepare a picture (default: the head's own, or yolo)"
    )
    parser.add_argument("--task", choices=_TASKS, help="what the model finds (default: as it says or its outputs show)")
    parser.add_argument(
        "--keypoints", type=int, nargs="+", metavar="N", help="of a pose: their number, then 2 if they have no score"
    )


def run(args: argparse.Namespace) -> int:
    found = pictures.find(args.images, args.out)
    return pictures.report("detect", found, _Detector(args).describe)


class _Detector:
    """A model, with the decoding that its metadata and the arguments ask for."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._out, self._labels_file, self._recipe = args.out, args.labels, args.recipe
        self._levels = {"mean": args.mean, "std": args.std}
        self._model = model = PictureModel(args)
        self._task = args.task or ("pose" if args.keypoints else _task_of(model))
        self._labels = (
            read_labels(args.labels, len(model.names) if model.names else None) if args.labels else model.names
        )
        self._options = {name: getattr(args, name) for name in ("confidence", "iou", "max_detections")}
        self._options["head"] = args.head or _head_of(model)
        self._is_head_open = self._options["head"] is None and self._recipe is None and self._task == "detect"
        self._options["classes"] = len(self._labels) if self._labels else None
        if self._task == "pose":
            self._options["keypoints"] = args.keypoints or model.stored("kpt_shape") or 17

    def describe(self, picture: Any, name: Path) -> dict[str, Any]:
        outputs, letterbox = self._predict(picture)
        if self._is_head_open:  # Two heads show in any output, and need a recipe of their own.
            self._is_head_open, self._options["head"] = False, _head_shown_by(outputs)
            if self._options["head"]:
                outputs, letterbox = self._predict(picture)
        try:
            found = self._decode(outputs, letterbox)
        except InvalidValueError as error:
            if "head=" not in str(error):
                raise
            source = f"'{self._labels_file}'" if self._labels_file else "the model"
            count = f", and classes is the {len(self._labels)} labels in {source}" if self._labels else ""
            raise InvalidValueError(
                f"{error}. Here those are --head, which sets the recipe too, --std, --task and --keypoints{count}"
            ) from None
        line: dict[str, Any] = {"detections": list(map(self._entry, found))}
        if self._out is not None:
            line["annotated"] = str(pictures.save(mst.vision.draw(picture, found, self._labels), self._out / name))
        return line

    def _predict(self, picture: Any) -> tuple[list[mst.Tensor], Any]:
        head = self._options["head"]
        return self._model.predict(picture, self._recipe or (head if head in _RECIPES else "yolo"), **self._levels)

    def _decode(self, outputs: list[mst.Tensor], letterbox: Any) -> list[Any]:
        if pair := _logits_and_boxes(outputs):
            return mst.vision.decode(pair, letterbox, **self._options)[0]
        table = next((each for each in outputs if each.ndim == 3), outputs[0])
        if self._task == "segment":
            prototypes = next((each for each in outputs if each.ndim == 4), outputs[-1])
            return mst.vision.decode_masks(table, prototypes, letterbox, **self._options)[0]
        decode = mst.vision.decode_poses if self._task == "pose" else mst.vision.decode
        return decode(table, letterbox, **self._options)[0]

    def _entry(self, found: Any) -> dict[str, Any]:
        entry = {
            "box": [round(at, 1) for at in found.box],
            "score": round(found.score, 4),
            "class_id": found.class_id,
            "label": self._labels[found.class_id] if self._labels else str(found.class_id),
        }
        if self._task == "pose":
            entry["keypoints"] = [[round(x, 1), round(y, 1), round(score, 4)] for x, y, score in found.keypoints]
        elif self._task == "segment":
            entry["area"], entry["outlines"] = int(found.mask.sum()), _outlines(found.mask)
        return entry


def _task_of(model: PictureModel) -> str:
    task = model.metadata.get("task")
    if task is None:
        shapes = sorted(model.output_shapes, key=len)
        has_prototypes = list(map(len, shapes)) == [3, 4] and _PROTOTYPES in shapes[1][1::2]
        return "segment" if has_prototypes else "detect"
    if task not in _TASKS:
        remedy = ": use `mstensor classify`" if task == "classify" else ""
        raise InvalidValueError(f"expected a model for one of the tasks {', '.join(_TASKS)}, got {task!r}{remedy}")
    return task


def _head_of(model: PictureModel) -> str | None:
    exported_with = model.stored("args")
    if model.stored("end2end") or (isinstance(exported_with, dict) and exported_with.get("nms")):
        return "end2end"
    return None


def _logits_and_boxes(outputs: list[mst.Tensor]) -> list[mst.Tensor]:
    """The outputs of a model like DETR, which has a row for each query in all of them. Otherwise none."""
    tables = [each for each in outputs if each.ndim == 3]
    has_boxes = any(each.shape[2] == 4 for each in tables)
    return tables if len(tables) > 1 and has_boxes and tables[0].shape[:2] == tables[1].shape[:2] else []


def _head_shown_by(outputs: list[mst.Tensor]) -> str | None:
    from mstensor.vision._decode import evident_head

    return evident_head(_logits_and_boxes(outputs) or next((each for each in outputs if each.ndim == 3), outputs[0]))


def _outlines(mask: Any) -> list[list[list[int]]]:
    """A polygon of x, y points round each separate part."""
    cv2 = require("cv2", "vision")
    contours, _ = cv2.findContours(mask.view("uint8"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [each[:, 0].tolist() for each in contours]
