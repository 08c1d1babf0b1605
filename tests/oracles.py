"""Our functions by their names, as NumPy, SciPy and torch compute them. Floats are computed in float64."""

import numpy as np
import scipy.special
import torch

import mstensor as mst

# What these give depends on their operands' types, so they take them as they are.
_IN_OWN_TYPE = {"nextafter", "floor_divide", "remainder", "floor", "negative"}
_REAL_VALUED = ("a", "cos", "erf", "exp", "hypot", "log", "reciprocal", "sigmoid", "sin", "sqrt", "tan", "copysign")
_INTEGER_VALUED = ("abs", "add", "all", "any", "arg", "logical")


def _power(base, exponent):
    if np.result_type(base, exponent).kind == "f":
        return np.pow(base, exponent)
    return np.where(
        (exponent < 0) & (base != 1) & (base != -1), 0, np.pow(base, np.where(exponent < 0, exponent & 1, exponent))
    )


def _next_after(a, b):
    dtype = np.result_type(*[each for each in (a, b) if each.dtype.kind == "f"] or [a, b])
    dtype = dtype if dtype.kind == "f" else np.float32
    return np.nextafter(a.astype(dtype), b.astype(dtype))


def _top_k(x, k):
    order = np.lexsort((np.negative(x), ~np.isnan(x)))[..., :k]
    return np.take_along_axis(x, order, -1), order


_OTHERS = {
    "argsort": lambda x, axis: np.argsort(x, axis, stable=True),
    "erf": scipy.special.erf,
    "logsumexp": scipy.special.logsumexp,
    "nextafter": _next_after,
    "pow": _power,
    "quantize": lambda x, p: np.clip(np.round(x.astype("f") / np.float32(p.scale)) + p.zero_point, -128, 127),
    "relu": lambda x: np.where(x <= 0, 0, x),
    "sigmoid": scipy.special.expit,
    "softmax": scipy.special.softmax,
    "top_k": _top_k,
}
_IN_TORCH = {"take": lambda x, at, axis: x.index_select(axis, at % x.shape[axis]), "prod": lambda x, axis: x.prod(axis)}


class Either:
    """One of our namespaces. Its functions are ours for our tensors, and the others' for arrays."""

    def __init__(self, ours):
        self._ours = ours

    def __getattr__(self, name):
        ours = getattr(self._ours, name)
        if name == "grad":
            return lambda loss: lambda *given: (ours(loss) if _are_ours(given) else _gradient(loss))(*given)
        if name in ("tensor", "QuantParam"):
            return ours

        def either(*given, **options):
            if _are_ours(given):
                return ours(*given, **options)
            if self._ours is mst.nn:
                return _by_torch(name, given, options)
            if isinstance(given[0], torch.Tensor):
                return (_IN_TORCH.get(name) or getattr(torch, name))(*given, **options)
            return (_OTHERS.get(name) or getattr(np, name))(*(_widened(name, each) for each in given), **options)

        return either


def _are_ours(given):
    return isinstance(given[0][0] if isinstance(given[0], list) else given[0], mst.Tensor)


def _widened(name, x):
    if not isinstance(x, np.ndarray) or name in _IN_OWN_TYPE:
        return x
    is_real = name.startswith(_REAL_VALUED) and not name.startswith(_INTEGER_VALUED)
    return x.astype(float) if is_real or x.dtype.kind == "f" else x


def _in_torch(x):
    if not isinstance(x, np.ndarray):
        return x
    return torch.tensor(x.astype({"f": "d", "i": "l"}.get(x.dtype.kind, x.dtype)))


def _by_torch(name, given, options):
    operands = [(each,) if name == "layer_norm" and isinstance(each, int) else _in_torch(each) for each in given]
    result = getattr(torch.nn.functional, name)(*operands, **options)
    return result if isinstance(given[0], torch.Tensor) else result.numpy()


def _gradient(loss):
    def gradient(*arrays):
        first, *others = map(_in_torch, arrays)
        return torch.autograd.grad(loss(first.requires_grad_(), *others), first)[0].numpy()

    return gradient
