"""A `.ms` training graph, and which of its nodes and tensors belong to train mode and to eval mode."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import flatbuffer, ms
from mstensor._models.lite.external import ExternalFiles
from mstensor._models.lite.formats import FileFormat
from mstensor._models.lite.graph import LiteGraph, LiteNode, LiteTensor, needed
from mstensor._models.lite.ops import RULES, TRAINING_RULES
from mstensor._models.lite.ops.optimizers import WRITTEN
from mstensor._models.lite.schema import OPS
from mstensor._models.lite.translation import reporting_damage

_LOSS_NAMES = "loss_fct", "_loss_fn", "SigmoidCrossEntropy"
_BACKWARD_NAME = "Gradients"


@dataclass(frozen=True)
class TrainingFile:
    """`root` is the file as it is stored, and `graph` has the same nodes and tensors in the same order."""

    root: flatbuffer.Table
    graph: LiteGraph
    loss_names: Sequence[str]

    @cached_property
    def feature_maps(self) -> list[LiteTensor]:
        """Every float32 constant: the weights, the optimiser's state and its settings."""
        constants = [each for each in self.graph.tensors if each.data is not None and each.data.size]
        return [each for each in constants if each.dtype == np.float32]

    @cached_property
    def train_outputs(self) -> list[LiteTensor]:
        """The file's outputs that carry a value, in the order in which Lite runs their nodes."""
        given = set(self.graph.outputs)
        found = [
            each for node in self._breadth_first if node.op not in WRITTEN for each in node.outputs if each in given
        ]
        return found or self.graph.outputs

    @cached_property
    def predictions(self) -> list[LiteTensor]:
        """The tensors that enter the loss. There are none if no node has a loss name."""
        found = [
            tensor
            for node in self._breadth_first
            if self._is_loss(node) and _BACKWARD_NAME not in node.name
            for tensor in node.inputs
            if (feeder := self._producers.get(tensor)) is not None
            and _BACKWARD_NAME not in feeder.name
            and not any(map(self._is_loss, [feeder, *self._feeders(feeder)]))
        ]
        return list(dict.fromkeys(found))

    @property
    def eval_outputs(self) -> list[LiteTensor]:
        return self.predictions or self.graph.outputs

    @property
    def trains(self) -> bool:
        """Otherwise it is a model for inference."""
        nodes = self.graph.nodes
        return any(node.op not in RULES for node in nodes) or (
            bool(self.predictions) and len(needed(nodes, self.predictions)) < len(nodes)
        )

    def _is_loss(self, node: LiteNode) -> bool:
        return any(name in node.name for name in self.loss_names)

    def _feeders(self, node: LiteNode) -> list[LiteNode]:
        return list(dict.fromkeys(self._producers[each] for each in node.inputs if each in self._producers))

    @cached_property
    def _producers(self) -> dict[LiteTensor, LiteNode]:
        return {tensor: node for node in self.graph.nodes for tensor in node.outputs}

    @cached_property
    def _breadth_first(self) -> list[LiteNode]:
        waiting = {node: len(self._feeders(node)) for node in self.graph.nodes}
        readers: dict[LiteNode, list[LiteNode]] = {node: [] for node in waiting}
        for node in waiting:
            for feeder in self._feeders(node):
                readers[feeder].append(node)
        queue, order = deque(node for node, count in waiting.items() if not count), []
        while queue:
            order.append(queue.popleft())
            for reader in readers[order[-1]]:
                waiting[reader] -= 1
                if not waiting[reader]:
                    queue.append(reader)
        if len(order) < len(waiting):
            raise InvalidValueError("expected a whole .ms file, got a damaged one whose nodes form a circle")
        return order


def read(data: memoryview, path: Path | None, loss_name: str | None = None) -> TrainingFile | None:
    """None if the file is a model for inference."""
    names = (*_LOSS_NAMES, loss_name) if loss_name else _LOSS_NAMES
    with reporting_damage(FileFormat.MS):
        root, files = flatbuffer.read(data), ExternalFiles(path)
        has_loss = any(name in node["name"] for node in root["nodes"] for name in names)
        if not has_loss and TRAINING_RULES.keys().isdisjoint(map(ms.op_of, root["nodes"])):
            return None
        root = root | {"allTensors": ms.with_data(root["allTensors"], files, {})}
        graph = ms.graph_of(root, files, {*RULES, *TRAINING_RULES.keys() & OPS.values()})
        file = TrainingFile(root, graph, names)
        return file if file.trains else None
