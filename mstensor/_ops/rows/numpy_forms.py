"""The NumPy forms of ops that are no single ufunc. Each writes into `out`, which never overlaps an input."""

import numpy as np

from mstensor._base.dtypes import Array


def convert(x: Array, out: Array) -> None:
    # NumPy warns when it drops an imaginary part, as a real operand's gradient does.
    np.copyto(out, x.real if x.dtype.kind == "c" and out.dtype.kind not in "bc" else x, casting="unsafe")


def real(x: Array, out: Array) -> None:
    np.copyto(out, x.real)


def imaginary(x: Array, out: Array) -> None:
    np.copyto(out, x.imag)


def where(condition: Array, x1: Array, x2: Array, out: Array) -> None:
    np.copyto(out, np.where(condition, x1, x2))


def round_to_even(x: Array, out: Array) -> None:
    if x.dtype.kind in "fc":
        np.rint(x, out=out)
    else:
        np.copyto(out, x)


def expm1(x: Array, out: Array) -> None:
    np.expm1(x, out=out)
    if x.dtype.kind == "c":  # NumPy multiplies 0 by infinity there.
        np.copyto(out, np.exp(x) - 1, where=~np.isfinite(out))
        np.add(out.real, 0, out=out.real)  # The standard has no real part of -0.0.


def relu(x: Array, out: Array) -> None:
    np.maximum(x, 0, out=out)
    if out.dtype == np.float16:  # Only in this type does the maximum keep -0.0.
        np.add(out, 0, out=out)


def sigmoid(x: Array, out: Array) -> None:
    # exp(-|x|) cannot overflow, so the tail below 0 keeps its precision.
    wide = x.astype(np.float32) if x.dtype == np.float16 else x
    small = np.exp(-np.abs(wide))
    np.divide(np.maximum(small, wide >= 0), 1 + small, out=out)


def power(x1: Array, x2: Array, out: Array) -> None:
    if x2.dtype.kind != "i" or x2.min() >= 0:
        np.power(x1, x2, out=out)
        return
    # NumPy raises here, which a kernel cannot do. Both devices give the exact power's integer part.
    np.power(x1, np.where(x2 < 0, x2 & 1, x2), out=out)
    np.copyto(out, 0, where=(x2 < 0) & (np.abs(x1) != 1))
