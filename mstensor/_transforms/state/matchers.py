"""Tests of whether a value serves a trace as well as the one that it was made with."""

import array
import operator
import random
import sys
from collections.abc import Hashable
from types import EllipsisType, NoneType
from typing import Any
from weakref import ref

import numpy as np

from mstensor._engine.settings import key_of
from mstensor._transforms.state.slots import ABSENT, Matcher

NUMBERS = frozenset({int, float, np.float32, np.float64, np.int32, np.int64})  # Those that a symbol can stand for.
ATOMS = NUMBERS | {bool, complex, str, bytes, NoneType, EllipsisType, *np.sctypeDict.values()}
BUFFERS = np.ndarray, bytearray, memoryview, array.array


def equal_to(atom: object) -> Matcher:
    return Matcher("{0} is {1} or type({0}) is type({1}) and {2}({0}) == {2}({1})", atom, _key)


def _key(atom: object) -> Hashable:
    return atom if isinstance(atom, bytes) or atom is ABSENT else key_of(atom)


def of_class(kind: type) -> Matcher:
    return Matcher("type({0}) is {1}", kind)


def identical_to(target: object) -> Matcher:
    if not type(target).__weakrefoffset__:
        return Matcher("{0} is {1}", target)
    return Matcher("{0} is {1}() is not None and type({0}) is {2}", ref(target), type(target))


def with_keys_of(content: Any) -> Matcher:
    """For a tuple or a dict whose items have guards of their own."""
    if isinstance(content, dict):
        if all(type(key) is str for key in content):
            return Matcher("tuple({0}) == {1}", tuple(content))
        return Matcher("{2}(tuple({0}), {1})", tuple(content), _are_same_keys)
    return Matcher("type({0}) is {1} and len({0}) == {2}", type(content), len(content))


def _are_same_keys(now: tuple[Any, ...], first: tuple[Any, ...]) -> bool:
    """To a dict, 1 and 1.0 are one key. To a function that reads the keys they are not."""
    if len(now) == len(first) and all(map(operator.is_, now, first)):
        return True
    return now == first and all(
        type(a) is type(b) and (_are_same_keys(a, b) if isinstance(a, tuple) else type(a) in ATOMS or a is b)
        for a, b in zip(now, first, strict=True)
    )


def with_atoms_of(content: Any) -> Matcher:
    """For a tuple or a dict that is too long for a guard on each item."""
    fits, atoms = with_keys_of(content), tuple(items_of(content))

    def matches(value: Any) -> bool:
        now = items_of(value)
        return fits(value) and (all(map(operator.is_, now, atoms)) or list(map(_key, now)) == list(map(_key, atoms)))

    return Matcher("{1}({0})", matches)


def items_of(content: Any) -> Any:
    return content.values() if isinstance(content, dict) else content


def with_elements_of(source: Any) -> Matcher:
    """For an array of any library."""
    kind, first = type(source), _as_array(source)
    form, elements = (first.shape, first.dtype), first.tobytes()

    def matches(value: Any) -> bool:
        if type(value) is not kind or ((now := _as_array(value)).shape, now.dtype) != form:
            return False
        # Unlike `==`, this takes a buffer, and so compares without a copy.
        is_buffer = now.flags.c_contiguous and now.dtype.kind in "biufc"
        return bool(elements.startswith(now.data if is_buffer else now.tobytes()))

    return Matcher("{1}({0})", matches)


def _as_array(source: Any) -> Any:
    if isinstance(source, np.ma.MaskedArray):
        return source.filled()
    return np.asarray(source.detach() if hasattr(source, "detach") else source)  # torch's parameters need it.


def is_generator(kind: type) -> bool:
    """NumPy's module is slow to import, and has no instances until somebody has done that."""
    module = sys.modules.get("numpy.random")
    theirs = () if module is None else (module.Generator, module.RandomState, module.BitGenerator)
    return issubclass(kind, (random.Random, *theirs))


def state_of_generator(generator: Any) -> str:
    if isinstance(generator, random.Random):
        return "" if isinstance(generator, random.SystemRandom) else repr(generator.getstate())
    if isinstance(generator, np.random.RandomState):
        return repr(generator.get_state())
    return repr(getattr(generator, "bit_generator", generator).state)
