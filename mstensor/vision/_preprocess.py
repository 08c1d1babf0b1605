"""From pictures to a model's input."""

from collections.abc import Sequence
from typing import overload

from mstensor._backends.cpu.device import CPU
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import DTypeLike, as_dtype, float16, float32, uint8
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format, LayoutLike, as_format
from mstensor._base.shapes import as_integers
from mstensor._ir.node import leaf
from mstensor._tensor.tensor import Tensor
from mstensor.vision._images import ImageLike, as_picture
from mstensor.vision._letterbox import Letterbox, fit
from mstensor.vision._pixels import Pixels

# With the limit on pictures, this keeps one launch within the eight bindings that every adapter has.
MAX_SIDE = 5120


@overload
def preprocess(
    image: list[ImageLike] | tuple[ImageLike, ...],
    size: int | Sequence[int] = 640,
    *,
    color: str = "rgb",
    layout: LayoutLike = "NCHW",
    dtype: DTypeLike = float32,
    device: DeviceLike = None,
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
) -> tuple[Tensor, Letterbox]: ...
def preprocess(
    image: ImageLike,
    size: int | Sequence[int] = 640,
    *,
    color: str = "rgb",
    layout: LayoutLike = "NCHW",
    dtype: DTypeLike = float32,
    device: DeviceLike = None,
) -> tuple[Tensor, Letterbox | list[Letterbox]]:
    """Letterbox an image into an RGB tensor, and say where it lies. A list gives a batch and a list of letterboxes.

    An image is a uint8 array or tensor, a path, a Pillow image or an `Nv12Frame`. `color` is the channel order of an
    array. `size` is one side, or (height, width). Floats run from 0 to 1, and uint8 from 0 to 255.
    """
    is_batch = isinstance(image, list | tuple) and not isinstance(image, Pixels)
    images = list(image) if is_batch else [image]  # type: ignore[arg-type]
    height, width = _sides(size)
    order, stored = as_format(layout), as_dtype(dtype)
    if not images:
        raise InvalidValueError("expected at least one image, got an empty list")
    if order is Format.NONE:
        raise InvalidValueError("expected the layout 'NCHW' or 'NHWC', got NONE")
    if stored not in (float32, float16, uint8):
        raise InvalidTypeError(f"expected the dtype float32, float16 or uint8, got {stored}")
    target = resolve_device(device)
    if target is CPU:
        from mstensor.vision._cpu_canvas import CpuCanvas as Canvas
    else:
        from mstensor.vision._gpu_canvas import GpuCanvas as Canvas  # type: ignore[assignment]

    is_planar = order is Format.NCHW
    shape = (len(images), 3, height, width) if is_planar else (len(images), height, width, 3)
    canvas = Canvas(target, shape, is_planar, stored)
    letterboxes = []
    for index, each in enumerate(images):  # One at a time, so that a batch of files holds one decoded picture.
        picture = as_picture(each, color)
        letterboxes.append(fit(picture.width, picture.height, width, height))
        canvas.paint(index, picture, letterboxes[-1])
    tensor = Tensor(leaf(canvas.data, shape, stored, target))._labelled("", order)
    return tensor, letterboxes if is_batch else letterboxes[0]


def _sides(size: int | Sequence[int]) -> tuple[int, int]:
    sides = as_integers(size, "size")
    if len(sides) not in (1, 2) or not all(1 <= side <= MAX_SIDE for side in sides):
        raise InvalidValueError(f"expected one side or (height, width), each from 1 to {MAX_SIDE}, got {size}")
    return sides[0], sides[-1]
