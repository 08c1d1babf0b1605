"""ONNX Runtime's kernels in a profile. It times only a session that was opened for that, so a profile opens its own."""

import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter_ns
from typing import Any

from mstensor._base.events import KernelLog, KernelRun, kernel_logs
from mstensor._models.providers import CPU
from mstensor._models.runtime import Runtime


class _Twin:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.first_run = 0


def prepare(runtime: Runtime, reopen: Callable[[str], Runtime], logs: Sequence[KernelLog]) -> None:
    """Open a twin for the last of `logs`. `reopen` takes the start of the path that ONNX Runtime will write to."""
    twins, at_end = logs[-1].libraries, logs[-1].at_end
    folder = tempfile.TemporaryDirectory()
    at_end.callback(folder.cleanup)
    twin = _Twin(reopen(str(Path(folder.name, "profile"))))
    at_end.callback(_report, twin, logs)
    at_end.callback(twins.pop, runtime, None)
    twins[runtime] = twin


def profiled(runtime: Runtime) -> Runtime:
    """What to run in place of `runtime`."""
    for log in kernel_logs[::-1]:
        twin: _Twin | None = log.libraries.get(runtime)
        if twin is not None:
            twin.first_run = twin.first_run or perf_counter_ns()
            return twin.runtime
    return runtime


def _report(twin: _Twin, logs: Sequence[KernelLog]) -> None:
    entries = json.loads(Path(twin.runtime.session.end_profiling()).read_text("utf-8", "replace"), strict=False)
    runs = [each["ts"] for each in entries if each["name"] == "model_run"]
    origin = twin.first_run - 1000 * min(runs, default=0)  # Its clock is its own, in microseconds.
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
