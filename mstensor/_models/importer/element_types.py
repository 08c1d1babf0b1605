"""ONNX's element types."""

import numpy as np
from onnx import TensorProto, helper

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, STORED_TYPES

CODES = {dtype: helper.np_dtype_to_tensor_dtype(NUMPY_TYPES[dtype]) for dtype in STORED_TYPES}
TYPES: dict[int, DataType] = {code: dtype for dtype, code in CODES.items()}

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
