"""Single nodes that ONNX's own tests leave out: older opsets, rarer settings, and ONNX Runtime's own ops."""

import numpy as np
from models.importer.running import normal, one_node

CASES = {}
f32, i32, u8, i8 = np.float32, np.int32, np.uint8, np.int8


def case(op, *inputs, tolerance=1e-5, **settings):
    name = op.replace("ms.", "com.microsoft.")
    CASES[f"{op}-{sum(each.startswith(f'{op}-') for each in CASES)}"] = *one_node(name, inputs, **settings), tolerance


def codes(dtype, *shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(0, 128, shape).astype(dtype) - dtype(64 * (dtype is i8))


def coded(dtype, *shape, seed=0):
    return codes(dtype, *shape, seed=seed), f32(0.05 + seed / 100), dtype(3 + seed)


def quantised(op, *inputs, **settings):
    """A rounding at a tie may go either way. Scales and zero points are stored, as a quantiser leaves them."""
    stored = [at for at, each in enumerate(inputs) if at and each is not None]
    case(op, *inputs, tolerance=1, stored=stored, **settings)


pictures, rows = normal(2, 4, 7, 6), normal(2, 3, 8)

# Older opsets.
case("Softmax", pictures, opset=11)
case("LogSoftmax", pictures, opset=11, axis=2)
case("Hardmax", pictures, opset=11)
case("Clip", rows, opset=10, min=-0.5, max=0.25)
case("Pad", rows, opset=10, pads=[0, 1, 2, 0, 2, 1], value=1.5)
case("Pad", pictures, opset=10, pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="reflect")
case("Slice", pictures, opset=9, starts=[1, -4], ends=[100, -1], axes=[1, 2])
case("Split", rows, opset=11, outputs=2, axis=-1, split=[3, 5])
case("Squeeze", normal(1, 3, 1), opset=11, axes=[-1])
case("Unsqueeze", rows, opset=11, axes=[0, -1])
case("ReduceSum", rows, opset=11, axes=[0, 2], keepdims=0)
case("ReduceL2", rows, opset=13, axes=[1])
case("TopK", rows, opset=9, outputs=2, k=3)
case("Upsample", pictures, opset=7, scales=[1.0, 1.0, 2.0, 3.0])
case("Upsample", pictures, f32([1, 1, 2, 1.5]), opset=9, mode="linear")
case("Resize", pictures, f32([1, 1, 0.6, 1.7]), opset=10)
case("Resize", pictures, f32([]), f32([]), [2, 4, 11, 4], opset=11, mode="cubic")
case("Scatter", normal(3, 3), [[1, 0, 2]], normal(1, 3), opset=9)
case("Dropout", rows, opset=10, ratio=0.3)
case("BatchNormalization", pictures, *(abs(normal(4, seed=n)) for n in range(4)), opset=9)
case("GroupNormalization", pictures, normal(4), normal(4, seed=1), num_groups=2)
case("RoiAlign", pictures, f32([[0, 1, 4, 5], [2, 2, 3, 6]]), [1, 0], opset=10, output_height=2, output_width=3)

# Windows.
case("Conv", normal(2, 4, 9), normal(6, 2, 3), normal(6), group=2, dilations=[2], pads=[3, 1], strides=[2])
case("Conv", pictures, normal(8, 1, 3, 3), group=4, auto_pad="SAME_LOWER", strides=[2, 2])
case("Conv", normal(1, 4, 5, 4, 6), normal(6, 2, 2, 3, 2), group=2, pads=[1, 0, 1, 0, 1, 1], strides=[2, 1, 2])
case("ConvTranspose", pictures, normal(4, 3, 3, 2), normal(6), group=2, strides=[2, 3], output_padding=[1, 2])
case("ConvTranspose", normal(1, 2, 5), normal(2, 3, 4), strides=[2], auto_pad="SAME_UPPER")
case("MaxPool", pictures, outputs=2, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1)
case("MaxPool", codes(i8, 1, 2, 5, 5), kernel_shape=[2, 2], pads=[1, 1, 1, 1])
case("AveragePool", pictures, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1, count_include_pad=1)

# Recurrent layers.
for layer, gates, extra in ("RNN", 1, {}), ("GRU", 3, {"linear_before_reset": 1}), ("GRU", 3, {}), ("LSTM", 4, {}):
    weights = normal(2, gates * 3, 4), normal(2, gates * 3, 3), normal(2, gates * 6)
    options = {"outputs": 2 + (layer == "LSTM"), "hidden_size": 3, "direction": "bidirectional", **extra}
    case(layer, normal(5, 3, 4), *weights, i32([5, 2, 4]), normal(2, 3, 3), **options)
case("GRU", normal(140, 1, 2), normal(1, 6, 2) / 2, normal(1, 6, 2, seed=1) / 2, outputs=2, hidden_size=2, clip=0.7)

# Fused float ops.
case("ms.Gelu", rows)
case("ms.BiasGelu", rows, normal(8))
case("ms.FastGelu", rows, normal(8))
case("ms.QuickGelu", rows, alpha=1.5)
case("ms.FusedMatMul", rows, normal(2, 5, 8), alpha=0.5, transB=1)
case("ms.FusedMatMul", normal(3, 2, 8), normal(8, 2, 5), transBatchA=1, transBatchB=1)
case("ms.FusedGemm", normal(3, 8), normal(5, 8), normal(5), transB=1, activation="LeakyRelu", activation_alpha=0.2)
case("ms.FusedConv", pictures, normal(3, 4, 3, 3), normal(3), activation="Clip", activation_params=[0.0, 6.0])
case("ms.SkipLayerNormalization", rows, normal(2, 3, 8, seed=1), *(normal(8, seed=n) for n in range(3)))
case("ms.SkipSimplifiedLayerNormalization", rows, normal(2, 3, 8, seed=1), normal(8), epsilon=1e-6)
case("SimplifiedLayerNormalization", rows, normal(8), epsilon=1e-6)
tables = normal(9, 8), normal(5, 8), normal(2, 8), normal(8), normal(8, seed=1)
tokens, seen = i32([[1, 8, 0], [4, 4, 2]]), i32([[1, 1, 1], [1, 1, 0]])
case("ms.EmbedLayerNormalization", tokens, tokens % 2, *tables, seen, outputs=2)

# Attention.
projection, others = (normal(8, 24) / 3, normal(24)), (normal(2, 3, 8, seed=1), normal(2, 3, 8, seed=2))
cache, angles = (normal(2, 2, 4, 4), normal(2, 2, 4, 4, seed=1)), (np.cos(normal(16, 4)), np.sin(normal(16, 4)))
case("ms.Attention", rows, *projection, seen, num_heads=2)
case("ms.Attention", rows, *projection, i32([3, 2]), None, normal(1, 2, 3, 3), num_heads=2, scale=0.3)
case("ms.Attention", rows, *projection, None, np.stack(cache), outputs=2, num_heads=2, unidirectional=1)
case("ms.MultiHeadAttention", rows, *others, normal(24), seen, num_heads=2)
case("ms.MultiHeadAttention", rows, *others, None, None, None, *cache, outputs=3, num_heads=2, unidirectional=1)
case("ms.MultiHeadAttention", rows, *cache, num_heads=2)
case("ms.RotaryEmbedding", normal(2, 3, 16), [[0, 1, 2], [5, 6, 9]], *angles)
case("ms.RotaryEmbedding", normal(2, 2, 3, 8), [4], *angles, interleaved=1)
heads, long_angles = {"outputs": 3, "num_heads": 4, "kv_num_heads": 2}, [np.tile(each, 2) for each in angles]
past, new = [normal(1, 2, 5, 16, seed=n) for n in range(2)], [normal(1, 3, 32, seed=n) for n in range(2)]
case("ms.GroupQueryAttention", normal(1, 3, 64), *new, None, None, i32([2]), i32(3), **heads)
case("ms.GroupQueryAttention", normal(1, 3, 64), *new, *past, i32([7]), i32(8), *long_angles, do_rotary=1, **heads)
case("ms.GroupQueryAttention", normal(1, 1, 128), None, None, *past, i32([5]), i32(6), local_window_size=3, **heads)

# Quantised layers.
result = f32(0.1), u8(5)
quantised("ms.QLinearAdd", *coded(u8, 2, 8), *coded(u8, 8, seed=1), *result)
quantised("ms.QLinearMul", *coded(i8, 2, 8), *coded(i8, 2, 8, seed=1), f32(0.1), i8(-5))
quantised("ms.QLinearSigmoid", *coded(u8, 2, 8), f32(1 / 256), u8(0))
quantised("ms.QLinearLeakyRelu", *coded(i8, 2, 8), f32(0.1), i8(1), alpha=0.2)
quantised("ms.QLinearSoftmax", *coded(u8, 2, 8), f32(1 / 256), u8(0), axis=-1, attributes={"opset": 13})
quantised("ms.QLinearGlobalAveragePool", *coded(u8, 1, 3, 4, 5), *result, channels_last=1)
quantised("ms.QLinearAveragePool", *coded(u8, 1, 3, 4, 5), *result, kernel_shape=[2, 2])
quantised("ms.QLinearConcat", *result, *coded(u8, 2, 3), *coded(u8, 2, 4, seed=1), axis=1)
quantised("ms.QGemm", *coded(u8, 3, 8), *coded(i8, 5, 8), codes(i32, 5), f32(0.5), u8(128), transB=1)
kernels = codes(i8, 6, 2, 3, 3), abs(normal(6)) / 99, np.zeros(6, i8)
quantised("QLinearConv", *coded(u8, 1, 4, 6, 6), *kernels, f32(0.1), u8(99), codes(i32, 6), group=2, pads=[1, 1, 1, 1])
case("ConvInteger", codes(u8, 1, 3, 6, 6), codes(u8, 4, 3, 3, 3), u8(7), u8(60), pads=[1, 0, 2, 1], strides=[2, 1])
case("ConvInteger", codes(u8, 1, 4, 6, 6), codes(u8, 4, 2, 3, 3), u8(7), group=2, auto_pad="SAME_UPPER", strides=[2, 2])
case("MatMulInteger", codes(u8, 2, 3, 8), codes(i8, 8, 5), u8(9), codes(i8, 5))
case("ms.MatMulIntegerToFloat", codes(u8, 3, 8), codes(i8, 8, 5), f32(0.1), abs(normal(5)), u8(9), None, normal(5))
case("ms.DynamicQuantizeMatMul", rows, codes(i8, 8, 5), f32(0.1), i8(2), normal(5))
packed, sizes = (codes(u8, 5, 3, 8), normal(15)), {"K": 40, "N": 5, "block_size": 16, "bits": 4}
case("ms.MatMulNBits", normal(2, 40), *packed, stored=[1, 2], **sizes)
case("ms.MatMulNBits", normal(2, 40), *packed, codes(u8, 10), None, normal(5), stored=[1, 2, 3], **sizes)

# No indices, and integers whose squares or last digits leave their type or float32.
case("GatherElements", normal(4, 4), np.zeros((4, 0), i32))
case("ScatterElements", normal(4, 1), np.zeros((0, 1), i32), normal(0, 1), axis=1)
case("ReduceL2", i32([[160000008], [-120000007]]), [1])
case("ReduceLogSumExp", np.int64([160000009, -80000004]))
case("ms.FusedConv", pictures, normal(2, 4, 1, 1), normal(2), activation="HardSwish")
softplus = {"activation": "ParametricSoftplus", "activation_alpha": 0.3, "activation_beta": 0.2}
case("ms.FusedGemm", normal(2, 3), normal(3, 3), normal(3), **softplus)
