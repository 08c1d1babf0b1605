"""Decides where a graph is cut into blocks: before and after each attention.

No kernel spans such a cut, so it costs a run nothing. It makes a new shape cheap to plan: a model's layers become equal
blocks that share one plan, and when only a cache has grown, the blocks between the attentions keep the plans they have.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence

from mstensor._models.importer.graph import GraphStep, OnnxGraph
from mstensor._models.importer.ops.lite_training import GRADIENT
from mstensor._models.importer.patterns import APPEND, ATTENTION, FUSED_ATTENTION
from mstensor._models.importer.rules import MICROSOFT, Rule

_ATTENTIONS = {
    ATTENTION,
    FUSED_ATTENTION,
    "Attention",
    *(f"{MICROSOFT}.{each}" for each in ("Attention", "GroupQueryAttention", "MultiHeadAttention")),
}
_FIRST_MASK = 3  # An attention's inputs from here on are masks, caches and lengths.
_MEASURING = {"Shape", "Size"}
_MOVING = {"Concat", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose"}
_MOVING |= {"Unsqueeze", APPEND}
# Each layer has three blocks, in this order: most of its work, what its attention shares with later ones, and its own.
_MAIN, _SHARED, _ATTENDING = range(3)


def derived(steps: Iterable[GraphStep], sources: Iterable[str], through_shapes: bool = False) -> set[str]:
    """`sources`, and the names that follow from them alone, or from them and from shapes."""
    names = {"", *sources}
    for step in steps:
        is_pure = isinstance(step.action, Rule) and step.action.folds
        if is_pure and (names.issuperset(step.inputs) or (through_shapes and step.op in _MEASURING)):
            names.update(step.outputs)
    return names


def cut(graph: OnnxGraph, known: Container[str], fixed: Collection[str]) -> list[list[GraphStep]]:
    """The steps of each block, in order. `known` has the values on the host, and `fixed` those that no input changes.

    A step that gives a fixed value is in every block that needs it, so that each plan knows its result for a constant.
    """
    steps = graph.steps
    makers = {name: at for at, step in enumerate(steps) for name in step.outputs if name}
    sources = [[makers[name] for name in step.reads if name in makers] for step in steps]
    repeated = {at for at, step in enumerate(steps) if all(name in fixed for name in step.outputs)}
    # A gradient is taken within one trace, and would be zero across a cut.
    attentions = set() if any(step.op == GRADIENT for step in steps) else _attentions(steps)
    places = _earliest(sources, attentions)
    _delay(steps, places, known, attentions)
    for at, step in enumerate(steps):  # A shape is taken where its tensor is, which then need not leave its block.
        before = [each for each in sources[at] if each not in repeated]
        is_length = step.op in ("Gather", "Slice") and all(steps[each].op in _MEASURING for each in before)
        if before and (step.op in _MEASURING or (is_length and all(name in known for name in step.inputs))):
            places[at] = max(places[each] for each in before)

    members: dict[int, list[int]] = defaultdict(list)
    for at, step in enumerate(steps):
        if at not in repeated or any(graph.last_read.get(name) == len(steps) for name in step.outputs):
            members[places[at]].append(at)
    blocks = []
    for _, waiting in sorted(members.items()):
        chosen = set(waiting)
        while waiting:
            added = repeated.intersection(sources[waiting.pop()]) - chosen
            chosen |= added
            waiting.extend(added)
        blocks.append([steps[at] for at in sorted(chosen)])
    return blocks


def _attentions(steps: Sequence[GraphStep]) -> set[int]:
    """The steps that end an attention. One that is not a single op ends with the product of its softmax."""
    found, shares = set[int](), set[str]()
    for at, step in enumerate(steps):
        takes_shares = not shares.isdisjoint(step.inputs[:1])
        if step.op in _ATTENTIONS or (takes_shares and step.op == "MatMul"):
            found.add(at)
        elif step.op == "Softmax" or (takes_shares and step.op in ("Cast", "Dropout", "Mul", *_MOVING)):
            shares.update(step.outputs)
    return found


def _earliest(sources: Sequence[Sequence[int]], attentions: Container[int]) -> list[int]:
    """The first block in which each step can be."""
    places: list[int] = []
    for at, before in enumerate(sources):
        layer = max(((places[each] + 1) // 3 for each in before), default=0)
        places.append(3 * layer + (_ATTENDING if at in attentions else _MAIN))
    return places


def _delay(steps: Sequence[GraphStep], places: list[int], known: Container[str], attentions: Container[int]) -> None:
    """Move views, joins, arithmetic on shapes and the making of masks to the first block that needs them."""
    needed_in: dict[str, set[int]] = defaultdict(set)
    more_than_masks: set[str] = set()
    for at in reversed(range(len(steps))):
        step, own = steps[at], {places[at]}
        wanted = set().union(*(needed_in[name] for name in step.outputs if name))
        is_mask = bool(wanted) and more_than_masks.isdisjoint(step.outputs)
        if at in attentions:
            more_than_masks.update(step.inputs[:_FIRST_MASK])
        else:
            if wanted and (is_mask or step.op in _MOVING or all(name in known for name in step.outputs)):
                own, first = wanted, min(wanted)
                places[at] = first - 1 if len(wanted) > 1 and first % 3 == _ATTENDING else first
            if not is_mask and step.op not in _MEASURING:
                more_than_masks.update(step.reads)
        for name in step.reads:
            needed_in[name] |= own
