"""Decodes a stored constant to plain numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import packing
from mstensor._models.lite.graph import MAX_BYTES, LiteNode, LiteTensor, QuantSteps

# Packed data can claim any size. Real weights stay far below this many values for each stored byte.
_MAX_VALUES_PER_BYTE = 4096
# Where an int32 with parameters is a quantised bias. Elsewhere it is an index, whose parameters mean nothing.
_TAKE_BIAS = frozenset(
    (
        "BiasAdd",
        "Conv2DFusion",
        "Conv2dTransposeFusion",
        "FullConnection",
        "LayerNormFusion",
        "MatMulFusion",
        "ScaleFusion",
    )
)


@dataclass(frozen=True)
class EncodedWeight:
    """A constant's bytes, with the `.ms` schema's name of their encoding and its `QuantParam` tables."""

    data: memoryview
    encoding: str = "NONE"
    parameters: Sequence[dict[str, Any]] = ()
    clusters: Sequence[float] = ()


def decode_all(stored: dict[LiteTensor, EncodedWeight], nodes: list[LiteNode], version: tuple[int, ...]) -> None:
    """Give each tensor its data. A file does not store the axis of its channels: the node that reads them tells."""
    readers = {tensor: node for node in reversed(nodes) for tensor in node.inputs}
    total = sum(4 * _count(tensor) for tensor, encoded in stored.items() if encoded.encoding != "NONE")
    if total > MAX_BYTES:
        raise InvalidValueError(f"expected at most {MAX_BYTES} bytes of weights, got {total}")
    # An axis can itself be a constant, so those without channels go first.
    for tensor, encoded in sorted(stored.items(), key=lambda each: len(each[1].parameters) > 1):
        tensor.data = _decode(tensor, encoded, readers.get(tensor), version)
        tensor.was_quantized = tensor.dtype != tensor.data.dtype or encoded.encoding != "NONE"
        tensor.dtype, tensor.steps = tensor.data.dtype, None
        if tensor.was_quantized:
            tensor.channel_steps = [QuantSteps(p["scale"], p["zeroPoint"], p["numBits"]) for p in encoded.parameters]


def plain(tensor: LiteTensor, data: memoryview | bytes) -> Array:
    """A view of bytes that hold the tensor's own type."""
    if tensor.dtype is None or len(data) != _count(tensor) * tensor.dtype.itemsize:
        raise InvalidValueError(
            f"expected numbers that fill the constant {tensor.name!r} ({tensor.dtype}, {tensor.shape}), "
            f"got {len(data)} bytes"
        )
    return np.frombuffer(data, tensor.dtype).reshape(_shape(tensor))


def _shape(tensor: LiteTensor) -> tuple[int, ...]:
    return tuple(length or 0 for length in tensor.shape or ())


def _count(tensor: LiteTensor) -> int:
    return math.prod(_shape(tensor))


def _decode(tensor: LiteTensor, encoded: EncodedWeight, reader: LiteNode | None, version: tuple[int, ...]) -> Array:
    parameters = encoded.parameters
    if encoded.encoding == "FSE":
        return _unpacked(tensor, encoded, np.zeros(()))
    is_quantized = tensor.dtype in (np.int8, np.uint8, np.int16) or encoded.encoding != "NONE"
    is_bias = tensor.dtype == np.int32 and reader is not None and reader.op in _TAKE_BIAS
    if encoded.clusters and tensor.dtype == np.int8:
        return np.array(encoded.clusters, np.float32)[plain(tensor, encoded.data).astype(np.int16) + 128]
    if not parameters or not (is_quantized or is_bias):
        return plain(tensor, encoded.data)
    along = [1] * len(_shape(tensor))
    if len(parameters) > 1:
        along[_channel_axis(tensor, len(parameters), reader, version)] = -1

    def column(name: str, dtype: type[np.generic] = np.float32) -> Array:
        return np.array([each[name] for each in parameters], dtype).reshape(along)

    zero_points = column("zeroPoint", np.int32)
    values = np.subtract(_unpacked(tensor, encoded, zero_points), zero_points, dtype=np.float64)
    values *= column("scale", np.float64)
    if len(parameters) > 1:
        correction = column("varCorr")
        values *= np.where((correction >= 0) & (correction <= 10), correction, 1)
        values += column("meanCorr")
    return np.asarray(values, np.float32)


def _unpacked(tensor: LiteTensor, encoded: EncodedWeight, zero_points: Array) -> Array:
    data, encoding, count = encoded.data, encoded.encoding, _count(tensor)
    bits = encoded.parameters[0]["numBits"] if encoded.parameters else 8
    if encoding == "NONE" and (bits in (8, 16) or tensor.dtype == np.int32):
        return plain(tensor, data)
    if not 1 <= bits <= 16 or count > _MAX_VALUES_PER_BYTE * len(data):
        raise InvalidValueError(
            f"expected a whole weight in {tensor.name!r}, got {len(data)} bytes for {count} values of {bits} bits"
        )
    match encoding:
        case "NONE" | "BITPACKING":
            cells = packing.bit_packed(data, count, bits)
        case "INDEXING":
            cells = packing.indexed(data, count, bits)
        case "SPARSE":
            cells = packing.sparse(data, np.broadcast_to(zero_points, _shape(tensor)), bits)
        case "FSE" | "FSE_INT":
            cells = packing.entropy_coded(data, count, np.float32 if encoding == "FSE" else np.int32)
        case _:
            raise InvalidValueError(f"expected a supported encoding for the weight {tensor.name!r}, got {encoding}")
    return cells.reshape(_shape(tensor))


def _channel_axis(tensor: LiteTensor, channels: int, reader: LiteNode | None, version: tuple[int, ...]) -> int:
    shape = _shape(tensor)
    for axis in (_customary_axis(tensor, reader, version) if reader else 0, *range(len(shape))):
        if -len(shape) <= axis < len(shape) and shape[axis] == channels:
            return axis
    raise InvalidValueError(f"expected an axis of {channels} channels in the weight {tensor.name!r}, got {shape}")


def _customary_axis(tensor: LiteTensor, reader: LiteNode, version: tuple[int, ...]) -> int:
    position = reader.inputs.index(tensor)
    match reader.op, position:
        case "MatMulFusion", 0:
            return -1 if reader["transpose_a"] else -2
        case "MatMulFusion", 1:
            return -2 if reader["transpose_b"] else -1
        case "Gather", 0 if not () < version < (1, 6) and (axis := reader.inputs[-1].data) is not None:
            return int(axis.item())
        case "Conv2dTransposeFusion", 1 if not () < version < (1, 8) and _shape(tensor)[-1] > 1:
            return 1 if reader.channels_first else -1
    return 0
