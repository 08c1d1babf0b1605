"""Reads and writes of memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mstensor._backends.cpu.native import forms
from mstensor._backends.cpu.native.code import BOOL, I64, Code, Vector
from mstensor._backends.cpu.native.integers import Index
from mstensor._backends.cpu.native.permuting import picked
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS

MOST_SKIPPED = 4


class Elements:
    """Elements of one type from an address on. Within a partial turn of a loop, only the lanes in use touch them."""

    def __init__(self, code: Code, address: Index, dtype: DataType) -> None:
        self.address, self.dtype, self.width = address, dtype, WIDTHS[dtype]
        self._code, self._element = code, forms.stored_element(dtype)
        self._start = code.value(f"inttoptr i64 {address} to ptr")

    def after(self, count: Index) -> Elements:
        """The elements that follow the first `count`."""
        return Elements(self._code, self.address + count * self.width, self.dtype)

    def prefetch(self, position: Index, level: int = 2) -> None:
        """Begin to bring an element, which need not exist, into the cache of the first or the second level."""
        address = f"ptr {self._address(position)}"
        self._code.call("llvm.prefetch.p0", "void", address, "i32 0", f"i32 {4 - level}", "i32 1")

    def gather(self, positions: Vector) -> Vector:
        code, lanes = self._code, positions.lanes
        zeros, mask = code.constant(0, self._element, lanes), code.lanes_in_use or code.constant(1, BOOL, lanes)
        each = code.value(f"getelementptr {self._element}, ptr {self._start}, {positions}")
        arguments = f"<{lanes} x ptr> {each}", "i32 1", f"{mask}", f"{zeros}"
        name = code.call(f"llvm.masked.gather.{zeros.suffix}.v{lanes}p0", zeros.type, *arguments)
        return Vector(code, name, self._element, lanes).to(forms.element_of(self.dtype))

    def load(self, position: Index, lanes: int = 1, stride: Index = 1) -> Vector:
        code, address = self._code, self._address(position)
        zeros, mask = code.constant(0, self._element, lanes), code.lanes_in_use
        if lanes == 1 or (stride == 1 and mask is None):
            name = code.value(f"load {zeros.type}, ptr {address}, align 1")
        elif stride == 1:
            name = code.call(
                f"llvm.masked.load.{zeros.suffix}.p0", zeros.type, f"ptr {address}", "i32 1", f"{mask}", f"{zeros}"
            )
        elif isinstance(stride, int) and 0 < abs(stride) <= MOST_SKIPPED and mask is None:
            # Whole vectors, of which the last ends with the last element. They are quicker than masked ones.
            low, step = min(stride, 0) * (lanes - 1), abs(stride)
            starts = [min(at * lanes, step * (lanes - 1) + 1 - lanes) for at in range(step)]
            offsets = [at * stride - low for at in range(lanes)]
            picks = [each + each // lanes * lanes - starts[each // lanes] for each in offsets]
            return picked([self.load(position + (low + each), lanes) for each in starts], picks)
        elif isinstance(stride, int) and 0 < abs(stride) <= MOST_SKIPPED:
            with self._skipping(lanes, stride) as places:
                every = self.load(position + min(stride, 0) * (lanes - 1), len(places))
            return every.shuffled(list(map(places.index, range(lanes))))
        else:
            return self.after(position).gather(code.counting(I64, lanes) * code.of_index(stride))
        return Vector(code, name, self._element, lanes).to(forms.element_of(self.dtype))

    def store(self, position: Index, value: Vector, stride: Index = 1) -> None:
        if stride != 1 and value.lanes > 1:
            if not isinstance(stride, int) or abs(stride) > MOST_SKIPPED:
                self._scatter(position, value.to(self._element), stride)
                return
            with self._skipping(value.lanes, stride) as places:
                self.store(position + min(stride, 0) * (value.lanes - 1), value.shuffled(places))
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

    def _scatter(self, position: Index, stored: Vector, stride: Index) -> None:
        code, lanes = self._code, stored.lanes
        steps = code.counting(I64, lanes) * code.of_index(stride)
        each = code.value(f"getelementptr {self._element}, ptr {self._address(position)}, {steps}")
        arguments = (
            f"{stored}",
            f"<{lanes} x ptr> {each}",
            "i32 1",
            f"{code.lanes_in_use or code.constant(1, BOOL, lanes)}",
        )
        code.call(f"llvm.masked.scatter.{stored.suffix}.v{lanes}p0", "void", *arguments)

    @contextmanager
    def _skipping(self, lanes: int, stride: int) -> Iterator[list[int]]:
        """Use every `stride`th lane of a wider vector, which beats a gather. Gives the lane that each holds."""
        code, step = self._code, abs(stride)
        places = [lanes] * (lanes << (step - 1).bit_length())
        places[: lanes * step : step] = range(lanes)[:: stride // step]
        with code.using((code.lanes_in_use or code.constant(1, BOOL, lanes)).shuffled(places)):
            yield places

    def _address(self, position: Index) -> str:
        return self._code.value(f"getelementptr {self._element}, ptr {self._start}, i64 {position}")
