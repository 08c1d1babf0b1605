"""A `gpu` value that waits in host memory, so that one which only the host ever reads costs no transfer."""

from collections.abc import Callable
from typing import Any

from mstensor._backends.gpu.memory import GpuArray, Memory
from mstensor._base.dtypes import Array


class Deferred(GpuArray):
    """It is uploaded when something first asks for its buffer. From then on `waiting` is None."""

    __slots__ = ("_upload", "waiting")

    def __init__(self, array: Array, memory: Memory, upload: Callable[[Array], GpuArray]) -> None:
        self.memory = memory
        self.is_lent = False
        self.checks = ()
        self.waiting: Array | None = array
        self._upload = upload

    def __getattr__(self, name: str) -> Any:  # Reached only for a slot that is still empty.
        with self.memory.queue:
            if self.waiting is not None:
                uploaded = self._upload(self.waiting)
                self.slab, self.size = uploaded.slab, uploaded.size
                uploaded.is_lent = True  # So that it leaves the slab to us.
                self.waiting = None
        return object.__getattribute__(self, name)

    def __del__(self) -> None:
        if self.waiting is None:
            super().__del__()
