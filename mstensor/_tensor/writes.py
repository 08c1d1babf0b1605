"""The rule for writes.

1. `assign` and `update` write elements, and every slice and reshape of the same tensor sees them.
2. `replace` gives a whole tensor another value. Its reshapes follow it, and its slices keep the old one.
3. Whatever took a value keeps it, since a write only points the tensor at a new node.
4. In a trace, a write goes to the tensor's shadow. `run_and_write` makes it real after each run.

The new node takes the old one's memory if nothing else holds that. A write that raises changes nothing.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from operator import not_
from typing import Any, NamedTuple

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.cancellation import shielded
from mstensor._base.copying import copy
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, Array, from_numpy
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.interrupts import uninterrupted
from mstensor._base.promotion import holds_kind
from mstensor._engine.eager import Overwriting, apply
from mstensor._engine.evaluation import finish
from mstensor._engine.programs import BoundLeaves, Program
from mstensor._ir.mode import mode, retaining_threads
from mstensor._ir.node import Node, alias, given, keep, leaf, reshape
from mstensor._ir.symbol import Symbol, as_int
from mstensor._ir.window import Window
from mstensor._ops import putting
from mstensor._ops.elementwise import common_device, convert, filled
from mstensor._ops.indexing import select
from mstensor._tensor.aliasing import Claim
from mstensor._tensor.conversion import as_array, as_own_kind, can_fill
from mstensor._tensor.operands import operand, refuse_lost_gradient
from mstensor._tensor.selecting import Index, as_indices, is_plain, split_key
from mstensor._tensor.storage import TensorBase, claimed
from mstensor._tensor.windows import Windows, history, narrowed, recorded, with_value


def assign(tensor: TensorBase, index: Index, data: object) -> None:
    """`tensor[index] = data`."""
    like = given(tensor._value().spec)
    key, arrays = (index, []) if is_plain(index) else split_key(index, like)
    if not arrays:
        window = select(like.shape, key).window
        if not _is_already_there(data, tensor, window):
            _rewrite(tensor, window, _values_for, _values(data, tensor, like))
        return
    values = _values(data, tensor, like)
    arrays = [each if mode.retains else keep(with_value(each)) for each in arrays]
    if len(arrays) == 1 and KINDS[arrays[0].dtype] == "b" and putting.is_uniform(select(like.shape, key), values.shape):
        _rewrite(tensor, None, putting.assign_where, key, values, *arrays)
    else:
        _rewrite(tensor, None, putting.assign, key, values, *map(as_indices, arrays))


def update(tensor: TensorBase, symbol: str, build: Callable[..., Node], *operands: Any) -> None:
    """An in-place operator, such as `+=`. `build` takes the tensor's value and `operands`."""
    _rewrite(tensor, None, _updated, symbol, build, *operands)


def source_for(target: TensorBase, source: TensorBase) -> Node:
    """An operand of a write. A part of the target is copied, or it would keep all of that from being reused."""
    node = operand(source)
    if mode.retains:
        return node
    if source._root()._region is not None:  # Its elements could be the very ones that it replaces.
        return source._kept()
    return with_value(node) if source._root() is target._root() or source._root_value().data is None else node


def replace(tensor: TensorBase, node: Node) -> None:
    """`set_data` of a kept node, which has the tensor's type, device and number of elements."""
    _refuse_shared_by_examples(tensor)
    if tensor._is_slice or tensor._root()._region is not None:
        _rewrite(tensor, None, _reshaped_for, node)
        return
    if mode.capture is not None:
        tensor, node = mode.capture(tensor), alias(node)
    with claimed([tensor], replaces=True) as (claim,):
        claim.node = node if node.spec is claim.node.spec else _like(claim.node, node)


def replace_with_array(tensor: TensorBase, array: Array, to_device: Callable[[Array], Any]) -> None:
    """`replace` with the elements of a host array of the tensor's type. `to_device` gives their data."""
    owner = tensor if tensor._node else tensor._named()  # A handle on a model's input is as quick as the input.
    spec = (owner._node or tensor._value()).spec
    if array.size != spec.size:
        raise InvalidValueError(f"expected {spec.size} elements, got {array.size}")
    device = spec.device
    if device is not CPU and device.is_deferred(tensor._value().data):
        array, to_device = CPU.upload(array) if to_device == device.upload else array, device.defer
    data = to_device(array)
    node = given(spec, data if array.shape == spec.shape else device.reshape(data, spec.shape))
    if not owner._swap_if_plain(node):
        replace(tensor, node)


def copy_in(tensor: TensorBase, array: Array) -> None:
    """`replace` with a copy of a host array of the tensor's type and shape, with any strides."""

    def fill(node: Node) -> None:
        if array.size != node.size:
            raise InvalidValueError(f"expected {node.size} elements, got {array.size}")
        copy(array, node.data.reshape(array.shape))

    device = tensor._value().device
    if device is not CPU or not refill(tensor, fill):
        replace_with_array(tensor, array, device.upload)


def refill(tensor: TensorBase, fill: Callable[[Node], None]) -> bool:
    """`replace` by letting `fill` overwrite the tensor's memory, if nothing else can see it. Says whether it ran."""
    if mode.retains or mode.capture is not None or tensor._is_slice or tensor._root()._region is not None:
        return False
    with claimed([tensor]) as (claim,):
        if claim.owner._has_slices or not claim.is_alone():
            return False
        # Another node, so that nothing takes the new value for the old one.
        claim.node = given(claim.node.spec, claim.node.data)
        fill(claim.node)
        return True


class WrittenTensor(NamedTuple):
    """A tensor that a program writes."""

    tensor: TensorBase
    argument: int  # Where the program takes its old value.
    replaces: bool


def run_and_write(
    program: Program, nodes: list[Any], bound: BoundLeaves, writes: Sequence[WrittenTensor]
) -> list[Node]:
    """Run a program whose first results are the new values of `writes`, and give its others.

    `nodes` has the spec in the place of each written tensor's value. No two of those tensors share a root.
    """
    are_slices = [each.tensor._is_slice for each in writes]
    slices, wholes = list(compress(writes, are_slices)), list(compress(writes, map(not_, are_slices)))
    for tensor, at, _ in slices:
        nodes[at] = tensor._kept()
    with claimed([each.tensor for each in wholes], replaces=[each.replaces for each in wholes]) as claims:
        for claim, (_, at, _) in zip(claims, wholes, strict=True):
            must_copy = at in program.overwritten and not claim.is_alone()
            value = _copied(with_value(claim.node)) if must_copy else with_value(claim.node)
            nodes[at] = value if value.spec is nodes[at] else _like(given(nodes[at]), value)
            del value
        for _, at, _ in slices:
            if at in program.overwritten:
                nodes[at] = _copied(nodes[at])
        finish_run = program.begin(nodes, bound)
        with uninterrupted(), shielded():
            results = finish_run()
            remaining = iter(claims)
            for each, is_slice, result in zip(writes, are_slices, results, strict=False):
                if is_slice:
                    replace(each.tensor, result)
                else:
                    _store(next(remaining), result)
    return results[len(writes) :]


def _copied(node: Node) -> Node:
    return given(node.spec, node.device.duplicate(node))


def _like(old: Node, new: Node) -> Node:
    """`new` in the shape of `old`, which another thread may have resized."""
    if new.size != old.size:
        raise InvalidValueError(f"expected a tensor of {new.size} elements, got one that was resized to {old.shape}")
    if new.shape == old.shape or new.data is None or mode.recording:
        return reshape(new, old.shape)
    return given(old.spec, old.device.reshape(new.data, old.shape), new.private)


def _store(claim: Claim, node: Node) -> None:
    if (region := claim.owner._region) is None:
        claim.node = node if node.spec is claim.node.spec else _like(claim.node, node)
        return
    with region.lock:
        np.copyto(claim.node.data, node.data.reshape(claim.node.shape))


def _values(data: object, tensor: TensorBase, like: Node) -> Node:
    if type(data) is Symbol and can_fill(number := as_int(data), like.dtype):
        return filled(number, (), like.dtype, like.device)
    if not isinstance(data, TensorBase):
        refuse_lost_gradient(data)
        array = as_array(as_own_kind(data, like.dtype), like.dtype)
        return leaf(like.device.upload(array), array.shape, from_numpy(array.dtype), like.device)
    node = source_for(tensor, data)
    common_device("assignment", [like, node])
    if node.dtype is not like.dtype and not holds_kind(like.dtype, node.dtype):
        raise InvalidTypeError(
            f"expected values that {like.dtype} can hold, got {node.dtype}: convert them with astype"
        )
    return node


def _is_already_there(data: object, tensor: TensorBase, window: Window) -> bool:
    """`x[key] += v` ends by assigning the slice that it has written to itself."""
    if not isinstance(data, TensorBase) or not data._is_slice or data._root() is not tensor._root():
        return False
    return data._windows_on_root() == narrowed(tensor._windows_on_root(), window)


def _values_for(part: Node, values: Node) -> Node:
    return convert(putting.fitted(values, part.shape), part.dtype, part.shape)


def _reshaped_for(part: Node, values: Node) -> Node:
    return reshape(values, part.shape)


def _updated(part: Node, symbol: str, build: Callable[..., Node], *operands: Any) -> Node:
    result = build(part, *operands)
    remedy = f"write x = x {symbol} y for a new tensor"
    if result.shape != part.shape:
        raise InvalidValueError(f"{symbol}= expected a result of shape {part.shape}, got {result.shape}: {remedy}")
    if not np.can_cast(NUMPY_TYPES[result.dtype], NUMPY_TYPES[part.dtype], "same_kind"):
        raise InvalidTypeError(f"{symbol}= expected a result of {part.dtype}'s kind, got {result.dtype}: {remedy}")
    return convert(result, part.dtype)


def _changed(x: Node, depth: int, *rest: Any) -> Node:
    """`x` with a part changed. `rest` has `depth` windows, each with its start, then the change and its operands."""
    if not depth:
        return rest[0](x, *rest[1:])  # type: ignore[no-any-return]
    window, start, *rest_inside = rest
    part = _changed(putting.get_at(x, window, start), depth - 1, *rest_inside)
    return putting.put_at(x, putting.Place(window), part, start)


_CHANGED_IN_PLACE = Overwriting(_changed)


def _rewrite(tensor: TensorBase, window: Window | None, change: Callable[..., Node], *operands: Any) -> None:
    """Give a window of a tensor, or all of it, the value `change(part, *operands)`."""
    _refuse_shared_by_examples(tensor)
    is_shared = tensor._root()._region is not None
    if mode.capture is not None:
        tensor, is_shared = mode.capture(tensor), False
    elif is_shared and mode.retains:
        raise InvalidValueError("expected to write to shared memory in eager mode, got graph mode or a gradient")
    windows: Windows = tensor._windows_on_root()
    if window is not None:
        windows = narrowed(windows, window)
    size = tensor._root()._value().size
    with claimed([tensor]) as (claim,):
        if claim.node.size != size:
            raise InvalidValueError(f"expected a tensor of {size} elements, got one that was resized meanwhile")
        device = claim.node.device
        places = [part for each in windows for part in putting.unplaced(each, device)]
        arguments = len(windows), *places, change, *operands
        if mode.retains:
            claim.node = _traced(claim, arguments)
        elif is_shared:
            with claim.owner._region.lock:
                result = apply(_CHANGED_IN_PLACE, claim.node, *arguments)
                if not np.may_share_memory(result.data, claim.node.data):
                    _store(claim, result)
        else:
            claim.node = apply(_CHANGED_IN_PLACE if claim.is_alone() else _changed, claim.node, *arguments)


def _refuse_shared_by_examples(tensor: TensorBase) -> None:
    if retaining_threads and mode.batch is not None and tensor._root()._batch is not mode.batch:
        raise InvalidValueError(
            "vmap expected writes to its examples or to tensors made inside it, got one to a tensor that all examples "
            "share: return the new value instead"
        )


def _traced(claim: Claim, arguments: Sequence[Any]) -> Node:
    """A write that a graph or a gradient must know of."""
    if mode.lazy or claim.node.data is None:
        return finish(_changed(keep(claim.node), *arguments))
    graph = _changed(history(keep(claim.node)), *arguments)
    if graph.op is not putting.PUT:
        return finish(_changed(keep(claim.node), *arguments))
    with mode.set(lazy=False, recording=False):
        value = apply(_CHANGED_IN_PLACE if claim.is_alone() else _changed, claim.node, *arguments)
    return recorded(graph, value)
