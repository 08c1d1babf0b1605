"""Prints and logs tensors. Output about an unevaluated tensor waits for the thread's next `evaluate`."""

import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import TextIO, TypeAlias

from mstensor._base.errors import InvalidTypeError
from mstensor._io.paths import PathLike, as_path, file_errors
from mstensor._ir.mode import DeferredAction, mode, refuse_in_trace
from mstensor._ir.node import Node
from mstensor._tensor.tensor import Tensor, checked_tensor
from mstensor._tensor.text import format_node

Printable: TypeAlias = str | Tensor | Sequence["Printable"]


def print(*items: Printable, file: TextIO | None = None) -> None:
    """Print tensors and captions, each from a new line. They may come in lists, and lists may hold pairs.

    If one of the tensors is unevaluated, the whole output waits for the next `evaluate`.
    """
    _emit(list(_flattened(items, depth=3)), lambda text: builtins.print(text, file=file))


def log_tensor(t: Tensor, path: PathLike, append: bool = True) -> None:
    """Write what `print(t)` shows to a text file, making missing folders."""
    target = as_path(path)

    def write(text: str, how: str) -> None:
        with file_errors(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open(how, encoding="utf-8", newline="\n") as file:
                file.write(text)

    if _is_pending(checked_tensor(t)):
        write("", "a")  # A bad path is this call's error, not that of a later `evaluate`.
    _emit([t], lambda text: write(text + "\n", "a" if append else "w"))


def _flattened(item: object, depth: int) -> Iterator[str | Tensor]:
    if isinstance(item, str | Tensor):
        yield item
    elif depth and isinstance(item, list | tuple):
        for each in item:
            yield from _flattened(each, depth - 1)
    else:
        raise InvalidTypeError(f"expected a Tensor, a str, or a list of them or of pairs, got {type(item).__name__}")


def _is_pending(t: Tensor) -> bool:
    return not (t._is_freed or t._is_none or t.is_concrete)


def _emit(items: Sequence[str | Tensor], write: Callable[[str], None]) -> None:
    refuse_in_trace("print or log_tensor", "return the tensor, and show it outside")
    # What has a value becomes text now, so that a later write or free does not change the output.
    parts = [each._kept() if isinstance(each, Tensor) and _is_pending(each) else str(each) for each in items]

    def finish(values: Sequence[Node]) -> None:
        texts = map(format_node, values)
        write("\n".join(part if isinstance(part, str) else next(texts) for part in parts))

    if pending := [part for part in parts if isinstance(part, Node)]:
        mode.deferred.append(DeferredAction(pending, finish))
    else:
        finish([])
