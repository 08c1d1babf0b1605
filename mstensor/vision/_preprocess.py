"""From pictures to a model's input."""

from collections.abc import Sequence
from typing import overload

from mstensor._backends.cpu.device import CPU
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._backends.resampling import BILINEAR
from mstensor._base.dtypes import DTypeLike, as_dtype, float32
from mstensor._base.errors import InvalidValueError
from mstensor._base.layout import Format, LayoutLike, as_format
from mstensor._base.shapes import as_integers
from mstensor._ir.node import leaf
from mstensor._tensor.tensor import Tensor
from mstensor.vision._images import ImageLike, as_picture
from mstensor.vision._letterbox import Letterbox, axes, check_fit, place
from mstensor.vision._pixels import Pixels
from mstensor.vision._recipe import PerChannel, Recipe, checked_filter, checked_padding, gain_and_bias

# With the limit on pictures, this keeps one launch within the eight bindings that every adapter has.
MAX_SIDE = 5120
# A thread may sum a whole side, and Mesa 22 ends its loops after 65,535 turns.
_LONGEST_FILTERED = 65_000


@overload
def preprocess(
    image: list[ImageLike] | tuple[ImageLike, ...],
    size: int | Sequence[int] = 640,
    *,
    color: str = "rgb",
    layout: LayoutLike = "NCHW",
    dtype: DTypeLike = float32,
    device: DeviceLike = None,
    fit: str = "letterbox",
    crop_ratio: float = 1.0,
    interpolation: str = "bilinear",
    antialias: bool = False,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    pad_value: PerChannel = 114,
) -> tuple[Tensor, list[Letterbox]]: ...
@overload
def preprocess(
    image: ImageLike,
    size: int | Sequence[int] = 640,
    *,
    color: str = "rgb",
    layout: LayoutLike = "NCHW",
    dtype: DTypeLike = float32,
    device: DeviceLike = None,
    fit: str = "letterbox",
    crop_ratio: float = 1.0,
    interpolation: str = "bilinear",
    antialias: bool = False,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    pad_value: PerChannel = 114,
) -> tuple[Tensor, Letterbox]: ...
def preprocess(
    image: ImageLike,
    size: int | Sequence[int] = 640,
    *,
    color: str = "rgb",
    layout: LayoutLike = "NCHW",
    dtype: DTypeLike = float32,
    device: DeviceLike = None,
    fit: str = "letterbox",
    crop_ratio: float = 1.0,
    interpolation: str = "bilinear",
    antialias: bool = False,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    pad_value: PerChannel = 114,
) -> tuple[Tensor, Letterbox | list[Letterbox]]:
    """Fit an image into an RGB tensor, and say where it lies. A list gives a batch and a list of letterboxes.

    An image is a uint8 array or tensor, a path, a binary file or its bytes, a Pillow image or an `Nv12Frame`.
    `color` is the channel order of an array. `size` is one side, or (height, width).

    `fit` is `"letterbox"`, which pads with `pad_value`; `"stretch"`; or `"crop"`, which scales the shorter side to
    `floor(size / crop_ratio)` and keeps the centre. `interpolation` is `"bilinear"` or `"bicubic"`: OpenCV's, or with
    `antialias` Pillow's. uint8 runs from 0 to 255. Floats are `(level / 255 - mean) / std`.
    """
    is_batch = isinstance(image, list | tuple) and not isinstance(image, Pixels)
    images = list(image) if is_batch else [image]  # type: ignore[arg-type]
    height, width = _sides(size)
    order, stored = as_format(layout), as_dtype(dtype)
    if not images:
        raise InvalidValueError("expected at least one image, got an empty list")
    if order is Format.NONE:
        raise InvalidValueError("expected the layout 'NCHW' or 'NHWC', got NONE")
    check_fit(fit, crop_ratio)
    resize, padding = checked_filter(interpolation, antialias), checked_padding(pad_value)
    recipe = Recipe(order is Format.NCHW, stored, resize, padding, *gain_and_bias(stored, mean, std))
    target = resolve_device(device)
    if target is CPU:
        from mstensor.vision._cpu_canvas import CpuCanvas as Canvas
    else:
        from mstensor.vision._gpu_canvas import GpuCanvas as Canvas  # type: ignore[assignment]

    shape = (len(images), 3, height, width) if recipe.is_planar else (len(images), height, width, 3)
    canvas = Canvas(target, shape, recipe)
    letterboxes = []
    for index, each in enumerate(images):  # One at a time, so that a batch of files holds one decoded picture.
        picture = as_picture(each, color)
        letterboxes.append(place(picture.width, picture.height, width, height, fit, crop_ratio))
        if resize != BILINEAR and max(picture.width, picture.height) > _LONGEST_FILTERED:
            raise InvalidValueError(
                f"expected sides of at most {_LONGEST_FILTERED:,} for bicubic or antialiased resizing, "
                f"got {picture.width} by {picture.height}"
            )
        canvas.paint(index, picture, *axes(letterboxes[-1], width, height))
    tensor = Tensor(leaf(canvas.data, shape, stored, target))._labelled("", order)
    return tensor, letterboxes if is_batch else letterboxes[0]


def _sides(size: int | Sequence[int]) -> tuple[int, int]:
    sides = as_integers(size, "size")
    if len(sides) not in (1, 2) or not all(1 <= side <= MAX_SIDE for side in sides):
        raise InvalidValueError(f"expected one side or (height, width), each from 1 to {MAX_SIDE}, got {size}")
    return sides[0], sides[-1]
