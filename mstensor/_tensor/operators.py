"""The bodies of a tensor's arithmetic operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mstensor._base.caches import shared_cache
from mstensor._engine.eager import apply, ready_ops
from mstensor._ir.mode import retaining_threads
from mstensor._ir.node import Node, given
from mstensor._ir.op import Elementwise
from mstensor._ops.elementwise import elementwise, with_scalar_nodes
from mstensor._ops.matmul import matmul
from mstensor._ops.table import ELEMENTWISE
from mstensor._tensor import codes
from mstensor._tensor.operands import Operand, any_operand, array_operands
from mstensor._tensor.results import apply_elementwise
from mstensor._tensor.storage import AnyTensor, TensorBase, result_tensor
from mstensor._tensor.writes import source_for, update

_MOST_ALIKE = 256
_NOT_READY: Any = None, None
_ARRAYS = (TensorBase, np.ndarray, list, tuple)
_OPERANDS = (*_ARRAYS, int, float, complex, np.generic)


def unary(name: str) -> Callable[[AnyTensor], AnyTensor]:
    """The method for `-x` and the like."""
    op = ELEMENTWISE[name]

    def method(self: Any) -> Any:
        return apply_elementwise(type(self), op, self)

    return method


def binary(name: str) -> Callable[[AnyTensor, Operand], AnyTensor]:
    """The method for `x + y` and the like."""
    # Operands of one spec have a cache that needs no tuple as its key, which would be a tenth of a small op's time.
    op, alike = ELEMENTWISE[name], shared_cache(_MOST_ALIKE)
    find, find_alike = ready_ops.get, alike.get

    def method(self: Any, other: Any) -> Any:
        cls = type(self)
        # The commonest call goes straight to its plan, as sorting out its operands would cost more than the op.
        if (
            type(other) is cls
            and self._layout is other._layout is self._quantization is other._quantization is None
            and not retaining_threads
        ):
            a, b = self._node, other._node
            if a is not None and b is not None and a.data is not None and b.data is not None:
                if a.spec is not b.spec:
                    ready = find((elementwise, op, a.spec, b.spec))
                elif (ready := find_alike(a.spec)) is None and (ready := find((elementwise, op, a.spec, a.spec))):
                    alike.put(a.spec, ready)
                run, spec = ready or _NOT_READY
                if run is not None:
                    return result_tensor(cls, spec, run(a.data, b.data))
        return apply_elementwise(type(self), op, self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def reflected(name: str) -> Callable[[AnyTensor, Operand], AnyTensor]:
    """The method for `1 + x` and the like."""
    op = ELEMENTWISE[name]

    def method(self: Any, other: Any) -> Any:
        return apply_elementwise(type(self), op, other, self) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def in_place(name: str, symbol: str) -> Callable[[AnyTensor, Operand], AnyTensor]:
    """The method for `x += y` and the like."""
    op = ELEMENTWISE[name]

    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        if self._quantization is not None:
            raise codes.refusal(f"{symbol}= on a quantised tensor")
        like = given(self._value().spec)
        is_quantized = getattr(other, "_quantization", None)
        other = source_for(self, other) if isinstance(other, TensorBase) else any_operand(other, like)
        if is_quantized:
            codes.refuse_floats([like, other])
        update(self, symbol, _combined, op, with_scalar_nodes(op, [like, other], like.device)[1])
        return self

    return method


def _combined(x: Node, op: Elementwise, other: Any) -> Node:
    return elementwise(op, x, other)


def product(tensor: AnyTensor, other: Operand) -> AnyTensor:
    """`x @ y`."""
    if not isinstance(other, _ARRAYS):
        return NotImplemented  # type: ignore[no-any-return]
    return type(tensor)(apply(matmul, *array_operands(tensor, other)))


def reflected_product(tensor: AnyTensor, other: Operand) -> AnyTensor:
    """`y @ x`."""
    if not isinstance(other, _ARRAYS):
        return NotImplemented  # type: ignore[no-any-return]
    return type(tensor)(apply(matmul, *array_operands(other, tensor)))


def product_in_place(tensor: AnyTensor, other: Operand) -> AnyTensor:
    """`x @= y`."""
    if not isinstance(other, _ARRAYS):
        return NotImplemented  # type: ignore[no-any-return]
    update(tensor, "@", matmul, array_operands(tensor, other)[1])
    return tensor
