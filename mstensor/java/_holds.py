"""The Python objects that Java holds, and the counters that tell Java when a tensor has changed."""

import itertools
import threading
from array import array
from sys import getrefcount
from typing import Any

from mstensor._base.errors import FreedError
from mstensor._tensor.storage import watchers
from mstensor._tensor.tensor import Tensor

# Java reads this memory in place. Tensors that share a slot only cost each other one needless question.
_SLOTS = 1 << 14
epochs = array("q", bytes(8 * _SLOTS))
_ticks = itertools.count(1)

_lock = threading.Lock()
_object_ids = itertools.count(-1, -1)  # Tensors use their handles, which are positive.
_extra_holds: dict[int, int] = {}  # Beyond the first, which is the entry in `objects`.
_ONLY_HOLDER = 2  # The entry, and the argument of `getrefcount`.


class _Objects(dict[int, Any]):
    def __missing__(self, key: int) -> Any:
        raise FreedError("expected a live tensor, got one that was freed")


objects = _Objects()


class Opaque:
    """Wraps a result that Java should hold as an opaque `Handle`. Passed back, the handle is `value` again."""

    def __init__(self, value: object, nbytes: int = 0) -> None:
        self.value = value
        self.nbytes = nbytes  # What the hold keeps alive, so that Java has a forgotten one collected in time.


def hold_object(value: object) -> int:
    """Keep `value` for Java, under a new id."""
    key = next(_object_ids)
    _hold(key, value)
    return key


def hold_tensor(tensor: Tensor) -> int:
    """Count one more Java wrapper of `tensor`."""
    key = tensor.handle
    _hold(key, tensor)
    tensor._watch_owner()
    return key


def bytes_kept_by(tensor: Tensor) -> int:
    """The memory that a new wrapper keeps alive. A model's port, or a view of what Java holds anyway, keeps none."""
    root, is_port = tensor._root(), tensor._owner is not None and tensor._view_shape is None
    return 0 if root is not tensor and (is_port or root._handle in objects) else root.nbytes


def release(key: int) -> None:
    """End one hold. The object is not freed: it lives for as long as Python refers to it."""
    with _lock:
        if extra := _extra_holds.pop(key, 0):
            _extra_holds[key] = extra - 1
            return
        last_reference = objects.pop(key, None)
    del last_reference  # Outside the lock, since this can run any finalizer.


def forget(key: int) -> Any:
    """End every hold, and return the object or None."""
    _extra_holds.pop(key, None)
    return objects.pop(key, None)


def free(key: int) -> None:
    """Free a tensor, unless another wrapper has. If nothing else refers to it, dropping it does the same for less."""
    if getrefcount(objects.get(key)) == _ONLY_HOLDER and key not in _extra_holds:
        del objects[key]
    elif (tensor := forget(key)) is not None:
        tensor.free()


def epoch(key: int) -> int:
    """The counter that moves when this tensor changes."""
    return epochs[key % _SLOTS]


def _announce_change(key: int) -> None:
    """Make every Java wrapper of a tensor ask for its metadata again."""
    epochs[key % _SLOTS] = next(_ticks)


watchers.append(_announce_change)


def _hold(key: int, value: object) -> None:
    with _lock:
        if key in objects:
            _extra_holds[key] = _extra_holds.get(key, 0) + 1
        objects[key] = value
