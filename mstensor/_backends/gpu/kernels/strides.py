"""Index arithmetic that the strided kernels share."""

from collections.abc import Mapping, Sequence
from math import prod

from mstensor._ir.window import Window, merge_axes


class Walk:
    """Goes through windows of one shape in row-major order. It adds what it needs to `params`.

    Its coordinates are WGSL variables that begin with `name`. The positions that it gives leave out a window's offset.
    """

    def __init__(self, name: str, windows: Mapping[str, Window], params: dict[str, int]) -> None:
        self._name = name
        self.windows = dict(zip(windows, merge_axes(list(windows.values())), strict=True))
        self.shape = next(iter(self.windows.values())).shape
        self._params = params
        params.update((f"{name}_dim{axis}", dim) for axis, dim in enumerate(self.shape) if axis)

    def start(self, index: str) -> str:
        """Statements that declare the coordinates of a row-major index."""
        c = self._name
        steps = [
            f"var {c}{axis} = {c}0 % params.{c}_dim{axis}; {c}0 /= params.{c}_dim{axis};"
            for axis in range(len(self.shape) - 1, 0, -1)
        ]
        return " ".join([f"var {c}0 = {index};", *steps])

    def shadow(self) -> str:
        """Statements that give a block its own copy of the coordinates."""
        return " ".join(f"var {self._name}{axis} = {self._name}{axis};" for axis in range(len(self.shape)))

    def advance(self) -> str:
        """Statements that move the coordinates on by one element, with no division."""
        c, last = self._name, len(self.shape) - 1
        carries = [
            f"{c}{axis - 1} += u32({c}{axis} == params.{c}_dim{axis}); "
            f"{c}{axis} = select({c}{axis}, 0u, {c}{axis} == params.{c}_dim{axis});"
            for axis in range(last, 0, -1)
        ]
        return " ".join([f"{c}{last} += 1u;", *carries])

    def position(self, window: str) -> str:
        """Where the coordinates lie in a window."""
        terms = [self._term(window, axis, stride) for axis, stride in enumerate(self.windows[window].strides) if stride]
        return " + ".join(terms) or "0u"

    def _term(self, window: str, axis: int, stride: int) -> str:
        coordinate = f"{self._name}{axis}"
        if stride == 1:
            return coordinate
        self._params[f"{window}_{coordinate}"] = stride
        return f"{coordinate} * params.{window}_{coordinate}"


def along(window: Window, axes: Sequence[int]) -> Window:
    """Some axes of a window, without its offset."""
    return Window(tuple(window.shape[axis] for axis in axes), tuple(window.strides[axis] for axis in axes))


def span(window: Window, first: int, stop: int) -> tuple[int, int]:
    """A range that holds the positions of the window's elements `first` to `stop`, counted in row-major order."""
    low = high = window.offset
    last, is_split = min(stop, prod(window.shape)) - 1, False
    for axis, (dim, stride) in enumerate(zip(window.shape, window.strides, strict=True)):
        inner = prod(window.shape[axis + 1 :])
        ends = (0, dim - 1) if is_split else (first // inner % dim, last // inner % dim)
        is_split = is_split or ends[0] != ends[1]
        low, high = low + min(end * stride for end in ends), high + max(end * stride for end in ends)
    return low, high + 1
