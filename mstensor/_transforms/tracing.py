"""Runs a function once on stand-ins, and turns what it did into a plan."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from mstensor._base.errors import InvalidTypeError
from mstensor._base.trees import branch_of
from mstensor._engine.evaluation import refuse_stand_ins
from mstensor._engine.outline import outline_of
from mstensor._engine.plans import Plan, plan_of
from mstensor._engine.settings import UnkeyedError, key_of
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, given, in_order
from mstensor._ir.spec import Spec
from mstensor._tensor.labels import OUTSIDE
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.capturing import LABELS, Capturer, Captures

Rebuild: TypeAlias = Callable[[Sequence[Tensor]], Any]


class Trace(NamedTuple):
    """The plan's leaves are the arguments, then the captured tensors that it reads, then `constants`."""

    plan: Plan
    captures: Captures | None
    constants: Sequence[Node]
    results: Sequence[tuple[Spec, dict[str, object]]]  # With the labels that are not the default.
    rebuild: Rebuild


def trace(
    call: Callable[[Sequence[Tensor]], Any], arguments: Sequence[tuple[Node, Tensor]]
) -> tuple[Trace, Sequence[Node]]:
    """What `call` does with tensors like `arguments`, and the values that it found in the captured tensors."""
    stand_ins = [given(node.spec) for node, _ in arguments]
    tensors = [Tensor(node)._labelled_like(like) for node, (_, like) in zip(stand_ins, arguments, strict=True)]
    for each in tensors:
        each.name, each._home = "", OUTSIDE
    outputs: list[Tensor] = []
    mode.capture = capturer = Capturer()
    try:
        with mode.set(lazy=True, recording=False):
            rebuild = _rebuilder(call(tensors), outputs)
            roots = [each._kept() for each in outputs]
    finally:
        mode.capture = None
    results = [(root.spec, _own_labels(each)) for root, each in zip(roots, outputs, strict=True)]
    outputs.clear()  # Or they would count as tensors that the function kept.

    captures, captured, found = capturer.finish(_downstream(stand_ins, roots))
    outline, leaves = outline_of(roots, [*stand_ins, *captured], exact=False)
    count = len(captures.read)
    constants = [*found[count:], *leaves[len(stand_ins) + len(captured) :]]
    refuse_stand_ins(constants)
    return Trace(plan_of(outline), captures if any(captures) else None, constants, results, rebuild), found[:count]


def _own_labels(tensor: Tensor) -> dict[str, object]:
    return {name: value for name in ("name", *LABELS) if (value := getattr(tensor, name)) != getattr(Tensor, name)}


def _downstream(sources: Sequence[Node], roots: Sequence[Node]) -> set[Node]:
    found = set(sources)
    for node in in_order(roots, lambda each: each.data is not None):
        if not found.isdisjoint(node.inputs):
            found.add(node)
    return found


def _rebuilder(tree: Any, outputs: list[Tensor]) -> Rebuild:
    """Gives a tree like this from tensors in the order that they are added to `outputs`."""
    if isinstance(tree, Tensor):
        outputs.append(tree)
        return itemgetter(len(outputs) - 1)
    if (branch := branch_of(tree)) is not None:
        make, parts = branch.make, [_rebuilder(each, outputs) for each in branch.parts]
        return lambda tensors: make([rebuild(tensors) for rebuild in parts])
    try:
        key_of(tree)
    except UnkeyedError:
        raise InvalidTypeError(
            "compile expected a result of tensors, numbers, text and None, in lists, tuples, dicts and dataclasses, "
            f"got {type(tree).__name__}"
        ) from None
    return lambda _: tree
