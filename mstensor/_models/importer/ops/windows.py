"""Where a kernel stands as it slides over any number of spatial axes, as convolutions and pools share it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, around_axis, checked_shape
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.ops.shapes import padded
from mstensor._models.importer.rules import Ints
from mstensor._ops.counting import iota, position_type
from mstensor._ops.sliding import Slide, as_pair
from mstensor._ops.taking import take
from mstensor._ops.term import Term

STILL = Slide(taps=1, stride=1, padding=0, dilation=1)


class Placement(NamedTuple):
    """For each spatial axis: the slide, the number of outputs, and the padding after the last element."""

    slides: Sequence[Slide]
    size: Shape
    after: Ints


def slides_of(taps: Ints, strides: Ints | None, dilations: Ints | None, before: Ints) -> list[Slide]:
    """The slides that a node's attributes say, checked."""
    settings = {"kernel_shape": taps, "strides": strides, "pads": before, "dilations": dilations}
    columns = [each or (1,) * len(taps) for each in settings.values()]
    for name, column in zip(settings, columns, strict=True):
        if len(column) != len(taps):
            raise InvalidValueError(f"expected {name} for {len(taps)} axes, got {column}")
        for each in column:
            as_pair("a window", name, each, 0 if name == "pads" else 1)
    return list(map(Slide, *columns))


def ends_of(pads: Ints | None, axes: int) -> tuple[Ints, Ints]:
    """The pads before each axis, and those after."""
    pads = pads or (0,) * 2 * axes
    if len(pads) != 2 * axes or min(pads) < 0:
        raise InvalidValueError(f"expected two pads of 0 or more for each of {axes} axes, got {pads}")
    return pads[:axes], pads[axes:]


def placed(
    area: Shape,
    taps: Ints,
    strides: Ints | None,
    dilations: Ints | None,
    pads: Ints | None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> Placement:
    """Where a kernel of `taps` stands on an `area`."""
    if len(area) != len(taps) or not taps:
        raise InvalidValueError(f"expected a spatial axis for each of the kernel's {taps}, got {area}")
    if auto_pad not in ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise InvalidValueError(f"expected NOTSET, VALID, SAME_UPPER or SAME_LOWER as auto_pad, got {auto_pad!r}")
    is_explicit = auto_pad in ("NOTSET", "")
    before, given = ends_of(pads if is_explicit else None, len(taps))
    slides, size, after = slides_of(taps, strides, dilations, before), [], list(given)
    for axis, (slide, length) in enumerate(zip(slides, area, strict=True)):
        if auto_pad.startswith("SAME"):
            outputs = -(-length // slide.stride)
            total = max(slide.reach(outputs) - length, 0)
            slides[axis] = slide._replace(padding=(total + (auto_pad == "SAME_LOWER")) // 2)
            after[axis] = total - slides[axis].padding
        else:
            room = slide.padding + length + after[axis] - slide.span
            outputs = room // slide.stride + 1
            # Rounding up adds an output, unless that would start in the padding.
            if ceil_mode and is_explicit and room % slide.stride and outputs * slide.stride < length + slide.padding:
                outputs += 1
        size.append(outputs)
    if min(size) < 1 or not all(area):
        spans = tuple(each.span for each in slides)
        raise InvalidValueError(f"expected an area that holds a kernel spanning {spans} when padded, got {area}")
    return Placement(slides, tuple(size), tuple(after))


def tap_positions(slide: Slide, outputs: int, like: Node) -> Node:
    """The position on the padded axis that each tap reads for each output, in the shape (taps, outputs)."""
    taps, starts = (iota(count, position_type(like.device), like.device) for count in (slide.taps, outputs))
    return (Term(reshape(taps, (slide.taps, 1))) * slide.dilation + Term(starts) * slide.stride).node


def spread(x: Node, axis: int, slide: Slide, outputs: int, fill: float = 0) -> Node:
    """`x` with two axes in the place of one: the taps, and the outputs that they are read for."""
    outer, length, inner = around_axis(x.shape, axis)
    widths = [(0, 0), (slide.padding, max(slide.reach(outputs) - slide.padding - length, 0)), (0, 0)]
    taken = take(padded(reshape(x, (outer, length, inner)), widths, value=fill), tap_positions(slide, outputs, x), 1)
    return reshape(taken, checked_shape((*x.shape[:axis], slide.taps, outputs, *x.shape[axis + 1 :]), x.dtype))
