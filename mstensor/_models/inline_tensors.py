"""Reads the tensors that lie within ONNX's messages. The usual types need no import of the `onnx` package."""

from typing import Any

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._models.onnx_messages import TensorProto

_NAMES = {"FLOAT": "float32", "DOUBLE": "float64"}
_INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_PLAIN = "BOOL", "FLOAT16", "COMPLEX64", "COMPLEX128", *_NAMES, *_INTEGERS
# The element types that NumPy has too, by their codes.
PLAIN_TYPES: dict[int, np.dtype[Any]] = {
    TensorProto.DataType.Value(name): np.dtype(_NAMES.get(name, name.lower())) for name in _PLAIN
}
# Where the elements lie if they are not raw bytes.
_FIELDS = {"float32": "float_data", "float64": "double_data", "int32": "int32_data", "int64": "int64_data"}


def to_array(tensor: TensorProto) -> Array:
    """The tensor's value, which may be read-only. Data of a wrong size raises `ValueError`."""
    dtype, shape = PLAIN_TYPES.get(tensor.data_type), tuple(tensor.dims)
    if dtype is not None and not tensor.HasField("segment") and min(shape, default=0) >= 0:
        if tensor.HasField("raw_data"):
            return np.frombuffer(tensor.raw_data, dtype.newbyteorder("<")).astype(dtype, copy=False).reshape(shape)
        if dtype.name in _FIELDS:
            return np.array(getattr(tensor, _FIELDS[dtype.name]), dtype).reshape(shape)
    from onnx import numpy_helper

    return numpy_helper.to_array(tensor)
