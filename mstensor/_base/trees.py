"""Trees: tensors within lists, tuples and dicts."""

from collections.abc import Callable, Iterable
from typing import Any


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with `function` of all in it that is no list, tuple or dict."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, each) for key, each in tree.items()}
    if isinstance(tree, list | tuple):
        return maker_of(tree)([map_leaves(function, each) for each in tree])
    return function(tree)


def maker_of(sequence: list[Any] | tuple[Any, ...]) -> Callable[[Iterable[Any]], Any]:
    """Gives a sequence of the same class. A named tuple has `_make`."""
    return getattr(sequence, "_make", type(sequence))
