"""A slot is a place that holds a value: a variable, an attribute, an item, or a container's whole content."""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from types import CellType
from typing import Any

from mstensor._base.trees import branch_of

ABSENT: Any = type("Absent", (), {})()


def cell_value(cell: CellType) -> Any:
    with suppress(ValueError):
        return cell.cell_contents
    return ABSENT


def cache_content(function: Any) -> tuple[Any, ...]:
    """The keys and results in a `functools.lru_cache`, in an order that a hit does not change."""
    parts = [each for each in gc.get_referents(function) if each is not vars(function) and not isinstance(each, type)]
    table = next(each for each in reversed(parts) if type(each) is dict)
    return *table, *table.values(), *sorted((each for each in parts if each is not table), key=id)


# Guards run at every call, so reads and tests are expressions, which `guards` joins into one function. They are all
# written in this package. A user's names and values reach them only as arguments.
SCOPE = {"ABSENT": ABSENT, "cell_value": cell_value, "cache_content": cache_content}


@cache
def _function(expression: str) -> Callable[..., Any]:
    names = "abcd"
    return eval(f"lambda {'=None, '.join(names)}=None: {expression.format(*names)}", SCOPE)  # type: ignore[no-any-return]


class Matcher:
    """Whether a later value, `{0}`, serves as well as the first. The other fields are `constants`."""

    def __init__(self, expression: str, *constants: object) -> None:
        self.expression, self.constants = expression, constants

    def __call__(self, value: object) -> bool:
        return bool(_function(self.expression)(value, *self.constants))


class Access:
    """How to read the key `{1}` of the holder `{0}`, and how to write it if that can be done."""

    def __init__(self, expression: str, write: Callable[[Any, Any, Any], None] | None = None) -> None:
        self.expression, self.read, self.write = expression, _function(expression), write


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


def _write_attribute(holder: object, name: str, value: Any) -> None:
    _write_variable(holder.__dict__, name, value)


ARGUMENTS = Access("None")  # The root that each call brings.
ROOT = Access("None")
PART = Access("{0}[{1}]")
FIELD = Access("getattr({0}, {1})")
VARIABLE = Access("{0}.get({1}, ABSENT)", _write_variable)
ATTRIBUTE = Access("{0}.__dict__.get({1}, ABSENT)", _write_attribute)
CLASS_ATTRIBUTE = Access(ATTRIBUTE.expression, _write_class_attribute)
MEMBER = Access("getattr({0}, {1}, ABSENT)", _write_member)
NATIVE_FIELD = Access(MEMBER.expression)
ATTRIBUTE_COUNT = Access("len({0}.__dict__)")
CELL = Access("{0}.__closure__[{1}].cell_contents", _write_cell)
EMPTY_CELL = Access("cell_value({0}.__closure__[{1}])", _write_cell)
LIST_CONTENT = Access("tuple({0})", _write_list)
DICT_CONTENT = Access("dict({0})", _write_dict)
OTHER_CONTENT = Access(LIST_CONTENT.expression)
OTHER_ITEMS = Access("dict({0})")
OBJECT_ELEMENTS = Access("tuple({0}.flat)")
CACHE_CONTENT = Access("cache_content({0})")
LIST_END = Access("()", lambda holder, _, items: holder.extend(items))
REFERENT = Access("{0}()")
CONTEXT_VALUE = Access("{0}.get(ABSENT)")
LOGGER_LEVEL = Access("str(({0}.getEffectiveLevel(), {0}.disabled, {0}.manager.disable))")
DECIMAL_SETTINGS = Access("str(({0}.getcontext().prec, {0}.getcontext().rounding))")  # The calling thread's.
TENSOR_NAME = Access("getattr({0}, {1}, '')", _write_member)  # An array among the arguments has none.
CONTENTS = LIST_CONTENT, DICT_CONTENT, OTHER_CONTENT, OTHER_ITEMS, OBJECT_ELEMENTS, CACHE_CONTENT
