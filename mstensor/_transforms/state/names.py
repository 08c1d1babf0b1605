"""The variables and attributes that a piece of code names."""

import dis
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from types import CodeType
from typing import NamedTuple

_ATTRIBUTE_LOADS = "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"
_GLOBALS = "LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"
_LOADS = *_ATTRIBUTE_LOADS, "LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"
_LITERALS = "LOAD_CONST", "LOAD_SMALL_INT"
# With these, code reads attributes that it does not name.
_REFLECTION = {"getattr", "setattr", "vars", "__dict__", "attrgetter", "copy", "deepcopy", "format", "globals", "eval"}


class Names(NamedTuple):
    globals: set[str]
    attributes: set[str]
    assigned: set[str]  # Attributes.
    modules: set[str]
    # Of variables and attributes alike. One that is only counted up or appended to cannot change a result.
    read: set[str]
    counted: set[str]  # By a literal 1.
    appended: set[str]
    logged: set[str]  # Appended to, and not only with literals and shapes.
    stored: set[str]  # Variables and attributes.
    is_reflective: bool
    asks_type: bool  # For more than a message.


def names_in(code: CodeType) -> Names:
    """What `code` names itself, without the functions that it defines."""
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]

    def named(*operations: str) -> set[str]:
        return {each.argval for each in steps if each.opname in operations}

    read, counted, appended, logged = (set[str]() for _ in range(4))
    for at, (step, following) in enumerate(pairwise(steps)):
        if step.opname not in _LOADS:
            continue
        if following.opname in _ATTRIBUTE_LOADS and following.argval == "append":
            appended.add(step.argval)
            if not _appends_a_probe(steps[at + 2 :]):
                logged.add(step.argval)
        else:
            (counted if _counts_up(step, islice(steps, at + 1, None)) else read).add(step.argval)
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
        counted,
        appended,
        logged,
        assigned | variables,
        is_reflective,
        asks_type,
    )


def _counts_up(load: dis.Instruction, rest: Iterator[dis.Instruction]) -> bool:
    """Whether a load begins `a += 1` or `a[0] += 1`. Its store then starts at the same place in the source."""
    adds, before = False, load
    for step in rest:
        if step.opname.startswith("STORE_"):
            return adds and _start(step) == _start(load)
        adds = adds or (step.argrepr == "+=" and before.opname in _LITERALS and repr(before.argval) == "1")
        before = step
        if step.opname not in (*_LITERALS, "COPY", "SWAP", "BINARY_SUBSCR") and step.argrepr not in ("+=", "[]"):
            break
    return False


def _appends_a_probe(rest: Sequence[dis.Instruction]) -> bool:
    """Whether the argument that is built next holds only literals, and the shapes and types of local variables."""
    for step, following in pairwise(rest):
        if step.opname in ("PRECALL", "CALL"):
            return True
        last = following if step.opname.startswith("LOAD_FAST") else step
        is_form = last.opname == "LOAD_ATTR" and last.argval in ("shape", "dtype")
        if not is_form and step.opname not in (*_LITERALS, "BUILD_TUPLE"):
            break
    return False


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)
