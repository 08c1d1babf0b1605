"""The ops of neural networks, with the arguments and conventions of `torch.nn.functional`.

Pictures have the shape (batch, channels, height, width), and the batch may be left out. A size of a kernel, a stride, a
padding or a dilation is one integer, or one for the height and one for the width.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeAlias, overload

from mstensor._base.dtypes import DTypeLike
from mstensor._base.errors import InvalidIndexError, InvalidValueError
from mstensor._base.layout import Format
from mstensor._engine.eager import apply
from mstensor._ir.mode import refuse_in_trace
from mstensor._ir.node import Node
from mstensor._ops import attention, convolution, losses, normalizing, pooling
from mstensor._tensor.operands import array_operand, operand
from mstensor._tensor.tensor import Tensor, checked_tensor

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "conv2d",
    "cross_entropy",
    "gelu",
    "layer_norm",
    "log_softmax",
    "max_pool2d",
    "one_hot",
    "scaled_dot_product_attention",
    "silu",
]

_Size: TypeAlias = int | Sequence[int]


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _Size = 1,
    padding: _Size | Literal["valid", "same"] = 0,
    dilation: _Size = 1,
    groups: int = 1,
) -> Tensor:
    """Slide weights of shape (out channels, in channels / groups, height, width) over pictures padded with zeros."""
    x = _channels_first("conv2d", input)
    return x._result(convolution.conv2d, _required(weight, x), _optional(bias, x), stride, padding, dilation, groups)


@overload
def max_pool2d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    dilation: _Size = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Tensor: ...
@overload
def max_pool2d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    dilation: _Size = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def max_pool2d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    dilation: _Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Find the largest element of each patch of the pictures. The stride is the kernel's size unless it is given.

    With `return_indices`, the int64 position of each in its flattened plane comes too.
    """
    x, settings = _channels_first("max_pool2d", input), (kernel_size, stride, padding, dilation, ceil_mode)
    if not return_indices:
        return x._result(pooling.max_pool2d, *settings)
    largest, indices = apply(pooling.max_pool2d_with_indices, operand(x), *settings)
    return x._in_own_layout(largest), x._in_own_layout(indices)


def avg_pool2d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Average each patch of the pictures. The stride is the kernel's size unless it is given."""
    x = _channels_first("avg_pool2d", input)
    return x._result(pooling.avg_pool2d, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)


def batch_norm(
    input: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel, on axis 1, by stored statistics, and then scale and shift it."""
    if training:
        raise InvalidValueError(
            "batch_norm expected training=False, got True: pass the batch's own mean and variance, which gradients "
            "flow through"
        )
    x = _channels_first("batch_norm", input)
    statistics = _required(running_mean, x), _required(running_var, x)
    return x._result(normalizing.batch_norm, *statistics, _optional(weight, x), _optional(bias, x), eps)


def layer_norm(
    input: Tensor,
    normalized_shape: _Size,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise the last axes by their own mean and variance, and then scale and shift them."""
    x = checked_tensor(input)
    return x._result(normalizing.layer_norm, normalized_shape, _optional(weight, x), _optional(bias, x), eps)


def gelu(input: Tensor, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """Multiply each element by the standard normal distribution's share below it."""
    return checked_tensor(input)._result(normalizing.gelu, approximate)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Multiply each element by its sigmoid."""
    if inplace:
        raise InvalidValueError("silu expected inplace=False, got True: use its result")
    return checked_tensor(input)._result(normalizing.silu)


def log_softmax(input: Tensor, dim: int = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Take the logarithm of softmax along an axis. It stays finite where softmax rounds to 0."""
    x = checked_tensor(input)
    return (x if dtype is None else x.astype(dtype))._result(normalizing.log_softmax, dim)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: Literal["mean", "sum", "none"] = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Take the loss of logits, with the classes on axis 1, against integer labels or against probabilities."""
    x = checked_tensor(input)
    settings = _optional(weight, x), ignore_index, reduction, label_smoothing
    labels = _required(target, x)
    with _naming_bad_label("cross_entropy", labels, x.shape[:2][-1:], ignore_index):
        return Tensor(apply(losses.cross_entropy, operand(x), labels, *settings))


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Add a last axis with an int64 1 at each label and 0 elsewhere. With -1 classes, the largest label is the last."""
    labels = operand(tensor)
    if num_classes == -1:
        refuse_in_trace("one_hot without num_classes", "give num_classes")
        if not labels.size:
            raise InvalidValueError("one_hot expected num_classes for a tensor without elements, got -1")
        num_classes = max(int(tensor.max().evaluate()), 0) + 1
    with _naming_bad_label("one_hot", labels, (num_classes,)):
        return Tensor(apply(losses.one_hot, labels, num_classes))


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Average the values by the softmax of each query's products with the keys.

    A mask of bools is true where a query may see a key, and one of floats is added to the scaled products.
    """
    if dropout_p:
        raise InvalidValueError(f"scaled_dot_product_attention expected dropout_p=0, got {dropout_p}")
    x = checked_tensor(query)
    operands = operand(x), _required(key, x), _required(value, x), _optional(attn_mask, x)
    return Tensor(apply(attention.attention, *operands, is_causal, scale, enable_gqa))


def _required(tensor: Tensor, like: Tensor) -> Node:
    return operand(tensor) if tensor is None or isinstance(tensor, Tensor) else array_operand(tensor, operand(like))


def _optional(tensor: Tensor | None, like: Tensor) -> Node | None:
    return None if tensor is None else _required(tensor, like)


def _channels_first(name: str, x: Tensor) -> Tensor:
    if checked_tensor(x)._layout is Format.NHWC:
        raise InvalidValueError(
            f"{name} expected the layout NCHW, got NHWC: use convert_layout('NCHW'), or if {x.shape} has its channels "
            "second already, drop the label with x.flatten().reshape(x.shape)"
        )
    return x


@contextmanager
def _naming_bad_label(name: str, labels: Node, classes: Sequence[int], ignored: int | None = None) -> Iterator[None]:
    try:
        yield
    except InvalidIndexError:
        found = Tensor(labels).evaluate().numpy()
        bad = found[((found < 0) | (found >= classes[0])) & (found != ignored)]
        if not bad.size:
            raise
        raise InvalidIndexError(f"{name} expected labels from 0 to {classes[0] - 1}, got {bad[0]}") from None
