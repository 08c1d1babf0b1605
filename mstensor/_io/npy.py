"""One array in the npy format. NumPy parses and writes the header; what it claims is checked before any allocation."""

import io
from math import prod
from typing import Any, BinaryIO

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import WIDTHS, Array, from_numpy
from mstensor._base.errors import EndOfFileError, InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape, checked_shape
from mstensor._io.signatures import HEAD_BYTES, file_kind

_MAGIC = b"\x93NUMPY"
_LENGTH_BYTES = {(1, 0): 2, (2, 0): 4, (3, 0): 4}
_LONGEST_HEADER = 10_000  # NumPy's own limit.


def write_array(file: BinaryIO, array: Array) -> None:
    """Write a contiguous array to an unbuffered file."""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    for part in (header.getbuffer(), bytes_of(array)):
        rest = part
        while rest:
            rest = rest[file.write(rest) :]


def read_array(file: io.BufferedIOBase, length: int) -> Array:
    """The next array of a file of `length` bytes, contiguous and in native byte order."""
    claimed, is_fortran, stored = _read_header(file)
    if stored.hasobject:
        raise InvalidTypeError("expected numbers or bools, got pickled Python objects, which are never loaded")
    dtype = from_numpy(stored)
    shape = checked_shape(claimed, dtype)
    what, nbytes = f"{dtype} data of shape {shape}", prod(shape) * WIDTHS[dtype]
    _check_length(what, nbytes, length - file.tell())
    array = CPU.empty(shape[::-1] if is_fortran else shape, dtype)
    _check_length(what, nbytes, file.readinto(bytes_of(array)))
    if not stored.isnative:
        array.byteswap(inplace=True)
    return CPU.upload(array.T) if is_fortran else array


def _read_header(file: io.BufferedIOBase) -> tuple[Shape, bool, np.dtype[Any]]:
    start = file.read(len(_MAGIC) + 2)
    if not start:
        raise EndOfFileError(f"expected a tensor, got {'the end of the file' if file.tell() else 'an empty file'}")
    if not _MAGIC.startswith(start[: len(_MAGIC)]):
        found = file_kind(start + file.read(HEAD_BYTES)) or f"bytes that start with {start!r}"
        raise InvalidValueError(f"expected npy data, got {found}")
    _check_length("npy signature", len(_MAGIC) + 2, len(start))
    major, minor = start[-2:]
    if (major, minor) not in _LENGTH_BYTES:
        raise InvalidValueError(f"expected npy version 1.0, 2.0 or 3.0, got {major}.{minor}")
    length = int.from_bytes(_read_exactly(file, _LENGTH_BYTES[major, minor], "header length"), "little")
    if length > _LONGEST_HEADER:
        raise InvalidValueError(f"expected a header of at most {_LONGEST_HEADER} bytes, got one that claims {length}")
    header = _read_exactly(file, length, "header")
    try:
        # Version 3 differs from 2 only in allowing UTF-8 in the names of fields, and our dtypes have none.
        return np.lib.format.read_array_header_2_0(io.BytesIO(length.to_bytes(4, "little") + header))
    except Exception as error:  # The header is a Python literal, and its parser fails in many ways.
        raise InvalidValueError(f"expected an npy header, got a damaged one: {str(error)[:200]}") from None


def _read_exactly(file: io.BufferedIOBase, count: int, what: str) -> bytes:
    data = file.read(count)
    _check_length(what, count, len(data))
    return data


def _check_length(what: str, expected: int, held: int) -> None:
    if held < expected:
        raise InvalidValueError(f"expected {expected} bytes of {what}, got {held}: the file is truncated")


def bytes_of(array: Array) -> memoryview:
    """The memory of a contiguous array."""
    return array.reshape(-1).view(np.uint8).data
