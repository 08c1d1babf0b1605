"""ONNX's element types."""

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import from_numpy
from mstensor._models.inline_tensors import PLAIN_TYPES
from mstensor._models.onnx_messages import TensorProto

TYPES: dict[int, DataType] = {code: from_numpy(dtype) for code, dtype in PLAIN_TYPES.items()}
CODES = {dtype: code for code, dtype in TYPES.items()}

_NAMES: dict[int, str] = {code: name.lower() for name, code in TensorProto.DataType.items()}


def type_name(code: int) -> str:
    """What ONNX calls a type."""
    return _NAMES.get(code, f"type {code}")


def wider_type(code: int) -> type[np.generic] | None:
    """For a type that we lack, one of ours that holds all its values."""
    name = type_name(code)
    if name.startswith(("float", "bfloat")):
        return np.float32
    return np.int8 if name.startswith("int") else np.uint8 if name.startswith("uint") else None
