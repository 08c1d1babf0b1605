"""The order in which a loop visits its points, the axis that its vectors lie along, and the one that threads share."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from mstensor._backends.cpu.native.arrays import MOST_SKIPPED
from mstensor._base.shapes import contiguous_strides
from mstensor._ir.op import Reduction
from mstensor._ir.task import Loop
from mstensor._ir.window import Window, folded, merge_axes, repeated, whole

# A longer fold is cut into pieces, which gives threads their shares and keeps most sums short enough for float32.
_LONGEST_ALONG, _LONGEST_ACROSS = 1 << 15, 1024
# Folding across distant rows reads this many at a time, which a processor can still prefetch.
_MOST_STREAMS, _NEAR = 32, 512
_ENOUGH_SHARES = 32
_MOST_WOVEN = 15


class Axis(NamedTuple):
    length: int
    strides: tuple[int, ...]  # Of each read, and then of each write.


class Piece(NamedTuple):
    """The first folded axis is a piece of one of `total` points, and the kept axis `axis` says which."""

    axis: int
    total: int


class Layout(NamedTuple):
    """Loops nest in the order of `axes`: first the `kept` ones, then the folded ones."""

    axes: Sequence[Axis]
    kept: int
    along: int  # A kept axis, or the last of all.
    piece: Piece | None = None
    # Short axes after all the others, which have no loop: a vector holds all their points for each of its own.
    woven: Sequence[Axis] = ()
    # The reads that lie along the last axis and not along the vectors, so that they are transposed a block at a time.
    staged: Sequence[int] = ()

    @property
    def shared(self) -> int:
        """The kept axis that threads share."""
        return max(range(self.kept), key=lambda at: min(self.axes[at].length, _ENOUGH_SHARES))

    @property
    def pieces(self) -> int:
        """How many partial results each row has. They lie one whole set of rows after another."""
        return 1 if self.piece is None else prod(each.length for each in self.axes[: self.piece.axis + 1])


def layout_of(loop: Loop, place: Window | None = None) -> Layout:
    """`place` is where the writes lie, if they are part of larger results."""
    rows = repeated(folded(loop.shape, loop.axes), loop.shape)
    windows = [each.window for each in loop.reads]
    windows += [place or whole(loop.shape) if each.spec.size == loop.size else rows for each in loop.writes]
    kept = _merged(windows, [axis for axis in range(len(loop.shape)) if axis not in loop.axes])
    if not loop.axes:
        return _without_folds(kept, len(loop.reads))
    inner = _merged(windows, loop.axes)
    can_write_across = not loop.is_rowwise or prod(each.length for each in inner) <= MOST_SKIPPED
    is_across = can_write_across and _cost_along(kept[-1], loop) < _cost_along(inner[-1], loop)
    layout = Layout([*kept, *inner], len(kept), len(kept) - 1 if is_across else len(kept) + len(inner) - 1)
    op = loop.program[loop.folds[0] - len(loop.reads)].op
    if loop.is_rowwise or (isinstance(op, Reduction) and op.gives_index):
        return layout
    if not is_across:
        return _in_pieces(layout, _LONGEST_ALONG)
    is_streamed = loop.size > 1 << 21 and max(map(abs, inner[-1].strides)) > _NEAR
    return _in_pieces(layout, _MOST_STREAMS if is_streamed else _LONGEST_ACROSS)


def _without_folds(axes: list[Axis], reads: int) -> Layout:
    """Vectors lie along the last axis, as results do. Another loop may go inside, to use whole cache lines."""
    *outer, last = axes
    count = next(at for at in range(len(axes)) if prod(each.length for each in axes[at + 1 :]) <= _MOST_WOVEN) + 1
    points = prod(each.length for each in axes[count:])
    # Woven points are stored as one run, so the writes must lie in order, which a part of a larger result may not.
    steps = contiguous_strides(tuple(each.length for each in axes[count - 1 :]))
    are_in_order = all(set(axis.strides[reads:]) == {step} for axis, step in zip(axes[count - 1 :], steps, strict=True))
    if points > 1 and axes[count - 1].length >= 4 and are_in_order:
        return Layout(axes[:count], count, count - 1, woven=axes[count:])
    distant = [at for at in range(reads) if abs(last.strides[at]) > MOST_SKIPPED]
    near = next((axis for axis in outer if any(abs(axis.strides[at]) == 1 for at in distant)), None)
    if near is None:
        return Layout(axes, len(axes), len(axes) - 1)
    staged = [at for at in distant if abs(near.strides[at]) == 1 and min(near.length, last.length) > MOST_SKIPPED]
    return Layout([*(axis for axis in outer if axis is not near), last, near], len(axes), len(axes) - 2, staged=staged)


def _merged(windows: Sequence[Window], axes: Sequence[int]) -> list[Axis]:
    shape = tuple(windows[0].shape[axis] for axis in axes)
    parts = merge_axes([Window(shape, tuple(each.strides[axis] for axis in axes)) for each in windows])
    return [Axis(dim, tuple(each.strides[at] for each in parts)) for at, dim in enumerate(parts[0].shape)]


def _cost_along(axis: Axis, loop: Loop) -> float:
    """Roughly, for each element: a short axis leaves lanes idle, and a stride needs a load for each lane."""
    strides = axis.strides[: len(loop.reads)]
    return 1 / min(axis.length, 16) + sum(
        0 if each in (0, 1) else 1 / 16 if 1 < each <= MOST_SKIPPED else 1 for each in strides
    )


def _in_pieces(layout: Layout, longest: int) -> Layout:
    """A fold of at most `longest` points into each partial result. The loop's one write holds those."""
    kept, inner = layout.axes[: layout.kept], layout.axes[layout.kept :]
    if prod(each.length for each in inner) <= longest:
        return layout
    at = next(at for at in range(len(inner)) if prod(each.length for each in inner[at + 1 :]) <= longest)
    cut, length = inner[at], longest // prod(each.length for each in inner[at + 1 :])
    outer = [*inner[:at], Axis(-(-cut.length // length), tuple(stride * length for stride in cut.strides))]
    results = prod(each.length for each in kept)
    outer = [
        Axis(dim, (*strides[:-1], results * prod(each.length for each in outer[place + 1 :])))
        for place, (dim, strides) in enumerate(outer)
    ]
    axes = [*outer, *kept, Axis(length, cut.strides), *inner[at + 1 :]]
    along = len(outer) + layout.along if layout.along < layout.kept else len(axes) - 1
    return Layout(axes, len(outer) + len(kept), along, Piece(at, cut.length))
