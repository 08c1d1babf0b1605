"""The product of quantised operands."""

import itertools

import pytest
from support import assert_same_bits, random_bits

import mstensor as mst
from mstensor._engine.eager import apply
from mstensor._ops.matmul import integer_matmul
from mstensor._tensor.operands import operand


@pytest.mark.parametrize("types", list(itertools.product(["int8", "uint8"], repeat=2)))
def test_zero_points_are_taken_out_of_the_sum(types, device):
    shapes = (2, 9, 37), (37, 21), (9, 1), (21,)
    a, b, a_zero, b_zero = arrays = [random_bits(*each) for each in zip(shapes, types * 2, strict=True)]
    tensors = [mst.tensor(each, device=device) for each in arrays]

    def product(*operands):
        return mst.Tensor(apply(integer_matmul, *map(operand, operands)))

    for form in product, mst.compile(product):
        assert_same_bits(form(*tensors), (a.astype("i") - a_zero) @ (b.astype("i") - b_zero))
