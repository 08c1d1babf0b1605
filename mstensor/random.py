"""Random tensors that are drawn on the device, and afresh at each call of a compiled function.

The functions here use the device's default `Generator`, which `seed` restarts.
"""

from mstensor._backends.devices import DeviceLike
from mstensor._base.dtypes import DTypeLike, float32, int64
from mstensor._base.shapes import ShapeLike
from mstensor._functions.generator import Generator, default_generator, seed
from mstensor._tensor.tensor import Tensor, checked_tensor

__all__ = ["Generator", "categorical", "default_generator", "integers", "normal", "permutation", "seed", "uniform"]


def uniform(
    shape: ShapeLike, low: float = 0, high: float = 1, *, dtype: DTypeLike = float32, device: DeviceLike = None
) -> Tensor:
    """Draw floats evenly from `low` to below `high`."""
    return default_generator(device).uniform(shape, low, high, dtype=dtype)


def normal(
    shape: ShapeLike, mean: float = 0, std: float = 1, *, dtype: DTypeLike = float32, device: DeviceLike = None
) -> Tensor:
    """Draw floats from a normal distribution."""
    return default_generator(device).normal(shape, mean, std, dtype=dtype)


def integers(shape: ShapeLike, low: int, high: int, *, dtype: DTypeLike = int64, device: DeviceLike = None) -> Tensor:
    """Draw integers evenly from `low` to below `high`."""
    return default_generator(device).integers(shape, low, high, dtype=dtype)


def permutation(n: int, *, device: DeviceLike = None) -> Tensor:
    """Draw an order of the int64 numbers below `n`."""
    return default_generator(device).permutation(n)


def categorical(logits: Tensor, axis: int = -1) -> Tensor:
    """Draw an int64 index along an axis of the logits, each as likely as its softmax."""
    return default_generator(checked_tensor(logits).device).categorical(logits, axis)
