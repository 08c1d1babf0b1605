"""The backward ops of a training graph. Most are the forward op's rule, which our engine differentiates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.normalization import standardized
from mstensor._models.lite.ops.reductions import reduced
from mstensor._models.lite.ops.rules import RULES, check_shape, chosen, training_rule
from mstensor._models.lite.schema import defaults
from mstensor._models.lite.values import Integer, LiteValue, apply, each, reshape, where

_LAYER_NORM_EPSILON = 1e-12  # Lite's own. The backward op stores none.


def pulled_back(function: Callable[..., LiteValue], dy: LiteValue, *operands: LiteValue) -> list[LiteValue]:
    """The gradient for each operand, if that of the function's result is `dy`. One that nobody reads costs nothing."""
    builder = dy.builder
    variables = [replace(x, wire=builder.add_own("Variable", x.wire)) for x in operands]
    y = function(*variables)
    check_shape("gradient of the result", dy, y.shape)
    dy = dy.transposed(*y.in_stored_order(range(y.rank))) if y.order else dy
    return [replace(x, wire=builder.add_own("Gradient", x.wire, y.wire, dy.settled())) for x in variables]


def _forward(op: str, node: LiteNode, **attributes: Any) -> Callable[..., LiteValue]:
    """The rule of the op whose gradient the node is."""
    settings = {name: node.attributes.get(name, absent) for name, absent in defaults(op).items()} | attributes
    rule: Any = RULES[op]
    return lambda *operands: rule(replace(node, op=op, attributes=settings), *operands)


def _zeros(context: LiteValue, shape: Sequence[Integer]) -> LiteValue:
    return apply("Expand", context.constant(0), shape).of_rank(len(shape))


def _image_zeros(context: LiteValue, shape: Sequence[Integer]) -> LiteValue:
    """NHWC zeros that lie as NCHW, so that neither they nor their gradient are transposed."""
    return _zeros(context, [shape[0], shape[3], shape[1], shape[2]]).transposed(0, 2, 3, 1)


def _convolution(node: LiteNode) -> Callable[..., LiteValue]:
    """MindSpore pads strides and dilations out to four items with ones, which its versions put at either end."""
    dilation = node["dilation"] or [1, 1]
    dilation = dilation[:2] if set(dilation[:2]) != {1} else dilation[-2:]
    return _forward("Conv2DFusion", node, stride=node["stride"][-2:], dilation=dilation, group=max(node["group"], 1))


@training_rule("Conv2DBackpropInputFusion")
def _convolution_of_input(node: LiteNode, dy: LiteValue, weight: LiteValue, shape: LiteValue) -> LiteValue:
    sizes = shape.integers()
    size = sizes[2:] if node.inputs[2].is_labelled_nchw or sizes[3] != _channels(node, weight) else sizes[1:3]
    x = _image_zeros(dy, [dy.length(0), *size, _channels(node, weight)])
    return pulled_back(_convolution(node), dy, x, weight)[0]


def _channels(node: LiteNode, weight: LiteValue) -> Integer:
    channels: Integer = weight.length(3) * max(node["group"], 1)
    return channels


@training_rule("Conv2DBackpropFilterFusion")
def _convolution_of_filter(node: LiteNode, dy: LiteValue, x: LiteValue, shape: LiteValue | None = None) -> LiteValue:
    weight = _image_zeros(dy, [dy.length(3), *node["kernel_size"][-2:], x.length(3) // max(node["group"], 1)])
    return pulled_back(_convolution(node), dy, x, weight)[1]


@training_rule("MaxPoolGrad", "AvgPoolGrad")
def _pool(node: LiteNode, x: LiteValue, y: LiteValue, dy: LiteValue) -> LiteValue:
    return pulled_back(_forward(node.op.replace("Grad", "Fusion"), node), dy, x)[0]


@training_rule("ResizeGrad")
def _resize(node: LiteNode, dy: LiteValue, original: LiteValue) -> LiteValue:
    """`original` is the image, or its height and width."""
    size = original.lengths()[1:3] if original.rank == 4 else original.integers()
    settings = {"new_height": dy.length(1), "new_width": dy.length(2)}
    positions = "ALIGN_CORNERS" if node["align_corners"] else "ASYMMETRIC"
    resize = _forward("Resize", node, coordinate_transform_mode=positions, **settings)
    return pulled_back(resize, dy, _image_zeros(dy, [dy.length(0), *size, dy.length(3)]))[0]


@training_rule("StridedSliceGrad")
def _strided_slice(node: LiteNode, dy: LiteValue, shape: LiteValue, *bounds: LiteValue) -> LiteValue:
    cut = _forward("StridedSlice", node)
    return pulled_back(lambda x: cut(x, *bounds), dy, _zeros(dy, shape.integers()))[0]


@training_rule("BatchNormGrad")
def _batch_norm(
    node: LiteNode, dy: LiteValue, x: LiteValue, scale: LiteValue, *statistics: LiteValue
) -> list[LiteValue]:
    def normalized(x: LiteValue, scale: LiteValue, offset: LiteValue) -> LiteValue:
        if node["is_training"] or "FusedBatchNormGrad" in node.name:
            return standardized(x, list(range(x.rank - 1)), node["epsilon"]) * scale + offset
        mean, variance = (reshape(each, [x.length(-1)]) for each in statistics[:2])
        return (x - mean) / each("Sqrt", variance + node["epsilon"]) * scale + offset

    scale = reshape(scale, [-1])
    return pulled_back(normalized, dy, x, scale, _zeros(scale, scale.lengths()))


@training_rule("LayerNormGrad")
def _layer_norm(
    node: LiteNode, x: LiteValue, dy: LiteValue, variance: LiteValue, mean: LiteValue, gamma: LiteValue
) -> list[LiteValue]:
    def normalized(x: LiteValue, gamma: LiteValue, beta: LiteValue) -> LiteValue:
        return standardized(x, list(range(x.axis(node["begin_norm_axis"]), x.rank)), _LAYER_NORM_EPSILON) * gamma + beta

    return pulled_back(normalized, dy, x, gamma, _zeros(gamma, gamma.lengths()))


_ARITHMETIC = {
    "AddGrad": LiteValue.__add__,
    "SubGrad": LiteValue.__sub__,
    "MulGrad": LiteValue.__mul__,
    "DivGrad": LiteValue.__truediv__,
}


@training_rule(*_ARITHMETIC)
def _arithmetic(node: LiteNode, dy: LiteValue, a: LiteValue, b: LiteValue) -> list[LiteValue]:
    return pulled_back(_ARITHMETIC[node.op], dy, a, b)


@training_rule("MaximumGrad", "MinimumGrad")
def _extreme(node: LiteNode, a: LiteValue, b: LiteValue, dy: LiteValue) -> list[LiteValue]:
    """A tie goes to the second operand."""
    is_first = each("Greater" if node.op == "MaximumGrad" else "Less", a, b)
    return pulled_back(lambda a, b: where(is_first, a, b), dy, a, b)


@training_rule("ActivationGrad")
def _activation(node: LiteNode, dy: LiteValue, x: LiteValue) -> LiteValue:
    """MindSpore passes the result in place of `x` for RELU, ELU, SIGMOID and TANH, and for the last two it is first."""

    def between(low: float, high: float) -> LiteValue:
        return each("And", each("Greater", x, low), each("Less", x, high))

    def gelu() -> LiteValue:
        density = each("Exp", x * x * -0.5) / math.sqrt(2 * math.pi)
        return dy * ((each("Erf", x / math.sqrt(2)) + 1) * 0.5 + x * density)

    forms: dict[str, Callable[[], LiteValue]] = {
        "RELU": lambda: where(each("Greater", x, 0), dy, 0),
        "RELU6": lambda: where(each("And", each("Greater", x, 0), each("LessOrEqual", x, 6)), dy, 0),
        "LEAKY_RELU": lambda: where(each("Greater", x, 0), dy, dy * node["alpha"]),
        "ELU": lambda: where(each("Greater", x, 0), dy, dy * (x + (node["alpha"] or 1))),
        "SIGMOID": lambda: x * dy * (1 - dy),
        "TANH": lambda: x * (1 - dy * dy),
        "HSIGMOID": lambda: where(between(-3, 3), dy / 6, 0),
        "HSWISH": lambda: where(between(-3, 3), dy * (x / 3 + 0.5), where(each("Greater", x, 0), dy, 0)),
        "SOFTPLUS": lambda: dy * each("Sigmoid", x),
        "GELU": gelu,
    }
    return chosen(node, "activation_type", forms)()


_OF_ELEMENTS: dict[str, Callable[..., LiteValue]] = {
    "AbsGrad": lambda x, dy: each("Sign", x) * dy,
    "LogGrad": lambda dy, x: dy / x,
    "NegGrad": lambda dy: -dy,
    "RsqrtGrad": lambda y, dy: y * y * y * dy * -0.5,
    "SqrtGrad": lambda y, dy: dy * 0.5 / y,
}


@training_rule(*_OF_ELEMENTS)
def _of_elements(node: LiteNode, *operands: LiteValue) -> LiteValue:
    return _OF_ELEMENTS[node.op](*operands)


@training_rule("PowerGrad")
def _power(node: LiteNode, dy: LiteValue, x: LiteValue) -> LiteValue:
    scale, shift, power = (float(node[name]) for name in ("scale", "shift", "power"))
    return dy * each("Pow", x * scale + shift, power - 1) * (scale * power)


@training_rule("BiasAddGrad")
def _bias(node: LiteNode, dy: LiteValue) -> LiteValue:
    return reshape(reduced("ReduceSum", dy, range(dy.rank - 1)), [-1])


@training_rule("FlattenGrad")
def _flatten(node: LiteNode, dy: LiteValue, shape: LiteValue) -> LiteValue:
    return reshape(dy, shape.integers())


@training_rule("TrainingDropout")
def _dropout(node: LiteNode, x: LiteValue, generator: LiteValue) -> list[LiteValue]:
    chances = replace(x, wire=x.builder.add_own("Uniform", x.wire, generator.wire))
    mask = each("Less", chances, node["keep_prob"]).cast(np.float32)
    return [generator + generator.constant([0, 0, 1, 0]), _dropped(node, x, mask), mask]  # The third word counts draws.


@training_rule("DropoutGrad")
def _dropped(node: LiteNode, x: LiteValue, mask: LiteValue) -> LiteValue:
    if not 0 < node["keep_prob"] <= 1:
        raise InvalidValueError(f"expected a keep_prob above 0 and up to 1, got {node['keep_prob']}")
    return x * mask / float(node["keep_prob"])
