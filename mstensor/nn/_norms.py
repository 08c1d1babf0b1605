"""Normalisations."""

from collections.abc import Callable

from mstensor._base.errors import InvalidValueError
from mstensor._engine.eager import apply
from mstensor._ir.mode import mode
from mstensor._ir.node import Node
from mstensor._ops import normalizing
from mstensor._ops.standardizing import was_in_range
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor, checked_tensor
from mstensor.nn._operands import Size, channels_first, optional, real, required


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel, on axis 1, by stored statistics, and then scale and shift it.

    With `training`, the batch's own statistics are used, and the stored ones move towards them in place.
    """
    x = channels_first("batch_norm", input)
    affine = optional(weight, x), optional(bias, x)
    if not training:
        if running_mean is None or running_var is None:
            raise InvalidValueError("batch_norm expected running_mean and running_var unless it is training, got None")
        return x._result(normalizing.batch_norm, required(running_mean, x), required(running_var, x), *affine, eps)
    stored = [checked_tensor(each) for each in (running_mean, running_var) if each is not None]
    statistics = optional(running_mean, x), optional(running_var, x)
    result, *updated = _normalised(normalizing.batch_norm_training, x, *statistics, *affine, momentum, eps)
    del statistics  # They would count as readers of the old values.
    for tensor, node in zip(stored, updated, strict=True):
        tensor[...] = Tensor(node)
    return x._in_own_layout(result)


def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Standardise each group of channels, on axis 1, within each example, and then scale and shift each channel."""
    x = channels_first("group_norm", input)
    return x._in_own_layout(
        *_normalised(normalizing.group_norm, x, num_groups, optional(weight, x), optional(bias, x), eps)
    )


def layer_norm(
    input: Tensor,
    normalized_shape: Size,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise the last axes by their own mean and variance, and then scale and shift them."""
    x = real(input)
    return x._in_own_layout(
        *_normalised(normalizing.layer_norm, x, normalized_shape, optional(weight, x), optional(bias, x), eps)
    )


def rms_norm(input: Tensor, normalized_shape: Size, weight: Tensor | None = None, eps: float | None = None) -> Tensor:
    """Divide the last axes by their root mean square, and then scale them. `eps` defaults to that of the type."""
    x = real(input)
    return x._in_own_layout(*_normalised(normalizing.rms_norm, x, normalized_shape, optional(weight, x), eps))


def _normalised(build: Callable[..., list[Node]], x: Tensor, *arguments: object) -> list[Node]:
    """Where the values are at hand, looking at the deviations afterwards is quicker than scaling beforehand."""
    node = operand(x)
    if not mode.lazy and node.device.kind == "cpu":
        *results, inverse = apply(build, node, *arguments, False)
        if was_in_range(inverse.data):
            return list(results)
    return apply(build, node, *arguments, True)[:-1]  # type: ignore[no-any-return]
