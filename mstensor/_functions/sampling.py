"""Random tensors. They are drawn on the host in float64, so that a seed means the same on every device."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import KINDS, Array, DTypeLike, as_dtype, float32
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import ShapeLike, checked_shape
from mstensor._functions.makers import refuse_dtype
from mstensor._ir.mode import refuse_in_trace
from mstensor._tensor.tensor import Tensor

Source: TypeAlias = "np.random.Generator | np.random.RandomState"

_BLOCK = 1 << 14  # Draws stay in cache until they are narrowed. Seeded truncated normals depend on this number.
# Once `random.seed` was called: its seed, and the count of the calls that have followed from it.
_streams: list[tuple[int, Iterator[int]]] = []


def random_normal(
    shape: ShapeLike,
    sigma: float = 0.01,
    dtype: DTypeLike | None = float32,
    *,
    seed: int | None = None,
    seed2: int | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """Draws from the normal distribution with mean 0 and standard deviation `sigma`.

    The same `seed` and `seed2` give the same values on every device. With neither, every call gives fresh ones.
    """
    sigma, source = checked_spread("sigma", sigma), _source(seed, seed2)
    return _drawn(lambda count: source.normal(0, sigma, count), None, shape, dtype, device)


def uniform(
    shape: ShapeLike,
    boundary: float = 0.01,
    dtype: DTypeLike | None = float32,
    *,
    seed: int | None = None,
    seed2: int | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """Draws that are spread evenly from `-boundary` to `boundary`. Seeds work as in `random_normal`."""
    boundary, source = checked_spread("boundary", boundary), _source(seed, seed2)
    return _drawn(lambda count: source.uniform(-1, 1, count) * boundary, (-boundary, boundary), shape, dtype, device)


def truncated_normal(
    shape: ShapeLike,
    sigma: float,
    bounds: tuple[float, float],
    dtype: DTypeLike | None,
    *,
    seed: int | None,
    seed2: int | None,
    device: DeviceLike,
) -> Tensor:
    """Normal draws that lie within `bounds`, which are absolute. The caller has checked them and `sigma`."""
    source, low, high = _source(seed, seed2), bounds[0] / sigma, bounds[1] / sigma
    return _drawn(lambda count: _standard_between(source, low, high, count) * sigma, bounds, shape, dtype, device)


def checked_spread(name: str, value: object) -> float:
    """`value` as a float, if it can be the width of a distribution."""
    refuse_dtype(name, value)
    if not isinstance(value, Real):
        raise InvalidTypeError(f"expected a number as {name}, got {type(value).__name__}")
    if not 0 <= float(value) < math.inf:
        raise InvalidValueError(f"expected {name} to be finite and 0 or more, got {value}")
    return float(value)


def checked_seed(seed: object) -> int:
    """`seed` as an unsigned integer of 64 bits."""
    if not isinstance(seed, Integral):
        raise InvalidTypeError(f"expected an integer as a seed, got {seed!r}")
    if not -(2**63) <= int(seed) < 2**64:
        raise InvalidValueError(f"expected a seed of 64 bits, got {seed}")
    return int(seed) % 2**64


def restart(seed: int | None) -> None:
    """Make the calls without a seed of their own follow from this one, or with None be fresh again."""
    _streams[:] = [] if seed is None else [(seed, itertools.count())]


def fresh_seeds() -> tuple[int, int]:
    """The two seeds of a call that got none."""
    refuse_in_trace("random values without a seed", "draw them with mstensor.random, which is fresh at each call")
    for seed, calls in _streams:
        first, second = (
            np.random.SeedSequence(seed, spawn_key=[next(calls)]).generate_state(2, np.uint64).view(np.int64)
        )
        return int(first), int(second)
    return int.from_bytes(os.urandom(8)) >> 1, int.from_bytes(os.urandom(8)) >> 1


def _source(seed: int | None, seed2: int | None) -> Source:
    if seed is None and seed2 is None:
        return np.random.default_rng([checked_seed(each) for each in fresh_seeds()])
    high, low = (0 if each is None else checked_seed(each) for each in (seed, seed2))
    # Generator is faster, but NumPy promises to keep only the streams of PCG64 and RandomState.
    return np.random.RandomState(np.random.PCG64(high << 64 | low))


def _drawn(
    draw: Callable[[int], Array],
    bounds: tuple[float, float] | None,
    shape: ShapeLike,
    dtype: DTypeLike | None,
    device: DeviceLike,
) -> Tensor:
    """A tensor filled by `draw`, which gives at most as many numbers as it is asked for."""
    stored, target = as_dtype(dtype), resolve_device(device)
    if KINDS[stored] != "f":
        raise InvalidTypeError(f"expected a float dtype for random values, got {stored}")
    dims = checked_shape(shape, stored)
    target.check_size(dims, stored)
    array = CPU.empty(dims, stored)
    limits = None if bounds is None else _rounded_inwards(*bounds, array.dtype.type)
    rest = array.reshape(-1)
    try:
        with np.errstate(over="raise", under="ignore"):
            while rest.size:
                block = draw(min(rest.size, _BLOCK))
                rest[: block.size] = block
                if limits is not None:
                    rest[: block.size].clip(*limits, out=rest[: block.size])
                rest = rest[block.size :]
    except FloatingPointError:
        raise InvalidValueError(f"expected a spread whose draws fit {stored}, got one that overflows it") from None
    return Tensor._from_host(array, target)


def _rounded_inwards(low: float, high: float, number: type[np.floating]) -> tuple[np.floating, np.floating]:
    """The outermost numbers of a type within the bounds, since narrowing a draw may round it past one."""
    with np.errstate(over="ignore", under="ignore"):
        first, last = number(low), number(high)
        first = np.nextafter(first, number(np.inf)) if float(first) < low else first
        last = np.nextafter(last, number(-np.inf)) if float(last) > high else last
    if first > last:
        raise InvalidValueError(f"expected bounds with a {number.__name__} between them, got {low} and {high}")
    return first, last


def _standard_between(source: Source, low: float, high: float, count: int) -> Array:
    """Those of `count` proposals that pass as standard normal draws within the bounds.

    The proposal suits the bounds, so a good share passes even in a narrow range or far out in a tail.
    """
    if high <= 0 and low < 0:
        return -_standard_between(source, -high, -low, count)
    if low >= 0:
        rate = low / 2 + math.hypot(low / 2, 1)
        draws = low - np.log1p(source.uniform(0, 1, count) * math.expm1(rate * (low - high))) / rate
        peak = rate
    elif high - low < 2.5:
        draws, peak = source.uniform(low, high, count), 0.0
    else:
        draws = source.normal(0, 1, count)
        return draws[(low <= draws) & (draws <= high)]
    return draws[source.uniform(0, 1, count) < np.exp(-np.square(draws - peak) / 2)]
