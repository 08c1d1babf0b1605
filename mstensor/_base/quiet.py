"""NumPy without its floating-point warnings, as a GPU has none."""

import contextvars
from collections.abc import Callable
from typing import Any

import numpy as np

_context = contextvars.Context()
_context.run(np.seterr, all="ignore")
# A context can be entered only once at a time, and a signal handler may interrupt its user. So each call takes a copy,
# which still costs a tenth of `np.errstate`.
quiet_context = _context.copy


def quietly(function: Callable[..., Any], *arguments: object) -> Any:
    """Call `function` with the warnings off."""
    return quiet_context().run(function, *arguments)


def quiet_binary(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    """A ufunc of two operands with the warnings off. For small arrays, even a context's copy is a tenth of the time."""
    run = _context.copy().run

    def call(a: Any, b: Any) -> Any:
        try:
            return run(ufunc, a, b)
        except RuntimeError:  # Another thread is in the context.
            return quietly(ufunc, a, b)

    return call
