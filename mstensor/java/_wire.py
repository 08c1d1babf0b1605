"""How values lie in a mailbox, the block of memory that one call shares with `Mailbox.java`.

A mailbox starts with four 64-bit words: the message's subject, the location and the count of its words, and whether
Python has lent Java any memory. In the words, each value is a tag and then:

    NULL                      nothing
    BOOLEAN, INTEGER, REAL    its bits
    TEXT                      location, count of UTF-8 bytes
    ARRAY                     kind, location, count
    LIST, MAP                 count, then the items, or each key and value
    INTEGERS                  count, then the integers of a tuple
    HELD                      the id of an object that Java holds
    METADATA                  epoch, type code, format, bytes, rank, dimensions, then device, NUL and name as TEXT
    TENSOR                    id, then as METADATA
    CALLBACK                  its number within this call

The commonest results need no words: the subject NOTHING is None, NUMBER is the integer in the header's location, and
ELEMENTS minus a kind is one array, at the header's location and count.

A location below the mailbox's size is an offset in it. Any other is the address of an array that is on loan: Java
copies to or from it without the GIL, and the loan keeps it alive meanwhile.
"""

import ctypes
import struct
from array import array
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from mstensor._backends.cpu.memory import host_empty
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape
from mstensor._tensor.tensor import Tensor
from mstensor.java import _holds

SUBJECT, LOCATION, COUNT, ON_LOAN = range(4)
HEADER_WORDS = 4
_BODY = 8 * HEADER_WORDS

# A subject of 0 or more is the number of a function, or of a callback.
RESULT, ERROR, BORROW, GIVE_BACK, NOTHING, NUMBER, ELEMENTS = range(-1, -8, -1)

NULL, BOOLEAN, INTEGER, REAL, TEXT, ARRAY, LIST, MAP, HELD, TENSOR, METADATA, CALLBACK, INTEGERS = range(13)

KINDS: tuple[np.dtype[Any], ...] = tuple(map(np.dtype, ("u1", "i2", "i4", "i8", "f4", "f8", "?")))
_KIND_OF = {dtype: kind for kind, dtype in enumerate(KINDS)} | {np.dtype("i1"): 0}

_LONGEST_JAVA_ARRAY = 2**31 - 9
_LARGEST_JAVA_INT = 2**31 - 1
_LONG, _DOUBLE = struct.Struct("q"), struct.Struct("d")


class Description(NamedTuple):
    """A result that gives Java a tensor's metadata, and no new hold on it."""

    tensor: Tensor


def check_array_length(count: int) -> None:
    """Refuse what no Java array can hold."""
    if count > _LONGEST_JAVA_ARRAY:
        raise InvalidValueError(f"expected at most {_LONGEST_JAVA_ARRAY} elements for a Java array, got {count}")


def check_dimensions(shape: Shape) -> None:
    """Refuse a shape that Java's `int[]` cannot hold."""
    if shape and max(shape) > _LARGEST_JAVA_INT:
        raise InvalidValueError(f"expected dimensions that fit a Java int, got shape {shape}")


class Wire:
    """Reads and writes the messages of one mailbox."""

    def __init__(self, memory: memoryview, make_callback: Callable[[int], Callable[..., Any]]) -> None:
        self.header = memory.cast("q")
        self._bytes = memory
        self._size = len(memory)
        self._elements = [np.frombuffer(memory, dtype) for dtype in KINDS]
        self._make_callback = make_callback
        self._loans: dict[int, Array] = {}
        self._used = _BODY

    def lend_empty(self, kind: int, count: int) -> int:
        """The address of a new array for Java to fill."""
        return self._lend(host_empty((count,), KINDS[kind]))

    def end_loans(self) -> None:
        """Stop keeping arrays alive for Java."""
        self._loans.clear()
        self.header[ON_LOAN] = 0

    def read(self) -> list[Any]:
        """The values of Java's message."""
        return self._read_values(iter(self.take_words()), -1)

    def take_words(self) -> list[int]:
        """The words of Java's message."""
        header = self.header
        location = header[LOCATION]
        first = location >> 3
        words = header[first : first + header[COUNT]] if location < self._size else self._take_loan(location)
        return words.tolist()

    def take_array(self, kind: int, location: int, count: int) -> Array:
        """An array of Java's message, which is now Python's own."""
        if location >= self._size:
            return self._take_loan(location)
        elements = self._elements[kind]
        first = location // elements.itemsize
        return elements[first : first + count].copy()

    def take_text(self, location: int, size: int) -> str:
        """A string of Java's message."""
        inside = location < self._size
        return str(self._bytes[location : location + size] if inside else self._take_loan(location).data, "utf-8")

    def _take_loan(self, location: int) -> Array:
        array = self._loans.pop(location)
        self.header[ON_LOAN] = bool(self._loans)
        return array

    def write_result(self, result: object) -> None:
        """Leave a function's result for Java."""
        header = self.header
        if result is None:
            header[SUBJECT] = NOTHING
        elif type(result) is int and result.bit_length() < 64:
            header[SUBJECT] = NUMBER
            header[LOCATION] = result
        elif type(result) is np.ndarray and (size := result.nbytes) < self._size - _BODY and result.dtype in _KIND_OF:
            self._bytes[_BODY : _BODY + size] = result.tobytes()
            header[SUBJECT] = ELEMENTS - _KIND_OF[result.dtype]
            header[LOCATION] = _BODY
            header[COUNT] = result.size
        else:
            self.write(RESULT, result)

    def write(self, subject: int, *values: object) -> None:
        """Leave a message for Java."""
        if self._loans:
            self.end_loans()
        self._used = _BODY
        words: list[int] = []
        held: list[int] = []
        try:
            for value in values:
                self._write_value(value, words, held)
            location = self._place(array("q", words).tobytes())
        except BaseException:
            for key in held:
                _holds.release(key)
            raise
        header = self.header
        header[SUBJECT] = subject
        header[LOCATION] = location
        header[COUNT] = len(words)

    def _read_values(self, words: Iterator[int], count: int) -> list[Any]:
        """The next `count` values, or all of them for -1. It is one loop because a call costs more than a value."""
        values: list[Any] = []
        value: Any
        for tag in words if count < 0 else islice(words, count):
            if tag == HELD:
                value = _holds.objects[next(words)]
            elif tag == INTEGER:
                value = next(words)
            elif tag == ARRAY:
                value = self.take_array(next(words), next(words), next(words))
            elif tag == INTEGERS:
                value = tuple(islice(words, next(words)))
            elif tag == TEXT:
                value = self.take_text(next(words), next(words))
            else:
                value = self._read_rarer_value(tag, words)
            values.append(value)
        return values

    def _read_rarer_value(self, tag: int, words: Iterator[int]) -> Any:
        if tag == NULL:
            return None
        word = next(words)
        if tag == REAL:
            return _DOUBLE.unpack(_LONG.pack(word))[0]
        if tag == BOOLEAN:
            return bool(word)
        if tag == LIST:
            return tuple(self._read_values(words, word))
        if tag == MAP:
            items = self._read_values(words, 2 * word)
            return dict(zip(items[::2], items[1::2], strict=True))
        return self._make_callback(word)

    def _write_value(self, value: Any, words: list[int], held: list[int]) -> None:
        if value is None:
            words.append(NULL)
        elif isinstance(value, np.ndarray):
            self._write_array(value, words)
        elif isinstance(value, Tensor):
            key = _holds.hold_tensor(value)
            held.append(key)
            words += TENSOR, key
            self._write_metadata(value, key, words)
        elif isinstance(value, Description):
            words.append(METADATA)
            self._write_metadata(value.tensor, value.tensor.handle, words)
        elif isinstance(value, bool | np.bool_):
            words += BOOLEAN, int(value)
        elif isinstance(value, int | np.integer):
            if not -(2**63) <= value < 2**63:
                raise InvalidValueError(f"expected an integer that fits a Java long, got {value}")
            words += INTEGER, int(value)
        elif isinstance(value, float | np.floating):
            words += REAL, _LONG.unpack(_DOUBLE.pack(value))[0]
        elif isinstance(value, str):
            words.append(TEXT)
            self._write_text(value, words)
        elif isinstance(value, list | tuple):
            words += LIST, len(value)
            for item in value:
                self._write_value(item, words, held)
        elif isinstance(value, Mapping):
            words += MAP, len(value)
            for key, item in value.items():
                self._write_value(key, words, held)
                self._write_value(item, words, held)
        elif isinstance(value, _holds.Held):
            held.append(_holds.hold_object(value.value))
            words += HELD, held[-1]
        else:
            raise InvalidTypeError(f"expected a value that Java can take, got {type(value).__name__}")

    def _write_array(self, value: Array, words: list[int]) -> None:
        kind = _KIND_OF.get(value.dtype)
        if kind is None:
            raise InvalidTypeError(f"expected an array of a Java primitive type, got {value.dtype}")
        if value.nbytes < self._size:
            location = self._place(value.tobytes())
        else:
            check_array_length(value.size)
            location = self._lend(np.ascontiguousarray(value))
        words += ARRAY, kind, location, value.size

    def _write_metadata(self, tensor: Tensor, key: int, words: list[int]) -> None:
        # The epoch comes first: a change after this line then shows as a newer epoch.
        epoch = _holds.epoch(key)
        node = tensor._value()
        shape = node.shape
        if not 0 < node.size <= _LARGEST_JAVA_INT:
            check_dimensions(shape)
        layout = tensor._format if len(shape) == 4 else -1
        words += epoch, tensor._generic_code or node.dtype, layout, node.nbytes, len(shape), *shape
        self._write_text(f"{node.device}\0{tensor.name}", words)

    def _write_text(self, text: str, words: list[int]) -> None:
        data = text.encode("utf-8", "backslashreplace")
        words += self._place(data), len(data)

    def _place(self, data: bytes) -> int:
        start = self._used
        end = start + len(data)
        if end >= self._size - 8:
            return self._lend(np.frombuffer(bytearray(data or b"\0"), np.uint8))
        self._bytes[start:end] = data
        self._used = (end + 7) & -8
        return start

    def _lend(self, memory: Array) -> int:
        # The first way is several times faster, but is not open to read-only memory.
        writable = memory.flags.writeable and memory.size
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) if writable else memory.ctypes.data
        self._loans[address] = memory
        self.header[ON_LOAN] = 1
        return address
