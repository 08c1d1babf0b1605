"""Writes a `.ms` FlatBuffer from the dictionaries that `flatbuffer.read` gives."""

from typing import Any

import flatbuffers
import numpy as np

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.flatbuffer import NUMBERS, Table
from mstensor._models.lite.graph import MAX_BYTES
from mstensor._models.lite.schema import ENUMS, NO_TEXT, OPS, TABLES


def write(root: Table) -> bytes:
    """The bytes of a `MetaGraph`. Members may be left out."""
    weights = sum(len(tensor.get("data", b"")) for tensor in root.get("allTensors", ()))
    try:
        builder = flatbuffers.Builder(min(weights + weights // 16 + 2**16, MAX_BYTES))
        builder.Finish(_table(builder, "MetaGraph", root), b"MSL2")
    except flatbuffers.builder.BuilderSizeError:
        raise InvalidValueError(f"expected a model of at most {MAX_BYTES} bytes, got {weights} of weights") from None
    return bytes(memoryview(builder.Bytes)[builder.Head() :])


def _table(builder: Any, name: str, members: Any) -> int:
    members = members if isinstance(members, dict) else {"data": members}
    slots = []
    for slot, member in enumerate(TABLES[name]):
        value = members.get(member.name)
        kind = OPS.get(members["value_type"]) if member.type == "union" else member.type
        # Lite tells an absent vector or string from an empty one.
        if value is None or kind is None or value is NO_TEXT or (isinstance(value, tuple) and not value):
            continue
        if kind in ENUMS:
            kind, value = ENUMS[kind].storage, ENUMS[kind].number(value)
        slots.append((slot, kind, value if kind in NUMBERS else _object(builder, kind, value), member.default))
    builder.StartObject(len(TABLES[name]))
    for slot, kind, value, default in slots:
        if kind in NUMBERS:
            builder.PrependSlot(NUMBERS[kind], slot, value, default)
        else:
            builder.PrependUOffsetTRelativeSlot(slot, value, 0)
    return int(builder.EndObject())


def _object(builder: Any, kind: str, value: Any) -> int:
    item = kind.strip("[]")
    if kind == "str":
        return int(builder.CreateString(value))
    if kind in TABLES:
        return _table(builder, kind, value)
    if item == "u8":
        return int(builder.CreateByteVector(bytes(value)))
    if item in NUMBERS:
        return int(builder.CreateNumpyVector(np.array(value, NUMBERS[item].name)))
    offsets = [_table(builder, item, each) for each in value]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())
