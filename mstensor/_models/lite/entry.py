"""The way in, which loads the heavy packages only when there is a file to translate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.extras import require
from mstensor._models.lite.formats import HEAD_BYTES, FileFormat, file_format
from mstensor._models.lite.records import Translation

if TYPE_CHECKING:
    from mstensor._models.lite.training import TrainingFile

_REFUSALS = {
    FileFormat.ENCRYPTED: "expected a plain model, got an encrypted one: convert or export it again without a key",
    FileFormat.OLD_MS: "expected a .ms file of MindSpore Lite 1.1 or later, got a pre-1.1 one, without the identifier "
    "MSL2: convert its source again",
}


def translate(
    data: bytes | memoryview,
    path: Path | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    *,
    outputs: Sequence[str] | None = None,
    trainable: bool = False,
) -> Translation:
    """Translate a `.ms` or `.mindir` file, or raise `InvalidValueError` with the reason why it cannot run.

    `path` is the file's own. Its external weights must lie in its folder or below it. `shapes` replaces the
    declared shapes of inputs, by their `onnx_name`; an axis given as None takes any length at run time. `outputs`
    names the tensors to give in place of the file's outputs.

    With `trainable`, each learned weight is an initialiser with the file's name and shape, and ops lay it out for its
    readers. Otherwise that is done here, which opens faster and in less memory.
    """
    kind = _checked_format(data)
    from mstensor._models.lite.translation import translated

    return translated(kind, memoryview(data), path, shapes or {}, outputs, trainable=trainable)


def with_weights(data: bytes | memoryview, path: Path | None, weights: Mapping[str, Array]) -> bytes:
    """The same file with new values for some of a trainable translation's `parameters`. It holds all of its weights."""
    kind = _checked_format(data)
    from mstensor._models.lite.saving import saved

    return saved(kind, memoryview(data), path, weights)


def read_training(data: bytes, path: Path | None, loss_name: str | None = None) -> TrainingFile | None:
    """A `.ms` file as a training graph, or None if it is a model for inference. `loss_name` adds to Lite's own."""
    _checked_format(data)
    from mstensor._models.lite.training import read

    return read(memoryview(data), path, loss_name)


def _checked_format(data: bytes | memoryview) -> FileFormat:
    head = bytes(data[:HEAD_BYTES])
    kind = file_format(head)
    if kind is None:
        raise InvalidValueError(f"expected a .ms or .mindir file, got {len(data)} bytes that start with {head[:8]!r}")
    if kind in _REFUSALS:
        raise InvalidValueError(_REFUSALS[kind])
    for package in ("flatbuffers", "google.protobuf", "onnx"):
        require(package, "model")
    return kind
