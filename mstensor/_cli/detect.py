"""Find objects in pictures with a YOLO model, and print a line of JSON for each picture."""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mstensor._base.errors import InvalidValueError, MissingDependencyError, MSTensorError
from mstensor._base.extras import require
from mstensor._io.paths import file_errors

if TYPE_CHECKING:
    from mstensor._base.dtypes import Array

# The last three cannot be read, but are pictures, and so are reported rather than passed over.
_SUFFIXES = {
    ".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".ppm", ".pgm",
    ".heic", ".heif", ".avif",
}  # fmt: skip
_SECONDS_BETWEEN_REPORTS = 2.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.onnx", help="a detector with a v5, v8 or v11 head")
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGE", help="a picture, or a folder to search")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="write annotated pictures here; replaces no file")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="class names, one a line (default: the model's)")
    parser.add_argument("--confidence", type=float, default=0.25, help="the score to exceed (default: 0.25)")
    parser.add_argument("--iou", type=float, default=0.45, help="the overlap that removes a box (default: 0.45)")
    parser.add_argument("--max-detections", type=int, default=300, metavar="N", help="for each picture (default: 300)")
    parser.add_argument("--size", type=int, default=640, help="the side, if the model leaves it open (default: 640)")
    parser.add_argument("--head", choices=["v5", "v8", "v11"], help="needed only where the shape does not tell")
    parser.add_argument("--device", choices=["cpu", "gpu"], help="where to preprocess and decode")


def run(args: argparse.Namespace) -> int:
    from mstensor.vision._images import as_picture

    pictures = [each for path in args.images for each in _pictures(path, args.out)]
    detector = _Detector(args)
    failures, last_report = 0, time.monotonic()
    for done, (path, name) in enumerate(pictures, 1):
        line: dict[str, Any] = {"image": str(path)}
        try:
            picture = as_picture(path)
        except MissingDependencyError:
            raise
        except MSTensorError as error:
            failures += 1
            line["error"] = str(error)
            print(f"mstensor detect: {error}", file=sys.stderr)
        else:
            # What goes wrong from here on would go wrong for every picture, so it ends the run.
            line |= detector.describe(picture, None if args.out is None else args.out / name)
        try:
            print(json.dumps(line), flush=True)
        except BrokenPipeError:  # The reader has enough, as `head` does. Python's last flush must not fail too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        if time.monotonic() - last_report >= _SECONDS_BETWEEN_REPORTS:
            last_report = time.monotonic()
            print(f"{done} of {len(pictures)} pictures", file=sys.stderr)
    return 1 if failures else 0


class _Detector:
    """A model, with the preprocessing that its input asks for."""

    def __init__(self, args: argparse.Namespace) -> None:
        from mstensor._models.model import Model

        self._model = model = Model(args.model, device=args.device)
        shape, *others = model.input_shapes.values() or [()]
        if others or len(shape) != 4 or not (3 in (shape[1], shape[3]) or shape[1] is None):
            raise InvalidValueError(f"expected a model with one input, of RGB pictures, got {model.input_shapes}")
        layout = "NHWC" if shape[3] == 3 else "NCHW"
        size = [shape[layout.index(axis)] or args.size for axis in "HW"]
        self._batch = shape[0] or 1
        self._input = {"size": size, "layout": layout, "dtype": model.get_inputs()[0].dtype, "device": args.device}
        self._output = {name: getattr(args, name) for name in ("confidence", "iou", "max_detections", "head")}
        self._labels = _read_labels(args.labels) if args.labels else _stored_labels(model.metadata.get("names", ""))

    def describe(self, picture: Any, destination: Path | None) -> dict[str, Any]:
        from mstensor import vision
        from mstensor.vision._draw import label_of

        batch, letterboxes = vision.preprocess([picture] * self._batch, **self._input)
        detections = vision.decode(self._model.predict(batch)[0], letterboxes, **self._output)[0]
        found = [
            {
                "box": [round(at, 1) for at in box],
                "score": round(score, 4),
                "class_id": class_id,
                "label": label_of(class_id, self._labels),
            }
            for box, score, class_id in detections
        ]
        line = {"width": picture.width, "height": picture.height, "detections": found}
        if destination is not None:
            line["annotated"] = str(_save(vision.draw(picture, detections, self._labels), destination))
        return line


def _pictures(path: Path, out: Path | None) -> list[tuple[Path, Path]]:
    """Each picture, with the relative path for its annotated copy."""
    if not path.is_dir():
        return [(path, Path(path.name))]
    # An output folder inside this one holds the results of earlier runs.
    results = out.resolve() if out and path.resolve() in out.resolve().parents else None
    names = [each.relative_to(path) for each in sorted(path.rglob("*")) if each.suffix.lower() in _SUFFIXES]
    found = [
        (path / name, name)
        for name in names
        if not any(part.startswith(".") for part in name.parts)
        and not (path / name).is_dir()
        and results not in (path / name).resolve().parents
    ]
    if not found:
        raise InvalidValueError(f"expected pictures in the folder '{path}', found none")
    return found


def _save(rgb: Array, wanted: Path) -> Path:
    """Write a new file: a JPEG as a JPEG, and any other as a PNG."""
    is_jpeg = wanted.suffix.lower() in (".jpg", ".jpeg")
    image = require("PIL.Image", "vision").fromarray(rgb)
    with file_errors(wanted.parent):
        wanted.parent.mkdir(parents=True, exist_ok=True)
        path = next(filter(_claim, _numbered(wanted if is_jpeg else wanted.with_suffix(".png"))))
        image.save(path, quality=92, compress_level=1)
    return path


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def _claim(path: Path) -> bool:
    """Make the file if its name is free. Only the file system knows which names mean the same file."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _read_labels(path: Path) -> Sequence[str]:
    with file_errors(path):
        data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeError as error:
        raise InvalidValueError(f"expected UTF-8 or UTF-16 text in '{path}', got: {error}") from error
    return [line.strip() for line in text.rstrip().splitlines()]


def _stored_labels(names: str) -> Sequence[str] | None:
    """YOLO's exporters store the class names as a Python literal: a dictionary by number, or a list."""
    import ast

    try:
        stored = ast.literal_eval(names)
        return [str(stored[number]) for number in range(len(stored))]
    except (SyntaxError, ValueError, TypeError, LookupError):
        return None
