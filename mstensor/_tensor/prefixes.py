"""Slices such as `cache[:, :t]` in a trace, whose length changes from call to call.

A shape cannot be a symbol, so most uses of such a slice fix its length, and the trace then serves that length alone.
Attention instead takes the whole axis with a mask, and one trace serves every length.
"""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Generic

from mstensor._ir.symbol import as_int, fixed, is_symbol
from mstensor._ir.window import Window, whole
from mstensor._ops.indexing import basic_window
from mstensor._tensor.storage import AnyTensor
from mstensor._tensor.windows import narrowed


class Prefix(Sequence[Window], Generic[AnyTensor]):
    """Stands for the windows of the first `length` places of `room`, on the axis where `first` has only one.

    Whoever reads the windows fixes the length.
    """

    def __init__(self, room: AnyTensor, first: AnyTensor, length: Any) -> None:
        self.room, self.length, self.is_fixed, self._first = room, length, False, first
        self.axis = next(at for at, dim in enumerate(first._outline().shape) if dim != self.shape[at])

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the room."""
        return self.room._outline().shape

    def view(self) -> AnyTensor:
        view = self.room._slice(whole(self.shape))
        view._windows, view._layout = self, self.room._layout
        return view

    def permuted(self, permute: Callable[..., AnyTensor], *settings: object) -> AnyTensor:
        """`permute(view, *settings)`, with the length still open."""
        return Prefix(permute(self.room, *settings), permute(self._first, *settings), self.length).view()

    def __len__(self) -> int:
        return len(self._windows())

    def __getitem__(self, at: Any) -> Any:
        return self._windows()[at]

    def _windows(self) -> Sequence[Window]:
        self.is_fixed = True
        key = *[slice(None)] * self.axis, slice(fixed(self.length))
        return narrowed(self.room._windows, basic_window(self.shape, key))


def prefix_view(select: Callable[[Any], AnyTensor], key: Any) -> AnyTensor | None:
    """`select(key)` for a plain key with a slice whose stop alone is a symbol, or else None."""
    items = key if type(key) is tuple else (key,)
    for at, item in enumerate(items):
        if type(item) is slice and _is_open(item):
            start, end = item.start or 0, as_int(item.stop)
            room, first = (select((*items[:at], slice(start, stop), *items[at + 1 :])) for stop in (None, start + 1))
            if room._outline().shape == first._outline().shape:
                return None
            prefix = Prefix(room, first, end - start if start else end)
            return prefix.view() if 0 < prefix.length <= prefix.shape[prefix.axis] else None
    return None


def prefix_of(tensor: AnyTensor) -> Prefix[AnyTensor] | None:
    """What a live tensor is the prefix of, while nothing has fixed its length."""
    prefix = tensor._windows
    if not isinstance(prefix, Prefix) or tensor._base is None or tensor._quantization is not None:
        return None
    return prefix if prefix.length.is_open and not prefix.is_fixed else None


def _is_open(item: slice) -> bool:
    start, stop = item.start, item.stop
    has_plain_start = start is None or (type(start) is int and start >= 0)
    return is_symbol(stop) and stop.is_open and isinstance(stop, Integral) and has_plain_start and item.step is None
