"""Normalisations."""

from mstensor._base.errors import InvalidValueError
from mstensor._engine.eager import apply
from mstensor._ops import normalizing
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
    result, *updated = apply(normalizing.batch_norm_training, operand(x), *statistics, *affine, momentum, eps)
    del statistics  # They would count as readers of the old values.
    for tensor, node in zip(stored, updated, strict=True):
        tensor[...] = Tensor(node)
    return x._in_own_layout(result)


def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Standardise each group of channels, on axis 1, within each example, and then scale and shift each channel."""
    x = channels_first("group_norm", input)
    return x._result(normalizing.group_norm, num_groups, optional(weight, x), optional(bias, x), eps)


def layer_norm(
    input: Tensor,
    normalized_shape: Size,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise the last axes by their own mean and variance, and then scale and shift them."""
    x = real(input)
    return x._result(normalizing.layer_norm, normalized_shape, optional(weight, x), optional(bias, x), eps)


def rms_norm(input: Tensor, normalized_shape: Size, weight: Tensor | None = None, eps: float | None = None) -> Tensor:
    """Divide the last axes by their root mean square, and then scale them. `eps` defaults to that of the type."""
    x = real(input)
    return x._result(normalizing.rms_norm, normalized_shape, optional(weight, x), eps)
