"""The op table's rows and the thread's mode, for the JUnit tests."""

from mstensor._graph import ops
from mstensor._graph.mode import mode


def elementwise() -> list[str]:
    return list(ops.ELEMENTWISE)


def reductions() -> list[str]:
    return [*(row.name for row in vars(ops).values() if isinstance(row, ops.Reduction)), "mean"]


def thread_is_lazy() -> bool:
    return mode.lazy
