"""The variables and attributes that a piece of code names."""

import dis
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

_ATTRIBUTE_LOADS = "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"
_GLOBALS = "LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"
_LOADS = *_ATTRIBUTE_LOADS, "LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"
# With these, code reads attributes that it does not name.
_REFLECTION = {"getattr", "setattr", "vars", "__dict__", "attrgetter", "copy", "deepcopy", "format", "globals", "eval"}


class Names(NamedTuple):
    globals: set[str]
    attributes: set[str]
    assigned: set[str]  # Attributes.
    modules: set[str]
    # Of variables and attributes alike. One that is only counted up or appended to cannot change a result.
    read: set[str]
    added_to: set[str]
    appended: set[str]
    stored: set[str]  # Variables and attributes.
    is_reflective: bool
    asks_type: bool  # For more than a message.


def names_in(code: CodeType) -> Names:
    """What `code` names itself, without the functions that it defines."""
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]

    def named(*operations: str) -> set[str]:
        return {each.argval for each in steps if each.opname in operations}

    # In `a.b[0] += 1`, the target's load has the same place in the source as its store.
    stored = {each.positions for each in steps if each.opname.startswith("STORE_")}
    loaded = {each.positions for each in steps if each.opname.startswith(("LOAD_", "BINARY_"))}
    updated = {(each.lineno, each.col_offset) for each in stored & loaded if each and each.col_offset is not None}
    read, added_to, appended = set(), set(), set()
    for step, following in pairwise(steps):
        if step.opname not in _LOADS:
            continue
        if following.opname in _ATTRIBUTE_LOADS and following.argval == "append":
            appended.add(step.argval)
        elif _start(step) in updated:
            added_to.add(step.argval)
        else:
            read.add(step.argval)
    assigned = named("STORE_ATTR", "DELETE_ATTR")
    attributes = named(*_ATTRIBUTE_LOADS) | assigned
    if named("MATCH_CLASS"):
        attributes |= {name for each in code.co_consts if type(each) is tuple for name in each if type(name) is str}
    is_reflective = not _REFLECTION.isdisjoint(code.co_names)
    variables = named("STORE_GLOBAL", "STORE_DEREF", "DELETE_GLOBAL", "DELETE_DEREF")
    in_messages = {_start(each) for each in steps if each.argval == "__name__"}
    asks_type = any(
        each.opname in _GLOBALS and each.argval == "type" and _start(each) not in in_messages for each in steps
    )
    return Names(
        named(*_GLOBALS),
        attributes,
        assigned,
        named("IMPORT_NAME"),
        read,
        added_to | appended,
        appended,
        assigned | variables,
        is_reflective,
        asks_type,
    )


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)
