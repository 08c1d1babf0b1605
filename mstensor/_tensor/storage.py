"""Which value a tensor points at, and for how long.

An owner points at a node. A reshape points at the owner or slice that it follows. A slice points at a `Base`, which
stays with the owner until that is replaced or freed. A write swaps the owner's pointer. A reader takes the node once
and so holds its memory, which is why no read is ever torn or left dangling. During a write the pointer is None, which
sends new readers to `_settled`, where they wait.
"""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from math import prod
from types import NoneType
from typing import Any, NoReturn, Protocol, Self, TypeVar
from weakref import WeakValueDictionary, ref

from mstensor._base.dtypes import Array, from_numpy
from mstensor._base.errors import FreedError, InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format
from mstensor._base.records import Quantization, SharedBuffer
from mstensor._base.shapes import Shape
from mstensor._base.stats import counters
from mstensor._ir.device import Device
from mstensor._ir.mode import mode, refuse_in_trace, retaining_threads
from mstensor._ir.node import Node, keep, leaf, reshape
from mstensor._ir.spec import Spec
from mstensor._ir.window import Window, whole
from mstensor._tensor.aliasing import Claim
from mstensor._tensor.windows import Windows, kept_through, narrowed, through, with_value

# Guards the swaps. Nothing slow happens under it.
swap_lock = threading.RLock()
_claims: dict[int, Claim] = {}  # The writes that are under way, by the `id` of their tensor.
_claim_ended = threading.Condition(swap_lock)
new_handle = itertools.count(1).__next__
# Each is called with a tensor's handle after its shape changes or it becomes unusable, whoever causes that.
watchers: list[Callable[[int], None]] = []

AnyTensor = TypeVar("AnyTensor", bound="TensorBase")


def _before_fork() -> None:
    """The child would have no thread to finish a write."""
    swap_lock.acquire()
    _claim_ended.wait_for(lambda: all(each.thread == threading.get_ident() for each in _claims.values()))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=swap_lock.release, after_in_child=swap_lock.release)


def _count_out(node: Node) -> None:
    counters.live_tensors -= 1
    if node.data is not None:
        node.spec.device.tally.nbytes -= node.spec.nbytes


class Region(Protocol):
    """Shared memory under a tensor. It is written in place, so this process's reads and writes take turns."""

    record: SharedBuffer

    @property
    def lock(self) -> AbstractContextManager[Any]: ...


class Base:
    """What the slices of one tensor have in common."""

    __slots__ = ("__weakref__", "owner")

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def node(self) -> Node | None:
        while True:
            owner = self.owner
            node: Node | None = owner._node or owner._settled()
            if self.owner is owner:  # Or another thread has replaced it meanwhile.
                return node


class Memo:
    """Holds what was worked out from some owners' values and labels, until one of them changes or is gone."""

    __slots__ = ("__weakref__", "_cell")

    def __init__(self) -> None:
        self._cell: list[Any] = []

    def follow(self, owner: AnyTensor) -> ref[AnyTensor]:
        """Depend on `owner`. The caller must keep the reference that this gives."""
        with swap_lock:
            owner._memos = *(each for each in owner._memos if each() is not None), ref(self)
        return ref(owner, self.forget)

    def cell(self) -> list[Any]:
        """The value in a list, or an empty list to put it in. A change meanwhile cuts that list off from the memo."""
        with swap_lock:  # A writer holds it from its swap until the memo has heard.
            return self._cell

    def forget(self, _: object = None) -> None:
        self._cell = []


class TensorBase:
    """A tensor's state, for the modules that `Tensor` is built on. It has no public method and no other subclass.

    Most tensors are short-lived results, so all but the node has a class-level default.
    """

    name = ""
    _node: Node | None = None  # None in a view, once freed, and during a write.
    _owner: Self | None = None
    _view_shape: Shape | None = None  # None in a view that follows its owner through every change of shape.
    _resizings = 0  # How often an owner's element count has changed. A view keeps the number that it was made at.
    _base: Base | None = None
    _windows: Sequence[Window] = ()  # A slice's, on its base.
    _slices: Callable[[], Base | None] = NoneType  # An owner's base, while it has slices. `NoneType()` is None.
    _handle = 0
    _region: Region | None = None
    _made_as_zeros = False
    _trace: object = None  # The token of the trace that made the tensor.
    _batch: object = None  # That of the `vmap` call.
    _watched_views: WeakValueDictionary[int, TensorBase] | None = None
    _memos: tuple[ref[Memo], ...] = ()

    _layout: Format | None = None  # None is the default: NCHW for four dimensions.
    _quantization: Quantization | None = None
    _generic_code: int | None = None  # The code that the tensor was created with, which Java reports.
    _is_none = False
    _is_parameter = False
    _requires_grad: bool | None = None  # None unless it was set, so that only False freezes.

    def __init__(self, node: Node, is_new: bool = True) -> None:
        if type(node) is not Node:
            raise InvalidTypeError("Tensor cannot be called: make one with mstensor.tensor(data)")
        self._node = node
        if is_new:  # Every op reads these, and Python finds an instance's attribute sooner than its class's.
            self._layout = self._quantization = None
        counters.live_tensors += 1
        if retaining_threads:
            self._batch = mode.batch
            if mode.capture is not None:
                self._trace = mode.capture.adopt(self)
        if node.data is not None:
            tally = node.spec.device.tally
            tally.nbytes += node.spec.nbytes
            if tally.nbytes > tally.limit and not tally.collect():
                self._refuse(node.spec)
        if node.spec.device.tensors is not None:
            node.spec.device.tensors[id(self)] = self

    def _refuse(self, spec: Spec) -> NoReturn:
        """Give up a new tensor that is past the memory limit, at once: the error's traceback keeps this object."""
        error = spec.device.tally.refusal(spec.nbytes)
        self._free()
        raise error

    def __del__(self, counters: Any = counters) -> None:  # Bound early, as globals go first at exit.
        node = self._node
        if node is not None:  # `_count_out`, without the cost of a call.
            counters.live_tensors -= 1
            if node.data is not None:
                spec = node.spec
                spec.device.tally.nbytes -= spec.nbytes

    @classmethod
    def _from_host(cls, array: Array, device: Device) -> Self:
        """A tensor that takes over a contiguous array which nothing else holds."""
        return cls(leaf(device.adopt(array), array.shape, from_numpy(array.dtype), device))

    def _free(self) -> None:
        with swap_lock:
            node = self._node or self._settled()
            if node is not None:
                self._leave_slices(self._heir(node))
                _count_out(node)
                self._node = self._region = None
                self._forget_memos()
            elif self._owner is not None or self._base is not None:
                self._owner = self._base = None
            else:
                return
        self._notify()

    def _view(self, shape: Shape | None) -> Self:
        """A reshape."""
        view = _blank(type(self))
        view._owner, view._view_shape = self._followed(), shape
        view._resizings = self._named()._resizings
        return view

    def _slice(self, window: Window) -> Self:
        """A slice that shows a window of this tensor's elements."""
        source = mode.capture.for_slicing(self) if retaining_threads and mode.capture is not None else self
        view, followed = _blank(type(self)), source if source._owner is None else source._owner
        if followed._base is None:
            view._base, view._windows = followed._slices() or followed._new_base(), (window,)
        else:
            view._base, view._windows = followed._base, narrowed(followed._windows, window)
        return view

    def _new_base(self) -> Base:
        with swap_lock:
            self._value()
            if (base := self._slices()) is None:
                self._slices = ref(base := Base(self))
            return base

    def _heir(self, node: Node) -> Self | None:
        """A tensor to keep an owner's present value for its slices, if it has any."""
        if self._slices() is None:
            return None
        heir = type(self)(node)
        heir._region, heir._trace, heir._batch = self._region, self._trace, self._batch
        return heir

    def _leave_slices(self, heir: Self | None) -> None:
        if heir is not None and (base := self._slices()) is not None:
            base.owner, heir._slices = heir, self._slices
            del self._slices

    @property
    def _has_slices(self) -> bool:
        return self._slices() is not None

    @property
    def _is_slice(self) -> bool:
        """Whether it is a slice, or a reshape of one."""
        owner = self._owner
        return (self if owner is None else owner)._base is not None

    def _followed(self) -> Self:
        owner = self._owner
        return self if owner is None else owner

    def _named(self) -> Self:
        """The tensor that this is another handle on, as Java's handles on a model's weights are, or else itself."""
        owner = self._owner
        return self if owner is None or self._view_shape is not None else owner

    def _root(self) -> Self:
        """The owner of its elements."""
        followed = self._followed()
        base = followed._base
        return followed if base is None else base.owner

    def _windows_on_root(self) -> Windows:
        windows, shape = tuple(self._followed()._windows) if self._is_slice else (), self._view_shape
        return windows if shape is None else narrowed(windows, whole(shape))

    @property
    def _is_freed(self) -> bool:
        try:
            self._value()
        except FreedError:
            return True
        return False

    def _value(self) -> Node:
        """The current node, for use within one call. A slice's is a window that has no data of its own."""
        node = self._node
        if node is not None:
            return node
        node = self._root_value()
        if self._is_slice:
            return through(node, self._windows_on_root())
        return node if self._view_shape is None else reshape(node, self._view_shape)

    def _outline(self) -> Node | Window:
        """What has the present shape. For a slice, its window is much quicker to find than its node."""
        if self._base is None or self._view_shape is not None:
            return self._value()
        self._root_value()  # It may have been freed.
        return self._windows[-1]

    def _root_value(self) -> Node:
        owner, shape = self._owner, self._view_shape
        followed = self if owner is None else owner
        base = followed._base
        node = followed._node or followed._settled() if base is None else base.node()
        if node is None:
            raise self._freed("was freed" if owner is None and base is None else "is a view of one that was freed")
        if shape is not None and base is None and (self._resizings != followed._resizings or node.size != prod(shape)):
            raise self._freed(f"is a view of shape {shape} on one that was resized, and now has {node.shape}")
        return node

    def _settled(self) -> Node | None:
        """`_node`, once no write is under way."""
        with swap_lock:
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
        if node.data is None and not self._is_slice:
            raise InvalidValueError(
                f"expected a tensor with a value, got an unevaluated one of shape {node.shape}: call evaluate() first"
            )
        return with_value(node)

    def _shared_lock(self) -> AbstractContextManager[Any]:
        region = self._root()._region
        return nullcontext() if region is None else region.lock

    def _kept(self) -> Node:
        """The current node, in a form that no later write can change. In a trace, it is the shadow's."""
        tensor = self if mode.capture is None else mode.capture(self)
        with tensor._shared_lock():
            if tensor._is_slice:
                return kept_through(tensor._root_value(), tensor._windows_on_root())
            return keep(tensor._value())

    def _host(self) -> Array:
        """The value as a contiguous host array that the caller must not write. Holding it pins its memory."""
        owner = self if self._node else self._named()
        node = owner._node
        if node is None or node.data is None or owner._region is not None or mode.capture is not None:
            with self._shared_lock():
                node = self._concrete()
                node = node if self._root()._region is None else keep(node)
        return node.spec.device.host(node)  # type: ignore[no-any-return]

    def _end_claim(self, claim: Claim, before: tuple[ref[Node], bool] | None = None) -> None:
        """`before` is the node that was claimed, and whether it had data."""
        with swap_lock:
            if _claims.get(id(self)) is claim:
                node = self._node = claim.node
                if before is not None and before[0]() is not node:
                    node.spec.device.tally.nbytes += node.spec.nbytes * ((node.data is not None) - before[1])
                    self._made_as_zeros = False
                    self._leave_slices(claim.heir)
                del _claims[id(self)]
                _claim_ended.notify_all()

    def _swap_if_plain(self, node: Node) -> bool:
        """The quick way to replace the value of an owner that has nothing attached. Says whether it was one."""
        with swap_lock:
            old = self._node
            if old is None or old.spec is not node.spec or old.data is None or retaining_threads:
                return False
            if self._region is not None or self._slices() is not None:
                return False
            self._node, self._made_as_zeros = node, False
            if self._memos:
                self._forget_memos()
            return True

    def _point_at(self, node: Node) -> None:
        """Become the owner of `node`, under the lock."""
        old, origin = self._node, (self._trace, self._batch)
        TensorBase.__init__(self, node, is_new=False)
        self._trace, self._batch = origin
        self._forget_memos()
        if old is not None:
            _count_out(old)

    def _swap(self, expected: Node, node: Node) -> bool:
        """Point at `node` unless another thread has moved on from `expected`, and say whether it was done."""
        with swap_lock:
            if is_current := self._node is expected:
                self._point_at(node)
            return is_current

    def _forget_memos(self) -> None:
        """Due after each change of an owner's node or labels, under the same hold of the lock."""
        for each in self._memos:
            if (memo := each()) is not None:
                memo.forget()

    def _watch_owner(self) -> None:
        """Let `watchers` hear of this view when its owner changes."""
        with swap_lock:
            if (owner := self._owner) is not None:
                if owner._watched_views is None:
                    owner._watched_views = WeakValueDictionary()
                owner._watched_views[id(self)] = self

    def _notify(self) -> None:
        if self._handle:
            for watcher in watchers:
                watcher(self._handle)
        if self._watched_views is not None:
            with swap_lock:
                views = list(self._watched_views.values())
            for view in views:
                view._notify()


_blank = object.__new__


@contextmanager
def claimed(tensors: Sequence[TensorBase], replaces: bool | Sequence[bool] = False) -> Iterator[list[Claim]]:
    """Take the nodes out of some tensors' roots, all at once, for a write. Readers and other writers wait meanwhile."""
    claims: list[Claim] = []
    befores = []
    try:
        with swap_lock:
            while any(each._root()._node is None for each in tensors):
                for each in tensors:
                    each._root_value()  # It waits, or raises.
            for at, each in enumerate(tensors):
                root = each._root()
                claim = Claim(root, each._root_value())
                if replaces if isinstance(replaces, bool) else replaces[at]:
                    claim.heir = root._heir(claim.node)
                befores.append((ref(claim.node), claim.node.data is not None))
                claims.append(claim)
                _claims[id(root)], root._node = claim, None
                root._forget_memos()  # They hold the node, which would keep the write from reusing its memory.
        yield claims
    finally:
        for claim, before in zip(claims, befores, strict=False):
            claim.owner._end_claim(claim, before)


def result_tensor(cls: type[AnyTensor], spec: Spec, data: object) -> AnyTensor:
    """`cls(given(spec, data))`, spelt out for the quickest ops, of which those two calls would be a quarter."""
    node = _blank(Node)
    node.spec = spec
    node.data = data
    node.private = True
    tensor = _blank(cls)
    tensor._node = node
    tensor._layout = tensor._quantization = None
    counters.live_tensors += 1
    device = spec.device
    tally = device.tally
    tally.nbytes = nbytes = tally.nbytes + spec.nbytes
    if nbytes > tally.limit and not tally.collect():
        tensor._refuse(spec)
    if device.tensors is not None:
        device.tensors[id(tensor)] = tensor
    return tensor
