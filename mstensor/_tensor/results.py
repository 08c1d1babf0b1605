"""Runs an op on tensors, and gives the result the labels that still hold for it."""

from collections.abc import Callable
from typing import Any

from mstensor._base.dtypes import KINDS, float64
from mstensor._base.errors import InvalidTypeError
from mstensor._engine.eager import apply
from mstensor._engine.evaluation import finish
from mstensor._ir.mode import mode
from mstensor._ir.node import LEAF, Node, alias, given
from mstensor._ir.op import Elementwise, TypeRule
from mstensor._ir.spec import spec_of
from mstensor._ir.window import Window
from mstensor._ops.elementwise import cast, elementwise, with_scalar_nodes
from mstensor._tensor import codes
from mstensor._tensor.labels import labelled_like
from mstensor._tensor.operands import SCALARS, any_operand, operand
from mstensor._tensor.storage import AnyTensor, TensorBase

_READY = frozenset({Node, *SCALARS})


def apply_elementwise(cls: type[AnyTensor], op: Elementwise, *operands: Any) -> AnyTensor:
    """An elementwise op's result, which has the layout of its operands."""
    inputs: Any = []
    layout, like, has_others, has_codes = None, None, False, False
    retains = mode.retains
    for each in operands:
        if isinstance(each, TensorBase):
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
        if op.rule is TypeRule.TEST and list in map(type, inputs) and KINDS[like.dtype] in "iu":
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


def computed(tensor: AnyTensor, build: Callable[..., Node], *others: object) -> AnyTensor:
    """`build(node, *others)` for an op that leaves the tensor's axes in their order, and so keeps its layout."""
    node = apply(build, tensor._kept() if mode.retains else tensor._node or tensor._value(), *others)
    if tensor._quantization is not None and build is not cast:
        codes.refuse_floats([node, *others])
    return in_own_layout(tensor, node)


def picked(tensor: AnyTensor, build: Callable[..., Node], *others: object) -> AnyTensor:
    """`computed` for an op that only moves or picks elements, and so keeps the quantisation too."""
    result = computed(tensor, build, *others)
    if tensor._quantization is not None:
        result._quantization = codes.moved(lambda x: build(x, *others), [(tensor._quantization, tensor._value())])
    return result


def derived(tensor: AnyTensor, build: Callable[..., Node], *settings: object) -> AnyTensor:
    """`computed` for an op that keeps every label."""
    return labelled_like(type(tensor)(apply(build, operand(tensor), *settings)), tensor)


def in_own_layout(tensor: AnyTensor, node: Node) -> AnyTensor:
    """A tensor of `node`, in the layout of `tensor` if it still has four dimensions."""
    result = type(tensor)(node)
    if tensor._layout is not None and len(node.shape) == 4:
        result._layout = tensor._layout
    return result


def sliced(tensor: AnyTensor, window: Window) -> AnyTensor:
    """A view of a window, with the quantisation of that part."""
    view = tensor._slice(window)
    if tensor._quantization is not None:
        view._quantization = codes.in_window(window, tensor._quantization, tensor._value().shape)
    return view


def independent(tensor: AnyTensor) -> AnyTensor:
    """A slice's value in a tensor of its own."""
    node = tensor._kept()
    result = type(tensor)(node if node.data is not None and node.op is LEAF and not mode.retains else finish(node))
    return labelled_like(result, tensor)


def sharing(cls: type[AnyTensor], node: Node) -> AnyTensor:
    """An independent tensor with a kept node's value. It needs no copy, as values do not change."""
    if node.data is not None:
        return cls(node.holding(node.data))
    return cls(alias(node))
