"""The norm of a whole tree of gradients, and clipping by it."""

from math import inf
from numbers import Real
from typing import Any

from mstensor._base.dtypes import KINDS, summed_in
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._functions.makers import zeros
from mstensor._functions.manipulation import stack
from mstensor._functions.trees import named_leaves, tree_map
from mstensor._tensor.tensor import Tensor
from mstensor.linalg import vector_norm


def grad_norm(gradients: Any, norm_type: float = 2.0) -> Tensor:
    """The norm of all the tensors in a tree, as if they were one vector. It is on the device of the first."""
    check_setting("norm_type", norm_type, "above 0", lambda each: each > 0)
    tensors = [float_tensor(f"gradient {name!r}", each) for name, each, _ in named_leaves(gradients)]
    norms = [vector_norm(widened(each), ord=norm_type).to(tensors[0].device) for each in tensors if each.size]
    return vector_norm(stack(norms), ord=norm_type) if norms else zeros(())


def clip_grad_norm(gradients: Any, max_norm: float, norm_type: float = 2.0) -> Any:
    """A new tree of the gradients, all scaled by one factor so that their `grad_norm` is at most `max_norm`."""
    check_setting("max_norm", max_norm, "of 0 or more", lambda each: each >= 0)
    factor = (max_norm / (grad_norm(gradients, norm_type) + 1e-6)).clip(None, 1)

    def scaled(gradient: Tensor) -> Tensor:
        wide = widened(gradient)
        return (wide * factor.to(wide.device).astype(wide.dtype)).astype(gradient.dtype, copy=False)

    return tree_map(scaled, gradients)


def widened(x: Tensor) -> Tensor:
    """In float32 at least."""
    return x.astype(summed_in(x.dtype), copy=False)


def float_tensor(what: str, leaf: object) -> Tensor:
    """`leaf`, which must be a float tensor."""
    if not isinstance(leaf, Tensor) or KINDS[leaf.dtype] != "f":
        found = f"one of {leaf.dtype}" if isinstance(leaf, Tensor) else type(leaf).__name__
        raise InvalidTypeError(f"expected a float tensor as the {what}, got {found}")
    return leaf


def check_setting(
    name: str, value: Any, bounds: str = "of 0 or more", fits: Any = lambda each: 0 <= each < inf
) -> None:
    """Raise unless a setting is a number that fits. It is only compared, so a trace does not depend on its value."""
    if not isinstance(value, Real):
        raise InvalidTypeError(f"expected a number as {name}, got {type(value).__name__}")
    if not fits(value):
        raise InvalidValueError(f"expected a number {bounds} as {name}, got {value}")
