"""Activations, alone or fused into another op."""

import math
from collections.abc import Callable
from functools import partial

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.rules import check_broadcasts, chosen, per_channel, rule
from mstensor._models.lite.values import LiteValue, apply, apply_many, each, where


def clip(x: LiteValue, low: float, high: float) -> LiteValue:
    return each("Clip", x, low, high)


def _gelu(x: LiteValue, approximate: bool) -> LiteValue:
    # Both are written as ONNX Runtime's fusions expect them.
    if approximate:
        return x * 0.5 * (each("Tanh", (x + each("Pow", x, 3) * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    return x * (each("Erf", x / math.sqrt(2)) + 1) * 0.5


def _hard_sigmoid(x: LiteValue) -> LiteValue:
    return each("HardSigmoid", x, alpha=1 / 6, beta=0.5)


@rule("Activation")
def _activation(node: LiteNode, x: LiteValue) -> LiteValue:
    return x  # All of its work is the fused activation.


def activated(node: LiteNode, x: LiteValue) -> LiteValue:
    """Apply the node's `activation_type`."""
    setting = node.attributes.get
    alpha = float(setting("alpha", 0))
    forms: dict[str, Callable[[LiteValue], LiteValue]] = {
        "NO_ACTIVATION": lambda x: x,
        "LINEAR": lambda x: x,
        "RELU": partial(each, "Relu"),
        "RELU6": lambda x: clip(x, 0, 6),
        "RELU1": lambda x: clip(x, -1, 1),
        "HARD_TANH": lambda x: clip(x.real(), setting("min_val", -1), setting("max_val", 1)).cast(x.dtype),
        "LEAKY_RELU": partial(each, "LeakyRelu", alpha=alpha),
        "THRESHOLDRELU": lambda x: where(each("Greater", x, alpha), x, 0),
        "ELU": partial(each, "Elu", alpha=alpha),
        "SELU": partial(each, "Selu"),
        "SIGMOID": partial(each, "Sigmoid"),
        "TANH": partial(each, "Tanh"),
        "HSIGMOID": _hard_sigmoid,
        "HSWISH": lambda x: x * _hard_sigmoid(x),
        "SWISH": lambda x: x * each("Sigmoid", x),
        "GELU": lambda x: _gelu(x, setting("approximate", False)),
        "FAST_GELU": lambda x: x * each("Sigmoid", x * 1.702),
        "SOFTPLUS": partial(each, "Softplus"),
        "SOFTSIGN": partial(each, "Softsign"),
        "ABS": partial(each, "Abs"),
        "SIGN": partial(each, "Sign"),
    }
    return chosen(node, "activation_type", forms)(x)


@rule("Clip")
def _clip(node: LiteNode, x: LiteValue, low: LiteValue | None = None, high: LiteValue | None = None) -> LiteValue:
    if low is None and high is None:
        return clip(x, node["min"], node["max"])
    x = each("Max", x, low) if low else x
    return each("Min", x, high) if high else x


@rule("Elu")
def _elu(node: LiteNode, x: LiteValue) -> LiteValue:
    return each("Elu", x, alpha=float(node["alpha"]))


@rule("LeakyRelu")
def _leaky_relu(node: LiteNode, x: LiteValue) -> LiteValue:
    return each("LeakyRelu", x, alpha=float(node["negative_slope"]))


@rule("PReLUFusion")
def _prelu(node: LiteNode, x: LiteValue, slope: LiteValue) -> LiteValue:
    if slope.dtype.kind != "f":
        raise InvalidValueError(f"expected a real slope, got {slope.dtype} without quantisation parameters")
    if sum(length != 1 for length in slope.shape) < 2:
        slope = per_channel(node, x, slope)
    if x.wire.shape is not None:
        check_broadcasts("slope", slope, x.shape)
    return each("PRelu", x, slope)


@rule("Softmax", "LogSoftmax")
def _softmax(node: LiteNode, x: LiteValue) -> LiteValue:
    (axis,) = [node["axis"]] if isinstance(node["axis"], int) else node["axis"] or [-1]
    return apply(node.op, x, axis=axis)


@rule("GLU")
def _glu(node: LiteNode, x: LiteValue) -> LiteValue:
    values, gates = apply_many("Split", 2, x, axis=node["axis"])
    return values * each("Sigmoid", gates)
