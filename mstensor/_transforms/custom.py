"""`custom_gradient`: a function that states its own gradient."""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import accumulate
from typing import Any, TypeAlias

from mstensor._base.dtypes import KINDS
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.trees import leaves_of, map_leaves
from mstensor._engine.evaluation import finish
from mstensor._functions.trees import named_leaves
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, alias, in_order, reshape
from mstensor._ir.op import View, zero_gradient
from mstensor._ops.elementwise import convert
from mstensor._ops.indexing import along
from mstensor._ops.movement import concat
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor

PullBack: TypeAlias = Callable[[Node], Sequence[Node | None]]

# The value of the first input, whose gradient goes to the others.
CUSTOM = View("custom_gradient", lambda g, node: (None, *node.pull_back(g)))


class CustomNode(Node):
    """The rule is the node's and not the op's, since it differs at each call and must not be part of a plan's key."""

    def __init__(self, result: Node, operands: Sequence[Node], pull_back: PullBack) -> None:
        super().__init__(CUSTOM, (result, *operands), result.shape, result.dtype, result.device)
        self.pull_back = pull_back


def with_rule(result: Node, operands: Sequence[Node], pull_back: PullBack) -> Node:
    """A plain node with the value of `result`, whose gradient `pull_back` takes to the operands."""
    return alias(CustomNode(result, operands, pull_back))


def custom_gradient(f: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """Decorate a function that returns its result and a function for its gradient. The decorated one gives the result.

    The gradient function takes the result's gradient. It gives that of the one positional argument, or a tuple with
    that of each. Arguments and results may be trees, and None stands for zeros.
    """

    @wraps(f)
    def with_gradient(*args: Any, **kwargs: Any) -> Any:
        if not mode.recording:
            return _checked_pair(f(*args, **kwargs))[0]
        # Stand-ins tell the arguments from the same tensors where `f` reaches them in another way.
        own = map_leaves(lambda each: _stand_in(each) if _is_float(each) else each, args)
        operands = [operand(each) for each in leaves_of(own) if _is_float(each)]
        result, rule = _checked_pair(f(*own, **kwargs))
        results = [operand(each) for each in leaves_of(result) if _is_float(each)]
        if not results:
            return result
        _refuse_other_paths(results, operands)

        def pull_back(g: Node) -> list[Node | None]:
            gradients = rule(_with_floats(result, _unpacked(g, results), lambda _: None))
            return _checked_gradients(own, (gradients,) if len(own) == 1 else gradients)

        packed = concat([reshape(each, (each.size,)) for each in results], 0) if len(results) > 1 else results[0]
        nodes = _unpacked(finish(with_rule(packed, operands, pull_back)), results)
        return _with_floats(result, [finish(each) for each in nodes], lambda each: each)

    return with_gradient


def _is_float(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and KINDS[leaf.dtype] in "fc"


def _stand_in(tensor: Tensor) -> Tensor:
    node = operand(tensor)
    own = alias(node, node.data)
    if own.data is not None:
        mode.tape.add(own)
    return Tensor(own)._labelled_like(tensor)


def _unpacked(packed: Node, parts: Sequence[Node]) -> list[Node]:
    if len(parts) == 1:
        return [packed]
    ends = accumulate(each.size for each in parts)
    return [
        convert(reshape(along(packed, 0, end - each.size, end), each.shape), each.dtype)
        for each, end in zip(parts, ends, strict=True)
    ]


def _with_floats(tree: Any, nodes: Sequence[Node], otherwise: Callable[[Any], Any]) -> Any:
    remaining = iter(nodes)
    return map_leaves(lambda each: each._in_own_layout(next(remaining)) if _is_float(each) else otherwise(each), tree)


def _checked_pair(returned: Any) -> tuple[Any, Callable[..., Any]]:
    if not isinstance(returned, tuple) or len(returned) != 2 or not callable(returned[1]):
        raise InvalidTypeError(
            f"custom_gradient expected f to return (result, gradient function), got {type(returned).__name__}"
        )
    return returned


def _checked_gradients(args: Sequence[Any], gradients: Any) -> list[Node | None]:
    if not isinstance(gradients, tuple | list) or len(gradients) != len(args):
        found = len(gradients) if isinstance(gradients, tuple | list) else type(gradients).__name__
        raise InvalidValueError(f"custom_gradient expected a gradient for each of {len(args)} arguments, got {found}")
    nodes: list[Node | None] = []
    for at, (argument, gradient) in enumerate(zip(args, gradients, strict=True)):
        if gradient is None:
            nodes += [None for each in leaves_of(argument) if _is_float(each)]
            continue
        for name, tensor, (part,) in named_leaves(argument, gradient, path=str(at)):
            if not _is_float(tensor):
                continue
            if part is not None and (not _is_float(part) or (part.shape, part.device) != (tensor.shape, tensor.device)):
                found = (
                    f"{part.dtype} of shape {part.shape} on {part.device}"
                    if isinstance(part, Tensor)
                    else type(part).__name__
                )
                raise InvalidValueError(
                    f"custom_gradient expected a float tensor of shape {tensor.shape} on {tensor.device} as the "
                    f"gradient of argument {name}, got {found}"
                )
            nodes.append(None if part is None else operand(part))
    return nodes


def _refuse_other_paths(results: Sequence[Node], operands: Sequence[Node]) -> None:
    """The rule speaks only of the arguments, so the gradient of anything else would be lost."""
    reached = set(mode.targets)
    for node in in_order(results, {*operands, *reached}.__contains__):
        passes = node.inputs and KINDS[node.dtype] in "fc" and node.op.gradient is not zero_gradient  # type: ignore[attr-defined]
        if passes and not reached.isdisjoint(node.inputs):
            reached.add(node)
    if not reached.isdisjoint(results):
        raise InvalidValueError(
            "custom_gradient expected the tensors that are being differentiated as positional arguments, got one that "
            "the function reaches otherwise: pass it, or use stop_gradient"
        )
