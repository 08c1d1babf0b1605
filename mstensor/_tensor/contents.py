"""Copies a tensor's whole value out to the host, or a new one in."""

from typing import Any

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.cpu.memory import host_empty
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._engine.evaluation import finish
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, given, reshape
from mstensor._ops import movement
from mstensor._ops.elementwise import cast
from mstensor._tensor.conversion import as_replacement
from mstensor._tensor.operands import is_differentiated, operand, refuse_lost_gradient
from mstensor._tensor.storage import TensorBase
from mstensor._tensor.subscripts import check_meaning
from mstensor._tensor.writes import copy_in, replace


def read(node: Node, out: Array | None) -> Array:
    """A copy of a node's value, in `out` if it is given."""
    dtype = NUMPY_TYPES[node.dtype]
    if out is None:
        out = host_empty(node.shape, dtype)
    elif not isinstance(out, np.ndarray) or out.dtype != dtype:
        raise InvalidTypeError(f"expected out to be a {dtype} array, got {getattr(out, 'dtype', type(out).__name__)}")
    elif out.shape != node.shape:
        raise InvalidValueError(f"expected out to have shape {node.shape}, got {out.shape}")
    elif not out.flags.writeable:
        raise InvalidValueError("expected out to be writable, got a read-only array")
    node.device.download(node, out)
    return out


def set_data(tensor: TensorBase, data: Any) -> None:
    """`Tensor.set_data`."""
    if isinstance(data, TensorBase):
        check_meaning(tensor, data)
        if mode.capture is not None or is_differentiated(data):
            _set_from(tensor, operand(data))
            return
        source, spec = data._concrete(), tensor._value().spec
        if source.device is spec.device is not CPU and (source.dtype, source.shape) == (spec.dtype, spec.shape):
            replace(tensor, given(spec, spec.device.duplicate(source)))
            return
        data = data._host()
    refuse_lost_gradient(data)
    spec = tensor._value().spec
    copy_in(tensor, as_replacement(data, spec.dtype, spec.shape))


def _set_from(tensor: TensorBase, source: Node) -> None:
    """`set_data` as an op, for a graph to follow."""
    spec = tensor._value().spec
    # Zeros that take no memory get the checks that the values would.
    as_replacement(np.broadcast_to(np.zeros((), NUMPY_TYPES[source.dtype]), source.shape), spec.dtype, spec.shape)
    replace(tensor, finish(reshape(cast(movement.transfer(source, spec.device), spec.dtype), spec.shape)))
