"""From pictures to a model's input."""

from collections.abc import Sequence
from typing import Any, overload

from mstensor._backends.cpu.device import CPU
from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import Array, DTypeLike, as_dtype, float32, uint8
from mstensor._base.errors import InvalidValueError
from mstensor._base.layout import Format, LayoutLike, as_format
from mstensor._engine.eager import apply
from mstensor._functions.manipulation import concat
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._ir.node import Node, given
from mstensor._ir.spec import spec_of
from mstensor._ops.pictures.painting import Painting, paint
from mstensor._ops.pictures.resampling import BILINEAR, Filter
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor
from mstensor.vision._images import ImageLike, Picture, as_picture, is_bgr
from mstensor.vision._letterbox import Letterbox, axes, input_sides, place
from mstensor.vision._pixels import Nv12Frame
from mstensor.vision._recipe import MAX_SIDE, PerChannel, levels_of, recipe_of

# A thread may sum a whole side, and Mesa 22 ends its loops after 65,535 turns.
_LONGEST_FILTERED = 65_000


@overload
def preprocess(
    image: list[ImageLike] | tuple[ImageLike, ...],
    size: int | Sequence[int] | None = None,
    *,
    recipe: str = "yolo",
    fit: str | None = None,
    max_size: int | None = None,
    crop_ratio: float | None = None,
    interpolation: str | None = None,
    antialias: bool | None = None,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    pad_value: PerChannel | None = None,
    channel_order: str | None = None,
    color: str = "rgb",
    layout: LayoutLike = "NCHW",
    dtype: DTypeLike = float32,
    device: DeviceLike = None,
) -> tuple[Tensor, list[Letterbox]]: ...
@overload
def preprocess(
    image: ImageLike,
    size: int | Sequence[int] | None = None,
    *,
    recipe: str = "yolo",
    fit: str | None = None,
    max_size: int | None = None,
    crop_ratio: float | None = None,
    interpolation: str | None = None,
    antialias: bool | None = None,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    pad_value: PerChannel | None = None,
    channel_order: str | None = None,
    color: str = "rgb",
    layout: LayoutLike = "NCHW",
    dtype: DTypeLike = float32,
    device: DeviceLike = None,
) -> tuple[Tensor, Letterbox]: ...
def preprocess(
    image: ImageLike,
    size: int | Sequence[int] | None = None,
    *,
    recipe: str = "yolo",
    fit: str | None = None,
    max_size: int | None = None,
    crop_ratio: float | None = None,
    interpolation: str | None = None,
    antialias: bool | None = None,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    pad_value: PerChannel | None = None,
    channel_order: str | None = None,
    color: str = "rgb",
    layout: LayoutLike = "NCHW",
    dtype: DTypeLike = float32,
    device: DeviceLike = None,
) -> tuple[Tensor, Letterbox | list[Letterbox]]:
    """Fit an image into a model's input, and say where it lies. A list gives a batch and a list of letterboxes.

    An image is a `Picture` or anything that makes one, or an `Nv12Frame`. `color` is the channel order of an array.
    `recipe` is how the model was trained: `"yolo"`, `"yolox"`, `"detr"`, `"rtdetr"` or `"imagenet"`. It gives `size`,
    which is one side or (height, width), and the arguments from `fit` to `channel_order`, unless you pass them.

    `fit` is `"letterbox"` or `"top_left"`, which pad with `pad_value`; `"stretch"`; `"crop"`, which scales the shorter
    side to `floor(size / crop_ratio)` and keeps the centre; or `"shortest_edge"`, which scales the shorter side to
    `size` and the longer to at most `max_size`. `interpolation` is `"bilinear"` or `"bicubic"`: OpenCV's, or with
    `antialias` Pillow's. uint8 runs from 0 to 255. Floats are `(level / 255 - mean) / std`. `channel_order` is the
    result's: `"rgb"` or `"bgr"`.
    """
    is_batch = isinstance(image, list | tuple)
    images = list(image) if isinstance(image, list | tuple) else [image]
    order, stored = as_format(layout), as_dtype(dtype)
    if not images:
        raise InvalidValueError("expected at least one image, got an empty list")
    if order is Format.NONE:
        raise InvalidValueError("expected the layout 'NCHW' or 'NHWC', got NONE")
    steps = recipe_of(
        recipe, stored, size=size, fit=fit, max_size=max_size, crop_ratio=crop_ratio, interpolation=interpolation,
        antialias=antialias, mean=mean, std=std, pad_value=pad_value, channel_order=channel_order,
    )  # fmt: skip
    has_own_levels = recipe == "yolo" and (stored is uint8 or mean is not None or std is not None)
    wants_bgr = is_bgr(steps.channel_order, "channel_order")
    levels = [each[::-1] if wants_bgr else each for each in levels_of(steps, stored)]
    resize = Filter(steps.interpolation == "bicubic", bool(steps.antialias))
    parts: list[Tensor] = []
    letterboxes: list[Letterbox] = []
    for each in images:  # One at a time, so that a batch of files holds one decoded picture.
        picture = as_picture(each, color)
        letterboxes.append(place(picture.width, picture.height, steps, None if has_own_levels else recipe))
        _check_sizes(letterboxes[-1], letterboxes[0], resize)
        data, frame, has_bgr = _stored(picture)
        source = _on_device(data, parts[0].device if parts else device)
        geometry = (*axes(letterboxes[-1]), resize, *input_sides(letterboxes[-1]))
        painting = Painting(frame, has_bgr != wants_bgr, *geometry, order is Format.NCHW, stored, *levels)
        parts.append(Tensor(apply(paint, source, painting)))
    tensor = (concat(parts) if len(parts) > 1 else parts[0])._labelled("", order)
    return tensor, letterboxes if is_batch else letterboxes[0]


def _stored(picture: Picture | Nv12Frame) -> tuple[Array | Tensor, Any, bool]:
    """The bytes, their layout if they are a frame, and whether blue comes first."""
    if isinstance(picture, Nv12Frame):
        return picture._checked_bytes(), picture._layout, False
    return picture._pixels, None, picture._is_bgr


def _on_device(data: Array | Tensor, device: DeviceLike) -> Node:
    """Unless `device` says otherwise, a tensor on a GPU stays there."""
    if isinstance(data, Tensor):
        target = data.device if device is None and data.device is not CPU else resolve_device(device)
        return operand(data if data.device is target else data.to(target))
    refuse_in_trace("a picture that is no tensor", "pass its pixels as a uint8 tensor")
    target = resolve_device(device)
    # OpenCV reads any strides, so the host needs a copy only where a graph keeps the picture for later.
    held = data if target is CPU and not mode.retains else target.upload(data)
    return given(spec_of(data.shape, uint8, target), held, private=False)


def _check_sizes(box: Letterbox, first: Letterbox, resize: Filter) -> None:
    if resize != BILINEAR and max(box.width, box.height) > _LONGEST_FILTERED:
        raise InvalidValueError(
            f"expected sides of at most {_LONGEST_FILTERED:,} for bicubic or antialiased resizing, "
            f"got {box.width} by {box.height}"
        )
    if max(input_sides(box)) > MAX_SIDE:
        raise InvalidValueError(
            f"expected an input with sides of at most {MAX_SIDE}, got {box.input_size}: pass max_size"
        )
    if box.input_size != first.input_size:
        raise InvalidValueError(
            f"expected a batch's pictures to give inputs of one size, got {first.input_size} and {box.input_size}: "
            "with fit='shortest_edge', pass pictures of different proportions one at a time"
        )
