"""A loss may save what it differentiates, but not load that again: the file has cut the gradient."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from mstensor._base.errors import InvalidTypeError
from mstensor._ir.mode import mode
from mstensor._ir.node import Node
from mstensor._tensor.operands import is_differentiated
from mstensor._tensor.tensor import Tensor

if TYPE_CHECKING:
    from pathlib import Path

# The files that were written under each target of an open gradient.
_files: WeakKeyDictionary[Node, set[Path]] = WeakKeyDictionary()


def note_saved(path: Path, tensors: Iterable[Tensor]) -> None:
    """Remember a file that holds a tensor which is being differentiated."""
    if mode.recording and any(map(is_differentiated, tensors)):
        for target in mode.targets:
            _files.setdefault(target, set()).add(path.resolve())


def refuse_round_trip(path: Path) -> None:
    """Raise if a gradient that is still open saved this file."""
    if mode.recording and any(path.resolve() in _files.get(target, ()) for target in mode.targets):
        raise InvalidTypeError(
            f"expected a file of constants, got {path}, which was saved from a tensor that is being differentiated "
            "and would lose its gradient: use the tensor itself, or save stop_gradient(x)"
        )
