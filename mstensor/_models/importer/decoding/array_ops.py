"""The ops that masks and positions are made of, straight in NumPy, which is some thirty times quicker than a rule.

Each takes a node's inputs and attributes as ONNX names them. It may raise where the rule does not, but must never give
other values. The rule has already accepted operands of the same types and ranks.
"""

from collections.abc import Callable
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._models.importer.element_types import TYPES

_ZERO = np.zeros(1, np.float32)


def _ints(setting: Any) -> tuple[int, ...]:
    """Old opsets have as attributes what later ones have as inputs."""
    return setting if isinstance(setting, tuple) else tuple(setting.ravel().tolist())


def _cast(x: Array, *, to: int, saturate: int = 1) -> Array:
    dtype = NUMPY_TYPES[TYPES[to]]
    if x.dtype.kind == "f" and dtype.kind in "iu":  # NumPy leaves open what lies outside the type.
        raise NotImplementedError
    return x.astype(dtype, copy=False)


def _reshape(x: Array, shape: Any, *, allowzero: int = 0) -> Array:
    dims = _ints(shape)
    if min(dims, default=0) < -1:
        raise ValueError(dims)
    return x.reshape(dims if allowzero or 0 not in dims else [dim or x.shape[at] for at, dim in enumerate(dims)])


def _unsqueeze(x: Array, axes: Any) -> Array:
    places = _ints(axes)
    if len(places) == 1 and 0 <= places[0] <= x.ndim:
        return x.reshape(*x.shape[: places[0]], 1, *x.shape[places[0] :])
    return np.expand_dims(x, places)


def _expand(x: Array, shape: Array) -> Array:
    dims = _ints(shape)
    return x if dims == x.shape else np.broadcast_to(x, np.broadcast_shapes(x.shape, dims))


def _slice(x: Array, starts: Any, ends: Any, axes: Any = None, steps: Array | None = None) -> Array:
    starts, key = _ints(starts), [slice(None)] * x.ndim
    named = range(len(starts)) if axes is None else _ints(axes)
    strides = (1,) * len(starts) if steps is None else _ints(steps)
    for axis, start, end, step in zip(named, starts, _ints(ends), strides, strict=True):
        if key[axis].start is not None:
            raise ValueError(named)
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(key)]


def _range(start: Array, limit: Array, delta: Array) -> Array:
    if start.dtype.kind == "f":
        raise NotImplementedError
    return np.arange(start.item(), limit.item(), delta.item(), dtype=start.dtype)


def _gather_slices(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    if batch_dims:
        raise NotImplementedError
    return x[tuple(indices[..., at] for at in range(indices.shape[-1]))]


def _running_sum(x: Array, axis: Array, *, exclusive: int = 0, reverse: int = 0) -> Array:
    if exclusive or reverse or x.dtype.kind == "f":
        raise NotImplementedError
    return x.cumsum(axis.item(), x.dtype)


def _sum(x: Array, axes: Any, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Array:
    if not len(axes) or x.dtype.kind == "f":
        raise NotImplementedError
    return x.sum(_ints(axes), x.dtype, keepdims=bool(keepdims))  # type: ignore[no-any-return]


# fmt: off
ARRAY_OPS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs, "Neg": np.negative, "Add": np.add, "Sub": np.subtract, "Mul": np.multiply,
    "Equal": np.equal, "Less": np.less, "LessOrEqual": np.less_equal,
    "Greater": np.greater, "GreaterOrEqual": np.greater_equal,
    "And": np.logical_and, "Or": np.logical_or, "Not": np.logical_not, "Where": np.where,
    "Sin": np.sin, "Cos": np.cos,
    "Max": lambda *operands: reduce(np.maximum, operands),
    "Min": lambda *operands: reduce(np.minimum, operands),
    "Cast": _cast,
    "Concat": lambda *parts, axis=1: np.concatenate(parts, axis),
    "ConstantOfShape": lambda shape, *, value=_ZERO: np.full(_ints(shape), value.item(), value.dtype),
    "CumSum": _running_sum,
    "Expand": _expand,
    "Flatten": lambda x, *, axis=1: x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:])),
    "Gather": lambda x, indices, *, axis=0: x.take(indices, axis),
    "GatherND": _gather_slices,
    "Identity": lambda x: x,
    "Range": _range,
    "ReduceSum": _sum,
    "Reshape": _reshape,
    "Shape": lambda x, *, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Slice": _slice,
    "Squeeze": lambda x, axes=None: x.squeeze(None if axes is None else _ints(axes)),
    "Transpose": lambda x, *, perm=None: x.transpose(perm),
    "Unsqueeze": _unsqueeze,
}
# fmt: on
