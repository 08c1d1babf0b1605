"""Changes a tensor's shape in place."""

from math import prod

from mstensor._backends.cpu.memory import host_empty
from mstensor._base.dtypes import NUMPY_TYPES
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, ShapeLike, checked_shape
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._ir.node import Node, leaf, reshape
from mstensor._ir.window import whole
from mstensor._tensor.labels import shape_changed
from mstensor._tensor.storage import TensorBase, swap_lock
from mstensor._tensor.windows import narrowed


def set_shape(tensor: TensorBase, shape: ShapeLike) -> None:
    """`Tensor.set_shape`."""
    if mode.capture is not None and not mode.capture.computes(tensor._root()):
        refuse_in_trace("set_shape", "use reshape")
    target = tensor._named()
    while not _try_set_shape(target, shape):
        pass
    target._notify()


def _try_set_shape(tensor: TensorBase, shape: ShapeLike) -> bool:
    root = tensor._root()
    before, node = root._settled(), tensor._value()
    dims = checked_shape(shape, node.dtype)
    resized = None if prod(dims) == node.size else _resized(tensor, dims)
    with swap_lock:
        if before is None or root._node is not before or tensor._root() is not root:
            return False
        shape_changed(tensor, node.shape, dims)
        if root is tensor:
            tensor._leave_slices(tensor._heir(before))
        if resized is not None:
            tensor._resizings += 1
            tensor._point_at(resized)
            tensor._owner, tensor._base, tensor._view_shape, tensor._made_as_zeros = None, None, None, False
        elif root is tensor:
            tensor._point_at(reshape(before, dims))
        elif tensor._base is not None:
            tensor._windows = narrowed(tensor._windows, whole(dims))
        else:
            tensor._view_shape = dims
    return True


def _resized(tensor: TensorBase, shape: Shape) -> Node:
    node = tensor._concrete()
    if tensor._root()._region is not None:
        raise InvalidValueError(f"expected a shape with the {node.size} elements in shared memory, got {shape}")
    node.device.check_size(shape, node.dtype)
    array = host_empty(shape, NUMPY_TYPES[node.dtype])
    flat, kept = array.reshape(-1), min(array.size, node.size)
    flat[:kept] = node.device.host(node).reshape(-1)[:kept]
    flat[kept:] = 0
    adopt = node.device.defer if node.device.is_deferred(node.data) else node.device.adopt
    return leaf(adopt(array), shape, node.dtype, node.device)
