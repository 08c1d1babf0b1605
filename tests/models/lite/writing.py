"""Writes `.ms` files from the schema, for what no converter at hand produces."""

from dataclasses import dataclass, field

import numpy as np

from mstensor._base.dtypes import from_numpy
from mstensor._models.lite.flatbuffer_writer import write
from mstensor._models.lite.schema import OPS, TABLES

_OP_NUMBERS = {name: number for number, name in OPS.items()}


def code(dtype):
    return int(from_numpy(np.dtype(dtype)))


def stored(values, dtype=None, **members):
    """A constant. Python's numbers become int32 or float32, as the converter's do."""
    data = np.asarray(values, dtype)
    if not isinstance(values, np.ndarray) and dtype is None:
        data = data.astype(np.float32 if data.dtype.kind == "f" else np.int32)
    return {"dataType": code(data.dtype), "dims": data.shape, "data": data.tobytes(), "format": "NHWC", **members}


@dataclass
class Sketch:
    """A model under construction. An operand is an array (an input), a `stored` constant, or an earlier result."""

    tensors: list = field(default_factory=list)
    nodes: list = field(default_factory=list)
    feed: dict = field(default_factory=dict)
    inputs: list = field(default_factory=list)
    outputs: list = field(default_factory=list)

    def add(self, op, *operands, results=("float32",), name="", **attributes):
        """Add a node, whose results become the model's outputs. Each is a type, or the members of a tensor."""
        assert set(attributes) <= {member.name for member in TABLES.get(op, ())}, (op, attributes)
        sources = [self._operand(each) for each in operands]
        self.outputs = [self._tensor(each if isinstance(each, dict) else {"dataType": code(each)}) for each in results]
        primitive = {"value_type": _OP_NUMBERS.get(op, op), "value": attributes}
        name = name or f"node{len(self.nodes)}"
        self.nodes.append({"name": name, "primitive": primitive, "inputIndex": sources, "outputIndex": self.outputs})
        return self

    def input(self, array, **members):
        self.inputs.append(self._tensor({"dataType": code(array.dtype), "dims": array.shape, **members}))
        self.feed[self.tensors[-1]["name"]] = array
        return self.inputs[-1]

    def constant(self, members):
        return self._tensor(members)

    def bytes(self, **members):
        whole = {"nodeIndices": range(len(self.nodes)), "tensorIndices": range(len(self.tensors))}
        main = {"name": "main", "inputIndices": self.inputs, "outputIndices": self.outputs, **whole}
        ports = {"inputIndex": self.inputs, "outputIndex": self.outputs}
        return write(
            {"fmkType": 4, "nodes": self.nodes, "allTensors": self.tensors, "subGraph": [main], **ports, **members}
        )

    def _operand(self, operand):
        if isinstance(operand, np.ndarray):
            return self.input(operand)
        return self._tensor(operand) if isinstance(operand, dict) else operand

    def _tensor(self, members):
        node_type = 0 if "data" in members else 2
        self.tensors.append({"name": f"t{len(self.tensors)}", "nodeType": node_type, "format": "NHWC", **members})
        return len(self.tensors) - 1


def one(op, *operands, **attributes):
    return Sketch().add(op, *operands, **attributes)
