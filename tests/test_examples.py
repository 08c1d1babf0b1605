"""The worked examples of the APIs that mstensor gathers, with the output that their manuals show."""

import asyncio
import struct

import numpy as np
import pytest
import wgpu

import mstensor as mst

ONE, ZERO = "1.00000000e+00", "0.00000000e+00"
FIRST = "Tensor(shape=[1, 4], dtype=Int32, value=\n[[1 2 3 4]])\n"
SECOND = "Tensor(shape=[1, 4], dtype=Int32, value=\n[[5 6 7 8]])\n"
TOTAL = "Tensor(shape=[1, 4], dtype=Int32, value=\n[[ 6  8 10 12]])\n"


@pytest.fixture(scope="module")
def context():
    with mst.GPUContext() as opened:
        yield opened


@pytest.fixture
def inputs(device):
    return [mst.tensor(row, mst.int32, shape=[1, 4], device=device) for row in ([1, 2, 3, 4], [5, 6, 7, 8])]


class TestWebGpuTensor:
    def test_properties_and_layouts(self, context):
        t = mst.empty([1, 3, 28, 28], device=context)
        assert (t.shape, t.size, t.ndim, t.layout) == ((1, 3, 28, 28), 2352, 4, "NCHW")
        assert isinstance(t.buffer, wgpu.GPUBuffer)
        nhwc = t.convert_layout("NHWC")
        assert (nhwc.shape, nhwc.layout) == ((1, 28, 28, 3), "NHWC")

    def test_create_and_use(self, context):
        t = mst.tensor(np.float32([0.5, -1, 2, 0]), shape=[1, 4, 1, 1], device=context)
        assert t.reshape([1, 2, 2, 1]).tolist() == [[[[0.5], [-1]], [[2], [0]]]]
        assert t.flatten().tolist() == [0.5, -1, 2, 0]
        assert asyncio.run(t.download()).ravel().tolist() == [0.5, -1, 2, 0]
        t.free()
        with pytest.raises(mst.MSTensorError, match="freed"):
            t.numpy()

    def test_a_view_owns_no_memory(self, context):
        t = mst.empty([1, 3, 28, 28], device=context)
        held = mst.stats().live_bytes
        t.reshape([1, 2352]).free()
        assert mst.stats().live_bytes == held
        t.free()
        assert mst.stats().live_bytes == held - 2352 * 4


class TestTensorBoost:
    def test_printed_makers(self, device):
        def printed(shape, rows):
            return f"Tensor(shape={shape}, dtype=Float32, value=\n{rows})"

        t = mst.tensor([1.0] * 4, shape=[2, 2], device=device)
        assert str(t) == printed([2, 2], f"[[{ONE} {ONE}]\n [{ONE} {ONE}]]")
        assert str(mst.ones([2, 3], device=device)) == printed([2, 3], f"[[{ONE} {ONE} {ONE}]\n [{ONE} {ONE} {ONE}]]")
        rows = f"[[{ZERO} {ZERO} {ZERO}]\n [{ZERO} {ZERO} {ZERO}]]"
        assert str(mst.zeros([2, 3], device=device)) == printed([2, 3], rows)
        assert str(mst.full([6], 2.0, device=device)) == printed([6], f"[{' '.join(['2.00000000e+00'] * 6)}]")
        assert str(mst.eye(2, 3, device=device)) == printed([2, 3], f"[[{ONE} {ZERO} {ZERO}]\n [{ZERO} {ONE} {ZERO}]]")

    def test_printed_signs(self, device):
        rows = "[[2.41499580e-02 -6.09102054e-03 1.38444267e-02]\n [9.14979633e-03 -2.58914679e-02 -1.21405339e-02]])"
        t = mst.tensor([float(each.strip("[])")) for each in rows.split()], shape=[2, 3], device=device)
        assert str(t) == f"Tensor(shape=[2, 3], dtype=Float32, value=\n{rows}"

    def test_npy_file(self, device, tmp_path):
        npy = mst.NpyFile(tmp_path / "test.npy", "wb")
        npy.save(mst.tensor([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], shape=[2, 3], device=device))
        npy.save(mst.tensor([True, False, True], device=device))
        npy.close()
        npy = mst.NpyFile(tmp_path / "test.npy", "rb")
        a, b = npy.load(device=device), npy.load(device=device)
        npy.close()
        assert (a.dtype, a.tolist()) == (mst.float32, [[1, 2, 3], [4, 5, 6]])
        assert (b.dtype, b.tolist()) == (mst.bool, [True, False, True])

    def test_questions(self, device):
        for maker in (mst.random_normal, mst.uniform):
            t = maker([32, 1, 32, 32], device=device)
            assert (t.dtype, str(t.dtype), t.shape, t.ndim) == (mst.float32, "float32", (32, 1, 32, 32), 4)
        assert mst.zeros([3, 2], device=device).is_zero
        assert mst.none(device=device).is_none
        assert mst.ones([1], mst.int32, device=device).dtype == mst.int32

    def test_parameters(self, device):
        plain = mst.initialize([2], mst.InitType.NORMAL, mst.float32, device=device)
        weight = mst.parameter(plain, "weight")
        assert (plain.name, plain.requires_grad, plain.is_parameter) == ("", False, False)
        assert (weight.name, weight.requires_grad, weight.is_parameter) == ("weight", True, True)

    def test_to_array(self, device):
        assert mst.zeros([3, 2], device=device).get_float_data().tolist() == [0] * 6
        assert mst.tensor(7, mst.int32, device=device).item() == 7
        with pytest.raises(TypeError, match="int32"):
            mst.ones(1, mst.int32, device=device).get_float_data()

    def test_evaluate(self, device):
        with mst.graph_mode():
            t3 = mst.tensor([1.0] * 3, device=device) + mst.tensor([2.0] * 3, device=device)
            t4 = t3 * t3
            t5 = t4.evaluate()
        assert (t3.is_concrete, t4.is_concrete, t5.is_concrete) == (False, False, True)
        assert t5.get_float_data().tolist() == [9, 9, 9]
        with pytest.raises(mst.MSTensorError, match="evaluate"):
            t4.get_float_data()

    def test_five_forms_of_print(self, inputs, capsys):
        a, b = inputs
        for arguments, expected in [
            ([a], FIRST),
            (["input:", a], f"input:\n{FIRST}"),
            ([[a, b]], FIRST + SECOND),
            (["Print input1 and input2:", [a, b]], f"Print input1 and input2:\n{FIRST}{SECOND}"),
            ([[("input1:", a), ("input2:", b)]], f"input1:\n{FIRST}input2:\n{SECOND}"),
        ]:
            mst.print(*arguments)
            assert capsys.readouterr().out == expected

    @pytest.mark.parametrize("order", ["1234", "1423"], ids=["eager", "graph"])
    def test_order_of_printing(self, inputs, capsys, order):
        def program(a, b):
            print("Begin")
            total = a + b
            mst.print("input1", a)
            mst.print("Sum:", total)
            mst.print([("input1:", a), ("input2:", b), ("output1:", total)])
            mst.print("Both:", [a, b])
            total.evaluate()
            print("End")

        (program if order == "1234" else mst.graph_mode()(program))(*inputs)
        outputs = {
            "1": f"input1\n{FIRST}",
            "2": f"Sum:\n{TOTAL}",
            "3": f"input1:\n{FIRST}input2:\n{SECOND}output1:\n{TOTAL}",
            "4": f"Both:\n{FIRST}{SECOND}",
        }
        assert capsys.readouterr().out == f"Begin\n{''.join(map(outputs.get, order))}End\n"

    def test_operators(self, device):
        def table(a, b):
            return [-a, a * b, a / b, a + b, 2.0 - b, a < b, a <= b, a > b, a >= b, a == b, a != b, a[1], a**2, a**0.5]

        a, b = np.float32([1, 4, 9]), np.float32([2, 4, 8])
        results = table(mst.tensor(a, device=device), mst.tensor(b, device=device))
        assert [each.tolist() for each in results] == [each.tolist() for each in table(a, b)]


def test_nnrt_record(device):
    t = mst.tensor(np.ones((1, 2, 2, 3), "f4"), name="input", layout="NHWC", device=device)
    param = mst.QuantParam(8, 1, 0.5)
    assert mst.quantize(t, param).describe() == mst.TensorDescriptor(
        "input", mst.int8, (1, 2, 2, 3), mst.Format.NHWC, mst.SharedBuffer(-1, 0, 0, 0), (param,)
    )
    assert {each.name: each.value for each in mst.Format} == {"NONE": -1, "NCHW": 0, "NHWC": 1}


@pytest.mark.parametrize(("code", "letter", "getter"), [(43, "f", "float"), (34, "i", "int"), (35, "q", "long")])
def test_mindspore_tensor(device, code, letter, getter):
    raw = struct.pack(f"2{letter}", 1, 2)
    t = mst.create_tensor("x", code, [1, 2], raw, device=device)
    assert (t.name, t.dtype, t.shape, t.size, t.nbytes, t.get_byte_data()) == ("x", code, (1, 2), 2, len(raw), raw)
    t.set_data(np.array([3, 4], letter))
    assert getattr(t, f"get_{getter}_data")().tolist() == [3, 4]
    assert mst.create_tensor("y", [[True], [False]], device=device).dtype == mst.DataType.kNumberTypeBool == 30
