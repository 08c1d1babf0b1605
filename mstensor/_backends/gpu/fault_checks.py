"""Errors that only a running kernel can find. It leaves a record, which the host reads when a value depends on it."""

from collections.abc import Callable

import numpy as np

from mstensor._backends.gpu.memory import FaultCheck, GpuArray, Memory
from mstensor._backends.gpu.transfers import Transfers
from mstensor._base.dtypes import uint32
from mstensor._base.errors import MSTensorError

_RECORDS = 64


class FaultChecks:
    """A record is a quad of words. A kernel that finds a fault writes 1 and then the 64 bits that it objects to."""

    def __init__(self, memory: Memory, transfers: Transfers) -> None:
        self._memory = memory
        self._transfers = transfers
        self._records: GpuArray | None = None
        self._open: list[tuple[FaultCheck, Callable[[int], MSTensorError]]] = []

    def open(self, error: Callable[[int], MSTensorError]) -> tuple[FaultCheck, GpuArray, int]:
        """A check, the records, and the place of its own. Hold the queue until the kernel is launched."""
        if len(self._open) == _RECORDS:
            self._settle()
        if self._records is None:
            records = self._memory.allocator(4 * _RECORDS, uint32)()
            self._transfers.upload(np.zeros(4 * _RECORDS, np.uint32), records)
            self._records = records
        self._records.checks = ()  # It inherited those of the last kernel's inputs.
        self._open.append((FaultCheck(self._settle), error))
        return self._open[-1][0], self._records, len(self._open) - 1

    def close(self) -> None:
        self._records = None

    def _settle(self) -> None:
        with self._memory.queue:
            if self._records is None:
                return
            records = np.empty((_RECORDS, 4), np.uint32)
            self._transfers.download(self._records, records)
            for (check, error), (is_fault, low, high, _) in zip(self._open, records.tolist(), strict=False):
                check.error = error(high << 32 | low) if is_fault else None
                check.settle = None
            self._records, self._open = None, []
