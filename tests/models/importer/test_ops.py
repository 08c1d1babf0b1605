"""Single nodes give what they give in ONNX Runtime. `soak.py` runs them on `gpu` too."""

import numpy as np
import pytest
import torch
from models.importer.op_cases import CASES
from models.importer.running import assert_as_in_onnx_runtime, assert_close, normal, one_node, outputs_of, reference


@pytest.mark.parametrize("name", CASES)
def test_gives_what_onnx_runtime_gives(name):
    model, feed, tolerance = CASES[name]
    assert_as_in_onnx_runtime(model, feed, "cpu", tolerance)


def test_in_opset_23_a_mask_broadcasts_over_the_keys():
    operands, mask = [normal(1, 2, 3, 4, seed=seed) for seed in range(3)], normal(3, 1)
    expected = reference(*one_node("Attention", [*operands, np.tile(mask, 3)], opset=23))
    assert_close(outputs_of(*one_node("Attention", [*operands, mask], opset=23), "cpu"), expected)


def test_an_old_softmax_of_a_vector_lacks_its_default_axis():
    with pytest.raises(ValueError, match="got 1, in Softmax"):
        outputs_of(*one_node("Softmax", [normal(3)], opset=11), "cpu")


@pytest.mark.filterwarnings("ignore:Since version 1.3.0")
@pytest.mark.parametrize("aligns", [0, 1])
@pytest.mark.parametrize("area", [(1, 3), (2, 3, 4)])
def test_an_affine_grid_is_pytorchs(area, aligns):
    theta, size = normal(2, len(area), len(area) + 1), [2, 1, *area]
    expected = torch.nn.functional.affine_grid(torch.tensor(theta), size, bool(aligns)).numpy()
    assert_close(outputs_of(*one_node("AffineGrid", [theta, size], align_corners=aligns), "cpu"), [expected])
