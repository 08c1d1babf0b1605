"""What a driver leaves behind in glibc. With another C library, these functions do nothing."""

import ctypes
import os
import sys

_libc = ctypes.CDLL(None) if sys.platform == "linux" else None
_glibc = _libc if hasattr(_libc, "gnu_get_libc_version") else None


def trim_heap() -> None:
    """Give the system back a driver's many small blocks, which would stay with glibc."""
    if _glibc:
        _glibc.malloc_trim(0)


def skip_exit_handlers_after_forks() -> None:
    """In a child, Mesa's would join a thread that only the parent has, and crash."""
    if libc := _glibc:

        def skip() -> None:
            # Handlers run from the latest to the first, so streams are flushed before the exit.
            libc.on_exit(libc._exit, None)
            libc.__cxa_atexit(libc.fflush, None, None)

        os.register_at_fork(after_in_child=skip)
