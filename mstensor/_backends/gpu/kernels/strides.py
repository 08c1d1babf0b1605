"""Index arithmetic that the strided kernels share."""

from math import prod

from mstensor._base.shapes import Shape
from mstensor._ir.window import Window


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


def dim_params(rank: int) -> list[str]:
    return [f"dim{axis}" for axis in range(1, rank)]


def dim_values(shape: Shape) -> Shape:
    return shape[1:]


def window_params(name: str, rank: int) -> list[str]:
    return [f"{name}_offset", *(f"{name}_stride{axis}" for axis in range(rank))]


def window_values(window: Window) -> list[int]:
    # A negative stride wraps, and so does the kernel's arithmetic.
    return [value & 0xFFFFFFFF for value in (window.offset, *window.strides)]


def coordinates(index: str, rank: int) -> str:
    """Statements that set the variables `c0`, `c1`, ... from a row-major index."""
    steps = [f"var c{axis} = c0 % params.dim{axis}; c0 /= params.dim{axis};" for axis in range(rank - 1, 0, -1)]
    return " ".join([f"var c0 = {index};", *steps])


def advance(rank: int) -> str:
    """Statements that move the coordinates on by one element, with no division."""
    carries = [
        f"c{axis - 1} += u32(c{axis} == params.dim{axis}); c{axis} *= u32(c{axis} != params.dim{axis});"
        for axis in range(rank - 1, 0, -1)
    ]
    return " ".join([f"c{rank - 1} += 1u;", *carries])


def position(name: str, rank: int) -> str:
    """Where the coordinates lie in the window `name`."""
    return " + ".join([f"params.{name}_offset", *(f"c{axis} * params.{name}_stride{axis}" for axis in range(rank))])
