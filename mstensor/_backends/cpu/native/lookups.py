"""Indices that are checked against their axis. A bad one is left to NumPy, which names it."""

from collections.abc import Sequence

from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import I32, I64, Vector
from mstensor._backends.cpu.native.launching import KernelCode
from mstensor._ir.op import Lookup


def checked(code: KernelCode, indices: Vector, length: int, may_be_negative: bool = True) -> Vector:
    """Indices into an axis, counted from the front, in 32 bits if they fit."""
    element = I32 if indices.element.bits <= 32 and length < 1 << 31 else I64
    places, count = indices.to(element), code.of_index(code.size(length)).to(element)
    if indices.element.kind == "i" and may_be_negative:
        places = (places < 0).choose(places + count, places)
    code.give_up_if(places.reinterpreted("u") >= count.reinterpreted("u"))
    return places


def look_up(code: KernelCode, op: Lookup, indices: Vector, tables: Sequence[Elements]) -> Vector:
    """A loop's step. `tables` has its table, if it has one."""
    places = checked(code, indices, op.length, op.may_be_negative)
    if not tables:
        return places.to(I64)
    return tables[0].gather(places) if places.lanes > 1 else tables[0].load(places.as_index())
