"""Reads and writes the messages that `_protocol.py` describes."""

import codecs
import ctypes
import struct
from array import array
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.cpu.memory import host_empty
from mstensor._base.caches import Cache, shared_cache
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import MAX_RANK, Shape
from mstensor._ir.spec import Spec
from mstensor._tensor.labels import format_of
from mstensor._tensor.storage import new_handle
from mstensor._tensor.tensor import Tensor
from mstensor.java import _holds, _protocol
from mstensor.java._holds import objects
from mstensor.java._protocol import (
    ARRAY,
    BIG_INTEGER,
    BODY,
    BOOLEAN,
    COUNT,
    ELEMENTS,
    HELD,
    INTEGER,
    INTEGERS,
    LIST,
    LOCATION,
    MAILBOX_BYTES,
    MAP,
    METADATA,
    NEW_ON_CPU,
    NEW_ON_GPU,
    NOTHING,
    NULL,
    NUMBER,
    OBJECT,
    ON_LOAN,
    REAL,
    RESULT,
    SUBJECT,
    TENSOR,
    TEXT,
)

KINDS = tuple(_protocol.KINDS.values())
KIND_OF = {dtype: kind for kind, dtype in enumerate(KINDS)} | {np.dtype("i1"): 0}

_BODY = 8 * BODY
_ROOM = MAILBOX_BYTES - _BODY
_LONGEST_JAVA_ARRAY = 2**31 - 9
_LARGEST_JAVA_INT = 2**31 - 1
_LONG, _DOUBLE = struct.Struct("q"), struct.Struct("d")
_BOOLS, _INTEGERS, _REALS, _LISTS = (bool, np.bool_), (int, np.integer), (float, np.floating), (list, tuple)
_NEW_TENSOR = struct.Struct(f"{4 + MAX_RANK}q")
_descriptions: Cache[Spec, bytes] = shared_cache(1024)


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


def dict_of(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    """A Java map's entries. Keys that only Java can hash, or tell apart, are refused."""
    try:
        entries = dict(zip(keys, values, strict=True))
    except TypeError as error:
        raise InvalidTypeError(f"expected keys that Python can hash, got {error}") from None
    if len(entries) < len(keys):  # As with 1, 1.0 and true.
        raise InvalidValueError(f"expected {len(keys)} keys that differ in Python, got only {len(entries)}")
    return entries


def address_of(memory: Array) -> int:
    """Where a contiguous array starts."""
    # The first way is several times faster, but is not open to read-only memory.
    writable = memory.flags.writeable and memory.size
    return ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) if writable else memory.ctypes.data


def _describe(spec: Spec) -> bytes:
    """The short result for a new tensor, but for its id. It is empty where the long form is needed."""
    if spec.device.tensors is not None or not 0 < spec.size <= _LARGEST_JAVA_INT:  # The first means a GPUContext.
        return b""
    subject, padded = NEW_ON_CPU if spec.device is CPU else NEW_ON_GPU, spec.shape + (0,) * MAX_RANK
    return _descriptions.put(spec, _NEW_TENSOR.pack(subject, 0, spec.dtype, len(spec.shape), *padded[:MAX_RANK]))


class Codec:
    """Reads and writes the messages of one mailbox."""

    def __init__(self, memory: memoryview, make_callback: Callable[[int], Callable[..., Any]]) -> None:
        self.header = memory.cast("q")
        self.reals = memory.cast("d")
        self._bytes = memory
        self._short_result = memory[8 * SUBJECT :][: _NEW_TENSOR.size]
        self._elements = [np.frombuffer(memory, dtype) for dtype in KINDS]
        self.make_callback = make_callback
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
        header = self.header
        location = header[LOCATION]
        first = location >> 3
        words = header[first : first + header[COUNT]] if location < MAILBOX_BYTES else self._take_loan(location)
        return self._read_values(iter(words.tolist()), -1)

    def take_array(self, kind: int, location: int, count: int) -> Array:
        """An array of Java's message, which is now Python's own."""
        if location >= MAILBOX_BYTES:
            return self._take_loan(location)
        elements = self._elements[kind]
        first = location // elements.itemsize
        return elements[first : first + count].copy()

    def take_text(self, location: int, count: int) -> str:
        """A text of Java's message."""
        inside = location < MAILBOX_BYTES
        units = self._bytes[location : location + 2 * count] if inside else self._take_loan(location).data
        return codecs.utf_16_le_decode(units, "surrogatepass", True)[0]

    def _take_loan(self, location: int) -> Array:
        array = self._loans.pop(location)
        self.header[ON_LOAN] = bool(self._loans)
        return array

    def write_result(self, result: Any) -> None:
        """Leave a function's result for Java."""
        header = self.header
        # An op's result: an owner without labels that Java has never seen.
        if (
            type(result) is Tensor
            and not (result._handle or result.name or result._generic_code)
            and result._layout is None
            and (node := result._node) is not None
            and (description := _descriptions.get(node.spec) or _describe(node.spec))
        ):
            self._short_result[:] = description
            header[LOCATION] = result._handle = key = new_handle()
            objects[key] = result
        elif result is None:
            header[SUBJECT] = NOTHING
        elif type(result) is int and result.bit_length() < 64:
            header[SUBJECT] = NUMBER
            header[LOCATION] = result
        elif type(result) is np.ndarray and (size := result.nbytes) < _ROOM and result.dtype in KIND_OF:
            self._bytes[_BODY : _BODY + size] = result.tobytes()
            header[SUBJECT] = ELEMENTS - KIND_OF[result.dtype]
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
                value = objects[next(words)]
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
        if tag == BIG_INTEGER:
            return int(self.take_text(next(words), next(words)), 16)
        word = next(words)
        if tag == REAL:
            return _DOUBLE.unpack(_LONG.pack(word))[0]
        if tag == BOOLEAN:
            return bool(word)
        if tag == LIST:
            return tuple(self._read_values(words, word))
        if tag == MAP:
            items = self._read_values(words, 2 * word)
            return dict_of(items[::2], items[1::2])
        return self.make_callback(word)

    def _write_value(self, value: Any, words: list[int], held: list[int]) -> None:
        if type(value) is int and value.bit_length() < 64:  # First, as lists of them are long.
            words += INTEGER, value
        elif value is None:
            words.append(NULL)
        elif isinstance(value, np.ndarray):
            self._write_array(value, words)
        elif isinstance(value, Tensor):
            key = _holds.hold_tensor(value)
            held.append(key)
            words += TENSOR, key, _holds.bytes_kept_by(value)
            self._write_metadata(value, key, words)
        elif isinstance(value, Description):
            words.append(METADATA)
            self._write_metadata(value.tensor, value.tensor.handle, words)
        elif isinstance(value, _BOOLS):
            words += BOOLEAN, int(value)
        elif isinstance(value, _INTEGERS):
            if -(2**63) <= value < 2**63:
                words += INTEGER, int(value)
            else:
                words.append(BIG_INTEGER)
                self._write_text(f"{int(value):x}", words)
        elif isinstance(value, _REALS):
            words += REAL, _LONG.unpack(_DOUBLE.pack(value))[0]
        elif isinstance(value, str):
            words.append(TEXT)
            self._write_text(value, words)
        elif isinstance(value, _LISTS):
            words += LIST, len(value)
            for item in value:
                self._write_value(item, words, held)
        elif isinstance(value, Mapping):
            words += MAP, len(value)
            for key, item in value.items():
                self._write_value(key, words, held)
                self._write_value(item, words, held)
        elif isinstance(value, _holds.Opaque):
            held.append(_holds.hold_object(value.value))
            words += OBJECT, held[-1], value.nbytes
        else:
            raise InvalidTypeError(f"expected a value that Java can take, got {type(value).__name__}")

    def _write_array(self, value: Array, words: list[int]) -> None:
        kind = KIND_OF.get(value.dtype)
        if kind is None:
            raise InvalidTypeError(f"expected an array of a Java primitive type, got {value.dtype}")
        if value.nbytes < MAILBOX_BYTES:
            location = self._place(value.tobytes())
        else:
            check_array_length(value.size)
            location = self._lend(np.ascontiguousarray(value))
        words += ARRAY, kind, location, value.size

    def _write_metadata(self, tensor: Tensor, key: int, words: list[int]) -> None:
        # The epoch comes first: a change after this line then shows as a newer epoch.
        epoch = _holds.epoch(key)
        shape, spec = tensor.shape, (tensor._node or tensor._root_value()).spec  # A slice's own node is slow to build.
        check_dimensions(shape)
        layout = format_of(tensor) if len(shape) == 4 else -1
        words += epoch, tensor._generic_code or spec.dtype, layout, len(shape), *shape
        self._write_text(f"{spec.device}\0{tensor.name}", words)

    def _write_text(self, text: str, words: list[int]) -> None:
        data, _ = codecs.utf_16_le_encode(text, "surrogatepass")
        words += self._place(data), len(data) // 2

    def _place(self, data: bytes) -> int:
        start = self._used
        end = start + len(data)
        if end >= MAILBOX_BYTES - 8:
            return self._lend(np.frombuffer(bytearray(data or b"\0"), np.uint8))
        self._bytes[start:end] = data
        self._used = (end + 7) & -8
        return start

    def _lend(self, memory: Array) -> int:
        address = address_of(memory)
        self._loans[address] = memory
        self.header[ON_LOAN] = 1
        return address
