"""A training graph as pure functions. Each takes the present state as inputs, and gives the new state as outputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.formats import FileFormat
from mstensor._models.lite.graph import LiteNode, LiteTensor, needed
from mstensor._models.lite.ops.optimizers import OPTIMIZERS, WRITTEN
from mstensor._models.lite.records import Translation
from mstensor._models.lite.schema import defaults
from mstensor._models.lite.training.file import TrainingFile
from mstensor._models.lite.translation import Shapes, reporting_damage, translation_of

_FLOAT = np.dtype(np.float32)
# By op: the rule that tests some of its operands, their positions, and the error if the test fails.
_LABELS = "expected class labels from 0 to {}, got {}"
_CHECKS = {
    "SparseSoftmaxCrossEntropyWithLogits": ("AreLabels", (0, 1), _LABELS),
    "NLLLoss": ("AreLabels", (0, 1), _LABELS),
    "Adam": ("ArePowers", (3, 4), "expected Adam's power of beta1 below 1 and that of beta2 up to 1, got larger ones"),
}


class Pass(NamedTuple):
    """The translation's inputs are `reads`. Its outputs are `results`, new values for `writes`, and a test for each
    of `errors`. A test's first element is 0 if that error occurred, and the others fill the gaps in its words.
    """

    translation: Translation
    reads: Sequence[LiteTensor]
    results: Sequence[LiteTensor]
    writes: Sequence[LiteTensor]
    errors: Sequence[str]


def _variable(name: str, shape: tuple[int | None, ...] = (), value: float = 0) -> LiteTensor:
    return LiteTensor(name, _FLOAT, shape, np.broadcast_to(np.float32(value), [length or 0 for length in shape]))


class Setting(NamedTuple):
    """Makes `factor * stored + fixed` of a number that each node stores, so that changing it needs no new plan."""

    factor: LiteTensor
    fixed: LiteTensor


class Passes:
    """The `data` of each of `state` is its first value. `batch_state` is more of it, which only virtual batches use."""

    def __init__(self, file: TrainingFile, seed: int) -> None:
        self.file = file
        self._generator = LiteTensor("generator", np.dtype(np.uint32), (4,), np.array([seed, 0, 0, 0], np.uint32))
        self.rate = Setting(_variable("rate factor", value=1), _variable("rate"))
        self.momentum = Setting(_variable("momentum factor", value=1), _variable("momentum"))
        self._nodes = file.graph.nodes
        with reporting_damage(FileFormat.MS):
            written = [_target(node, at) for node in self._nodes for at in WRITTEN.get(node.op, ())]
            self._optimizers = [node for node in self._nodes if node.op in OPTIMIZERS]
            self._optimized = {tensor for node in self._optimizers for tensor in node.inputs}
            self._kept = {node: _kept(node) for node in self._optimizers}
        self.batch_state = [tensor for each in self._kept.values() for tensor in each.values()]
        self.state = list(dict.fromkeys([*file.feature_maps, *written, *self.rate, *self.momentum, self._generator]))

    def evaluating(self, shapes: Shapes) -> Pass:
        """It changes no state. A node that would gives a zero."""
        writer = _Writer(self, shapes)
        for node in self._nodes:
            writer.nodes.append(_node("Nothing", node, [node.inputs[0]], node.outputs) if node.op in WRITTEN else node)
        writer.nodes = needed(writer.nodes, self.file.eval_outputs)
        for node in list(writer.nodes):
            writer.check(node)
        return writer.finish(self.file.eval_outputs)

    def stepping(self, shapes: Shapes, *, accumulates: bool = False) -> Pass:
        """A whole step. If it `accumulates`, the optimiser's operands are kept for `updating` instead."""
        writer = _Writer(self, shapes)
        for node in self._nodes:
            writer.check(node)
            if node.op in OPTIMIZERS and accumulates:
                for at, kept in self._kept[node].items():
                    op = "AssignAdd" if at == OPTIMIZERS[node.op].gradient else "Assign"
                    writer.write(_node(op, node, [kept, node.inputs[at]], node.outputs))
            elif node.op in WRITTEN:
                writer.write(self._at_rate(node, writer))
            elif node.op == "FusedBatchNorm" and node["mode"]:
                momentum = _variable("momentum", value=node["momentum"])
                if not self._optimized.isdisjoint(node.inputs):
                    momentum = writer.adjusted(node, momentum, self.momentum)
                writer.write(replace(node, op="TrainingBatchNorm", inputs=[*node.inputs[:5], momentum]))
            elif node.op == "Dropout":
                writer.write(replace(node, op="TrainingDropout", inputs=[node.inputs[0], self._generator]))
            else:
                writer.nodes.append(node)
        return writer.finish(list(dict.fromkeys([*self.file.train_outputs, *self.file.predictions])))

    def updating(self) -> Pass:
        """One update from the sums of a virtual batch, which it clears."""
        writer = _Writer(self, {})
        for node in self._optimizers:
            kept = self._kept[node]
            inputs = [kept.get(at, tensor) for at, tensor in enumerate(node.inputs)]
            writer.write(self._at_rate(replace(node, inputs=inputs), writer))
            total = kept[OPTIMIZERS[node.op].gradient]
            zeros = writer.add("ZerosLike", node, total)
            writer.write(_node("Assign", node, [total, zeros], []))
        return writer.finish([])

    def _at_rate(self, node: LiteNode, writer: "_Writer") -> LiteNode:
        if node.op not in OPTIMIZERS:
            return node
        inputs, at = list(node.inputs), OPTIMIZERS[node.op].rate
        # Lite reads a stored rate once, so its feature map has no say.
        is_stored = inputs[at] in self.file.feature_maps
        inputs[at] = writer.adjusted(node, replace(inputs[at]) if is_stored else inputs[at], self.rate)
        return replace(node, inputs=inputs)


def _kept(optimizer: LiteNode) -> dict[int, LiteTensor]:
    """What a virtual batch keeps, by position: the sum of the gradients, and the other computed operands."""
    kept = {at: _variable("operand") for at, tensor in enumerate(optimizer.inputs) if tensor.data is None}
    return kept | {OPTIMIZERS[optimizer.op].gradient: _variable("sum", optimizer.inputs[0].shape or ())}


def _target(node: LiteNode, position: int) -> LiteTensor:
    tensor = node.inputs[position]
    if tensor.data is None:
        raise InvalidValueError(
            f"expected a constant as what the {node.op} node {node.name!r} writes, got the computed {tensor.name!r}"
        )
    return tensor


def _node(op: str, origin: LiteNode, inputs: list[LiteTensor], outputs: list[LiteTensor]) -> LiteNode:
    return LiteNode(op, origin.name, defaults(op) if op.endswith("Fusion") else {}, inputs, outputs)


class _Writer:
    """Collects a pass. Readers see the state from before it, and a writer sees what earlier writers left."""

    def __init__(self, passes: Passes, shapes: Shapes) -> None:
        self.nodes: list[LiteNode] = []
        self._passes, self._shapes = passes, shapes
        self._latest: dict[LiteTensor, LiteTensor] = {}
        self._checked: set[tuple[str, tuple[LiteTensor, ...]]] = set()
        self._checks: dict[LiteTensor, str] = {}

    def add(self, op: str, origin: LiteNode, *inputs: LiteTensor) -> LiteTensor:
        self.nodes.append(_node(op, origin, list(inputs), [LiteTensor()]))
        return self.nodes[-1].outputs[0]

    def adjusted(self, origin: LiteNode, stored: LiteTensor, setting: Setting) -> LiteTensor:
        return self.add("AddFusion", origin, self.add("MulFusion", origin, stored, setting.factor), setting.fixed)

    def check(self, node: LiteNode) -> None:
        if node.op in _CHECKS:
            op, positions, error = _CHECKS[node.op]
            operands = tuple(node.inputs[at] for at in positions if at < len(node.inputs))
            if (op, operands) not in self._checked:  # A network's Adam nodes all read the same powers.
                self._checked.add((op, operands))
                self._checks[self.add(op, node, *operands)] = error

    def write(self, node: LiteNode) -> None:
        """Add a node whose rule gives the new values of its `WRITTEN` operands, and then its own results."""
        inputs, results = list(node.inputs), []
        for at in WRITTEN[node.op]:
            target = _target(node, at)
            inputs[at] = self._latest.get(target, target)
            results.append(LiteTensor(dtype=target.dtype))
            self._latest[target] = results[-1]
        self.nodes.append(replace(node, inputs=inputs, outputs=[*results, *node.outputs]))

    def finish(self, results: Sequence[LiteTensor]) -> Pass:
        passes, graph = self._passes, self._passes.file.graph
        outputs = [*results, *self._latest.values(), *self._checks]
        nodes = needed(self.nodes, outputs)
        read = {*outputs, *(tensor for node in nodes for tensor in node.inputs)}
        reads = [*graph.inputs, *(tensor for tensor in (*passes.state, *passes.batch_state) if tensor in read)]
        with reporting_damage(FileFormat.MS):
            whole = replace(graph, nodes=nodes, inputs=reads, outputs=outputs)
            translation = translation_of(whole, self._shapes, {})
        return Pass(translation, reads, results, list(self._latest), list(self._checks.values()))
