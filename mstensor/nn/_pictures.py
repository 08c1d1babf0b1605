"""Convolution, pooling and resizing."""

from collections.abc import Sequence
from typing import Literal, overload

from mstensor._engine.eager import apply
from mstensor._ops import (
    convolution,
    interpolating,
    pooling,
    transposed,
)
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor
from mstensor.nn._operands import Size, channels_first, optional, real, required


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | Literal["valid", "same"] = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Slide weights of shape (out channels, in channels / groups, length) over signals padded with zeros."""
    x = real(input)
    return x._result(transposed.conv1d, required(weight, x), optional(bias, x), stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | Literal["valid", "same"] = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Slide weights of shape (out channels, in channels / groups, height, width) over pictures padded with zeros."""
    x = channels_first("conv2d", input)
    return x._result(convolution.conv2d, required(weight, x), optional(bias, x), stride, padding, dilation, groups)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """Spread each pixel by weights of shape (in channels, out channels / groups, height, width). Overlaps add up."""
    x = channels_first("conv_transpose2d", input)
    settings = stride, padding, output_padding, groups, dilation
    return x._result(transposed.conv_transpose2d, required(weight, x), optional(bias, x), *settings)


@overload
def max_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Tensor: ...
@overload
def max_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def max_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Find the largest element of each patch of the pictures. The stride is the kernel's size unless it is given.

    With `return_indices`, the int64 position of each in its flattened plane comes too.
    """
    x, settings = channels_first("max_pool2d", input), (kernel_size, stride, padding, dilation, ceil_mode)
    if not return_indices:
        return x._result(pooling.max_pool2d, *settings)
    largest, indices = apply(pooling.max_pool2d_with_indices, operand(x), *settings)
    return x._in_own_layout(largest), x._in_own_layout(indices)


def avg_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Average each patch of the pictures. The stride is the kernel's size unless it is given."""
    x = channels_first("avg_pool2d", input)
    return x._result(pooling.avg_pool2d, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)


def interpolate(
    input: Tensor,
    size: Size | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: Literal["nearest", "nearest-exact", "linear", "bilinear", "bicubic", "trilinear", "area"] = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the axes after the batch and the channels, to a size or by a factor."""
    settings = size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    return channels_first("interpolate", input)._result(interpolating.interpolate, *settings)
