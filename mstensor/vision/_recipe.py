"""What a model wants done to its pictures."""

from collections.abc import Sequence
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import float16, float32, uint8
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import as_integers
from mstensor._ops.pictures.painting import Triple

PerChannel: TypeAlias = float | Sequence[float]

# With the limit on pictures, this keeps one launch within the eight bindings that every adapter has.
MAX_SIDE = 5120
FITS = ("letterbox", "top_left", "stretch", "crop", "shortest_edge")
_LARGEST_STD = 10  # Recipes for levels from 0 to 255 have 57 or more.
_SMALLEST_CROP_RATIO = 0.01


class Recipe(NamedTuple):
    """The arguments of `preprocess` that depend on how a model was trained. `size` is a height and a width."""

    size: tuple[int, int] = (640, 640)
    fit: str = "letterbox"
    max_size: int | None = None
    crop_ratio: float = 1.0
    interpolation: str = "bilinear"
    antialias: bool = False
    mean: PerChannel | None = None
    std: PerChannel | None = None
    pad_value: PerChannel = 114
    channel_order: str = "rgb"


_NORMALISED = Recipe(antialias=True, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
RECIPES = {
    "yolo": Recipe(),
    "yolox": Recipe(fit="top_left", std=1 / 255, channel_order="bgr"),
    "detr": _NORMALISED._replace(size=(800, 800), fit="shortest_edge", max_size=1333),
    "rtdetr": Recipe(fit="stretch", antialias=True),
    "imagenet": _NORMALISED._replace(size=(224, 224), fit="crop", crop_ratio=0.875, interpolation="bicubic"),
}


def recipe_of(name: str, dtype: DataType, **arguments: Any) -> Recipe:
    """The recipe of this name, changed by the arguments that are not None."""
    if not isinstance(name, str) or name not in RECIPES:
        raise InvalidValueError(f"expected one of the recipes {', '.join(map(repr, RECIPES))}, got {name!r}")
    recipe, given = RECIPES[name], {key: value for key, value in arguments.items() if value is not None}
    if given.get("fit", recipe.fit) != recipe.fit:
        recipe = recipe._replace(max_size=None, crop_ratio=1.0)
    if dtype is uint8:  # A model that takes bytes scales them itself.
        recipe = recipe._replace(mean=None, std=None)
    if "size" in given:
        given["size"] = _sides(given["size"])
    recipe = recipe._replace(**given)
    _check_fit(recipe)
    if recipe.interpolation not in ("bilinear", "bicubic"):
        raise InvalidValueError(f"expected the interpolation 'bilinear' or 'bicubic', got {recipe.interpolation!r}")
    return recipe


def _sides(size: int | Sequence[int]) -> tuple[int, int]:
    sides = as_integers(size, "size")
    if len(sides) not in (1, 2) or not all(1 <= side <= MAX_SIDE for side in sides):
        raise InvalidValueError(f"expected one side or (height, width), each from 1 to {MAX_SIDE}, got {size}")
    return sides[0], sides[-1]


def _check_fit(recipe: Recipe) -> None:
    size, fit, max_size, crop_ratio, *_ = recipe
    if fit not in FITS:
        raise InvalidValueError(f"expected one of the fits {', '.join(map(repr, FITS))}, got {fit!r}")
    if not isinstance(crop_ratio, float | Real) or not _SMALLEST_CROP_RATIO <= crop_ratio <= 1:
        raise InvalidValueError(f"expected a crop_ratio from {_SMALLEST_CROP_RATIO} to 1, got {crop_ratio!r}")
    if crop_ratio != 1 and fit != "crop":
        raise InvalidValueError(f"expected fit='crop' with the crop_ratio {crop_ratio}, got fit={fit!r}")
    if fit == "shortest_edge" and size[0] != size[1]:
        raise InvalidValueError(f"expected one side as the size for fit='shortest_edge', got {size}: see max_size")
    if max_size is not None and fit != "shortest_edge":
        raise InvalidValueError(f"expected fit='shortest_edge' with the max_size {max_size}, got fit={fit!r}")
    if max_size is not None and not (isinstance(max_size, int | np.integer) and 1 <= max_size <= MAX_SIDE):
        raise InvalidValueError(f"expected a max_size from 1 to {MAX_SIDE}, got {max_size!r}")


def levels_of(recipe: Recipe, dtype: DataType) -> tuple[Triple, Triple, Triple]:
    """For red, green and blue: the padding's level, and the gain and the bias that every level gets."""
    padding = _rgb("pad_value", recipe.pad_value)
    if not all(0 <= level <= 255 and level.is_integer() for level in padding):
        raise InvalidValueError(f"expected pad_value in whole levels from 0 to 255, got {recipe.pad_value!r}")
    return padding, *_gain_and_bias(dtype, recipe.mean, recipe.std)


def _gain_and_bias(dtype: DataType, mean: PerChannel | None, std: PerChannel | None) -> tuple[Triple, Triple]:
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


def _rgb(name: str, value: Any) -> Triple:
    listed = np.ravel(value.tolist()).tolist() if hasattr(value, "tolist") else value
    numbers = listed if isinstance(listed, list | tuple) else [listed]
    if len(numbers) not in (1, 3) or not all(isinstance(each, int | Real) and isfinite(each) for each in numbers):
        raise InvalidValueError(f"expected one finite number or three, for RGB, as {name}, got {value!r}")
    return tuple(map(float, numbers)) * (3 // len(numbers))
