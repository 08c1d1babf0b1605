"""The op table's rows, the thread's mode and the count of traces, for the JUnit tests."""

from mstensor._base.stats import counters
from mstensor._ir.mode import mode
from mstensor._ir.op import Reduction
from mstensor._ops import reductions as rows
from mstensor._ops.table import ELEMENTWISE


def elementwise() -> list[str]:
    return list(ELEMENTWISE)


def reductions() -> list[str]:
    return [*(each.name for each in vars(rows).values() if isinstance(each, Reduction)), "mean"]


def thread_is_lazy() -> bool:
    return mode.lazy


def traces() -> int:
    return counters.plan_cache_misses
