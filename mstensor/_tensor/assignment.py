"""`x[key] = values`: in place if nothing else can see the memory, and otherwise by pointing at a new value."""

import sys
import warnings
from math import prod
from typing import Any

from mstensor._base.dtypes import KINDS, from_numpy
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import holds_kind
from mstensor._engine.eager import apply
from mstensor._engine.evaluation import values as evaluated
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._ir.node import Node, given, leaf, reshape
from mstensor._ops import putting
from mstensor._ops.elementwise import common_device, convert
from mstensor._ops.indexing import select
from mstensor._tensor.conversion import as_array, as_own_kind
from mstensor._tensor.labels import Labels
from mstensor._tensor.operands import operand, refuse_lost_gradient
from mstensor._tensor.selecting import Index, as_indices, is_plain, split_key


class _Probe:
    def __setitem__(self, _: object, counts: list[int]) -> None:
        counts.append(sys.getrefcount(self))

    def method(self) -> int:
        return sys.getrefcount(self)


_counts: list[int] = []
_Probe()[0] = _counts
# The references to an object within `__setitem__` or a method, if the statement that called it holds the only one.
(TEMPORARY,), TEMPORARY_IN_A_METHOD = _counts, _Probe().method()


def warn_of_lost_write(tensor: Labels, remedy: str = "x[i, j] = v for x[i][j] = v") -> None:
    """For `x[0][1] = 2` and its like, which in NumPy change `x`."""
    # Python 3.14 may lend a local variable without counting it.
    is_named = any(each is tensor for each in sys._getframe(2).f_locals.values())
    if not is_named and tensor._owner is None and tensor._region is None:
        advice = f"a slice is an independent tensor, so write {remedy}"
        warnings.warn(f"this assignment changes only a temporary tensor: {advice}", RuntimeWarning, stacklevel=3)


def assign(tensor: Labels, index: Index, data: object) -> None:
    """Change the elements that an index selects. On an error nothing changes."""
    owner, node = tensor._root(), tensor._value()
    if mode.capture is not None and owner._home is not mode.capture:
        refuse_in_trace("an assignment to a tensor from outside", "assign to its copy(), and return that")
    values = _values(data, node)
    key, arrays = (index, []) if is_plain(index) else split_key(index, node)
    is_shared, shape = owner._region is not None, node.shape
    del node  # It would count as a reader.
    if is_shared and mode.retains:
        raise InvalidValueError("expected to assign to shared memory in eager mode, got graph mode or a gradient")
    is_masked = len(arrays) == 1 and KINDS[arrays[0].dtype] == "b"
    if is_masked and not is_shared and putting.is_uniform(select(shape, key), values.shape):
        _replace(tensor, putting.assign_where, key, values, *arrays)
        return
    indices = list(map(as_indices, arrays))
    if mode.retains or not _write(tensor, shape, key, values, indices):
        _replace(tensor, putting.assign, key, values, *indices)


def _values(data: object, like: Node) -> Node:
    if not isinstance(data, Labels):
        refuse_lost_gradient(data)
        array = as_array(as_own_kind(data, like.dtype), like.dtype)
        return leaf(like.device.upload(array), array.shape, from_numpy(array.dtype), like.device)
    node = operand(data)
    common_device("assignment", [like, node])
    if node.dtype is not like.dtype and not holds_kind(like.dtype, node.dtype):
        raise InvalidTypeError(
            f"expected values that {like.dtype} can hold, got {node.dtype}: convert them with astype"
        )
    # In shared memory, the values could be the very elements that they replace.
    return data._kept() if data._root()._region is not None else node


def _write(tensor: Labels, shape: tuple[int, ...], key: object, values: Node, indices: list[Node]) -> bool:
    """Write in place, and say whether that could be done."""
    place, values, *offsets = putting.located(shape, key, values, *indices)
    if not prod(place.window.shape):
        return True
    operands = [convert(values, tensor.dtype), *offsets]
    if offsets or operands[0].data is None:
        operands = evaluated(operands)
    is_written = False

    def write(node: Node) -> None:
        nonlocal is_written
        if node.size != prod(shape):
            raise InvalidValueError(f"expected a tensor of shape {shape}, got one that was resized to {node.shape}")
        is_written = node.device.put(node, place, *operands)

    if tensor._root()._region is None:
        tensor._write_in_place(write)
    else:
        with tensor._turn():
            write(tensor._value())
    return is_written


def _replace(tensor: Labels, build: Any, *arguments: object) -> None:
    """Point at `build(node, *arguments)`, and start again if another thread wrote meanwhile."""
    while True:
        tensor._value()
        owner = tensor._root()
        seen = owner._value()
        result = apply(build, operand(tensor), *arguments)
        if result.shape != seen.shape:
            result = reshape(result, seen.shape)
            result = result if mode.retains else given(result.spec, result.data, private=False)
        if owner._swap(seen, result):
            owner._made_as_zeros = False
            return
