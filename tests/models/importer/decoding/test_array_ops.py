"""NumPy's forms of the ops on masks give ONNX Runtime's values."""

import numpy as np
import pytest
from models.importer.running import assert_close, normal, one_node, reference
from onnx import numpy_helper

from mstensor._models.importer.decoding.array_ops import ARRAY_OPS

X, INTS = normal(2, 1, 3), np.arange(-2, 4).reshape(2, 3)
CASES = [
    *((op, [X], {}) for op in ("Abs", "Neg", "Sin", "Cos", "Identity", "Squeeze", "Transpose", "Flatten", "Shape")),
    *((op, [INTS, [[1], [2]]], {}) for op in ("Add", "Sub", "Mul", "Max", "Min", "Equal", "Less", "LessOrEqual")),
    *((op, [INTS, 1], {}) for op in ("Greater", "GreaterOrEqual")),
    *((op, [INTS > 0, [True, False, True]], {}) for op in ("And", "Or")),
    *(("Cast", [INTS * 100], {"to": to}) for to in (1, 3, 9)),
    ("Not", [INTS > 0], {}),
    ("Where", [INTS > 0, X, np.float32(2)], {}),
    ("Concat", [INTS, INTS], {"axis": -1}),
    ("ConstantOfShape", [[2, 1]], {}),
    ("ConstantOfShape", [[2]], {"value": np.array([True])}),
    ("CumSum", [INTS, -1], {}),
    ("Expand", [X, [4, 1]], {}),
    ("Flatten", [X], {"axis": -1}),
    ("Gather", [X, [[-1, 0]]], {"axis": 2}),
    ("GatherND", [INTS, [[[1, -1]], [[0, 1]]]], {}),
    ("Range", [7, 0, -3], {}),
    ("ReduceSum", [INTS, [-1]], {"keepdims": 0}),
    ("Reshape", [X, [0, -1]], {}),
    ("Shape", [X], {"start": -2, "end": 9}),
    ("Slice", [INTS, [-9, 1], [-99, 2**63 - 1], [1, 0], [-1, 1]], {}),
    ("Slice", [INTS, [-1], [9]], {}),
    ("Squeeze", [X, [-2]], {}),
    ("Transpose", [X], {"perm": (2, 0, 1)}),
    *(("Unsqueeze", [X, axes], {}) for axes in ([3], [-1], [4, 0])),
]


def test_each_op_has_a_case():
    assert {op for op, *_ in CASES} == set(ARRAY_OPS)


@pytest.mark.parametrize(("op", "inputs", "attributes"), CASES)
def test_values(op, inputs, attributes):
    stored = {key: numpy_helper.from_array(x) if key == "value" else x for key, x in attributes.items()}
    model, feed = one_node(op, inputs, attributes=stored)
    assert_close([np.asarray(ARRAY_OPS[op](*feed.values(), **attributes))], reference(model, feed))
