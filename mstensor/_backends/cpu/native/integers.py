"""Positions, sizes and addresses: the int64 values of generated code, with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeAlias

Index: TypeAlias = "Integer | int"
Condition: TypeAlias = "Integer | bool"


class _Writer(Protocol):
    def value(self, instruction: str) -> str:
        """Add an instruction, and give the name of its result."""


def _operator(instruction: str, neutral: int | None = None) -> Callable[[Integer, Index], Integer]:
    def method(self: Integer, other: Index) -> Integer:
        if isinstance(other, int) and other == neutral:
            return self
        return Integer(self.code, self.code.value(f"{instruction} i64 {self}, {other}"))

    return method


class Integer:
    """A register that holds an int64, or the truth of a comparison. Only divide what is not negative."""

    __slots__ = ("code", "name")

    def __init__(self, code: _Writer, name: str) -> None:
        self.code = code
        self.name = name

    def __str__(self) -> str:
        return self.name

    __add__ = _operator("add", 0)
    __radd__ = _operator("add", 0)
    __sub__ = _operator("sub", 0)
    __mul__ = _operator("mul", 1)
    __rmul__ = _operator("mul", 1)
    __floordiv__ = _operator("udiv", 1)
    __mod__ = _operator("urem")
    __and__ = _operator("and")
    __lt__ = _operator("icmp slt")
    __le__ = _operator("icmp sle")
    __gt__ = _operator("icmp sgt")
    __ge__ = _operator("icmp sge")

    def __rsub__(self, other: int) -> Integer:
        return Integer(self.code, self.code.value(f"sub i64 {other}, {self}"))

    def __rfloordiv__(self, other: int) -> Integer:
        return Integer(self.code, self.code.value(f"udiv i64 {other}, {self}"))

    def __rmod__(self, other: int) -> Integer:
        return Integer(self.code, self.code.value(f"urem i64 {other}, {self}"))

    def __bool__(self) -> bool:
        raise TypeError("expected a number that is known before the code runs")


def choose(condition: Condition, yes: Index, no: Index) -> Index:
    if isinstance(condition, bool):
        return yes if condition else no
    return Integer(condition.code, condition.code.value(f"select i1 {condition}, i64 {yes}, i64 {no}"))


def is_within(index: Index, length: Index) -> Integer:
    """Whether an index is from 0 up to a length, which is known only at run time."""
    assert isinstance(length, Integer)
    return _operator("icmp ugt")(length, index)


def least(first: Index, second: Index) -> Index:
    return choose(first < second, first, second)


def most(first: Index, second: Index) -> Index:
    return choose(first > second, first, second)


def dot(indices: Iterable[Index], strides: Iterable[Index]) -> Index:
    """The sum of their products."""
    total: Index = 0
    for index, stride in zip(indices, strides, strict=True):
        if 0 not in (index, stride):
            total += index * stride
    return total


def coordinates(index: Index, shape: Sequence[Index]) -> list[Index]:
    """Where a row-major index lies."""
    found: list[Index] = []
    for dim in shape[:0:-1]:
        found.append(index % dim)
        index = index // dim
    return [index, *reversed(found)][: len(shape)]
