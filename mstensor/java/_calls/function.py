"""The calls behind `PythonFunction`."""

import copy
import pkgutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from mstensor._backends.devices import resolve_device
from mstensor._base.errors import InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._functions.creation import from_dlpack, tensor
from mstensor._tensor.tensor import Tensor
from mstensor.java._holds import Held


def find(name: str | None) -> Held:
    """The function that `module:name` means."""
    if name is None or ":" not in name:
        raise InvalidValueError(f"expected a function as 'module:name', got {name!r}")
    with _with_traceback():
        function = pkgutil.resolve_name(name)
    if not callable(function):
        raise InvalidTypeError(f"expected {name!r} to be a function, got {type(function).__name__}")
    return Held(function)


def call(function: Callable[..., object], arguments: Sequence[Tensor] | None) -> list[Tensor]:
    """The function's results, each as a tensor that Java may free without harm to any other."""
    if arguments is None or not all(isinstance(each, Tensor) for each in arguments):
        raise InvalidTypeError("expected tensors as the arguments, got null")
    with _with_traceback():
        returned = function(*arguments)
    results = returned if isinstance(returned, list | tuple) else [] if returned is None else [returned]
    return [_for_java(each, arguments) for each in results]


def _for_java(result: object, arguments: Sequence[Tensor]) -> Tensor:
    if isinstance(result, Tensor):
        # Neither copies the data. The first outlives the argument, and the second spares a tensor that Python keeps.
        is_argument = any(result._root() is each._root() for each in arguments)
        return copy.copy(result) if is_argument else result.reshape(result.shape)
    device = arguments[0].device if arguments else resolve_device(None)
    if isinstance(result, bool | int | float | np.generic):
        return tensor(result, device=device)
    if hasattr(result, "__dlpack__"):
        return from_dlpack(result, device=device)
    raise InvalidTypeError(f"expected tensors, arrays or numbers as the results, got {type(result).__name__}")


@contextmanager
def _with_traceback() -> Iterator[None]:
    """The bridge sends our own errors without a traceback, but in a user's code the place matters."""
    try:
        yield
    except MSTensorError as error:
        raise MSTensorError(f"{error}\n{traceback.format_exc().rstrip()}") from None
