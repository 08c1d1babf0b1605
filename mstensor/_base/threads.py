"""One setting for all the threads that compute. Importing this module applies it to NumPy's OpenBLAS."""

import ctypes
import importlib
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate

from mstensor._base.errors import SettingError

_MOST_THREADS = 1024
# An idle OpenBLAS thread spins for 2 to this power of clock ticks: 50 µs, where its default is a tenth of a second.
_SPIN_EXPONENT = 17


def _requested() -> int | None:
    text = os.environ.get("MSTENSOR_THREADS", "").strip() or "0"
    if not (text.isdecimal() and int(text) <= _MOST_THREADS):
        raise SettingError(f"MSTENSOR_THREADS: expected a number from 0 to {_MOST_THREADS}, got {text!r}")
    return int(text) or None


def usable_cores(root: "str | os.PathLike[str]" = "/") -> int:
    """The cores that this process may use: those of its affinity, within the CPU limit of its container."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError):
        for line in _text(f"{root}/proc/self/cgroup").splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                # A limit holds for all the groups below it, and a container sees its own group as the top.
                for each in accumulate(group.split("/"), "{}/{}".format):
                    cores = min(cores, _quota(f"{root}/sys/fs/cgroup/{controllers}/{each}") or cores)
    return cores


def _quota(group: str) -> int:
    """A control group's limit in whole cores, or 0 if it has none."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # Versions 2 and 1.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(_text(f"{group}/{name}") for name in names).split())
            return math.ceil(max(quota, 0) / period)
    return 0


def _text(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:  # noqa: PTH123  # pathlib is slow to import.
        return file.read()


CORES = usable_cores()
# What the user asked for. With None, each library chooses for itself.
REQUESTED = _requested()
# For our own kernels. Beyond a few threads, memory and the GIL are the limit.
THREADS = REQUESTED or min(8, CORES)


@contextmanager
def environment_defaults(**variables: object) -> Iterator[None]:
    """Set variables for a library that reads them as it starts. The user's own win, and no child inherits ours."""
    added = {name: str(value) for name, value in variables.items() if value is not None and name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _configure_openblas() -> None:
    with environment_defaults(OPENBLAS_THREAD_TIMEOUT=_SPIN_EXPONENT, OPENBLAS_NUM_THREADS=REQUESTED):
        if "numpy" not in sys.modules:
            importlib.import_module("numpy")
        elif len(sys._current_frames()) == 1:  # Another thread might be inside a product.
            _restart_openblas()


def _restart_openblas() -> None:
    """End its threads, as it does itself before a fork. The next product starts new ones, under the new settings."""
    with suppress(OSError, AttributeError):  # NumPy may be built on another BLAS.
        blas = ctypes.PyDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
        read_environment, end_threads = blas.openblas_read_env, blas.blas_thread_shutdown_
        read_environment()
        end_threads()
        if REQUESTED and (count := blas.openblas_num_threads_env()):
            blas.openblas_set_num_threads_local(count)


_configure_openblas()
