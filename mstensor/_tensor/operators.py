"""Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from mstensor._base.dtypes import KINDS, float64
from mstensor._base.errors import InvalidTypeError
from mstensor._engine.eager import apply, ready_ops
from mstensor._engine.evaluation import finish
from mstensor._ir.mode import mode, retaining_threads
from mstensor._ir.node import LEAF, Node, given
from mstensor._ir.op import Elementwise, Rule
from mstensor._ir.spec import spec_of
from mstensor._ir.window import Window
from mstensor._ops.elementwise import cast, elementwise, with_scalar_nodes
from mstensor._ops.indexing import basic_window, index
from mstensor._ops.matmul import matmul
from mstensor._ops.table import ELEMENTWISE
from mstensor._tensor import codes
from mstensor._tensor.labels import Labels
from mstensor._tensor.operands import SCALARS, AnyTensor, Operand, any_operand, array_operands
from mstensor._tensor.selecting import Index, as_indices, is_plain, split_key
from mstensor._tensor.storage import result_tensor
from mstensor._tensor.writes import assign, source_for, update

_READY = frozenset({Node, *SCALARS})
_NOT_READY: Any = None, None
_ARRAYS = (Labels, np.ndarray, list, tuple)
_OPERANDS = (*_ARRAYS, int, float, complex, np.generic)


def _unary(name: str) -> Callable[[AnyTensor], AnyTensor]:
    op = ELEMENTWISE[name]

    def method(self: Any) -> Any:
        return self._apply(op, self)

    return method


def _binary(name: str) -> Callable[[AnyTensor, Operand], AnyTensor]:
    op, find = ELEMENTWISE[name], ready_ops.get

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
                run, spec = find((elementwise, op, a.spec, b.spec)) or _NOT_READY
                if run is not None:
                    return result_tensor(cls, spec, run(a.data, b.data))
        return self._apply(op, self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def _reflected(name: str) -> Callable[[AnyTensor, Operand], AnyTensor]:
    op = ELEMENTWISE[name]

    def method(self: Any, other: Any) -> Any:
        return self._apply(op, other, self) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def _in_place(name: str, symbol: str) -> Callable[[AnyTensor, Operand], AnyTensor]:
    op = ELEMENTWISE[name]

    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        if self._quantization is not None:
            raise codes.refusal(f"{symbol}= on a quantised tensor")
        like = given(self._value().spec)
        is_quantized = getattr(other, "_quantization", None)
        other = source_for(self, other) if isinstance(other, Labels) else any_operand(other, like)
        if is_quantized:
            codes.refuse_floats([like, other])
        update(self, symbol, _combined, op, with_scalar_nodes(op, [like, other], like.device)[1])
        return self

    return method


def _combined(x: Node, op: Elementwise, other: Any) -> Node:
    return elementwise(op, x, other)


class Operators(Labels):
    """A tensor's operators. Assignment and the in-place operators write, and plain keys give slices, as in NumPy."""

    # Makes `array + tensor` a tensor.
    __array_priority__ = 100

    @classmethod
    def _apply(cls, op: Elementwise, *operands: Any) -> Self:
        """An elementwise op's result, which has the layout of its operands."""
        inputs: Any = []
        layout, like, has_others, has_codes = None, None, False, False
        retains = mode.retains
        for each in operands:
            if isinstance(each, Labels):
                like = each._kept() if retains else each._node or each._value()
                inputs.append(like)
                if each._layout is not None:
                    layout = each._layout
                if each._quantization is not None:
                    has_codes = True
            else:
                inputs.append(each)
                has_others = True
        if like is None:
            kinds = " and ".join(type(each).__name__ for each in operands)
            raise InvalidTypeError(f"{op.name} expected a Tensor among its operands, got {kinds}")
        if has_others:
            if op.rule is Rule.TEST and list in map(type, inputs) and KINDS[like.dtype] in "iu":
                # float32 would round the list's floats.
                like = given(spec_of((), float64, like.device))
            inputs = [each if type(each) in _READY else any_operand(each, like) for each in inputs]
        if has_codes:
            codes.refuse_floats([*inputs, planned := elementwise(op, *inputs)])
            quantization = codes.of_elementwise(op, operands, len(planned.shape))
        if has_others:
            inputs = with_scalar_nodes(op, inputs, like.spec.device)
        result = cls(apply(elementwise, op, *inputs))
        if layout is not None:
            result._layout = layout
        if has_codes:
            result._quantization = quantization
        return result

    __neg__, __abs__, __invert__ = _unary("negative"), _unary("abs"), _unary("bitwise_invert")
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _binary("bitwise_left_shift"), _reflected("bitwise_left_shift")
    __rshift__, __rrshift__ = _binary("bitwise_right_shift"), _reflected("bitwise_right_shift")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __matmul__(self, other: Operand) -> Self:
        if not isinstance(other, _ARRAYS):
            return NotImplemented
        return type(self)(apply(matmul, *array_operands(self, other)))

    __iadd__, __isub__ = _in_place("add", "+"), _in_place("subtract", "-")
    __imul__, __itruediv__ = _in_place("multiply", "*"), _in_place("divide", "/")
    __ifloordiv__, __imod__ = _in_place("floor_divide", "//"), _in_place("remainder", "%")
    __ipow__, __iand__ = _in_place("pow", "**"), _in_place("bitwise_and", "&")
    __ior__, __ixor__ = _in_place("bitwise_or", "|"), _in_place("bitwise_xor", "^")
    __ilshift__, __irshift__ = _in_place("bitwise_left_shift", "<<"), _in_place("bitwise_right_shift", ">>")

    def __imatmul__(self, other: Operand) -> Self:
        if not isinstance(other, _ARRAYS):
            return NotImplemented
        update(self, "@", matmul, array_operands(self, other)[1])
        return self

    def __rmatmul__(self, other: Operand) -> Self:
        if not isinstance(other, _ARRAYS):
            return NotImplemented
        return type(self)(apply(matmul, *array_operands(other, self)))

    def __getitem__(self, key: Index) -> Self:
        node = self._node or self._value()
        if is_plain(key):
            return self._selected(basic_window(node.spec.shape, key), key)
        items, arrays = split_key(key, node)
        if arrays:
            return self._picked(index, items, *map(as_indices, arrays))
        view = self._selected(basic_window(node.shape, items), items)
        # A tensor as an index is an array, which copies, even where it is one number.
        has_tensor = any(isinstance(each, Labels) for each in (key if isinstance(key, tuple) else (key,)))
        return view._independent() if has_tensor else view

    def __setitem__(self, key: Index, values: Operand | Sequence[Any]) -> None:
        if self._quantization is not None and getattr(values, "_quantization", None) is None:
            codes.common([self, values], self.ndim)
        self._check_meaning(values, key)
        assign(self, key, values)

    def _check_meaning(self, source: object, key: Index = ...) -> None:
        """Refuse to write codes where they would stand for other values."""
        if isinstance(source, Labels) and source._quantization is not None:
            codes.refuse_floats([self._value()])
            if self._quantization is not None:
                codes.common([self[key], source], self.ndim)

    def _selected(self, window: Window, key: object) -> Self:
        view = self._sliced(window)
        if self._layout is not None and len(window.shape) == 4:
            view._layout = self._layout
        # NumPy gives one element as a number, which no later write changes.
        is_element = not window.shape and not (key is ... or (type(key) is tuple and ... in key))
        return view._independent() if is_element else view

    def _sliced(self, window: Window) -> Self:
        view = self._slice(window)
        if self._quantization is not None:
            view._quantization = codes.in_window(window, self._quantization, self.shape)
        return view

    def _independent(self) -> Self:
        """A slice's value in a tensor of its own."""
        node = self._kept()
        result = type(self)(node if node.data is not None and node.op is LEAF and not mode.retains else finish(node))
        return result._labelled_like(self)

    def __pos__(self) -> Self:
        return self._picked(index, ...)

    def _result(self, build: Callable[..., Node], *others: object) -> Self:
        """`build(node, *others)` for an op that leaves this tensor's axes in their order, and so keeps its layout."""
        node = apply(build, self._kept() if mode.retains else self._node or self._value(), *others)
        if self._quantization is not None and build is not cast:
            codes.refuse_floats([node, *others])
        return self._in_own_layout(node)

    def _picked(self, build: Callable[..., Node], *others: object) -> Self:
        """`_result` for an op that only moves or picks elements, and so keeps the quantisation too."""
        result = self._result(build, *others)
        if self._quantization is not None:
            result._quantization = codes.moved(lambda x: build(x, *others), [(self._quantization, self._value())])
        return result

    def _in_own_layout(self, node: Node) -> Self:
        result = type(self)(node)
        if self._layout is not None and result.ndim == 4:
            result._layout = self._layout
        return result
