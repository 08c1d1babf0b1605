"""The ops. Each runs in the mode of the Java thread that calls it."""

import inspect
import pkgutil
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mstensor._base.errors import InvalidValueError
from mstensor._base.records import QuantParam
from mstensor._functions import quantization
from mstensor._ir.mode import retaining_threads
from mstensor._ops.table import ELEMENTWISE
from mstensor._tensor.operators import binary
from mstensor._tensor.results import apply_elementwise
from mstensor._tensor.tensor import Tensor
from mstensor.java._mode import in_callers_mode

dequantize = in_callers_mode(quantization.dequantize)


def _with_operator(general: Callable[..., Any], operator: Callable[..., Any]) -> Callable[..., Any]:
    """Two tensors take the short way that Python's own operators do."""

    def call(lazy: bool, left: object, right: object) -> Any:
        if not (lazy or retaining_threads) and type(left) is type(right):
            return operator(left, right)
        return general(lazy, left, right)

    return call


def __getattr__(name: str) -> Callable[..., Any]:
    """A public function, such as `sort` or `linalg__inv`, with every argument by position. Java asks once for each."""
    if name in ELEMENTWISE:
        general = in_callers_mode(partial(apply_elementwise, Tensor, ELEMENTWISE[name]))
        return _with_operator(general, binary(name)) if len(ELEMENTWISE[name].operands.split()) == 2 else general
    if name.startswith("_"):
        raise AttributeError(name)
    function = pkgutil.resolve_name(f"mstensor:{name.replace('__', '.')}")
    parameters = inspect.signature(function).parameters.values()
    keywords = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    count, is_variadic = len(parameters) - len(keywords), any(each.kind is each.VAR_POSITIONAL for each in parameters)

    def by_position(*arguments: Any) -> Any:
        leading = (*arguments[: count - 1], *arguments[count - 1]) if is_variadic else arguments[:count]
        return function(*leading, **dict(zip(keywords, arguments[count:], strict=False)))

    return in_callers_mode(by_position if keywords or is_variadic else function)


@in_callers_mode
def convert_layout(tensor: Tensor, layout: str) -> Tensor:
    """The same image with its axes in another order."""
    return tensor.convert_layout(layout)


@in_callers_mode
def copy(tensor: Tensor) -> Tensor:
    """The same value in a tensor of its own."""
    return tensor.copy()


@in_callers_mode
def to(tensor: Tensor, device: str | None) -> Tensor:
    """The same value on another device."""
    if device is None:
        raise InvalidValueError("expected the device 'cpu' or 'gpu', got null")
    return tensor.to(device)


@in_callers_mode
def index(x: Tensor, items: Sequence[Any]) -> Tensor:
    """`x[items]`."""
    return x[_key(items)]


@in_callers_mode
def assign(x: Tensor, items: Sequence[Any], values: Tensor | float) -> None:
    """`x[items] = values`."""
    x[_key(items)] = values


def _key(items: Sequence[Any]) -> tuple[Any, ...]:
    """A tuple stands for a slice, and text for the ellipsis."""
    return tuple(slice(*each) if isinstance(each, tuple) else ... if isinstance(each, str) else each for each in items)


@in_callers_mode
def quantize(x: Tensor, params: Sequence[tuple[int, int, float]], axis: int | None) -> Tensor:
    """With given parameters."""
    return quantization.quantize(x, [QuantParam(*each) for each in params], axis=axis)


@in_callers_mode
def quantize_calibrated(x: Tensor, num_bits: int, axis: int | None) -> Tensor:
    """With parameters that cover the values."""
    return quantization.quantize(x, axis=axis, num_bits=num_bits)
