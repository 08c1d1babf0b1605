"""Write a .ms or .mindir model as ONNX."""

import argparse
from pathlib import Path

from mstensor._base.errors import InvalidValueError
from mstensor._io.paths import as_path, file_errors
from mstensor._io.saving import replacing
from mstensor._models import lite
from mstensor._models.sources import check_suffix


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The model, and where its translation goes."""
    parser.add_argument("model", help="a .ms or .mindir file")
    parser.add_argument("out", help="the ONNX file to write")


def run(args: argparse.Namespace) -> int:
    """Nothing is written unless the whole model translates."""
    model, out = as_path(args.model), as_path(args.out)
    translation = translated(model)
    with file_errors(args.out):
        if out.exists() and out.samefile(model):
            raise InvalidValueError(f"expected another file to write than the model itself, got '{args.out}'")
    check_suffix(out, ".onnx")
    with replacing(out) as draft:
        draft.write_bytes(translation.onnx)
    return 0


def translated(model: Path) -> lite.Translation:
    with file_errors(model):
        return lite.translate(model.read_bytes(), model)
