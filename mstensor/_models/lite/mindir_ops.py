"""MindSpore's own ops, each said in the `.ms` vocabulary.

A form's parameters are the op's operands and attributes, under MindSpore's names and in the order in which version 2.7
passes them. An op that is missing here, and has a rule under its name, is taken as written.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from mstensor._base.dtypes import from_numpy
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteTensor
from mstensor._models.lite.mindir_emitter import Emitter, plain
from mstensor._models.lite.support import training_error

_Form: TypeAlias = Callable[..., Any]
_PADDING_MODES = {"constant": "CONSTANT", "reflect": "REFLECT", "symmetric": "SYMMETRIC"}


def _renamed(op: str, **fixed: Any) -> _Form:
    return lambda emit, *operands: emit(op, *operands, **{**emit.settings, **fixed})


def _activation(kind: str) -> _Form:
    return lambda emit, x, alpha=1.0: emit("Activation", x, activation_type=kind, alpha=alpha)


def _reduction(mode: str) -> _Form:
    def form(
        emit: Emitter, x: LiteTensor, axis: Any = None, keep_dims: bool = False, skip_mode: bool = False
    ) -> LiteTensor:
        if skip_mode and plain(axis) in ((), []):
            return emit("Depend", x)
        return emit("ReduceFusion", x, axis, mode=mode, keep_dims=keep_dims)

    return form


def _typed_reduction(mode: str) -> _Form:
    def form(emit: Emitter, x: LiteTensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> LiteTensor:
        return emit("ReduceFusion", _cast(emit, x, dtype), dim, mode=mode, keep_dims=keepdim)

    return form


def _scaled(op: str) -> _Form:
    return lambda emit, a, b, alpha=1: emit(op, a, b if alpha == 1 else emit("MulFusion", b, alpha))


def _cast(emit: Emitter, x: Any, target: Any = None) -> LiteTensor:
    # The target is a type code, or a tensor without data of that type.
    is_code = isinstance(target, int) or (isinstance(target, LiteTensor) and target.data is not None)
    return emit("Cast", x, target if is_code else int(from_numpy(np.dtype((target or emit.declared[0]).dtype))))


def _divide(emit: Emitter, a: Any, b: Any) -> LiteTensor:
    is_real = not emit.declared or emit.declared[0].dtype is None or emit.declared[0].dtype.kind == "f"
    return emit("DivFusion", emit("QuantDTypeCast", a) if is_real else a, b)


def _convolution(emit: Emitter, x: LiteTensor, weight: LiteTensor) -> LiteTensor:
    settings = emit.settings
    return emit("Conv2DFusion", x, weight, **{"pad_list": settings.get("pad"), **settings})


def _deconvolution(emit: Emitter, x: LiteTensor, weight: LiteTensor, size: Any = None) -> LiteTensor:
    settings = {"pad_list": emit.settings.get("pad"), **emit.settings}
    if str(settings.get("pad_mode")).upper() in ("VALID", "2"):
        # MindSpore asks for a whole stride for each cell, even where the kernel is shorter.
        window = zip(*(settings[name][-2:] for name in ("kernel_size", "dilation", "stride")), strict=True)
        settings["output_paddings"] = [max(stride - (size - 1) * gap - 1, 0) for size, gap, stride in window]
        settings |= {"pad_mode": "PAD", "pad_list": None}
    else:
        settings["output_paddings"] = settings.get("output_padding", (0, 0))[-2:]
    return emit("Conv2dTransposeFusion", x, weight, **settings)


def _pool(op: str) -> _Form:
    def form(
        emit: Emitter, x: LiteTensor, kernel_size: Any, strides: Any, pad_mode: Any, format: Any = None
    ) -> LiteTensor:
        window = {"kernel_size": kernel_size, "strides": strides, "pad_mode": pad_mode, "format": format}
        return emit(op, x, **{**emit.settings, **window})

    return form


def _batch_norm(
    emit: Emitter,
    x: LiteTensor,
    scale: LiteTensor,
    offset: LiteTensor,
    mean: LiteTensor,
    variance: LiteTensor,
    is_training: bool = False,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    format: Any = None,
) -> tuple[LiteTensor, ...]:
    if is_training:
        raise training_error(f"the BatchNorm {emit.name!r} in training mode")
    return emit.several(5, "FusedBatchNorm", x, scale, offset, mean, variance, epsilon=epsilon, format=format)


def _layer_norm(
    emit: Emitter,
    x: LiteTensor,
    gamma: LiteTensor,
    beta: LiteTensor,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> tuple[LiteTensor, ...]:
    return (
        emit("LayerNormFusion", x, gamma, beta, begin_norm_axis=begin_norm_axis, epsilon=epsilon),
        LiteTensor(),
        LiteTensor(),
    )


def _strided_slice(emit: Emitter, x: LiteTensor, begin: Any, end: Any, strides: Any, *masks: int) -> LiteTensor:
    names = "begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"
    return emit("StridedSlice", x, begin, end, strides, **{**emit.settings, **dict(zip(names, masks, strict=False))})


def _gather(emit: Emitter, x: LiteTensor, indices: Any, axis: Any = 0, batch_dims: int = 0) -> LiteTensor:
    if batch_dims:
        raise InvalidValueError(f"expected no batch_dims, got {batch_dims}")
    return emit("Gather", x, indices, axis)


def _product(
    emit: Emitter, a: LiteTensor, b: LiteTensor, transpose_a: bool = False, transpose_b: bool = False
) -> LiteTensor:
    return emit("MatMulFusion", a, b, transpose_a=transpose_a, transpose_b=transpose_b)


def _resize(method: str) -> _Form:
    def form(
        emit: Emitter, x: LiteTensor, size: Any, align_corners: bool = False, half_pixel_centers: bool = False
    ) -> LiteTensor:
        positions = "ALIGN_CORNERS" if align_corners else "HALF_PIXEL" if half_pixel_centers else "ASYMMETRIC"
        return emit("Resize", x, size, method=method, coordinate_transform_mode=positions)

    return form


def _pad(emit: Emitter, x: LiteTensor, paddings: Any, mode: str = "constant") -> LiteTensor:
    return emit("PadFusion", x, paddings=plain(paddings), padding_mode=_PADDING_MODES[mode.lower()])


def _pad_from_last(
    emit: Emitter,
    x: LiteTensor,
    paddings: Any,
    fill: Any = None,
    mode: str = "constant",
    paddings_contiguous: bool = True,
) -> LiteTensor:
    flat = plain(paddings)
    sides = (flat[::2], flat[1::2]) if paddings_contiguous else (flat[: len(flat) // 2], flat[len(flat) // 2 :])
    pairs = list(zip(*sides, strict=True))[::-1]
    return emit("PadFusion", x, tuple(pad for pair in pairs for pad in pair), fill, padding_mode=_PADDING_MODES[mode])


def _joining(op: str) -> _Form:
    def form(emit: Emitter, first: Any, *others: Any) -> LiteTensor:
        # The tensors come in a tuple, which an axis may follow, or one by one.
        parts, rest = (first, others) if isinstance(first, tuple) else ((first, *others), ())
        return emit(op, *parts, axis=rest[0] if rest else emit.settings.get("axis"))

    return form


def _arg_extreme(op: str) -> _Form:
    return lambda emit, x, axis=-1, output_type=None: emit(op, x, axis=axis)


def _extreme_with_value(op: str) -> _Form:
    return lambda emit, x, axis=0, keep_dims=False: emit.several(2, op, x, axis=axis, keep_dims=keep_dims)


def _adaptive_pool(emit: Emitter, x: LiteTensor, output_size: Any) -> LiteTensor:
    sizes = plain(output_size)
    if set(sizes) == {1}:
        return emit("AvgPoolFusion", x, **{"global": True})
    old = (x.shape or ())[2:]
    window = [length // size for length, size in zip(old, sizes, strict=True) if length and length % size == 0]
    if len(window) != 2:
        raise InvalidValueError(f"expected an image that divides into {sizes} windows, got {old}")
    return emit("AvgPoolFusion", x, kernel_size=window, strides=window)


def _flat_pool(
    emit: Emitter, op: str, x: LiteTensor, kernel: Any, strides: Any, pads: Any, ceil_mode: bool
) -> LiteTensor:
    """MindSpore writes a padded pool of images as one of volumes that are one cell deep."""
    if ceil_mode or kernel[-3] != 1:
        raise InvalidValueError(f"expected a window one cell deep without ceil_mode, got {kernel} and {ceil_mode}")
    y = emit(op, emit("Squeeze", x, axis=2), kernel_size=kernel[-2:], strides=strides[-2:], pad=pads)
    return emit("Unsqueeze", y, axis=2)


def _max_pool_3d(
    emit: Emitter, x: LiteTensor, ksize: Any, strides: Any, pads: Any, dilation: Any, ceil_mode: bool
) -> Any:
    if set(dilation) != {1}:
        raise InvalidValueError(f"expected no dilation, got {dilation}")
    return _flat_pool(
        emit, "MaxPoolFusion", x, ksize, strides, np.repeat(pads[1:], 2).tolist(), ceil_mode
    ), LiteTensor()


def _average_pool_3d(
    emit: Emitter, x: LiteTensor, kernel_size: Any, strides: Any, pad_list: Any, ceil_mode: bool
) -> LiteTensor:
    if emit.settings.get("divisor_override"):
        raise InvalidValueError(f"expected no divisor_override, got {emit.settings['divisor_override']}")
    if emit.settings.get("count_include_pad") and emit.settings.get("pad_mode") == "PAD":
        x, pad_list = emit("PadFusion", x, pad_list), (0,) * 6
    return _flat_pool(emit, "AvgPoolFusion", x, kernel_size, strides, pad_list[2:], ceil_mode)


def _tile(emit: Emitter, x: LiteTensor, multiples: Any) -> LiteTensor:
    result = emit("TileFusion", x, multiples)
    emit.nodes[-1].attributes["from_last"] = True
    return result


def _round(emit: Emitter, x: LiteTensor, decimals: int = 0) -> LiteTensor:
    factor = 10.0**decimals
    return emit("DivFusion", emit("Round", emit("MulFusion", x, factor)), factor) if decimals else emit("Round", x)


_ARITHMETIC = {"Add": "AddFusion", "Sub": "SubFusion", "Mul": "MulFusion", "FloorDiv": "FloorDiv", "Pow": "PowFusion"}
_ALIASES = {
    **_ARITHMETIC,
    **{f"Scalar{name}": op for name, op in _ARITHMETIC.items()},
    **dict.fromkeys(("Contiguous", "Identity", "StopGradient", "TensorMove", "TensorToTuple", "identity"), "Depend"),
    **dict.fromkeys(("DynamicShape", "Shape", "TensorShape"), "Shape"),
    **dict.fromkeys(("RemainderTensorScalar", "RemainderTensorTensor", "ScalarMod"), "FloorMod"),
    "BatchMatMulExt": "MatMulFusion",
    "DynamicBroadcastTo": "BroadcastTo",
    "Exp": "ExpFusion",
    "ExpandDimsView": "ExpandDims",
    "Inv": "Reciprocal",
    "L2Normalize": "L2NormalizeFusion",
    "MatMulExt": "MatMulFusion",
    "Muls": "MulFusion",
    "PowTensorScalar": "PowFusion",
    "PReLU": "PReLUFusion",
    "Rint": "Round",
    "Slice": "SliceFusion",
    "TensorAdd": "AddFusion",
    "TensorScatterUpdate": "ScatterNdUpdate",
    "TransposeView": "Transpose",
    "TrilExt": "Tril",
}
_ACTIVATIONS = {
    **{name: name.upper() for name in ("Elu", "GeLU", "Gelu", "HSigmoid", "HSwish", "ReLU", "ReLU6", "SeLU")},
    **{name: name.upper() for name in ("Sigmoid", "Sign", "Softplus", "Softsign", "Tanh")},
    "EluExt": "ELU",
    "FastGeLU": "FAST_GELU",
    "LeakyReLUExt": "LEAKY_RELU",
    "SeLUExt": "SELU",
    "SiLU": "SWISH",
}
_REDUCTIONS = {
    **{name: name for name in ("ReduceAll", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum")},
    "Max": "ReduceMax",
    "Min": "ReduceMin",
    "ReduceAny": "ReduceMax",
}

FORMS: dict[str, _Form] = {
    **{name: _renamed(op) for name, op in _ALIASES.items()},
    **{name: _activation(kind) for name, kind in _ACTIVATIONS.items()},
    **{name: _reduction(mode) for name, mode in _REDUCTIONS.items()},
    **dict.fromkeys(("AddExt", "AddScalar"), _scaled("AddFusion")),
    **dict.fromkeys(("SubExt", "SubScalar"), _scaled("SubFusion")),
    **dict.fromkeys(("Div", "Divs", "ScalarDiv"), _divide),
    **dict.fromkeys(("Cast", "ScalarCast", "ScalarToTensor", "TupleToTensor"), _cast),
    **dict.fromkeys(("BatchMatMul", "MatMul"), _product),
    **dict.fromkeys(("Conv2DBackpropInput", "Conv2DTranspose"), _deconvolution),
    **dict.fromkeys(("MirrorPad", "Pad"), _pad),
    **dict.fromkeys(("ConstantPadND", "PadV3"), _pad_from_last),
    **dict.fromkeys(("ResizeBilinear", "ResizeBilinearV2"), _resize("LINEAR")),
    **dict.fromkeys(("ResizeNearestNeighbor", "ResizeNearestNeighborV2"), _resize("NEAREST")),
    **dict.fromkeys(("Stack", "StackExt"), _joining("Stack")),
    **dict.fromkeys(("BroadcastTo", "BroadcastToView"), lambda emit, x, shape: emit("BroadcastTo", x, shape)),
    **dict.fromkeys(("AdaptiveAvgPool2D", "AdaptiveAvgPool2DExt"), _adaptive_pool),
    "AddN": _joining("AddN"),
    "Argmax": _arg_extreme("ArgMaxFusion"),
    "ArgMaxWithValue": _extreme_with_value("ArgMaxFusion"),
    "Argmin": _arg_extreme("ArgMinFusion"),
    "ArgMinWithValue": _extreme_with_value("ArgMinFusion"),
    "AvgPool": _pool("AvgPoolFusion"),
    "AvgPool3D": _average_pool_3d,
    "BatchNorm": _batch_norm,
    "BiasAdd": lambda emit, x, bias, format=None: emit("BiasAdd", x, bias, format=format),
    "ClampScalar": lambda emit, x, low, high: emit("Clip", x, x if low is None else low, high),
    "Concat": _joining("Concat"),
    "Conv2D": _convolution,
    "CumSum": lambda emit, x, axis, exclusive=0, reverse=0: emit(
        "CumSum", x, axis, exclusive=exclusive, reverse=reverse
    ),
    "Dense": lambda emit, x, weight, bias=None: emit("MatMulFusion", x, weight, bias, transpose_b=True),
    "Dropout": lambda emit, x, *settings: emit.several(2, "Dropout", x),
    "Fill": lambda emit, dtype, shape, value: _cast(emit, emit("Fill", value, shape), dtype),
    "Gather": _gather,
    "GeluExt": lambda emit, x, tanh=0: emit("Activation", x, activation_type="GELU", approximate=tanh in (1, "tanh")),
    "GLU": lambda emit, x, axis=-1: emit("GLU", x, axis=axis),
    "GroupNorm": lambda emit, x, groups, gamma, beta, eps: emit.several(
        3, "GroupNormFusion", x, gamma, beta, num_groups=groups, epsilon=eps
    ),
    "LayerNorm": _layer_norm,
    "LayerNormExt": lambda emit, x, shape, gamma, beta, eps: _layer_norm(emit, x, gamma, beta, -len(shape), 0, eps),
    "LogSoftmax": lambda emit, x, axis=-1: emit("LogSoftmax", x, axis=axis),
    "MaskedFill": lambda emit, x, mask, value: emit("Where", mask, value, x),
    "MaxPool": _pool("MaxPoolFusion"),
    "MaxPool3DWithArgmax": _max_pool_3d,
    "MeanExt": _typed_reduction("ReduceMean"),
    "Mish": lambda emit, x: emit("MulFusion", x, _activation("TANH")(emit, _activation("SOFTPLUS")(emit, x))),
    "NonZero": _renamed("Where"),
    "OneHot": lambda emit, indices, depth, on, off, axis=-1: emit("OneHot", indices, depth, on, off, axis=axis),
    "Ones": lambda emit, shape, dtype=None: _cast(emit, emit("Fill", 1, shape), dtype),
    "Range": lambda emit, start, limit, step, maxlen=None: emit("Range", start, limit, step),
    "ReverseV2": lambda emit, x, axis: emit("ReverseV2", x, axis=axis),
    "Round": _round,
    "Softmax": lambda emit, x, axis=-1: emit("Softmax", x, axis=axis),
    "Split": lambda emit, x, axis=0, output_num=1: emit.several(len(emit.declared), "Split", x, axis=axis),
    "SplitV": lambda emit, x, size_splits, split_dim: emit.several(
        len(emit.declared), "Split", x, size_splits, axis=split_dim
    ),
    "SplitWithSize": lambda emit, x, sizes, dim=0: emit.several(len(emit.declared), "Split", x, sizes, axis=dim),
    "Squeeze": lambda emit, x, axis=None: emit("Squeeze", x, axis=axis),
    "StridedSlice": _strided_slice,
    "SumExt": _typed_reduction("ReduceSum"),
    "TensorToScalar": lambda emit, x: emit("Reshape", x, ()),
    "Tile": _tile,
    "TopK": lambda emit, x, k, sorted=True: emit.several(2, "TopKFusion", x, k, sorted=sorted),
    "Triu": lambda emit, x, diagonal=0: emit("Triu", x, diagonal),
    "Tril": lambda emit, x, diagonal=0: emit("Tril", x, diagonal),
    "Zeros": lambda emit, shape, dtype=None: _cast(emit, emit("Fill", 0, shape), dtype),
}
