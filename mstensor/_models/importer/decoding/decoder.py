"""One call of a decoder: finds its split, runs the host's part, and hands the rest to the graph's plans."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mstensor._base.caches import Cache
from mstensor._base.dtypes import Array, from_numpy
from mstensor._base.events import span
from mstensor._base.shapes import Shape, with_dim
from mstensor._engine.eager import apply
from mstensor._ir.device import Device
from mstensor._ir.node import Node, given, keep
from mstensor._ir.window import Window, whole
from mstensor._models.importer.decoding.finding import Growing, growing
from mstensor._models.importer.decoding.padding import Padded, Padder
from mstensor._models.importer.decoding.splitting import Split, Splitter
from mstensor._models.importer.graph import OnnxGraph
from mstensor._models.importer.stages import NeedsValuesError, Planner
from mstensor._models.importer.tracing import MISFITS, Scope
from mstensor._models.importer.values import held, spec_like, uploaded
from mstensor._ops.movement import GATHER, assemble, transfer
from mstensor._tensor.windows import with_value

_MOST_SPLITS = 64
_FREE_ATTEMPTS = 4
# Capacities are multiples of these. A GPU copies the room far more quickly than Python plans for another capacity.
_CAPACITY_STEPS = {"cpu": 32, "gpu": 128}


class DecoderCall(NamedTuple):
    """A graph to run in the place of the decoder's own."""

    graph: OnnxGraph
    scope: Scope
    lengths: Sequence[tuple[int, int] | None]  # For each output with spare room: its axis, and its true length.


class _Known(NamedTuple):
    split: Split
    outputs: Sequence[Padded | None]


class Decoder:
    """What the calls of a graph with a cache have worked out."""

    def __init__(self, found: Growing, device: Device, name: str) -> None:
        self._growing, self._device, self._name = found, device, name
        self._known: Cache[Hashable, _Known] = Cache(_MOST_SPLITS)
        self._misses = 0  # The calls in a row that no earlier split has served.
        self._tables: WeakKeyDictionary[Node, Array] = WeakKeyDictionary()

    @classmethod
    def of(cls, graph: OnnxGraph, device: Device, name: str) -> Decoder | None:
        """None if the graph has no cache."""
        return (found := growing(graph)) and cls(found, device, name)

    def call(self, inputs: Mapping[str, Node | Array], weights: Scope, check: Callable[[], None]) -> DecoderCall | None:
        """None unless the call adds one step to a cache that has some, in a way that spare room cannot change."""
        (_, switch, caches, masking), device = self._growing, self._device
        try:
            (past,) = {inputs[name].shape[axis] for name, axis in caches.items()}
        except (LookupError, ValueError):
            return None
        if not past or (switch and (switch not in inputs or _array(inputs[switch]).ravel().tolist() != [True])):
            return None
        key, capacity = tuple([self._kind(*each) for each in inputs.items()]), _capacity(past + 1, device)
        arrays: Scope = {name: _array(each) for name, each in inputs.items() if name in masking and name not in caches}

        def on_host(split: Split) -> list[Any] | None:
            values = [arrays[name] if name in arrays else self._table(weights[name]) for name in split.on_host]
            return split.host([past, capacity, *values])

        known = self._known.get(key)
        slots = known and on_host(known.split)
        misses = self._misses = 0 if slots else self._misses + 1
        # A split costs a trace of the whole graph, so it is tried ever more rarely while none is of use.
        if not slots and (misses <= _FREE_ATTEMPTS or misses.bit_count() == 1):
            with span("trace", self._name):
                known = self._split(inputs, arrays, weights, past, check)
            slots = known and on_host(self._known.put(key, known).split)
        if not known or not slots:
            return None
        scope, (split, outputs) = dict(weights), known
        for name, each in inputs.items():
            if name in caches:
                scope[name] = _with_room(each, caches[name], capacity, device)
            elif name not in arrays:
                scope[name] = uploaded(each, device)
        scope.update({name: uploaded(np.asarray(slots[at]), device) for name, at in split.tensors.items()})
        scope.update({name: slots[at] for name, at in split.settings.items()})
        return DecoderCall(split.graph, scope, [each and (each.axis, slots[each.length]) for each in outputs])

    def _kind(self, name: str, value: Node | Array) -> Hashable:
        """All that a split may take for granted of an input."""
        *_, caches, masking = self._growing
        dtype, shape = value.dtype if isinstance(value, Node) else from_numpy(value.dtype), value.shape
        if name in caches:
            return name, dtype, with_dim(shape, caches[name] % len(shape), 0)
        return name, dtype, len(shape) if name in masking else shape

    def _split(
        self, inputs: Mapping[str, Node | Array], arrays: Scope, weights: Scope, past: int, check: Callable[[], None]
    ) -> _Known | None:
        graph, device = self._growing.graph, self._device
        others: dict[str, Any] = {**weights, **inputs}
        scope: Scope = {name: given(spec_like(each, device)) for name, each in others.items() if name not in arrays}

        def read(name: str) -> Array | None:
            return self._table(weights[name]) if name in weights and name not in inputs else None

        try:
            splitter = Splitter(graph, scope | arrays, past, Planner(device, check), read)
            padder = Padder(splitter, self._growing)
            for step in graph.steps:
                padder.take(step)
            return _Known(splitter.split(), list(map(padder.padded.get, graph.outputs)))
        except (NeedsValuesError, *MISFITS):  # If the call itself is at fault, the general way says how.
            return None

    def _table(self, weight: Any) -> Array:
        if (array := self._tables.get(weight)) is None:
            array = self._tables[keep(weight)] = _array(weight).copy()
        return array


def _capacity(length: int, device: Device) -> int:
    """The room is copied at each token, and each capacity has its own plans. A long cache gets up to an eighth more."""
    step = max(1 << length.bit_length() >> 4, _CAPACITY_STEPS[device.kind])
    return length + -length % step


def _array(value: Node | Array) -> Array:
    return value.device.host(with_value(value)).reshape(value.shape) if isinstance(value, Node) else value


@lru_cache(1024)
def start_of(shape: Shape, axis: int, length: int) -> Window:
    """The first steps of a cache, as slicing gives them."""
    dims = with_dim(shape, axis, length)
    return Window(dims, tuple(0 if dim == 1 else each for dim, each in zip(dims, whole(shape).strides, strict=True)))


def _with_room(cache: Node | Array, axis: int, capacity: int, device: Device) -> Node:
    """The last call's output is a slice of such a tensor already."""
    axis %= len(cache.shape)
    shape = with_dim(cache.shape, axis, capacity)
    window = start_of(shape, axis, cache.shape[axis])
    if not isinstance(cache, Node):
        array = np.zeros(shape, cache.dtype)
        window.of(array)[...] = cache
        return held(array, device)
    if cache.op is GATHER and cache.params == window:
        (owner,) = cache.inputs
        if owner.data is not None and owner.spec.shape == shape and owner.spec.device is device:
            return owner
    padded: Node = apply(_padded, with_value(transfer(cache, device)), axis, capacity)
    return padded


def _padded(cache: Node, axis: int, capacity: int) -> Node:
    shape = with_dim(cache.shape, axis, capacity)
    return assemble([cache], [start_of(shape, axis, cache.shape[axis])], shape)
