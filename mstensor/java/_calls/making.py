"""The calls that make tensors, and those for npy files. Arguments that Java leaves out take Python's defaults."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mstensor import initializers
from mstensor._backends.devices import resolve_device
from mstensor._base.dtypes import Array, as_dtype, from_numpy, uint8
from mstensor._base.shapes import Shape, reshaped
from mstensor._functions import creation, makers, sampling
from mstensor._io import files, weights
from mstensor._tensor.conversion import as_array
from mstensor._tensor.tensor import Tensor
from mstensor._transforms import gradients
from mstensor.java._holds import Opaque

empty, zeros, ones, none = creation.empty, makers.zeros, makers.ones, makers.none
parameter = gradients.parameter
fresh_seeds = sampling.fresh_seeds
save = files.save
load_next, save_next = files.NpyFile.load, files.NpyFile.save
save_weights = weights.save_weights


def eye(rows: int, columns: int, code: int) -> Tensor:
    """The type comes as its code."""
    return makers.eye(rows, columns, dtype=code)


def load(path: str, device: str | None) -> Tensor:
    """On the default device for None."""
    return files.load(path, device=device)


def load_weights(path: str, device: str | None) -> dict[str, Tensor]:
    """On the default device for None."""
    return weights.load_weights(path, device=device)


def _seeded(maker: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda seed, seed2, *arguments: maker(*arguments, seed=seed, seed2=seed2)


random_normal, uniform = _seeded(sampling.random_normal), _seeded(sampling.uniform)


def _shaped(flat: Array, shape: Shape, code: int | None) -> Array:
    """Java's own array. Its bytes are signed, unless they are for unsigned bytes."""
    array = flat.view(np.int8) if flat.dtype == np.uint8 and code != uint8 else flat
    return array.reshape(reshaped(flat.shape, shape, from_numpy(array.dtype)))


def of(flat: Array, shape: Shape, code: int | None) -> Tensor:
    """A tensor that takes over `flat`, converted as `mstensor.tensor` converts."""
    array = as_array(_shaped(flat, shape, code), None if code is None else as_dtype(code))
    return Tensor._from_host(array, resolve_device(None))


def full(shape: Shape, flat: Array, value_shape: Shape, code: int | None) -> Tensor:
    """The value comes as an array, so that it keeps its Java type."""
    return makers.full(shape, _shaped(flat, value_shape, code), code)


def initialize(
    shape: Shape, code: int, seed: int | None, seed2: int | None, name: str, settings: tuple[Any, ...] | None
) -> Tensor:
    """`name` is that of an `InitType`, or with `settings` that of an initializer's class."""
    rule = initializers.InitType[name] if settings is None else getattr(initializers, name)(*settings)
    return initializers.initialize(shape, rule, code, seed=seed, seed2=seed2)


def open_file(path: str, mode: str) -> Opaque:
    """An `NpyFile`."""
    return Opaque(files.NpyFile(path, mode))


def close_file(file: files.NpyFile) -> None:
    """Java's `close` cannot tell whether an exception is on its way, so it never puts an empty file over an old one."""
    file.__exit__(Exception)
