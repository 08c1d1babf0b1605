"""Graph mode, deferred output and gradients."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from mstensor._io import printing
from mstensor._ir.mode import DeferredAction, mode
from mstensor._tensor.tensor import Tensor
from mstensor._transforms import gradients, graphs
from mstensor.java._holds import Opaque
from mstensor.java._mode import in_callers_mode


@in_callers_mode
def value_and_grad(f: Callable[..., Tensor], tensors: Sequence[Tensor]) -> list[Tensor]:
    """The value, and then each tensor's gradient."""
    value, each = gradients.value_and_grad(lambda traced: f(*traced))(tensors)
    return [value, *each]


class _Output:
    """One Java thread's prints: those that wait, and the text of those that are done."""

    def __init__(self) -> None:
        self.waiting: list[DeferredAction] = []
        self.text = io.StringIO()

    @contextmanager
    def installed(self) -> Iterator[None]:
        others, mode.deferred = mode.deferred, self.waiting
        try:
            yield
        finally:
            self.waiting, mode.deferred = mode.deferred, others


def open_output() -> Opaque:
    """An output with nothing in it."""
    return Opaque(_Output())


def drain(output: _Output) -> tuple[str, bool]:
    """Take the finished text, and tell whether more is waiting."""
    text = output.text.getvalue()
    output.text.truncate(output.text.seek(0))
    return text, bool(output.waiting)


def print_items(output: _Output, items: Sequence[str | Tensor]) -> None:
    """Print now, or at the next `evaluate`."""
    with output.installed():
        printing.print(*items, file=output.text)


def log_tensor(output: _Output, tensor: Tensor, path: str, append: bool) -> None:
    """Write now, or at the next `evaluate`."""
    with output.installed():
        printing.log_tensor(tensor, path, append)


def evaluate(output: _Output | None, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The values, computed along with those that the output waits for."""
    with nullcontext() if output is None else output.installed():
        results = graphs.evaluate(*tensors)
    return [results] if isinstance(results, Tensor) else results
