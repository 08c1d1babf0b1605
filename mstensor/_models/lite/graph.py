"""A model as both readers give it: the ops of the `.ms` schema over tensors with decoded weights."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, Array, as_dtype
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import MAX_RANK

MAX_BYTES = 2**31 - 1  # Of a tensor, as in Lite, and of a whole model, as in protobuf.


class QuantSteps(NamedTuple):
    """How a quantised tensor's integers stand for real numbers."""

    scale: float
    zero_point: int
    bits: int


@dataclass(eq=False)
class LiteTensor:
    """A constant if it has `data`. Otherwise its type and shape are only what the file declares."""

    name: str = ""
    dtype: np.dtype[Any] | None = None
    shape: tuple[int | None, ...] | None = None
    data: Array | None = None
    steps: QuantSteps | None = None
    is_list: bool = False
    was_quantized: bool = False  # Of a constant, whose `data` is decoded.
    channel_steps: Sequence[QuantSteps] = ()  # What such a constant was decoded with.
    is_labelled_nchw: bool = False

    @property
    def is_float_constant(self) -> bool:
        return self.data is not None and self.data.size > 0 and self.data.dtype.kind == "f" and not self.was_quantized


@dataclass(eq=False)
class LiteNode:
    """An op, whose attributes are read by subscript. Its image operands are NHWC, unless `channels_first`."""

    op: str
    name: str
    attributes: dict[str, Any]
    inputs: list[LiteTensor]
    outputs: list[LiteTensor]
    channels_first: bool = False

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]


class Subgraph(NamedTuple):
    nodes: list[LiteNode]
    inputs: list[LiteTensor]
    outputs: list[LiteTensor]


@dataclass
class LiteGraph:
    """Nodes in the order of execution, unless there are `subgraphs`, of which the first runs and calls the others."""

    nodes: list[LiteNode]
    inputs: list[LiteTensor]
    outputs: list[LiteTensor]
    metadata: dict[str, str]
    channels_first: tuple[bool, bool]  # The custom of its inputs and of its outputs, where the nodes do not tell.
    ops: Counter[str] = field(default_factory=Counter)  # By the file's own names.
    subgraphs: list[Subgraph] = field(default_factory=list)
    tensors: list[LiteTensor] = field(default_factory=list)  # As the file lists them. MindIR lists only its parameters.


def needed(nodes: Sequence[LiteNode], outputs: Iterable[LiteTensor]) -> list[LiteNode]:
    """Those of the nodes, which are in the order of execution, that the outputs depend on."""
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outputs):
            wanted.update(node.inputs)
            kept.append(node)
    return kept[::-1]


def element_type(code: int) -> np.dtype[Any]:
    """The type that a `.ms` type code stands for."""
    return NUMPY_TYPES[as_dtype(code)]


def declared_shape(dims: list[int]) -> tuple[int | None, ...]:
    if len(dims) > MAX_RANK or min(dims, default=0) < -1:
        raise InvalidValueError(f"expected at most {MAX_RANK} dimensions of -1 or more, got {dims[: MAX_RANK + 1]}")
    return tuple(None if length == -1 else length for length in dims)
