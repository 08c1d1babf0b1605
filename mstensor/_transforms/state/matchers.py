"""Tests of whether a value serves a trace as well as the one that it was made with."""

import array
import operator
import random
from collections.abc import Hashable
from functools import partial
from types import EllipsisType, FunctionType, ModuleType, NoneType
from typing import Any
from weakref import ref

import numpy as np

from mstensor._engine.settings import key_of
from mstensor._transforms.state.slots import ABSENT, Matcher

NUMBERS = frozenset({int, float, np.float32, np.float64, np.int32, np.int64})  # Those that a symbol can stand for.
ATOMS = NUMBERS | {bool, complex, str, bytes, NoneType, EllipsisType, *np.sctypeDict.values()}
BUFFERS = np.ndarray, bytearray, memoryview, array.array
GENERATORS = random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator


def lasts(value: object) -> bool:
    """Whether a guard may hold `value`, since that keeps no tensor alive."""
    if type(value) is FunctionType:
        return value.__closure__ is None and value.__defaults__ is None
    return type(value) in ATOMS or value is ABSENT or type(value) in (ModuleType, np.ufunc)


def equal_to(atom: object) -> Matcher:
    kind, key = type(atom), _key(atom)
    return lambda value: type(value) is kind and _key(value) == key


def _key(atom: object) -> Hashable:
    return atom if isinstance(atom, bytes) or atom is ABSENT else key_of(atom)


def of_class(kind: type) -> Matcher:
    return lambda value: type(value) is kind


def identical_to(target: object) -> Matcher:
    if not type(target).__weakrefoffset__:
        return partial(operator.is_, target)
    reference = ref(target)
    return lambda value: value is reference() is not None


def with_keys_of(content: Any) -> Matcher:
    """For a tuple or a dict whose items have guards of their own."""
    kind, length, keys = type(content), len(content), tuple(content) if isinstance(content, dict) else None
    return lambda value: type(value) is kind and len(value) == length and (keys is None or tuple(value) == keys)


def with_atoms_of(content: Any) -> Matcher:
    """For a tuple or a dict that is too long for a guard on each item."""
    fits, atoms = with_keys_of(content), tuple(items_of(content))
    return lambda value: (
        fits(value)
        and (
            all(map(operator.is_, items_of(value), atoms)) or list(map(_key, items_of(value))) == list(map(_key, atoms))
        )
    )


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

    return matches


def _as_array(source: Any) -> Any:
    return np.asarray(source.detach() if hasattr(source, "detach") else source)  # torch's parameters need it.


def state_of_generator(generator: Any) -> str:
    if isinstance(generator, random.Random):
        return "" if isinstance(generator, random.SystemRandom) else repr(generator.getstate())
    if isinstance(generator, np.random.RandomState):
        return repr(generator.get_state())
    return repr(getattr(generator, "bit_generator", generator).state)
