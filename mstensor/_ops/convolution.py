"""Two-dimensional convolution, as networks mean it: the kernel is not flipped."""

from collections.abc import Iterator
from itertools import product
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS, Array, int32, int64
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import Shape, ShapeLike, checked_shape, contiguous_strides
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._ir.window import Window
from mstensor._ops.elementwise import common_device, convert, describe, filled, summed_exactly_in
from mstensor._ops.indexing import index
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import assemble, permute, transpose
from mstensor._ops.sliding import (
    Slide,
    Sliding,
    as_batch,
    as_pair,
    fold,
    is_mostly_padding,
    output_size,
    patches_of,
    patches_shape,
    unfold,
)
from mstensor._ops.term import Term

# Patches are copied out a band at a time, which is still in the cache when BLAS reads it.
_BAND_BYTES = 2 << 20
# BLAS packs the weights again for each band, which narrower ones would not repay.
_NARROWEST_BAND = 512
# A kernel of more weights goes through matmul, which cuts long sums into slices.
_LONGEST_KERNEL = 1 << 15
_LONGEST_BAND = 8192
# A transposed convolution with larger strides than this product goes through patches, which then hardly overlap.
_MOST_PHASES = 9


def _convolve(sliding: Sliding, out: Array, x: Array, weight: Array) -> None:
    batch, channels, height, width = out.shape
    groups, depth = x.shape[1] // weight.shape[1], prod(weight.shape[1:])
    kernels = weight.reshape(groups, channels // groups, depth)
    results = out.reshape(batch, groups, channels // groups, height * width)
    patches = patches_of(x, sliding, (height, width))
    if patches.flags.c_contiguous:
        np.matmul(kernels, patches.reshape(batch, groups, depth, -1), results)
        return
    columns = max(_BAND_BYTES // (groups * depth * x.itemsize), _NARROWEST_BAND)
    bands = -(-height * width // columns)
    pictures, rows = min(max(columns // (height * width), 1), batch), -(-height // bands)
    scratch = np.empty(pictures * groups * depth * rows * width, x.dtype)
    for first in range(0, batch, pictures):
        for top in range(0, height, rows):
            band = patches[first : first + pictures, ..., top : top + rows, :]
            dense = scratch[: band.size].reshape(band.shape)
            np.copyto(dense, band)
            place = results[first : first + pictures, ..., top * width : (top + rows) * width]
            np.matmul(kernels, dense.reshape(len(band), groups, depth, -1), place)


def _correlate(sliding: Sliding, out: Array, x: Array, g: Array) -> None:
    groups, depth, (height, width) = x.shape[1] // out.shape[1], prod(out.shape[1:]), g.shape[2:]
    patches, total = patches_of(x, sliding, (height, width)), np.zeros((groups, len(out) // groups, depth))
    rows = max(min(_LONGEST_BAND, _BAND_BYTES // (groups * depth)) // width, 1)
    for picture, top in product(range(len(x)), range(0, height, rows)):
        band = patches[picture, ..., top : top + rows, :].reshape(groups, depth, -1)
        total += g[picture, :, top : top + rows].reshape(*total.shape[:2], -1) @ band.mT
    np.copyto(out, total.reshape(out.shape))


def _gradient(g: Node, node: Node) -> tuple[Node, Node]:
    (x, weight), sliding = node.inputs, node.params
    return spread(g, weight, sliding, x.shape), _correlated(x, g, sliding, weight.shape)


def _correlation_gradient(of_weight: Node, node: Node) -> tuple[Node, Node]:
    (x, g), sliding = node.inputs, node.params
    return spread(g, of_weight, sliding, x.shape), _convolved(x, of_weight, sliding, g.shape)


# Inputs: pictures, and weights of shape (result's channels, channels of a group, *taps). Params: the sliding.
CONVOLVE = Primitive("conv2d", _convolve, _gradient)
# The gradient of its weights, without stored patches. Inputs: the pictures, and the gradient of the result.
CORRELATE = Primitive("conv2d_weight_gradient", _correlate, _correlation_gradient)


def _correlated(x: Node, g: Node, sliding: Sliding, shape: Shape) -> Node:
    groups, depth, size = x.shape[1] // shape[1], prod(shape[1:]), g.shape[2:]
    is_sparse = is_mostly_padding(sliding, x.shape[2:], size)
    if CORRELATE in x.device.fusing.backward and not is_sparse and KINDS[x.dtype] == "f":
        return Node(CORRELATE, (x, g), shape, x.dtype, x.device).with_params(sliding)
    rows = reshape(permute(g, (1, 0, 2, 3)), (groups, shape[0] // groups, g.shape[0] * prod(size)))
    patches = reshape(unfold(x, sliding, size), (groups, depth, rows.shape[2]))
    return reshape(matmul(rows, transpose(patches)), shape)


def spread(g: Node, weight: Node, sliding: Sliding, shape: Shape) -> Node:
    """The transposed convolution: pictures of `shape`, to which each element of `g` adds its kernels."""
    if not g.size or not weight.size:
        return filled(0, shape, g.dtype, g.device)
    groups, size = shape[1] // weight.shape[1], g.shape[2:]
    each, phases = weight.shape[0] // groups, sliding[0].stride * sliding[1].stride
    if phases > (_MOST_PHASES if CORRELATE in g.device.fusing.backward else 1):
        rows = reshape(permute(g, (1, 0, 2, 3)), (groups, each, g.shape[0] * prod(size)))
        patches = matmul(transpose(reshape(weight, (groups, each, prod(weight.shape[1:])))), rows)
        return fold(reshape(patches, patches_shape(shape, sliding, size)), sliding, shape)
    # The pixels that leave one remainder by the stride are a plain convolution with some of the taps, turned round.
    swapped = permute(reshape(weight, (groups, each, *weight.shape[1:])), (0, 2, 1, 3, 4))
    parts, windows, (*outer, row, _) = [], [], contiguous_strides(shape)
    for down, across in product(*map(_phases, sliding, shape[2:], size)):
        kernels = reshape(
            index(swapped, (..., down.taps, across.taps)), (shape[1], each, down.slide.taps, across.slide.taps)
        )
        own = index(g, (..., slice(down.skipped, None), slice(across.skipped, None)))
        parts.append(_convolved(own, kernels, (down.slide, across.slide), (*shape[:2], down.length, across.length)))
        steps = *outer, row * sliding[0].stride, sliding[1].stride
        windows.append(Window(parts[-1].shape, steps, down.first * row + across.first))
    if not parts:
        return filled(0, shape, g.dtype, g.device)
    return parts[0] if parts[0].shape == shape else assemble(parts, windows, shape)


class _Phase(NamedTuple):
    """Along one axis, `length` positions a stride apart, as a convolution of all but the first `skipped` outputs."""

    first: int
    length: int
    taps: slice
    slide: Slide
    skipped: int


def _phases(slide: Slide, length: int, outputs: int) -> Iterator[_Phase]:
    common = gcd(slide.stride, slide.dilation)
    for first in range(min(slide.stride, length)):
        taps = [at for at in range(slide.taps) if (first + slide.padding - at * slide.dilation) % slide.stride == 0]
        if taps and (ahead := (first + slide.padding - taps[-1] * slide.dilation) // slide.stride) < outputs:
            own = Slide(len(taps), 1, max(-ahead, 0), slide.dilation // common)
            backwards = slice(taps[-1], None, -slide.stride // common)
            yield _Phase(first, -((first - length) // slide.stride), backwards, own, max(ahead, 0))


def _convolved(x: Node, weight: Node, sliding: Sliding, shape: Shape) -> Node:
    if not x.size or not weight.size:
        return filled(0, shape, x.dtype, x.device)
    depth = prod(weight.shape[1:])
    if depth > _LONGEST_KERNEL or is_mostly_padding(sliding, x.shape[2:], shape[2:]):
        groups, (batch, channels, *size) = x.shape[1] // weight.shape[1], shape
        patches = reshape(unfold(x, sliding, shape[2:]), (groups, depth, batch * prod(size)))
        products = matmul(reshape(weight, (groups, channels // groups, depth)), patches)
        return permute(reshape(products, (channels, batch, *size)), (1, 0, 2, 3))
    return Node(CONVOLVE, (x, weight), shape, x.dtype, x.device).with_params(sliding)


def conv2d(
    x: Node,
    weight: Node,
    bias: Node | None,
    stride: ShapeLike,
    padding: ShapeLike | str,
    dilation: ShapeLike,
    groups: int,
) -> Node:
    """Each result channel's kernels slid over the channels of its group, and summed."""
    operands = [x, weight] if bias is None else [x, weight, bias]
    common_device("conv2d", operands)
    dtype = promote([each.dtype for each in operands])
    if KINDS[dtype] not in "iuf":
        raise InvalidTypeError(f"conv2d expected integer or float operands, got {describe(operands)}")
    dtype = _holding_sums(x, weight, dtype)
    pictures = as_batch("conv2d", x)
    _check_channels(x, weight, bias, groups)
    sliding, size = _placed(x, weight.shape[2:], stride, padding, dilation)
    shape = checked_shape((pictures.shape[0], weight.shape[0], *size), dtype)
    wide = summed_exactly_in(dtype, x, weight, bias)
    result = _convolved(convert(pictures, wide), convert(weight, wide), sliding, shape)
    if bias is not None:
        result = (Term(result) + Term(reshape(convert(bias, wide), (bias.size, 1, 1)))).node
    return reshape(convert(result, dtype), shape[-len(x.shape) :])


def _holding_sums(x: Node, weight: Node, dtype: DataType) -> DataType:
    """Narrow integers, such as pixels, give int32 if that holds every sum that they can have, and otherwise int64."""
    if KINDS[dtype] == "f" or max(WIDTHS[x.dtype], WIDTHS[weight.dtype]) > 2:
        return dtype
    bits = 8 * (WIDTHS[x.dtype] + WIDTHS[weight.dtype])
    return promote([dtype, int32 if prod(weight.shape[1:]) << bits <= 1 << 31 else int64])


def _check_channels(x: Node, weight: Node, bias: Node | None, groups: int) -> None:
    if not isinstance(groups, int | np.integer) or groups < 1:
        raise InvalidValueError(f"conv2d expected 1 or more groups, got {groups!r}")
    if len(weight.shape) != 4 or 0 in weight.shape[2:] or weight.shape[0] % groups:
        raise InvalidValueError(
            "conv2d expected weights of shape (out channels, in channels / groups, height, width), "
            f"with out channels that groups={groups} divides, got {describe([weight])}"
        )
    if x.shape[-3] != weight.shape[1] * groups:
        raise InvalidValueError(
            f"conv2d expected {weight.shape[1] * groups} channels, before the height and width, for weights of shape "
            f"{weight.shape} and groups={groups}, got {describe([x])}"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise InvalidValueError(f"conv2d expected a bias of shape {weight.shape[:1]}, got {describe([bias])}")


def _placed(
    x: Node, taps: Shape, stride: ShapeLike, padding: ShapeLike | str, dilation: ShapeLike
) -> tuple[Sliding, Shape]:
    strides, dilations = as_pair("conv2d", "stride", stride, 1), as_pair("conv2d", "dilation", dilation, 1)
    named = padding if isinstance(padding, str) else None
    if named not in (None, "valid", "same"):
        raise InvalidValueError(f"conv2d expected integers, 'valid' or 'same' as padding, got {padding!r}")
    paddings = (0, 0) if isinstance(padding, str) else as_pair("conv2d", "padding", padding, 0)
    down, across = map(Slide, taps, strides, paddings, dilations)
    if named != "same":
        return (down, across), output_size("conv2d", x, (down, across))
    if strides != (1, 1):
        raise InvalidValueError(f"conv2d expected a stride of 1 with padding='same', got {stride}")
    down, across = (each._replace(padding=(each.span - 1) // 2) for each in (down, across))
    return (down, across), x.shape[-2:]
