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
from mstensor._tensor.storage import Storage


class _Loan:
    """The base of an exported array and of all its views, so the loan ends with the last of them."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.__array_interface__ = array.__array_interface__


def export_array(tensor: Storage) -> Array:
    """A `cpu` tensor's own memory as an array."""
    shape = tensor._concrete().shape
    return np.asarray(lend(tensor, _Loan)).reshape(shape)


def lend(tensor: Storage, make_loan: Callable[[Any], Any]) -> Any:
    """The object through which others hold the tensor's memory; `make_loan` makes one from a node's data."""
    while True:
        tensor._concrete()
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
