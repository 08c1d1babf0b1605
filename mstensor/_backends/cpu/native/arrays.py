"""Reads and writes of a kernel's arguments, which are NumPy arrays in one tuple."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from mstensor._backends.cpu.native import forms
from mstensor._backends.cpu.native.code import BOOL, I64, Code, Index, Vector
from mstensor._base.data_type import DataType

# Where a tuple keeps its items, and an array the address of its elements. NumPy's binary interface fixes the second.
_ITEMS, _DATA = tuple.__basicsize__, object.__basicsize__
MOST_SKIPPED = 4


class Argument:
    """One of the arrays. Within a partial turn of a loop, only the lanes in use touch memory."""

    def __init__(self, code: Code, place: int, dtype: DataType) -> None:
        self._code, self._dtype, self._element = code, dtype, forms.stored_element(dtype)
        offset = _ITEMS + place * ctypes.sizeof(ctypes.c_void_p)
        array = code.value(f"load ptr, ptr {code.value(f'getelementptr i8, ptr %arrays, i64 {offset}')}")
        self._start = code.value(f"load ptr, ptr {code.value(f'getelementptr i8, ptr {array}, i64 {_DATA}')}")

    def load(self, position: Index, lanes: int = 1, stride: int = 1) -> Vector:
        code, address = self._code, self._address(position)
        zeros, mask = code.constant(0, self._element, lanes), code.lanes_in_use
        if lanes == 1 or (stride == 1 and mask is None):
            name = code.value(f"load {zeros.type}, ptr {address}, align 1")
        elif 1 < stride <= MOST_SKIPPED:
            with self._skipping(lanes, stride) as places:
                every = self.load(position, len(places))
            return every.shuffled(range(0, lanes * stride, stride))
        elif stride == 1:
            name = code.call(
                f"llvm.masked.load.{zeros.suffix}.p0", zeros.type, f"ptr {address}", "i32 1", f"{mask}", f"{zeros}"
            )
        else:
            each = code.value(f"getelementptr {self._element}, ptr {address}, {code.counting(I64, lanes, stride)}")
            rest = "i32 1", f"{mask or code.constant(1, BOOL, lanes)}", f"{zeros}"
            name = code.call(
                f"llvm.masked.gather.{zeros.suffix}.v{lanes}p0", zeros.type, f"<{lanes} x ptr> {each}", *rest
            )
        return Vector(code, name, self._element, lanes).to(forms.element_of(self._dtype))

    def store(self, position: Index, value: Vector, stride: int = 1) -> None:
        """Write elements that are at most `MOST_SKIPPED` apart."""
        if stride > 1 and value.lanes > 1:
            with self._skipping(value.lanes, stride) as places:
                self.store(position, value.shuffled(places))
            return
        code, address, stored = self._code, self._address(position), value.to(self._element)
        if value.lanes == 1 or code.lanes_in_use is None:
            code.lines.append(f"store {stored}, ptr {address}, align 1")
        else:
            code.call(
                f"llvm.masked.store.{stored.suffix}.p0",
                "void",
                f"{stored}",
                f"ptr {address}",
                "i32 1",
                f"{code.lanes_in_use}",
            )

    @contextmanager
    def _skipping(self, lanes: int, stride: int) -> Iterator[list[int]]:
        """Use every `stride`th lane of a wider vector, which beats a gather. Gives the lane that each holds."""
        code, mask, span = self._code, self._code.lanes_in_use, lanes << (stride - 1).bit_length()
        places = [at // stride if at % stride == 0 and at < lanes * stride else lanes for at in range(span)]
        code.lanes_in_use = (mask or code.constant(1, BOOL, lanes)).shuffled(places)
        yield places
        code.lanes_in_use = mask

    def _address(self, position: Index) -> str:
        return self._code.value(f"getelementptr {self._element}, ptr {self._start}, i64 {position}")
