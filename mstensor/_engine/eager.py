"""Eager mode: a cache of plans, one for each op, its operands' specs and its settings.

A hit skips the op's builder with all its checks, since they depend on nothing else.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from mstensor._base.caches import Cache, shared_cache
from mstensor._engine.backward import open_gradients, refuse_other_threads_gradients
from mstensor._engine.evaluation import finish, values
from mstensor._engine.outline import outline_of
from mstensor._engine.plans import plan_of
from mstensor._engine.settings import OWN_KEYS, UnkeyedError, key_of
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, given
from mstensor._ir.spec import Spec
from mstensor._ir.task import Kernel, Read
from mstensor._ops.movement import GATHER, gather
from mstensor._ops.putting import get_at, unplaced

_MOST_OPS = 4096


# A kernel that takes the operands' data, and the spec of its private result, or a list for several. There is no kernel
# if a result needs no work. It is a plain tuple, which Python takes apart more quickly than a named one.
Ready: TypeAlias = tuple[Kernel | None, Any]

# Keyed by the builder, and then by each argument's spec or `key_of`.
ready_ops: Cache[tuple[Hashable, ...], Ready] = shared_cache(_MOST_OPS)
_find = ready_ops.get


class Overwriting:
    """A builder whose result may take the memory of its first argument, which nothing else can reach."""

    def __init__(self, build: Callable[..., Node]) -> None:
        self.build = build

    def __call__(self, *arguments: Any) -> Node:
        return self.build(*arguments)


def apply(build: Callable[..., Any], *arguments: Any) -> Any:
    """`finish` of the node, or of each of the nodes, that `build(*arguments)` gives.

    `build` is a lasting function that depends on nothing but its nodes' specs and its other arguments.
    """
    key: list[Hashable] = [build]
    data = []
    if open_gradients:
        refuse_other_threads_gradients(arguments)
    try:
        if mode.retains:
            raise UnkeyedError
        for each in arguments:
            if type(each) is not Node:
                key.append(each if type(each) in OWN_KEYS else key_of(each))
            elif each.data is not None:
                key.append(each.spec)
                data.append(each.data)
            else:
                read, memory = _as_read(each)
                key.append(read)
                data.append(memory)
    except UnkeyedError:
        run = None
    else:
        run, specs = _find(tuple(key)) or ready_ops.put(tuple(key), _ready(build, arguments, key[1:]))
    if run is None:
        return _finished(build(*arguments))
    if type(specs) is Spec:
        return given(specs, run(*data))
    return list(map(given, specs, run(*data)))


def gathered(view: Node) -> Node:
    """A copy of what a window shows of a value. Every offset shares one plan."""
    source, window = view.inputs[0], view.params
    found: Node = (
        apply(get_at, source, *unplaced(window, view.device)) if window.offset else apply(gather, source, window)
    )
    return found


def _as_read(view: Node) -> tuple[Spec | Read, Any]:
    """A window on a value as a part of a key, which holds no offset, and the data that a plan then takes."""
    if view.op is not GATHER or (source := view.inputs[0]).data is None:
        raise UnkeyedError
    window = view.params
    if window.covers(view.size) and (data := view.device.stretch(source.data, window.offset, view.spec)) is not None:
        return view.spec, data
    return (view.spec, gathered(view).data) if window.offset else (Read(source.spec, window), source.data)


def _finished(built: Node | Sequence[Node]) -> Node | list[Node]:
    if isinstance(built, Node):
        return finish(built)
    return list(map(finish, built)) if mode.lazy else values(built)


def _ready(build: Callable[..., Any], arguments: Sequence[Any], keys: Sequence[Any]) -> Ready:
    traced, stand_ins = list(arguments), []
    for at, key in enumerate(keys):
        if type(arguments[at]) is Node:
            stand_ins.append(given(key.spec if type(key) is Read else key))
            traced[at] = gather(stand_ins[-1], key.window) if type(key) is Read else stand_ins[-1]
    built = build(*traced)
    roots = [built] if isinstance(built, Node) else built
    outline, leaves = outline_of(roots, stand_ins, exact=True)
    plan = plan_of(outline._replace(donations=((0, 0),)) if type(build) is Overwriting else outline)
    constants = leaves[len(stand_ins) :]
    # The cache must keep no device memory alive, and a sequence of one would look like its item.
    if (
        not all(plan.is_private)
        or not all(each.spec.is_scalar for each in constants)
        or (roots is built and len(roots) < 2)
    ):
        return None, None
    run, numbers = plan.run, [each.data for each in constants]
    specs = built.spec if isinstance(built, Node) else [each.spec for each in roots]
    if type(build) is Overwriting:
        return lambda *data: run(*data, *numbers)()[0], specs
    return (lambda *data: run(*data, *numbers)) if numbers else run, specs
