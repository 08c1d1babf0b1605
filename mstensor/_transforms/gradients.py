"""Gradients of functions of tensors."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from mstensor._base.dtypes import KINDS
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._engine.backward import backward, tangent_zero
from mstensor._engine.evaluation import values
from mstensor._ir.mode import mode
from mstensor._ir.node import IDENTITY, Node
from mstensor._tensor.tensor import Tensor, checked_tensor


def parameter(t: Tensor, name: str = "") -> Tensor:
    """A new tensor with `t`'s value that is a named parameter. A float one has `requires_grad` set."""
    result = checked_tensor(t).__copy__()._labelled(name, None)
    result._is_parameter, result._requires_grad = True, KINDS[t.dtype] == "f"
    return result


def value_and_grad(f: Callable[..., Tensor], argnums: int | Sequence[int] = 0) -> Callable[..., tuple[Tensor, Any]]:
    """A function that gives `f`'s result, which must have one element, and its gradient.

    The gradient is with respect to the positional argument `argnums`, or a tuple of gradients for several. Such an
    argument is a float tensor, or lists, tuples and dicts of them, and its gradient has the same form.
    """

    @wraps(f)
    def differentiate(*args: Any, **kwargs: Any) -> tuple[Tensor, Any]:
        positions = _positions(argnums, len(args))
        targets: list[tuple[Tensor, Node]] = []
        with mode.set(lazy=mode.lazy, recording=True):
            traced = [_trace(each, targets) if at in positions else each for at, each in enumerate(args)]
            result = _checked_result(f(*traced, **kwargs))
        value, *gradients = _result_and_gradients(result, targets)
        remaining = iter(gradients)
        shaped = {at: _map(lambda _: next(remaining), args[at]) for at in sorted(set(positions))}
        return value, tuple(shaped[at] for at in positions) if isinstance(argnums, Sequence) else shaped[positions[0]]

    return differentiate


def grad(f: Callable[..., Tensor], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """A function that gives only the gradient that `value_and_grad` describes."""
    both = value_and_grad(f, argnums)
    return wraps(f)(lambda *args, **kwargs: both(*args, **kwargs)[1])


def _positions(argnums: int | Sequence[int], count: int) -> list[int]:
    positions = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if not all(isinstance(at, int) and -count <= at < count for at in positions):
        raise InvalidValueError(f"expected argnums among the {count} positional arguments, got {argnums!r}")
    return [at % count for at in positions]


def _map(function: Callable[[Tensor], Tensor], tree: Any) -> Any:
    if isinstance(tree, Tensor):
        return function(tree)
    if isinstance(tree, dict):
        return {key: _map(function, each) for key, each in tree.items()}
    if isinstance(tree, list | tuple):
        items = [_map(function, each) for each in tree]
        return getattr(tree, "_make", type(tree))(items)  # A named tuple has `_make`.
    raise InvalidTypeError(f"expected a Tensor, or a list, tuple or dict of them, got {type(tree).__name__}")


def _trace(tree: Any, targets: list[tuple[Tensor, Node]]) -> Any:
    """`tree` with a stand-in for each tensor, so that other uses of the same tensor are not differentiated."""

    def stand_in(tensor: Tensor) -> Tensor:
        node = tensor._kept()
        if KINDS[node.dtype] != "f":
            raise InvalidTypeError(f"expected a float tensor to differentiate, got {node.dtype} of shape {node.shape}")
        target = Node(IDENTITY, (node,), node.shape, node.dtype, node.device, node.data)
        targets.append((tensor, target))
        return Tensor(target)._labelled_like(tensor)

    return _map(stand_in, tree)


def _checked_result(result: object) -> Node:
    if not isinstance(result, Tensor):
        raise InvalidTypeError(f"expected the function to return a Tensor, got {type(result).__name__}")
    node = result._kept()
    if KINDS[node.dtype] != "f":
        raise InvalidTypeError(f"expected the function to return a float tensor, got {node.dtype}")
    if node.size != 1:
        raise InvalidValueError(f"expected the function to return 1 element, got shape {node.shape}: use sum or mean")
    return node


def _result_and_gradients(result: Node, targets: Sequence[tuple[Tensor, Node]]) -> list[Tensor]:
    gradients = backward(result, [node for _, node in targets])
    nodes = [result]
    for (tensor, node), gradient in zip(targets, gradients, strict=True):
        nodes.append(tangent_zero(node) if tensor.is_parameter and not tensor.requires_grad else gradient)
    tensors = [Tensor._sharing(node) for node in nodes] if mode.lazy else [Tensor(node) for node in values(nodes)]
    for (tensor, _), gradient_tensor in zip(targets, tensors[1:], strict=True):
        gradient_tensor._layout = tensor._layout
    return tensors
