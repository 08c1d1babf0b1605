"""Result types, and the errors for operands that do not fit."""

import numpy as np
import pytest

import mstensor as mst

# The type of `row + column` in MindSpore 2.10, as NumPy's codes. `py` marks Python scalars; MindSpore refuses `-`.
MINDSPORE = """
+   b1  i1  u1  i2  u2  i4  u4  i8  u8  f2  f4  f8  pyb pyi pyf
b1  b1  i1  u1  i2  u2  i4  u4  i8  u8  f2  f4  f8  b1  i8  f4
i1  i1  i1  i2  i2  -   i4  -   i8  -   f2  f4  f8  i1  i1  f4
u1  u1  i2  u1  i2  -   i4  -   i8  -   f2  f4  f8  u1  u1  f4
i2  i2  i2  i2  i2  -   i4  -   i8  -   f2  f4  f8  i2  i2  f4
u2  u2  -   -   -   u2  -   -   -   -   -   -   -   u2  -   -
i4  i4  i4  i4  i4  -   i4  -   i8  -   f2  f4  f8  i4  i4  f4
u4  u4  -   -   -   -   -   u4  -   -   -   -   -   u4  -   -
i8  i8  i8  i8  i8  -   i8  -   i8  -   f2  f4  f8  i8  i8  f4
u8  u8  -   -   -   -   -   -   -   u8  -   -   -   u8  -   -
f2  f2  f2  f2  f2  -   f2  -   f2  -   f2  f4  f8  f2  f2  f2
f4  f4  f4  f4  f4  -   f4  -   f4  -   f4  f4  f8  f4  f4  f4
f8  f8  f8  f8  f8  -   f8  -   f8  -   f8  f8  f8  f8  f8  f8
"""
(_, *COLUMNS), *ROWS = (line.split() for line in MINDSPORE.strip().splitlines())
SCALARS = {"pyb": True, "pyi": 1, "pyf": 1.0}


def where_mindspore_refuses(row, column):
    codes = [row, {"pyi": row, "pyf": "f4"}.get(column, column)]
    return np.result_type(*([code for code in codes if code[0] == "f"] or codes))


@pytest.mark.parametrize("cells", ROWS, ids=lambda cells: cells[0])
def test_sums_have_mindspores_type(cells, device):
    row, *results = cells
    left = mst.tensor(np.ones(2, row), device=device)
    for column, result in zip(COLUMNS, results, strict=True):
        right = SCALARS.get(column) or mst.tensor(np.ones(2, column), device=device)
        expected = where_mindspore_refuses(row, column) if result == "-" else np.dtype(result)
        for total in (left + right, right + left):
            assert total.numpy().dtype == expected, column
            assert total.tolist() == np.full(2, 2).astype(expected).tolist()


def test_dividing_integers_gives_float32(device):
    quotient = mst.tensor([7, -7], device=device) / 2
    assert (quotient.dtype, quotient.tolist()) == (mst.float32, [3.5, -3.5])


def test_a_scalar_must_fit_the_tensors_type(device):
    with pytest.raises(ValueError, match=r"fits uint8, got uint8 of shape \(1,\) and 300"):
        mst.tensor([1], "uint8", device=device) + 300


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("function", [mst.add, mst.less, mst.matmul, lambda *both: mst.concat(both)])
def test_errors_come_at_the_call_and_name_both_shapes(function, lazy, device):
    a, b = mst.empty((2, 3), device=device), mst.empty((4, 5), device=device)
    with pytest.raises(ValueError, match=r"\(2, 3\).*\(4, 5\)") as caught:
        mst.graph_mode()(function)(a, b) if lazy else function(a, b)
    assert isinstance(caught.value, mst.MSTensorError)


def test_a_dtype_error_names_both_shapes(device):
    with mst.graph_mode(), pytest.raises(TypeError, match=r"float32 of shape \(2, 3\) and int8 of shape \(3,\)"):
        mst.empty((2, 3), device=device) & mst.empty(3, "int8", device=device)


@pytest.mark.parametrize("function", [mst.add, mst.matmul, lambda *both: mst.stack(both)])
def test_mixing_devices_is_refused(function):
    with pytest.raises(ValueError, match=r"one device, got cpu and gpu"):
        function(mst.empty(2, device="cpu"), mst.empty(2, device="gpu"))


def test_what_is_no_operand_is_refused(device):
    tensor = mst.empty(2, device=device)
    for call in (lambda: mst.add(tensor, "1"), lambda: mst.add(1, 2), lambda: mst.sum([1]), lambda: tensor + None):
        with pytest.raises(TypeError):
            call()
    assert tensor != "text"
    assert (mst.tensor([1, 2], device=device) == [1, 3]).tolist() == [True, False]
