"""Compiled functions. Java brings a function's body to each call, where it is needed only if there is no plan."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar

from mstensor._ir.mode import mode
from mstensor._tensor.tensor import Tensor
from mstensor._transforms import compiling
from mstensor.java._holds import Held
from mstensor.java._mode import in_callers_mode

Function = Callable[..., Sequence[Tensor]]

_body: ContextVar[Function] = ContextVar("body")


def open_plans() -> Held:
    """A compiled function that has no plans yet."""
    return Held(compiling.compile(lambda *tensors: list(_body.get()(mode.lazy, *tensors))))


@in_callers_mode
def run(plans: Function, body: Function, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The function's results."""
    before = _body.set(body)
    try:
        return plans(*tensors)
    finally:
        _body.reset(before)
