"""Tensors within a message are read as the `onnx` package reads them."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from mstensor._models.inline_tensors import PLAIN_TYPES, to_array


@pytest.mark.parametrize("code", PLAIN_TYPES)
def test_raw_bytes_and_typed_fields(code):
    array = np.arange(6).reshape(2, 3).astype(helper.tensor_dtype_to_np_dtype(code))
    for tensor in numpy_helper.from_array(array), helper.make_tensor("x", code, array.shape, array):
        np.testing.assert_array_equal(to_array(tensor), array, strict=True)


@pytest.mark.parametrize("data", [{"raw_data": bytes(7)}, {"raw_data": bytes(12)}, {"float_data": [1]}, {}])
def test_data_of_a_wrong_size_is_refused(data):
    with pytest.raises(ValueError, match="size"):
        to_array(TensorProto(data_type=TensorProto.FLOAT, dims=[2], **data))
