"""The op table's rows and the thread's mode, for the JUnit tests."""

from mstensor._ir.mode import mode
from mstensor._ops import table as ops


def elementwise() -> list[str]:
    return list(ops.ELEMENTWISE)


def reductions() -> list[str]:
    return [*(row.name for row in vars(ops).values() if isinstance(row, ops.Reduction)), "mean"]


def thread_is_lazy() -> bool:
    return mode.lazy
