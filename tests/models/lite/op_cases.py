"""Models of one op each, for the ops and the forms that the samples lack.

`record.py` runs those in `RECORDED` on the real Lite. `COMPUTED` holds those that its version 2.0.0 cannot run or gets
wrong, each with NumPy's result.
"""

import numpy as np
from models.lite.writing import one, stored

INT, BOOL = ("int32",), ("bool",)


def real(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def whole(*values):
    return np.array(values, np.int32)


def weight(*shape):
    return stored(real(*shape, seed=9))


X, IMAGE, OTHER = real(3, 4, 5), real(2, 7, 6, 4), real(3, 4, 5, seed=1)
POSITIVE, COUNTS = np.abs(OTHER) + 0.5, (X * 9).astype(np.int32)
NHWC = {"format": "NHWC"}


def convolution(op, kernel, stride, dilation=1, channels=(3, 4), **attributes):
    window = {"kernel_size": [kernel] * 2, "stride": [stride] * 2, "dilation": [dilation] * 2}
    outer, inner = channels
    count = outer if op == "Conv2DFusion" else inner * attributes.get("group", 1)
    settings = {"group": 1, "in_channel": 4, "out_channel": count, "pad_list": [0] * 4, **window, **NHWC, **attributes}
    return one(op, IMAGE, weight(outer, kernel, kernel, inner), weight(count), **settings)


def pool(op, kernel, stride, **attributes):
    return one(op, IMAGE, kernel_size=[kernel] * 2, strides=[stride] * 2, **{"pad": [0] * 4, **NHWC, **attributes})


def masked(begin, end, strides=None, **masks):
    return one("StridedSlice", X, stored(begin), stored(end), stored(strides or [1] * len(begin)), **masks)


def recurrent(op, gates, directions, states, flat=False):
    sizes = (directions, gates * 32, 5), (directions, gates * 32, 32), (directions, gates * 64)
    starts = [real(directions, 4, 32, seed=seed) for seed in range(states)]
    starts = [each.reshape(-1, 32) for each in starts] if flat else starts
    settings = {"bidirectional": directions == 2, **({"hidden_size": 32} if op == "LSTM" else {})}
    return one(
        op, X, *(stored(real(*size) / 4) for size in sizes), *starts, results=["float32"] * (1 + states), **settings
    )


def crops(*size, **attributes):
    boxes = np.float32([[0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1], [0.9, -0.3, 0.2, 1.4]])
    return one("CropAndResize", IMAGE, boxes, whole(1, 0, 1), stored(list(size)), extrapolation_value=7, **attributes)


def detections(**attributes):
    anchors = np.abs(real(30, 4)) * np.float32(0.2) + np.float32(0.3)
    scores = np.random.default_rng(0).permutation(120).reshape(1, 30, 4).astype(np.float32) / 120
    limits = {"nms_iou_threshold": 0.4, "nms_score_threshold": 0.3, "max_detections": 8, "detections_per_class": 5}
    settings = {
        "scale": [10, 10, 5, 5],
        "num_classes": 3,
        "max_classes_per_detection": 1,
        **limits,
        **NHWC,
        **attributes,
    }
    return one("DetectionPostProcess", real(1, 30, 4), scores, stored(anchors), results=["float32"] * 4, **settings)


RECORDED = {
    **{
        kind.lower(): one("Activation", X, activation_type=kind)
        for kind in ("HSWISH", "HSIGMOID", "SWISH", "SOFTPLUS", "GELU")
    },
    "gelu by tanh": one("Activation", X, activation_type="GELU", approximate=True),
    "clip op": one("Clip", X, min=0, max=6),
    "glu": one("GLU", X, axis=1),
    "prelu": one("PReLUFusion", IMAGE, weight(4)),
    "bias add": one("BiasAdd", X, weight(5)),
    "scale from an axis": one("ScaleFusion", X, weight(4), weight(4), axis=1, activation_type="RELU"),
    "scale over two axes": one("ScaleFusion", IMAGE, weight(7, 6), weight(7, 6), axis=1),
    "pow with scale": one("PowFusion", POSITIVE, stored([1.5]), scale=2, shift=0.5),
    "eltwise product": one("Eltwise", X, OTHER, mode="PROD"),
    "eltwise maximum": one("Eltwise", X, OTHER, mode="MAXIMUM"),
    "integer maximum": one("Maximum", COUNTS, stored(2), results=INT),
    "integer mod": one("Mod", COUNTS, stored(4), results=INT),
    "integer floor mod": one("FloorMod", COUNTS, stored(-4), results=INT),
    "integer abs": one("Abs", COUNTS, results=INT),
    "log1p": one("Log1p", POSITIVE),
    "is finite": one("IsFinite", np.array([1, np.inf, -np.inf, np.nan, 0], np.float32), results=BOOL),
    "select": one("Select", X > 0, X, OTHER),
    "where of one operand": one("Where", X > 0, results=INT),
    "same dilated and strided": convolution("Conv2DFusion", 3, 2, 2, pad_mode="SAME"),
    "same with a long stride": convolution("Conv2DFusion", 2, 4, pad_mode="SAME"),
    "deconvolution same": convolution(
        "Conv2dTransposeFusion", 3, 2, channels=(4, 3), pad_mode="SAME", output_paddings=[0, 0]
    ),
    "deconvolution valid": convolution(
        "Conv2dTransposeFusion", 3, 2, channels=(4, 3), pad_mode="VALID", output_paddings=[0, 0]
    ),
    "valid with pads": convolution("Conv2DFusion", 3, 2, pad_mode="VALID", pad_list=[1, 0, 2, 1]),
    "depthwise without a group": convolution("Conv2DFusion", 3, 1, channels=(4, 1), group=0),
    **{
        f"deconvolution {name}": convolution("Conv2dTransposeFusion", *window, channels=(4, 3), **settings)
        for name, window, settings in [
            ("same with extra cells", (3, 2), {"pad_mode": "SAME", "output_paddings": [1, 0]}),
            ("valid and dilated", (3, 2, 2), {"pad_mode": "VALID", "pad_list": [1] * 4, "output_paddings": [0, 0]}),
            ("with more extra cells than its stride", (2, 1), {"output_paddings": [1, 2]}),
        ]
    },
    "max pool larger than the image": pool("MaxPoolFusion", 9, 2),
    "average pool larger than the image": pool("AvgPoolFusion", 10, 3, pad=[1, 0, 2, 1], round_mode="CEIL"),
    "average pool valid with pads": pool("AvgPoolFusion", 3, 2, pad_mode="VALID", pad=[1, 0, 2, 1]),
    "instance norm of nhwc": one("InstanceNorm", IMAGE, weight(4), stored([1.0, 2, 3, 4]), epsilon=1e-3),
    "l2 of tiny numbers": one("L2NormalizeFusion", X * np.float32(1e-4), axis=[-1], epsilon=1e-12),
    "top k unsorted": one("TopKFusion", X, stored([3]), axis=-1, sorted=False, results=["float32", "int32"]),
    "tile the first axes": one("TileFusion", X, stored([2, 3])),
    "transpose of rank 3 by four axes": one("Transpose", X, stored([0, 2, 3, 1])),
    "transpose of rank 2 by four axes": one("Transpose", X[0], stored([0, 3, 1, 2])),
    "broadcast with -1 at run time": one("BroadcastTo", X[:1], whole(3, -1, 5)),
    "shrink cubically": one(
        "Resize",
        IMAGE,
        stored([4, 6]),
        method="CUBIC",
        coordinate_transform_mode="HALF_PIXEL",
        cubic_coeff=-0.5,
        **NHWC,
    ),
    "nearest between corners": one(
        "Resize", real(1, 8, 9, 2), stored([9, 7]), method="NEAREST", coordinate_transform_mode="ALIGN_CORNERS", **NHWC
    ),
    "gru with a flat state": recurrent("GRU", 3, 1, 1, flat=True),
    "max pool ceil in padding": pool("MaxPoolFusion", 2, 2, pad=[1, 1, 1, 1], round_mode="CEIL"),
    "average pool ceil": pool("AvgPoolFusion", 3, 2, pad=[1, 1, 1, 1], round_mode="CEIL"),
    "average pool same": pool("AvgPoolFusion", 4, 3, pad_mode="SAME", activation_type="RELU"),
    "max pool valid ceil": pool("MaxPoolFusion", 3, 2, pad_mode="VALID", round_mode="CEIL"),
    "full connection from an axis": one(
        "FullConnection", IMAGE, weight(3, 24), weight(3), has_bias=True, use_axis=True, axis=2
    ),
    "full connection of rows": one("FullConnection", IMAGE, weight(3, 24)),
    "matmul both transposed": one("MatMulFusion", X, weight(2, 4), transpose_a=True, transpose_b=True),
    "batch norm": one("BatchNorm", IMAGE, weight(4), stored(POSITIVE[0, :, 0]), epsilon=1e-3),
    "layer norm of two axes": one(
        "LayerNormFusion", X, weight(4, 5), weight(4, 5), begin_norm_axis=1, begin_params_axis=1
    ),
    "layer norm with short parameters": one(
        "LayerNormFusion", X, weight(5), weight(5), begin_norm_axis=1, begin_params_axis=2
    ),
    "l2 of everything": one("L2NormalizeFusion", X, axis=[0, 1, 2], epsilon=1e-6),
    "absolute sum": one("ReduceFusion", X, stored([1]), mode="ReduceASum"),
    "reduce to the end": one("ReduceFusion", X, stored([1]), mode="ReduceSum", reduce_to_end=True, coeff=0.5),
    "reduce all": one("ReduceFusion", X > -1, stored([2]), mode="ReduceAll", results=BOOL),
    "integer sum": one("ReduceFusion", COUNTS, stored([0, 2]), mode="ReduceSum", results=INT),
    "argmax values": one("ArgMaxFusion", X, axis=1, out_max_value=True),
    "argmax of several": one("ArgMaxFusion", X, axis=2, top_k=3, keep_dims=True, results=INT),
    "argmin with values": one("ArgMinFusion", X, axis=1, top_k=1, results=["int32", "float32"]),
    "top k on an axis": one("TopKFusion", X, stored([2]), axis=1, results=["float32", "int32"]),
    "cumsum backwards": one("CumSum", X, stored(1), exclusive=True, reverse=True),
    "unique": one("Unique", np.round(X).ravel(), results=["float32", "int32"]),
    "resize by attributes": one("Resize", IMAGE, method="LINEAR", new_height=9, new_width=4, **NHWC),
    "resize by four sizes": one("Resize", IMAGE, stored([2, 9, 11, 4]), method="NEAREST", **NHWC),
    "resize by four scales": one("Resize", IMAGE, stored([1, 1.5, 2.5, 1]), method="LINEAR", **NHWC),
    "resize by fractions": one("Resize", IMAGE, stored([1.5, 0.7]), method="NEAREST", **NHWC),
    "resize by given sizes": one(
        "Resize", IMAGE, whole(10, 9), method="LINEAR", coordinate_transform_mode="HALF_PIXEL", **NHWC
    ),
    "nearest twice at half pixels": one(
        "Resize", IMAGE, stored([14, 12]), method="NEAREST", coordinate_transform_mode="HALF_PIXEL", **NHWC
    ),
    "resize by a zoom": one("Resize", IMAGE, stored([2]), method="LINEAR", **NHWC),
    "cubic asymmetric": one("Resize", IMAGE, stored([10, 15]), method="CUBIC", cubic_coeff=-0.75, **NHWC),
    "crop and resize": crops(3, 4),
    "crop to one cell": crops(1, 1),
    "pool regions": one(
        "ROIPooling", IMAGE, stored([[1.0, 0, 2, 8, 10], [0, 3, 1, 9, 7]]), pooled_h=2, pooled_w=3, scale=0.5
    ),
    "lrn without numbers": one("LRN", IMAGE, depth_radius=1),
    "nms of one class": one(
        "NonMaxSuppression", np.sort(real(12, 2, 2), 1).reshape(12, 4), real(12), stored(5), stored(0.3), results=INT
    ),
    "space to batch by operands": one("SpaceToBatchND", IMAGE, stored([2, 3]), stored([[1, 0], [0, 3]])),
    "size": one("Size", X, results=INT),
    "expand dims": one("ExpandDims", X, stored([-1])),
    "squeeze all": one("Squeeze", X[:1, :, :1]),
    "reshape by a given shape": one("Reshape", X, whole(0, -1)),
    "stack last": one("Stack", X, OTHER, axis=-1),
    "tile few": one("TileFusion", X, stored([2, 1, 2]), dims=[0, 1, 2]),
    "pad by given pads": one("PadFusion", X, whole(0, 1, 2, 0, 1, 1), constant_value=2.5),
    "pad symmetric": one("PadFusion", X, stored([[1, 0], [2, 3], [0, 2]]), padding_mode="SYMMETRIC"),
    "new axis": masked([1, 0, 1], [3, 0, 3], new_axis_mask=2),
    "shrink": masked([1, 2], [2, 3], shrink_axis_mask=2),
    "slice by given bounds": one("StridedSlice", X, whole(1, 0, 1), whole(3, 3, 5), stored([1, 2, 2]), end_mask=2),
    "slice by given sizes": one("SliceFusion", X, whole(1, 0, 2), whole(-1, 2, 2), axes=[0, 1, 2]),
    "crop": one("Crop", IMAGE, real(2, 4, 3, 2), axis=1, offsets=[2, 1, 1]),
    "split by attribute": one("Split", X, output_num=3, size_splits=[1, 2, -1], axis=2, results=["float32"] * 3),
    "reverse sequence": one("ReverseSequence", X, whole(2, 5, 1, 3), seq_dim=2, batch_dim=1),
    "gather out of range": one("Gather", X, whole(0, 7, -1, -9), stored([1])),
    "embedding lookup": one("EmbeddingLookupFusion", X[0], OTHER[0], whole(1, 6, 3)),
    "scatter nd": one("ScatterNd", whole([0], [2]), X[:2], stored([4, 4, 5])),
    "scatter add": one("TensorScatterAdd", X, whole([0], [2], [0]), OTHER),
    "invert permutation": one("InvertPermutation", whole(2, 0, 3, 1), results=INT),
    "one hot on and off": one("OneHot", whole([0, 3], [1, 2]), stored(4), stored(5.0), stored(-1.0), axis=1),
    "one hot from the end": one("OneHot", whole(0, -1, 9), stored(4), stored([0.0, 1.0]), axis=-1),
    "fill": one("Fill", real(1), stored([2, 3])),
    "zeros like": one("ZerosLike", X),
    "ones like": one("OnesLike", X),
    "range of floats": one("Range", np.array([0.5], np.float32), stored([3.0]), stored([0.75])),
    "lstm both ways": recurrent("LSTM", 4, 2, 2),
    "gru": recurrent("GRU", 3, 1, 1),
    "gru both ways": recurrent("GRU", 3, 2, 1),
    "detections": detections(),
    "detections of few": detections(nms_score_threshold=0.96),
    "detections by class": detections(use_regular_nms=True),
    "detections of two classes each": detections(max_classes_per_detection=2),
}


def _activation(kind, expected, **attributes):
    return one("Activation", X, activation_type=kind, **attributes), expected


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _group_norm():
    groups = IMAGE[:, :6].reshape(2, 3, -1).astype(np.float64)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    scale, offset = real(6, 1, 1), real(6, 1, 1, seed=1)
    sketch = one("GroupNormFusion", IMAGE[:, :6].copy(), stored(scale), stored(offset), num_groups=3)
    return sketch, normal.reshape(2, 6, 6, 4) * scale + offset


COMPUTED = {
    "relu1": _activation("RELU1", X.clip(-1, 1)),
    "softsign": _activation("SOFTSIGN", X / (1 + abs(X))),
    "selu": _activation("SELU", 1.050701 * np.where(X > 0, X, 1.673263 * np.expm1(X))),
    "threshold": _activation("THRESHOLDRELU", np.where(X > 0.5, X, 0), alpha=0.5),
    "sign": _activation("SIGN", np.sign(X)),
    "fast gelu": _activation("FAST_GELU", X * _sigmoid(1.702 * X)),
    "elu op": (one("Elu", X, alpha=0.7), np.where(X > 0, X, 0.7 * np.expm1(X))),
    "leaky op": (one("LeakyRelu", X, negative_slope=0.2), np.where(X > 0, X, 0.2 * X)),
    "clip by operands": (one("Clip", X, stored(-0.5), stored(0.25)), X.clip(-0.5, 0.25)),
    "prelu of rank 3": (one("PReLUFusion", X, stored(OTHER[0, 0])), np.where(X > 0, X, X * OTHER[0, 0])),
    "prelu of each cell": (one("PReLUFusion", X, stored(OTHER[0])), np.where(X > 0, X, X * OTHER[0])),
    "crop at the nearest cells": (
        one("CropAndResize", IMAGE, stored([[0, 0.25, 1, 0.75]]), stored([1]), stored([3, 2]), method="NEAREST"),
        IMAGE[1:, ::3, 1::3],
    ),
    "exp with base": (one("ExpFusion", X, base=2, scale=0.5, shift=1), 2 ** (0.5 * X + 1)),
    "integer add and relu": (
        one("AddFusion", COUNTS, stored(1), activation_type="RELU", results=INT),
        (COUNTS + 1).clip(0),
    ),
    "integer floor division": (one("FloorDiv", COUNTS, stored(4), results=INT), COUNTS // 4),
    "all": (one("All", X > -1, stored([1]), results=BOOL), (X > -1).all(1)),
    "non zero": (one("NonZero", X[0] > 0, results=INT), np.array(np.nonzero(X[0] > 0))),
    "matmul of a vector": (one("MatMulFusion", X, stored(OTHER[0, 0])), X @ OTHER[0, 0]),
    "group norm": _group_norm(),
    "lp norm": (one("LpNormalization", X, axis=1, p=1), X / abs(X).sum(1, keepdims=True)),
    "batch to space by operands": (
        one("BatchToSpaceND", IMAGE, stored([1, 2]), stored([[1, 0], [0, 3]])),
        IMAGE.transpose(1, 2, 0, 3).reshape(1, 7, 12, 4)[:, 1:, :-3],
    ),
    "format transpose": (
        one("FormatTranspose", IMAGE, src_format="NHWC", dst_format="NCHW"),
        IMAGE.transpose(0, 3, 1, 2),
    ),
    "broadcast by attribute": (one("BroadcastTo", X[:1], shape=[2, 3, -1, 5]), np.broadcast_to(X[:1], (2, 3, 4, 5))),
    "rank": (one("Rank", X, results=INT), np.array([3])),
    "ellipsis": (masked([0, 1], [0, 4], ellipsis_mask=1), X[..., 1:4]),
    "every mask": (
        masked(
            [-1, 0, 0, 0, 0],
            [0] * 5,
            [1, 1, 1, -2, 1],
            shrink_axis_mask=1,
            new_axis_mask=18,
            ellipsis_mask=4,
            begin_mask=8,
            end_mask=8,
        ),
        X[-1, None, ..., ::-2, None],
    ),
    "shrink at a given index": (one("StridedSlice", X, whole(-1), whole(0), whole(1), shrink_axis_mask=1), X[-1]),
    "gather on the last axis": (one("Gather", X, whole(4, 0), stored([-1])), X[..., [4, 0]]),
    "sparse to dense": (
        one("SparseToDense", whole([0, 1], [1, 0]), stored([2, 2]), stored([5.0, 6.0]), stored([-1.0])),
        np.array([[-1.0, 5], [6, -1]]),
    ),
    "scatter elements": (
        one("ScatterElements", X[0, :1], whole([3, 0]), OTHER[0, :1, :2], axis=1),
        np.array([[OTHER[0, 0, 1], *X[0, 0, 1:3], OTHER[0, 0, 0], X[0, 0, 4]]]),
    ),
    "segment sum": (one("UnsortedSegmentSum", X, whole(1, -1, 1), stored(2)), np.stack([X[0] * 0, X[0] + X[2]])),
    "upper triangle": (one("Triu", X, stored(1)), np.triu(X, 1)),
    "lower triangle": (one("Tril", X), np.tril(X)),
    "fill v2": (one("FillV2", stored([2, 3]), real(1)), np.full((2, 3), real(1))),
    "linspace": (one("LinSpace", real(1), stored(4.0), stored(5)), np.linspace(real(1)[0], 4, 5)),
    "dropout": (one("Dropout", X), X),
}
