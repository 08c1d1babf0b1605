"""How a model is to be opened."""

from collections.abc import Sequence
from typing import NamedTuple

from mstensor._base.cancellation import deadline
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._ir.device import Device
from mstensor._models.providers import ON_CPU, ON_GPU, Provider, ProviderLike, as_providers, checked_threads
from mstensor._models.sources import Shapes


class Settings(NamedTuple):
    providers: Sequence[Provider]
    device: Device | None = None  # Of its tensors. None is the default device, unless our engine is given a GPU.
    threads: int = 0
    callers: int = 1  # How many compute at once, each with `threads`.
    outputs: Sequence[str] | None = None
    timeout: float | None = None
    shapes: Shapes | None = None  # They replace the declared shapes of a resizable source's inputs.


def checked_settings(
    providers: ProviderLike | Sequence[ProviderLike] | None,
    device: Device | None = None,
    threads: int = 0,
    outputs: Sequence[str] | None = None,
    timeout: float | None = None,
) -> Settings:
    """From a caller's options."""
    if providers is None:
        providers = ON_GPU if device is not None and device.kind == "gpu" else ON_CPU
    if outputs is not None:
        outputs = [outputs] if isinstance(outputs, str) else outputs
        if not isinstance(outputs, list | tuple) or not all(isinstance(each, str) for each in outputs):
            raise InvalidTypeError(f"expected a list of names as the outputs, got {outputs!r}")
        if not outputs or len(set(outputs)) < len(outputs):
            raise InvalidValueError(f"expected one or more different names as the outputs, got {outputs!r}")
        outputs = tuple(outputs)
    deadline(timeout)  # It checks the type.
    if timeout is not None and timeout <= 0:
        raise InvalidValueError(f"expected a timeout of more than 0 seconds, got {timeout}")
    return Settings(as_providers(providers), device, checked_threads(threads), 1, outputs, timeout)
