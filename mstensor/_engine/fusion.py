"""Cuts a graph into kernels: each run of elementwise ops becomes one, and every other op its own."""

from collections.abc import Sequence
from typing import NamedTuple

from mstensor._ir.device import Program, Step
from mstensor._ir.node import SCALAR, Node, in_order
from mstensor._ops.table import Elementwise

# Past this, compiling a shader costs more than the trips to memory that it saves.
MAX_STEPS = 128


class Task(NamedTuple):
    """Compute `node` from `inputs`, by `program` if it is elementwise."""

    node: Node
    inputs: Sequence[Node]
    program: Program | None


class _Run:
    """Elementwise nodes that share a kernel. It grows from its result towards its inputs."""

    def __init__(self, result: Node) -> None:
        self.result = result
        self.members = [result]
        self.reads = _tensor_inputs(result)

    def absorb(self, node: Node) -> bool:
        """Take in a node that only this run uses, if it fits."""
        device = node.device
        reads = self.reads - {node} | _tensor_inputs(node)
        if len(self.members) == MAX_STEPS or len(reads) > device.max_inputs:
            return False
        if node.size != self.result.size and not device.fuses_broadcasts:
            return False
        self.members.append(node)
        self.reads = reads
        return True

    def task(self) -> Task:
        members = self.members[::-1]
        # Each use of a scalar is an input of its own, so that equal values do not change the program.
        scalars = [each for node in members for each in node.inputs if each.op is SCALAR]
        tensors = list(dict.fromkeys(each for node in members for each in node.inputs if each in self.reads))
        slots = {node: slot for slot, node in enumerate([*tensors, *scalars, *members])}
        scalar_slots = iter(range(len(tensors), len(tensors) + len(scalars)))
        program = []
        for node in members:
            assert isinstance(node.op, Elementwise)
            args = [next(scalar_slots) if each.op is SCALAR else slots[each] for each in node.inputs]
            program.append(Step(node.op, node.dtype, tuple(args)))
        return Task(self.result, [*tensors, *scalars], tuple(program))


def schedule(roots: Sequence[Node]) -> list[Task]:
    """The tasks that give `roots` their values, in an order that can run. No node is computed twice."""
    # The one run that uses a node, or None if the node must be stored.
    user: dict[Node, _Run | None] = dict.fromkeys(roots)
    kernels: list[_Run | Node] = []
    for node in reversed(in_order(roots, lambda each: each.data is not None)):
        run = user[node]
        if not isinstance(node.op, Elementwise):
            run = None
            kernels.append(node)
        elif run is None or not run.absorb(node):
            run = _Run(node)
            kernels.append(run)
        for each in node.inputs:
            user[each] = run if user.get(each, run) is run else None
    return [each.task() if isinstance(each, _Run) else Task(each, each.inputs, None) for each in reversed(kernels)]


def _tensor_inputs(node: Node) -> set[Node]:
    return {each for each in node.inputs if each.op is not SCALAR}
