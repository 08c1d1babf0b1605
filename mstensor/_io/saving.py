"""Atomic saving: a file is written beside its target, and takes the target's place once it is whole and on disk."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from mstensor._io.paths import PathLike, as_path, check_regular, file_errors

if TYPE_CHECKING:
    from pathlib import Path


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """An empty file to write and close, which replaces `path` if the block ends without an error.

    Missing folders are made, and any `OSError` becomes a `FileError` about `path`.
    """
    target = as_path(path)
    with file_errors(target):
        draft = Draft(target)
        try:
            yield draft.path
            draft.publish()
        finally:
            draft.discard()


class Draft:
    """The empty file at `path`, which is to replace `target`."""

    def __init__(self, target: Path) -> None:
        check_regular(target)
        self.target = target.resolve()  # A link is written through, not replaced.
        self.target.parent.mkdir(parents=True, exist_ok=True)
        exists = self.target.exists()
        if exists and not os.access(self.target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        self.path = self.target.with_name(f".mstensor-{os.urandom(8).hex()}.tmp")
        old = self.target.stat().st_mode & 0o777 if exists else None
        # The draft of a private file is private from the start.
        self.path.touch(0o666 if old is None else old | 0o600, exist_ok=False)
        self._permissions = self.path.stat().st_mode & 0o777 if old is None else old

    def publish(self) -> None:
        """Put the draft in the target's place. After a crash the target is the old file or the new one, whole."""
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())
        self.path.chmod(self._permissions)
        self.path.replace(self.target)
        # The new name is the folder's data. Windows and some network file systems cannot sync a folder.
        with suppress(OSError):
            folder = os.open(self.target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def discard(self) -> None:
        """Remove the draft, unless it was published."""
        self.path.unlink(missing_ok=True)
