"""Lends a tensor's memory to others, who may write it, and borrows theirs.

Lent memory belongs to its tensor alone: if a graph holds the value, the tensor first moves to a copy. While the loan
lasts, `keep` copies for any graph that wants the value. So no write through an export can reach a graph.
"""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import Array, from_numpy
from mstensor._ir.node import Node, leaf, unreshaped
from mstensor._tensor.storage import TensorBase


class _Loan:
    """The base of an exported array and of all its views, so the loan ends with the last of them."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.__array_interface__ = array.__array_interface__


def export_array(tensor: TensorBase) -> Array:
    """A `cpu` tensor's own memory as an array. Where no strides can show a slice, it is a read-only copy."""
    windows = tensor._windows_on_root()
    if len(windows) > 1 or (tensor._is_slice and (tensor._root_value().data is None or 0 in windows[0].shape)):
        array = tensor._host()
        array.flags.writeable = not array.size
        return array
    memory = np.asarray(lend(tensor, _Loan))
    return windows[0].of(memory) if tensor._is_slice else memory.reshape(tensor._value().shape)


def lend(tensor: TensorBase, make_loan: Callable[[Any], Any]) -> Any:
    """The object through which others hold the tensor's memory; `make_loan` makes one from a node's data."""
    while True:
        tensor._value()
        owner = tensor._root()
        node = owner._concrete()
        memory = unreshaped(node)
        if memory.private:
            loan = memory.writer() if memory.writer else None
            if loan is None:
                loan = make_loan(memory.data)
                memory.writer = weakref.ref(loan)
            if memory.private:  # Still: another thread's graph may have taken the value just before the loan began.
                return loan
        copy = node.holding(node.device.duplicate(node))
        copy.private = True
        owner._swap(node, copy)


def borrow(array: Array) -> Node:
    """A value in a contiguous host array that its owner may go on writing."""
    node = leaf(array, array.shape, from_numpy(array.dtype), CPU)
    node.writer = lambda: array
    return node
