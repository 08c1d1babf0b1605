"""Ops that change the size of an image."""

from functools import reduce

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.rules import chosen, from_channels_first, rule, to_channels_first
from mstensor._models.lite.values import (
    Integer,
    LiteValue,
    apply,
    apply_many,
    counting,
    each,
    padded,
    reshape,
    sliced,
    squeeze,
    unsqueeze,
    vector,
    where,
)

_METHODS = {"LINEAR": "linear", "NEAREST": "nearest", "CUBIC": "cubic"}
_POSITIONS = {"ASYMMETRIC": "asymmetric", "ALIGN_CORNERS": "align_corners", "HALF_PIXEL": "half_pixel"}


@rule("Resize", image=True)
def _resize(node: LiteNode, x: LiteValue, target: LiteValue | None = None) -> LiteValue:
    image = to_channels_first(node, x.real().of_rank(4))
    size = _new_size(node, image, target)
    if any(isinstance(length, int) and length < 1 for length in size):
        raise InvalidValueError(f"expected a new height and width of 1 or more, got {size}")
    method, positions = chosen(node, "method", _METHODS), chosen(node, "coordinate_transform_mode", _POSITIONS)
    # ONNX's cubic does not clamp positions as Lite's does, and its nearest breaks ties between corners otherwise.
    if method == "cubic" or (method, positions) == ("nearest", "align_corners"):
        for axis, length in zip((2, 3), size, strict=True):
            taps = resize_taps(image, image.length(axis), length, method, positions, node["cubic_coeff"])
            image = reduce(LiteValue.__add__, (_weighted(image, axis, *tap) for tap in taps))
    else:
        image = _resized(image, size, method, positions)
    return from_channels_first(node, image).cast(x.dtype)


def resize_taps(
    context: LiteValue, old: Integer, new: Integer, method: str, positions: str, cubic: float = 0
) -> list[tuple[LiteValue, LiteValue]]:
    """The old cells that the new ones along an axis read, and their weights. The arithmetic is Lite's."""
    cells, before, after = counting(context, new).real(), vector(context, [old]).real(), vector(context, [new]).real()
    if positions == "align_corners":
        at = where(each("Less", each("Min", before, after), 2), 0, cells / ((after - 1) / (before - 1)))
    elif positions == "half_pixel":
        at = each("Max", (cells + 0.5) / (after / before) - 0.5, 0)
    else:
        at = cells / (after / before)
    low = each("Floor", at + 0.5 if (method, positions) == ("nearest", "align_corners") else at)
    part = at - low

    def near(gap: LiteValue) -> LiteValue:
        return (gap * (cubic + 2) - (cubic + 3)) * gap * gap + 1

    def far(gap: LiteValue) -> LiteValue:
        return (((gap - 5) * gap + 8) * gap - 4) * cubic

    if method == "cubic":
        weights = {-1: far(part + 1), 0: near(part), 1: near(1 - part), 2: far(2 - part)}
    else:
        weights = {0: 1 - part, 1: part} if method == "linear" else {0: low.constant([1])}
    return [(each("Min", each("Max", low + gap, 0), before - 1).cast(np.int64), w) for gap, w in weights.items()]


def _weighted(image: LiteValue, axis: int, cells: LiteValue, weights: LiteValue) -> LiteValue:
    picked = apply("Gather", image.stored, cells, axis=image.stored_axis(axis)).of_rank(4).like(image)
    return picked * reshape(weights, [-1, *[1] * (3 - axis)])


def _new_size(node: LiteNode, image: LiteValue, target: LiteValue | None) -> list[Integer]:
    if target is None or target.shape == (0,):
        return [node["new_height"], node["new_width"]]
    target, old = reshape(target, [-1]), image.lengths()[2:]
    if target.shape == (1,) and target.dtype.kind != "f":  # Caffe's zoom, which multiplies the gaps between cells.
        return [(length - 1) * target.number() + 1 for length in old]
    if target.shape not in ((2,), (4,)):
        raise InvalidValueError(f"expected 2 or 4 sizes or scales, got {target.shape[0]}")
    picks = [0, 1] if target.shape == (2,) else [2, 3] if node.channels_first else [1, 2]
    if target.dtype.kind != "f":
        sizes = target.integers()
        return [sizes[pick] for pick in picks]
    if target.is_constant and all(isinstance(length, int) for length in old):
        return [int(length + 0.5) for length in target.array()[picks] * np.array(old, np.float32)]
    return (vector(image, old).real() * apply("Gather", target, picks) + 0.5).integers()


def _resized(image: LiteValue, size: list[Integer], method: str, positions: str) -> LiteValue:
    settings = {"mode": method, "coordinate_transformation_mode": positions, "nearest_mode": "floor"}
    pairs = zip(size, image.shape[2:], strict=True)
    factors = [
        new // old for new, old in pairs if isinstance(new, int) and isinstance(old, int) and old and new % old == 0
    ]
    if len(factors) == 2:  # ONNX Runtime is fastest at whole factors, and they hold for any batch.
        return apply("Resize", image, None, image.constant([1, 1, *factors], np.float32), **settings)
    return apply("Resize", image, None, None, [image.length(0), image.length(1), *size], **settings).of_rank(4)


@rule("CropAndResize", image=True)
def _crop_and_resize(node: LiteNode, x: LiteValue, boxes: LiteValue, images: LiteValue, size: LiteValue) -> LiteValue:
    """TensorFlow's. A box is its top, left, bottom and right, as fractions of the image."""
    image = to_channels_first(node, x.real().of_rank(4)).transposed(0, 2, 3, 1)
    _, height, width, channels = image.lengths()
    is_linear = chosen(node, "method", {"LINEAR": True, "NEAREST": False})
    top, left, bottom, right = apply_many("Split", 4, reshape(boxes, [-1, 4]), axis=1)
    tall, wide = size.integers()
    rows, has_row = _taps(unsqueeze(_spread(top, bottom, tall), [2, 3]), height, is_linear)
    columns, has_column = _taps(unsqueeze(_spread(left, right, wide), [1, 3]), width, is_linear)
    cells, starts = reshape(image, [-1, channels]), reshape(images.cast(np.int64), [-1, 1, 1, 1]) * height
    terms = [
        apply("Gather", cells, squeeze((starts + row) * width + column, [3])) * (down * across)
        for row, down in rows
        for column, across in columns
    ]
    crops = where(each("And", has_row, has_column), reduce(LiteValue.__add__, terms), node["extrapolation_value"])
    return from_channels_first(node, crops.transposed(0, 3, 1, 2))


def _spread(first: LiteValue, last: LiteValue, count: Integer) -> LiteValue:
    """For each row of the two columns, `count` numbers from the one to the other. A single one lies midway."""
    gaps = vector(first, [count]).real() - 1
    fractions = where(each("Equal", gaps, 0), 0.5, counting(first, count).real() / each("Max", gaps, 1))
    return first * (1 - fractions) + last * fractions


def _taps(
    fractions: LiteValue, length: Integer, is_linear: bool
) -> tuple[list[tuple[LiteValue, LiteValue]], LiteValue]:
    """The cells that positions along an axis read, each with its weight, and whether a position is inside."""
    last = vector(fractions, [length]).real() - 1
    inside = each("Min", each("Max", fractions * last, 0), last)
    low = each("Floor", inside if is_linear else inside + 0.5)
    taps = [(low, 1 - (inside - low)), (each("Ceil", inside), inside - low)] if is_linear else [(low, low.constant(1))]
    return [(cell.cast(np.int64), weight) for cell, weight in taps], each("Equal", inside, fractions * last)


@rule("ROIPooling", image=True)
def _pool_regions(node: LiteNode, x: LiteValue, regions: LiteValue) -> LiteValue:
    settings = {"pooled_shape": [node["pooled_h"], node["pooled_w"]], "spatial_scale": float(node["scale"])}
    image = to_channels_first(node, x.real().of_rank(4))
    regions = apply("Gather", reshape(regions.real(), [-1, 5]), [0, 2, 1, 4, 3], axis=1)  # Lite has y before x.
    return from_channels_first(node, apply("MaxRoiPool", image, regions, **settings))


@rule("DepthToSpace", "SpaceToDepth", image=True)
def _move_depth(node: LiteNode, x: LiteValue) -> LiteValue:
    image, block = to_channels_first(node, x.real().of_rank(4)), node["block_size"]
    divided = [(image.shape[1], block**2)] if node.op == "DepthToSpace" else [(n, block) for n in image.shape[2:]]
    if not 0 < block < 2**15 or any(isinstance(length, int) and length % by for length, by in divided):
        raise InvalidValueError(f"expected a shape that divides into blocks of {block}, got {x.shape}")
    mode = {"mode": node["mode"] or "DCR"} if node.op == "DepthToSpace" else {}
    return from_channels_first(node, apply(node.op, image, blocksize=block, **mode)).cast(x.dtype)


def _blocks(node: LiteNode, block: LiteValue | None, margins: LiteValue | None) -> tuple[int, int, list[list[int]]]:
    """The block's height and width, and the paddings or crops, from the operands or else from the attributes."""
    settings = node.attributes
    sizes = block.numbers() if block else settings.get("block_shape") or settings["block_size"]
    listed = margins.numbers() if margins else settings.get("paddings", settings.get("crops")) or [0] * 4
    if min(sizes) < 1:
        raise InvalidValueError(f"expected a block of 1 or more, got {sizes}")
    pairs = np.reshape(listed, (-1, 2)).tolist()
    return (sizes[0], 1, [*pairs, [0, 0]]) if len(pairs) == 1 else (sizes[0], sizes[-1], pairs)


@rule("SpaceToBatch", "SpaceToBatchND", image=True)
def _space_to_batch(
    node: LiteNode, x: LiteValue, block: LiteValue | None = None, paddings: LiteValue | None = None
) -> LiteValue:
    rows, columns, pads = _blocks(node, block, paddings)
    image = padded(to_channels_first(node, x.of_rank(4)), [(0, 0), (0, 0), *pads])
    batch, channels, height, width = image.lengths()
    tiles = reshape(image, [batch, channels, height // rows, rows, width // columns, columns])
    moved = reshape(tiles.transposed(3, 5, 0, 1, 2, 4), [-1, channels, height // rows, width // columns])
    return from_channels_first(node, moved)


@rule("BatchToSpace", "BatchToSpaceND", image=True)
def _batch_to_space(
    node: LiteNode, x: LiteValue, block: LiteValue | None = None, crops: LiteValue | None = None
) -> LiteValue:
    rows, columns, ((top, bottom), (left, right)) = _blocks(node, block, crops)
    image = to_channels_first(node, x.of_rank(4))
    _, channels, height, width = image.lengths()
    tiles = reshape(image, [rows, columns, -1, channels, height, width]).transposed(2, 3, 4, 0, 5, 1)
    height, width = height * rows, width * columns
    moved = reshape(tiles, [-1, channels, height, width])
    return from_channels_first(node, sliced(moved, {2: (top, height - bottom, 1), 3: (left, width - right, 1)}))
