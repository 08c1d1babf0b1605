"""Rewrites a graph of one example into one of a batch. A batched node has the batch as a new first axis."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from mstensor._base.shapes import Shape, with_dim
from mstensor._ir.mode import mode
from mstensor._ir.node import LEAF, RESHAPE, Node, in_order, reshape
from mstensor._ir.op import Elementwise, Op, Primitive, Reduction, View
from mstensor._ir.window import Window
from mstensor._ops import (
    blocked_attention,
    convolution,
    decompositions,
    fourier,
    matmul,
    movement,
    norms,
    pooling,
    products,
    putting,
    scans,
    searching,
    sliding,
    sorting,
    taking,
)
from mstensor._ops.counting import coordinates
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.indexing import along
from mstensor._ops.putting import Place
from mstensor._ops.rearranging import move_axes
from mstensor._ops.term import Term
from mstensor._transforms.custom import CUSTOM, CustomNode, with_rule

Rule: TypeAlias = Callable[["BatchedNodes", Node], Node]


class BatchedNodes:
    """The batched form of each node that differs between examples."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._batched: dict[Node, Node] = {}
        self._seen: set[Node] = set()

    def stand_in(self, batched: Node) -> Node:
        """A leaf for one example of `batched`."""
        example = Node(LEAF, (), batched.shape[1:], batched.dtype, batched.device)
        self._batched[example] = batched
        return example

    def rewrite(self, roots: Sequence[Node]) -> list[Node]:
        """Each root for all examples."""
        for node in in_order(roots, lambda each: each.data is not None or each in self._seen):
            self._seen.add(node)
            if any(map(self.varies, node.inputs)):
                self._batched[node] = self._rewritten(node)
        return [self.of(each) for each in roots]

    def varies(self, node: Node) -> bool:
        """Whether a node that has been rewritten differs between examples."""
        return node in self._batched

    def of(self, node: Node) -> Node:
        """A node that has been rewritten, for all examples. One that they share is broadcast."""
        return self._batched.get(node) or convert(node, node.dtype, (self.size, *node.shape))

    def remade(self, node: Node, inputs: Sequence[Node], shape: Shape | None = None, params: object = None) -> Node:
        """The same op on other inputs. Its shape is the batched one, and its params the same, unless they are given."""
        result = Node(node.op, tuple(inputs), shape or (self.size, *node.shape), node.dtype, node.device)
        return result.with_params(node.params if params is None else params)

    def _rewritten(self, node: Node) -> Node:
        if not self.size or not node.size:
            return filled(0, (self.size, *node.shape), node.dtype, node.device)
        return (_RULES.get(node.op) or _RULES.get(type(node.op), _looped))(self, node)


def _looped(batch: BatchedNodes, node: Node) -> Node:
    """Right for any op, and as slow as a loop."""

    def example(operand: Node, at: int) -> Node:
        return reshape(along(batch.of(operand), 0, at, at + 1), operand.shape) if batch.varies(operand) else operand

    results = []
    for at in range(batch.size):
        result = Node(node.op, tuple(example(each, at) for each in node.inputs), node.shape, node.dtype, node.device)
        results.append(reshape(result.with_params(node.params), (1, *node.shape)))
    return movement.concat(results, 0)


def _aligned(batch: BatchedNodes, operand: Node, rank: int) -> Node:
    """An operand that broadcasts against a batched result of one more axis than `rank`."""
    if not batch.varies(operand):
        return operand
    return reshape(batch.of(operand), (batch.size, *[1] * (rank - len(operand.shape)), *operand.shape))


def _widened(batch: BatchedNodes, window: Window, stride: int) -> Window:
    """The same window on each example."""
    return Window((batch.size, *window.shape), (stride if batch.size > 1 else 0, *window.strides), window.offset)


def _merged(x: Node, axis: int) -> Node:
    """A batched node, with the batch folded into one of the example's axes as its outer part."""
    return reshape(move_axes(x, 0, axis), with_dim(x.shape[1:], axis, x.shape[0] * x.shape[axis + 1]))


def _parted(batch: BatchedNodes, x: Node, axis: int) -> Node:
    """The inverse of `_merged`."""
    return move_axes(
        reshape(x, (*x.shape[:axis], batch.size, x.shape[axis] // batch.size, *x.shape[axis + 1 :])), axis, 0
    )


def _side_by_side(batch: BatchedNodes, node: Node, inputs: Sequence[Node], axis: int) -> Node:
    """The op on inputs that give the examples' results one after the other along an axis."""
    return _parted(batch, batch.remade(node, inputs, with_dim(node.shape, axis, batch.size * node.shape[axis])), axis)


def _shifted(places: Node, by: int) -> Node:
    """The batched positions as one vector, each example's `by` further on than those of the one before."""
    starts = Term(coordinates(places.shape, 0, places.dtype, places.device)) * by
    return reshape((Term(places) + starts).node, (places.size,))


def _elementwise(batch: BatchedNodes, node: Node) -> Node:
    return batch.remade(node, [_aligned(batch, each, len(node.shape)) for each in node.inputs])


def _stacked(batch: BatchedNodes, node: Node) -> Node:
    """For an op that takes any number of leading axes."""
    return batch.remade(node, [batch.of(each) for each in node.inputs])


def _reduction(batch: BatchedNodes, node: Node) -> Node:
    return batch.remade(node, [batch.of(node.inputs[0])], params=tuple(axis + 1 for axis in node.params))


def _view(batch: BatchedNodes, node: Node) -> Node:
    (x,) = node.inputs
    if node.op is RESHAPE:
        return reshape(batch.of(x), (batch.size, *node.shape))
    return batch.remade(node, [batch.of(x)], params=node.params and _widened(batch, node.params, x.size))


def _assemble(batch: BatchedNodes, node: Node) -> Node:
    windows = [_widened(batch, each, node.size) for each in node.params]
    return movement.assemble([batch.of(each) for each in node.inputs], windows, (batch.size, *node.shape))


def _product(batch: BatchedNodes, node: Node) -> Node:
    a, b = (_aligned(batch, each, len(node.shape)) for each in node.inputs)
    return matmul.matmul(a, b, node.op)  # type: ignore[arg-type]


def _along(source: int, target: int) -> Rule:
    """For an op that treats the slices on axis `source` of its inputs alike, and gives theirs on axis `target`."""
    return lambda batch, node: _side_by_side(
        batch, node, [_merged(batch.of(each), source) for each in node.inputs], target
    )


def _convolve(batch: BatchedNodes, node: Node) -> Node:
    x, weight = node.inputs
    if not batch.varies(weight):
        return _side_by_side(batch, node, [_merged(batch.of(x), 0), weight], 0)
    # Each example's channels become groups of their own.
    return _side_by_side(batch, node, [_merged(batch.of(x), 1), _merged(batch.of(weight), 0)], 1)


def _take(batch: BatchedNodes, node: Node) -> Node:
    (x, indices), axis = node.inputs, node.params
    if not batch.varies(indices):
        return batch.remade(node, [batch.of(x), indices], params=axis + 1)
    if not batch.varies(x):
        return _side_by_side(batch, node, [x, _merged(batch.of(indices), 0)], axis)
    places = _shifted(taking.positions(batch.of(indices), x.shape[axis]), x.shape[axis])
    return _side_by_side(batch, node, [_merged(batch.of(x), axis), places], axis)


def _untake(batch: BatchedNodes, node: Node) -> Node:
    (slices, indices), axis = node.inputs, node.params
    if not batch.varies(indices):
        return batch.remade(node, [batch.of(slices), indices], params=axis + 1)
    places = _shifted(taking.positions(batch.of(indices), node.shape[axis]), node.shape[axis])
    return _side_by_side(batch, node, [_merged(batch.of(slices), axis), places], axis)


def _put(batch: BatchedNodes, node: Node) -> Node:
    (x, values, *offsets, start), (window, axis) = node.inputs, node.params
    if not any(map(batch.varies, offsets)):
        place = Place(_widened(batch, window, x.size), axis + 1)
        return putting.put_at(batch.of(x), place, batch.of(values), *offsets, start)
    longer = window._replace(shape=with_dim(window.shape, axis, batch.size * window.shape[axis]))
    places = _shifted(batch.of(offsets[0]), x.size)
    return putting.put_at(batch.of(x), Place(longer, axis), _merged(batch.of(values), axis), places, start)


def _get(batch: BatchedNodes, node: Node) -> Node:
    x, start = node.inputs
    return putting.get_at(batch.of(x), _widened(batch, node.params.window, x.size), start)


def _attend_backward(batch: BatchedNodes, node: Node) -> Node:
    """The result is flat, with the gradients of all examples' queries first."""
    inputs = [batch.of(each) for each in node.inputs]
    found = batch.remade(node, inputs, (batch.size * node.size,))
    windows = blocked_attention.gradient_windows([(batch.size, each.size) for each in node.inputs[:3]])
    return movement.concat([movement.gather(found, each) for each in windows], 1)


def _search(batch: BatchedNodes, node: Node) -> Node:
    x, values = node.inputs
    if not batch.varies(x):
        return batch.remade(node, [x, batch.of(values)])
    # A binary search in all the examples at once. NaN sorts last.
    wanted = Term(reshape(batch.of(values), (batch.size, values.size)))
    found = Term(filled(0, wanted.node.shape, node.dtype, node.device))
    for bit in reversed(range(x.size.bit_length())):
        further = (found + (1 << bit)).minimum(x.size)
        last = Term(taking.take_along_axis(batch.of(x), (further - 1).node, 1))
        if node.params == "left":
            passes = wanted.less_equal(last).logical_or(last.isnan()).logical_not()
        else:
            passes = last.less_equal(wanted).logical_or(wanted.isnan())
        found = passes.where(further, found)
    return reshape(found.node, (batch.size, *node.shape))


def _fourier(batch: BatchedNodes, node: Node) -> Node:
    transform = node.params._replace(axes=tuple(axis + 1 for axis in node.params.axes))
    return batch.remade(node, [batch.of(node.inputs[0])], params=transform)


def _custom(batch: BatchedNodes, node: Node) -> Node:
    assert isinstance(node, CustomNode)

    def pull_back(g: Node) -> list[Node | None]:
        with mode.set(lazy=True, recording=mode.recording):
            gradients = node.pull_back(batch.stand_in(g))
        return [each and batch.rewrite([each])[0] for each in gradients]

    result, *operands = map(batch.of, node.inputs)
    return with_rule(result, operands, pull_back)


_RULES: dict[Op | type[Op], Rule] = {
    Elementwise: _elementwise,
    Reduction: _reduction,
    View: _view,
    CUSTOM: _custom,
    norms.Norm: _stacked,
    movement.ASSEMBLE: _assemble,
    blocked_attention.ATTEND_BACKWARD: _attend_backward,
    convolution.CONVOLVE: _convolve,
    convolution.CORRELATE: _along(1, 0),  # Each example's channels become groups of their own.
    fourier.FOURIER: _fourier,
    pooling.UNPOOL: _along(0, 0),
    putting.GET: _get,
    putting.PUT: _put,
    searching.SEARCH: _search,
    sliding.UNFOLD: _along(0, 3),
    sliding.FOLD: _along(3, 0),
    taking.TAKE: _take,
    taking.UNTAKE: _untake,
    **dict.fromkeys([matmul.MATMUL, matmul.WEIGH, matmul.SCORE], _product),
    **dict.fromkeys([movement.TRANSFER, taking.POSITIONS, blocked_attention.ATTEND], _stacked),
    **{each: _stacked for each in vars(decompositions).values() if isinstance(each, Primitive)},
    **dict.fromkeys([sorting.SORT, sorting.ARGSORT, pooling.MAX_POOL, pooling.SUM_POOL], _along(0, 0)),
    **dict.fromkeys([products.PRODUCT, products.OTHERS, *scans.COMBINERS], _along(0, 0)),
}
