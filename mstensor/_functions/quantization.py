"""Affine quantisation to signed integers, as NNRt defines it and with ONNX's rounding."""

from collections.abc import Sequence

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, float32, float64, int8, int16
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.records import Quantization, QuantParam, quantized_range
from mstensor._base.shapes import Shape, checked_axis
from mstensor._engine.evaluation import finish, values
from mstensor._ir.node import Node, leaf
from mstensor._ops.elementwise import convert
from mstensor._ops.reductions import MAX, MIN, reduce
from mstensor._ops.term import Term
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor

_SMALLEST_NORMAL_FLOAT32 = 2.0**-126


def quantize(
    t: Tensor, params: QuantParam | Sequence[QuantParam] | None = None, *, axis: int | None = None, num_bits: int = 8
) -> Tensor:
    """A float tensor as `clamp(round(t / scale) + zero_point)`, in int8 up to 8 bits and in int16 above.

    `params` is one parameter for the whole tensor, or one for each index along `axis`. Without it, parameters of
    `num_bits` are calibrated from the values' range, widened to include 0. Halves round to even, and NaN counts as 0.
    """
    node = operand(t)
    if KINDS[node.dtype] != "f":
        raise InvalidTypeError(f"expected a float tensor to quantize, got {node.dtype}")
    if params is None:
        params = _calibrated(node, axis, num_bits)
    quantization = checked_quantization(params, axis, node.shape)
    bits = quantization.params[0].num_bits
    lowest, highest = quantized_range(bits)

    real = convert(node, float64 if node.dtype is float64 else float32)
    # Scale 0 means that everything stands for 0, which is what dividing by infinity gives.
    steps = Term(real) / _along([each.scale or np.inf for each in quantization.params], quantization.axis, real)
    zero_points = _along([each.zero_point for each in quantization.params], quantization.axis, real)
    levels = (steps.isnan().where(0, steps.round()) + zero_points).maximum(lowest).minimum(highest)
    result = _result(convert(levels.node, int8 if bits <= 8 else int16), t)
    result._quantization = quantization
    return result


def dequantize(t: Tensor) -> Tensor:
    """A quantised tensor as the float32 values `(t - zero_point) * scale`."""
    levels = convert(operand(t), float32)
    if t._quantization is None:
        raise InvalidValueError(f"expected a tensor with quant_params, got {t.dtype} of shape {t.shape} with none")
    params, axis = t._quantization
    steps = Term(levels) - _along([each.zero_point for each in params], axis, levels)
    return _result((steps * _along([each.scale for each in params], axis, levels)).node, t)


def checked_quantization(params: QuantParam | Sequence[QuantParam], axis: int | None, shape: Shape) -> Quantization:
    """`params` along `axis`, if they fit `shape`. A lone parameter serves the whole tensor."""
    several = tuple(params) if isinstance(params, Sequence) else (params,)
    for each in several:
        if not isinstance(each, QuantParam):
            raise InvalidTypeError(f"expected a QuantParam or a sequence of them, got {type(each).__name__}")
    if axis is not None:
        axis = checked_axis(axis, len(shape))
    if len(several) == 1:
        return Quantization(several, None)
    if axis is None or not several:
        raise InvalidValueError(f"expected 1 QuantParam, or an axis with one for each index, got {len(several)}")
    if len(several) != shape[axis]:
        raise InvalidValueError(f"expected {shape[axis]} QuantParams for axis {axis} of {shape}, got {len(several)}")
    if len(widths := {each.num_bits for each in several}) > 1:
        raise InvalidValueError(f"expected one num_bits in all the QuantParams, got {sorted(widths)}")
    return Quantization(several, axis)


def check_storage(quantization: Quantization, dtype: DataType) -> None:
    """Refuse a type that cannot hold the quantised values."""
    bits = quantization.params[0].num_bits
    if KINDS[dtype] != "i" or np.iinfo(NUMPY_TYPES[dtype]).bits < bits:
        raise InvalidTypeError(f"expected a signed integer type of {bits} bits or more for quant_params, got {dtype}")


def _calibrated(node: Node, axis: int | None, num_bits: int) -> list[QuantParam]:
    rank = len(node.shape)
    kept = None if axis is None else checked_axis(axis, rank)
    if node.size == 0:
        return [QuantParam(num_bits, 0, 0.0)] * (1 if kept is None else max(node.shape[kept], 1))
    others = [each for each in range(rank) if each != kept]
    extremes = values([reduce(op, node, others, keepdims=True) for op in (MIN, MAX)])
    lows, highs = (node.device.host(each).ravel().tolist() for each in extremes)
    return [_covering(low, high, num_bits) for low, high in zip(lows, highs, strict=True)]


def _covering(low: float, high: float, num_bits: int) -> QuantParam:
    lowest, highest = quantized_range(num_bits)
    if not -np.inf < low <= high < np.inf:
        raise InvalidValueError(f"expected finite values to calibrate on, got a range from {low} to {high}")
    low, high = min(low, 0.0), max(high, 0.0)
    if low == high:
        return QuantParam(num_bits, 0, 0.0)
    # The kernels take the scale as a float32, in which a smaller one would lose its digits.
    scale = max((high - low) / (highest - lowest), _SMALLEST_NORMAL_FLOAT32)
    return QuantParam(num_bits, round(lowest - low / scale), scale)


def _along(numbers: Sequence[float], axis: int | None, like: Node) -> Term | float:
    """One number for each index along `axis`, as an operand that broadcasts against `like`."""
    if axis is None:
        return numbers[0]
    shape = (len(numbers),) + (1,) * (len(like.shape) - axis - 1)
    array = np.array(numbers, NUMPY_TYPES[like.dtype]).reshape(shape)
    return Term(leaf(like.device.adopt(array), shape, like.dtype, like.device))


def _result(node: Node, source: Tensor) -> Tensor:
    result = Tensor(finish(node))
    result.name, result._layout = source.name, source._layout
    return result
