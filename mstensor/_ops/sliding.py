"""A kernel that slides over pictures of shape (batch, channels, height, width), and the patches that it sees.

`UNFOLD` copies the patches out, and its mirror image `FOLD` adds them back. Since patches overlap, no window can do
either. The gradients of convolution and pooling are written in these two.
"""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, ShapeLike, as_integers, checked_shape
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._ops.elementwise import describe

Pair: TypeAlias = tuple[int, int]

_LARGEST_SETTING = 1 << 24  # Kernels work out positions in 32 bits.
_MOST_GROWTH = 8


class Slide(NamedTuple):
    """Along one axis, tap `t` of output `o` reads position `o * stride + t * dilation - padding`, if there is one.

    The result's shape says how many outputs there are, and so how far they reach past the end.
    """

    taps: int
    stride: int
    padding: int
    dilation: int

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def reach(self, outputs: int) -> int:
        """How many positions the outputs range over, padding included."""
        return (outputs - 1) * self.stride + self.span

    def overlaps(self, length: int, outputs: int) -> Iterator[tuple[int, slice, slice]]:
        """Each tap that reads anything, with the outputs for which it does and the positions that it reads."""
        for tap in range(self.taps):
            shift = tap * self.dilation - self.padding
            first, stop = max(-(shift // self.stride), 0), min((length - 1 - shift) // self.stride + 1, outputs)
            if first < stop:
                start = first * self.stride + shift
                yield tap, slice(first, stop), slice(start, start + (stop - first - 1) * self.stride + 1, self.stride)


Sliding: TypeAlias = tuple[Slide, Slide]  # Down, then across.


def patches_of(x: Array, sliding: Sliding, size: Shape, fill: float = 0) -> Array:
    """A view of shape (batch, channels, *taps, *size), of `x` or of a padded copy."""
    down, across = sliding
    (top, left), (height, width) = (down.padding, across.padding), x.shape[2:]
    rows, columns = max(down.reach(size[0]), top + height), max(across.reach(size[1]), left + width)
    if (rows, columns) != (height, width):
        padded = np.full((*x.shape[:2], rows, columns), fill, x.dtype)
        padded[:, :, top : top + height, left : left + width] = x
        x = padded
    *outer, row, column = x.strides
    strides = *outer, row * down.dilation, column * across.dilation, row * down.stride, column * across.stride
    return np.ndarray((*x.shape[:2], down.taps, across.taps, *size), x.dtype, x, 0, strides)


def is_mostly_padding(sliding: Sliding, area: Shape, size: Shape) -> bool:
    """Whether a padded copy of pictures of `area` would be far larger than they and the outputs are."""
    padded = prod(max(each.reach(n), each.padding + dim) for each, dim, n in zip(sliding, area, size, strict=True))
    return padded > _MOST_GROWTH * (prod(area) + prod(size))


def _unfold(params: tuple[Sliding, float], out: Array, x: Array) -> None:
    sliding, fill = params
    if not is_mostly_padding(sliding, x.shape[2:], out.shape[4:]):
        np.copyto(out, patches_of(x, sliding, out.shape[4:], fill).transpose(1, 2, 3, 0, 4, 5))
        return
    out.fill(fill)
    downs, acrosses = map(Slide.overlaps, sliding, x.shape[2:], out.shape[4:])
    for (i, to_rows, rows), (j, to_columns, columns) in product(downs, acrosses):
        out[:, i, j, :, to_rows, to_columns] = x[:, :, rows, columns].swapaxes(0, 1)


def _fold(sliding: Sliding, out: Array, patches: Array) -> None:
    out.fill(0)
    by_channel = out.swapaxes(0, 1)
    downs, acrosses = map(Slide.overlaps, sliding, out.shape[2:], patches.shape[4:])
    for (i, from_rows, rows), (j, from_columns, columns) in product(downs, acrosses):
        by_channel[:, :, rows, columns] += patches[:, i, j, :, from_rows, from_columns]


# Patches have the shape (channels, *taps, batch, *outputs). Params: the sliding, and what the padding holds.
UNFOLD = Primitive("unfold", _unfold, lambda g, node: (fold(g, node.params[0], node.inputs[0].shape),))
FOLD = Primitive("fold", _fold, lambda g, node: (unfold(g, node.params, node.inputs[0].shape[4:]),))


def patches_shape(pictures: Shape, sliding: Sliding, size: Shape) -> Shape:
    """The shape of the patches for outputs of `size`."""
    return (pictures[1], sliding[0].taps, sliding[1].taps, pictures[0], *size)


def unfold(x: Node, sliding: Sliding, size: Shape, fill: float = 0) -> Node:
    """What each tap sees for each output."""
    shape = checked_shape(patches_shape(x.shape, sliding, size), x.dtype)
    return Node(UNFOLD, (x,), shape, x.dtype, x.device).with_params((sliding, fill))


def fold(patches: Node, sliding: Sliding, shape: Shape) -> Node:
    """Zeros of `shape`, with each element of the patches added where `unfold` would have found it."""
    return Node(FOLD, (patches,), shape, patches.dtype, patches.device).with_params(sliding)


def as_pair(name: str, what: str, value: ShapeLike, least: int) -> Pair:
    """A setting for the height and the width, from one integer or two."""
    found = as_integers(value, what)
    if len(found) not in (1, 2) or not least <= min(found) <= max(found) <= _LARGEST_SETTING:
        raise InvalidValueError(
            f"{name} expected one or two integers from {least} to {_LARGEST_SETTING} as {what}, got {value}"
        )
    return found[0], found[-1]


def as_batch(name: str, x: Node) -> Node:
    """`x` with four dimensions."""
    if len(x.shape) not in (3, 4) or 0 in x.shape[-2:]:
        raise InvalidValueError(
            f"{name} expected pictures of shape (batch, channels, height, width) or one without the batch, "
            f"got {describe([x])}"
        )
    return reshape(x, (1, *x.shape)[-4:])


def output_size(name: str, x: Node, sliding: Sliding, ceil_mode: bool = False) -> Shape:
    """The height and width of the result, for equal padding at both ends."""
    size = []
    for slide, length in zip(sliding, x.shape[-2:], strict=True):
        room = length + 2 * slide.padding - slide.span
        outputs = room // slide.stride + 1
        # Rounding up adds an output, unless that would start in the padding.
        if ceil_mode and room % slide.stride and outputs * slide.stride < length + slide.padding:
            outputs += 1
        size.append(outputs)
    if min(size) < 1:
        spans, padding = tuple(each.span for each in sliding), tuple(each.padding for each in sliding)
        raise InvalidValueError(
            f"{name} expected pictures that hold a kernel spanning {spans} when padded by {padding}, "
            f"got {describe([x])}"
        )
    return tuple(size)
