"""Trees: tensors within lists, tuples, dicts and dataclasses."""

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple


class Branch(NamedTuple):
    """One level of a tree."""

    parts: Collection[Any]
    make: Callable[[Iterable[Any]], Any]  # Gives its like with other parts, and holds none of these.
    names: Collection[Any] = ()


def branch_of(tree: Any) -> Branch | None:
    """The top level of `tree`, or None if it is a leaf. Dicts of classes other than the standard ones become plain."""
    if isinstance(tree, list | tuple):
        return Branch(tree, getattr(tree, "_make", type(tree)))  # A named tuple has `_make`.
    if isinstance(tree, dict):
        keys = tuple(tree)
        make: Callable[..., Any] = OrderedDict if isinstance(tree, OrderedDict) else dict
        if isinstance(tree, defaultdict):
            make = partial(defaultdict, tree.default_factory)
        return Branch(tree.values(), lambda parts: make(zip(keys, parts, strict=False)), keys)
    if dataclasses.is_dataclass(type(tree)):
        fields = {each.name: getattr(tree, each.name) for each in dataclasses.fields(tree) if hasattr(tree, each.name)}
        attributes = fields | getattr(tree, "__dict__", {})
        return Branch(attributes.values(), partial(_instance, type(tree), tuple(attributes)), attributes.keys())
    return None


def _instance(kind: type, names: Iterable[str], parts: Iterable[Any]) -> Any:
    """Without `__init__`, which may check or derive what is already there."""
    instance: Any = object.__new__(kind)
    for name, part in zip(names, parts, strict=True):
        object.__setattr__(instance, name, part)
    return instance


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """A copy of `tree` with `function` of each leaf."""
    branch = branch_of(tree)
    return function(tree) if branch is None else branch.make([map_leaves(function, each) for each in branch.parts])


def containers_of(tree: Any) -> Iterator[tuple[Any, Branch]]:
    """Each part of `tree` that is no leaf, outer ones first."""
    if (branch := branch_of(tree)) is not None:
        yield tree, branch
        for each in branch.parts:
            yield from containers_of(each)


def leaves_of(tree: Any) -> list[Any]:
    """In the order that `map_leaves` meets them."""
    branch = branch_of(tree)
    return [tree] if branch is None else [leaf for each in branch.parts for leaf in leaves_of(each)]
