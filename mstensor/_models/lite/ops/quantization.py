"""Fully quantised graphs, as QuantizeLinear and DequantizeLinear, of which ONNX Runtime makes integer kernels."""

from dataclasses import replace

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode, LiteTensor
from mstensor._models.lite.values import LiteValue, apply

_CLAMPS = {"RELU": (0, np.inf), "RELU6": (0, 6), "RELU1": (-1, 1)}


def _unsigned_steps(tensor: LiteTensor) -> tuple[float, int]:
    """The scale, and the zero point as uint8's, which is the type that has the fast kernels."""
    scale, zero_point, _ = tensor.steps or (0, 0, 0)
    zero_point += 128 * (tensor.dtype == np.int8)
    if not (0 < np.float32(scale) < np.inf and 0 <= zero_point <= 255):
        raise InvalidValueError(
            f"expected a positive scale and a zero point of its type for the tensor {tensor.name!r}, got {tensor.steps}"
        )
    return scale, zero_point


def on_steps(value: LiteValue, tensor: LiteTensor) -> LiteValue:
    """The value, rounded to what a quantised tensor can hold."""
    if tensor.steps is None or value.dtype.kind != "f":
        return value
    scale, zero_point = _unsigned_steps(tensor)
    steps = value.constant(scale, np.float32), value.constant(zero_point, np.uint8)
    rounded = apply("DequantizeLinear", apply("QuantizeLinear", value.stored.cast(np.float32), *steps), *steps)
    return replace(rounded, wire=replace(rounded.wire, step=scale)).like(value)


def is_clamped_by_steps(node: LiteNode, tensor: LiteTensor) -> bool:
    """Whether the node's activation only cuts off what the quantised result cannot hold anyway."""
    if tensor.steps is None or node.attributes.get("activation_type") not in _CLAMPS:
        return False
    (low, high), (scale, zero_point) = _CLAMPS[node["activation_type"]], _unsigned_steps(tensor)
    return bool(low / scale < 0.5 - zero_point and high / scale > 254.5 - zero_point)


def as_integers(
    node: LiteNode, x: LiteValue, weight: LiteValue, bias: LiteValue | None, axis: int
) -> tuple[LiteValue, LiteValue | None]:
    """The constants of a product between quantised tensors, as the integers that they were decoded from.

    `axis` is the weight's axis of output channels. Constants that such integers do not give back stay as they are.
    """
    steps = node.inputs[1].channel_steps
    if not (steps and x.wire.step and node.outputs[0].steps and weight.is_constant and (not bias or bias.is_constant)):
        return weight, bias
    real, scales = weight.array(), np.array([each.scale for each in steps], np.float32)
    if len(steps) not in (1, real.shape[axis]) or (bias and bias.shape != (real.shape[axis],)):
        return weight, bias
    zero_points = np.array([each.zero_point for each in steps])
    along = [-1 if each == axis else 1 for each in range(real.ndim)]
    codes = real / scales.reshape(along) + zero_points.reshape(along).astype(np.float32)
    shift = 128 if max(codes.max(), zero_points.max()) > 127.5 else 0  # From uint8.
    bias_scales = np.float32(x.wire.step) * scales
    sums = np.rint(bias.array() / bias_scales) if bias else np.zeros(1)
    fits = all(each.min() - shift > -128.5 and each.max() - shift < 127.5 for each in (codes, zero_points))
    if not (fits and abs(codes - np.rint(codes)).max() < 1e-2 and abs(sums).max() < 2**31):
        return weight, bias

    def decoded(data: Array, dtype: type[np.generic], scale: Array, zero_point: Array, axis: int) -> LiteValue:
        shape = () if len(steps) == 1 else (-1,)
        settings = x.constant(scale.reshape(shape), np.float32), x.constant(zero_point.reshape(shape), dtype)
        return apply("DequantizeLinear", x.constant(data, dtype), *settings, axis=axis)

    weight = decoded(np.rint(codes) - shift, np.int8, scales, zero_points - shift, axis)
    return weight, bias and decoded(sums, np.int32, bias_scales, zero_points * 0, 0)
