"""Users' paths, and the operating system's refusals as errors of our family."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

from mstensor._base.errors import (
    FileError,
    ForbiddenFileError,
    InvalidTypeError,
    InvalidValueError,
    MissingFileError,
    MSTensorError,
)

if TYPE_CHECKING:
    from pathlib import Path

PathLike: TypeAlias = str | os.PathLike[str]

_MEMBERS: dict[type, type[FileError]] = {FileNotFoundError: MissingFileError, PermissionError: ForbiddenFileError}


def as_path(path: PathLike) -> Path:
    """`path` in a form that keeps its meaning when the working directory changes."""
    from pathlib import Path

    if not isinstance(path, str | bytes | os.PathLike):
        raise InvalidTypeError(f"expected a path, got {type(path).__name__}")
    name = os.fsdecode(path)
    if not name or "\0" in name:
        raise InvalidValueError(f"expected the name of a file, got {name!r}")
    return Path(name).absolute()


def check_regular(path: Path) -> None:
    """Opening a pipe would block, and replacing a device would destroy it."""
    if path.exists() and not path.is_file():
        raise OSError(errno.EISDIR if path.is_dir() else errno.EINVAL, "expected a regular file")


@contextmanager
def file_errors(name: object) -> Iterator[None]:
    """Raise any `OSError` of the block as a `FileError` about `name`."""
    try:
        yield
    except MSTensorError:
        raise
    except OSError as error:
        raise _MEMBERS.get(type(error), FileError)(error.errno, error.strerror or str(error), str(name)) from None
