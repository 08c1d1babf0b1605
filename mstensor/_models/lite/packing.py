"""The ways in which Lite packs a weight's integers into bits. docs/reference/model-files.md lists them."""

import struct
from array import array

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError

_MAX_FSE_TABLE_BITS = 20


class _Bits:
    """Takes fields from the start of a stream of bits."""

    def __init__(self, data: memoryview, *, high_first: bool) -> None:
        self._bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="big" if high_first else "little")
        self._high_first = high_first

    def take(self, count: int, width: int) -> Array:
        if width > 32 or count * width > self._bits.size:
            raise InvalidValueError(f"expected {count} fields of {width} bits, got {self._bits.size} bits")
        rows, self._bits = self._bits[: count * width].reshape(count, width), self._bits[count * width :]
        fields: Array = np.zeros(count, np.int32 if width < 32 else np.int64)
        for column in rows.T if self._high_first else rows.T[::-1]:
            fields <<= 1
            fields |= column
        return fields

    def number(self, width: int) -> int:
        return int(self.take(1, width)[0])

    def table(self, bits: int) -> Array:
        return self.take(self.number(bits) or 1 << bits, bits) - (1 << bits - 1)

    def entries(self, table: Array, count: int) -> Array:
        return table[self.take(count, (table.size - 1).bit_length())]


def bit_packed(data: memoryview, count: int, bits: int) -> Array:
    return _Bits(data, high_first=False).take(count, bits) - (1 << bits - 1)


def indexed(data: memoryview, count: int, bits: int) -> Array:
    stream = _Bits(data, high_first=True)
    return stream.entries(stream.table(bits), count)


def sparse(data: memoryview, background: Array, bits: int) -> Array:
    """The stored cells, over a flat copy of `background`."""
    stream, cells = _Bits(data, high_first=True), background.flatten()
    gap_bits, count = stream.number(8), stream.number(32)
    if count > cells.size:
        raise InvalidValueError(f"expected at most {cells.size} sparse values, got {count}")
    values = stream.entries(stream.table(bits), count)
    cells[np.cumsum(stream.take(count, gap_bits) + np.int64(1)) - 1] = values
    return cells


def entropy_coded(data: memoryview, count: int, symbol_type: type[np.generic]) -> Array:
    """Finite state entropy: each state names a symbol, and how many bits lead to the next state."""
    symbol_count, table_bits, word_count = struct.unpack_from("<HHI", data)
    padded = (symbol_count + 1) // 2 * 8
    frequencies = np.frombuffer(data, "<u4", symbol_count, 8)
    values = np.frombuffer(data, symbol_type, symbol_count, 8 + padded)
    *words, last = np.frombuffer(data, "<u8", word_count, 8 + 2 * padded).tolist()
    held = data[8 + 2 * padded + 8 * word_count]
    symbols, widths, bases = _states(frequencies, table_bits)
    steps = list(zip(widths.tolist(), ((1 << widths) - 1).tolist(), bases.tolist(), strict=True))
    pending, visited = last >> 64 - held, array("I")
    width, mask, base = table_bits, (1 << table_bits) - 1, 0
    for _ in range(count):
        if held < width:
            if not words:
                raise InvalidValueError(f"expected {count} entropy-coded values, got {len(visited)}")
            pending |= words.pop() << held
            held += 64
        state = base + (pending & mask)
        pending >>= width
        held -= width
        visited.append(state)
        width, mask, base = steps[state]
    decoded: Array = values[symbols][np.asarray(visited)[::-1]]
    return decoded


def _states(frequencies: Array, table_bits: int) -> tuple[Array, Array, Array]:
    size, total = 1 << table_bits, int(frequencies.sum())
    if table_bits > _MAX_FSE_TABLE_BITS or total != size:
        raise InvalidValueError(f"expected frequencies that add up to 2**{table_bits}, got {total}")
    dealt = np.repeat(np.arange(frequencies.size), frequencies)
    symbols, counters = np.zeros(size, np.int64), np.zeros(size, np.int64)
    symbols[np.arange(size) * (size // 2 + size // 8 + 3) % size] = dealt
    # A symbol's slots, in their order, count up from its frequency.
    first = np.cumsum(frequencies, dtype=np.int64) - frequencies
    counters[np.argsort(symbols, kind="stable")] = np.arange(size) - first[dealt] + frequencies[dealt]
    widths = table_bits + 1 - np.frexp(counters)[1].astype(np.int64)
    return symbols, widths, (counters << widths) - size
