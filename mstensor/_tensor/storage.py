"""Which value a tensor points at, and for how long.

An owner points at a node; a view points at its owner. A write or a free swaps that pointer. A reader takes the node
once and so holds its memory, which is why no read is ever torn or left dangling. A write reuses memory that no reader
holds: the pointer is None meanwhile, which sends new readers to `_value`, where they wait.
"""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from math import prod
from typing import Any, Protocol, Self, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.cpu.memory import host_empty
from mstensor._base.copying import copy
from mstensor._base.dtypes import NUMPY_TYPES, Array, from_numpy
from mstensor._base.errors import FreedError, InvalidTypeError, InvalidValueError
from mstensor._base.records import SharedBuffer
from mstensor._base.shapes import Shape, ShapeLike, checked_shape
from mstensor._base.stats import counters
from mstensor._ir.device import Device
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._ir.node import Node, given, keep, leaf, reshape
from mstensor._ir.spec import Spec
from mstensor._tensor.aliasing import Claim

# Guards the swaps. Nothing slow happens under it.
_lock = threading.RLock()
_claims: dict[int, Claim] = {}  # The writes in place that are under way, by the `id` of their tensor.
_claim_ended = threading.Condition(_lock)
new_handle = itertools.count(1).__next__
# Each is called with a tensor's handle after its shape changes or it becomes unusable, whoever causes that.
watchers: list[Callable[[int], None]] = []

AnyStorage = TypeVar("AnyStorage", bound="Storage")


def _before_fork() -> None:
    """The child would have no thread to finish a write."""
    _lock.acquire()
    _claim_ended.wait_for(lambda: all(each.thread == threading.get_ident() for each in _claims.values()))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release)


def _count_out(node: Node) -> None:
    counters.live_tensors -= 1
    if node.data is not None:
        counters.live_bytes -= node.spec.nbytes


class Region(Protocol):
    """Shared memory under a tensor. It is written in place, so this process's reads and writes take turns."""

    record: SharedBuffer

    @property
    def lock(self) -> AbstractContextManager[Any]: ...


class Storage:
    """A tensor's lifetime. Most tensors are short-lived results, so all but the node has a class-level default."""

    name = ""
    _node: Node | None = None  # None in a view, once freed, and during a write in place.
    _owner: Self | None = None
    _view_shape: Shape | None = None  # None in a view that follows its owner through every change of shape.
    _resizings = 0  # How often an owner's element count has changed. A view keeps the number that it was made at.
    _handle = 0
    _region: Region | None = None
    _made_as_zeros = False
    _home: object = None  # The trace that made the tensor, or `OUTSIDE` for a traced function's argument.
    _watched_views: WeakValueDictionary[int, Storage] | None = None

    def __init__(self, node: Node) -> None:
        if type(node) is not Node:
            raise InvalidTypeError("Tensor cannot be called: make one with mstensor.tensor(data)")
        self._node = node
        counters.live_tensors += 1
        if node.data is None:
            self._home = mode.capture
        else:
            counters.live_bytes += node.spec.nbytes
        if node.spec.device.tensors is not None:
            node.spec.device.tensors[id(self)] = self

    def __del__(self, counters: Any = counters) -> None:  # Bound early, as globals go first at exit.
        node = self._node
        if node is not None:  # `_count_out`, without the cost of a call.
            counters.live_tensors -= 1
            if node.data is not None:
                counters.live_bytes -= node.spec.nbytes

    @classmethod
    def _from_host(cls, array: Array, device: Device) -> Self:
        """A tensor that takes over a contiguous array which nothing else holds."""
        return cls(leaf(device.adopt(array), array.shape, from_numpy(array.dtype), device))

    def free(self) -> None:
        """Release the tensor, and with an owner its memory and its views. Freeing again does nothing."""
        with _lock:
            node = self._node or self._settled()
            if node is not None:
                _count_out(node)
                self._node = self._region = None
            elif self._owner is not None:
                self._owner = None
            else:
                return
        self._notify()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    @property
    def handle(self) -> int:
        """A number that no other tensor of this process ever has. It is Java's `getMSTensorPtr()`."""
        if not self._handle:
            with _lock:
                self._handle = self._handle or new_handle()
        return self._handle

    def set_shape(self, shape: ShapeLike) -> None:
        """Change the shape in place, keeping the elements in order: extra ones are cut, and new ones are zeros.

        Another element count means other memory, so it ends the tie between a view and its owner.
        """
        if self._value().data is not None or self._root()._home is not mode.capture:
            refuse_in_trace("set_shape", "use reshape")
        target = self._root() if self._view_shape is None else self
        while not target._try_set_shape(shape):
            pass
        target._notify()

    def _try_set_shape(self, shape: ShapeLike) -> bool:
        owner = self._root()
        before, node = owner._settled(), self._value()
        dims = checked_shape(shape, node.dtype)
        resized = None if prod(dims) == node.size else self._resized(dims)
        with _lock:
            if before is None or owner._node is not before or self._root() is not owner:
                return False
            if resized is not None:
                self._point_at(resized)
                self._owner, self._view_shape, self._made_as_zeros = None, None, False
            elif owner is self:
                self._point_at(reshape(before, dims))
            else:
                self._view_shape = dims
            self._shape_changed(node.shape, dims)
        return True

    def _resized(self, shape: Shape) -> Node:
        node = self._concrete()
        if self._root()._region is not None:
            raise InvalidValueError(f"expected a shape with the {node.size} elements in shared memory, got {shape}")
        node.device.check_size(shape, node.dtype)
        array = host_empty(shape, NUMPY_TYPES[node.dtype])
        flat, kept = array.reshape(-1), min(array.size, node.size)
        flat[:kept] = node.device.host(node).reshape(-1)[:kept]
        flat[kept:] = 0
        adopt = node.device.defer if node.device.is_deferred(node.data) else node.device.adopt
        return leaf(adopt(array), shape, node.dtype, node.device)

    def _shape_changed(self, old: Shape, new: Shape) -> None:
        """Lets a subclass drop what described the old shape."""

    def _view(self, shape: Shape | None) -> Self:
        view = type(self).__new__(type(self))
        view._owner, view._view_shape = self._root(), shape
        view._resizings = (self._root() if self._view_shape is None else self)._resizings
        return view

    def _root(self) -> Self:
        owner = self._owner
        return self if owner is None else owner

    @property
    def _is_freed(self) -> bool:
        try:
            self._value()
        except FreedError:
            return True
        return False

    def _value(self) -> Node:
        """The current node, for use within one call."""
        node = self._node
        if node is not None:
            return node
        owner, shape = self._owner, self._view_shape
        node = self._settled() if owner is None else owner._node or owner._settled()
        if node is None:
            raise self._freed("was freed" if owner is None else "is a view of one that was freed")
        if owner is None or shape is None:
            return node
        if self._resizings != owner._resizings or node.size != prod(shape):
            raise self._freed(f"is a view of shape {shape} on one that was resized, and now has {node.shape}")
        return reshape(node, shape)

    def _settled(self) -> Node | None:
        """`_node`, once no write in place is under way."""
        with _lock:
            while (claim := _claims.get(id(self))) is not None:
                if claim.thread == threading.get_ident():  # A signal handler must not wait for the code it interrupts.
                    self._end_claim(claim)
                else:
                    _claim_ended.wait()
            return self._node

    def _freed(self, how: str) -> FreedError:
        return FreedError(f"expected a live tensor, but {repr(self.name) if self.name else 'this one'} {how}")

    def _concrete(self) -> Node:
        node = self._value()
        refuse_in_trace("a read of a tensor's value", "use ops such as where, or read it outside")
        if node.data is None:
            raise InvalidValueError(
                f"expected a tensor with a value, got an unevaluated one of shape {node.shape}: call evaluate() first"
            )
        return node

    def _turn(self) -> AbstractContextManager[Any]:
        region = self._root()._region
        return nullcontext() if region is None else region.lock

    def _kept(self) -> Node:
        """The current node, in a form that no later write can change. In a trace, a stand-in for its later values."""
        if mode.capture is not None:
            return mode.capture(self)  # type: ignore[no-any-return]
        with self._turn():
            return keep(self._value())

    def _host(self) -> Array:
        """The value as a contiguous host array that the caller must not write. Holding it pins its memory."""
        owner = self if self._view_shape is not None else self._root()
        node = owner._node
        if node is None or node.data is None or owner._region is not None or mode.capture is not None:
            node = self._concrete()
            node = node if self._root()._region is None else self._kept()
        return node.spec.device.host(node)  # type: ignore[no-any-return]

    def _copy_in(self, array: Array) -> None:
        """Copy in a new value: a host array of the tensor's type and shape, with any strides."""

        def fill(node: Node) -> None:
            if array.size != node.size:
                raise InvalidValueError(f"expected {node.size} elements, got {array.size}")
            copy(array, node.data.reshape(array.shape))

        device = self._value().device
        if device is not CPU or not self._write_in_place(fill):
            self._write(array, self._value(), device.upload)

    def _write_in_place(self, write: Callable[[Node], None]) -> bool:
        """Let `write` change the memory of the owner's node if nothing else can see it, and say whether it ran.

        A node or an array that the caller still holds counts as a reader. Readers that come meanwhile wait.
        """
        owner = self._root()
        claim = None
        try:
            with _lock:
                self._value()
                if owner._node is None or owner._region is not None or self._root() is not owner:
                    return False
                claim = _claims[id(owner)] = Claim(owner._node)
                owner._node = None
                if not claim.is_alone():
                    owner._end_claim(claim)
                    return False
                # Another node, so that nothing takes the new value for the old one.
                node = claim.node = given(claim.node.spec, claim.node.data)
            write(node)
            owner._made_as_zeros = False
            return True
        finally:
            if claim is not None:
                owner._end_claim(claim)

    def _end_claim(self, claim: Claim) -> None:
        with _lock:
            if _claims.get(id(self)) is claim:
                self._node = claim.node
                del _claims[id(self)]
                _claim_ended.notify_all()

    def _write(self, array: Array, node: Node, to_device: Callable[[Array], Any]) -> None:
        """Replace the value, which the caller has seen to be `node`."""
        if array.size != node.spec.size:
            raise InvalidValueError(f"expected {node.size} elements, got {array.size}")
        owner = self._owner
        region = self._region if owner is None else owner._region
        if region is None:
            device = node.spec.device
            if device is not CPU and device.is_deferred(node.data):
                array, to_device = CPU.upload(array) if to_device == device.upload else array, device.defer
            self._commit(to_device(array), node)
            return
        with region.lock:
            np.copyto(node.data, array.reshape(node.shape))

    def _commit(self, data: object, seen: Node) -> None:
        """Make fresh device memory of the size of `seen` the new value."""
        with _lock:
            owner = self._root()
            old = owner._node
            # Another thread may have freed or resized the tensor while the data was copied.
            if old is not seen:
                if (size := self._value().size) != seen.size:
                    raise InvalidValueError(f"expected {size} elements, got {seen.size}")
                owner = self._root()
                old = owner._value()
            spec = old.spec
            if old.data is None:
                counters.live_bytes += spec.nbytes
            owner._node = given(spec, spec.device.reshape(data, spec.shape))
            owner._made_as_zeros = False

    def _point_at(self, node: Node) -> None:
        """Become the owner of `node`, under the lock."""
        old = self._node
        if old is not None and old.size != node.size:
            self._resizings += 1
        Storage.__init__(self, node)
        if old is not None:
            _count_out(old)

    def _swap(self, expected: Node, node: Node) -> bool:
        """Point at `node` unless another thread has moved on from `expected`, and say whether it was done."""
        with _lock:
            if is_current := self._node is expected:
                self._point_at(node)
            return is_current

    def _watch_owner(self) -> None:
        """Let `watchers` hear of this view when its owner changes."""
        with _lock:
            if (owner := self._owner) is not None:
                if owner._watched_views is None:
                    owner._watched_views = WeakValueDictionary()
                owner._watched_views[id(self)] = self

    def _notify(self) -> None:
        if self._handle:
            for watcher in watchers:
                watcher(self._handle)
        if self._watched_views is not None:
            with _lock:
                views = list(self._watched_views.values())
            for view in views:
                view._notify()


_blank = object.__new__


def result_tensor(cls: type[AnyStorage], spec: Spec, data: object) -> AnyStorage:
    """`cls(given(spec, data))`, spelt out for the quickest ops, of which those two calls would be a quarter."""
    node, tensor = _blank(Node), _blank(cls)
    node.spec = spec
    node.data = data
    node.private = True
    tensor._node = node
    counters.live_tensors += 1
    counters.live_bytes += spec.nbytes
    if spec.device.tensors is not None:
        spec.device.tensors[id(tensor)] = tensor
    return tensor
