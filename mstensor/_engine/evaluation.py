"""Gives nodes their values. Eager mode is graph mode that evaluates after every op."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

from mstensor._base.data_type import DataType
from mstensor._base.errors import MSTensorError
from mstensor._engine.fusion import schedule
from mstensor._ir.device import Program, Step
from mstensor._ir.mode import mode
from mstensor._ir.node import IDENTITY, LEAF, RESHAPE, Node, keep, unreshaped
from mstensor._ops.structure import TRANSFER
from mstensor._ops.table import Elementwise


def finish(node: Node) -> Node:
    """The result of an op: its node as it is in graph mode, and otherwise one with its value."""
    if not mode.lazy:
        return values([node])[0]
    # An op that happens to need no work must still look like any other.
    return node if node.data is None else Node(IDENTITY, (node,), node.shape, node.dtype, node.device)


def finish_elementwise(node: Node) -> Node:
    """`finish` for an elementwise node that nothing holds yet. If its inputs have values, it is its own schedule."""
    inputs = node.inputs
    if mode.lazy or not node.size:
        return finish(node)
    for each in inputs:
        if each.data is None:
            return finish(node)
    node.data = node.device.elementwise(_single_step(node.op, node.dtype, len(inputs)), node, inputs)
    if not mode.recording:
        node.op, node.inputs, node.private = LEAF, (), True
    return node


def evaluate(roots: Sequence[Node]) -> list[Node]:
    """The values of `roots`, computed along with those that this thread's deferred actions wait for."""
    waiting, mode.deferred = mode.deferred, []
    try:
        results = iter(values([*roots, *(node for each in waiting for node in each.nodes)]))
    except MSTensorError:
        for each in waiting:  # Output that does not depend on the fault must not be lost with it.
            with suppress(MSTensorError):
                each.action(values(each.nodes))
        raise
    wanted = [next(results) for _ in roots]
    with ExitStack() as actions:  # It runs them all, even if one raises.
        for each, nodes in reversed([(each, [next(results) for _ in each.nodes]) for each in waiting]):
            actions.callback(each.action, nodes)
    return wanted


def values(roots: Sequence[Node]) -> list[Node]:
    """New nodes that hold the values of `roots`, which stay as they are."""
    computed = _compute(roots)
    owners = [_memory_owner(root) for root in roots]
    holders = Counter(owners) if len(owners) > 1 else {}
    results = []
    for root, owner in zip(roots, owners, strict=True):
        if root.data is not None:
            results.append(root.holding(keep(root).data))
            continue
        result = root.holding(computed[root].data)
        result.private = owner.data is None and holders.get(owner, 1) == 1 and not mode.recording
        results.append(result)
    return results


def _memory_owner(node: Node) -> Node:
    node = unreshaped(node)
    while node.op is IDENTITY and node.data is None:
        node = unreshaped(node.inputs[0])
    return node


def _compute(roots: Sequence[Node]) -> dict[Node, Node]:
    tasks = schedule(roots)
    last_use = {each: at for at, task in enumerate(tasks) for each in task.inputs}
    last_use.update(dict.fromkeys(roots, len(tasks)))
    computed: dict[Node, Node] = {}
    for at, (node, inputs, program) in enumerate(tasks):
        data = _run(node, [computed.get(each, each) for each in inputs], program)
        computed[node] = Node(LEAF, (), node.shape, node.dtype, node.device, data)
        for each in inputs:
            if last_use[each] == at:
                computed.pop(each, None)
    return computed


def _run(node: Node, inputs: Sequence[Node], program: Program | None) -> Any:
    device = node.device
    if node.op is RESHAPE or node.op is IDENTITY:
        return device.reshape(inputs[0].data, node.shape)
    if node.size == 0:
        return device.empty(node.shape, node.dtype)
    if node.op is TRANSFER:
        return device.adopt(inputs[0].device.host(inputs[0]))
    return device.run(node, inputs) if program is None else device.elementwise(program, node, inputs)


@cache
def _single_step(op: Elementwise, dtype: DataType, operands: int) -> Program:
    return (Step(op, dtype, tuple(range(operands))),)
