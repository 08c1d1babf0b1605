"""`vmap`: runs a function once on stand-ins for one example, and then rewrites its graph for the whole batch."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from mstensor._base.dtypes import uint32
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import as_integer, checked_shape
from mstensor._base.trees import branch_of, leaves_of, map_leaves
from mstensor._engine.evaluation import finish, values
from mstensor._functions.creation import tensor
from mstensor._functions.generator import for_each_example
from mstensor._functions.trees import matched_parts
from mstensor._ir.device import Device
from mstensor._ir.mode import mode
from mstensor._ir.node import Node
from mstensor._ops.counting import iota
from mstensor._ops.rearranging import move_axes
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.vectorizing_rules import BatchedNodes


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """A function that gives `f`'s results for each example of a batch, stacked, without a loop.

    `in_axes` is the axis of the examples in every positional argument, or has one for each; None shares an argument
    among the examples, as keyword arguments are. `out_axes` says where the examples go in the results. Arguments and
    results may be trees, and either setting may go as deep into them as it needs to.
    """
    if not callable(f):
        raise InvalidTypeError(f"vmap expected a function, got {type(f).__name__}")

    @wraps(f)
    def vectorized(*args: Any, **kwargs: Any) -> Any:
        leaves, axes = _leaves_and_axes(args, in_axes)
        like = next((each.device for each in leaves if isinstance(each, Tensor)), None)
        mapped = {at: _as_tensor(leaves[at], like) for at, axis in enumerate(axes) if axis is not None}
        nodes = {at: move_axes(each._kept(), axes[at], 0) for at, each in mapped.items()}
        sizes = sorted({each.shape[0] for each in nodes.values()})
        if len(sizes) != 1:
            raise InvalidValueError(f"vmap expected tensors with one number of examples to map over, got {sizes}")
        batch, device = BatchedNodes(sizes[0]), next(iter(nodes.values())).device
        stand_ins = {at: batch.stand_in(node) for at, node in nodes.items()}
        numbers = batch.stand_in(iota(batch.size, uint32, device))
        with mode.set(lazy=True, recording=mode.recording), for_each_example(numbers, batch.size):
            examples = {at: _example(node, mapped[at], axes[at]) for at, node in stand_ins.items()}
            result = f(*_refilled(args, [examples.get(at, each) for at, each in enumerate(leaves)]), **kwargs)
        results, result_axes = _leaves_and_axes(result, out_axes)
        written = [at for at, each in examples.items() if not each._is_freed and each._value() is not stand_ins[at]]
        found = _gathered(batch, results + [examples[at] for at in written], result_axes + [axes[at] for at in written])
        for at, value in zip(written, found[len(results) :], strict=True):
            leaves[at][...] = value
        return _refilled(result, found)

    return vectorized


def _leaves_and_axes(tree: Any, axes: Any) -> tuple[list[Any], list[Any]]:
    """A tree's leaves, and the axis that a setting gives each. None has none."""
    if branch_of(axes) is None:
        axis, leaves = None if axes is None else as_integer(axes, "axis"), leaves_of(tree)
        return leaves, [None if each is None else axis for each in leaves]
    try:
        if branch_of(tree) is None:
            raise InvalidValueError(f"expected one axis for a {type(tree).__name__}")
        parts = [_leaves_and_axes(part, own) for _, part, (own,) in matched_parts("", tree, [axes])]
    except InvalidValueError as error:
        raise InvalidValueError(f"vmap cannot use the axes {axes!r}: {error}") from None
    return [leaf for leaves, _ in parts for leaf in leaves], [axis for _, found in parts for axis in found]


def _refilled(tree: Any, leaves: Sequence[Any]) -> Any:
    remaining = iter(leaves)
    return map_leaves(lambda _: next(remaining), tree)


def _as_tensor(leaf: object, device: Device | None) -> Tensor:
    if isinstance(leaf, np.ndarray):
        leaf = tensor(leaf, device=device)
    if not isinstance(leaf, Tensor) or not leaf.ndim:
        found = "a tensor without axes" if isinstance(leaf, Tensor) else type(leaf).__name__
        raise InvalidTypeError(f"vmap expected a tensor with an axis to map over, got {found}: give it None in in_axes")
    return leaf


def _example(stand_in: Node, source: Tensor, axis: int) -> Tensor:
    example = Tensor(stand_in)._labelled_like(source)
    example._layout = None
    if source._quantization is not None and (own := source._quantization.axis) is not None:
        if own == axis % source.ndim:
            raise InvalidValueError("vmap expected examples that share their quant_params: dequantize the batch first")
        example._quantization = source._quantization._replace(axis=own - (own > axis % source.ndim))
    return example


def _gathered(batch: BatchedNodes, results: Sequence[Any], axes: Sequence[int | None]) -> list[Any]:
    """Each tensor for all the examples. Anything else is the same for them all, and stays as it is."""
    tensors = {at: each for at, each in enumerate(results) if isinstance(each, Tensor)}
    examples = [each._kept() for each in tensors.values()]
    nodes = []
    for at, example, batched in zip(tensors, examples, batch.rewrite(examples), strict=True):
        if (axis := axes[at]) is not None:
            checked_shape(batched.shape, batched.dtype)
            nodes.append(move_axes(batched, 0, axis))
        elif batch.varies(example):
            raise InvalidValueError("vmap expected an axis in out_axes for a result that differs by example, got None")
        else:
            nodes.append(example)
    found = list(results)
    for (at, source), node in zip(tensors.items(), map(finish, nodes) if mode.lazy else values(nodes), strict=True):
        found[at] = result = Tensor(node)
        result._quantization = quantization = source._quantization
        if quantization is not None and quantization.axis is not None and (axis := axes[at]) is not None:
            result._quantization = quantization._replace(
                axis=quantization.axis + (quantization.axis >= axis % result.ndim)
            )
    return found
