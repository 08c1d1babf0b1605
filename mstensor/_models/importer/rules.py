"""The table of rules. A rule is a function that says one of ONNX's ops in ours, and its signature says what it takes.

Its positional parameters are the op's inputs, after a `RuleContext` if it wants one. The annotation says in what form:

| Annotation | The input comes as |
|---|---|
| `Node` | A tensor |
| `Array`, `Ints`, `Floats`, `int`, `float`, `bool` | Its value on the host. This makes the input a setting. |
| `Spec` | Only its shape and type |
| `Value`, `list[Value]` | It is: a tensor, a known value, a sequence or None |

Attributes are passed by name, so one parameter serves a setting that older opsets have as an attribute and newer ones
as an input. A node with an attribute that its rule does not name is refused, and never run as if it had none.
Where ONNX defines the op by others, such a node is expanded instead.

An input that is left out is None if its annotation allows that.

A rule gives one value, or a tuple of them for several outputs.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from mstensor._base.dtypes import Array
from mstensor._ir.device import Device
from mstensor._ir.node import Node
from mstensor._models.importer.graph import DeclaredOutput, GraphStep
from mstensor._models.importer.values import Value, as_node

Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
Function = TypeVar("Function", bound=Callable[..., Any])

MICROSOFT = "com.microsoft"
OWN = None  # The domain of the steps that patterns make, which no file can name.
# A later version of a standard op may mean something else than its rule says, so it is refused.
NEWEST_OPSET = 29

# How each annotation of a setting takes its value from an array.
SETTINGS: dict[str, Callable[[Array], Any]] = {
    "Array": lambda array: array,
    "Ints": lambda array: tuple(map(int, array.reshape(-1).tolist())),
    "Floats": lambda array: tuple(map(float, array.reshape(-1).tolist())),
    "int": lambda array: int(array.item()),
    "float": lambda array: float(array.item()),
    "bool": lambda array: bool(array.item()),
}


class RuleHost(Protocol):
    """What a rule may ask of whoever traces it."""

    def read(self, value: Node | Array) -> Array:
        """The value on the host. Reading a tensor cuts the model's plan in two at this step."""

    def carried(self, values: Sequence[Value]) -> list[Value]:
        """What changes from one turn of a loop to the next, in the form in which a turn costs least."""

    def run_each_call(self) -> None:
        """Keep this step out of the model's plan, so that its rule runs at each call."""


class Body(NamedTuple):
    """A subgraph, as a function from its inputs to its outputs."""

    run: Callable[[Sequence[Value]], list[Value]]
    declared: Sequence[DeclaredOutput]


class RuleContext(NamedTuple):
    """Where and for what a rule runs."""

    runtime: RuleHost
    device: Device
    opset: int
    outputs: Sequence[str]

    def node(self, value: Any) -> Node:
        """A tensor or an array as a node on the rule's device."""
        return as_node(value, self.device)

    def wants(self, output: int) -> bool:
        """Whether the node has this optional output."""
        return any(self.outputs[output : output + 1])


class Limits(NamedTuple):
    """The part of an op that its rule covers."""

    outputs: int | None = None  # How many it can give.
    without: Sequence[int] = ()  # The positions of inputs that it cannot take.
    # Attributes that it takes only with some values. It is not given those that it does not name.
    values: Mapping[str, Container[object]] = {}


_NO_LIMITS = Limits()


class Rule(NamedTuple):
    """A rule's function, with what its signature says."""

    function: Callable[..., Any]
    takes_context: bool
    inputs: Sequence[tuple[str, str]]  # Names and annotations.
    absent: dict[str, None]  # The inputs that may be None and have no default.
    rest: str | None  # The annotation of any further inputs.
    attributes: frozenset[str]
    # Whether it may run on the host when its tensors are all known there.
    folds: bool
    limits: Limits

    def form(self, position: int) -> str | None:
        """The annotation of an input, or None if there are not so many."""
        return self.inputs[position][1] if position < len(self.inputs) else self.rest

    def lacks(self, step: GraphStep) -> list[str]:
        """What a node has that the rule does not cover."""
        outputs, without, values = self.limits
        given = step.attributes | step.subgraphs
        found = [f"the attribute {name}" for name in given if name not in self.attributes and name not in values]
        found += [f"{name}={given[name]}" for name in values if name in given and given[name] not in values[name]]
        found += [f"input {at}" for at, name in enumerate(step.inputs) if name and (at in without or not self.form(at))]
        found += [f"output {at}" for at, name in enumerate(step.outputs) if name and outputs and at >= outputs]
        return found


RULES: dict[tuple[str | None, str], Rule] = {}


def _may_be_absent(parameter: inspect.Parameter) -> bool:
    is_optional = parameter.annotation == "Value" or parameter.annotation.endswith(" | None")
    return is_optional and parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL


def rule(
    *ops: str,
    domain: str | None = "",
    folds: bool = True,
    attributes_of: Callable[..., Any] | None = None,
    limits: Limits = _NO_LIMITS,
) -> Callable[[Function], Function]:
    """Enter a function as the rule of some ops. Its module must leave annotations as text.

    It also takes the attributes of the function `attributes_of`, to which it passes them on.
    """

    def enter(function: Function) -> Function:
        parameters = list(inspect.signature(function).parameters.values())
        takes_context = bool(parameters) and parameters[0].annotation == "RuleContext"
        forms = [(each, each.annotation.removesuffix(" | None")) for each in parameters[takes_context:]]
        inputs = [(each.name, form) for each, form in forms if each.kind is each.POSITIONAL_OR_KEYWORD]
        absent = {each.name: None for each, _ in forms if _may_be_absent(each)}
        rest = next((form for each, form in forms if each.kind is each.VAR_POSITIONAL), None)
        names = frozenset(each.name for each, form in forms if each.kind is each.KEYWORD_ONLY or form in SETTINGS)
        if attributes_of is not None:
            passed_on = inspect.signature(attributes_of).parameters.values()
            names |= {each.name for each in passed_on if each.kind is each.KEYWORD_ONLY}
        for op in ops:
            RULES[domain, op] = Rule(function, takes_context, inputs, absent, rest, names, folds, limits)
        return function

    return enter
