"""Arranges the operands of products and convolutions as a device's kernels want them.

Every arrangement is a copy through windows, so that a constant's is made once. A convolution leaves its result with the
channels last, behind a window that shows the shape it was asked for. The ops that follow keep that order, and so a
network transposes only at its ends.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS, float16, float32, int8, int32, uint8
from mstensor._base.shapes import Shape, contiguous_strides
from mstensor._engine.lowering import LoweredGraph
from mstensor._engine.outline import Outline
from mstensor._engine.simplify import Value, ValueView
from mstensor._ir.device import Packing
from mstensor._ir.op import Elementwise, Op
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.window import Window, compose, whole
from mstensor._ops import packed
from mstensor._ops.convolution import CONVOLVE, CORRELATE
from mstensor._ops.matmul import MATMUL
from mstensor._ops.movement import ASSEMBLE
from mstensor._ops.pooling import MAX_POOL, SUM_POOL, UNPOOL
from mstensor._ops.sliding import Slide
from mstensor._ops.table import CONVERT

_NARROW = {float32: (float16, int8, uint8), int32: (int8, uint8)}
_CHANNELS_LAST = 0, 2, 3, 1
_POOLS: dict[Op, Op] = {MAX_POOL: packed.LAST_MAX_POOL, SUM_POOL: packed.LAST_SUM_POOL}
# Fewer channels than this would leave most lanes idle, so the vectors lie along the lines of such pictures.
_FEWEST_CHANNELS = 5
# A group of one input and up to so many outputs would leave them idle too, so its input is repeated for each output.
_MOST_REPEATS = 8
# With up to so many inputs, finding a tap's pixels costs as much as its terms, so a row of taps becomes one.
_SHALLOW = 4
# With more rows than this, a product that packs as it goes loses too little to be worth a second copy of the weights.
_MOST_PACKED_ROWS = 256


class ArrangedGraph(LoweredGraph):
    def __init__(self, outline: Outline) -> None:
        self._turned: set[Value] = set()  # The values whose order their users follow.
        super().__init__(outline)

    def _lower(self, op: Op, spec: Spec, params: Any, inputs: list[ValueView]) -> ValueView:
        fusing, found = spec.device.fusing, None
        if not spec.size:
            return super()._lower(op, spec, params, inputs)
        if op in fusing.tiled:
            inputs = self._for_tiles(op, spec, *inputs)
        elif op in fusing.narrow and spec.shape[-1] > 1:
            inputs = [inputs[0], *map(_before_widening, inputs[1:3]), *inputs[3:]]
        if isinstance(op, Elementwise):
            found = self._following(op, spec, inputs)
        elif op is ASSEMBLE:
            found = self._assembled(spec, params, inputs)
        elif (
            not self._exact
            and op in (MATMUL, CONVOLVE, CORRELATE, UNPOOL, *_POOLS)
            and (packing := fusing.packing()) is not None
        ):
            if op is MATMUL:
                found = self._product(packing, spec, *inputs)
            elif op is CONVOLVE:
                found = self._convolution(packing, spec, params, *inputs)
            elif op is CORRELATE:
                found = self._correlation(packing, spec, params, *inputs)
            elif op is UNPOOL:
                found = self._on_pixels(packed.LAST_UNPOOL, spec, params, inputs[0], *map(self._pixels, inputs[1:]))
            elif inputs[0].value in self._turned and inputs[0].window.strides[1] == 1:
                found = self._on_pixels(_POOLS[op], spec, params, inputs[0])
        return found or super()._lower(op, spec, params, inputs)

    def _for_tiles(self, op: Op, spec: Spec, a: ValueView, b: ValueView) -> list[ValueView]:
        """The operands of a product or a convolution, for a device whose tiles can widen and transpose both."""
        narrow = [_before_widening(a), _before_widening(b)]
        are_bytes = KINDS[spec.dtype] in "iu" and all(WIDTHS[_type(each)] == 1 for each in narrow)
        if op is not MATMUL:
            return narrow if are_bytes else [a, b]
        # With many columns, each element of `a` would be widened many times.
        a, b = narrow if are_bytes or spec.shape[-1] <= packed.THIN else (a, narrow[1])
        if len(spec.shape) > 2 or (a.value.is_constant and b.value.is_constant):
            return [a, b]
        quad, any_axis = (16, False) if are_bytes else (4, spec.device.fusing.coalesces)
        a, turned = (self._in_quads(each, quad, any_axis) for each in (a, _permuted(b, (1, 0))))
        return [a, _permuted(turned, (1, 0))]

    def _in_quads(self, x: ValueView, quad: int, any_axis: bool) -> ValueView:
        """A constant matrix in aligned runs of `quad` elements, along its rows or with `any_axis` its columns too."""
        (rows, columns), strides, offset = x.window
        for outer, inner in [strides, strides[::-1]] if any_axis else [strides]:
            if inner == 1 and not (outer % quad or offset % quad):
                return x
        if not x.value.is_constant or columns < quad or not all(strides):
            return x
        shape = rows, columns + -columns % quad
        stored = self._padded(x, shape) if columns % quad else self._stored(x)
        return ValueView(stored.value, whole(shape)._replace(shape=(rows, columns)))

    def _order_of(self, inputs: Sequence[ValueView], shape: Shape | None = None) -> list[int] | None:
        """The axes from the slowest to the fastest, as they lie in the first input that is to be followed."""
        for value, (dims, strides, _) in inputs:
            long = [axis for axis, dim in enumerate(dims) if dim > 1]
            if value in self._turned and shape in (None, dims) and all(strides[axis] for axis in long):
                ordered = iter(sorted(long, key=lambda axis: -abs(strides[axis])))
                return [next(ordered) if dim > 1 else axis for axis, dim in enumerate(dims)]
        return None

    def _following(self, op: Op, spec: Spec, inputs: list[ValueView]) -> ValueView | None:
        if (order := self._order_of(inputs, spec.shape)) is None:
            return None
        # Leading axes of length 1 make broadcasting work the same in any order.
        ranked = [_with_rank(each, len(order)) for each in inputs]
        found = super()._lower(op, _like(spec, _picked(spec.shape, order)), None, [_permuted(x, order) for x in ranked])
        return self._turned_back(found, order)

    def _assembled(self, spec: Spec, windows: Sequence[Window], parts: list[ValueView]) -> ValueView | None:
        order = self._order_of(parts)
        if order is None or {len(each.shape) for each in windows} != {len(spec.shape)}:
            return None
        stored = _like(spec, _picked(spec.shape, order))
        shown = _permuted_window(whole(stored.shape), _inverse(order))
        places = [each for window in windows if (each := compose(_permuted_window(window, order), shown))]
        if len(places) < len(windows) or not all(prod(each.shape) for each in windows):
            return None
        return self._turned_back(
            super()._lower(ASSEMBLE, stored, tuple(places), [_permuted(x, order) for x in parts]), order
        )

    def _turned_back(self, found: ValueView, order: Sequence[int]) -> ValueView:
        self._turned.add(found.value)
        return _permuted(found, _inverse(order))

    def _product(self, packing: Packing, spec: Spec, a: ValueView, b: ValueView) -> ValueView | None:
        if len(spec.shape) > 2 or spec.dtype not in packed.SUMMED or spec.shape[1] == 1 or not b.value.is_constant:
            return None
        codes = _before_widening(a)
        if _are_bytes(packing, spec, codes, b):
            return self._byte_product(packing, spec, codes, b)
        if not packed.THIN < spec.shape[0] <= _MOST_PACKED_ROWS or a.value.is_constant or a.value.spec.is_scalar:
            return None
        return self._result(
            packed.PACKED_MATMUL, spec, None, [a, self._panels(b, packing.width(spec.shape[1], spec.dtype))]
        )

    def _byte_product(self, packing: Packing, spec: Spec, a: ValueView, b: ValueView) -> ValueView:
        """The instruction takes terms in fours."""
        (rows, depth), width = a.window.shape, packing.width(spec.shape[1], spec.dtype)
        if depth % 4:
            a = self._padded(a, (rows, depth + -depth % 4))
            b = self._padded(b, (depth + -depth % 4, spec.shape[1]))
        a = a if a.window.strides[1] == 1 else self._stored(a)
        return self._result(packed.PACKED_MATMUL, spec, None, [a, self._panels(b, width, group=4)])

    def _convolution(
        self, packing: Packing, spec: Spec, sliding: Any, x: ValueView, weight: ValueView
    ) -> ValueView | None:
        (channels, depth, *taps), groups = weight.window.shape, x.window.shape[1] // weight.window.shape[1]
        is_last = x.value in self._turned and x.window.strides[1] == 1
        if spec.dtype not in packed.SUMMED or (channels < _FEWEST_CHANNELS and not (is_last and depth > 1)):
            return None
        (own, _, *steps), offset, each = weight.window.strides, weight.window.offset, channels // groups
        if depth == 1 and each <= min(groups, _MOST_REPEATS):
            kernels = ValueView(weight.value, Window((*taps, channels), (*steps, own), offset))
            x = self._with_channels_repeated(x, each)
            return self._on_pixels(packed.DEPTHWISE, spec, sliding, x, self._stored(kernels))
        codes, group = (_before_widening(x), _before_widening(weight)), 1
        if depth % 4 == 0 and _are_bytes(packing, spec, *codes):
            (x, weight), group = codes, 4
        (own, inner, *steps), offset = weight.window.strides, weight.window.offset
        matrices = Window((groups, *taps, depth, each), (own * each, *steps, inner, own), offset)
        panels = self._panels(ValueView(weight.value, matrices), packing.width(each, spec.dtype), group, stacked=1)
        if groups == 1 and depth <= _SHALLOW and sliding[1].dilation == 1 and sliding[1].padding < taps[1] > 1:
            x, sliding = self._in_runs(x, sliding[1], spec.shape[3]), (sliding[0], Slide(1, 1, 0, 1))
            *outer, across, terms, width, _ = panels.window.shape
            panels = ValueView(panels.value, whole((*outer, 1, across * terms, width, group)))
        return self._on_pixels(packed.PACKED_CONVOLVE, spec, sliding, x, panels)

    def _with_channels_repeated(self, x: ValueView, count: int) -> ValueView:
        if count == 1:
            return x
        (*area, channels), strides, offset = _permuted(x, _CHANNELS_LAST).window
        stored = self._stored(ValueView(x.value, Window((*area, channels, count), (*strides, 0), offset)))
        return _permuted(ValueView(stored.value, whole((*area, channels * count))), _inverse(_CHANNELS_LAST))

    def _in_runs(self, x: ValueView, across: Slide, outputs: int) -> ValueView:
        """Pictures with a pixel for each output of a line, whose channels are all that one row of taps reads."""
        pixels = _permuted(x, _CHANNELS_LAST)
        *lines, width, depth = pixels.window.shape
        shape = *lines, max(across.reach(outputs), across.padding + width), depth
        strides = contiguous_strides(shape)
        stored = self._stored(pixels) if shape[2] == width else self._padded(pixels, shape, across.padding * depth)
        runs = *lines, outputs, across.taps * depth
        window = Window(runs, _plain(runs, (*strides[:2], across.stride * depth, 1)))
        return _permuted(ValueView(stored.value, window), _inverse(_CHANNELS_LAST))

    def _correlation(self, packing: Packing, spec: Spec, sliding: Any, x: ValueView, g: ValueView) -> ValueView:
        (channels, depth, *taps), groups = spec.shape, x.window.shape[1] // spec.shape[1]
        if channels == groups and depth == 1:
            op, slopes = packed.DEPTHWISE_CORRELATE, self._pixels(g)
        else:
            (batch, _, *size), (outer, own, *steps), offset = g.window
            each, op = channels // groups, packed.PACKED_CORRELATE
            matrices = Window((groups, batch, *size, each), (own * each, outer, *steps, own), offset)
            slopes = self._panels(ValueView(g.value, matrices), packing.width(each, spec.dtype), stacked=1)
        found = self._result(op, _like(spec, (depth, *taps, channels)), sliding, [self._pixels(x), slopes])
        return _permuted(found, (3, 0, 1, 2))

    def _pixels(self, x: ValueView) -> ValueView:
        pixels = _permuted(x, _CHANNELS_LAST)
        return pixels if pixels.window.strides[3] == 1 else self._stored(pixels)

    def _on_pixels(self, op: Op, spec: Spec, sliding: Any, x: ValueView, *others: ValueView) -> ValueView:
        found = self._result(op, _like(spec, _picked(spec.shape, _CHANNELS_LAST)), sliding, [self._pixels(x), *others])
        return self._turned_back(found, _CHANNELS_LAST)

    def _panels(self, matrix: ValueView, width: int, group: int = 1, stacked: int = 0) -> ValueView:
        """Panels of the last axis, whose own axis comes after the first `stacked`."""
        (*outer, depth, columns), (*steps, down, across), offset = matrix.window

        def part(first: int, count: int, own: int) -> ValueView:
            shape = *outer[:stacked], count, *outer[stacked:], depth // group, own, group
            strides = *steps[:stacked], width * across, *steps[stacked:], down * group, across, down
            return ValueView(matrix.value, Window(shape, _plain(shape, strides), offset + first * width * across))

        full, rest = divmod(columns, width)
        if not rest:
            return self._stored(part(0, full, width))
        shape = part(0, full + 1, width).window.shape
        strides = contiguous_strides(shape)
        parts = [part(0, full, width)] * (full > 0) + [part(full, 1, rest)]
        starts = [0] * (full > 0) + [full * strides[stacked]]
        windows = tuple(Window(each.window.shape, strides, at) for each, at in zip(parts, starts, strict=True))
        return super()._lower(ASSEMBLE, _like(matrix.value.spec, shape), windows, parts)

    def _padded(self, x: ValueView, shape: Shape, start: int = 0) -> ValueView:
        place = Window(x.window.shape, contiguous_strides(shape), start)
        return super()._lower(ASSEMBLE, _like(x.value.spec, shape), (place,), [x])


def _before_widening(x: ValueView) -> ValueView:
    """The narrow elements that a cast gives `x` from, or else `x`."""
    value = x.value
    if value.op is not CONVERT or _type(source := value.sources[0]) not in _NARROW.get(value.spec.dtype, ()):
        return x
    window = compose(x.window, source.window)
    return x if window is None or source.value.spec.is_scalar else ValueView(source.value, window)


def _are_bytes(packing: Packing, result: Spec, a: ValueView, b: ValueView) -> bool:
    """Whether the device multiplies these in fours."""
    return packing.has_byte_dots and result.dtype is int32 and WIDTHS[_type(a)] == WIDTHS[_type(b)] == 1


def _type(x: ValueView) -> DataType:
    return x.value.spec.dtype


def _like(spec: Spec, shape: Shape) -> Spec:
    return spec_of(shape, spec.dtype, spec.device)


def _picked(numbers: Sequence[int], order: Sequence[int]) -> Shape:
    return tuple(numbers[axis] for axis in order)


def _inverse(order: Sequence[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def _plain(shape: Shape, strides: Sequence[int]) -> tuple[int, ...]:
    return tuple(stride if dim > 1 else 0 for dim, stride in zip(shape, strides, strict=True))


def _permuted_window(window: Window, order: Sequence[int]) -> Window:
    return Window(_picked(window.shape, order), _picked(window.strides, order), window.offset)


def _permuted(x: ValueView, order: Sequence[int]) -> ValueView:
    return ValueView(x.value, _permuted_window(x.window, order))


def _with_rank(x: ValueView, rank: int) -> ValueView:
    (shape, strides, offset), extra = x.window, rank - len(x.window.shape)
    return ValueView(x.value, Window((1,) * extra + shape, (0,) * extra + strides, offset))
