"""What a model wants done to its pictures, checked."""

from collections.abc import Sequence
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mstensor._backends.resampling import Filter
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import float16, float32, uint8
from mstensor._base.errors import InvalidTypeError, InvalidValueError

PerChannel: TypeAlias = float | Sequence[float]
Rgb: TypeAlias = tuple[float, ...]

_LARGEST_STD = 10  # Recipes for levels from 0 to 255 have 57 or more.


class Recipe(NamedTuple):
    """A level from 0 to 255, the padding's too, is stored as `level * gain + bias`."""

    is_planar: bool
    dtype: DataType
    resize: Filter
    padding: Rgb
    gain: Rgb
    bias: Rgb


def checked_filter(interpolation: str, antialias: bool) -> Filter:
    if interpolation not in ("bilinear", "bicubic"):
        raise InvalidValueError(f"expected the interpolation 'bilinear' or 'bicubic', got {interpolation!r}")
    return Filter(interpolation == "bicubic", bool(antialias))


def checked_padding(pad_value: PerChannel) -> Rgb:
    padding = _rgb("pad_value", pad_value)
    if not all(0 <= level <= 255 and level.is_integer() for level in padding):
        raise InvalidValueError(f"expected pad_value in whole levels from 0 to 255, got {pad_value!r}")
    return padding


def gain_and_bias(dtype: DataType, mean: PerChannel | None, std: PerChannel | None) -> tuple[Rgb, Rgb]:
    if dtype not in (float32, float16, uint8):
        raise InvalidTypeError(f"expected the dtype float32, float16 or uint8, got {dtype}")
    if mean is None and std is None:
        return (1.0 if dtype is uint8 else 1 / 255,) * 3, (0.0,) * 3
    if dtype is uint8:
        raise InvalidTypeError("expected the dtype float32 or float16 for mean and std, got uint8")
    means, stds = _rgb("mean", 0 if mean is None else mean), _rgb("std", 1 if std is None else std)
    if max(map(abs, means)) > 1 or max(stds) > _LARGEST_STD:
        raise InvalidValueError(
            f"expected a mean and a std for levels from 0 to 1, got {mean!r} and {std!r}: "
            "divide those for 0 to 255 by 255"
        )
    if min(stds) <= 0:
        raise InvalidValueError(f"expected a std above 0, got {std!r}")
    return tuple(1 / 255 / each for each in stds), tuple(-m / s for m, s in zip(means, stds, strict=True))


def _rgb(name: str, value: Any) -> Rgb:
    listed = np.ravel(value.tolist()).tolist() if hasattr(value, "tolist") else value
    numbers = listed if isinstance(listed, list | tuple) else [listed]
    if len(numbers) not in (1, 3) or not all(isinstance(each, int | Real) and isfinite(each) for each in numbers):
        raise InvalidValueError(f"expected one finite number or three, for RGB, as {name}, got {value!r}")
    return tuple(map(float, numbers)) * (3 // len(numbers))
