"""Writes an ONNX model with new values for some of its weights."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError, MSTensorError
from mstensor._io.paths import file_errors
from mstensor._io.saving import replacing
from mstensor._models.files import HeldFile
from mstensor._models.onnx_file import OnnxFile, external_tensors, make_inline, refer
from mstensor._models.onnx_messages import TensorProto
from mstensor._models.skeleton import LARGE

MOST_INLINE = (1 << 31) - (1 << 20)  # A protobuf ends at 2 GiB.
_ALIGNMENT = 1 << 16  # What ONNX asks of weights that are to be mapped.


def save(file: OnnxFile, weights: Mapping[str, Array], path: Path) -> None:
    """One file with all the weights, unless they are too large for that. Either way a crash leaves a whole model."""
    model = file.changed().proto
    stored = [each for each in model.graph.initializer if each.name in weights]
    data = [(each, _as_stored(weights[each.name], each)) for each in stored]
    for each in stored:
        each.ClearField("data_location")
    data += [(each, file.stored_bytes(each)) for each in external_tensors(model)]
    stale, side = _own_weight_files(path), None
    try:
        with replacing(path) as draft:
            if model.ByteSize() + sum(array.nbytes for _, array in data) > MOST_INLINE:
                # A new name, since the model that is being replaced still needs its own weights.
                side = path.with_name(f"{path.name}.{os.urandom(8).hex()}.data")
                _write_beside([each for each in data if each[1].nbytes >= LARGE], side)
                data = [each for each in data if each[1].nbytes < LARGE]
            for tensor, array in data:
                make_inline(tensor, array)
            draft.write_bytes(model.SerializeToString())
    except BaseException:
        if side is not None and side not in _own_weight_files(path):
            side.unlink(missing_ok=True)
        raise
    with file_errors(path):
        for old in stale:
            old.unlink(missing_ok=True)


def _as_stored(array: Array, tensor: TensorProto) -> Array:
    """A weight of a type that we lack, such as bfloat16, was widened when it was read."""
    from onnx import helper, numpy_helper

    if array.shape != (shape := tuple(tensor.dims)):
        raise InvalidValueError(f"expected the shape {shape} for the weight {tensor.name!r}, got {array.shape}")
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        narrowed = array.astype(dtype)
        if (np.isfinite(array) & ~np.isfinite(narrowed.astype(array.dtype))).any():
            raise InvalidValueError(f"expected values that fit {dtype} in the weight {tensor.name!r}, got larger ones")
    return np.frombuffer(numpy_helper.from_array(narrowed).raw_data, np.uint8)


def _write_beside(data: list[tuple[TensorProto, Array]], side: Path) -> None:
    with replacing(side) as draft, draft.open("wb") as out:
        for tensor, array in data:
            refer(tensor, side.name, out.seek(-out.tell() % _ALIGNMENT, os.SEEK_CUR), array.nbytes)
            out.write(array.data)


def _own_weight_files(path: Path) -> list[Path]:
    """The files that `save` wrote for the model that is now at `path`."""
    pattern = re.escape(path.name) + r"\.[0-9a-f]{16}\.data"
    with suppress(MSTensorError, ValueError):
        return [path.with_name(each) for each in OnnxFile(HeldFile(path)).locations if re.fullmatch(pattern, each)]
    return []
