"""The ops. Each runs in the mode of the Java thread that calls it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mstensor._base.records import QuantParam
from mstensor._functions import composed, manipulation, ordering, quantization, reductions
from mstensor._ir.mode import mode
from mstensor._ops.table import ELEMENTWISE
from mstensor._tensor.operators import _binary
from mstensor._tensor.tensor import Tensor
from mstensor.java._calls import tensor
from mstensor.java._calls.graphs import in_callers_mode

astype = in_callers_mode(composed.astype)
clip = in_callers_mode(composed.clip)
matmul = in_callers_mode(composed.matmul)
softmax = in_callers_mode(composed.softmax)
broadcast_to = in_callers_mode(manipulation.broadcast_to)
expand_dims = in_callers_mode(manipulation.expand_dims)
permute_dims = in_callers_mode(manipulation.permute_dims)
squeeze = in_callers_mode(manipulation.squeeze)
concat = in_callers_mode(lambda parts, axis: manipulation.concat(parts, axis=axis))
stack = in_callers_mode(lambda parts, axis: manipulation.stack(parts, axis=axis))
take = in_callers_mode(lambda x, indices, axis=None: manipulation.take(x, indices, axis=axis))
top_k = in_callers_mode(lambda x, k, axis, largest: ordering.top_k(x, k, axis=axis, largest=largest))
convert_layout = in_callers_mode(tensor.convert_layout)
to = in_callers_mode(tensor.to)
dequantize = in_callers_mode(quantization.dequantize)


def _with_operator(general: Callable[..., Any], operator: Callable[..., Any]) -> Callable[..., Any]:
    """Two tensors take the short way that Python's own operators do."""

    def call(lazy: bool, left: object, right: object) -> Any:
        if lazy is mode.lazy and type(left) is type(right):
            return operator(left, right)
        return general(lazy, left, right)

    return call


def __getattr__(name: str) -> Callable[..., Any]:
    """An elementwise op or a reduction. Java asks once for each name."""
    if name in ELEMENTWISE:
        general = in_callers_mode(partial(Tensor._apply, ELEMENTWISE[name]))
        return _with_operator(general, _binary(name)) if len(ELEMENTWISE[name].operands.split()) == 2 else general
    if name.startswith("_"):
        raise AttributeError(name)
    reduce = getattr(reductions, name)
    return in_callers_mode(lambda x, axis=None, keepdims=False: reduce(x, axis=axis, keepdims=keepdims))


@in_callers_mode
def index(x: Tensor, items: Sequence[Any]) -> Tensor:
    """`x[items]`, where a tuple stands for a slice and text for the ellipsis."""
    key = [slice(*each) if isinstance(each, tuple) else ... if isinstance(each, str) else each for each in items]
    return x[tuple(key)]


@in_callers_mode
def quantize(x: Tensor, params: Sequence[tuple[int, int, float]], axis: int | None) -> Tensor:
    """With given parameters."""
    return quantization.quantize(x, [QuantParam(*each) for each in params], axis=axis)


@in_callers_mode
def quantize_calibrated(x: Tensor, num_bits: int, axis: int | None) -> Tensor:
    """With parameters that cover the values."""
    return quantization.quantize(x, axis=axis, num_bits=num_bits)
