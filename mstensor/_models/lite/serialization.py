"""Writes an ONNX model with one copy of its weights. Through the library they would be in memory three more times."""

import io

import numpy as np
import onnx
from onnx import helper

from mstensor._base.copying import copy
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import MAX_BYTES


def serialized(model: onnx.ModelProto, weights: dict[str, Array]) -> bytes:
    """Protobuf merges messages that follow one another, so each weight is appended as a model of its own."""
    parts = [np.frombuffer(model.SerializeToString(), np.uint8)]
    for name, data in weights.items():
        parts += np.frombuffer(_head(name, data), np.uint8), data
    size = sum(part.nbytes for part in parts)
    if size > MAX_BYTES:
        raise InvalidValueError(f"expected a model of at most {MAX_BYTES} bytes once decoded, got {size}")
    out, offset = io.BytesIO(bytes(size)), 0  # The one way to fill `bytes` in place.
    for part in parts:
        copy(part, np.ndarray(part.shape, part.dtype, out.getbuffer(), offset))
        offset += part.nbytes
    return out.getvalue()


def _head(name: str, data: Array) -> bytes:
    """A model that holds one weight, up to where its numbers start."""
    tensor = onnx.TensorProto(name=name, dims=data.shape, data_type=helper.np_dtype_to_tensor_dtype(data.dtype))
    head: bytes = tensor.SerializeToString() + _field(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, data.nbytes)
    for number in (onnx.GraphProto.INITIALIZER_FIELD_NUMBER, onnx.ModelProto.GRAPH_FIELD_NUMBER):
        head = _field(number, len(head) + data.nbytes) + head
    return head


def _field(number: int, length: int) -> bytes:
    """What protobuf writes before `length` bytes of a field."""
    *low, high = (length >> shift & 0x7F for shift in range(0, length.bit_length() or 1, 7))
    return bytes([number << 3 | 2, *(each | 0x80 for each in low), high])
