"""Recurrent layers. The inputs' products are one for all steps, and only the states' are taken step by step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from mstensor._base.dtypes import summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.ops.activations import CURVES
from mstensor._models.importer.ops.control_flow import stacked
from mstensor._models.importer.ops.indexing import sequence_lengths
from mstensor._models.importer.rules import Floats, RuleContext, rule
from mstensor._ops.clipping import clip as clipped
from mstensor._ops.counting import coordinates
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.indexing import along, index
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import concat, transpose
from mstensor._ops.rearranging import flip, move_axes, swap_axes
from mstensor._ops.term import Term

Activation: TypeAlias = Callable[[Term], Term]

# A longer sequence replays one plan for each stretch of steps, where writing it out would take long for each length.
_MOST_UNROLLED = 128
_STRETCH = 32


def _affine(x: Term, alpha: float = 1.0, beta: float = 0.0) -> Term:
    return x * alpha + beta


def _scaled_tanh(x: Term, alpha: float = 1.0, beta: float = 1.0) -> Term:
    return (x * beta).tanh() * alpha


def _parametric_softplus(x: Term, alpha: float = 1.0, beta: float = 1.0) -> Term:
    return CURVES["Softplus"](x * beta) * alpha


# Each activation, with how many of alpha and beta it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Term], int]] = {
    "relu": (lambda x: x.relu(), 0),
    "tanh": (lambda x: x.tanh(), 0),
    "sigmoid": (lambda x: x.sigmoid(), 0),
    "affine": (_affine, 2),
    "scaledtanh": (_scaled_tanh, 2),
    "parametricsoftplus": (_parametric_softplus, 2),
    "hardsigmoid": (CURVES["HardSigmoid"], 2),
    **{name.lower(): (CURVES[name], 1) for name in ("LeakyRelu", "ThresholdedRelu", "Elu", "Selu")},
    **{name.lower(): (CURVES[name], 0) for name in ("HardSwish", "Softsign", "Softplus")},
}


class _Direction(NamedTuple):
    """What one direction's steps share."""

    number: int
    hidden: int
    weight: Node  # For the state, of shape (hidden, gates * hidden).
    bias: Node  # For the state too. The input's is in what a step is given.
    activations: Sequence[Activation]
    bound: float | None

    def gates(self, x: Term | Node) -> list[Term]:
        node = x.node if isinstance(x, Term) else x
        return [Term(along(node, -1, at, at + self.hidden)) for at in range(0, node.shape[-1], self.hidden)]

    def product(self, state: Term, first: int = 0, stop: int | None = None) -> Term:
        """The state's part of some gates."""
        weight, bias = (along(each, -1, first * self.hidden, stop and stop * self.hidden) for each in self[2:4])
        return Term(matmul(state.node, weight)) + Term(bias)

    def activated(self, which: int, x: Term) -> Term:
        return self.activations[which](x if self.bound is None else Term(clipped(x.node, -self.bound, self.bound)))


# From a direction, the input's part of the gates, and the states, to the next states. The first is the output.
Cell: TypeAlias = Callable[..., Sequence[Term]]


def activations_of(names: Sequence[str], alphas: Floats, betas: Floats) -> list[Activation]:
    """The functions of these names. Each takes the next alpha and beta if it has a use for them."""
    found, settings = [], {"alpha": list(alphas), "beta": list(betas)}
    for name in names:
        if name.lower() not in _ACTIVATIONS:
            raise InvalidValueError(f"expected an activation among {sorted(_ACTIVATIONS)}, got {name!r}")
        function, count = _ACTIVATIONS[name.lower()]
        own = {key: values.pop(0) for key, values in list(settings.items())[:count] if values}
        found.append(partial(function, **own))
    return list(found)


def _check(name: str, x: Node | None, shape: Shape) -> None:
    if x is not None and x.shape != shape:
        raise InvalidValueError(f"expected {name} of shape {shape}, got {x.shape}")


def _layer(
    context: RuleContext,
    cell: Cell,
    gates: int,
    usual: Sequence[str],
    operands: tuple[Node, Node, Node, Node | None, Node | None],
    initial: Sequence[Node | None],
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    output_sequence: int = 0,
) -> tuple[Node, ...]:
    x, weight, recurrence, bias, lengths = operands
    ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    dtype, wide, hidden = x.dtype, summed_in(x.dtype), hidden_size or recurrence.shape[-1]

    def by_steps(each: Node) -> Node:
        return convert(swap_axes(each, 0, 1) if layout else each, wide)

    x, initial = by_steps(x), [each and by_steps(each) for each in initial]
    steps, batch, width = x.shape
    _check("weights", weight, (len(ways), gates * hidden, width))
    _check("recurrence weights", recurrence, (len(ways), gates * hidden, hidden))
    _check("biases", bias, (len(ways), 2 * gates * hidden))
    _check("lengths", lengths, (batch,))
    lengths = lengths and sequence_lengths(lengths, steps)
    for each in initial:
        _check("initial states", each, (len(ways), batch, hidden))
    if steps > _MOST_UNROLLED:
        context.runtime.run_each_call()
    curves = activations_of(activations or [*usual] * len(ways), activation_alpha, activation_beta)
    biases = filled(0, (len(ways), 2 * gates * hidden), wide, x.device) if bias is None else convert(bias, wide)
    shape = steps, batch, 1
    is_within = lengths and Term(coordinates(shape, 0, lengths.dtype, x.device)).less(Term(reshape(lengths, shape[1:])))
    results = []
    for at, is_reversed in enumerate(ways):
        own, other = (transpose(convert(index(each, at), wide)) for each in (weight, recurrence))
        first, second = (index(biases, (at, part)) for part in (slice(gates * hidden), slice(gates * hidden, None)))
        way = _Direction(at, hidden, other, second, curves[at * len(usual) :], clip)
        lines = [(Term(matmul(x, own)) + Term(first)).node, *([is_within.node] if is_within else [])]
        states = [filled(0, (batch, hidden), wide, x.device) if each is None else index(each, at) for each in initial]
        outputs, *states = _steps(
            context, partial(cell, way), [flip(each, 0) if is_reversed else each for each in lines], states
        )
        if lengths is not None:  # As in ONNX Runtime, an empty sequence gives zeros.
            states = [Term(reshape(lengths, shape[1:])).greater(0).where(Term(each), 0).node for each in states]
        results.append([flip(outputs, 0) if is_reversed else outputs, *states])
    outputs, *finals = (stacked(context, each, int(not at)) for at, each in enumerate(zip(*results, strict=True)))
    if layout:
        outputs, finals = move_axes(outputs, 2, 0), [swap_axes(each, 0, 1) for each in finals]
    return tuple(convert(each, dtype) for each in (outputs, *finals))


def _steps(context: RuleContext, cell: Cell, lines: Sequence[Node], states: Sequence[Node]) -> list[Node]:
    """The outputs and the last states. `lines` has the gates' inputs, and perhaps which steps each sample has."""

    def now(nodes: Sequence[Node]) -> list[Node]:
        return [context.node(each) for each in context.runtime.carried(nodes)]

    lines, stretches = now(lines), [filled(0, (0, *states[0].shape), states[0].dtype, states[0].device)]
    for start in range(0, lines[0].shape[0], _STRETCH):
        inputs, *masks = now([along(each, 0, start, start + _STRETCH) for each in lines])
        outputs = []
        for step in range(inputs.shape[0]):
            after = cell(Term(index(inputs, step)), *map(Term, states))
            output = after[0]
            for mask in (Term(index(each, step)) for each in masks):
                output, after = (
                    mask.where(output, 0),
                    [mask.where(*pair) for pair in zip(after, map(Term, states), strict=True)],
                )
            outputs.append(output.node)
            states = [each.node for each in after]
        stretch, *states = now([stacked(context, outputs, 0), *states])
        stretches.append(stretch)
    return [stretches[-1] if len(stretches) < 3 else concat(stretches[1:], 0), *states]


@rule("RNN", attributes_of=_layer)
def _plain(
    context: RuleContext,
    x: Node,
    weight: Node,
    recurrence: Node,
    bias: Node | None = None,
    lengths: Node | None = None,
    state: Node | None = None,
    **attributes: Any,
) -> tuple[Node, ...]:
    def cell(way: _Direction, given: Term, h: Term) -> list[Term]:
        return [way.activated(0, given + way.product(h))]

    return _layer(context, cell, 1, ["tanh"], (x, weight, recurrence, bias, lengths), [state], **attributes)


@rule("GRU", attributes_of=_layer)
def _gated(
    context: RuleContext,
    x: Node,
    weight: Node,
    recurrence: Node,
    bias: Node | None = None,
    lengths: Node | None = None,
    state: Node | None = None,
    *,
    linear_before_reset: int = 0,
    **attributes: Any,
) -> tuple[Node, ...]:
    def cell(way: _Direction, given: Term, h: Term) -> list[Term]:
        own, other = way.gates(given), way.gates(way.product(h, 0, None if linear_before_reset else 2))
        update, reset = (way.activated(0, own[at] + other[at]) for at in range(2))
        candidate = way.activated(1, own[2] + (reset * other[2] if linear_before_reset else way.product(reset * h, 2)))
        return [(1 - update) * candidate + update * h]

    return _layer(context, cell, 3, ["sigmoid", "tanh"], (x, weight, recurrence, bias, lengths), [state], **attributes)


@rule("LSTM", attributes_of=_layer)
def _long_short_term(
    context: RuleContext,
    x: Node,
    weight: Node,
    recurrence: Node,
    bias: Node | None = None,
    lengths: Node | None = None,
    state: Node | None = None,
    memory: Node | None = None,
    peepholes: Node | None = None,
    *,
    input_forget: int = 0,
    **attributes: Any,
) -> tuple[Node, ...]:
    def cell(way: _Direction, given: Term, h: Term, c: Term) -> list[Term]:
        def gate(at: int, seen: Term) -> Term:
            if peepholes is None:
                return way.activated(0, sums[at])
            return way.activated(0, sums[at] + way.gates(index(peepholes, way.number))[at] * seen)

        sums = way.gates(given + way.product(h))  # Input, output, forget, candidate.
        admitted = gate(0, c)
        c = (1 - admitted if input_forget else gate(2, c)) * c + admitted * way.activated(1, sums[3])
        return [gate(1, c) * way.activations[2](c), c]

    operands = x, weight, recurrence, bias, lengths
    return _layer(context, cell, 4, ["sigmoid", "tanh", "tanh"], operands, [state, memory], **attributes)
