"""Keys for the arguments that are no tensors. Two keys are equal only if the arguments mean the same."""

from collections.abc import Hashable
from enum import Enum
from types import EllipsisType, FunctionType, NoneType
from typing import Any

import numpy as np

from mstensor._ir.device import Device
from mstensor._ir.op import Op
from mstensor._ir.symbol import Symbol, fixed
from mstensor._ir.window import Window

OWN_KEYS = frozenset({int, str, NoneType, EllipsisType, FunctionType, Window, *Op.__subclasses__()})
_EQUAL_IF_SAME = Enum, type, np.dtype, Device
_NUMBERS = float, complex, np.generic


class UnkeyedError(Exception):
    """An argument could change, or mean something else than its equal."""


def key_of(value: Any) -> Hashable:
    """Unlike `==`, keys tell 1 from 1.0 and True, and 0.0 from -0.0."""
    kind: Any = type(value)
    if kind in OWN_KEYS:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return kind, value
    if kind is tuple or kind is list:
        return kind, *map(key_of, value)
    if kind is slice:
        start, stop, step = value.start, value.stop, value.step
        if type(start) in OWN_KEYS and type(stop) in OWN_KEYS and type(step) in OWN_KEYS:
            return kind, start, stop, step
        return kind, key_of(start), key_of(stop), key_of(step)
    if kind is frozenset:
        return kind, frozenset(map(key_of, value))
    if kind is Symbol:
        return key_of(fixed(value))
    if isinstance(value, _EQUAL_IF_SAME):
        return kind, value
    if isinstance(value, _NUMBERS):
        return kind, repr(value)
    raise UnkeyedError
