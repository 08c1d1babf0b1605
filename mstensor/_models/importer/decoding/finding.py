"""Guesses which of a graph's inputs grow from token to token. A wrong guess costs time, and never changes a result."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from mstensor._models.importer.graph import GraphStep, OnnxGraph
from mstensor._models.importer.patterns import ATTENTION
from mstensor._models.importer.rules import MICROSOFT, RULES

GROUPED, MULTI_HEAD = f"{MICROSOFT}.GroupQueryAttention", f"{MICROSOFT}.MultiHeadAttention"
STEPS_AXIS = 2  # Of the caches that an attention op takes itself.
# The ops whose result may be their first input in another layout or type.
VIEWS = {"Cast", "Expand", "Identity", "Reshape", "Transpose", "Unsqueeze"}


class _Inputs(NamedTuple):
    caches: slice
    masks: slice


ATTENTIONS = {
    ATTENTION: _Inputs(slice(0), slice(3, None)),
    "Attention": _Inputs(slice(4, 6), slice(3, 4)),
    MULTI_HEAD: _Inputs(slice(6, 8), slice(4, 6)),
    GROUPED: _Inputs(slice(3, 5), slice(5, 7)),
}


class Growing(NamedTuple):
    graph: OnnxGraph
    switch: str  # The input, if any, that must be true for the model to be that graph.
    caches: dict[str, int]  # The inputs that hold earlier keys or values, with the axis of their steps.
    masking: set[str]  # The names whose values go into a mask.


def growing(graph: OnnxGraph) -> Growing | None:
    """None if the graph has no cache."""
    for at, step in enumerate(graph.steps):  # Optimum merges a decoder with a cache and one without under an `If`.
        is_switch = step.op == "If" and len(step.inputs) == 1 and step.inputs[0] in graph.inputs
        if is_switch and (taken := _with_branch(graph, at)) and (found := _growing(taken, step.inputs[0])):
            return found
    return _growing(graph, "")


def unused_prefix(graph: OnnxGraph) -> str:
    """No name of the graph starts with it."""
    names = [
        *graph.inputs,
        *graph.constants,
        *graph.last_read,
        *(name for step in graph.steps for name in step.outputs),
    ]
    return "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names))


def _with_branch(graph: OnnxGraph, at: int) -> OnnxGraph | None:
    """The graph with the steps of an `If`'s first branch in its place."""
    step, prefix = graph.steps[at], unused_prefix(graph)
    branch = step.subgraphs.get("then_branch")
    if branch is None or branch.inputs or len(branch.outputs) != len(step.outputs):
        return None
    if any(inner.captures for each in branch.steps for inner in each.subgraphs.values()):
        return None
    outer = {"", *branch.captures}

    def renamed(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name if name in outer else prefix + name for name in names)

    steps = [each._replace(inputs=renamed(each.inputs), outputs=renamed(each.outputs)) for each in branch.steps]
    identity = GraphStep("Identity", step.label, "Identity", RULES["", "Identity"], step.opset, (), (), {}, {})
    ends = zip(renamed(branch.outputs), step.outputs, strict=True)
    steps += [identity._replace(inputs=(inner,), outputs=(name,)) for inner, name in ends if name]
    constants = graph.constants | dict(zip(renamed(branch.constants), branch.constants.values(), strict=True))
    return OnnxGraph(graph.inputs, graph.outputs, [*graph.steps[:at], *steps, *graph.steps[at + 1 :]], constants)


def _growing(graph: OnnxGraph, switch: str) -> Growing | None:
    makers = {name: step for step in graph.steps for name in step.outputs if name}
    attentions = [step for step in graph.steps if step.op in ATTENTIONS]
    caches: dict[str, int] = {}
    for step in attentions:
        sources = [(name, STEPS_AXIS) for name in step.inputs[ATTENTIONS[step.op].caches]]
        for name, axis in [*sources, *((name, None) for name in step.inputs[1:3])]:
            caches |= _cache_behind(name, axis, graph, makers)
    masks = [name for step in attentions for name in step.inputs[ATTENTIONS[step.op].masks]]
    return Growing(graph, switch, caches, _behind(masks, makers)) if caches else None


def joined_parts(step: GraphStep, known: Mapping[str, object]) -> list[str]:
    """The inputs of a `Concat`, without the empty constant with which exporters start a cache."""
    return [name for name in step.inputs if not (isinstance(each := known.get(name), np.ndarray) and not each.size)]


def _cache_behind(name: str, axis: int | None, graph: OnnxGraph, makers: Mapping[str, GraphStep]) -> dict[str, int]:
    while (step := makers.get(name)) and (step.op in VIEWS or step.op == "Concat"):
        parts = joined_parts(step, graph.constants)
        if step.op == "Concat" and len(parts) > 1:
            axis = step.attributes.get("axis", 1)
        name = parts[0] if parts else ""
    return {name: axis} if isinstance(axis, int) and name in graph.inputs else {}


def _behind(names: Iterable[str], makers: Mapping[str, GraphStep]) -> set[str]:
    found, waiting = set[str](), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            if (step := makers.get(name)) and step.op not in ("Shape", "Size"):
                waiting += step.reads
    return found
