"""Elementwise arithmetic, comparisons and casts."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from mstensor._models.lite.graph import LiteNode, element_type
from mstensor._models.lite.ops.rules import RULES, Rule, chosen, per_channel, rule
from mstensor._models.lite.values import LiteValue, each, promoted, reshape, unsqueeze, where


def computed_in(dtype: np.dtype[np.generic]) -> np.dtype[np.generic]:
    """Lite computes float16 in float32 on a CPU, and so do we."""
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def _logical(op: str, *operands: LiteValue) -> LiteValue:
    return each(op, *(operand.cast(np.bool_) for operand in operands)).cast(operands[0].dtype)


def _floor_div(a: LiteValue, b: LiteValue) -> LiteValue:
    a, b = promoted([a, b])
    return each("Floor", a / b) if a.dtype.kind == "f" else a // b


def _floor_mod(a: LiteValue, b: LiteValue) -> LiteValue:
    a, b = promoted([a, b])
    return a - _floor_div(a, b) * b if a.dtype.kind == "f" else a % b


def _square(x: LiteValue) -> LiteValue:
    return x * x


def _rounded(op: str, x: LiteValue) -> LiteValue:
    return each(op, x) if x.dtype.kind == "f" else x


def _log1p(x: LiteValue) -> LiteValue:
    # The quotient makes up for what the sum rounded away.
    total = x + 1
    rounding = where(each("Equal", total, x), 1, each("Min", x / (total - 1), 2))  # Infinity would give NaN.
    return where(each("Equal", total, 1), x, each("Log", total) * rounding)


_SAME_NAME = "Abs", "Cos", "Equal", "Erf", "Greater", "Less", "Log", "Neg", "Reciprocal", "Sin", "Sqrt"
_RENAMED = {
    "AddFusion": "Add",
    "SubFusion": "Sub",
    "MulFusion": "Mul",
    "DivFusion": "Div",
    "RealDiv": "Div",
    "Maximum": "Max",
    "Minimum": "Min",
    "GreaterEqual": "GreaterOrEqual",
    "LessEqual": "LessOrEqual",
    **{op: op for op in _SAME_NAME},
}
_WITHOUT_ATTRIBUTES: dict[str, Callable[..., LiteValue]] = {
    **{op: partial(each, onnx_op) for op, onnx_op in _RENAMED.items()},
    **{f"Logical{op}": partial(_logical, op) for op in ("And", "Or", "Not")},
    **{op: partial(_rounded, op) for op in ("Ceil", "Floor", "Round")},
    "AddN": lambda *terms: reduce(LiteValue.__add__, terms),
    "FloorDiv": _floor_div,
    "FloorMod": _floor_mod,
    "IsFinite": lambda x: each("Less", each("Abs", x.real()), math.inf),
    "Log1p": _log1p,
    "Mod": partial(each, "Mod", fmod=1),
    "NotEqual": lambda a, b: each("Not", each("Equal", a, b)),
    "Rsqrt": lambda x: each("Reciprocal", each("Sqrt", x)),
    "Square": _square,
    "SquaredDifference": lambda a, b: _square(a - b),
    # Quantised tensors are carried as the real numbers that they stand for, so these two have nothing left to do.
    "QuantDTypeCast": LiteValue.real,
    "DynamicQuant": LiteValue.real,
}


def _ignoring_node(function: Callable[..., LiteValue]) -> Rule:
    return lambda node, *operands: function(*operands)


RULES.update({op: _ignoring_node(function) for op, function in _WITHOUT_ATTRIBUTES.items()})


@rule("Assert", "Depend", "Dropout")
def _identity(node: LiteNode, x: LiteValue, *others: LiteValue) -> LiteValue:
    return x


@rule("Eltwise")
def _eltwise(node: LiteNode, *operands: LiteValue) -> LiteValue:
    return reduce(partial(each, chosen(node, "mode", {"PROD": "Mul", "SUM": "Add", "MAXIMUM": "Max"})), operands)


def _scaled_and_shifted(node: LiteNode, x: LiteValue) -> LiteValue:
    x = x if node["scale"] == 1 else x * node["scale"]
    return x if node["shift"] == 0 else x + node["shift"]


@rule("PowFusion")
def _power(node: LiteNode, x: LiteValue, exponent: LiteValue) -> LiteValue:
    return each("Pow", _scaled_and_shifted(node, x), exponent)


@rule("ExpFusion")
def _exp(node: LiteNode, x: LiteValue) -> LiteValue:
    x = _scaled_and_shifted(node, x.real())
    return each("Exp", x if node["base"] == -1 else x * math.log(node["base"]))


@rule("ScaleFusion")
def _scale(node: LiteNode, x: LiteValue, scale: LiteValue, offset: LiteValue | None = None) -> LiteValue:
    def from_axis(numbers: LiteValue) -> LiteValue:
        return unsqueeze(numbers, range(numbers.rank, x.rank - x.axis(node["axis"])))

    scaled = x * from_axis(scale)
    return scaled + from_axis(offset) if offset else scaled


@rule("BiasAdd")
def _bias_add(node: LiteNode, x: LiteValue, bias: LiteValue) -> LiteValue:
    return x + (per_channel(node, x, bias) if bias.rank == 1 else bias)


@rule("Cast")
def _cast(node: LiteNode, x: LiteValue, code: LiteValue | None = None) -> LiteValue:
    return x.cast(computed_in(element_type(code.number()) if code else np.dtype(node.outputs[0].dtype)))


@rule("Select")
def select(node: LiteNode, condition: LiteValue, yes: LiteValue, no: LiteValue) -> LiteValue:
    if condition.rank == 1 < yes.rank and condition.shape[0] == yes.shape[0] != yes.shape[-1]:
        condition = reshape(condition, [-1, *[1] * (yes.rank - 1)])  # TensorFlow's, which picks whole rows.
    return where(condition, yes, no)
