"""Convolutions over any number of spatial axes."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from mstensor._base.dtypes import summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, checked_shape, reshaped
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.ops.shapes import padded
from mstensor._models.importer.ops.windows import STILL, ends_of, placed, slides_of, spread, tap_positions
from mstensor._models.importer.rules import Ints, rule
from mstensor._ops.convolution import _convolved as convolved
from mstensor._ops.elementwise import convert, describe
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import permute, transpose
from mstensor._ops.rearranging import move_axes
from mstensor._ops.sliding import Slide, fold
from mstensor._ops.taking import untake
from mstensor._ops.term import Term


@rule("Conv")
def convolve(
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Node:
    """Each result channel's kernels slid over the channels of its group, and summed."""
    check_kernels(x, weight, weight.shape[1] * group, group, kernel_shape)
    slides, size, _ = placed(x.shape[2:], weight.shape[2:], strides, dilations, pads, auto_pad)
    wide = summed_in(x.dtype)
    return convert(with_bias(_convolved(convert(x, wide), convert(weight, wide), slides, size), bias), x.dtype)


def check_kernels(x: Node, weight: Node, channels: int, group: int, kernel_shape: Ints | None) -> None:
    """Raise unless the weights fit the pictures, which must have `channels`."""
    if len(x.shape) != len(weight.shape) or len(x.shape) < 3 or x.shape[1] != channels:
        raise InvalidValueError(
            f"expected {channels} channels and {len(weight.shape)} dimensions for weights of shape {weight.shape} "
            f"in {group} groups, got {describe([x])}"
        )
    if group < 1 or weight.shape[0] % group or (kernel_shape and kernel_shape != weight.shape[2:]):
        raise InvalidValueError(
            f"expected weights for {group} groups and a kernel of {kernel_shape or 'any size'}, got {weight.shape}"
        )


def with_bias(x: Node, bias: Node | None) -> Node:
    """`x` with one number added to each channel."""
    if bias is None:
        return x
    if bias.size != x.shape[1]:
        raise InvalidValueError(f"expected a bias for {x.shape[1]} channels, got {describe([bias])}")
    return (Term(x) + Term(reshape(convert(bias, x.dtype), (bias.size, *[1] * (len(x.shape) - 2))))).node


def _convolved(x: Node, weight: Node, slides: Sequence[Slide], size: Shape) -> Node:
    (batch, channels, *area), (count, depth, *taps) = x.shape, weight.shape
    shape = checked_shape((batch, count, *size), x.dtype)
    if len(slides) == 1:
        rows, kernels = reshape(x, (batch, channels, 1, *area)), reshape(weight, (count, depth, 1, *taps))
        return reshape(convolved(rows, kernels, (STILL, slides[0]), (batch, count, 1, *size)), shape)
    if len(slides) == 2:
        return convolved(x, weight, (slides[0], slides[1]), shape)
    # The first axis's taps become channels, and its outputs pictures of their own.
    layers = reshape(
        move_axes(spread(x, 2, slides[0], size[0]), 3, 1), (batch * size[0], channels * taps[0], *area[1:])
    )
    result = _convolved(layers, reshape(weight, (count, depth * taps[0], *taps[1:])), slides[1:], size[1:])
    return move_axes(reshape(result, (batch, size[0], count, *size[1:])), 1, 2)


@rule("ConvTranspose")
def _convolve_transposed(
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    output_padding: Ints | None = None,
    output_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Node:
    check_kernels(x, weight, weight.shape[0], group, kernel_shape)
    (batch, channels, *area), (_, each, *taps) = x.shape, weight.shape
    before, after = ends_of(None if auto_pad == "VALID" else pads, len(area))
    slides, size = slides_of(tuple(taps), strides, dilations, before), []
    for axis, (slide, extra) in enumerate(zip(slides, output_padding or [0] * len(area), strict=True)):
        full = slide.reach(area[axis]) + extra
        if output_shape or auto_pad.startswith("SAME"):
            size.append(output_shape[axis - len(area)] if output_shape else area[axis] * slide.stride)
            slides[axis] = slide._replace(padding=(max(full - size[-1], 0) + (auto_pad != "SAME_UPPER")) // 2)
        else:
            size.append(full - before[axis] - after[axis])
    if min(size) < 1:
        raise InvalidValueError(f"expected pads that leave a result, got one of size {size} for {describe([x])}")
    wide = summed_in(x.dtype)
    kernels = reshape(convert(weight, wide), (group, channels // group, each * prod(taps)))
    columns = reshape(move_axes(convert(x, wide), 0, 1), (group, channels // group, batch * prod(area)))
    patches = reshape(matmul(transpose(kernels), columns), (group * each, prod(taps), batch, prod(area)))
    return convert(with_bias(_added_up(patches, slides, tuple(area), tuple(size)), bias), x.dtype)


@rule("Col2Im")
def _columns_to_pictures(
    x: Node,
    image_shape: Ints,
    block_shape: Ints,
    *,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Node:
    slides, outputs, _ = placed(image_shape, block_shape, strides, dilations, pads)
    batch, rows, _ = x.shape
    shape = reshaped(x.shape, (batch, rows // prod(block_shape), prod(block_shape), prod(outputs)), x.dtype)
    patches = permute(reshape(convert(x, summed_in(x.dtype)), shape), (1, 2, 0, 3))
    return convert(_added_up(patches, slides, outputs, image_shape), x.dtype)


def _added_up(patches: Node, slides: Sequence[Slide], outputs: Shape, area: Shape) -> Node:
    """Pictures of `area`, to which patches of shape (channels, taps, batch, outputs) are added where they stand."""
    channels, _, batch, _ = patches.shape
    shape = checked_shape((batch, channels, *area), patches.dtype)
    if len(slides) < 3:
        down, across = [STILL, *slides][-2:]
        apart = reshape(patches, (channels, down.taps, across.taps, batch, *(1, *outputs)[-2:]))
        return reshape(fold(apart, (down, across), (batch, channels, *(1, *area)[-2:])), shape)
    # The first axis's taps count as channels, and its outputs as pictures, until the other axes are done.
    first, count, plane = slides[0], outputs[0], prod(area[1:])
    inner = channels * first.taps, patches.shape[1] // first.taps, batch * count, prod(outputs[1:])
    layers = reshape(
        _added_up(reshape(patches, inner), slides[1:], outputs[1:], area[1:]),
        (batch, count, channels, first.taps, plane),
    )
    layers = reshape(permute(layers, (0, 2, 3, 1, 4)), (batch * channels, first.taps * count, plane))
    length = max(first.reach(count), first.padding + area[0])
    places = reshape(tap_positions(first, count, layers), (first.taps * count,))
    whole = untake(layers, places, 1, (batch * channels, length, plane))
    return reshape(padded(whole, [(0, 0), (-first.padding, first.padding + area[0] - length), (0, 0)]), shape)
