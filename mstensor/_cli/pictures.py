"""What the commands that take pictures share: finding them, a line of JSON for each, and saving copies."""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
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


def add_arguments(parser: argparse.ArgumentParser, model: str) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=f"{model}, as ONNX, .ms or .mindir")
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGE", help="a picture, or a folder to search")
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="class names: lines, YAML or JSON (default: the model's)"
    )
    parser.add_argument("--size", type=int, help="the side, if the model leaves it open (default: the recipe's)")
    parser.add_argument("--mean", type=float, nargs=3, metavar=("R", "G", "B"), help="of levels from 0 to 1")
    parser.add_argument("--std", type=float, nargs=3, metavar=("R", "G", "B"), help="of levels from 0 to 1")
    parser.add_argument("--device", choices=["cpu", "gpu"], help="where to preprocess, run the model and decode")


def find(paths: Sequence[Path], out: Path | None = None) -> list[tuple[Path, Path]]:
    """Each picture, with the relative path for its annotated copy in `out`."""
    return [each for path in paths for each in _pictures(path, out)]


def report(command: str, pictures: Sequence[tuple[Path, Path]], describe: Callable[[Any, Path], dict[str, Any]]) -> int:
    """Print what `describe` makes of each picture and its relative path, and give the exit status."""
    from mstensor.vision import Picture

    failures, last_report = 0, time.monotonic()
    for done, (path, name) in enumerate(pictures, 1):
        line: dict[str, Any] = {"image": str(path)}
        try:
            picture = Picture(path)
        except MissingDependencyError:
            raise
        except MSTensorError as error:
            failures += 1
            line["error"] = str(error)
            print(f"mstensor {command}: {error}", file=sys.stderr)
        else:
            # What goes wrong from here on would go wrong for every picture, so it ends the run.
            line |= {"width": picture.width, "height": picture.height} | describe(picture, name)
        try:
            print(json.dumps(line), flush=True)
        except BrokenPipeError:  # The reader has enough, as `head` does. Python's last flush must not fail too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        if time.monotonic() - last_report >= _SECONDS_BETWEEN_REPORTS:
            last_report = time.monotonic()
            print(f"{done} of {len(pictures)} pictures", file=sys.stderr)
    return 1 if failures else 0


def _pictures(path: Path, out: Path | None) -> list[tuple[Path, Path]]:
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


def save(rgb: Array, wanted: Path) -> Path:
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
