"""Random generators whose state is a tensor. Each draw writes it, so a compiled function draws afresh at each call."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from random import SystemRandom
from typing import Any

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import DTypeLike, as_dtype, float32, int64, uint32
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import ShapeLike, as_integer, checked_shape
from mstensor._engine.eager import apply
from mstensor._functions import sampling
from mstensor._ir.device import Device
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._ir.node import Node
from mstensor._ops import random
from mstensor._ops.movement import transfer
from mstensor._ops.term import Term
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor, checked_tensor

# For each open `vmap`, outermost first: the node that numbers its examples, and how many there are.
_batches: ContextVar[tuple[tuple[Node, int], ...]] = ContextVar("batches", default=())


@contextmanager
def for_each_example(number: Node, count: int) -> Iterator[None]:
    """The block of a `vmap`. What is drawn in it differs with `number`, a uint32 below `count`."""
    before = _batches.set((*_batches.get(), (number, count)))
    try:
        with _owned_by(object()):
            yield
    finally:
        _batches.reset(before)


@contextmanager
def _owned_by(token: object) -> Iterator[None]:
    """Within the block, only tensors that were made under this token may be written, or with None, any."""
    before, mode.batch = mode.batch, token
    try:
        yield
    finally:
        mode.batch = before


class Generator:
    """A source of random tensors on one device. Without a seed it starts from fresh entropy.

    A seed gives the same integers, permutations and uniform floats on every device, eagerly and compiled, and in Java.
    """

    _outer_batches = 0

    def __init__(self, seed: int | None = None, *, device: DeviceLike = None) -> None:
        if seed is None:
            refuse_in_trace("a new Generator without a seed", "make it outside the function")
        self._state = _first_state(seed, resolve_device(device))
        self._outer_batches = len(_batches.get())

    @property
    def device(self) -> Device:
        """Where the state lives, and where the results are made."""
        return self._state.device

    @property
    def state(self) -> Tensor:
        """A copy of the state, four uint32. Keep it or save it in a weights file, and assign it to go on from there."""
        return self._state.copy()

    @state.setter
    def state(self, saved: Tensor) -> None:
        if (checked_tensor(saved).dtype, saved.shape) != (uint32, (4,)):
            raise InvalidValueError(
                f"expected a state of uint32 of shape (4,), got {saved.dtype} of shape {saved.shape}"
            )
        self._state[...] = saved.to(self.device)

    def uniform(self, shape: ShapeLike, low: float = 0, high: float = 1, *, dtype: DTypeLike = float32) -> Tensor:
        """Draw floats evenly from `low` to below `high`."""
        stored = as_dtype(dtype)
        return self._draw(random.uniform, checked_shape(shape, stored), stored, low, high)

    def normal(self, shape: ShapeLike, mean: float = 0, std: float = 1, *, dtype: DTypeLike = float32) -> Tensor:
        """Draw floats from a normal distribution."""
        stored = as_dtype(dtype)
        return self._draw(random.normal, checked_shape(shape, stored), stored, mean, std)

    def integers(self, shape: ShapeLike, low: int, high: int, *, dtype: DTypeLike = int64) -> Tensor:
        """Draw integers evenly from `low` to below `high`."""
        stored, bounds = as_dtype(dtype), (as_integer(low, "low"), as_integer(high, "high"))
        return self._draw(random.integers, checked_shape(shape, stored), stored, *bounds)

    def permutation(self, n: int) -> Tensor:
        """Draw an order of the int64 numbers below `n`."""
        return self._draw(random.permutation, *checked_shape(as_integer(n, "count"), int64))

    def categorical(self, logits: Tensor, axis: int = -1) -> Tensor:
        """Draw an int64 index along an axis of the logits, each as likely as its softmax."""
        return self._draw(random.categorical, operand(logits), axis)

    def _draw(self, build: Callable[..., Node], *arguments: Any) -> Tensor:
        """`build(draw, *arguments)`, on the device of the first node among them. An error leaves the state as it is."""
        device = next((each.device for each in arguments if isinstance(each, Node)), self.device)
        example, count = None, 1
        for number, size in _batches.get()[self._outer_batches :]:
            own = Term(transfer(number, device))
            example, count = (own if example is None else Term(example) * size + own).node, count * size
        with _defaults.lock:
            state = self._state._kept()
            result = apply(_with_draw(build), state, example, count, device, *arguments)
            # Only a trace must see the write. Elsewhere the state has a value at once, so that no graph grows from it.
            with mode.set(lazy=mode.capture is not None, recording=False), _owned_by(None):
                self._state[...] = Tensor(apply(random.advanced, state))
        return Tensor(result)


@cache
def _with_draw(build: Callable[..., Node]) -> Callable[..., Node]:
    """A lasting builder, as `apply` needs, that takes the parts of a draw one by one."""
    return lambda state, example, count, device, *arguments: build(
        random.Draw(transfer(state, device), example, count), *arguments
    )


def _first_state(seed: int | None, device: Device) -> Tensor:
    entropy = SystemRandom().getrandbits(64) if seed is None else sampling.checked_seed(seed)
    return Tensor._from_host(random.first_state(entropy), device)


class _Defaults:
    """The default generator of each device, made when it is first used."""

    def __init__(self) -> None:
        self.seed: int | None = None
        self.generators: dict[Device, Generator] = {}
        self.lock = threading.RLock()  # For all generators, which can so be copied and pickled.

    def restart(self, seed: int | None) -> None:
        with self.lock:
            self.seed = seed
            for device, generator in self.generators.items():
                generator.state = _first_state(seed, device)

    def after_fork(self) -> None:
        """Workers that nobody seeded must not all draw the same. A child cannot use its parent's adapter."""
        self.lock = threading.RLock()
        self.generators = {device: each for device, each in self.generators.items() if device.kind == "cpu"}
        if self.seed is None:
            self.restart(None)


_defaults = _Defaults()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_defaults.after_fork)


def default_generator(device: DeviceLike = None) -> Generator:
    """The generator that is used on a device where none is given."""
    target = resolve_device(device)
    with _defaults.lock:
        if target not in _defaults.generators:
            # The constructor would refuse a trace, and would take an open `vmap` for its owner.
            generator = _defaults.generators[target] = object.__new__(Generator)
            generator._state = _first_state(_defaults.seed, target)
        return _defaults.generators[target]


def seed(n: int | None) -> None:
    """Restart the default generator of every device, from fresh entropy for None.

    The seed also decides what `random_normal`, `uniform` and `initialize` give where they get none of their own.
    """
    refuse_in_trace("random.seed", "call it outside, or make a Generator with a seed inside")
    entropy = None if n is None else sampling.checked_seed(n)
    _defaults.restart(entropy)
    sampling.restart(entropy)
