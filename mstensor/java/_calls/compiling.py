"""Compiled functions. Java brings a function's body to each call, where it is needed only if there is no plan."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar

from mstensor._ir.mode import mode
from mstensor._tensor.tensor import Tensor
from mstensor._transforms import compiling
from mstensor.java._holds import Opaque
from mstensor.java._mode import in_callers_mode

Function = Callable[..., Sequence[Tensor]]

_body: ContextVar[Function] = ContextVar("body")


def _java_function(_state: str, *tensors: Tensor) -> Tensor | list[Tensor]:
    results = _body.get()(mode.lazy, *tensors)
    return results[0] if len(results) == 1 else list(results)


_java_function.__qualname__ = "a compiled Java function"


def open_plans() -> Opaque:
    """A compiled function that has no plans yet."""
    return Opaque(compiling.compile(_java_function))


@in_callers_mode
def run(plans: Callable[..., object], body: Function, state: int, *tensors: Tensor) -> object:
    """The function's results, or its only one, which crosses more quickly.

    `state` numbers the values of the fields that it reaches.
    """
    before = _body.set(body)
    try:
        # As text it chooses the trace, where a number would become an input.
        return plans(str(state), *tensors)
    finally:
        _body.reset(before)
