"""Single nodes give what they give in ONNX Runtime. `soak.py` runs them on `gpu` too."""

import pytest
from models.importer.op_cases import CASES
from models.importer.running import assert_as_in_onnx_runtime


@pytest.mark.parametrize("name", CASES)
def test_gives_what_onnx_runtime_gives(name):
    model, feed, tolerance = CASES[name]
    assert_as_in_onnx_runtime(model, feed, "cpu", tolerance)
