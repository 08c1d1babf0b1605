"""The tables, enums and ops of the `.ms` format. Its ops are the vocabulary that MindIR is read into as well."""

import csv
from pathlib import Path
from typing import Any, NamedTuple


class TableField(NamedTuple):
    """A slot of a table. Its type is a number's, `str`, an enum's or a table's name, or one of those in brackets."""

    name: str
    type: str
    default: float


class Enumeration(NamedTuple):
    storage: str
    names: dict[int, str]

    def name(self, number: int) -> str:
        return self.names.get(number, str(number))

    def number(self, name: str) -> int:
        return int(next((number for number, label in self.names.items() if label == name), name))


class _NoText(str):
    """An empty string that can be told from a stored one."""


NO_TEXT = _NoText()


def _member(text: str) -> TableField:
    declaration, _, default = text.partition("=")
    name, kind = declaration.split(":")
    return TableField(name, kind, (float if kind in ("f32", "f64") else int)(default or 0))


with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as _file:
    _ROWS = [(kind, name, code, members.split()) for kind, name, code, members in csv.reader(_file, delimiter="\t")]

TABLES = {name: [_member(each) for each in members] for kind, name, _, members in _ROWS if kind in ("table", "op")}
OPS = {int(code): name for kind, name, code, _ in _ROWS if kind == "op"}
ENUMS = {
    name: Enumeration(code, {int(number): label for label, number in (each.split("=") for each in members)})
    for kind, name, code, members in _ROWS
    if kind == "enum"
}


def defaults(table: str) -> dict[str, Any]:
    """What each member of a table is when the file does not store it."""
    return {member.name: _absent(member) for member in TABLES[table]}


def _absent(member: TableField) -> Any:
    if member.type in ENUMS:
        return ENUMS[member.type].name(int(member.default))
    if member.type == "str":
        return NO_TEXT
    return () if member.type.startswith("[") or member.type in (*TABLES, "union") else member.default
