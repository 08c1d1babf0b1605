"""Writes one MindIR node as nodes of the `.ms` vocabulary."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mstensor._base.errors import InvalidValueError, MSTensorError
from mstensor._models.lite.graph import LiteNode, LiteTensor
from mstensor._models.lite.schema import ENUMS, TABLES, defaults

# Where Lite takes another value for an attribute that MindIR leaves out than for one that a `.ms` file does.
_ABSENT: dict[str, dict[str, Any]] = {"FusedBatchNorm": {"epsilon": 1e-5}, "TopKFusion": {"axis": -1}}


@dataclass
class Emitter:
    """Calling it adds a node. Operands may be tensors, numbers or tuples, and attributes are as MindIR holds them."""

    nodes: list[LiteNode]
    name: str
    settings: dict[str, Any]
    declared: list[LiteTensor]

    def __call__(self, op: str, *operands: Any, **attributes: Any) -> LiteTensor:
        return self.several(1, op, *operands, **attributes)[0]

    def several(self, count: int, op: str, *operands: Any, **attributes: Any) -> tuple[LiteTensor, ...]:
        members = defaults(op) | _ABSENT.get(op, {})
        for member in TABLES[op]:
            if attributes.get(member.name) is not None:
                members[member.name] = _converted(attributes[member.name], member.type)
        # The converter leaves InstanceNorm's channels first, whatever format it notes.
        is_last = op != "InstanceNorm" and attributes.get("format", self.settings.get("format")) in ("NHWC", 1)
        inputs, outputs = (
            [self.tensor(each) for each in operands if each is not None],
            [LiteTensor() for _ in range(count)],
        )
        self.nodes.append(LiteNode(op, self.name, members, inputs, outputs, channels_first=not is_last))
        return tuple(outputs)

    def as_written(self, op: str, operands: list[Any]) -> Any:
        """For an op that MindIR and the vocabulary write alike."""
        results = self.several(len(self.declared) or 1, op, *operands, **self.settings)
        return results if len(results) > 1 or op in ("Split", "Unstack") else results[0]

    def by_form(self, op: str, form: Callable[..., Any], operands: list[Any]) -> Any:
        """Call `form` with the operands in order, and with attributes for its other parameters.

        So one form serves every dialect: what MindSpore 2.0 keeps in attributes, 2.7 passes as further operands.
        """
        others = list(inspect.signature(form).parameters)[1 + len(operands) :]
        try:
            return form(self, *operands, **{name: self.settings[name] for name in others if name in self.settings})
        except (MSTensorError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InvalidValueError(f"expected a supported form of {op} in the node {self.name!r}: {error}") from error

    def item(self, sequence: Any, index: Any) -> Any:
        if isinstance(sequence, tuple):
            return sequence[plain(index)]
        return self("Gather", sequence, index, 0)  # A shape, which MindIR holds as a tuple.

    def tensor(self, item: Any) -> LiteTensor:
        if isinstance(item, LiteTensor):
            return item
        if isinstance(item, tuple) and any(isinstance(each, LiteTensor) for each in item):
            return self("Concat", *(self("Reshape", _flat(each), (1,)) for each in item))
        data = np.array(tuple(map(_flat, item)) if isinstance(item, tuple) else item)
        if data.dtype.kind not in "bif":
            raise InvalidValueError(f"expected numbers as an operand of the node {self.name!r}, got {data.dtype}")
        return LiteTensor(data=data.astype(np.float32 if data.size else np.int64) if data.dtype.kind == "f" else data)


def plain(item: Any) -> Any:
    """A constant as a number or a list, even if it was written as a tensor."""
    if isinstance(item, LiteTensor):
        if item.data is None:
            raise InvalidValueError("expected a constant operand, got one that is computed at run time")
        return item.data.tolist()
    return item


def _flat(item: Any) -> Any:
    if isinstance(item, tuple):
        raise InvalidValueError("expected a flat tuple as an operand, got tuples within one")
    return item


def _converted(value: Any, kind: str) -> Any:
    value = plain(value)
    if kind in ENUMS:
        return value.upper() if isinstance(value, str) and kind != "ReduceMode" else ENUMS[kind].names.get(value, value)
    if kind == "Vec2D":
        return [[int(number) for number in row] for row in value]
    if kind == "str":
        return str(value)
    number = float if "f" in kind else int
    if kind.startswith("["):
        return [number(each) for each in (value if isinstance(value, tuple | list) else [value])]
    return number(value[0] if isinstance(value, tuple | list) else value)
