"""Writes a model file anew with other values for its weights. All else stays as it was."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import mindir, ms
from mstensor._models.lite.external import ExternalFiles
from mstensor._models.lite.formats import FileFormat
from mstensor._models.lite.parameters import named_parameters
from mstensor._models.lite.translation import read_graph

_WRITERS = {FileFormat.MS: ms.rewritten, FileFormat.MINDIR: mindir.rewritten}


def saved(kind: FileFormat, data: memoryview, path: Path | None, weights: Mapping[str, Array]) -> bytes:
    graph = read_graph(kind, data, path)
    parameters, changes = named_parameters(graph), {}
    indices = {tensor: index for index, tensor in enumerate(graph.tensors)}
    for name, array in weights.items():
        if name not in parameters:
            raise InvalidValueError(f"expected the name of one of the model's {len(parameters)} weights, got {name!r}")
        tensor = parameters[name]
        if array.shape != tensor.shape:
            raise InvalidValueError(f"expected the shape {tensor.shape} for the weight {name!r}, got {array.shape}")
        changes[indices[tensor]] = narrowed(array, np.dtype(tensor.dtype), name)
    return _WRITERS[kind](data, ExternalFiles(path), changes)


def narrowed(array: Array, dtype: np.dtype[np.generic], name: str) -> Array:
    """A weight in the type that its file stores."""
    try:
        with np.errstate(over="raise"):
            return np.asarray(array, dtype)
    except FloatingPointError:
        raise InvalidValueError(f"expected values that fit {dtype} in the weight {name!r}, got larger ones") from None
