"""Saves and loads named tensors, as safetensors or npz. Nothing is ever unpickled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import Array, from_numpy
from mstensor._base.errors import InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._base.extras import require
from mstensor._base.shapes import checked_shape
from mstensor._io.checkpoints import note_saved, refuse_round_trip
from mstensor._io.npy import bytes_of, read_array, write_array
from mstensor._io.paths import PathLike, as_path, check_regular, file_errors
from mstensor._io.saving import replacing
from mstensor._io.signatures import HEAD_BYTES, file_kind
from mstensor._io.weight_labels import has_labels, labelled, labels_text
from mstensor._tensor.tensor import Tensor

if TYPE_CHECKING:
    from pathlib import Path

# NumPy has no bfloat16, so its bits are read as integers.
_STORED_TYPES = {"BOOL": "?", "BF16": "u2", "C64": "c8", "F16": "f2", "F32": "f4", "F64": "f8"} | {
    f"{kind}{8 * width}": f"{kind.lower()}{width}" for kind in "IU" for width in (1, 2, 4, 8)
}
# The labels' text stands under this key of safetensors' metadata, and in npz as the bytes of an array of this name.
_LABELS = "__mstensor__"
_RESERVED_NAMES = "__metadata__", _LABELS


def load_weights(path: PathLike, *, device: DeviceLike = None) -> dict[str, Tensor]:
    """Read the tensors of a safetensors or npz file, by name and in the saved order. bfloat16 widens to float32."""
    source, target, weights, labels = as_path(path), resolve_device(device), {}, None
    with file_errors(source), _about(f"cannot load {source}"):
        check_regular(source)
        refuse_round_trip(source)
        with source.open("rb") as file:
            start = file.read(HEAD_BYTES)
        is_zip = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        for name, array in _read_npz(source) if is_zip else _read_safetensors(source, start):
            if name == _LABELS:
                labels = array.tobytes()
            elif name in weights:
                raise InvalidValueError(f"expected each name once, got {name!r} twice")
            else:
                weights[name] = Tensor._from_host(array, target)._labelled(name, None)
        return weights if labels is None else labelled(weights, labels)


def save_weights(path: PathLike, weights: Mapping[str, Tensor]) -> None:
    """Write tensors by name, in the format of the suffix `.safetensors` or `.npz`. On an error the old file stays.

    The file keeps their order, layouts and quantisation parameters, and which of them are frozen.
    """
    target = as_path(path)
    write = {".safetensors": _write_safetensors, ".npz": _write_npz}.get(target.suffix.lower())
    with file_errors(target), _about(f"cannot save {target}"):
        if write is None:
            raise InvalidValueError("expected a name that ends in .safetensors or .npz")
        _check_weights(weights)
        with replacing(target) as draft:
            write(draft, weights)
        note_saved(target, weights.values())


def _check_weights(weights: Mapping[str, Tensor]) -> None:
    if not isinstance(weights, Mapping):
        raise InvalidTypeError(f"expected a dict of tensors by name, got {type(weights).__name__}")
    for name, tensor in weights.items():
        if not isinstance(name, str) or not isinstance(tensor, Tensor):
            raise InvalidTypeError(f"expected a tensor under each string, got {type(tensor).__name__} under {name!r}")
        if not name.isprintable() or "\\" in name or name in _RESERVED_NAMES:
            raise InvalidValueError(f"expected a printable name without '\\', not in {_RESERVED_NAMES}, got {name!r}")
        tensor._concrete()


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except (InvalidValueError, InvalidTypeError) as error:
        error.args = (f"{subject}: {error}",)
        raise


def _read_npz(path: Path) -> Iterator[tuple[str, Array]]:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if not name.endswith(".npy"):
                    is_pickle = any(each.endswith(".pkl") for each in archive.namelist())
                    found = (
                        "a PyTorch pickle, which is never loaded: save it as safetensors" if is_pickle else repr(name)
                    )
                    raise InvalidValueError(f"expected an archive of npy files, got {found}")
            for member in archive.infolist():
                name = member.filename.removesuffix(".npy")
                # The directory has no checksum, and an entry with a wrong length swallows those after it.
                if b"PK\x01\x02" in member.extra + member.comment:
                    raise zipfile.BadZipFile(f"its directory hides the entries after {name!r}")
                file: Any
                with archive.open(member) as file, _about(repr(name)):
                    array = read_array(file, member.file_size)
                    if file.read(1):  # The checksum is tested only at the end.
                        raise InvalidValueError("expected one array, got more bytes after it")
                yield name, array
    except (MSTensorError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        raise InvalidValueError(f"expected an npz archive, got a damaged one: {error}") from None


def _write_npz(path: Path, weights: Mapping[str, Tensor]) -> None:
    import zipfile

    def write(name: str, array: Array) -> None:
        file: Any
        with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
            write_array(file, array)

    with zipfile.ZipFile(path, "w") as archive:
        for name, tensor in weights.items():
            write(name, tensor._host())
        if has_labels(weights):  # An archive keeps the order by itself.
            write(_LABELS, _text_array(labels_text(weights)))


def _text_array(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


def _read_safetensors(path: Path, start: bytes) -> Iterator[tuple[str, Array]]:
    if start[8:9] != b"{" or any(start[4:8]):  # The header's length, and then its JSON.
        found = file_kind(start) or (f"bytes that start with {start[:16]!r}" if start else "an empty file")
        raise InvalidValueError(f"expected safetensors or npz, got {found}")
    library = require("safetensors", "model")
    try:
        with library.safe_open(path, "numpy") as header:
            slices = {name: header.get_slice(name) for name in header.offset_keys()}
            entries = [(name, each.get_dtype(), each.get_shape()) for name, each in slices.items()]
            metadata = header.metadata() or {}
    except library.SafetensorError as error:
        raise InvalidValueError(f"expected safetensors or npz, got a damaged file ({error})") from None
    if _LABELS in metadata:
        yield _LABELS, _text_array(metadata[_LABELS])
    # The library has checked that the tensors fill the rest of the file in this order. Read here, each goes straight to
    # its own memory, which a later change to the file cannot touch.
    with path.open("rb") as file:
        file.seek(8 + int.from_bytes(start[:8], "little"))
        for name, stored, shape in entries:
            with _about(repr(name)):
                if stored not in _STORED_TYPES:
                    raise InvalidTypeError(f"expected one of the types {', '.join(_STORED_TYPES)}, got {stored}")
                dtype = from_numpy(np.dtype(_STORED_TYPES[stored]))
                array = CPU.empty(checked_shape(shape, dtype), dtype)
                if (count := file.readinto(bytes_of(array))) < array.nbytes:
                    raise InvalidValueError(f"expected {array.nbytes} bytes, got {count}: the file is truncated")
            yield name, _widened(array) if stored == "BF16" else array


def _widened(bits: Array) -> Array:
    """A bfloat16 is the upper half of a float32."""
    wide = bits.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def _write_safetensors(path: Path, weights: Mapping[str, Tensor]) -> None:
    library = require("safetensors", "model")
    arrays = {name: each._host() for name, each in weights.items()}
    # Version 4 of transformers refuses a file whose metadata names no format that it knows.
    metadata = {"format": "pt", _LABELS: labels_text(weights)}
    try:
        require("safetensors.numpy", "model").save_file(arrays, path, metadata)
    except library.SafetensorError as error:
        if "I/O" in str(error):
            raise OSError(None, str(error)) from None
        raise InvalidTypeError(f"expected tensors that safetensors can hold, got others: {error}") from None
