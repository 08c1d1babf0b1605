"""Times a plan's kernels for the open profiles."""

from threading import get_native_id
from time import perf_counter_ns
from typing import Any

from mstensor._base.events import KernelRun, kernel_logs
from mstensor._ir.task import Call, Kernel, Loop, Task

_MOST_NAMED_STEPS = 6


def timed(kernel: Kernel, task: Task | None) -> Kernel:
    """`kernel`, reporting each call. It waits for its device, so that queued work counts for the right kernel."""
    if task is None:
        return kernel
    if isinstance(task, Call):
        result, names = task.result, [task.op.name, *_step_names(task.epilogue)]
        shape = ", ".join(str(list(each.window.shape)) for each in task.reads) + f" -> {list(result.shape)}"
    else:
        result, names, shape = task.writes[0].spec, _step_names(task) or ["copy"], str(list(task.shape))
    if len(names) > _MOST_NAMED_STEPS:
        names[_MOST_NAMED_STEPS - 1 :] = [f"{len(names) - _MOST_NAMED_STEPS + 1} more"]
    name, device = " + ".join(names), result.device

    def run(*data: Any) -> Any:
        device.synchronize()
        start = perf_counter_ns()
        found = kernel(*data)
        device.synchronize()
        entry = KernelRun(name, shape, device.kind, get_native_id(), start, perf_counter_ns() - start)
        for log in kernel_logs.copy():
            log.add(entry)
        return found

    return run


def _step_names(loop: Loop | None) -> list[str]:
    return [] if loop is None or loop.is_copy else list(dict.fromkeys(step.op.name for step in loop.program))
