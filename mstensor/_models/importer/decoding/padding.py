"""Follows a cache through a graph, and rewrites the steps that read it so that it may have spare room.

A *padded* tensor has that room at the end of one axis. It may be viewed, measured, lengthened by one step and attended
to, and each of those is rewritten to give what it would without the room. Any other use raises `UnfitError`.
"""

from math import inf, prod
from typing import Any, NamedTuple

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.shapes import Shape, with_dim
from mstensor._models.importer.decoding.finding import (
    ATTENTIONS,
    GROUPED,
    MULTI_HEAD,
    STEPS_AXIS,
    VIEWS,
    Growing,
    joined_parts,
)
from mstensor._models.importer.decoding.host import require
from mstensor._models.importer.decoding.splitting import Splitter
from mstensor._models.importer.graph import GraphStep
from mstensor._models.importer.patterns import APPEND, ATTENTION, FUSED_ATTENTION, operands_of
from mstensor._models.importer.rules import OWN, RULES, Rule


class Padded(NamedTuple):
    axis: int
    length: int  # The host's slot for its true length.


class Padder:
    """Gives a graph's steps to a `Splitter`, in whose scope a padded tensor has its true shape."""

    def __init__(self, splitter: Splitter, growing: Growing) -> None:
        self._splitter, self._host, self._scope = splitter, splitter.host, splitter.scope
        self._masking, self._past, self._capacity = growing.masking, splitter.past, splitter.capacity
        self._total = self._host.call(_one_more, self._past)
        self.padded = {
            name: Padded(at % len(self._scope[name].shape), self._past) for name, at in growing.caches.items()
        }

    def take(self, step: GraphStep) -> None:
        if self.padded.keys().isdisjoint(step.reads):
            self._splitter.take(step, self._masking)
            return
        require(isinstance(step.action, Rule))
        if step.op in ATTENTIONS:
            {ATTENTION: self._written_attention, GROUPED: self._grouped_attention}.get(step.op, self._attention)(step)
            return
        source, *others = joined_parts(step, self._scope) if step.op == "Concat" else step.inputs
        require(source in self.padded and self.padded.keys().isdisjoint(others))
        if step.op == "Shape":
            axis, length = self.padded[source]
            facts = self._scope[source].shape, axis, step.attributes.get("start"), step.attributes.get("end")
            self._splitter.vary(step.outputs[0], self._host.call(_true_shape, length, self._host.constant(facts)))
        elif step.op == "Concat" and others:
            require(len(others) == 1 and self._scope[others[0]].shape == self._with_length(source, 1))
            self._append(step, source, others[0], step.outputs[0], *self._splitter.results_of(step))
        elif step.op in ("Cast", "Concat", "Identity"):
            self._splitter.add(step)
            self.padded[step.outputs[0]] = self.padded[source]
        else:
            require(step.op in VIEWS and self.padded[source].length == self._total)
            self._view(step, source, self.padded[source].axis)

    def _append(self, step: GraphStep, past: str, new: str, name: str, result: Any) -> None:
        require(past in self.padded and new not in self.padded)
        axis, length = self.padded[past]
        require(length == self._past and result.shape == self._with_length(past, self._host.values[self._total]))
        require(result.dtype is self._scope[past].dtype)
        is_new = self._splitter.new_tensor(self._host.call(_only_at, self._past, self._capacity))
        own = GraphStep(APPEND, step.label, (APPEND, axis), RULES[OWN, APPEND], 0, (past, new, is_new), (name,), {}, {})
        self._splitter.add(own._replace(attributes={"axis": axis}), [result])
        self.padded[name] = Padded(axis, self._total)

    def _view(self, step: GraphStep, source: str, axis: int) -> None:
        """The length is 2 or more, so no axis of length 1 can be taken for the padded one."""
        (name,), inputs = step.outputs, step.inputs
        before, after = self._scope[source].shape, self._splitter.results_of(step)[0].shape
        if step.op == "Transpose":
            place = [each % len(before) for each in step.attributes.get("perm", range(len(before))[::-1])].index(axis)
        elif step.op == "Expand":
            place = axis + len(after) - len(before)
        else:
            places = [
                at for at, dim in enumerate(after) if (prod(after[:at]), dim) == (prod(before[:axis]), before[axis])
            ]
            require(len(places) == 1)
            (place,) = places
        if step.op in ("Expand", "Reshape"):
            require(len(inputs) == 2)
            inputs = source, self._shape_at_capacity(inputs[1], place - len(after))
        self._splitter.add(step._replace(inputs=inputs))
        self.padded[name] = Padded(place, self._total)

    def _shape_at_capacity(self, name: str, axis: int) -> str:
        """A shape for the padded tensor. `axis` counts from the end."""
        require(isinstance(self._scope[name], np.ndarray))
        dims = tuple(self._scope[name].tolist())
        require(0 not in dims)
        if len(dims) < -axis or dims[axis] in (1, -1):
            return self._splitter.fixed(name)
        slots = self._splitter.slot(name), self._host.constant((dims, len(dims) + axis)), self._total, self._capacity
        return self._splitter.new_setting(self._host.call(_at_capacity, *slots))

    def _written_attention(self, step: GraphStep) -> None:
        """The last thing that is added to the scores hides the room."""
        query, keys, values, *others = step.inputs
        self._require_padded(step, {1: -1, 2: -2})
        on_scores, names = list(step.attributes["on_scores"]), iter(others)
        operands = [[next(names) for _ in range(operands_of(op))] for op, _ in on_scores]
        masks = [at for at, (op, _) in enumerate(on_scores) if op in ("Add", "Max", "Where")]
        last = masks[-1] if masks else len(on_scores) - 1
        hides = bool(masks) and on_scores[last][0] == "Add" and self._has_keys(operands[last][0])
        for at, ((op, _), own) in enumerate(zip(on_scores, operands, strict=True)):
            if op == "Reshape":
                own[0] = self._shape_at_capacity(own[0], -1)
            else:
                own[:] = [self._on_scores(name, -inf if hides and at == last else 0) for name in own]
        if not hides:
            on_scores.insert(last + 1, ("Add", 0))
            operands.insert(last + 1, [self._hiding(1)])
        self._splitter.add(
            step._replace(
                op=FUSED_ATTENTION,
                kind=(step.kind, *on_scores),
                action=RULES[OWN, FUSED_ATTENTION],
                inputs=(query, keys, values, *(name for own in operands for name in own)),
                attributes=step.attributes | {"on_scores": tuple(on_scores)},
                subgraphs={},
            )
        )

    def _attention(self, step: GraphStep) -> None:
        """The standard's op, or `MultiHeadAttention`. A cache that it takes itself is first lengthened apart."""
        caches, masks = ATTENTIONS[step.op]
        inputs, (result, *presents) = [*step.inputs, *[""] * (caches.stop - len(step.inputs))], step.outputs
        attributes = step.attributes
        require(self._scope[inputs[0]].shape[-2] == 1 and not (step.op == MULTI_HEAD and inputs[3]))
        if any(inputs[caches]):
            names = [own or f"{self._splitter.prefix}{at} {result}" for at, own in enumerate([*presents, "", ""][:2])]
            _, *found = self._splitter.results_of(step._replace(outputs=(result, *names)))
            for each in zip(inputs[caches], inputs[1:3], names, found, strict=True):
                self._append(step, *each)
            inputs[1:3], attributes = names, {key: each for key, each in attributes.items() if key != "is_causal"}
        else:
            require(not any(presents))
        *paddings, added = inputs[masks]
        step = step._replace(inputs=tuple(inputs[: masks.stop]))
        self._require_padded(step, {1: STEPS_AXIS, 2: STEPS_AXIS})
        require(all(len(self._scope[name].shape) == 4 for name in inputs[1:3]))
        inputs[masks] = [
            *(self._mask(name, 0, self._total) if name and self._scope[name].shape[1:] else name for name in paddings),
            self._mask(added, -inf, self._total) if added else self._hiding(2),
        ]
        self._splitter.add(
            step._replace(
                kind=(step.kind, *attributes),
                inputs=tuple(inputs[: masks.stop]),
                outputs=(result,),
                attributes=attributes,
            )
        )

    def _grouped_attention(self, step: GraphStep) -> None:
        """It already allows for caches that are longer than what they hold."""
        inputs = list(step.inputs)
        self._require_padded(step, {3: STEPS_AXIS, 4: STEPS_AXIS}, self._past)
        require(
            self._scope[inputs[0]].shape[1] == 1 and all(isinstance(self._scope[n], np.ndarray) for n in inputs[5:7])
        )
        total = self._host.call(_checked_total, *map(self._splitter.slot, inputs[5:7]), self._past)
        inputs[6] = self._splitter.new_setting(self._host.call(np.array, self._capacity))
        inputs[10:] = [self._mask(name, 0, total) for name in inputs[10:]]
        self._splitter.add(step._replace(inputs=tuple(inputs)))
        length = self._host.call(max, total, self._past)
        self.padded.update({name: Padded(STEPS_AXIS, length) for name in step.outputs[1:] if name})

    def _require_padded(self, step: GraphStep, axes: dict[int, int], length: int | None = None) -> None:
        """Just these inputs, on these axes."""
        expected = {
            at: Padded(axis % len(self._scope[step.inputs[at]].shape), self._total if length is None else length)
            for at, axis in axes.items()
            if step.inputs[at]
        }
        require(len(expected) == len(axes))
        require(expected == {at: self.padded[name] for at, name in enumerate(step.inputs) if name in self.padded})

    def _with_length(self, name: str, length: int) -> Shape:
        return with_dim(self._scope[name].shape, self.padded[name].axis, length)

    def _has_keys(self, name: str) -> bool:
        return bool(self._scope[name].shape[-1:] not in ((), (1,)))

    def _on_scores(self, name: str, fill: float) -> str:
        """A number must stay known, or the attention would not be one op."""
        if self._has_keys(name):
            return self._mask(name, fill, self._total)
        return self._splitter.fixed(name) if self._scope[name].size == 1 else name

    def _mask(self, name: str, fill: float, length: int) -> str:
        require(name in self._splitter.varying)
        mask = self._scope[name]
        facts = self._host.constant((mask.shape[:-1], fill if mask.dtype.kind == "f" else 0))
        slot = self._host.call(_filled_up, self._splitter.varying[name], facts, length, self._capacity)
        return self._splitter.new_tensor(slot)

    def _hiding(self, rank: int) -> str:
        return self._splitter.new_tensor(
            self._host.call(_hiding, self._host.constant(rank), self._total, self._capacity)
        )


# What the host does at each call.


def _one_more(length: int) -> int:
    return length + 1


def _true_shape(length: int, facts: tuple[Shape, int, int | None, int | None]) -> Array:
    shape, axis, start, end = facts
    return np.array(with_dim(shape, axis, length)[start:end], np.int64)


def _only_at(place: int, capacity: int) -> Array:
    flags = np.zeros(capacity, bool)
    flags[place] = True
    return flags


def _at_capacity(found: Array, facts: tuple[Shape, int], length: int, capacity: int) -> Array:
    require(tuple(found.tolist()) == with_dim(*facts, length))
    return np.array(with_dim(*facts, capacity), np.int64)


def _checked_total(last: Array, total: Array, past: int) -> int:
    length: int = total.item()
    require(last.min() >= 0 and last.max() < length <= past + 1)
    return length


def _filled_up(mask: Array, facts: tuple[Shape, float], length: int, capacity: int) -> Array:
    outer, fill = facts
    require(mask.shape == (*outer, length))
    filled = np.empty((*outer, capacity), mask.dtype)
    filled[..., :length], filled[..., length:] = mask, fill
    return filled


def _hiding(rank: int, length: int, capacity: int) -> Array:
    added = np.zeros(capacity, np.float32)
    added[length:] = -inf
    return added.reshape(*(1,) * (rank - 1), capacity)
