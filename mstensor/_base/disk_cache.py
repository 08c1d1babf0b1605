"""Keeps compiled kernels on disk, so that the next process need not compile them.

An entry is a file that is named for its key's SHA-256. It holds the SHA-256 of that name and the code, and then the
code. So a torn, damaged or renamed file is only a miss, and processes need no lock. The folder's name has the format.
"""

import hashlib
import logging
import os
import re
import stat
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from mstensor._base.settings import setting
from mstensor._base.stats import counters
from mstensor._base.version import __version__

MOST_BYTES = 256 << 20
_FOLDER = "kernels-1"
_ENTRY = re.compile(r"[0-9a-f]{64}(\.\w+)?")
_DIGEST_BYTES = 32
_DAY = 86400

_bytes_until_pruning = 0


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, or gave in an earlier process. `key` must hold all that decides the result."""
    folder = location()
    if folder is None:
        return make()
    path = folder / hashlib.sha256(f"{__version__}\0{key}".encode()).hexdigest()
    with suppress(OSError):
        if (found := _read(path)) is not None:
            counters.disk_cache_hits += 1
            return found
    counters.disk_cache_misses += 1
    made = make()
    try:
        _write(path, made)
    except OSError as error:
        _report_once(folder, error.strerror)
    return made


def location() -> Path | None:
    """The folder of the entries, or None if there is to be none."""
    named = setting("kernel.cache") or setting("cache")
    if named:
        return None if named == "off" else Path(named, _FOLDER)
    try:
        return _user_caches() / "mstensor" / _FOLDER
    except RuntimeError:  # The user has no home.
        return None


def _user_caches() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def _read(path: Path) -> bytes | None:
    # Opening must not wait, as it would for a pipe.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
        facts = os.fstat(file.fileno())
        if not (stat.S_ISREG(facts.st_mode) and facts.st_size <= MOST_BYTES and _is_ours_alone(facts)):
            return None
        digest, code = file.read(_DIGEST_BYTES), file.read()
    if digest != _digest(path, code):
        return None
    if facts.st_mtime < time.time() - _DAY:
        with suppress(OSError):  # A read-only cache serves too.
            os.utime(path)
    return code


def _is_ours_alone(facts: os.stat_result) -> bool:
    """The code will run, so no other user may have written it."""
    return sys.platform == "win32" or (
        facts.st_uid == os.geteuid() and not facts.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    )


def _digest(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _write(path: Path, code: bytes) -> None:
    global _bytes_until_pruning  # noqa: PLW0603
    for folder in path.parent.parent, path.parent:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(prefix=f"{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_digest(path, code) + code)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    _bytes_until_pruning -= len(code)
    if _bytes_until_pruning <= 0:
        _bytes_until_pruning = MOST_BYTES // 16
        _prune(path.parent)


def _prune(folder: Path) -> None:
    """Delete the entries that were used longest ago, until the rest fit."""
    entries = []
    for entry in os.scandir(folder):
        if _ENTRY.fullmatch(entry.name):
            with suppress(FileNotFoundError):  # Another process is pruning too.
                entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    total = 0
    for _, size, name in sorted(entries, reverse=True):
        total += size
        if total > MOST_BYTES:
            Path(name).unlink(missing_ok=True)


@cache
def _report_once(folder: Path, cause: str | None) -> None:
    logging.getLogger("mstensor").info("compiled kernels cannot be kept in %s: %s", folder, cause)
