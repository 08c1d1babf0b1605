"""Reads a whole `.ms` FlatBuffer into dictionaries, trusting none of its offsets."""

import functools
import struct
from typing import Any, TypeAlias

from flatbuffers import number_types
from flatbuffers.table import Table as Cursor

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.schema import ENUMS, OPS, TABLES, defaults

Table: TypeAlias = dict[str, Any]  # The members of one of the schema's tables, by name.

NUMBERS = {
    "bool": number_types.BoolFlags,
    "i8": number_types.Int8Flags,
    "u8": number_types.Uint8Flags,
    "i32": number_types.Int32Flags,
    "u32": number_types.Uint32Flags,
    "i64": number_types.Int64Flags,
    "f32": number_types.Float32Flags,
    "f64": number_types.Float64Flags,
}
_OFFSET_BYTES = 4
_defaults = functools.cache(defaults)


def read(data: bytes | memoryview) -> Table:
    """The root `MetaGraph`. Enums become their names, `[u8]` a view of `data`, and a `Vec2D` a list of lists."""
    try:
        root: Table = _Reader(data).table("MetaGraph", Cursor(data, 0).Indirect(0))
    except (struct.error, TypeError):  # How the library says that an offset is out of range.
        raise _outside(data) from None
    return root


def _outside(data: bytes | memoryview) -> InvalidValueError:
    return InvalidValueError(
        f"expected a whole .ms file, got a truncated or damaged one: it points outside its {len(data)} bytes"
    )


class _Reader:
    def __init__(self, data: bytes | memoryview) -> None:
        self._data = data
        # Offsets may point at one object again and again, so a small file could describe an endless one.
        self._allowance = 4 * len(data)

    def table(self, name: str, position: int) -> Any:
        table, members = Cursor(self._data, position), dict(_defaults(name))
        for slot, member in enumerate(TABLES[name]):
            if offset := table.Offset(4 + 2 * slot):
                kind = OPS.get(members["value_type"]) if member.type == "union" else member.type
                members[member.name] = self._member(table, offset, kind) if kind else ()
        return members["data"] if name in ("Vec", "Vec2D") else members

    def _member(self, table: Cursor, offset: int, kind: str) -> Any:
        position = table.Pos + offset
        if kind in NUMBERS:
            return table.Get(NUMBERS[kind], position)
        if kind in ENUMS:
            return ENUMS[kind].name(table.Get(NUMBERS[ENUMS[kind].storage], position))
        if kind in TABLES:
            return self.table(kind, table.Indirect(position))
        start, length, item = table.Vector(offset), table.VectorLen(offset), kind.strip("[]")
        if kind == "str":
            self._claim(start, length + 1)  # With its terminator.
            return table.String(position).decode(errors="replace")
        if item in TABLES:
            self._claim(start, length * _OFFSET_BYTES)
            return [self.table(item, table.Indirect(start + index * _OFFSET_BYTES)) for index in range(length)]
        self._claim(start, length * NUMBERS[item].bytewidth)
        if item == "u8":
            return memoryview(self._data)[start : start + length]
        return table.GetVectorAsNumpy(NUMBERS[item], offset).tolist()

    def _claim(self, start: int, size: int) -> None:
        if start + size > len(self._data):
            raise _outside(self._data)
        self._allowance -= size
        if self._allowance < 0:
            raise InvalidValueError("expected a whole .ms file, got a damaged one: its parts overlap")
