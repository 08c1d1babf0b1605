"""Runs a function once on stand-ins, and turns what it did into a plan."""

from collections.abc import Callable, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, TypeAlias

from mstensor._base.errors import InvalidTypeError
from mstensor._base.trees import maker_of
from mstensor._engine.evaluation import refuse_stand_ins
from mstensor._engine.outline import outline_of
from mstensor._engine.plans import Plan, plan_of
from mstensor._engine.settings import UnkeyedError, key_of
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, given, keep, reshape
from mstensor._ir.spec import Spec
from mstensor._tensor.labels import OUTSIDE
from mstensor._tensor.tensor import Tensor

# The labels that can change a result. A name cannot.
LABELS = "_layout", "_quantization", "_generic_code", "_is_none", "_is_parameter", "_requires_grad"
labels_of = attrgetter(*LABELS)

Rebuild: TypeAlias = Callable[[Sequence[Tensor]], Any]


class Captured(NamedTuple):
    """A tensor that the function reached without an argument, and what it was like then."""

    tensor: Tensor
    spec: Spec
    labels: tuple[object, ...]


class Trace(NamedTuple):
    """The plan's leaves are the arguments, then `captured`, then `constants`."""

    plan: Plan
    captured: Sequence[Captured]
    constants: Sequence[Node]
    results: Sequence[tuple[Spec, dict[str, object]]]  # With the labels that are not the default.
    rebuild: Rebuild


def trace(call: Callable[[Sequence[Tensor]], Any], arguments: Sequence[tuple[Node, Tensor]]) -> Trace:
    """What `call` does with tensors like `arguments`."""
    met: dict[int, tuple[Captured, Node, Node]] = {}

    def capture(tensor: Tensor) -> Node:
        owner = tensor._root()
        if id(owner) not in met:
            node = owner._value()
            met[id(owner)] = Captured(owner, node.spec, labels_of(owner)), given(node.spec), node
        return reshape(met[id(owner)][1], tensor.shape)

    stand_ins = [given(node.spec) for node, _ in arguments]
    tensors = [Tensor(node)._labelled_like(like) for node, (_, like) in zip(stand_ins, arguments, strict=True)]
    for each in tensors:
        each.name, each._home = "", OUTSIDE
    outputs: list[Tensor] = []
    mode.capture = capture
    try:
        with mode.set(lazy=True, recording=False):
            rebuild = _rebuilder(call(tensors), outputs)
            roots = [each._kept() for each in outputs]
    finally:
        mode.capture = None

    # A tensor that the function freed or assigned to was its own, and so is a constant.
    own = {key for key, (each, _, _) in met.items() if each.tensor._is_freed or not each.tensor.is_concrete}
    alive, freed = [each for key, each in met.items() if key not in own], [met[key] for key in own]
    known = [*stand_ins, *(stand_in for _, stand_in, _ in (*alive, *freed))]
    outline, leaves = outline_of(roots, known, exact=False)
    constants = [*(keep(node) for _, _, node in freed), *leaves[len(known) :]]
    refuse_stand_ins(constants)
    results = [
        (
            root.spec,
            {name: value for name in ("name", *LABELS) if (value := getattr(each, name)) != getattr(Tensor, name)},
        )
        for root, each in zip(roots, outputs, strict=True)
    ]
    return Trace(plan_of(outline), [each for each, _, _ in alive], constants, results, rebuild)


def _rebuilder(tree: Any, outputs: list[Tensor]) -> Rebuild:
    """Gives a tree like this from tensors in the order that they are added to `outputs`."""
    if isinstance(tree, Tensor):
        outputs.append(tree)
        return itemgetter(len(outputs) - 1)
    if isinstance(tree, dict):
        items = [(key, _rebuilder(each, outputs)) for key, each in tree.items()]
        return lambda tensors: {key: rebuild(tensors) for key, rebuild in items}
    if isinstance(tree, list | tuple):
        make, parts = maker_of(tree), [_rebuilder(each, outputs) for each in tree]
        return lambda tensors: make([rebuild(tensors) for rebuild in parts])
    try:
        key_of(tree)
    except UnkeyedError:
        raise InvalidTypeError(
            "compile expected a result of tensors, numbers, text and None, in lists, tuples and dicts, "
            f"got {type(tree).__name__}"
        ) from None
    return lambda _: tree
