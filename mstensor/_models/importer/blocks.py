"""A graph as blocks that are planned one by one. Blocks that differ only in their weights share their plans."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mstensor._base.caches import Cache
from mstensor._base.dtypes import Array
from mstensor._ir.device import Device
from mstensor._ir.node import Node
from mstensor._models.importer.graph import GraphStep, OnnxGraph
from mstensor._models.importer.placing import cut, derived
from mstensor._models.importer.rules import Rule
from mstensor._models.importer.values import Value, held, key_of

# A stage in use may hold weights that were packed for it, so a block keeps few.
_MOST_IN_USE = 4


@dataclass(eq=False)
class BlockForm:
    """What blocks share that do the same with their inputs and weights, taken in order."""

    planned: set[int] = field(default_factory=set)  # The steps at which a stage has started, for any shapes.


@dataclass(eq=False)
class Block:
    """Some steps of a graph. Their captures are weights, which are tensors that seldom change."""

    graph: OnnxGraph
    form: BlockForm
    finished: list[str] = field(default_factory=list)  # The names that no later block reads.
    # By the step that they start at: the stages that ran last.
    in_use: dict[int, Cache[Hashable, Any]] = field(default_factory=lambda: defaultdict(partial(Cache, _MOST_IN_USE)))
    _live: dict[int, list[str]] = field(default_factory=dict)

    def live(self, start: int) -> list[str]:
        """The values that exist before a step and are read from then on, but for weights and constants."""
        if start not in self._live:
            graph = self.graph
            names = [*graph.inputs, *(name for step in graph.steps[:start] for name in step.outputs if name)]
            self._live[start] = [name for name in names if graph.last_read.get(name, -1) >= start]
        return self._live[start]


class Schedule(NamedTuple):
    """`constants` has the graph's own, of which those that the blocks take as weights are `tensors`."""

    blocks: Sequence[Block]
    constants: dict[str, Value]
    tensors: Sequence[Node]


class _Part(NamedTuple):
    """A block before it is known which others it is like."""

    steps: Sequence[GraphStep]
    reads: list[str]  # What it takes from outside, in the order of first use.
    operands: set[str]  # The stored arrays among those that could as well be weights.
    outputs: list[str]


def scheduled(graph: OnnxGraph, given: Mapping[str, Value], weights: Collection[str], device: Device) -> Schedule:
    """The blocks of a graph, for a scope like `given`, in which some names are `weights`."""
    constants = {name: each for name, each in graph.constants.items() if name not in given}
    arrays = {name: each for name, each in constants.items() if isinstance(each, np.ndarray)}
    tensors = {name: each for name, each in constants.items() if isinstance(each, Node)}
    weights = {*weights, *tensors}
    parts = _parts(graph, given, arrays, weights)
    likes: dict[Hashable, list[int]] = defaultdict(list)
    for at, part in enumerate(parts):
        likes[_structure(part, arrays, weights)].append(at)

    blocks: dict[int, Block] = {}
    for members in likes.values():
        form, first = BlockForm(), parts[members[0]]
        # A stored operand is uploaded once, as a weight. A number stays in the plans unless it tells the blocks apart.
        lifted = [
            place
            for place, name in enumerate(first.reads)
            if name in first.operands
            and (arrays[name].size > 1 or len({key_of(arrays[parts[at].reads[place]]) for at in members}) > 1)
        ]
        for at in members:
            steps, reads, _, outputs = parts[at]
            taken = {reads[place] for place in lifted}
            tensors.update({name: held(arrays[name], device) for name in taken if name not in tensors})
            inputs = [name for name in reads if name not in arrays and name not in weights]
            kept: dict[str, Value] = {name: arrays[name] for name in reads if name in arrays and name not in taken}
            blocks[at] = Block(OnnxGraph(inputs, outputs, steps, kept | {"": None}), form)
    in_order = [blocks[at] for at in range(len(parts))]
    for name, block in {name: each for each in in_order for name in each.graph.inputs}.items():
        if graph.last_read[name] < len(graph.steps):
            block.finished.append(name)
    return Schedule(in_order, {**constants, **tensors}, list(tensors.values()))


def _parts(
    graph: OnnxGraph, given: Mapping[str, Value], arrays: Collection[str], weights: Collection[str]
) -> list[_Part]:
    on_host = [*arrays, *(name for name, each in given.items() if isinstance(each, np.ndarray))]
    known, fixed = derived(graph.steps, on_host, through_shapes=True), derived(graph.steps, [*arrays, *weights])
    parts, needed = [], set(graph.outputs)
    for steps in reversed(cut(graph, known, fixed)):
        made = dict.fromkeys(name for step in steps for name in step.outputs if name)
        reads = list(dict.fromkeys(name for step in steps for name in step.reads if name not in made))
        operands = _operands(steps, known).intersection(arrays)
        parts.append(_Part(steps, reads, operands, [name for name in made if name in needed]))
        needed.update(reads)
    return parts[::-1]


def _structure(part: _Part, arrays: Mapping[str, Array], weights: Collection[str]) -> Hashable:
    """All that a part does, without its names and its operands' values."""

    def role(name: str) -> Hashable:
        if name in part.operands:
            return arrays[name].dtype, arrays[name].shape
        return key_of(arrays[name]) if name in arrays else name in weights

    names = [*part.reads, *(name for step in part.steps for name in step.outputs)]
    places = {name: place for place, name in enumerate(names)}
    wiring = tuple((step.kind, *map(places.get, step.reads)) for step in part.steps)
    return wiring, tuple(map(role, part.reads)), tuple(map(places.get, part.outputs))


def _operands(steps: Sequence[GraphStep], known: Collection[str]) -> set[str]:
    """The names that are only ever computed with on the device, so that nothing is gained by knowing their values."""
    names, others = set[str](), set[str]()
    for step in steps:
        if isinstance(step.action, Rule) and not step.subgraphs and not all(name in known for name in step.outputs):
            for at, name in enumerate(step.inputs):
                (names if step.action.form(at) == "Node" else others).add(name)
        else:
            others.update(step.reads)
    return names - others
