"""`.ms` files of one op, written directly. They reach the forms that only other frameworks' converters write."""

import numpy as np
from models.lite.writing import one, stored

PREFIX = "written"
CASES = {}
INT, BOOL = ("int32",), ("bool",)


def case(make):
    CASES[make.__name__] = make
    return make


def image(d, channels=None):
    return d.real(d.whole(1, 2), d.whole(1, 9), d.whole(1, 9), channels or d.whole(1, 5))


def fused(d):
    return {"activation_type": d.pick("NO_ACTIVATION", "NO_ACTIVATION", "RELU", "RELU6")}


def window(d, group, inner, outer):
    sizes = {"kernel_size": d.whole(1, 4, 2), "stride": d.whole(1, 3, 2), "dilation": d.pick([1, 1], d.whole(1, 2, 2))}
    # Lite reads other memory for a window that lies wholly in the padding.
    pads = [d.whole(0, min(2, size - 1)) for size in sizes["kernel_size"] for _ in range(2)]
    padding = {"pad_mode": d.pick("PAD", "SAME", "VALID"), "pad_list": d.pick([0] * 4, pads)}
    channels = {"group": group, "in_channel": inner * group, "out_channel": outer * group}
    return {**sizes, **padding, **channels, "format": "NHWC", **fused(d)}


@case
def convolution(d):
    group, inner, outer = d.pick(1, 1, 2, 3), d.whole(1, 3), d.whole(1, 3)
    settings = window(d, group, inner, outer)
    settings["group"] = d.pick(0, group) if inner == outer == 1 else group
    weights = [d.real(outer * group, *settings["kernel_size"], inner), d.real(outer * group)][: d.whole(1, 2)]
    return one("Conv2DFusion", image(d, inner * group), *map(stored, weights), **settings)


@case
def deconvolution(d):
    group, inner, outer = d.pick((1, 3, 2), (1, 1, 4), (3, 1, 1))
    settings = window(d, group, inner, outer)
    settings["output_paddings"] = d.pick([0, 0], [d.whole(0, stride - 1) for stride in settings["stride"]], [1, 1])
    weights = [d.real(inner * group, *settings["kernel_size"], outer), d.real(outer * group)][: d.whole(1, 2)]
    return one("Conv2dTransposeFusion", image(d, inner * group), *map(stored, weights), **settings)


@case
def pool(d):
    sizes = {"kernel_size": d.whole(1, 6, 2), "strides": d.whole(1, 4, 2), "global": d.whole(0, 9) == 0}
    modes = {"pad_mode": d.pick("PAD", "SAME", "VALID"), "round_mode": d.pick("FLOOR", "CEIL"), "format": "NHWC"}
    pads = d.some(pad=d.pick([0] * 4, d.whole(0, 2, 4)))
    if sizes["global"]:  # Lite would pad and stride even then.
        modes["pad_mode"], pads = "VALID", {}
    return one(d.pick("MaxPoolFusion", "AvgPoolFusion"), image(d), **sizes, **modes, **pads, **fused(d))


@case
def activation(d):
    kinds = [
        "RELU",
        "SIGMOID",
        "RELU6",
        "ELU",
        "LEAKY_RELU",
        "SOFTPLUS",
        "TANH",
        "HSWISH",
        "HSIGMOID",
        "HARD_TANH",
        "SWISH",
        "GELU",
    ]
    numbers = d.some(alpha=d.pick(0.3, 2.0, -1.0), min_val=-0.5, max_val=d.pick(0.7, 6.0), approximate=d.flag())
    return one("Activation", d.real(*d.shape()) * d.pick(1, 8), activation_type=d.pick(*kinds), **numbers)


@case
def binary(d):
    shape, is_whole = d.shape(1, 5), d.flag()
    op = d.pick(
        *[
            "AddFusion",
            "SubFusion",
            "MulFusion",
            "DivFusion",
            "RealDiv",
            "FloorDiv",
            "FloorMod",
            "Mod",
            "Maximum",
            "Minimum",
        ]
    )
    a, b = d.real(*d.pick(shape, d.broadcast(shape) or [1])) * 9, d.positive(*d.broadcast(shape)) * d.pick(3, -3)
    a, b = (np.asarray(each, np.int32 if is_whole else np.float32) for each in (a, b))
    return one(op, a, stored(b), results=[a.dtype], **(fused(d) if op in ("AddFusion", "MulFusion") else {}))


@case
def comparison(d):
    shape, dtype = d.shape(), d.pick(np.int32, np.float32)
    a, b = (d.indices(3, *each).astype(dtype) for each in (shape, d.broadcast(shape)))
    return one(d.pick("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"), a, stored(b), results=BOOL)


@case
def power(d):
    shape = d.shape()
    exponent = d.pick(stored(d.pick(2.0, 0.5, -1.5)), stored([3.0]), d.real(*shape))
    return one("PowFusion", d.positive(*shape), exponent, **d.some(scale=1.5, shift=0.25))


@case
def scale(d):
    shape = d.shape()
    axis = d.axis(len(shape))
    numbers = [stored(d.real(*shape[axis:][: d.whole(1, 2)]))]
    return one("ScaleFusion", d.real(*shape), *numbers * d.whole(1, 2), axis=axis, **fused(d))


@case
def prelu(d):
    x = d.real(*d.shape(2, 4))
    slope = d.real(*d.pick([1], [x.shape[-1]], [x.shape[-1], 1, 1]))
    return one("PReLUFusion", x, stored(slope), channel_shared=slope.size == 1)


@case
def softmax(d):
    x = d.real(*d.shape(1, 5))
    axis = d.axis(x.ndim)
    return one("Softmax", x, axis=[axis]) if d.flag() else one("LogSoftmax", x, **d.some(axis=axis))


@case
def matmul(d):
    (m, k, n), batch, flags = d.whole(1, 5, 3), d.shape(0, 2), {"transpose_a": d.flag(), "transpose_b": d.flag()}
    a = d.real(*batch, *((k, m) if flags["transpose_a"] else (m, k)))
    b = d.real(*d.broadcast(batch), *((n, k) if flags["transpose_b"] else (k, n)))
    bias = [stored(d.real(d.pick(n, n, 1)))] * d.flag()
    return one("MatMulFusion", a, d.pick(b, stored(b)), *bias, **flags, **fused(d))


@case
def full_connection(d):
    x, count, has_bias = d.real(*d.shape(2, 4)), d.whole(1, 4), d.flag()
    axis = d.whole(1, x.ndim - 1)
    weights = [d.real(count, int(np.prod(x.shape[axis:]))), d.real(count)][: 1 + has_bias]
    return one("FullConnection", x, *map(stored, weights), has_bias=has_bias, use_axis=d.flag(), axis=axis, **fused(d))


@case
def normalization(d):
    op = d.pick("FusedBatchNorm", "BatchNorm", "InstanceNorm")
    size = d.whole(2, 5)
    x = d.real(*d.pick([2, 3, 4, size], [2, size, size, size], [3, size])) * d.pick(1, 0.01)
    numbers = [
        stored(d.positive(size) * np.float32(d.pick(1, 1e-4))) for _ in range(4 if op == "FusedBatchNorm" else 2)
    ]
    return one(op, x, *numbers, **d.some(epsilon=1e-3))


@case
def layer_norm(d):
    x = d.real(*d.shape(2, 4)) * d.pick(1, 0.01)
    first, second = sorted(d.whole(0, x.ndim - 1, 2))  # Lite is wrong for parameters that span more axes.
    first, second = first - x.ndim * d.flag(), second - x.ndim * d.flag()
    numbers = [stored(d.real(*x.shape[second:])) for _ in range(2)]
    settings = {"begin_norm_axis": first, "begin_params_axis": second, "elementwise_affine": d.flag()}
    return one("LayerNormFusion", x, *numbers, **settings, **d.some(epsilon=1e-3))


@case
def group_norm(d):
    groups, size = d.whole(1, 3), d.whole(1, 3)
    count = groups * size
    x, numbers = d.real(2, count, 3, d.pick(count, 4)), [stored(d.real(count)) for _ in range(2)]
    return one("GroupNormFusion", x, *numbers, num_groups=groups, **d.some(epsilon=1e-2))


@case
def l2_norm(d):
    x = d.real(*d.shape()) * d.pick(1, 1e-2, 1e-4, 1e-7)
    axes = d.pick([-1], [x.ndim - 1], list(range(x.ndim)), [])
    return one("L2NormalizeFusion", x, axis=axes, **d.some(epsilon=d.pick(1e-12, 1e-6, 1e-2, 2.0)), **fused(d))


@case
def lrn(d):
    numbers = d.some(bias=d.pick(1.0, 2.0), alpha=0.2, beta=d.pick(0.5, 0.75))
    radius = d.whole(0, 3)  # Lite leaves the middle channel out if the window spans them all.
    return one("LRN", image(d, 2 * radius + d.whole(2, 5)), depth_radius=radius, **numbers)


@case
def reduce(d):
    x = d.pick(d.real(*d.shape(1, 5)), d.indices(7, *d.shape(), negative=True))
    mode = "Reduce" + d.pick("Mean", "Max", "Min", "Prod", "Sum", "SumSquare", "ASum", "L2")
    if mode[6:] not in ("Max", "Min", "Prod", "Sum"):  # For integers, Lite's others are plain sums or round too often.
        x = x.astype(np.float32)
    axes, to_end = d.axes(x.ndim), d.whole(0, 4) == 0
    settings = {"mode": mode, "keep_dims": d.flag(), "reduce_to_end": to_end, "coeff": d.pick(0, 1, 2.0)}
    return one(
        "ReduceFusion", x, *[stored(axes[:1] if to_end else axes)] * d.pick(0, 1, 1, 1), results=[x.dtype], **settings
    )


@case
def arg_extreme(d):
    x = d.pick(d.real(*d.shape()), d.indices(3, *d.shape()).astype(np.float32))
    axis, wants_values = d.axis(x.ndim), d.flag()
    settings = {"axis": axis, "top_k": d.pick(1, d.whole(1, x.shape[axis])), "keep_dims": d.flag()}
    results = ["float32"] if wants_values else d.pick(["int32"], ["int32", "float32"])
    return one(d.pick("ArgMaxFusion", "ArgMinFusion"), x, out_max_value=wants_values, results=results, **settings)


@case
def top_k(d):
    x = d.pick(d.real(*d.shape()), d.indices(4, *d.shape()))
    axis = d.pick(-1, d.axis(x.ndim))
    settings = {"axis": axis, "sorted": d.flag(), "largest": d.whole(0, 1)}
    return one("TopKFusion", x, stored([d.whole(1, x.shape[axis])]), results=[x.dtype, "int32"], **settings)


@case
def cumulative_sum(d):
    x = d.real(*d.shape())
    return one("CumSum", x, stored(d.axis(x.ndim)), exclusive=d.flag(), reverse=d.flag())


@case
def resize(d):
    settings = {
        "method": d.pick("LINEAR", "NEAREST", "CUBIC"),
        "coordinate_transform_mode": d.pick("ASYMMETRIC", "ALIGN_CORNERS", "HALF_PIXEL"),
        "nearest_mode": d.pick("NORMAL", "ROUND_HALF_DOWN", "ROUND_HALF_UP", "FLOOR", "CEIL"),
        **d.some(cubic_coeff=d.pick(-0.5, -0.75), exclude_outside=d.whole(0, 1), preserve_aspect_ratio=d.flag()),
    }
    target = d.pick(d.whole(1, 14, 2), [d.pick(0.5, 1.5, 2.0, 2.3), d.pick(1.0, 1.7, 3.0)])
    return one("Resize", image(d), stored(target), format="NHWC", **settings)


@case
def blocks(d):
    block, (rows, columns), margins = d.whole(2, 3), d.whole(1, 3, 2), [d.whole(0, 1, 2) for _ in range(2)]
    tall, wide = (size * 3 - sum(pair) for size, pair in zip((rows, columns), margins, strict=True))
    return d.pick(
        one("DepthToSpace", image(d, block**2 * 2), block_size=block, **d.some(mode=d.pick("DCR", "CRD"))),
        one("SpaceToDepth", d.real(2, block * 2, block * 3, 2), block_size=block, format="NHWC"),
        one("SpaceToBatchND", d.real(2, tall, wide, 3), block_shape=[rows, columns], paddings=margins),
        one("BatchToSpace", d.real(rows * columns * 2, 3, 4, 2), block_size=[rows, columns], crops=margins),
    )


@case
def tile(d):
    x = d.real(*d.shape())
    multiples = d.whole(1, 3, d.pick(x.ndim, d.whole(1, x.ndim)))
    dims = d.pick([], list(range(len(multiples))), sorted(d.rng.permutation(x.ndim)[: len(multiples)].tolist()))
    return one("TileFusion", x, stored(multiples), **d.some(dims=dims))


@case
def transpose(d):
    x = d.real(*d.shape(1, 6))
    layouts = [[0, 2, 3, 1], [0, 3, 1, 2]] * (x.ndim < 5)
    return one("Transpose", x, stored(d.pick(d.rng.permutation(x.ndim).tolist(), *layouts)))


@case
def broadcast(d):
    shape = d.shape(1, 5)
    x = d.real(*d.broadcast(shape) or [1])
    target = [d.pick(length, length, -1 if axis >= -x.ndim else 1, 1) for axis, length in enumerate(shape, -len(shape))]
    given = d.pick(stored(target), np.int32(target))
    return one("BroadcastTo", x, given) if d.flag() else one("BroadcastTo", x, shape=target)


@case
def pad(d):
    x, mode = d.real(*d.shape(1, 5)), d.pick("CONSTANT", "REFLECT", "SYMMETRIC")
    pads = [d.whole(0, 3 if mode == "CONSTANT" else length - (mode == "REFLECT"), 2) for length in x.shape]
    return one(
        "PadFusion", x, stored(pads), *[stored([1.5])] * d.flag(), padding_mode=mode, constant_value=d.pick(0, 2)
    )


@case
def strided_slice(d):
    x = d.real(*d.shape(1, 5))
    count = d.pick(x.ndim, d.whole(1, x.ndim))
    steps = [d.pick(1, 1, 2, -1) for _ in range(count)]
    bounds = [sorted(d.whole(0, length, 2))[:: step // abs(step)] for length, step in zip(x.shape, steps, strict=False)]
    bounds = [[at - length * d.pick(0, 0, 1) for at in pair] for pair, length in zip(bounds, x.shape, strict=False)]
    masks = {f"{name}_mask": d.whole(0, 2**count - 1) for name in ("begin", "end")}
    return one("StridedSlice", x, *(stored(list(each)) for each in zip(*bounds, strict=True)), stored(steps), **masks)


@case
def slice_by_size(d):
    x = d.real(*d.shape(1, 5))
    starts = [d.whole(0, length - 1) for length in x.shape]
    sizes = [d.pick(-1, d.whole(1, length - start)) for length, start in zip(x.shape, starts, strict=True)]
    return one("SliceFusion", x, stored(starts), stored(sizes), axes=list(range(x.ndim)))


@case
def split(d):
    x, count = d.real(*d.whole(3, 8, d.whole(1, 4))), d.whole(2, 3)
    axis = d.axis(x.ndim)
    sizes = d.pick([], [1] * (count - 1) + [d.pick(-1, x.shape[axis] - count + 1)])
    return one("Split", x, output_num=count, axis=axis, results=["float32"] * count, **d.some(size_splits=sizes))


@case
def axes(d):
    x = d.real(*d.whole(1, 2, d.whole(1, 4)))
    ones = [axis - x.ndim * d.flag() for axis in range(x.ndim) if x.shape[axis] == 1]
    return d.pick(
        one("Squeeze", x, axis=ones[: d.whole(0, 2)]),
        one("Unsqueeze", x, axis=d.axes(x.ndim + 1)[:2]),
        one("ExpandDims", x, stored([d.axis(x.ndim + 1)])),
        one("Flatten", x, **d.some(axis=d.axis(x.ndim))),
        one("Stack", x, x + 1, axis=d.axis(x.ndim + 1)),
        one("Concat", x, x + 1, axis=d.axis(x.ndim)),
        one("ReverseV2", x, axis=d.axes(x.ndim)),
        one("Unstack", x, axis=-1, results=["float32"] * x.shape[-1]),
    )


@case
def gather(d):
    x = d.real(*d.shape())
    axis = d.whole(0, x.ndim - 1)
    length, depth = x.shape[axis], d.whole(1, x.ndim)
    return d.pick(
        one("Gather", x, d.indices(length + 1, *d.shape(1, 2), negative=True), stored([axis])),
        one("GatherD", x, stored([axis]), d.indices(length, *x.shape, negative=d.flag())),
        one("GatherNd", x, d.indices(min(x.shape), *d.shape(1, 2), depth)),
    )


@case
def one_hot(d):
    indices = d.indices(5, *d.shape(1, 3), negative=True)
    values = d.pick([stored([0.5, 2.0])], [stored(2.0), stored(0.5)])
    return one("OneHot", indices, stored(4), *values, axis=d.whole(-1, indices.ndim))


@case
def choose(d):
    shape = d.shape()
    return one(d.pick("Where", "Select"), d.real(*shape) > 0, d.real(*shape), d.real(*shape))


@case
def recurrent(d):
    op, gates, states = d.pick(("LSTM", 4, 2), ("GRU", 3, 1))
    (steps, batch, width), hidden, ways = d.whole(1, 4, 3), d.pick(3, 8, 32), d.whole(1, 2)
    hidden = 32 if op == "GRU" and batch > 1 else hidden  # Lite reads a narrower GRU's weights at the wrong places.
    sizes = (ways, gates * hidden, width), (ways, gates * hidden, hidden), (ways, gates * hidden * 2)
    shape = d.pick((ways, batch, hidden), (ways * batch, hidden))
    settings = {"bidirectional": ways == 2, **({"hidden_size": hidden} if op == "LSTM" else {})}
    operands = [stored(d.real(*size) / 3) for size in sizes] + [d.real(*shape) for _ in range(states)]
    return one(op, d.real(steps, batch, width), *operands, results=["float32"] * (1 + states), **settings)
