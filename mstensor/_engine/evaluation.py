"""Gives nodes their values."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress

from mstensor._base.errors import InvalidValueError, MSTensorError
from mstensor._engine.outline import outline_of
from mstensor._engine.plans import plan_of
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._ir.node import Node, alias, keep
from mstensor._ir.spec import Spec


def finish(node: Node) -> Node:
    """The result of an op: its node as it is in graph mode, and otherwise one with its value."""
    if not mode.lazy:
        return values([node])[0]
    # An op that happens to need no work must still look like any other.
    return node if node.data is None else alias(node)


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
    outline, leaves = outline_of(roots, (), exact=True)
    refuse_stand_ins(leaves)
    run, aliases, is_private = plan_of(outline)[:3]
    found = run(*[each.data for each in leaves])
    results = []
    for root, data, source, private in zip(
        roots, [found] if len(roots) == 1 else found, aliases, is_private, strict=True
    ):
        result = root.holding(data if source is None else shared_data(leaves[source], root.spec))
        result.private = private and not mode.recording
        results.append(result)
    return results


def shared_data(source: Node, like: Spec) -> object:
    """The memory of `source` for another value to hold, in the shape of `like`."""
    return like.device.reshape(keep(source).data, like.shape)


def refuse_stand_ins(leaves: Sequence[Node]) -> None:
    """Raise if a leaf has no value, as it only stands for a compiled function's argument."""
    if any(each.data is None for each in leaves):
        refuse_in_trace(
            "an op that needs a tensor's value, as evaluate and shapes that depend on data do",
            "return the tensor, and do that outside",
        )
        raise InvalidValueError(
            "expected a tensor with a value, got one that a compiled function kept or gave to another thread: return it"
        )
