"""Reads the tensors and the attributes of a `.mindir` file."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._models.lite import weights
from mstensor._models.lite.external import ExternalFiles
from mstensor._models.lite.graph import LiteTensor, declared_shape
from mstensor._models.lite.schema import ENUMS, defaults

_TYPE_NAMES = "float32 uint8 int8 uint16 int16 int32 int64 - bool float16 float64 uint32 uint64 - - - float64"
_TYPES = {code: np.dtype(name) for code, name in enumerate(_TYPE_NAMES.split(), 1) if name != "-"}
_BFLOAT16 = 16
_UNKNOWN_RANK = [-2]
_PARAMETER_LISTS = {
    "scale_list": "scale",
    "zero_point_list": "zeroPoint",
    "num_bit_list": "numBits",
    "var_corr_list": "varCorr",
    "mean_corr_list": "meanCorr",
}


class _Kind(IntEnum):
    BOOL = 9
    TUPLE = 20
    LIST = 21
    MONAD = 23
    IO_MONAD = 24


class Monad:
    """The token that orders side effects. It carries no data."""


def text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def described(proto: Any) -> LiteTensor:
    """A tensor's name, type and shape."""
    shape = None if list(proto.dims) == _UNKNOWN_RANK else declared_shape(list(proto.dims))
    return LiteTensor(text(proto.name), _TYPES.get(proto.data_type), shape)


def _data(proto: Any, files: ExternalFiles) -> bytes:
    place = proto.external_data
    return files.read(text(place.location), place.offset, place.length) if place.location else bytes(proto.raw_data)


def encoded(proto: Any, files: ExternalFiles) -> weights.EncodedWeight:
    """A weight that Lite's converter quantised. It holds a list for each member of the `.ms` format's parameters."""
    lists = attributes((each for group in proto.quant_params for each in group.attribute), files)
    columns = {member: lists[name] for name, member in _PARAMETER_LISTS.items() if name in lists}
    rows = zip(*columns.values(), strict=True)
    parameters = [defaults("QuantParam") | dict(zip(columns, row, strict=True)) for row in rows]
    encoding = ENUMS["WeightQuantCompressType"].name(proto.compression_type)
    return weights.EncodedWeight(memoryview(_data(proto, files)), encoding, parameters)


def constant(proto: Any, files: ExternalFiles) -> LiteTensor:
    """A tensor with its data, if it has any: one without stands for its type."""
    tensor, data = described(proto), _data(proto, files)
    if proto.data_type == _BFLOAT16:  # The high half of a float32.
        tensor.dtype, data = np.dtype(np.float32), (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).tobytes()
    if data or 0 in proto.dims:
        tensor.data = weights.plain(tensor, data)
    return tensor


def store(proto: Any, array: Array | None, files: ExternalFiles) -> None:
    """Put a tensor's data into its own message: the array, or else what it has in another file."""
    if array is not None and proto.data_type == _BFLOAT16:
        bits = array.view(np.uint32)
        array = np.where(np.isnan(array), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    if array is not None or proto.external_data.location:
        proto.raw_data = _data(proto, files) if array is None else array.tobytes()
        proto.ClearField("external_data")


def attributes(protos: Iterable[Any], files: ExternalFiles) -> dict[str, Any]:
    return {text(each.name): value(each, files) for each in protos if not is_shape(each)}


def is_shape(proto: Any) -> bool:
    """Whether an attribute describes its node's result. MindSpore 1 leaves that one unnamed."""
    is_result: bool = proto.ref_attr_name.startswith(b"shape:") or (proto.name == b"shape" and _has_tensors(proto))
    return is_result


def _has_tensors(proto: Any) -> bool:
    return bool(proto.tensors) or any(map(_has_tensors, proto.values))


def results(protos: Iterable[Any]) -> list[LiteTensor]:
    """The tensors that a node declares as its result."""

    def within(proto: Any) -> list[LiteTensor]:
        return [*map(described, proto.tensors), *(tensor for item in proto.values for tensor in within(item))]

    return [tensor for proto in protos if is_shape(proto) for tensor in within(proto)]


def value(proto: Any, files: ExternalFiles) -> Any:
    """A number, a string, a `LiteTensor`, a tuple of those, a `Monad` or None."""
    if proto.type in (_Kind.MONAD, _Kind.IO_MONAD) or proto.ref_attr_name.startswith(b"Monad:"):
        return Monad()
    items = [
        *(value(each, files) for each in proto.values),
        *(constant(each, files) for each in [*proto.tensors, *[proto.t] * proto.HasField("t")]),
        *(map(bool, proto.ints) if proto.type == _Kind.BOOL else proto.ints),
        *proto.floats,
        *proto.doubles,
        *map(text, proto.strings),
    ]
    if proto.type in (_Kind.TUPLE, _Kind.LIST) or b"[" in proto.ref_attr_name:
        return tuple(items)
    if proto.HasField("i"):
        return bool(proto.i) if proto.type == _Kind.BOOL else proto.i
    items += [getattr(proto, name) for name in "fd" if proto.HasField(name)] + [text(proto.s)] * proto.HasField("s")
    return items[0] if items else None
