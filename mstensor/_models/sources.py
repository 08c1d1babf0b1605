"""Where a model comes from. Its bytes tell its format, and every format ends as ONNX."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError, ModelFileError
from mstensor._io.paths import PathLike, as_path, file_errors
from mstensor._io.saving import replacing
from mstensor._io.signatures import HEAD_BYTES, file_kind
from mstensor._models import lite
from mstensor._models.files import Content, HeldBytes, HeldFile, checked_location, file_beside
from mstensor._models.ports import Port, Ports

if TYPE_CHECKING:
    from mstensor._models.onnx_file import OnnxFile

Shapes: TypeAlias = Mapping[str, Sequence[int | None]]

_ORT_FORMAT = b"ORTM"
_SUFFIXES = ".mindir", ".ms", ".onnx", ".ort"


class Translated(NamedTuple):
    """A model as ONNX, with what its own format knows beyond that."""

    file: OnnxFile
    ports: Ports | None = None
    weights: Sequence[str] | None = None  # The initialisers that are learned.


class Source(ABC):
    """A model's file or bytes, which can be opened any number of times."""

    # Whether the inputs can be given other shapes than the model declares.
    is_resizable = False

    def __init__(self, content: Content, where: str) -> None:
        self.where = where  # For errors.
        self.name = content.path.name if isinstance(content, HeldFile) else where
        self.size = content.size

    @abstractmethod
    def translated(
        self, outputs: Sequence[str] | None = None, shapes: Shapes | None = None, *, trainable: bool = False
    ) -> Translated:
        """The part that gives `outputs`. If it is `trainable`, its weights have the file's names and shapes."""

    @abstractmethod
    def save(self, path: Path, weights: Mapping[str, Array]) -> None:
        """Write the whole model in its own format, with these values for some of its weights."""


def as_source(source: PathLike | bytes | Source, siblings: Mapping[str, bytes] | None = None) -> Source:
    """For a model's bytes, `siblings` has those of the files beside it."""
    content: Content
    if isinstance(source, Source):
        return source
    if isinstance(source, bytes):
        content, where = HeldBytes(source), f"{len(source)} bytes"
    elif isinstance(source, str | os.PathLike):
        with file_errors(source):
            content, where = HeldFile(as_path(source)), f"'{os.fsdecode(source)}'"
    else:
        raise InvalidTypeError(f"expected a path or the bytes of a model, got {type(source).__name__}")
    head = _head(content)
    if head[4:8] == _ORT_FORMAT:
        return OrtFormat(content, where)
    return _Lite(content, where) if lite.is_lite(head) else _Onnx(content, where, siblings or {})


def weight_files(model: bytes) -> list[str]:
    """The names of the files beside a model that `as_source` needs with its bytes."""
    content = HeldBytes(model)
    if _head(content)[4:8] == _ORT_FORMAT or lite.is_lite(_head(content)):
        return []
    return list(map(checked_location, _parsed(content, f"{len(model)} bytes").locations))


def check_suffix(path: Path, suffix: str) -> None:
    """Raise if a file that is about to be written in the format of `suffix` is named as one of another format."""
    if path.suffix.lower() in _SUFFIXES and path.suffix.lower() != suffix:
        raise InvalidValueError(
            f"expected a name for a {suffix} file, which is the format that will be written, got {path.name!r}"
        )


def _head(content: Content) -> bytes:
    return content.read(0, min(content.size, max(HEAD_BYTES, lite.HEAD_BYTES))).tobytes()


def _parsed(content: Content, where: str) -> OnnxFile:
    from mstensor._models.onnx_file import OnnxFile

    try:
        return OnnxFile(content)
    except ValueError as error:
        kind = file_kind(_head(content)) if content.size else "an empty file"
        found = f"no whole one: {error}" if kind is None or "ONNX model:" in kind else kind
        raise ModelFileError(f"expected an ONNX model, a .ms or a .mindir file in {where}, got {found}") from None


class _Onnx(Source):
    def __init__(self, content: Content, where: str, siblings: Mapping[str, bytes]) -> None:
        def sibling(location: str) -> Content:
            if isinstance(content, HeldFile):
                return file_beside(content.path, location)
            if location not in siblings:
                raise ModelFileError(
                    f"expected the path of a model whose weights lie in {location!r}, got only the model's bytes"
                )
            return HeldBytes(siblings[location])

        super().__init__(content, where)
        self._file = _parsed(content, where)
        self._file.open_weights(sibling)
        if isinstance(content, HeldBytes):
            self._file.split_up()

    def translated(
        self, outputs: Sequence[str] | None = None, shapes: Shapes | None = None, *, trainable: bool = False
    ) -> Translated:
        return Translated(self._file if outputs is None else self._file.with_outputs(outputs))

    def save(self, path: Path, weights: Mapping[str, Array]) -> None:
        from mstensor._models.onnx_saving import save

        check_suffix(path, ".onnx")
        save(self._file, weights, path)


class OrtFormat(Source):
    """ONNX Runtime's own `.ort` format, which only it reads."""

    def __init__(self, content: Content, where: str) -> None:
        super().__init__(content, where)
        self.content = content

    def translated(
        self, outputs: Sequence[str] | None = None, shapes: Shapes | None = None, *, trainable: bool = False
    ) -> Translated:
        raise ModelFileError(f"expected ONNX in {self.where}, got the .ort format, which only ONNX Runtime can read")

    def save(self, path: Path, weights: Mapping[str, Array]) -> None:
        check_suffix(path, ".ort")
        with replacing(path) as draft:
            draft.write_bytes(self.content.view(0, self.size).data)


class _Lite(Source):
    """A `.ms` or `.mindir` file. It is translated anew for shapes that it does not declare."""

    is_resizable = True

    def __init__(self, content: Content, where: str) -> None:
        super().__init__(content, where)
        self._content = content
        self._path = content.path if isinstance(content, HeldFile) else None

    def translated(
        self, outputs: Sequence[str] | None = None, shapes: Shapes | None = None, *, trainable: bool = False
    ) -> Translated:
        try:
            found = lite.translate(self._data(), self._path, shapes, outputs=outputs, trainable=trainable)
        except InvalidValueError as error:
            raise ModelFileError(f"{self.where}: {error}") from error
        ports = Ports(list(map(_port, found.inputs)), list(map(_port, found.outputs)))
        return Translated(_parsed(HeldBytes(found.onnx), self.where), ports, found.parameters)

    def save(self, path: Path, weights: Mapping[str, Array]) -> None:
        check_suffix(path, ".ms" if lite.is_ms(_head(self._content)) else ".mindir")
        with replacing(path) as draft:
            draft.write_bytes(lite.with_weights(self._data(), self._path, weights))

    def _data(self) -> memoryview:
        return self._content.view(0, self.size).data


def _port(port: lite.LitePort) -> Port:
    return Port(port.name, port.onnx_name, port.dtype, port.shape, port.format, port.quantization, port.node)
