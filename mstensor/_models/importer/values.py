"""What a name in a graph stands for while the graph is traced."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from mstensor._base.dtypes import Array, from_numpy
from mstensor._base.shapes import checked_shape
from mstensor._ir.device import Device
from mstensor._ir.node import Node, given
from mstensor._ir.spec import Spec, spec_of
from mstensor._ops.elementwise import filled
from mstensor._ops.movement import transfer

# A tensor, a value that is known on the host, a sequence, or an optional that holds nothing.
Value: TypeAlias = "Node | Array | list[Value] | None"

# Shapes, axes and masks are folded on the host. Anything with more elements is work for the device.
MOST_KNOWN = 1 << 16


def is_number(value: Value) -> TypeGuard[Array]:
    """Whether it is known, and has one element."""
    return isinstance(value, np.ndarray) and value.size == 1


def as_node(value: Node | Array, device: Device) -> Node:
    """A tensor or a known value as a node. A single number reaches its kernel without an upload."""
    if isinstance(value, Node):
        return value
    if value.size == 1:
        return filled(value.item(), value.shape, from_numpy(value.dtype), device)
    return held(value, device)


def held(array: Array, device: Device) -> Node:
    """A leaf with the value of an array that nobody will change."""
    spec = spec_like(array, device)
    device.check_size(checked_shape(spec.shape, spec.dtype), spec.dtype)
    if not (array.flags.c_contiguous and array.flags.aligned):
        array = array.copy()
    return given(spec, device.adopt(array), private=False)


def uploaded(value: Node | Array, device: Device) -> Node:
    """A caller's tensor or array as a node on a device."""
    if isinstance(value, Node):
        return transfer(value, device)
    return given(spec_like(value, device), device.upload(value))


def spec_like(value: Node | Array, device: Device) -> Spec:
    """The shape and type of a tensor or a known value."""
    return value.spec if isinstance(value, Node) else spec_of(value.shape, from_numpy(value.dtype), device)


def nodes_in(values: Iterable[Value]) -> Iterator[Node]:
    """The tensors among some values and within their sequences."""
    for value in values:
        if isinstance(value, Node):
            yield value
        elif isinstance(value, list):
            yield from nodes_in(value)


def replaced(value: Any, kind: type, replace: Callable[[Any], Any]) -> Any:
    """A value with another in the place of each of type `kind`, in the order of `nodes_in`."""
    if isinstance(value, kind):
        return replace(value)
    return [replaced(each, kind, replace) for each in value] if isinstance(value, list) else value


def key_of(value: Value) -> Hashable:
    """All that a trace can learn of a value."""
    if isinstance(value, Node):
        return value.spec.shape, value.spec.dtype  # Not the spec, which is made anew once many others have been.
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return None if value is None else tuple(map(key_of, value))
