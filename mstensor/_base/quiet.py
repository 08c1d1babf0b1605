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
