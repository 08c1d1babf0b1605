"""A graph in the form that tracing reads. It holds nothing of the file that it came from."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from mstensor._models.importer.values import Value

# Gives the body of a function for the values that it is called with, since some bodies depend on their types.
Expansion: TypeAlias = Callable[[Sequence[Value]], "OnnxGraph"]


class DeclaredOutput(NamedTuple):
    """What a graph says of an output. A length that it leaves open is 0."""

    element_type: int
    shape: tuple[int, ...]


class GraphStep(NamedTuple):
    """One node. An empty name is an input or an output that is left out."""

    op: str  # With its domain, if that is not the standard's.
    label: str  # The op and the node's name, for errors.
    kind: Hashable  # Steps of one kind give the same results for the same inputs.
    action: Any  # A `Rule`, or an `Expansion`.
    opset: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]
    subgraphs: dict[str, OnnxGraph]

    @property
    def reads(self) -> list[str]:
        """Its inputs, and what its subgraphs take from the graph around them."""
        return [*filter(None, self.inputs), *(name for each in self.subgraphs.values() for name in each.captures)]


@dataclass(eq=False)
class OnnxGraph:
    """Each step comes after those that it reads, and an output depends on it."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    steps: Sequence[GraphStep]
    constants: dict[str, Value]
    declared: Sequence[DeclaredOutput] = ()
    # For each name that is read, the position of the last step that does so. Outputs are read after all steps.
    last_read: dict[str, int] = field(init=False)
    captures: list[str] = field(init=False)  # The names that it reads and does not define.

    def __post_init__(self) -> None:
        self.last_read = {name: at for at, step in enumerate(self.steps) for name in step.reads}
        self.last_read.update(dict.fromkeys(self.outputs, len(self.steps)))
        own = {*self.inputs, *self.constants, *(name for step in self.steps for name in step.outputs)}
        self.captures = [name for name in self.last_read if name not in own]
