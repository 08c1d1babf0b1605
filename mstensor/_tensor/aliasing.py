"""When memory may be donated to a write: only while nothing else can reach it.

Whatever reads a value holds its node, its data or a NumPy view of that: a graph, a copy, an export, an op that is
running on another thread. So reference counts know every reader, and readers need leave no mark.
"""

import threading
from sys import getrefcount
from typing import Any

import numpy as np

from mstensor._backends.cpu.memory import _Lease
from mstensor._ir.node import Node, is_exposed
from mstensor._tensor.windows import history

# The attribute, and the argument of `getrefcount`. Local variables are never counted, as Python 3.14 may borrow them.
_ONLY_HOLDER = 2


class Claim:
    """A node that one thread has taken out of its tensor, so that it can gain no new reader.

    The tensor gets back whatever `node` is when the claim ends. If there is an `heir` then, its slices go to that.
    """

    __slots__ = ("heir", "node", "owner", "thread")

    def __init__(self, owner: Any, node: Node) -> None:
        self.owner, self.node = owner, node
        self.heir: Any = None
        self.thread = threading.get_ident()

    def is_alone(self) -> bool:
        """Whether this claim is the only way to the node's memory."""
        if getrefcount(self.node) > _ONLY_HOLDER or getrefcount(self.node.data) > _ONLY_HOLDER:
            return False
        node = self.node
        # A reshaped node may reach its memory through its input too.
        if node.data is None or (node.inputs and history(node) is node) or is_exposed(node):
            return False
        if node.device.kind != "cpu":
            return True
        link = node.data
        if type(link) is not np.ndarray or not link.flags.carray:
            return False
        while type(link) is np.ndarray:
            if link.base is None:
                return link.flags.owndata
            if getrefcount(link.base) > _ONLY_HOLDER:
                return False
            link = link.base
        return type(link) is _Lease  # Another library's memory may have holders that Python cannot count.
