"""Applies the rules to a graph's steps. What is known on the host folds, and the rest becomes nodes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.caches import Cache, shared_cache
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidIndexError, InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._base.shapes import MAX_RANK
from mstensor._engine import evaluation
from mstensor._ir.device import Device
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._ir.node import LEAF, Node, in_order
from mstensor._models.importer.folding import folded
from mstensor._models.importer.graph import GraphStep, OnnxGraph
from mstensor._models.importer.rules import SETTINGS, Body, Rule, RuleContext
from mstensor._models.importer.values import Value, as_node, key_of, nodes_in, replaced, spec_like

Scope: TypeAlias = dict[str, Value]

_OPERANDS = "Node", "Value", "list[Value]"
# What a rule runs into when a node has attributes, or inputs of a number or rank, that its op does not allow.
MISFITS = ArithmeticError, AttributeError, LookupError, TypeError, ValueError
# The results of arithmetic on shapes, most of which each layer and each new length repeats.
_known: Cache[Hashable, list[Value]] = shared_cache(4096)


class GraphTracer:
    """Adds a graph's nodes to whatever graph its inputs are part of. `check` may raise to end a long run."""

    def __init__(self, device: Device, check: Callable[[], None]) -> None:
        self.device = device
        self.check = check

    def run(self, graph: OnnxGraph, given: Scope) -> list[Value]:
        """The outputs, from the values of the inputs and the captures."""
        scope = graph.constants | given
        for step in graph.steps:
            self.advance(step, scope)
        return [scope[name] for name in graph.outputs]

    def read(self, value: Node | Array) -> Array:
        if not isinstance(value, Node):
            return value
        if value.data is None:
            if any(each.op is LEAF for each in in_order([value], lambda node: node.data is not None)):
                self.refuse_read()
            (value,) = evaluation.values([value])
        return value.device.host(value).reshape(value.shape).copy()

    def refuse_read(self) -> None:
        """Raise, since a rule wants a value that depends on a stand-in."""
        refuse_in_trace("a model whose shapes or branches depend on its tensors' values", "call it outside")

    def carried(self, values: Sequence[Value]) -> list[Value]:
        return list(values) if mode.lazy else settled(values)

    def run_each_call(self) -> None:
        pass

    def advance(self, step: GraphStep, scope: Scope) -> None:
        """Add the results of one step to `scope`."""
        inputs = [scope[name] if name else None for name in step.inputs]
        try:
            if isinstance(step.action, Rule):
                results = self._apply(step, step.action, inputs, scope)
            else:
                body = step.action(inputs)
                results = self.run(body, dict(zip(body.inputs, [*inputs, *[None] * len(body.inputs)], strict=False)))
            if any(step.outputs[len(results) :]):
                raise InvalidValueError(f"expected at most {len(results)} outputs, got {len(step.outputs)}")
        except InvalidIndexError:  # A kernel raises the same words for the same index, and it knows no step.
            raise
        except (InvalidValueError, InvalidTypeError) as error:
            raise type(error)(f"{error}, in {step.label}") from error.__cause__
        except MSTensorError:
            raise
        except MISFITS as error:
            shapes = [getattr(each, "shape", None) for each in inputs]
            raise InvalidValueError(
                f"expected inputs and attributes that the op allows, got the shapes {shapes}, in {step.label}: {error}"
            ) from error
        scope.update(zip(step.outputs, results, strict=False))

    def _apply(self, step: GraphStep, rule: Rule, inputs: list[Value], scope: Scope) -> Sequence[Value]:
        operands = [each for at, each in enumerate(inputs) if rule.form(at) in _OPERANDS]
        if rule.folds and next(nodes_in(operands), None) is None:
            key = (step.kind, *map(key_of, inputs)) if all(map(_is_brief, inputs)) else None
            if (known := _known.get(key)) is not None:
                return known
            results = self._results(step, rule, inputs, scope, CPU)
            made = list(nodes_in(results))
            if (arrays := folded(made) if made else []) is not None:
                known = [replaced(each, Node, dict(zip(made, arrays, strict=True)).__getitem__) for each in results]
                return _known.put(key, known) if key and all(map(_is_brief, known)) else known
        return self._results(step, rule, inputs, scope, self.device)

    def _results(self, step: GraphStep, rule: Rule, inputs: list[Value], scope: Scope, device: Device) -> list[Value]:
        leading: list[Any] = [RuleContext(self, device, step.opset, step.outputs)] if rule.takes_context else []
        bodies = {name: Body(partial(self._call, each, scope), each.declared) for name, each in step.subgraphs.items()}
        named = rule.absent | step.attributes | bodies
        for at, value in enumerate(inputs):
            argument = None if value is None else self._argument(value, rule.form(at), device)
            if rule.rest is not None:
                leading.append(argument)
            elif value is not None:
                named[rule.inputs[at][0]] = argument
        returned = rule.function(*leading, **named)
        return list(returned) if isinstance(returned, tuple) else [returned]

    def _argument(self, value: Value, form: str | None, device: Device) -> Any:
        if form == "Value":
            return value
        if isinstance(value, list) != (form == "list[Value]"):
            kinds = ("a tensor", "a sequence") if isinstance(value, list) else ("a sequence", "a tensor")
            raise InvalidTypeError("expected {}, got {}".format(*kinds))
        if isinstance(value, list) or value is None:
            return value
        if form == "Node":
            return as_node(value, device)
        return spec_like(value, device) if form == "Spec" else SETTINGS[form or ""](self.read(value))

    def _call(self, graph: OnnxGraph, around: Scope, inputs: Sequence[Value]) -> list[Value]:
        self.check()
        if len(inputs) != len(graph.inputs):
            raise InvalidValueError(f"expected a subgraph of {len(inputs)} inputs, got one of {len(graph.inputs)}")
        captured = {name: around[name] for name in graph.captures}
        return self.run(graph, captured | dict(zip(graph.inputs, inputs, strict=True)))


def _is_brief(value: Value) -> bool:
    return value is None or (isinstance(value, np.ndarray) and value.size <= MAX_RANK)


def settled(values: Sequence[Value]) -> list[Value]:
    """The same values, with every tensor computed."""
    waiting = list(dict.fromkeys(each for each in nodes_in(values) if each.data is None))
    if not waiting:
        return list(values)
    found = dict(zip(waiting, evaluation.values(waiting), strict=True))
    return [replaced(each, Node, lambda node: found.get(node, node)) for each in values]
