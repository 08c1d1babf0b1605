"""The bytes of a model and of its weights, which can be read in parts for as long as the model is open."""

import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np

from mstensor._base.copying import copy
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError, ModelFileError
from mstensor._io.paths import check_regular, file_errors

_MAPPED_AT_ONCE = 1 << 23


class HeldBytes:
    """Bytes in memory, which nobody changes."""

    def __init__(self, data: bytes | Array) -> None:
        self.given = data
        self._data = np.frombuffer(data, np.uint8)
        self._data.flags.writeable = False
        self.size = self._data.size

    def view(self, offset: int, length: int) -> Array:
        """A part, for use within one call."""
        return self._data[offset : offset + length]

    def read(self, offset: int, length: int) -> Array:
        """A part to keep, which does not keep the rest alive."""
        return self._data if length == self.size else self.view(offset, length).copy()

    @contextmanager
    def whole(self) -> Iterator[memoryview]:
        yield self._data.data


class HeldFile:
    """A file that can be read again after it was deleted or replaced, without its bytes being kept in memory.

    No mapping outlives a call, since a file that is cut short under one ends the process.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with file_errors(path):
            check_regular(path)
            self._file: IO[bytes] = path.open("rb", buffering=0)
            self._identity = os.fstat(self._file.fileno())
            if os.name == "nt":  # There nobody could delete or replace an open file, so a copy is held.
                with self._file as original:
                    self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    shutil.copyfileobj(original, self._file)
        weakref.finalize(self, self._file.close)
        self._version = _version(os.fstat(self._file.fileno()))
        self.size = self._version[0]

    @property
    def is_at_its_path(self) -> bool:
        """Whether opening `path` gives this very file, as it was."""
        with suppress(OSError):
            status = self.path.stat()
            return os.path.samestat(status, self._identity) and _version(status) == _version(self._identity)
        return False

    def read(self, offset: int, length: int) -> Array:
        """A part to keep."""
        out = np.empty(length, np.uint8)  # NumPy's huge pages fill much faster than `bytes`.
        for start in range(0, length, _MAPPED_AT_ONCE):
            part = out[start : start + _MAPPED_AT_ONCE]
            copy(np.frombuffer(self._mapped(offset + start, part.size), np.uint8), part)
        return out

    view = read

    @contextmanager
    def whole(self) -> Iterator[memoryview]:
        """All of it, of which only the pages that are touched are read."""
        if not self.size:
            yield memoryview(b"")
            return
        with self._mapped(0, self.size) as content:
            yield content

    def _mapped(self, offset: int, length: int) -> memoryview:
        """Not by the file's position, which threads and forked children share. The mapping ends with the view."""
        with file_errors(self.path):
            if _version(os.fstat(self._file.fileno())) != self._version:
                raise InvalidValueError(
                    f"expected the file that the model was opened from, but {self.path.name!r} was written since"
                )
            before = offset % mmap.ALLOCATIONGRANULARITY
            mapping = mmap.mmap(self._file.fileno(), before + length, access=mmap.ACCESS_READ, offset=offset - before)
        return memoryview(mapping)[before:]


Content: TypeAlias = HeldBytes | HeldFile


def file_beside(model: Path, location: str) -> HeldFile:
    """A file of weights that a model names, which must lie in the model's folder or below it."""
    # In Hugging Face's cache, the model and its weights are links into one other folder.
    folders = model.parent.resolve(), model.resolve().parent
    try:
        path = (model.parent / checked_location(location)).resolve()
    except (OSError, RuntimeError) as error:  # The second is a loop of links.
        raise ModelFileError(f"expected readable weights in {location!r}, got: {error}") from None
    if not any(path.is_relative_to(folder) for folder in folders):
        raise ModelFileError(f"expected weights inside the model's folder, got {location!r}, which leads out of it")
    if not os.path.isfile(path):  # noqa: PTH113  # `Path.is_file` raises for a name that is too long.
        raise ModelFileError(f"expected the model's weights in {str(model.parent / location)!r}, got no such file")
    return HeldFile(path)


def checked_location(location: str) -> str:
    """The name of a file of weights, if by itself it stays within the model's folder."""
    parts = location.replace("\\", "/").split("/")
    if not parts[0] or ":" in parts[0] or ".." in parts or "\0" in location:
        raise ModelFileError(f"expected weights inside the model's folder, got the path {location!r}")
    return location


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
