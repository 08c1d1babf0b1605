"""`compile`: traces a function once for each kind of arguments and state, and replays the trace."""

from collections.abc import Callable, Hashable, Iterable
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from weakref import ref

import numpy as np

from mstensor._backends.devices import resolve_device
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.events import observers, span
from mstensor._base.stats import counters
from mstensor._base.trees import branch_of, leaves_of, map_leaves
from mstensor._engine.backward import refuse_other_threads_gradients
from mstensor._engine.settings import UnkeyedError, key_of
from mstensor._functions.creation import tensor
from mstensor._ir.mode import mode, retaining_threads
from mstensor._ir.node import Node
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.capturing import evaluated, labels_of
from mstensor._transforms.replaying import UNSUITED
from mstensor._transforms.state.matchers import NUMBERS
from mstensor._transforms.traces import Traces
from mstensor._transforms.tracing import Invocation

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _HasArrayError(Exception):
    """A NumPy array is among the arguments."""


def compile(f: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A function that does what `f` does, by replaying fused kernels. It runs `f` itself only to trace it.

    Arguments and results are tensors in lists, tuples, dicts and dataclasses. `f` may write to its arguments and to the
    tensors that it reaches otherwise. It is traced again when a shape, a type or a Python value that it reads has
    changed, but a number or a tensor that changes at every call is read as an input.
    """
    if not callable(f):
        raise InvalidTypeError(f"compile expected a function, got {type(f).__name__}")
    traces = Traces(f)
    of_kind, note_use = traces.by_kind.get, traces.recent.get

    def call(args: Any, kwargs: dict[str, Any], given: object) -> Any:
        key: list[Hashable] = [not kwargs]
        tensors: list[Tensor] = []
        nodes: list[Node] = []
        try:
            _describe((args, kwargs) if kwargs else args, key, tensors, nodes)
        except RecursionError:
            raise InvalidValueError("compile expected trees as arguments, got one that holds itself") from None
        kind, count = tuple(key), len(nodes)
        for trace in of_kind(kind, ()):
            if (values := trace.guards.values(given)) is None:
                continue
            if (result := trace.call(values, tensors, nodes)) is not UNSUITED:
                note_use(trace)
                traces.misses_in_a_row = 0
                counters.plan_cache_hits += 1
                return result
            del tensors[count:]
            nodes = [evaluated(each._value()) for each in tensors]
        nodes.clear()  # They would keep the first call from reusing memory.
        return traces.trace(kind, Invocation((args, kwargs), given, tensors))

    @wraps(f)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        if retaining_threads:
            if mode.retains:  # The gradient, graph or trace around this call must see the ops.
                return f(*args, **kwargs)
            refuse_other_threads_gradients(each._node for each in leaves_of((args, kwargs)) if isinstance(each, Tensor))
        try:
            if observers:
                with span("run", traces.name):
                    return call(args, kwargs, (args, kwargs))
            return call(args, kwargs, (args, kwargs))
        except _HasArrayError:
            pass
        return _with_arrays(call, args, kwargs)

    return compiled


def _describe(items: Iterable[Any], key: list[Hashable], tensors: list[Tensor], nodes: list[Node]) -> None:
    """Add the form of each tree to `key`, and its tensors and their values to the two lists."""
    for each in items:
        if isinstance(each, Tensor):
            node = each._node or each._value()
            tensors.append(each)
            nodes.append(evaluated(node) if node.data is None else node)
            key += node.spec, labels_of(each)
        elif type(each) in NUMBERS:  # A trace's guards see to its value.
            key.append(each.__class__)
        elif type(each) is str:
            key += None, each
        elif isinstance(each, (tuple, list)):  # noqa: UP038, RUF100  # A union would be built at each call.
            key += type(each), len(each)
            _describe(each, key, tensors, nodes)
        elif isinstance(each, dict):
            key += type(each), tuple(map(_by_value, each))
            _describe(each.values(), key, tensors, nodes)
        elif (branch := branch_of(each)) is not None:
            key += each.__class__, tuple(branch.names)
            _describe(branch.parts, key, tensors, nodes)
        else:
            key += None, _by_value(each)


def _by_value(argument: object) -> Hashable:
    kind = type(argument)
    if not callable(argument) or isinstance(argument, type):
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
            f"got {kind.__name__}"
        ) from None
    is_only_itself = kind.__eq__ is object.__eq__ and kind.__weakrefoffset__
    return ref(argument) if is_only_itself else (kind, argument)


def _with_arrays(call: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Arrays join the tensors on their device, as an op's operands do. One that the function writes is written."""
    given = args, kwargs
    device = resolve_device(next((each.device for each in leaves_of(given) if isinstance(each, Tensor)), None))
    arrays = {id(each): each for each in leaves_of(given) if isinstance(each, np.ndarray)}
    tensors = {at: tensor(each, device=device) for at, each in arrays.items()}
    before = {at: ref(each._value()) for at, each in tensors.items()}
    result = call(*map_leaves(lambda each: tensors.get(id(each), each), given), given)
    for at, each in tensors.items():
        if each._node is not before[at]():
            arrays[at][...] = each.numpy()
    return result
