"""The table of rules, and what the families share."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.builder import Dims
from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.values import LiteValue, reshape

# A rule takes the node and then its operands, and gives its results. The caller applies any fused activation.
Rule: TypeAlias = Callable[..., LiteValue | Sequence[LiteValue]]
RULES: dict[str, Rule] = {}
TRAINING_RULES: dict[str, Rule] = {}  # Those that only a training graph may hold.
IMAGE_OPS: set[str] = set()  # Those whose first operand and result are images in the node's layout.

_R = TypeVar("_R", bound=Rule)
_T = TypeVar("_T")


def rule(*ops: str, image: bool = False) -> Callable[[_R], _R]:
    def register(function: _R) -> _R:
        RULES.update(dict.fromkeys(ops, function))
        IMAGE_OPS.update(ops if image else ())
        return function

    return register


def training_rule(*ops: str) -> Callable[[_R], _R]:
    def register(function: _R) -> _R:
        TRAINING_RULES.update(dict.fromkeys(ops, function))
        return function

    return register


def chosen(node: LiteNode, attribute: str, options: dict[str, _T]) -> _T:
    if node[attribute] not in options:
        raise InvalidValueError(f"expected one of {', '.join(options)} as {attribute}, got {node[attribute]}")
    return options[node[attribute]]


def check_shape(what: str, value: LiteValue, shape: Dims) -> None:
    """For the operands that ONNX leaves unchecked until it runs. Only lengths that are known can differ."""
    pairs = zip(value.of_rank(len(shape)).shape, shape, strict=True)
    if any(isinstance(actual, int) and isinstance(length, int) and actual != length for actual, length in pairs):
        raise InvalidValueError(f"expected the shape {shape} for the {what}, got {value.shape}")


def check_broadcasts(what: str, value: LiteValue, shape: Dims) -> None:
    tail = zip(value.shape[::-1], shape[::-1], strict=False)
    check_shape(what, value, tuple(1 if actual == 1 else length for actual, length in tail)[::-1])


def to_channels_first(node: LiteNode, x: LiteValue) -> LiteValue:
    return x if node.channels_first else x.transposed(0, -1, *range(1, x.rank - 1))


def from_channels_first(node: LiteNode, x: LiteValue) -> LiteValue:
    return x if node.channels_first else x.transposed(0, *range(2, x.rank), 1)


def per_channel(node: LiteNode, x: LiteValue, numbers: LiteValue) -> LiteValue:
    """A number for each channel, shaped to broadcast over `x`."""
    return reshape(numbers, [-1, *[1] * (x.rank - 2 if node.channels_first else 0)])
