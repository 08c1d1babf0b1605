"""Convolutions that are composed from the two-dimensional one and its mirror image."""

from collections.abc import Sequence
from numbers import Integral
from operator import ge
from typing import TypeAlias

from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import ShapeLike, as_integers, checked_shape
from mstensor._ir.node import Node, reshape
from mstensor._ops.convolution import conv2d, spread
from mstensor._ops.elementwise import convert, describe, summed_exactly_in
from mstensor._ops.normalizing import float_type_of
from mstensor._ops.padding import pad
from mstensor._ops.sliding import Slide, as_pair
from mstensor._ops.term import Term

# One number for all axes, one for each, or for each a pair: what is cut from its start and from its end.
Cropping: TypeAlias = int | Sequence[int] | Sequence[tuple[int, int]]


def conv1d(
    x: Node,
    weight: Node,
    bias: Node | None,
    stride: ShapeLike,
    padding: ShapeLike | str,
    dilation: ShapeLike,
    groups: int,
) -> Node:
    """`conv2d` of signals, as pictures of one row."""
    if len(x.shape) not in (2, 3) or len(weight.shape) != 3:
        raise InvalidValueError(
            "conv1d expected signals of shape (batch, channels, length) or one without the batch, and weights of shape "
            f"(out channels, in channels / groups, length), got {describe([x, weight])}"
        )
    settings = (
        (1, _single("conv1d", "stride", stride)),
        padding if isinstance(padding, str) else (0, _single("conv1d", "padding", padding)),
        (1, _single("conv1d", "dilation", dilation)),
    )
    try:
        result = conv2d(_as_row(x), _as_row(weight), bias, *settings, groups)
    except InvalidValueError as error:
        raise InvalidValueError(f"conv1d runs {describe([x, weight])} as pictures of one row, and {error}") from None
    return reshape(result, (*result.shape[:-2], result.shape[-1]))


def conv_transpose2d(
    x: Node,
    weight: Node,
    bias: Node | None,
    stride: ShapeLike,
    padding: ShapeLike,
    output_padding: ShapeLike,
    groups: int,
    dilation: ShapeLike,
) -> Node:
    """`conv_transpose` within torch's limits."""
    name = "conv_transpose2d"
    if len(weight.shape) != 4:
        raise InvalidValueError(f"{name} expected weights of 4 dimensions, got {describe([weight])}")
    limits = map(max, as_pair(name, "stride", stride, 1), as_pair(name, "dilation", dilation, 1))
    if any(map(ge, as_pair(name, "output_padding", output_padding, 0), limits)):
        raise InvalidValueError(
            f"{name} expected output_padding below the stride or the dilation, got {output_padding}"
        )
    return conv_transpose(
        x, weight, bias, stride, as_pair(name, "padding", padding, 0), output_padding, groups, dilation
    )


def conv_transpose(
    x: Node,
    weight: Node,
    bias: Node | None,
    stride: ShapeLike,
    padding: Cropping,
    output_padding: ShapeLike,
    groups: int,
    dilation: ShapeLike,
) -> Node:
    """Each element spread by its channel's kernels, and the overlaps added. The weights say if it has one axis or two.

    `padding` is cut from the ends of the result, and `output_padding` is then added after it.
    """
    rank = len(weight.shape) - 2
    name = f"conv_transpose{1 if rank == 1 else 2}d"
    dtype = float_type_of(name, x, weight, bias)
    _check_operands(name, x, weight, bias, groups)
    pictures, kernels, crops = x, weight, _crops(name, padding, rank)
    if rank == 1:
        pictures, kernels, crops = _as_row(x), _as_row(weight), [(0, 0), *crops]
        stride, dilation = (1, _single(name, "stride", stride)), (1, _single(name, "dilation", dilation))
        output_padding = (0, _single(name, "output_padding", output_padding))
    pictures = reshape(pictures, (1, *pictures.shape)[-4:])
    strides, dilations = as_pair(name, "stride", stride, 1), as_pair(name, "dilation", dilation, 1)
    starts, extras = [max(start, 0) for start, _ in crops], as_pair(name, "output_padding", output_padding, 0)
    down, across = map(Slide, kernels.shape[2:], strides, as_pair(name, "padding", starts, 0), dilations)
    size = [
        slide.reach(length) - slide.padding - end + extra
        for slide, length, (_, end), extra in zip((down, across), pictures.shape[2:], crops, extras, strict=True)
    ]
    if min(size) < 1:
        raise InvalidValueError(
            f"{name} expected padding that leaves a result for {describe([x, weight])}, got {padding}"
        )
    shape = checked_shape((pictures.shape[0], weight.shape[1] * groups, *size), dtype)
    wide = summed_exactly_in(dtype, x, weight, bias)
    result = spread(convert(pictures, wide), convert(kernels, wide), (down, across), shape)
    if any(start < 0 for start, _ in crops):
        result = pad(result, [(0, 0), (0, 0), *((max(-start, 0), 0) for start, _ in crops)], "constant", 0)
    if bias is not None:
        result = (Term(result) + Term(reshape(convert(bias, wide), (bias.size, 1, 1)))).node
    return reshape(convert(result, dtype), (*x.shape[: -rank - 1], shape[1], *result.shape[-rank:]))


def _as_row(x: Node) -> Node:
    return reshape(x, (*x.shape[:-1], 1, x.shape[-1]))


def _single(name: str, what: str, value: ShapeLike) -> int:
    found = as_integers(value, what)
    if len(found) != 1:
        raise InvalidValueError(f"{name} expected one integer as {what}, got {value}")
    return found[0]


def _crops(name: str, padding: Cropping, rank: int) -> list[tuple[int, int]]:
    items = padding if isinstance(padding, Sequence) else [padding]
    ends = [as_integers(each, "padding") for each in items]
    if len(ends) not in (1, rank) or any(len(each) not in (1, 2) for each in ends):
        raise InvalidValueError(f"{name} expected padding for {rank} axes, got {padding!r}")
    return [(each[0], each[-1]) for each in ends] * (rank // len(ends))


def _check_operands(name: str, x: Node, weight: Node, bias: Node | None, groups: int) -> None:
    rank = len(weight.shape) - 2
    if not isinstance(groups, Integral) or groups < 1:
        raise InvalidValueError(f"{name} expected 1 or more groups, got {groups!r}")
    if rank not in (1, 2) or 0 in weight.shape[2:] or weight.shape[0] % groups:
        raise InvalidValueError(
            f"{name} expected weights of shape (in channels, out channels / groups, height, width), with in channels "
            f"that groups={groups} divides, got {describe([weight])}"
        )
    if len(x.shape) - rank not in (1, 2) or x.shape[-rank - 1] != weight.shape[0] or 0 in x.shape[-rank:]:
        raise InvalidValueError(
            f"{name} expected {weight.shape[0]} channels, before {rank} axes with elements, for weights of shape "
            f"{weight.shape}, got {describe([x])}"
        )
    if bias is not None and bias.shape != (weight.shape[1] * groups,):
        raise InvalidValueError(
            f"{name} expected a bias of shape {(weight.shape[1] * groups,)}, got {describe([bias])}"
        )
