"""A slot is a place that holds a value: a variable, an attribute, an item, or a container's whole content."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from mstensor._base.trees import branch_of

ABSENT: Any = type("Absent", (), {})()

Matcher: TypeAlias = Callable[[Any], object]


class Access(NamedTuple):
    """Both take the holder and a key. What cannot be written has no `write`."""

    read: Callable[[Any, Any], Any]
    write: Callable[[Any, Any, Any], None] | None = None


class Slot:
    """`value` is what it held at first. The traced function sees `held`, which may be a substitute."""

    def __init__(self, parent: Slot | None, access: Access, key: Any, value: Any, is_argument: bool = False) -> None:
        self.parent, self.access, self.key = parent, access, key
        # In the arguments' trees, which the function gets a copy of, and whose form has already chosen the trace.
        self.is_argument = is_argument
        self.value = self.held = value
        # The same for this place in any trace of one function.
        self.path: Hashable = key if parent is None else (parent.path, key)
        self.matches: Matcher | None = None  # Whether a later value serves as well. None if any does.
        self.twin: Slot | None = None  # An earlier slot with the same object, under which that was followed.

    def now(self) -> Any:
        assert self.parent is not None
        return self.access.read(self.parent.held, self.key)

    def write(self, value: Any) -> None:
        assert self.parent is not None
        assert self.access.write is not None
        self.access.write(self.parent.held, self.key, value)

    @property
    def can_substitute(self) -> bool:
        if self.access is PART and self.parent is not None:
            return self.parent.can_substitute
        return self.access.write is not None or self.access is ARGUMENTS

    def substitute(self, value: Any) -> None:
        """Let the traced function find `value` here. A part of a tuple or of a content takes a new whole."""
        self.held = value
        if self.access is PART and self.parent is not None:
            whole = self.parent.held
            if isinstance(whole, dict):
                self.parent.substitute({**whole, self.key: value})
            elif (branch := branch_of(whole)) is not None:
                self.parent.substitute(branch.make([*whole[: self.key], value, *whole[self.key + 1 :]]))
        elif self.access is not ARGUMENTS:
            self.write(value)


def _read_variable(namespace: Any, name: str) -> Any:
    return namespace.get(name, ABSENT)


def _write_variable(namespace: Any, name: str, value: Any) -> None:
    if value is ABSENT:
        namespace.pop(name, None)
    else:
        namespace[name] = value


def _write_class_attribute(kind: type, name: str, value: Any) -> None:
    if value is ABSENT:
        delattr(kind, name)
    else:
        setattr(kind, name, value)


def _write_member(holder: object, name: str, value: Any) -> None:
    if value is ABSENT:
        object.__delattr__(holder, name)
    else:
        object.__setattr__(holder, name, value)  # A frozen dataclass refuses `setattr`.


def _read_cell(function: Any, at: int) -> Any:
    with suppress(ValueError):
        return function.__closure__[at].cell_contents
    return ABSENT


def _write_cell(function: Any, at: int, value: Any) -> None:
    if value is ABSENT:
        del function.__closure__[at].cell_contents
    else:
        function.__closure__[at].cell_contents = value


def _write_list(holder: list[Any], _: None, items: Any) -> None:
    holder[:] = items


def _write_dict(holder: dict[Any, Any], _: None, items: Any) -> None:
    if list(map(id, holder)) != list(map(id, items)):
        holder.clear()
    deque(map(holder.__setitem__, items, items.values()), 0)  # A Counter's `update` would add.


ARGUMENTS = Access(lambda *_: None)  # The root that each call brings.
ROOT = Access(lambda *_: ABSENT)
PART = Access(operator.getitem)
FIELD = Access(getattr)
VARIABLE = Access(_read_variable, _write_variable)
ATTRIBUTE = Access(
    lambda holder, name: holder.__dict__.get(name, ABSENT),
    lambda holder, name, value: _write_variable(holder.__dict__, name, value),
)
CLASS_ATTRIBUTE = Access(ATTRIBUTE.read, _write_class_attribute)
MEMBER = Access(lambda holder, name: getattr(holder, name, ABSENT), _write_member)
ATTRIBUTE_COUNT = Access(lambda holder, _: len(holder.__dict__))
CELL = Access(_read_cell, _write_cell)
LIST_CONTENT = Access(lambda holder, _: tuple(holder), _write_list)
DICT_CONTENT = Access(lambda holder, _: dict(holder), _write_dict)
OTHER_CONTENT = Access(LIST_CONTENT.read)
CONTEXT_VALUE = Access(lambda variable, _: variable.get(ABSENT))
CONTENTS = LIST_CONTENT, DICT_CONTENT, OTHER_CONTENT
