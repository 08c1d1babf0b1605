"""The standard's discrete Fourier transforms. They run on the host for every device.

`n`, or `s` for several axes, is the length of the signal, to which the input is cut or padded with zeros. `norm` says
which direction is divided by that length: `"backward"`, `"forward"`, or with `"ortho"` both by its root.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from mstensor._backends.devices import DeviceLike
from mstensor._base.dtypes import KINDS, Array, DTypeLike, as_dtype
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Axes, as_integer, checked_axes
from mstensor._functions.makers import sampled
from mstensor._functions.manipulation import roll
from mstensor._ops import fourier
from mstensor._tensor.operands import refuse_lost_gradient
from mstensor._tensor.tensor import Tensor, checked_tensor

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

Norm: TypeAlias = Literal["backward", "ortho", "forward"]


def fft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Transform along an axis."""
    return checked_tensor(x)._result(fourier.transform, "fftn", None if n is None else [n], [axis], norm)


def ifft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Undo `fft`."""
    return checked_tensor(x)._result(fourier.transform, "ifftn", None if n is None else [n], [axis], norm)


def rfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Transform a real signal along an axis, and give the `n // 2 + 1` frequencies that are not negative."""
    return checked_tensor(x)._result(fourier.transform, "rfftn", None if n is None else [n], [axis], norm)


def irfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Undo `rfft`. Without `n`, the signal's length is even."""
    return checked_tensor(x)._result(fourier.transform, "irfftn", None if n is None else [n], [axis], norm)


def hfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Transform a signal with Hermitian symmetry, given by its first half, into its real spectrum."""
    return checked_tensor(x)._result(fourier.hermitian, "irfftn", None if n is None else [n], [axis], norm)


def ihfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Undo `hfft`."""
    return checked_tensor(x)._result(fourier.hermitian, "rfftn", None if n is None else [n], [axis], norm)


def fftn(x: Tensor, /, s: Sequence[int] | None = None, axes: Axes = None, norm: Norm = "backward") -> Tensor:
    """Transform along some axes: by default all, or the last `len(s)`."""
    return checked_tensor(x)._result(fourier.transform, "fftn", s, axes, norm)


def ifftn(x: Tensor, /, s: Sequence[int] | None = None, axes: Axes = None, norm: Norm = "backward") -> Tensor:
    """Undo `fftn`."""
    return checked_tensor(x)._result(fourier.transform, "ifftn", s, axes, norm)


def rfftn(x: Tensor, /, s: Sequence[int] | None = None, axes: Axes = None, norm: Norm = "backward") -> Tensor:
    """Transform a real signal along some axes, of which the last is halved as in `rfft`."""
    return checked_tensor(x)._result(fourier.transform, "rfftn", s, axes, norm)


def irfftn(x: Tensor, /, s: Sequence[int] | None = None, axes: Axes = None, norm: Norm = "backward") -> Tensor:
    """Undo `rfftn`."""
    return checked_tensor(x)._result(fourier.transform, "irfftn", s, axes, norm)


def fftfreq(n: int, /, d: float = 1.0, *, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """The frequencies that `fft` gives for `n` samples which are `d` apart."""
    return _frequencies(np.fft.fftfreq, n, d, dtype, device)


def rfftfreq(n: int, /, d: float = 1.0, *, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """The frequencies that `rfft` gives for `n` samples which are `d` apart."""
    return _frequencies(np.fft.rfftfreq, n, d, dtype, device)


def fftshift(x: Tensor, /, axes: Axes = None) -> Tensor:
    """Move the frequency 0 to the middle of some axes, or of all."""
    return _shifted(x, axes, 1)


def ifftshift(x: Tensor, /, axes: Axes = None) -> Tensor:
    """Undo `fftshift`."""
    return _shifted(x, axes, -1)


def _frequencies(
    make: Callable[[int, float], Array], n: int, d: float, dtype: DTypeLike | None, device: DeviceLike
) -> Tensor:
    if as_integer(n, "length") < 1 or not d:
        raise InvalidValueError(f"expected 1 or more samples, and a spacing other than 0, got {n} and {d}")
    if KINDS[stored := as_dtype(dtype)] != "f":
        raise InvalidTypeError(f"expected a float dtype for frequencies, got {stored}")
    refuse_lost_gradient(d, "a maker", "arithmetic on its result")
    count = int(n) if make is np.fft.fftfreq else int(n) // 2 + 1
    return sampled(partial(make, int(n), float(d)), count, stored, device)


def _shifted(x: Tensor, axes: Axes, direction: int) -> Tensor:
    found = checked_axes(axes, checked_tensor(x).ndim)
    return roll(x, [x.shape[axis] // 2 * direction for axis in found], found)
