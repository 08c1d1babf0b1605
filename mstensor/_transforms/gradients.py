"""Gradients of functions of tensors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from threading import get_ident
from typing import Any

from mstensor._base.collector import paused_collector, without_full_collections
from mstensor._base.dtypes import KINDS
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.trees import map_leaves
from mstensor._engine.backward import backward, dependents, open_gradients, tangent_zero
from mstensor._engine.evaluation import values
from mstensor._ir.mode import mode
from mstensor._ir.node import LEAF, Node, alias
from mstensor._tensor.results import sharing
from mstensor._tensor.tensor import Tensor, checked_tensor


def parameter(t: Tensor, name: str = "") -> Tensor:
    """A new tensor with `t`'s value that is a named parameter. A float one has `requires_grad` set."""
    result = checked_tensor(t).__copy__()._labelled(name, None)
    result._is_parameter, result._requires_grad = True, KINDS[t.dtype] == "f"
    return result


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives `f`'s result, which must have one element, and its gradient.

    The gradient is with respect to the positional argument `argnums`, or a tuple of gradients for several. Such an
    argument is a float tensor, or lists, tuples, dicts and dataclasses of them and None. Its gradient has that form.

    With `has_aux`, `f` gives a pair `(result, aux)`, and this gives `((result, aux), gradient)`.
    """

    @wraps(f)
    def differentiate(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = _positions(argnums, len(args))
        targets: list[tuple[Tensor, Node]] = []
        with ExitStack() as pause:
            with _taping():
                traced = [_trace(each, targets) if at in positions else each for at, each in enumerate(args)]
                returned = f(*traced, **kwargs)
                result, aux = _checked_pair(returned) if has_aux else (returned, None)
                pause.enter_context(paused_collector())
                nodes = _result_and_gradients(_checked_result(result), targets)
            value, *gradients = [sharing(Tensor, each) for each in nodes] if mode.lazy else map(Tensor, values(nodes))
            del nodes
        for (tensor, _), gradient in zip(targets, gradients, strict=True):
            gradient._layout = tensor._layout
        remaining = iter(gradients)
        shaped = {
            at: map_leaves(lambda each: None if each is None else next(remaining), args[at])
            for at in sorted(set(positions))
        }
        wanted = tuple(shaped[at] for at in positions) if isinstance(argnums, Sequence) else shaped[positions[0]]
        return (value, aux) if has_aux else value, wanted

    return differentiate


def grad(f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False) -> Callable[..., Any]:
    """A function that gives only the gradient that `value_and_grad` describes, or with `has_aux`, `(gradient, aux)`."""
    both = value_and_grad(f, argnums, has_aux=has_aux)

    @wraps(f)
    def differentiate(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiate


@contextmanager
def _taping() -> Iterator[None]:
    """Values remember their inputs until the outermost gradient ends, and no longer, whoever keeps them."""
    outer = len(mode.targets)
    open_gradients[get_ident()] = mode.targets
    try:
        with mode.set(lazy=mode.lazy, recording=True), without_full_collections():
            yield
    finally:
        del mode.targets[outer:]
        if not mode.recording:
            del open_gradients[get_ident()]
            for node in list(mode.tape):
                node.op, node.inputs, node.params = LEAF, (), None
            mode.tape.clear()


def _positions(argnums: int | Sequence[int], count: int) -> list[int]:
    positions = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if not all(isinstance(at, int) and -count <= at < count for at in positions):
        raise InvalidValueError(f"expected argnums among the {count} positional arguments, got {argnums!r}")
    return [at % count for at in positions]


def _trace(tree: Any, targets: list[tuple[Tensor, Node]]) -> Any:
    """`tree` with a stand-in for each tensor, so that other uses of the same tensor are not differentiated."""

    def stand_in(tensor: object) -> Tensor | None:
        if tensor is None and tree is not None:
            return None
        if not isinstance(tensor, Tensor):
            raise InvalidTypeError(
                f"expected a Tensor, or a list, tuple, dict or dataclass of them, got {type(tensor).__name__}"
            )
        node = tensor._kept()
        if KINDS[node.dtype] != "f":
            raise InvalidTypeError(f"expected a float tensor to differentiate, got {node.dtype} of shape {node.shape}")
        target = alias(node, node.data)
        mode.targets.append(target)
        targets.append((tensor, target))
        return Tensor(target)._labelled_like(tensor)

    return map_leaves(stand_in, tree)


def _checked_pair(returned: object) -> Sequence[Any]:
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise InvalidTypeError(
            f"expected the function to return (result, aux) with has_aux, got {type(returned).__name__}"
        )
    return returned


def _checked_result(result: object) -> Node:
    if not isinstance(result, Tensor):
        raise InvalidTypeError(f"expected the function to return a Tensor, got {type(result).__name__}")
    node = result._kept()
    if KINDS[node.dtype] != "f":
        raise InvalidTypeError(f"expected the function to return a float tensor, got {node.dtype}")
    if node.size != 1:
        raise InvalidValueError(f"expected the function to return 1 element, got shape {node.shape}: use sum or mean")
    return node


def _refuse_bypassed_parameters(result: Node, targets: Sequence[tuple[Tensor, Node]]) -> None:
    """The gradient would be all zeros, though the result does depend on those very parameters."""
    originals = [node.inputs[0] for tensor, node in targets if tensor.is_parameter]
    if not originals or result in dependents(result, [node for _, node in targets]):
        return
    if result in dependents(result, originals):
        raise InvalidValueError(
            "expected the function to compute with the parameters that it is given, got one that reaches them only "
            "in another way: use its argument, as in model.predict(x, parameters=w), or an optimiser's minimize"
        )


def _result_and_gradients(result: Node, targets: Sequence[tuple[Tensor, Node]]) -> list[Node]:
    _refuse_bypassed_parameters(result, targets)
    gradients = backward(result, [node for _, node in targets])
    nodes = [result]
    for (tensor, node), gradient in zip(targets, gradients, strict=True):
        nodes.append(tangent_zero(node) if tensor._is_frozen else gradient)
    return nodes
