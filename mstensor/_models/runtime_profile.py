"""ONNX Runtime's kernels in a profile. It times only a session that was opened for that, so a profile opens its own."""

import json
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter_ns
from typing import Any

from mstensor._base.events import KernelLog, KernelRun, kernel_logs
from mstensor._models.providers import CPU
from mstensor._models.runtime import Runtime

_opening = threading.Lock()


def profiled(runtime: Runtime, reopen: Callable[[str], Runtime]) -> Runtime:
    """What to run in place of `runtime`. `reopen` takes the start of the path that ONNX Runtime will write to."""
    with _opening:
        logs = kernel_logs.copy()
        if not logs:
            return runtime
        twins, at_end = logs[-1].libraries, logs[-1].at_end
        if runtime not in twins:
            folder = at_end.enter_context(tempfile.TemporaryDirectory())
            twins[runtime] = reopen(str(Path(folder, "profile")))
            at_end.callback(twins.pop, runtime)
            at_end.callback(_report, twins[runtime], perf_counter_ns(), logs)
        twin: Runtime = twins[runtime]
        return twin


def _report(twin: Runtime, first_run: int, logs: Sequence[KernelLog]) -> None:
    entries = json.loads(Path(twin.session.end_profiling()).read_text("utf-8", "replace"), strict=False)
    runs = [each["ts"] for each in entries if each["name"] == "model_run"]
    origin = first_run - 1000 * min(runs, default=0)  # Its clock is its own, in microseconds.
    for entry in entries:
        if entry["cat"] == "Node" and entry["name"].endswith("_kernel_time"):
            facts = entry["args"]
            shape = f"{_shapes(facts.get('input_type_shape', ()))} -> {_shapes(facts.get('output_type_shape', ()))}"
            device = "cpu" if facts["provider"] == CPU else "gpu"
            start, duration = origin + 1000 * entry["ts"], 1000 * entry["dur"]
            for log in logs:
                log.add(KernelRun(facts["op_name"], shape, device, entry["tid"], start, duration))


def _shapes(values: Sequence[dict[str, Any]]) -> str:
    return ", ".join(str(shape) for value in values for shape in value.values())
