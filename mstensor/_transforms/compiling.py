"""`compile`: plans a function once for each kind of arguments, and replays the plan."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar
from weakref import ref

import numpy as np

from mstensor._backends.devices import resolve_device
from mstensor._base.caches import Cache
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.trees import branch_of, containers_of, leaves_of, map_leaves
from mstensor._engine.evaluation import shared_data
from mstensor._engine.settings import UnkeyedError, key_of
from mstensor._functions.creation import tensor
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, given
from mstensor._tensor.storage import result_tensor
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.capturing import evaluated, labels_of
from mstensor._transforms.tracing import Trace, trace

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

Kind: TypeAlias = tuple[Hashable, ...]

_MOST_TRACES = 64


class _HasArrayError(Exception):
    """A NumPy array is among the arguments."""


def compile(f: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A function with `f`'s results that runs `f` only once for each kind of arguments, and then replays fused kernels.

    Arguments and results are tensors in lists, tuples, dicts and dataclasses. Other shapes, types or devices, and other
    values of any argument that is no tensor, are another kind. Tensors that `f` reaches otherwise are read anew at each
    call.
    """
    if not callable(f):
        raise InvalidTypeError(f"compile expected a function, got {type(f).__name__}")
    traces: Cache[Kind, Trace] = Cache(_MOST_TRACES)

    @wraps(f)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        if mode.retains:  # The gradient, graph or trace around this call must see the ops.
            return f(*args, **kwargs)
        key: list[Hashable] = []
        nodes: list[Node] = []
        try:
            _describe((args, kwargs) if kwargs else args, key, nodes)
        except _HasArrayError:
            args, kwargs = _with_tensors((args, kwargs))
            return compiled(*args, **kwargs)
        except RecursionError:
            raise InvalidValueError("compile expected trees as arguments, got one that holds itself") from None
        kind = not kwargs, *key
        known = traces.get(kind)
        captured: Sequence[Node] | None = known.captures.present_values() if known and known.captures else ()
        if known is None or captured is None:
            known, captured = _traced(f, args, kwargs, nodes)
            traces.put(_forgotten_with_its_objects(kind, traces), known)
        nodes += captured
        return _replay(known, nodes)

    return compiled


def _forgotten_with_its_objects(kind: Kind, traces: Cache[Kind, Trace]) -> Kind:
    """An equal key, whose trace goes when an object in it does. A method's would keep the weights of a dead `self`."""
    own: Kind = tuple(ref(each(), lambda _: traces.pop(own, None)) if type(each) is ref else each for each in kind)
    return own


def _describe(items: Iterable[Any], key: list[Hashable], nodes: list[Node]) -> None:
    """Add the form of each tree to `key`, and the values of its tensors to `nodes`."""
    for each in items:
        if isinstance(each, Tensor):
            node = each._node or each._value()
            nodes.append(evaluated(node) if node.data is None else node)
            key += node.spec, labels_of(each)
        elif isinstance(each, (tuple, list)):  # noqa: UP038, RUF100  # A union would be built at each call.
            key += type(each), len(each)
            _describe(each, key, nodes)
        elif isinstance(each, dict):
            key += type(each), tuple(map(_by_value, each))
            _describe(each.values(), key, nodes)
        elif (branch := branch_of(each)) is not None:
            key += each.__class__, tuple(branch.names)
            _describe(branch.parts, key, nodes)
        else:
            key += None, _by_value(each)


def _by_value(argument: object) -> Hashable:
    try:
        return key_of(argument)
    except UnkeyedError:
        if isinstance(argument, np.ndarray):
            raise _HasArrayError from None
    try:
        hash(argument)
    except TypeError:
        raise InvalidTypeError(
            "compile expected tensors and hashable values as arguments, in lists, tuples, dicts and dataclasses, "
            f"got {type(argument).__name__}"
        ) from None
    kind = type(argument)
    is_only_itself = kind.__eq__ is object.__eq__ and kind.__weakrefoffset__
    return ref(argument) if is_only_itself else (kind, argument)


def _with_tensors(tree: object) -> Any:
    """Arrays join the tensors on their device, as an op's operands do."""
    device = resolve_device(next((each.device for each in leaves_of(tree) if isinstance(each, Tensor)), None))
    return map_leaves(lambda each: tensor(each, device=device) if isinstance(each, np.ndarray) else each, tree)


def _traced(
    f: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], nodes: Sequence[Node]
) -> tuple[Trace, Sequence[Node]]:
    def call(stand_ins: Sequence[Tensor]) -> Any:
        remaining = iter(stand_ins)
        positional, named = map_leaves(
            lambda each: next(remaining) if isinstance(each, Tensor) else each, (args, kwargs)
        )
        return _warning_of_lost_changes(f, positional, named)

    tensors = [each for each in leaves_of((args, kwargs)) if isinstance(each, Tensor)]
    return trace(call, list(zip(nodes, tensors, strict=True)))


def _warning_of_lost_changes(f: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call `f`. Its containers are copies, so a change reaches the caller only in one that `f` returns."""
    before = [(each, list(branch.parts)) for each, branch in containers_of((args, kwargs))]
    result = f(*args, **kwargs)
    returned = {id(each) for each, _ in containers_of(result)}
    for container, parts in before:
        _, branch = next(containers_of(container))
        if id(container) not in returned and list(map(id, branch.parts)) != list(map(id, parts)):
            warnings.warn(
                f"a compiled function changed only its own copy of a {type(container).__name__} among its arguments: "
                "return that, or leave it as it is",
                RuntimeWarning,
                stacklevel=6,
            )
    return result


def _replay(known: Trace, nodes: list[Node]) -> Any:
    (run, aliases, is_private), _, constants, results, rebuild = known
    nodes += constants
    found = run(*[each.data for each in nodes])
    tensors = []
    for at, data in enumerate((found,) if len(results) == 1 else found):
        spec, labels = results[at]
        if is_private[at]:
            tensors.append(result_tensor(Tensor, spec, data))
        else:
            source = aliases[at]
            tensors.append(
                Tensor(given(spec, data if source is None else shared_data(nodes[source], spec), private=False))
            )
        if labels:
            vars(tensors[-1]).update(labels)
    return rebuild(tensors)
