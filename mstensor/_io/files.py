"""Saves and loads tensors as npy files."""

from __future__ import annotations

import os
import threading
import weakref
from typing import TYPE_CHECKING, Self

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import Array
from mstensor._base.errors import FreedError, InvalidTypeError, InvalidValueError
from mstensor._io.checkpoints import note_saved, refuse_round_trip
from mstensor._io.npy import read_array, write_array
from mstensor._io.paths import PathLike, as_path, check_regular, file_errors
from mstensor._io.saving import Draft
from mstensor._tensor.tensor import Tensor, checked_tensor

if TYPE_CHECKING:
    from pathlib import Path

_RENAMES_OPEN_FILES = os.name != "nt"


def save(path: PathLike, t: Tensor) -> None:
    """Write a tensor's value as an npy file, making missing folders. On an error the old file stays whole."""
    _check_storable(t)  # A refusal must not leave new folders behind.
    with NpyFile(path, "wb") as file:
        file.save(t)


def load(path: PathLike, *, device: DeviceLike = None) -> Tensor:
    """The first tensor in an npy file."""
    with NpyFile(path, "rb") as file:
        return file.load(device=device)


def _check_storable(t: Tensor) -> None:
    checked_tensor(t)._concrete()
    if t.quant_params:
        raise InvalidTypeError(
            "expected a tensor without quant_params, which an npy file cannot hold: "
            "use save_weights, or save dequantize(t), or t.astype(t.dtype) for the bare codes"
        )


class NpyFile:
    """Several tensors in one file, one after another, as repeated `numpy.save` calls write them.

    `mode` is `"rb"` or `"wb"`. A file that is never closed loses nothing, and is closed when it is collected.
    """

    def __init__(self, path: PathLike, mode: str) -> None:
        if mode not in ("rb", "wb"):
            raise InvalidValueError(f"expected the mode 'rb' or 'wb', got {mode!r}")
        self._path, self._mode, self._lock = as_path(path), mode, threading.Lock()
        with file_errors(self._path):
            check_regular(self._path)
            self._stream = _Reader(self._path) if mode == "rb" else _Writer(self._path)
        self._release = weakref.finalize(self, self._stream.release)

    def save(self, t: Tensor) -> None:
        """Write the next tensor. On an error the file stays as it was."""
        with self._lock, file_errors(self._path):
            if not isinstance(stream := self._open_stream(), _Writer):
                raise InvalidValueError(f"expected the mode 'wb' to save, got 'rb' for {self._path}")
            stream.append(t)
            note_saved(self._path, [t])

    def load(self, *, device: DeviceLike = None) -> Tensor:
        """Read the next tensor. After the last one, the error is also an `EOFError`."""
        target = resolve_device(device)
        with self._lock, file_errors(self._path):
            if not isinstance(stream := self._open_stream(), _Reader):
                raise InvalidValueError(f"expected the mode 'rb' to load, got 'wb' for {self._path}")
            refuse_round_trip(self._path)
            return Tensor._from_host(stream.next_array(), target)

    def close(self) -> None:
        """Release the file. Closing again does nothing."""
        with self._lock, file_errors(self._path):
            try:
                if self._release.alive and isinstance(self._stream, _Writer):
                    self._stream.finish()
            finally:
                self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is not None:
            self._release()
        self.close()

    def __repr__(self) -> str:
        return f"NpyFile({str(self._path)!r}, {self._mode!r})"

    def _open_stream(self) -> _Reader | _Writer:
        if not self._release.alive:
            raise FreedError(f"expected an open file, but {self._path} was closed")
        return self._stream


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("rb")

    def next_array(self) -> Array:
        start = self._file.tell()
        try:
            return read_array(self._file, os.fstat(self._file.fileno()).st_size)
        except BaseException as error:
            self._file.seek(start)
            if isinstance(error, InvalidValueError | InvalidTypeError):
                error.args = (f"cannot load {self._path}: {error}",)
            raise

    def release(self) -> None:
        self._file.close()


class _Writer:
    """Writes to a draft beside the file. The draft takes the file's place once it holds one whole tensor."""

    def __init__(self, path: Path) -> None:
        self._draft = Draft(path)
        self._file = self._draft.path.open("r+b", buffering=0)
        self._is_untouched, self._is_published = True, False

    def append(self, t: Tensor) -> None:
        self._is_untouched = False
        _check_storable(t)
        start = self._file.tell()
        try:
            write_array(self._file, t._host())
            if not self._is_published:
                self._publish()
        except BaseException:
            self._file.truncate(self._file.seek(start))
            raise

    def finish(self) -> None:
        if self._is_published:
            os.fsync(self._file.fileno())
        elif self._is_untouched:
            self._publish()  # A sequence of no tensors is an empty file.

    def release(self) -> None:
        self._file.close()
        self._draft.discard()

    def _publish(self) -> None:
        if not _RENAMES_OPEN_FILES:
            self._file.close()
        try:
            self._draft.publish()
            self._is_published = True
        finally:
            if self._file.closed:
                self._file = (self._draft.target if self._is_published else self._draft.path).open("r+b", buffering=0)
                self._file.seek(0, os.SEEK_END)
