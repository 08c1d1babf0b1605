"""The way in, which loads the heavy packages only when there is a file to translate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mstensor._base.errors import InvalidValueError
from mstensor._base.extras import require
from mstensor._models.lite.formats import HEAD_BYTES, FileFormat, file_format
from mstensor._models.lite.records import Translation

_REFUSALS = {
    FileFormat.ENCRYPTED: "expected a plain model, got an encrypted one: convert or export it again without a key",
    FileFormat.OLD_MS: "expected a .ms file of MindSpore Lite 1.1 or later, got a pre-1.1 one, without the identifier "
    "MSL2: convert its source again",
}


def translate(
    data: bytes | memoryview, folder: Path | None = None, shapes: Mapping[str, Sequence[int | None]] | None = None
) -> Translation:
    """Translate a `.ms` or `.mindir` file, or raise `InvalidValueError` with the reason why it cannot run.

    `folder` is where the file lies, and the only place where its external weights may be. `shapes` replaces the
    declared shapes of inputs, by their `onnx_name`; an axis given as None takes any length at run time.
    """
    head = bytes(data[:HEAD_BYTES])
    kind = file_format(head)
    if kind is None:
        raise InvalidValueError(f"expected a .ms or .mindir file, got {len(data)} bytes that start with {head[:8]!r}")
    if kind in _REFUSALS:
        raise InvalidValueError(_REFUSALS[kind])
    for package in ("flatbuffers", "google.protobuf", "onnx"):
        require(package, "model")
    from mstensor._models.lite.translation import translated

    return translated(kind, memoryview(data), folder, shapes or {})
