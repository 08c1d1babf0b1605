"""The order in which a loop visits its points, the axis that its vectors lie along, and the one that threads share."""

from collections.abc import Mapping, Sequence
from math import gcd, prod
from typing import NamedTuple

from mstensor._backends.cpu.native.arrays import MOST_SKIPPED
from mstensor._base.dtypes import WIDTHS
from mstensor._ir.op import Reduction
from mstensor._ir.spec import Spec
from mstensor._ir.task import Loop
from mstensor._ir.window import Window, folded, merge_axes, repeated, whole

# A longer fold is cut into pieces, which gives threads their shares and keeps most sums short enough for float32.
_LONGEST_ALONG, _LONGEST_ACROSS = 1 << 15, 1024
# Folding across distant rows reads this many at a time, which a processor can still prefetch.
_MOST_STREAMS, _NEAR = 32, 512
_ENOUGH_SHARES = 32
# Copying blocks takes a routine for each length of a short axis. Only large loops are worth one for a longer axis.
_WORTH_STAGING, _LARGE = 1 << 11, 1 << 18
_MOST_WOVEN, _MOST_WOVEN_IF_LARGE = 15, 63
# Rows up to these lengths are quicker to transpose than to fold within a vector.
_SHORT_ROW, _SHORT_ROW_FOR_INDEX = 31, 128
_IN_ORDER = 1 / 16  # The cost along a long axis whose elements are neighbours.
_NEARLY_FULL, _VECTOR, _WIDEST_VECTOR = 12, 16, 64  # In elements.
_BLOCK, _LONGEST_RUN, _AHEAD = 4096, 1024, 512


class LoopAxis(NamedTuple):
    length: int
    strides: tuple[int, ...]  # Of each read, and then of each write.


class Piece(NamedTuple):
    """The first folded axis is a piece of one of `total` points, and the kept axis `axis` says which."""

    axis: int
    total: int


class LoopLayout(NamedTuple):
    """Loops nest in the order of `axes`: first the `kept` ones, then the folded ones."""

    axes: Sequence[LoopAxis]
    kept: int
    along: int  # A kept axis, or the last of all.
    piece: Piece | None = None
    # Short axes that have no loop. Vectors run through all their points for one index of `along` after another.
    woven: Sequence[LoopAxis] = ()
    # The length of a block on `along`, and perhaps on the axis before it. The last block takes the remainder too.
    blocks: Mapping[int, int] = {}
    # How far into each operand the loops begin, if not at the start.
    offsets: Sequence[int] = ()

    @property
    def shared(self) -> int:
        """The kept axis that threads share."""
        return max(range(self.kept), key=lambda at: min(self.turns(at), _ENOUGH_SHARES))

    @property
    def points(self) -> int:
        """Of the woven axes."""
        return _size(self.woven)

    @property
    def run(self) -> int:
        """How many points lie along the vectors."""
        return self.axes[self.along].length * self.points

    def turns(self, axis: int) -> int:
        """An axis's length, in blocks if it has any."""
        return max(self.axes[axis].length // self.blocks.get(axis, 1), 1)

    def shortest(self, axis: int) -> int:
        """The least of an axis that one block holds."""
        return min(length := self.axes[axis].length, self.blocks.get(axis, length))

    def longest(self, axis: int) -> int:
        """The most of an axis that one block holds."""
        return self.shortest(axis) + self.axes[axis].length % self.shortest(axis)

    def ahead(self, place: int) -> int:
        """How far an operand's elements are from those that the loops reach a little later."""
        if self.blocks:
            # The blocks of the earlier axis follow each other first.
            later = [*sorted(self.blocks), *reversed(range(min(self.blocks)))]
            at = next((at for at in later if self.turns(at) > 1), self.along)
            return self.axes[at].strides[place] * self.blocks.get(at, 1)
        # In points, or in the turns of the loops within a vector's.
        steps = _AHEAD // (_VECTOR if self.along < self.kept < len(self.axes) else 1)
        for at, axis in reversed(list(enumerate(self.axes))):
            steps *= _WIDEST_VECTOR if at == self.along < len(self.axes) - 1 else 1
            if axis.length > steps:
                break
            steps = -(-steps // axis.length)
        return axis.strides[place] * steps

    def flat_stride(self, place: int) -> int | None:
        """An operand's step from one lane to the next, if that is always the same."""
        axes = [self.axes[self.along], *self.woven]
        step = axes[-1].strides[place]
        is_even = all(each.strides[place] == step * _size(axes[at + 1 :]) for at, each in enumerate(axes))
        return step if is_even else None

    def is_staged(self, place: int) -> bool:
        """Whether an operand's blocks pass through scratch memory."""
        return bool(self.blocks) and self.flat_stride(place) not in (0, 1)

    def partner(self, place: int) -> int | None:
        """The axis of a block on which an operand's elements are closer together than on `along`, if any."""
        inner = range(min(self.blocks), self.kept if self.piece else len(self.axes))
        return _nearest(self.axes, inner, self.axes[self.along], place)

    @property
    def results(self) -> int:
        """How many values a fold gives. Partial ones lie one whole set of rows after another."""
        return _size(self.axes[: self.kept]) * self.points


def specs_of(loop: Loop) -> list[Spec]:
    """Of the operands: the reads, and then the writes."""
    return [each.spec for each in loop.reads] + [each.spec for each in loop.writes]


def layouts_of(loop: Loop, place: Window | None = None) -> list[LoopLayout]:
    """One, and perhaps a second for a long fold's last rows. `place` is where the writes lie in larger results."""
    rows = repeated(folded(loop.shape, loop.axes), loop.shape)
    windows = [each.window for each in loop.reads]
    windows += [place or whole(loop.shape) if each.spec.size == loop.size else rows for each in loop.writes]
    kept = _merged(windows, [axis for axis in range(len(loop.shape)) if axis not in loop.axes])
    if not loop.axes:
        return [_staged(kept, [], loop) or LoopLayout(kept, len(kept), len(kept) - 1)]
    inner, op = _merged(windows, loop.axes), loop.program[loop.folds[0] - len(loop.reads)].op
    gives_index, is_large = isinstance(op, Reduction) and op.gives_index, loop.size >= _LARGE
    short = MOST_SKIPPED if not is_large else _SHORT_ROW_FOR_INDEX if gives_index else _SHORT_ROW
    if _size(inner) <= short and (staged := _staged(kept, inner, loop)):
        return [staged]
    across, along = _cost_along(kept[-1], loop), _cost_along(inner[-1], loop)
    is_across = across < along and (not loop.is_rowwise or _size(inner) <= MOST_SKIPPED)
    layout = LoopLayout([*kept, *inner], len(kept), len(kept) - 1 if is_across else len(kept) + len(inner) - 1)
    if loop.is_rowwise or gives_index:
        return [layout]
    if is_large and 1 < _size(kept) <= _MOST_WOVEN_IF_LARGE and len(inner) == 1 and along > _IN_ORDER:
        return _side_by_side(kept, inner[0], loop)
    if (
        is_large
        and across > _IN_ORDER
        and (is_across or along > 4 * _IN_ORDER)
        and (staged := _staged(kept, inner, loop))
    ):
        return [_in_pieces(staged, _MOST_STREAMS)]
    if not is_across:
        return [_in_pieces(layout, _LONGEST_ALONG)]
    is_streamed = loop.size > 1 << 21 and max(map(abs, inner[-1].strides)) > _NEAR
    return [_in_pieces(layout, _MOST_STREAMS if is_streamed else _LONGEST_ACROSS)]


def _side_by_side(kept: list[LoopAxis], fold: LoopAxis, loop: Loop) -> list[LoopLayout]:
    """A long fold of few columns. Several rows at a time fill whole vectors, and each has its own partial results."""
    columns, (*reads, _) = _size(kept), fold.strides
    together = _WIDEST_VECTOR // gcd(columns, _WIDEST_VECTOR)
    turns, left = divmod(fold.length, together)
    axes = [LoopAxis(together, (*reads, columns)), LoopAxis(turns, tuple(each * together for each in fold.strides))]
    main = _in_pieces(LoopLayout(axes, 1, 0, woven=kept, blocks={0: together}), _MOST_STREAMS)
    offsets = [*(each * turns * together for each in reads), main.results]
    rest = LoopLayout([*kept, fold._replace(length=left)], len(kept), len(kept) - 1, offsets=offsets)
    return [main, rest] if left else [main]


def _size(axes: Sequence[LoopAxis]) -> int:
    return prod(each.length for each in axes)


def _nearest(axes: Sequence[LoopAxis], among: range, along: LoopAxis, place: int) -> int | None:
    """The axis with an operand's least stride, if that is less than on `along` and keeps within a vector."""
    near = [at for at in among if 0 < abs(axes[at].strides[place]) < min(abs(along.strides[place]), _VECTOR)]
    return min(near, key=lambda at: abs(axes[at].strides[place]), default=None)


def _staged(kept: list[LoopAxis], inner: list[LoopAxis], loop: Loop) -> LoopLayout | None:
    """Vectors lie along the last kept axes, with blocks for the operands that do not. None if that gains nothing."""
    if loop.size < _WORTH_STAGING or _size(kept) < _WIDEST_VECTOR:
        return None
    if not inner and _NEARLY_FULL <= kept[-1].length <= _VECTOR and max(map(abs, kept[-1].strides)) <= 2:
        return None
    most = _MOST_WOVEN_IF_LARGE if loop.size >= _LARGE and kept[-1].length % _VECTOR else _MOST_WOVEN
    count = next(at for at in range(1, len(kept) + 1) if _size(kept[at:]) <= most)
    *outer, last = kept[:count]
    flat, places = LoopLayout([last], 1, 0, woven=kept[count:]), range(len(last.strides))
    awkward = [each for each in places if flat.flat_stride(each) not in (0, 1)]
    nearest = [_nearest([*outer, *inner], range(len(outer) + len(inner)), last, each) for each in awkward]
    is_close = all(abs(last.strides[each]) <= MOST_SKIPPED for each in awkward)
    if not flat.woven and is_close and set(nearest) <= {None}:
        return None
    closer = [each for each in nearest if each is not None and each < len(outer)]
    near = [outer.pop(closer[0])] if closer else []
    along = len(outer) + len(near)
    depth = min(_size(near), _VECTOR) * min(_size(inner), _MOST_STREAMS)
    # A block's run is whole vectors, and its rows are whole tiles.
    narrowness = max(4 // max(WIDTHS[each.dtype] for each in specs_of(loop) if each.size > 1), 1)
    most = max(min(_BLOCK // depth, _LONGEST_RUN) * narrowness // flat.points, 1)
    rows = max(1 << most.bit_length() - 1, _WIDEST_VECTOR // gcd(flat.points, _WIDEST_VECTOR))
    blocks = {along: 4 * rows if last.length < 4 * rows and not near else rows}
    blocks |= {along - 1: _VECTOR} if near else {}
    return LoopLayout([*outer, *near, last, *inner], along + 1, along, woven=flat.woven, blocks=blocks)


def _merged(windows: Sequence[Window], axes: Sequence[int]) -> list[LoopAxis]:
    shape = tuple(windows[0].shape[axis] for axis in axes)
    parts = merge_axes([Window(shape, tuple(each.strides[axis] for axis in axes)) for each in windows])
    return [LoopAxis(dim, tuple(each.strides[at] for each in parts)) for at, dim in enumerate(parts[0].shape)]


def _cost_along(axis: LoopAxis, loop: Loop) -> float:
    """Roughly, for each element: a short axis leaves lanes idle, and a stride needs a load for each lane."""
    strides = axis.strides[: len(loop.reads)]
    return 1 / min(axis.length, 16) + sum(
        0 if each in (0, 1) else 1 / 16 if abs(each) <= MOST_SKIPPED else 1 for each in strides
    )


def _in_pieces(layout: LoopLayout, longest: int) -> LoopLayout:
    """A fold of at most `longest` points into each partial result. The loop's one write holds those."""
    kept, inner = layout.axes[: layout.kept], layout.axes[layout.kept :]
    if _size(inner) <= longest:
        return layout
    at = next(at for at in range(len(inner)) if _size(inner[at + 1 :]) <= longest)
    cut, length = inner[at], longest // _size(inner[at + 1 :])
    outer = [*inner[:at], LoopAxis(-(-cut.length // length), tuple(stride * length for stride in cut.strides))]
    results = _size(kept) * layout.points
    outer = [
        LoopAxis(dim, (*strides[:-1], results * _size(outer[place + 1 :])))
        for place, (dim, strides) in enumerate(outer)
    ]
    axes = [*outer, *kept, LoopAxis(length, cut.strides), *inner[at + 1 :]]
    along = len(outer) + layout.along if layout.along < layout.kept else len(axes) - 1
    blocks = {len(outer) + axis: size for axis, size in layout.blocks.items()}
    return LoopLayout(axes, len(outer) + len(kept), along, Piece(at, cut.length), layout.woven, blocks)
