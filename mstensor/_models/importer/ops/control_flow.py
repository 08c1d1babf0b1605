"""Branches and loops. Those whose course is known while tracing become part of the model's plan."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

import numpy as np

from mstensor._base.dtypes import Array, float32
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import checked_axis
from mstensor._ir.node import Node
from mstensor._models.importer.element_types import TYPES
from mstensor._models.importer.graph import DeclaredOutput
from mstensor._models.importer.ops.shapes import padded
from mstensor._models.importer.rules import Body, Ints, RuleContext, rule
from mstensor._models.importer.values import Value
from mstensor._ops.elementwise import filled
from mstensor._ops.indexing import index
from mstensor._ops.movement import concat
from mstensor._ops.rearranging import expand, move_axes
from mstensor._ops.taking import checked_positions

# A longer loop replays one plan for its body, where writing it out would make a plan as long as the loop.
_MOST_UNROLLED = 32


@rule("If", folds=False)
def _branch(condition: bool, *, then_branch: Body, else_branch: Body) -> tuple[Value, ...]:
    return tuple((then_branch if condition else else_branch).run([]))


@rule("Loop", folds=False)
def _loop(context: RuleContext, *inputs: Value, body: Body) -> tuple[Value, ...]:
    runtime, (limit, goes_on, *state) = context.runtime, (*inputs, None, None)[: max(len(inputs), 2)]
    most = None if limit is None else int(runtime.read(_tensor(limit)).item())
    is_true = np.array(True) if goes_on is None else runtime.read(_tensor(goes_on))
    scans: list[list[Value]] = [[] for _ in body.declared[1 + len(state) :]]
    for turn in count() if most is None else range(most):
        if not is_true.item():
            break
        if turn == _MOST_UNROLLED:
            runtime.run_each_call()
        number, *state = runtime.carried([np.array(turn, np.int64), *state])
        goes_on, *results = body.run([number, is_true, *state])
        if isinstance(goes_on, Node):  # Reading it by itself would compute the turn twice.
            goes_on, *results = runtime.carried([goes_on, *results])
        is_true, state = runtime.read(_tensor(goes_on)), results[: len(state)]
        for scan, each in zip(scans, results[len(state) :], strict=True):
            scan.append(each)
    declared = body.declared[1 + len(state) :]
    return *state, *(_stacked(context, each, port) for each, port in zip(scans, declared, strict=True))


@rule("Scan", folds=False)
def _scan(
    context: RuleContext,
    *inputs: Value,
    body: Body,
    num_scan_inputs: int,
    directions: Ints = (),
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> tuple[Value, ...]:
    if context.opset < 9:
        return _scan_each_sample(context, inputs, body, num_scan_inputs, directions)
    state = list(inputs[:-num_scan_inputs])
    axes = scan_input_axes or [0] * num_scan_inputs
    lines = [move_axes(context.node(each), axis, 0) for each, axis in zip(inputs[len(state) :], axes, strict=True)]
    if len(lengths := {each.shape[0] for each in lines}) != 1:
        raise InvalidValueError(f"expected inputs of one length to scan, got {sorted(lengths)}")
    (length,), declared = lengths, body.declared[len(state) :]
    if length > _MOST_UNROLLED:
        context.runtime.run_each_call()
    ways = list(zip(lines, scan_input_directions or [0] * len(lines), strict=True))
    scans: list[list[Value]] = [[] for _ in declared]
    for turn in range(length):
        slices = [index(each, length - 1 - turn if is_backwards else turn) for each, is_backwards in ways]
        results = body.run([*context.runtime.carried(state), *slices])
        state = results[: len(state)]
        for scan, each in zip(scans, results[len(state) :], strict=True):
            scan.append(each)
    unset = [0] * len(scans)
    outputs = []
    for scan, port, axis, is_backwards in zip(
        scans, declared, scan_output_axes or unset, scan_output_directions or unset, strict=True
    ):
        stacked = _stacked(context, scan[::-1] if is_backwards else scan, port)
        outputs.append(move_axes(stacked, 0, checked_axis(axis, len(stacked.shape))))
    return *state, *outputs


def _scan_each_sample(
    context: RuleContext, inputs: Sequence[Value], body: Body, scanned: int, directions: Ints
) -> tuple[Value, ...]:
    """In opset 8 every input has a leading axis of samples."""
    nodes, later = [context.node(each) for each in inputs[1:]], context._replace(opset=9)
    states, longest = len(nodes) - scanned, nodes[-1].shape[1]
    lengths = [longest] * nodes[0].shape[0] if inputs[0] is None else context.runtime.read(_tensor(inputs[0])).tolist()
    checked_positions(np.array(lengths), longest + 1, "expected sequence lengths")
    samples = []
    for at, length in enumerate(lengths):
        own = [index(each, at if place < states else (at, slice(length))) for place, each in enumerate(nodes)]
        results = _scan(later, *own, body=body, num_scan_inputs=scanned, scan_input_directions=directions)
        scans = [context.node(each) for each in results[states:]]
        filled_up = [padded(each, [(0, longest - length), *[(0, 0)] * (len(each.shape) - 1)]) for each in scans]
        samples.append([*results[:states], *filled_up])
    return tuple(stacked(context, each, 0) for each in zip(*samples, strict=True))


def _tensor(value: Value) -> Node | Array:
    if value is None or isinstance(value, list):
        raise InvalidTypeError("expected a tensor, got a sequence or an empty optional")
    return value


def stacked(context: RuleContext, values: Sequence[Value], axis: int) -> Node:
    """Tensors of one shape, joined along a new axis."""
    return concat([expand(context.node(each), axis) for each in values], axis)


def _stacked(context: RuleContext, values: Sequence[Value], declared: DeclaredOutput) -> Node:
    """What the turns gave. Of a loop without turns, only the file can say the shape and type."""
    if values:
        return stacked(context, values, 0)
    return filled(0, (0, *declared.shape), TYPES.get(declared.element_type, float32), context.device)
