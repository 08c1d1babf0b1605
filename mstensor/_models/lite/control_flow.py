"""Follows a `.ms` file's branches and loops while it is translated, which leaves a straight line of ops.

The converter writes each as subgraphs that end by calling the next: PartialFusion binds a subgraph to its arguments,
Switch picks one of two, and Call runs it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import LiteNode, LiteTensor, Subgraph
from mstensor._models.lite.values import LiteValue, apply, concat, unsqueeze

_MOST_STEPS = 20_000  # Also what ends a loop that never would.

_Items: TypeAlias = dict[int, LiteValue]  # A tensor list: those of its items that were set.


class _Lowering(Protocol):
    def add_node(self, node: LiteNode) -> None: ...

    def value(self, tensor: LiteTensor) -> LiteValue: ...

    def set_value(self, tensor: LiteTensor, value: LiteValue) -> None: ...


class _Partial(NamedTuple):
    subgraph: Subgraph
    arguments: Sequence[Any]


def _known(value: LiteValue) -> Any:
    if not value.is_constant:
        raise InvalidValueError(
            "expected control flow that is known on opening, got some that depends on an input or a dynamic shape"
        )
    return value.number()


def _stacked(items: _Items, *shape: LiteValue) -> LiteValue:
    return concat([unsqueeze(items[index], [0]) for index in range(len(items))], 0)


def _unstacked(x: LiteValue, *shape: LiteValue) -> _Items:
    count = x.shape[0]
    if not isinstance(count, int) or count > _MOST_STEPS:
        raise InvalidValueError(f"expected a list of a fixed length up to {_MOST_STEPS}, got the shape {x.shape}")
    return {index: apply("Gather", x, x.constant(index, np.int64)) for index in range(count)}


_FORMS: dict[str, Callable[..., Any]] = {
    "Switch": lambda condition, yes, no: yes if _known(condition) else no,
    "TensorListFromTensor": _unstacked,
    "TensorListGetItem": lambda items, index, *shape: items[_known(index)],
    "TensorListReserve": lambda *sizes: {},
    "TensorListSetItem": lambda items, index, item: {**items, _known(index): item},
    "TensorListStack": _stacked,
}
OPS = frozenset(("Call", "PartialFusion", *_FORMS))


class Unrolling:
    """Hands the lowering each node that computes, as often as it would run."""

    def __init__(self, lowering: _Lowering, subgraphs: Sequence[Subgraph]) -> None:
        self._lowering, self._subgraphs = lowering, subgraphs
        self._others: dict[LiteTensor, _Partial | _Items] = {}
        self._steps = 0

    def run(self) -> None:
        main = self._subgraphs[0]
        self._call(_Partial(main, [self._read(tensor) for tensor in main.inputs]))

    def _call(self, target: _Partial) -> list[Any]:
        while True:
            subgraph, arguments = target
            self._write(subgraph.inputs, arguments)
            for node in subgraph.nodes:
                if (following := self._step(node)) is not None:
                    target = following
                    break
            else:
                return [self._read(tensor) for tensor in subgraph.outputs]

    def _step(self, node: LiteNode) -> _Partial | None:
        """Run a node. A tail call is only returned, since a loop is a long chain of them."""
        self._count(1)
        if node.op not in OPS:
            self._lowering.add_node(node)
            return None
        operands = [self._read(tensor) for tensor in node.inputs]
        if node.op == "PartialFusion":
            results = [_Partial(self._subgraphs[node["sub_graph_index"]], operands)]
        elif node.op == "Call":
            target = _Partial(operands[0].subgraph, [*operands[0].arguments, *operands[1:]])
            if node["is_tail_call"]:
                return target
            results = self._call(target)
        else:
            results = [_FORMS[node.op](*operands)]
            if node.op in ("TensorListFromTensor", "TensorListStack"):  # These add an op for each item.
                self._count(len(operands[0] if node.op == "TensorListStack" else results[0]))
        self._write(node.outputs, results)
        return None

    def _count(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise InvalidValueError(f"expected loops that end within {_MOST_STEPS} ops, got longer ones")

    def _read(self, tensor: LiteTensor) -> Any:
        if tensor in self._others:
            return self._others[tensor]
        return {} if tensor.is_list else self._lowering.value(tensor)

    def _write(self, tensors: Sequence[LiteTensor], items: Sequence[Any]) -> None:
        for tensor, item in zip(tensors, items, strict=True):
            if isinstance(item, LiteValue):
                self._lowering.set_value(tensor, item)
            else:
                self._others[tensor] = item
