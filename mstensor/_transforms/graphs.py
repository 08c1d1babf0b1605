"""Graph mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import overload

from mstensor._engine import evaluation
from mstensor._ir.mode import mode
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor


@contextmanager
def graph_mode() -> Iterator[None]:
    """Within this block, on this thread, results have a shape and a dtype but no value until they are evaluated.

    Evaluating then fuses each run of elementwise ops into one kernel.
    """
    with mode.graph_block():
        yield


@overload
def evaluate(tensor: Tensor, /) -> Tensor: ...
@overload
def evaluate(first: Tensor, second: Tensor, /, *rest: Tensor) -> tuple[Tensor, ...]: ...
@overload
def evaluate(*tensors: Tensor) -> Tensor | tuple[Tensor, ...]: ...
def evaluate(*tensors: Tensor) -> Tensor | tuple[Tensor, ...]:
    """New tensors with the values of `tensors`, whose shared work is done once: one tensor, or a tuple of several."""
    nodes = evaluation.evaluate([operand(each) for each in tensors])
    results = tuple(Tensor(node)._labelled_like(each) for node, each in zip(nodes, tensors, strict=True))
    return results[0] if len(results) == 1 else results
