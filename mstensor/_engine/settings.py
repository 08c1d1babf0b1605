"""Keys for the arguments that are no tensors. Two keys are equal only if the arguments mean the same."""

from collections.abc import Hashable
from enum import Enum
from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from mstensor._ir.device import Device
from mstensor._ir.op import Op

_OWN_KEYS = frozenset({int, str, NoneType, EllipsisType})


class UnkeyedError(Exception):
    """An argument could change, or mean something else than its equal."""


def key_of(value: Any) -> Hashable:
    """Unlike `==`, keys tell 1 from 1.0 and True, and 0.0 from -0.0."""
    kind: Any = type(value)
    if kind in _OWN_KEYS:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return kind, value
    if kind is tuple or kind is list:
        return kind, *map(key_of, value)
    if kind is slice:
        return kind, key_of(value.start), key_of(value.stop), key_of(value.step)
    if isinstance(value, Op):
        return value
    if isinstance(value, Enum | type | np.dtype | Device):
        return kind, value
    if isinstance(value, float | complex | np.generic):
        return kind, repr(value)
    raise UnkeyedError
