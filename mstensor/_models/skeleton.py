"""Reads an ONNX file's graph without its weights, which protobuf's parser would copy along with the rest.

It walks the wire format, and puts a reference in the place of each large tensor's data: external data whose location is
empty, which stands for the model's own file.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

LARGE = 1 << 12

# For each message, the numbers of the fields that can lead to a tensor, with their own messages.
_CHILDREN: dict[str, dict[int, str]] = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
}
_DATA_FIELDS = 4, 9  # Packed `float_data` has the same bytes as `raw_data`.
_EXTERNAL_DATA, _IS_EXTERNAL = 13, b"\x70\x01"
_VARINT, _SIZED, _FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}
# What follows so many fields is left to protobuf. An attribute has a field for each of its numbers.
_MOST_IN_A_GRAPH, _MOST_ELSEWHERE = 1 << 18, 64
_DEEPEST = 64


class _Field(NamedTuple):
    number: int
    start: int
    body: int  # Where the content of a sized field starts. In any other, it is the end.
    end: int


def skeleton(data: memoryview) -> bytes:
    """The model without its large tensors' data. Raises `ValueError` if it is no whole protobuf."""
    return _message(data, 0, len(data), "model", 0)


def _message(data: memoryview, start: int, end: int, kind: str, depth: int) -> bytes:
    if kind == "tensor":
        return _tensor(data, start, end)
    parts, copied = [], start
    # A model may give its graph in many parts, which protobuf merges.
    most = _MOST_IN_A_GRAPH if kind in ("model", "graph") else _MOST_ELSEWHERE
    for field in islice(_fields(data, start, end), most):
        if field.end - field.body >= LARGE and depth < _DEEPEST and (child := _CHILDREN[kind].get(field.number)):
            inner = _message(data, field.body, field.end, child, depth + 1)
            parts += [bytes(data[copied : field.start]), _sized(field.number, inner)]
            copied = field.end
    return b"".join([*parts, bytes(data[copied:end])])


def _tensor(data: memoryview, start: int, end: int) -> bytes:
    fields = list(islice(_fields(data, start, end), _MOST_ELSEWHERE))
    stored = [each for each in fields if each.number in (*_DATA_FIELDS, _EXTERNAL_DATA)]
    if fields[-1].end != end or len(stored) != 1 or stored[0].number == _EXTERNAL_DATA:
        return bytes(data[start:end])
    (field,) = stored
    if field.end - field.body < LARGE:
        return bytes(data[start:end])
    place = {b"location": b"", b"offset": b"%d" % field.body, b"length": b"%d" % (field.end - field.body)}
    entries = [_sized(_EXTERNAL_DATA, _sized(1, key) + _sized(2, value)) for key, value in place.items()]
    return b"".join([bytes(data[start : field.start]), bytes(data[field.end : end]), *entries, _IS_EXTERNAL])


def _fields(data: memoryview, at: int, end: int) -> Iterator[_Field]:
    while at < end:
        tag, after = _varint(data, at, end)
        wire = tag & 7
        if wire == _SIZED:
            length, body = _varint(data, after, end)
            after = body + length
        elif wire == _VARINT:
            body = after = _varint(data, after, end)[1]
        elif wire in _FIXED_WIDTHS:
            body = after = after + _FIXED_WIDTHS[wire]
        if tag < 8 or wire not in (_SIZED, _VARINT, *_FIXED_WIDTHS):
            raise ValueError(f"no field starts at byte {at}")
        if after > end:
            raise ValueError(f"it is cut short: the field at byte {at} lacks {after - end} bytes")
        yield _Field(tag >> 3, at, body, after)
        at = after


def _varint(data: memoryview, start: int, end: int) -> tuple[int, int]:
    """A number, and where it ends."""
    value = 0
    for at in range(start, min(start + 10, end)):
        value |= (data[at] & 127) << 7 * (at - start)
        if data[at] < 128:
            return value, at + 1
    raise ValueError(f"the number at byte {start} has no end")


def _sized(number: int, body: bytes) -> bytes:
    head, length = bytearray([number << 3 | _SIZED]), len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body
