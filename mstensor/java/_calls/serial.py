"""The calls behind Java's serialisation. The header holds a pickle's labels as JSON, so reading it runs no code."""

import json
from typing import Any

from mstensor._base.dtypes import NUMPY_TYPES, Array, as_dtype
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import checked_shape
from mstensor._functions.quantization import checked_quantization
from mstensor._tensor.conversion import from_bytes
from mstensor._tensor.tensor import Tensor, _unpickle
from mstensor.java._wire import check_array_length

_LABELS_FORMAT = 1
_NOTHING = type(None)
_FIELDS: dict[str, type | tuple[type, ...]] = {
    "type": int,
    "shape": list,
    "name": str,
    "device": str,
    "format": (int, _NOTHING),
    "quant_params": list,
    "quant_axis": (int, _NOTHING),
    "generic_code": (int, _NOTHING),
    "is_none": bool,
    "is_parameter": bool,
    "requires_grad": bool,
}


def take_apart(tensor: Tensor) -> tuple[str, Array]:
    """The header and the bytes."""
    check_array_length(tensor.nbytes)
    _, (_, array, labels) = tensor.__reduce_ex__(5)
    header = {"type": int(as_dtype(array.dtype)), "shape": array.shape, **labels}
    return json.dumps(header), array.reshape(-1).view("u1")


def put_together(header: str, data: Array) -> Tensor:
    """The tensor, if all that the header says can be true of it."""
    try:
        return _checked(json.loads(header), data)
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidValueError(f"expected a serialised tensor, got a damaged one: {error}") from None


def _checked(header: Any, data: Array) -> Tensor:
    for field, types in _FIELDS.items():
        if field not in header or not isinstance(header[field], types):
            raise InvalidValueError(f"its {field} is missing or of the wrong type")
    dtype = as_dtype(header["type"])
    if NUMPY_TYPES[as_dtype(header["generic_code"] or dtype)] != NUMPY_TYPES[dtype]:
        raise InvalidValueError(f"its type code {header['generic_code']} does not mean {dtype}")
    shape = checked_shape(header["shape"], dtype)
    tensor = _unpickle(_LABELS_FORMAT, from_bytes(data, dtype, shape), header)
    if tensor.quant_params:
        checked_quantization(tensor.quant_params, header["quant_axis"], shape)
    return tensor
