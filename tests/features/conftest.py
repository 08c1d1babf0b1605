import numpy as np
import pytest

SIZED = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64"]


@pytest.fixture(params=["bool", *SIZED])
def dtype(request):
    return np.dtype(request.param)
