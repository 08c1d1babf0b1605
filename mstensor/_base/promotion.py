"""The type in which operands of different types meet: MindSpore's rules, and NumPy's where MindSpore has none."""

from collections.abc import Iterable

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, PYTHON_DEFAULTS, from_numpy

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def promote(operands: Iterable[DataType | type]) -> DataType:
    """The common type of tensors (given by dtype) and Python scalars (given by class).

    The highest kind wins outright, so int64 and float16 give float16. A scalar decides the width only when no tensor
    is of its kind. A complex type is wide enough for the floats that meet it.
    """
    typed = [(PYTHON_DEFAULTS[each], False) if isinstance(each, type) else (each, True) for each in operands]
    top = max((_RANKS[KINDS[dtype]], is_tensor) for dtype, is_tensor in typed)
    deciding = [NUMPY_TYPES[dtype] for dtype, is_tensor in typed if (_RANKS[KINDS[dtype]], is_tensor) == top]
    if top[0] == _RANKS["c"]:
        deciding += [NUMPY_TYPES[dtype] for dtype, _ in typed if KINDS[dtype] == "f"]
    return from_numpy(np.result_type(*deciding))


def promote_as_numpy(operands: Iterable[DataType | type]) -> DataType:
    """`promote`, but a float type grows until it holds the integer tensors too: int32 and float32 give float64."""
    given = list(operands)
    tensors = [each for each in given if isinstance(each, DataType)]
    return from_numpy(np.result_type(*(NUMPY_TYPES[each] for each in (promote(given), *tensors))))


def holds_kind(target: DataType, source: DataType) -> bool:
    """Whether `target` is of the kind of `source`, or of a higher one."""
    return _RANKS[KINDS[target]] >= _RANKS[KINDS[source]]
