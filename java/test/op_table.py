"""The op table's rows and the thread's mode, for the JUnit tests."""

from mstensor._ir.mode import mode
from mstensor._ops.reductions import REDUCTIONS
from mstensor._ops.table import ELEMENTWISE


def elementwise() -> list[str]:
    return list(ELEMENTWISE)


def reductions() -> list[str]:
    return [*REDUCTIONS, "mean"]


def thread_is_lazy() -> bool:
    return mode.lazy
