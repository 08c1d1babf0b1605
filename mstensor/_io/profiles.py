"""Profiles: which kernels ran, and for how long."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter_ns
from typing import Any, NamedTuple, Self

from mstensor._base import events
from mstensor._base.errors import InvalidValueError
from mstensor._base.events import KernelLog, KernelRun, Kind
from mstensor._io.paths import PathLike
from mstensor._io.saving import replacing

MOST_TRACED = 200_000
_SHOWN_ROWS = 30


class KernelTime(NamedTuple):
    """All the calls of one kernel. `name` has the ops that it fuses, and `shape` the sizes that it works on."""

    name: str
    shape: str
    device: str
    calls: int
    seconds: float


class Profile:
    """The kernels that models and compiled functions ran, on any thread, while it was open. It prints as a table."""

    def __init__(self) -> None:
        self._log = KernelLog(self._add)
        self._lock = threading.Lock()
        self._totals: dict[tuple[str, str, str], tuple[int, int]] = {}
        self._traced: list[KernelRun] = []
        self._left_out = 0
        self._start = perf_counter_ns()

    def __enter__(self) -> Self:
        if self._log in events.kernel_logs:
            raise InvalidValueError("expected a profile that is not open yet, got an open one")
        with ExitStack() as undo:  # Before any call sees this profile, so that none has to wait.
            undo.callback(self._log.at_end.close)
            for reference in events.self_timing.valuerefs():
                if (model := reference()) is not None:
                    model.prepare_for([*events.kernel_logs, self._log])
            undo.pop_all()
        events.kernel_logs.append(self._log)
        events.observers.append(self._observe)
        return self

    def __exit__(self, *_: object) -> None:
        events.kernel_logs.remove(self._log)
        events.observers.remove(self._observe)
        self._log.at_end.close()

    @property
    def kernels(self) -> list[KernelTime]:
        """One row for each kernel, the slowest first."""
        with self._lock:
            rows = [KernelTime(*key, calls, time / 1e9) for key, (calls, time) in self._totals.items()]
        return sorted(rows, key=lambda row: -row.seconds)

    def table(self, rows: int | None = _SHOWN_ROWS) -> str:
        """The slowest `rows` kernels as text, or all of them for None. The last line has the total."""
        kernels = self.kernels
        shown = kernels[:rows]
        if rest := kernels[len(shown) :]:
            shown.append(_summed(f"{len(rest)} others", rest))
        total = _summed("total", kernels)
        lines = [["share", "ms", "calls", "device", "kernel", "shape"]]
        for name, shape, device, calls, seconds in (*shown, total):
            share = f"{seconds / (total.seconds or 1):.1%}"
            # A model's names come from its file, and must not steer the terminal.
            lines.append([share, f"{seconds * 1e3:.3f}", str(calls), device, _printable(name), _printable(shape)])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.rjust] * 3 + [str.ljust] * 3
        return "\n".join(
            "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()
            for line in lines
        )

    def save(self, path: PathLike) -> None:
        """Write a Chrome trace of the first 200,000 calls, which Perfetto and `chrome://tracing` open."""
        with self._lock:
            trace = {"traceEvents": list(map(self._slice, self._traced)), "otherData": {"leftOut": self._left_out}}
        with replacing(path) as draft:
            draft.write_text(json.dumps(trace), "utf-8")

    def __str__(self) -> str:
        return self.table()

    def _slice(self, run: KernelRun) -> dict[str, Any]:
        times = {"ts": (run.start - self._start) / 1e3, "dur": run.duration / 1e3}
        place = {"pid": os.getpid(), "tid": run.thread}
        return {"name": run.name, "cat": run.device, "ph": "X", **times, **place, "args": {"shape": run.shape}}

    def _add(self, run: KernelRun) -> None:
        with self._lock:
            calls, time = self._totals.get(run[:3], (0, 0))
            self._totals[run[:3]] = calls + 1, time + run.duration
            self._trace(run)

    def _trace(self, run: KernelRun) -> None:
        if len(self._traced) < MOST_TRACED:
            self._traced.append(run)
        else:
            self._left_out += 1

    @contextmanager
    def _observe(self, kind: Kind, subject: str, nbytes: int) -> Iterator[None]:
        start, size = perf_counter_ns(), f"{nbytes} bytes" if nbytes else ""
        try:
            yield
        finally:
            took = perf_counter_ns() - start
            with self._lock:
                self._trace(KernelRun(f"{kind} {subject}", size, kind, threading.get_native_id(), start, took))


def profile() -> Profile:
    """Time each kernel that a model or a compiled function runs inside a `with` block.

    Afterwards, print the result for a table, or `save` it as a Chrome trace. On `gpu` each kernel is waited for, so
    its time includes one round trip to the device.
    """
    return Profile()


def _summed(name: str, rows: list[KernelTime]) -> KernelTime:
    return KernelTime(name, "", "", sum(row.calls for row in rows), sum(row.seconds for row in rows))


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
